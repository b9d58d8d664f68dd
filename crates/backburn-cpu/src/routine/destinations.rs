//! Runs any kernel of this crate in a routine. The kernel takes the room for its results from its first operand.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Call, Frame, Place};
use crate::{Array, Buffer, Element, Output, View};

/// The address and the bytes of each result of a call that no kernel has taken yet.
pub struct Destinations(SmallVec<[(AtomicPtr<u8>, usize); 3]>);

impl Destinations {
    /// The first that has this size.
    pub fn take(&self, len: usize) -> Option<Buffer> {
        let mut fitting = self.0.iter().filter(|(_, own)| *own == len);
        fitting
            .find_map(|(first, _)| NonNull::new(first.swap(ptr::null_mut(), Relaxed)))
            .map(|at| Buffer::lent(at, len))
    }
}

/// Runs `kernel` on the operands of `call`, and copies each result that it has put elsewhere.
///
/// # Safety
///
/// The call was checked for this frame.
pub unsafe fn run(call: &Call, frame: &Frame, kernel: &mut dyn FnMut(&mut [View]) -> SmallVec<[Output; 3]>) {
    let Call { reads, writes, .. } = call;
    let overwritten = writes.iter().find(|write| reads.first().is_some_and(|first| write.coincides(first)));
    let overwrites = |write: &Place| overwritten.is_some_and(|own| ptr::eq(own, write));
    let apart = writes.iter().filter(|write| !overwrites(write));
    let destinations = Destinations(apart.map(|write| (frame.find(write).0.into(), 4 * write.count())).collect());
    let view = |number: usize| {
        let (place @ Place { shape, strides, .. }, (first, element)) = (&reads[number], frame.find(&reads[number]));
        let (is_spare, destinations) = (number == 0 && overwritten.is_some(), Some(&destinations));
        let (count, is_dense) = (place.count(), place.is_dense());
        View { first, element, shape, strides, count, is_dense, is_spare, scales: &[], destinations }
    };
    let mut views = SmallVec::<[_; 4]>::new();
    (0..reads.len()).for_each(|number| views.push(view(number)));
    let mut outputs = kernel(&mut views);
    assert_eq!(outputs.len(), writes.len(), "a kernel gives a result for each place");

    for (output, write) in outputs.iter_mut().zip(writes) {
        let Output::New(array) = output else {
            assert!(overwrites(write), "a result takes the place of the operand that it was meant to");
            continue;
        };
        assert!(array.element == Element::F32 && array.shape.iter().product::<usize>() == write.count());
        // It lies in the place of another result of its size, which is yet to be written.
        if array.buffer.is_lent() && array.buffer.ptr() != frame.floats(write) {
            assert!(
                writes.iter().any(|other| frame.floats(other) == array.buffer.ptr() && other.count() == write.count())
            );
            let moved = Array::uninit(&array.shape, Element::F32);
            moved.buffer.ptr::<f32>().copy_from_nonoverlapping(array.buffer.ptr(), write.count());
            *array = moved;
        }
    }
    for (output, write) in outputs.iter().zip(writes) {
        if let Output::New(Array { buffer, .. }) = output
            && !buffer.is_lent()
        {
            frame.floats(write).copy_from_nonoverlapping(buffer.ptr(), write.count());
        }
    }
}
