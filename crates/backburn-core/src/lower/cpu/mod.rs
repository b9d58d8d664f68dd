//! Runs ops on the kernels of backburn-cpu, for a backend that lends its buffers.
//!
//! They stand in for the backend's own, after any cure. What they do not cover goes to the backend.

mod table;

use alloc::sync::Arc;

pub use backburn_cpu as kernels;
use backburn_cpu::{Element, Function, Output, View};
use smallvec::SmallVec;

use super::prelude::*;
use super::{Primitive, Runtime};
use crate::meta::Meta;
use crate::ops::machine::{Arity, Contents, Outputs};

/// How an op runs on those kernels.
pub(super) struct CpuKernel<O: Signature> {
    access: Access,
    run: Run<O>,
}

type Run<O> = fn(&O, &mut [View]) -> Option<Outputs<O, Output>>;

/// What a kernel may do to its operands.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    /// It may write its result over one that nothing else holds.
    Overwrite,
}

/// An op without a row in the table has no such kernel. A row is an inherent constant, which Rust prefers.
pub(super) trait Uncovered: Signature {
    const CPU: Option<CpuKernel<Self>> = None;
}

impl<O: Signature> Uncovered for O {}

impl<O: Signature> CpuKernel<O> {
    pub(super) const fn overwrites(&self) -> bool {
        matches!(self.access, Access::Overwrite)
    }

    /// The results of `op`, from this kernel if it covers the operands, and else from `otherwise`.
    ///
    /// Operands are large to move, so they stay in the caller's frame, and the rest of the work borrows them.
    #[inline(always)]
    pub(super) fn run_or<K: Kernels>(
        &self,
        op: &O,
        mut args: Args<O, Concrete<K>>,
        otherwise: impl FnOnce(Args<O, Concrete<K>>) -> Outputs<O, Concrete<K>>,
    ) -> Outputs<O, Concrete<K>> {
        let Some(outputs) = self.attempt(op, args.as_mut()) else { return otherwise(args) };
        let place = outputs.as_ref().iter().find_map(Output::place);
        let mut overwritten = place.map(|place| O::Args::take(args, place));
        O::Outputs::map(outputs, |output| match output {
            Output::New(array) => K::adopt(array),
            Output::InPlace(_) => overwritten.take().expect("at most one result takes the place of an operand"),
        })
    }

    #[inline(never)]
    fn attempt<K: Kernels>(&self, op: &O, args: &mut [Concrete<K>]) -> Option<Outputs<O, Output>> {
        let mut views = Views::new();
        if !O::FACTS.is_source() {
            lend(args, self.access, &mut views)?;
        }
        (self.run)(op, &mut views)
    }
}

/// The results of a kernel.
pub(crate) type Results = SmallVec<[Output; 3]>;

macro_rules! on_views {
    ($($section:ident $op:ident;)+) => {
        impl Op {
            /// Whether it has a kernel here, and whether that may write over an operand.
            pub(crate) fn cpu_kernel_overwrites(&self) -> Option<bool> {
                match self { $(Self::$op(_) => $op::CPU.map(|kernel| kernel.overwrites()),)+ }
            }

            /// The results of that kernel, if it covers the operands.
            pub(crate) fn run_on_views(&self, views: &mut [View]) -> Option<Results> {
                match self { $(Self::$op(op) => Some(($op::CPU?.run)(op, views)?.into_iter().collect()),)+ }
            }
        }
    };
}

each_op!(on_views);

type Views<'a> = SmallVec<[View<'a>; 3]>;

/// Adds a view of each operand. Ops on integers and masks are left to the backend.
fn lend<'a, K: Kernels>(args: &'a mut [Concrete<K>], access: Access, views: &mut Views<'a>) -> Option<()> {
    args.first().filter(|first| first.is_float())?;
    for arg in args {
        if let Value::Spread(_) = arg.0 {
            *arg = arg.clone().materialised();
        }
        let may_overwrite = access == Access::Overwrite && arg.is_float();
        views.push(match (may_overwrite, &mut arg.0) {
            (true, Value::Float(float)) => K::spare_view(float)?,
            (_, other) => K::view(Value::primitive(other)?)?,
        });
    }
    Some(())
}

