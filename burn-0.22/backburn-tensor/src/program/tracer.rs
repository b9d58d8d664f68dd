//! Naming the feeds and outputs of a function while it is traced.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::{fmt, mem};

use backburn_backend::engine::{self, Eager, Value};
use backburn_core::engine::graph::Tracked;
use backburn_core::ops::Lane;
use backburn_core::program::{ProgramError, tracing};
use backburn_core::transform::{Grouping, Parts, numbered};
use burn_core::backend::{Capture, DispatchAutodiffContext, DispatchDevice, DispatchTensor, TensorMetadata};
use burn_core::module::Module;
use burn_core::tensor::kind::{Basic, Kind};
use burn_core::tensor::{DType, Device, Gradients, Tensor};

use super::groups::{Erased, Group, erase, parts, primitive};
use super::stage::{CaptureDevice, Stage};
use super::twin::Tracking;
use super::{Program, named};
use crate::Error;
use crate::backends::On;
use crate::gradients::gradient;

/// The program of `f`, with the feeds `input.0`, `input.1` and so on, and the outputs `output.0` and so on.
///
/// Only the shapes, types and devices of `inputs` count. [`Tracer::capture`] gives names, modules and backward passes.
///
/// # Errors
///
/// As [`Tracer::capture`].
pub fn trace<X: Group, Y: Group>(f: impl FnOnce(X::Unmarked) -> Y, inputs: X) -> Result<Program, Error> {
    let Parts { tensors, layout } = parts(&inputs);
    let examples = numbered("input", tensors.iter().map(Lane::value));
    Tracer::capture(&device_of(examples.iter().map(|(_, example)| example.clone())), |tracer| {
        let mut inputs =
            layout.with(examples.iter().map(|(name, like)| tracer.like(name, like.clone(), &like.shape())));
        tracer.group("output", &f(X::put_together(&mut inputs)));
    })
}

/// That of the first of `tensors` that has autodiff, or else that of any.
pub(super) fn device_of(tensors: impl Iterator<Item = Erased>) -> Device {
    tensors.map(|tensor| Device::new(tensor.device())).min_by_key(|device| !device.is_autodiff()).unwrap_or_default()
}

/// Makes the feeds of a function, and takes its outputs.
pub struct Tracer {
    pub(super) stage: CaptureDevice,
    context: DispatchAutodiffContext,
    pub(super) modules: Vec<Release>,
}

/// Names the new running statistics of a module.
type Release = Box<dyn FnOnce(&mut Tracer)>;

impl Tracer {
    /// The program that leads from the feeds that `f` makes to the outputs that it names. It takes only the shapes
    /// that it is traced with.
    ///
    /// `device` gives the usual element types and the mode. With autodiff, modules train and `f` can run a pass. Without
    /// it they infer, and the program has no derivatives.
    ///
    /// # Errors
    ///
    /// If a replay could be stale: `f` reads data on the host, or uses a tensor of another device that is no feed. Also
    /// if a name is given twice, a feed is quantized, or `f` calls what Burn refuses on a traced tensor with autodiff:
    /// `to_device`, `inner`, `backward` and `grad`.
    pub fn capture(device: &Device, f: impl FnOnce(&mut Self)) -> Result<Program, Error> {
        let context =
            device.gradient_checkpointing_strategy().map_or_else(Default::default, DispatchAutodiffContext::Enabled);
        let mut stage = Stage::with(device.settings());
        Program::new(engine::capture(stage.device, device.is_autodiff(), || {
            stage.set();
            let mut tracer = Self { stage: stage.device, context, modules: Vec::new() };
            f(&mut tracer);
            mem::take(&mut tracer.modules).into_iter().for_each(|release| release(&mut tracer));
        }))
    }

