//! The operands and results of kernels.

use std::iter;

use smallvec::SmallVec;

use crate::Buffer;
use crate::routine::Destinations;

/// The lengths of an array's axes.
pub type Shape = SmallVec<[usize; 5]>;

/// The distance between neighbours along each axis, in elements.
pub type Strides = SmallVec<[isize; 5]>;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most variants are named after their type")]
pub enum Element {
    F64,
    F32,
    F16,
    BF16,
    I64,
    I32,
    /// A quantized float, if the view has [scales](View::scaled).
    I8,
    /// A byte that is zero for false.
    Bool,
}

impl Element {
    /// Its bytes.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 => 8,
            Self::F32 | Self::I32 => 4,
            Self::F16 | Self::BF16 => 2,
            Self::I8 | Self::Bool => 1,
        }
    }

    /// Whether it is a float that `f32` can hold, and so one that the kernels compute with.
    #[inline]
    pub fn is_computed(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::BF16)
    }
}

/// Where the elements of an array lie in its buffer.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// The length of each axis.
    pub shape: &'a [usize],
    /// The distance between neighbours along each axis, in elements.
    pub strides: &'a [isize],
    /// The place of the first element.
    pub start: usize,
}

/// A borrowed array that is not empty, and all of whose elements lie within its buffer.
pub struct View<'a> {
    pub(crate) first: *const u8,
    pub(crate) element: Element,
    pub(crate) shape: &'a [usize],
    pub(crate) strides: &'a [isize],
    pub(crate) count: usize,
    /// Whether it lies in row-major order.
    pub(crate) is_dense: bool,
    /// Whether a kernel may write its result here. The view then fills its buffer, in row-major order.
    pub(crate) is_spare: bool,
    /// One factor for each of so many equal runs of its elements.
    pub(crate) scales: &'a [f32],
    /// Where a routine wants the results of the kernel that reads this.
    pub(crate) destinations: Option<&'a Destinations>,
}

// SAFETY: it is a borrow of bytes, which are written only by a kernel that has borrowed the view alone.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// `None` if the array is empty, is not aligned for its type, or does not lie within `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8], element: Element, layout: Layout<'a>) -> Option<Self> {
        Self::within(bytes.as_ptr(), bytes.len(), element, layout)
    }

    /// Like [`new`](Self::new), for an operand that a kernel may overwrite with its result.
    #[inline]
    pub fn spare(bytes: &'a mut [u8], element: Element, layout: Layout<'a>) -> Option<Self> {
        let view = Self::within(bytes.as_mut_ptr(), bytes.len(), element, layout)?;
        Some(Self { is_spare: view.is_dense && view.count * element.size() == bytes.len(), ..view })
    }

    /// Integers of eight bits as quantized floats. Each scale is the factor of an equal run of elements.
    pub fn scaled(self, scales: &'a [f32]) -> Option<Self> {
        let fits = scales.len() == 1 || self.is_dense && self.count.is_multiple_of(scales.len());
        (self.element == Element::I8 && fits).then_some(Self { scales, ..self })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The distance between neighbours along each axis, unless it lies in row-major order.
    pub fn unusual_strides(&self) -> Option<&'a [isize]> {
        (!self.is_dense).then_some(self.strides)
    }

    /// Room for `count` floats of the result of a kernel that reads this.
    pub(crate) fn result_floats(&self, count: usize) -> Buffer {
        self.result_bytes(count.saturating_mul(4))
    }

    /// Like [`Array::uninit`], for the result of a kernel that reads this.
    #[inline]
    pub(crate) fn result(&self, shape: &[usize], element: Element) -> Array {
        Array { buffer: self.result_bytes(bytes(shape, element)), element, shape: Shape::from_slice(shape) }
    }

    #[inline]
    fn result_bytes(&self, len: usize) -> Buffer {
        self.destinations.and_then(|all| all.take(len)).unwrap_or_else(|| Buffer::uninit(len))
    }

    /// Whether a kernel may write its result here.
    pub fn is_spare(&self) -> bool {
        self.is_spare
    }

    #[inline]
    fn within(buffer: *const u8, len: usize, element: Element, layout: Layout<'a>) -> Option<Self> {
        let Layout { shape, strides, start } = layout;
        let (mut count, mut is_dense, mut lowest, mut highest) = (1_usize, true, start, start);
        for (&len, &stride) in shape.iter().zip(strides).rev() {
            let reach = len.checked_sub(1)?.checked_mul(stride.unsigned_abs())?;
            match stride < 0 {
                true => lowest = lowest.checked_sub(reach)?,
                false => highest = highest.checked_add(reach)?,
            }
            is_dense &= len == 1 || stride as usize == count;
            count = count.checked_mul(len)?;
        }
        let size = element.size();
        let fits = shape.len() == strides.len() && highest.checked_mul(size)?.checked_add(size)? <= len;
        let first = buffer.wrapping_add(start.wrapping_mul(size));
        let view =
            Self { first, element, shape, strides, count, is_dense, is_spare: false, scales: &[], destinations: None };
        (fits && !shape.is_empty() && buffer.addr() & (size - 1) == 0).then_some(view)
    }

    /// Whether it has as many axes as `shape`, each as long or of length one.
    pub(crate) fn broadcasts_to(&self, shape: &[usize]) -> bool {
        self.shape.len() == shape.len() && iter::zip(self.shape, shape).all(|(&own, &len)| own == len || own == 1)
    }

    /// The strides with which it is broadcast.
    pub(crate) fn broadcast_strides(&self) -> Strides {
        iter::zip(self.shape, self.strides).map(|(&len, &stride)| if len == 1 { 0 } else { stride }).collect()
    }

    /// The elements before the axis `dim`, along it and after it.
    pub(crate) fn around(&self, dim: usize) -> Option<[usize; 3]> {
        let len = *self.shape.get(dim)?;
        Some([self.shape[..dim].iter().product(), len, self.shape[dim + 1..].iter().product()])
    }

    pub(crate) fn last_len(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }
}

