//! The operands that a case asks for, as tensors of a backend.

use std::ops::Range;

use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, BoolDType, DType, FloatDType, IntDType, TensorMetadata, get_device_settings, read_sync};

use crate::host::Array;
use crate::layout::{Step, slices};
use crate::sources::{Source, Sources};
use crate::trial::Trial;

/// How operands are made.
#[derive(Clone, Copy, PartialEq)]
pub enum Making {
    /// As views of leaves. The views are kept.
    Tracked,
    /// As views that only the op holds, of bases that are kept.
    Borrowed,
    /// As views whose memory only the op holds, so that it may work in place.
    Owned,
    /// As dense leaves in `f64`.
    Dense,
    /// As dense constants in `f64`, whose bases have moved this far along their directions.
    Moved(f64),
}

/// A tensor that must still have its values after the op, and how to read it.
pub type Kept = (Array, Box<dyn FnOnce() -> Array>);

pub struct Operands<'a, B: Backend> {
    sources: Sources<'a>,
    shared: bool,
    making: Making,
    device: &'a B::Device,
    /// The float that was made last, and what it was asked for by.
    latest: Option<(Range<f64>, FloatTensor<B>)>,
    pub leaves: Vec<(Source, FloatTensor<B>)>,
    pub kept: Vec<Kept>,
}

/// Applies the steps of a view with the methods for one kind of tensor.
macro_rules! view {
    ($x:expr, $steps:expr, $swap:ident $permute:ident $slice:ident $flip:ident $expand:ident $unfold:ident) => {
        $steps.iter().fold($x, |x, step| {
            let mut shape = x.shape().to_vec();
            match *step {
                Step::Swap(a, b) => B::$swap(x, a, b),
                Step::Permute(ref axes) => B::$permute(x, axes),
                Step::Slice(dim, span) => B::$slice(x, &slices(&shape, dim, span)),
                Step::Flip(dim) => B::$flip(x, &[dim]),
                Step::Expand(dim, len) => {
                    shape[dim] = len;
                    B::$expand(x, shape.into())
                }
                Step::Unfold(len) => B::$unfold(x, shape.len() - 1, len, 1),
            }
        })
    };
}

impl<'a, B: Backend> Operands<'a, B> {
    pub fn new(trial: &'a Trial, making: Making, device: &'a B::Device) -> Self {
        let (sources, shared) = (Sources::new(trial), trial.shared);
        Self { sources, shared, making, device, latest: None, leaves: Vec::new(), kept: Vec::new() }
    }

    pub fn signed(&mut self, shape: impl AsRef<[usize]>) -> FloatTensor<B> {
        self.within(-1.0..1.0, shape)
    }

    pub fn within(&mut self, range: Range<f64>, shape: impl AsRef<[usize]>) -> FloatTensor<B> {
        let shape = shape.as_ref();
        if let Some((_, same)) = self.latest.take().filter(|(own, same)| *own == range && *same.shape() == *shape) {
            return same;
        }
        let (mut source, dtype) = (self.sources.floats(&range, shape), self.float_dtype().into());
        if let Making::Moved(distance) = self.making {
            source.shift(distance, self.leaves.len());
        }
        let (start, steps) = self.start(&source);
        let is_tracked = matches!(self.making, Making::Tracked | Making::Dense);
        let base = B::float_set_require_grad(B::float_from_data(start.data(dtype), self.device), is_tracked);
        let x =
            view!(base.clone(), steps, float_swap_dims float_permute float_slice float_flip float_expand float_unfold);
        self.keep(&source, &base, &x, Array::read::<B>);
        if self.making != Making::Owned {
            self.leaves.push((source, base));
        }
        self.latest = self.shared.then(|| (range, x.clone()));
        x
    }

    /// Like [`signed`](Self::signed), for a case that also needs the operand afterwards.
    pub fn remembered(&mut self, shape: impl AsRef<[usize]>) -> FloatTensor<B> {
        let x = self.signed(shape);
        self.latest = Some((-1.0..1.0, x.clone()));
        x
    }

    /// The operand that was [`remembered`](Self::remembered).
    pub fn latest_float(&mut self) -> FloatTensor<B> {
        self.latest.take().expect("an operand was remembered").1
    }

    /// Integers from `range`, which may repeat.
    pub fn ints(&mut self, range: Range<i64>, shape: impl AsRef<[usize]>) -> IntTensor<B> {
        let source = self.sources.ints(range, shape.as_ref());
        self.int_view(source)
    }

    /// Positions on an axis of `len` entries, which may repeat.
    pub fn indices(&mut self, len: usize, shape: impl AsRef<[usize]>) -> IntTensor<B> {
        self.ints(0..len.max(1) as i64, shape)
    }

    /// Positions on an axis of `len` entries, of which none repeats.
    pub fn distinct(&mut self, len: usize, shape: impl AsRef<[usize]>) -> IntTensor<B> {
        let source = self.sources.distinct(len, shape.as_ref());
        self.int_view(source)
    }

    pub fn mask(&mut self, shape: impl AsRef<[usize]>) -> BoolTensor<B> {
        let source = self.sources.bits(shape.as_ref());
        let (start, steps) = self.start(&source);
        let ints = B::int_from_data(start.data(self.int_dtype().into()), self.device);
        let base = B::int_equal_elem(ints, 1.into(), self.bool_dtype());
        let x = view!(base.clone(), steps, bool_swap_dims bool_permute bool_slice bool_flip bool_expand bool_unfold);
        let dtype = self.int_dtype();
        self.keep(&source, &base, &x, move |x| read_ints::<B>(B::bool_into_int(x, dtype)));
        x
    }

    pub fn float_dtype(&self) -> FloatDType {
        if self.is_reference() { FloatDType::F64 } else { FloatDType::F32 }
    }

    pub fn int_dtype(&self) -> IntDType {
        get_device_settings::<B>(self.device).int_dtype
    }

    pub fn bool_dtype(&self) -> BoolDType {
        get_device_settings::<B>(self.device).bool_dtype
    }

    fn is_reference(&self) -> bool {
        matches!(self.making, Making::Dense | Making::Moved(_))
    }

    /// What to put on the backend, and the steps from there to the operand.
    fn start(&self, source: &Source) -> (Array, Vec<Step>) {
        if self.is_reference() {
            (source.dense(), Vec::new())
        } else {
            (source.base.clone(), source.view.steps.clone())
        }
    }

    fn int_view(&mut self, source: Source) -> IntTensor<B> {
        let (start, steps) = self.start(&source);
        let base = B::int_from_data(start.data(DType::from(self.int_dtype())), self.device);
        let x = view!(base.clone(), steps, int_swap_dims int_permute int_slice int_flip int_expand int_unfold);
        self.keep(&source, &base, &x, read_ints::<B>);
        x
    }

    fn keep<T: Clone + 'static>(
        &mut self,
        source: &Source,
        base: &T,
        x: &T,
        read: impl Fn(T) -> Array + Copy + 'static,
    ) {
        let mut keep = |values: Array, tensor: T| self.kept.push((values, Box::new(move || read(tensor))));
        if matches!(self.making, Making::Tracked | Making::Borrowed) {
            keep(source.base.clone(), base.clone());
        }
        if self.making == Making::Tracked {
            keep(source.dense(), x.clone());
        }
    }
}

fn read_ints<B: Backend>(ints: IntTensor<B>) -> Array {
    Array::of(ints.shape().to_vec(), read_sync(B::int_into_data(ints)).expect("the tensor can be read"))
}