/// The elements of `value`, if the kernels can read them.
#[inline]
pub(crate) fn view<K: Kernels>(value: &Concrete<K>) -> Option<View<'_>> {
    if let Value::Spread(_) = value.0 { None } else { K::view(value.0.primitive()?) }
}

/// A tensor with the elements of `view` in row-major order.
pub(crate) fn copied<K: Kernels>(view: &View) -> Concrete<K> {
    K::adopt(kernels::copy(view, view.shape()).expect("the shape is its own"))
}

/// `value` in row-major order, if the kernels can read it.
pub(crate) fn dense<K: Kernels>(value: Concrete<K>) -> Concrete<K> {
    let value = value.materialised();
    view(&value).filter(|view| view.unusual_strides().is_some()).map(|view| copied(&view)).unwrap_or(value)
}

/// What kinds of number `float` holds, if a kernel covers it.
#[inline]
pub(super) fn survey<K: Runtime>(float: &K::Float) -> Option<Contents> {
    let found = kernels::survey(&K::view(Primitive::Float(float))?)?;
    Some(Contents { has_zero: found.has_zero, has_non_finite: found.has_non_finite })
}

impl Relu {
    #[inline]
    pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 1]) -> [Concrete<K>; 1] {
        const DROPPING_NANS: CpuKernel<Relu> =
            CpuKernel { access: Access::Overwrite, run: |_, args| Some([Function::ReluDroppingNans.apply(args)?]) };
        match K::can(Capability::CpuKernels) && K::has(Quirk::ReluDropsNans) {
            true => DROPPING_NANS.run_or(self, args, |args| K::call(self, args)),
            false => self.kernel(args),
        }
    }
}

impl Random {
    /// Dropout's draws are made from a key that the backend draws, so its seed still decides them.
    pub(super) fn lower<K: Kernels>(&self, args: [Concrete<K>; 1]) -> [Concrete<K>; 1] {
        /// Fewer draws are made about as soon as the key.
        const MANY: usize = 1024;
        let Self { meta: Meta { shape, dtype }, law, parameters } = self;
        let is_covered = K::can(Capability::CpuKernels) && *law == Law::Bernoulli && shape.count() >= MANY;
        let Some(element) = element(*dtype).filter(|element| is_covered && element.is_computed()) else {
            return K::call(self, args);
        };
        let meta = Meta { shape: [3].into(), dtype: DType::F64 };
        let key = Self { meta, law: Law::Standard, parameters: Arc::new([]) }.call(args.clone()).read();
        let key = [0, 1, 2].map(|word| (key[word] * (1_u64 << 32) as f64) as u32);
        kernels::bernoulli(shape, element, parameters[0], key)
            .map_or_else(|| K::call(self, args), |draws| [K::adopt(draws)])
    }
}

/// Lets `step` change all `tensors` but the first, each in memory of its own. Tells whether it covers them.
pub fn update<K: Kernels>(tensors: &mut [Concrete<K>], step: &dyn Fn(&mut [View]) -> Option<()>) -> bool {
    for tensor in &mut tensors[1..] {
        let Value::Float(float) = &mut tensor.0 else { return false };
        let view = K::spare_view(float).filter(|view| !view.is_spare());
        if let Some(copy) = view.and_then(|view| kernels::copy(&view, view.shape())) {
            *tensor = K::adopt(copy);
        }
    }
    let mut views = Views::new();
    lend(tensors, Access::Overwrite, &mut views).and_then(|()| step(&mut views)).is_some()
}

fn element(dtype: DType) -> Option<Element> {
    match dtype {
        DType::F64 => Some(Element::F64),
        DType::F32 => Some(Element::F32),
        DType::F16 => Some(Element::F16),
        DType::BF16 => Some(Element::BF16),
        _ => None,
    }
}
