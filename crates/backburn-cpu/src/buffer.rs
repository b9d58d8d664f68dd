//! The memory of results and of temporaries.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use crate::heap;

const CACHE_LINE: usize = 64;

/// Smaller buffers are not worth the room to align them.
const ALIGNED_FROM: usize = 1024;

/// Bytes from the global allocator. Those of every buffer that leaves this crate are initialised.
///
/// A large one starts on a cache line. It does so within a larger block, because glibc's own aligned blocks leave
/// splinters that keep freed memory from being joined.
pub struct Buffer {
    block: NonNull<u8>,
    len: usize,
    /// Whether the bytes belong to a [routine](crate::routine). Only this crate can then reach them.
    is_lent: bool,
}

// SAFETY: it owns its bytes, as a `Box` does.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`. Its pointer is written through only before the buffer is read.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// The alignment that every buffer has at least.
    pub const ALIGN: usize = 16;

    /// `len` bytes that must be written before they are read.
    #[inline]
    pub(crate) fn uninit(len: usize) -> Self {
        let layout = Self::layout(len);
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        heap::advise(block, len);
        Self { block, len, is_lent: false }
    }

    pub(crate) fn lent(block: NonNull<u8>, len: usize) -> Self {
        Self { block, len, is_lent: true }
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.is_lent
    }

    pub(crate) fn floats(count: usize) -> Self {
        Self::uninit(count.saturating_mul(4))
    }

    pub(crate) fn zeros(count: usize) -> Self {
        let buffer = Self::floats(count);
        // SAFETY: it has room for so many floats.
        unsafe { buffer.ptr::<f32>().write_bytes(0, count) };
        buffer
    }

    #[inline]
    pub(crate) fn ptr<T>(&self) -> *mut T {
        let block = self.block.as_ptr();
        let is_moved = self.len >= ALIGNED_FROM && !self.is_lent;
        block.wrapping_add(if is_moved { block.addr().wrapping_neg() % CACHE_LINE } else { 0 }).cast()
    }

    /// Its bytes.
    #[inline]
    pub fn memory(&self) -> &[MaybeUninit<u8>] {
        assert!(!self.is_lent);
        // SAFETY: the block has room for the alignment and so many bytes.
        unsafe { slice::from_raw_parts(self.ptr(), self.len) }
    }

    /// Its bytes, to be written.
    #[inline]
    pub fn memory_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        assert!(!self.is_lent);
        // SAFETY: as in `memory`, and the buffer is borrowed alone.
        unsafe { slice::from_raw_parts_mut(self.ptr(), self.len) }
    }

    #[inline]
    fn layout(len: usize) -> Layout {
        let size = if len < ALIGNED_FROM { len.max(Self::ALIGN) } else { len.saturating_add(CACHE_LINE - Self::ALIGN) };
        Layout::from_size_align(size, Self::ALIGN).expect("a tensor fits into the address space")
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if !self.is_lent {
            // SAFETY: the block was allocated with this layout.
            unsafe { alloc::dealloc(self.block.as_ptr(), Self::layout(self.len)) }
        }
    }
}

/// Room for a temporary, which is allocated when it is first needed and grows on demand.
#[derive(Default)]
pub struct Scratch(Option<Buffer>);

impl Scratch {
    /// Room for `count` floats. It holds what was written before only if it did not have to grow.
    #[inline]
    pub fn floats(&mut self, count: usize) -> *mut f32 {
        self.0.take_if(|buffer| buffer.len < 4 * count);
        self.0.get_or_insert_with(|| Buffer::floats(count)).ptr()
    }
}