/// The type of `operands`, if they all have one that the kernels compute with.
#[inline]
pub fn common_element<'a, 'b: 'a>(operands: impl IntoIterator<Item = &'a View<'b>>) -> Option<Element> {
    let mut elements = operands.into_iter().map(|operand| operand.element);
    let first = elements.next()?;
    (first.is_computed() && elements.all(|element| element == first)).then_some(first)
}

/// The strides of `shape` in row-major order.
pub fn dense_strides(shape: &[usize]) -> Strides {
    (1..=shape.len()).map(|dim| shape[dim..].iter().product::<usize>() as isize).collect()
}

/// The number of elements of `shape`, unless that is zero or too large.
pub fn count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len)).filter(|&count| count > 0)
}

/// A new array in row-major order.
pub struct Array {
    /// The elements.
    pub buffer: Buffer,
    /// Their type.
    pub element: Element,
    /// The length of each axis.
    pub shape: Shape,
}

impl Array {
    /// Its elements must all be written before it leaves this crate.
    #[inline]
    pub(crate) fn uninit(shape: &[usize], element: Element) -> Self {
        Self { buffer: Buffer::uninit(bytes(shape, element)), element, shape: Shape::from_slice(shape) }
    }
}

#[inline]
fn bytes(shape: &[usize], element: Element) -> usize {
    shape.iter().fold(element.size(), |bytes, &len| bytes.saturating_mul(len))
}

/// Where the result of a kernel is.
pub enum Output {
    /// In an array of its own.
    New(Array),
    /// In the [spare](View::spare) operand at this place among the kernel's operands.
    InPlace(usize),
}

impl From<Array> for Output {
    #[inline]
    fn from(array: Array) -> Self {
        Self::New(array)
    }
}

impl Output {
    /// The place of the operand that it has overwritten, if it has.
    #[inline]
    pub fn place(&self) -> Option<usize> {
        if let Self::InPlace(place) = *self { Some(place) } else { None }
    }

    /// A place for a result, in one of `operands` if that is spare, and the address of its first element.
    #[inline]
    pub(crate) fn among(operands: &[View], shape: &[usize], element: Element) -> (Self, *mut u8) {
        let suits = |operand: &View| operand.is_spare && operand.element == element && same(operand.shape, shape);
        if let Some(place) = operands.iter().position(suits) {
            return (Self::InPlace(place), operands[place].first.cast_mut());
        }
        let array = operands[0].result(shape, element);
        let first = array.buffer.ptr();
        (Self::New(array), first)
    }
}

/// Whether two shapes are equal. They are too short to be worth a call of `memcmp`.
#[inline]
pub fn same(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && iter::zip(a, b).all(|(a, b)| a == b)
}
