//! The memory that routines work in.

use std::mem;
use std::sync::{Mutex, PoisonError};

use crate::product::{Cuts, Room};
use crate::{Buffer, threads};

/// One block for the values of a routine, and the temporaries of its products and loops. Both stay between runs.
#[derive(Default)]
pub struct Arena {
    block: Option<Buffer>,
    bytes: usize,
    pub(super) rooms: Rooms,
}

impl Arena {
    /// About the bytes that it keeps beside its block for a product of so many rows, columns and terms.
    pub fn room_for([rows, columns, terms]: [usize; 3]) -> usize {
        let threads = threads::sharing(Cuts::of([rows, columns]).units, Cuts::work(rows * columns, terms));
        threads * Room::bytes([rows, columns, terms])
    }

    /// The size of its block.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Frees all that it holds, and then takes a block of this size.
    pub fn resize(&mut self, bytes: usize) {
        *self = Self::default();
        (self.block, self.bytes) = ((bytes > 0).then(|| Buffer::zeros(bytes.div_ceil(4))), bytes);
    }

    pub(super) fn first(&self) -> *mut u8 {
        self.block.as_ref().map_or(std::ptr::null_mut(), Buffer::ptr)
    }
}

/// The room that is tried first, and those for further threads.
#[derive(Default)]
pub struct Rooms {
    first: Mutex<Room>,
    further: Mutex<Vec<Room>>,
}

impl Rooms {
    /// Lends `work` a room that no other thread has.
    #[inline]
    pub fn lend<T>(&self, work: impl FnOnce(&mut Room) -> T) -> T {
        if let Ok(mut room) = self.first.try_lock() {
            return work(&mut room);
        }
        let further = || self.further.lock().unwrap_or_else(PoisonError::into_inner);
        let mut room = further().pop().unwrap_or_default();
        let result = work(&mut room);
        further().push(room);
        result
    }

    /// Lends `work` one room for many calls, behind a lock that no other thread touches.
    pub fn lend_apart(&self, work: impl FnOnce(&Self)) {
        self.lend(|room| {
            let own = Self { first: mem::take(room).into(), ..Self::default() };
            work(&own);
            *room = own.first.into_inner().unwrap_or_else(PoisonError::into_inner);
        })
    }
}
