//! The memory that routines work in.

use std::sync::{Mutex, PoisonError};

use crate::product::{Cuts, Room};
use crate::{Buffer, threads};

/// One block for the values of a routine, and the temporaries of its products and loops. Both stay between runs.
#[derive(Default)]
pub struct Arena {
    block: Option<Buffer>,
    bytes: usize,
    /// The room that is tried first, and those for further threads.
    room: Mutex<Room>,
    rooms: Mutex<Vec<Room>>,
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

    /// Lends `work` a room that no other thread has.
    #[inline]
    pub(super) fn with_room<T>(&self, work: impl FnOnce(&mut Room) -> T) -> T {
        if let Ok(mut room) = self.room.try_lock() {
            return work(&mut room);
        }
        let rooms = || self.rooms.lock().unwrap_or_else(PoisonError::into_inner);
        let mut room = rooms().pop().unwrap_or_default();
        let result = work(&mut room);
        rooms().push(room);
        result
    }
}
