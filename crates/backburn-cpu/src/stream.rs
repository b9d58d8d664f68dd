//! Takes a kernel on dense floats through operands of any layout and type, in blocks that stay in the cache.

use std::ptr;

use smallvec::SmallVec;

use crate::buffer::Scratch;
use crate::convert::narrow;
use crate::reader::Reader;
use crate::threads::{self, PASS, Shared};
use crate::view::same;
use crate::{Array, Buffer, Element, Output, View};

/// The elements in a block.
pub const BLOCK: usize = 2048;

const MOST_OPERANDS: usize = 3;

/// Threads part at multiples of so many elements, so that they share no cache line.
const LINE: usize = 32;

/// A run of elements of the result, and the same run of each operand.
///
/// The result may be one of the operands, so a kernel must not read an element after it has written its place.
#[derive(Clone, Copy)]
pub struct Block {
    pub operands: [*const f32; MOST_OPERANDS],
    /// One for an operand with `len` floats. Zero for one that repeats a number, of which it holds a vector.
    pub steps: [usize; MOST_OPERANDS],
    pub result: *mut f32,
    pub len: usize,
    /// Where it starts in the result.
    pub position: usize,
}

/// Where blocks may be cut.
#[derive(Clone, Copy)]
pub enum Cut {
    Anywhere,
    /// At the multiples of this, whatever the threads. No operand then has the step zero.
    Every(usize),
}

impl Cut {
    /// Blocks of whole rows.
    pub fn rows(len: usize) -> Self {
        Self::Every((BLOCK / len).max(1) * len)
    }
}

/// What to compute.
pub struct Stream<'a> {
    pub shape: &'a [usize],
    pub element: Element,
    pub cut: Cut,
    /// The work for each element.
    pub work: usize,
}

impl Stream<'_> {
    /// Runs `kernel` on all blocks. `operands` broadcast to the shape, and one that is spare may take the result.
    ///
    /// # Safety
    ///
    /// `kernel` writes the whole result of each block.
    #[inline]
    pub unsafe fn run(&self, operands: &mut [View], kernel: &(dyn Fn(Block) + Sync)) -> Output {
        let (output, result) = Output::among(operands, self.shape, self.element);
        self.run_into(result, operands, kernel);
        output
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and the whole result can be written at `result`.
    #[inline]
    pub unsafe fn run_into(&self, result: *mut u8, operands: &[View], kernel: &(dyn Fn(Block) + Sync)) {
        let count: usize = self.shape.iter().product();
        let is_plain = |x: &View| x.element == Element::F32 && x.is_dense && same(x.shape, self.shape);
        let is_one_block = count <= if let Cut::Every(len) = self.cut { len } else { 16 * BLOCK };
        if !(is_one_block && self.element == Element::F32 && operands.iter().all(is_plain)) {
            return self.run_in_blocks(Shared(result), count, operands, kernel);
        }
        let mut block = Block::new(result.cast(), 0, count);
        for (floats, operand) in block.operands.iter_mut().zip(operands) {
            *floats = operand.first.cast();
        }
        kernel(block);
    }

    unsafe fn run_in_blocks(
        &self,
        result: Shared<u8>,
        count: usize,
        operands: &[View],
        kernel: &(dyn Fn(Block) + Sync),
    ) {
        let (unit, most) = if let Cut::Every(len) = self.cut { (len, len) } else { (LINE, BLOCK) };
        threads::split(count.div_ceil(unit), count.saturating_mul(self.work), &|units| {
            let (mut position, end) = (units.start * unit, count.min(units.end * unit));
            let mut readers: SmallVec<[_; MOST_OPERANDS]> =
                operands.iter().map(|operand| Reader::new(operand, self.shape, position)).collect();
            let (mut unrounded, is_free) = (Scratch::default(), matches!(self.cut, Cut::Anywhere));
            while position < end {
                let len = most.min(end - position);
                let len = if is_free { readers.iter().fold(len, |len, reader| reader.best_len(len)) } else { len };
                let to = result.at(position * self.element.size());
                let floats = if self.element == Element::F32 { to.cast() } else { unrounded.floats(len) };
                let mut block = Block::new(floats, position, len);
                for (place, reader) in readers.iter_mut().enumerate() {
                    (block.operands[place], block.steps[place]) = match is_free.then(|| reader.next_repeated(len)) {
                        Some(Some(vector)) => (vector, 0),
                        _ => (reader.next(len), 1),
                    };
                }
                kernel(block);
                if self.element != Element::F32 {
                    narrow(floats, self.element, to, len);
                }
                position += len;
            }
        });
    }
}

impl Block {
    #[inline]
    fn new(result: *mut f32, position: usize, len: usize) -> Self {
        Self { operands: [ptr::null(); MOST_OPERANDS], steps: [1; MOST_OPERANDS], result, len, position }
    }
}

/// `x` in another type of float. It does not cover `f64` to half precision, which it would round twice.
pub fn cast(x: &View, element: Element) -> Option<Array> {
    let is_exact = x.element.is_computed() && (element.is_computed() || element == Element::F64);
    if x.element == element || !(is_exact || (x.element, element) == (Element::F64, Element::F32)) {
        return None;
    }
    let array = Array::uninit(x.shape, element);
    let result = Shared(array.buffer.ptr::<u8>());
    threads::split(x.count.div_ceil(BLOCK), x.count.saturating_mul(PASS), &|blocks| {
        let mut reader = Reader::new(x, x.shape, blocks.start * BLOCK);
        for position in blocks.map(|block| block * BLOCK) {
            let (to, len) = (result.at(position * element.size()), BLOCK.min(x.count - position));
            // SAFETY: this block of the result belongs to this thread.
            unsafe {
                match element {
                    Element::F32 => reader.next_into(to.cast(), len),
                    _ => narrow(reader.next(len), element, to, len),
                }
            }
        }
    });
    Some(array)
}

/// `floats` as an array of the type `element`.
///
/// # Safety
///
/// It holds a float for each element of `shape`.
pub unsafe fn rounded(floats: Buffer, shape: &[usize], element: Element) -> Array {
    if element == Element::F32 {
        return Array { buffer: floats, element, shape: shape.into() };
    }
    let array = Array::uninit(shape, element);
    narrow(floats.ptr(), element, array.buffer.ptr(), shape.iter().product());
    array
}
