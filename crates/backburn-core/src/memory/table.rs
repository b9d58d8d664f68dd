//! A map from ids that are given out in order. A step looks up neighbours, which here share their cache lines.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::ops::Index;

use super::planner::Id;

/// Short, since a loss that is kept holds a page.
const PAGE: usize = 16;

/// Pages are freed as they empty, so an old value that stays costs a pointer for each later page.
pub(super) struct Table<T> {
    pages: VecDeque<Option<Box<Page<T>>>>,
    /// The number of the first of those.
    first: usize,
    len: usize,
}

struct Page<T> {
    values: [Option<Box<T>>; PAGE],
    len: usize,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Self { pages: VecDeque::new(), first: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        let (page, place) = self.locate(id);
        self.pages.get(page)?.as_ref()?.values[place].as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        let (page, place) = self.locate(id);
        self.pages.get_mut(page)?.as_mut()?.values[place].as_deref_mut()
    }

    /// `id` is above all earlier ones.
    pub fn insert(&mut self, id: Id, value: T) {
        if self.pages.is_empty() {
            self.first = (id / PAGE as Id) as usize;
        }
        let (page, place) = self.locate(id);
        self.pages.resize_with(page + 1, || None);
        let page = self.pages[page].get_or_insert_with(|| Box::new(Page { values: [const { None }; PAGE], len: 0 }));
        page.values[place] = Some(Box::new(value));
        (page.len, self.len) = (page.len + 1, self.len + 1);
    }

    pub fn remove(&mut self, id: Id) -> Option<Box<T>> {
        let (page, place) = self.locate(id);
        let slot = self.pages.get_mut(page)?;
        let page = slot.as_mut()?;
        let value = page.values[place].take()?;
        (page.len, self.len) = (page.len - 1, self.len - 1);
        slot.take_if(|page| page.len == 0);
        while self.pages.pop_front_if(|page| page.is_none()).is_some() {
            self.first += 1;
        }
        Some(value)
    }

    pub fn shrink(&mut self) {
        self.pages.shrink_to_fit();
    }

    /// The place of an id's page, which is out of range for one before the first, and its place in the page.
    #[inline]
    fn locate(&self, id: Id) -> (usize, usize) {
        (((id / PAGE as Id) as usize).wrapping_sub(self.first), (id % PAGE as Id) as usize)
    }
}

impl<T> Index<Id> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        self.get(id).expect("an entry lives while anything refers to it")
    }
}