    /// The device of the feeds, on which the function makes its constants.
    pub fn device(&self) -> Device {
        Device::new(match self.context {
            DispatchAutodiffContext::Enabled(strategy) => {
                DispatchDevice::autodiff_with_gradient_checkpointing(DispatchDevice::Capture(self.stage), strategy)
            }
            DispatchAutodiffContext::Disabled => DispatchDevice::Capture(self.stage),
        })
    }

    /// A feed of the device's usual type. It takes no memory, whatever its shape.
    pub fn placeholder<const D: usize, K: Basic>(&mut self, name: &str, shape: [usize; D]) -> Tensor<D, K> {
        let settings = self.device().settings();
        let dtype = match K::KIND {
            Kind::Float => settings.float_dtype.into(),
            Kind::Int => settings.int_dtype.into(),
            Kind::Bool => settings.bool_dtype.into(),
        };
        Tensor::from_dispatch(self.on().give(self.feed(name, &shape, dtype)))
    }

    /// A feed with the shape and type of `example`.
    pub fn input<const D: usize, K: Basic>(&mut self, name: &str, example: &Tensor<D, K>) -> Tensor<D, K> {
        Tensor::from_dispatch(self.on().give(self.feed(name, &example.dims(), example.dtype())))
    }

    /// A twin of `module` with each of its parameters and running statistics as a feed, named by its path:
    /// `name.linear.weight`. A running statistic that is updated gives the output `next.name.norm.running_mean`.
    ///
    /// `module` is on any real device, and stays as it is. Its tensors that are no parameters become constants.
    pub fn module<M: Module + 'static>(&mut self, name: &str, module: M) -> M {
        self.twin(name, &module, Tracking::AsInModule)
    }

    /// Names an output.
    pub fn output<const D: usize, K: Basic>(&mut self, name: &str, tensor: Tensor<D, K>) {
        self.name(name, tensor.into_dispatch());
    }

    /// Names the gradient of each parameter of `twin` that has one: `grad.name.linear.weight`.
    pub fn gradients(&mut self, name: &str, twin: &impl Module, gradients: &Gradients) {
        named::visit(twin, &format!("grad.{name}"), &mut |path, _, parameter| {
            gradient(gradients, parameter).into_iter().for_each(|gradient| self.name(path, gradient));
        });
    }

    /// Names the outputs of a group `name.0`, `name.1` and so on.
    pub(super) fn group(&mut self, name: &str, group: &impl Group) -> Grouping {
        let Parts { tensors, layout } = parts(group);
        numbered(name, tensors).into_iter().for_each(|(name, tensor)| self.name(&name, primitive(tensor.value())));
        layout
    }

    /// A feed with the type of `example`.
    pub(super) fn like(&mut self, name: &str, example: Erased, shape: &[usize]) -> Erased {
        erase(self.on().give(self.feed(name, shape, primitive(example).dtype())))
    }

    pub(super) fn on(&self) -> On<Capture> {
        On::new(self.context)
    }

    pub(super) fn feed(&self, name: &str, shape: &[usize], dtype: DType) -> Tracked<Eager<Capture>> {
        let feed = || engine::feed(name, shape.to_vec().into(), dtype, &self.stage);
        match dtype {
            DType::QFloat(_) => tracing::refuse(ProgramError::quantized()),
            DType::Bool(_) => Tracked::anonymous(Value::mask(feed())),
            _ if dtype.is_float() => Tracked::constant(Value::float(feed())),
            _ => Tracked::anonymous(Value::int(feed())),
        }
    }

    pub(super) fn name(&mut self, name: &str, output: DispatchTensor) {
        let meta = engine::meta(&output);
        let Ok(Tracked { value, .. }) = self.on().take("an output", output) else {
            tracing::refuse(ProgramError::unfed(meta))
        };
        let captured = if let Value::Int(tensor) | Value::Mask(tensor) = value.0 { *tensor } else { value.float() };
        engine::output(name, captured, &self.stage);
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("device", &self.device()).finish_non_exhaustive()
    }
}
