//! A check's options, and the order in which its parts run.

use std::panic::Location;
use std::thread;

use burn_backend::{Backend, DType};
use burn_flex::Flex;
use burn_ndarray::NdArray;
use fastrand::Rng;

use crate::array::Array;
use crate::context::{Context, attempt};
use crate::differences::Accuracy;
use crate::first_order::Trial;
use crate::input::Input;
use crate::precision::Narrowed;
use crate::subject::{Cotangent, Instances, Layout, Op, Subject, Tracked};
use crate::{forward_mode, second_order};

/// An inner backend on which ops are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inner {
    /// burn-flex.
    Flex,
    /// burn-ndarray.
    NdArray,
    /// The backend given to [`check_op_on!`](crate::check_op_on).
    Gpu,
    /// That backend, unless it fuses kernels.
    UnfusedGpu,
}

enum Target<'a> {
    Cpu { ndarray: Instances<'a, NdArray>, nested: Op<'a, Tracked<Tracked<Flex>>> },
    Gpu { gpu: Box<dyn Subject + 'a>, has_f16: bool, fuses: bool },
}

#[derive(Clone, Copy)]
enum Gap {
    Missing,
    Faulty,
}

/// What [`check_op!`](crate::check_op) returns. It runs when it is dropped, at the end of the statement, so options
/// can be chained and no final call can be forgotten.
pub struct Check<'a> {
    origin: &'static Location<'static>,
    flex: Instances<'a, Flex>,
    target: Target<'a>,
    names: Vec<&'static str>,
    point: Vec<Array>,
    accuracy: Accuracy,
    smooth: bool,
    own_formula: bool,
    stated: Option<Vec<Array>>,
    broadcast_axes: Vec<usize>,
    gaps: Vec<(Inner, Gap, &'static str)>,
}

impl<'a> Check<'a> {
    #[doc(hidden)]
    #[track_caller]
    pub fn on_cpu(
        inputs: Vec<(&'static str, Input)>,
        flex: Instances<'a, Flex>,
        ndarray: Instances<'a, NdArray>,
        nested: Op<'a, Tracked<Tracked<Flex>>>,
    ) -> Self {
        Self::new(inputs, flex, Target::Cpu { ndarray, nested })
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn on_gpu<B: Backend>(
        inputs: Vec<(&'static str, Input)>,
        flex: Instances<'a, Flex>,
        gpu: Instances<'a, B>,
    ) -> Self {
        let device = Default::default();
        let (has_f16, fuses) = (B::supports_dtype(&device, DType::F16), B::name(&device).starts_with("fusion"));
        Self::new(inputs, flex, Target::Gpu { gpu: Box::new(gpu), has_f16, fuses })
    }

    #[track_caller]
    fn new(inputs: Vec<(&'static str, Input)>, flex: Instances<'a, Flex>, target: Target<'a>) -> Self {
        let mut rng = Rng::with_seed(7);
        let (names, point) = inputs.into_iter().map(|(name, input)| (name, input.draw(&mut rng))).unzip();
        Self {
            origin: Location::caller(),
            flex,
            target,
            names,
            point,
            accuracy: Accuracy::F64,
            smooth: true,
            own_formula: false,
            stated: None,
            broadcast_axes: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// States the gradient of the output's sum, in row-major order, for an op of one input.
    pub fn gradient_of_sum_is(self, gradient: impl AsRef<[f64]>) -> Self {
        self.gradients_of_sum_are(&[gradient.as_ref()])
    }

    /// States the gradient of the output's sum for each input.
    pub fn gradients_of_sum_are(mut self, gradients: &[&[f64]]) -> Self {
        assert_eq!(gradients.len(), self.names.len(), "state one gradient for each of {:?}", self.names);
        let shaped = |(input, gradient): (&Array, &&[f64])| Array::new(&input.shape, gradient.to_vec());
        self.stated = Some(self.point.iter().zip(gradients).map(shaped).collect());
        self
    }

    /// Leaves out finite differences, which say nothing at a kink, a tie or a step. The gradient must be stated.
    pub fn not_smooth(mut self) -> Self {
        self.smooth = false;
        self
    }

    /// Takes coarser differences, for an op that rounds to `f32` on the way whatever its dtype.
    pub fn rounds_to_f32(mut self) -> Self {
        self.accuracy = Accuracy::F32;
        self
    }

    /// Lets the value differ from the inner backend's by rounding, for an op that backburn computes in its own way.
    pub fn by_own_formula(mut self) -> Self {
        self.own_formula = true;
        self
    }

    /// Also checks the op with each input, and each axis, cut to size 1.
    pub fn broadcasts(self) -> Self {
        let rank = self.point[0].shape.len();
        self.broadcasts_along(0..rank)
    }

    /// Like [`Self::broadcasts`], for an op that broadcasts only these axes.
    pub fn broadcasts_along(mut self, axes: impl IntoIterator<Item = usize>) -> Self {
        self.broadcast_axes = axes.into_iter().collect();
        self
    }

    /// Says that `inner` panics on the forward op. The check there is that it still does, so no excuse goes stale.
    pub fn missing_on(mut self, inner: Inner, reason: &'static str) -> Self {
        self.gaps.push((inner, Gap::Missing, reason));
        self
    }

    /// Says that the forward op of `inner` is wrong, and so no reference. Nothing is checked there.
    pub fn faulty_on(mut self, inner: Inner, reason: &'static str) -> Self {
        self.gaps.push((inner, Gap::Faulty, reason));
        self
    }

    /// Does not try `f16` on a GPU. A fusing backend cannot go on after a kernel has refused its type.
    pub fn without_f16_on_gpu(mut self) -> Self {
        if let Target::Gpu { has_f16, .. } = &mut self.target {
            *has_f16 = false;
        }
        self
    }

    fn run(&self) {
        assert!(self.smooth || self.stated.is_some(), "`not_smooth` leaves no reference: add `gradient_of_sum_is`");
        match &self.target {
            Target::Cpu { ndarray, nested } => {
                self.on(Inner::Flex, &self.flex, &|trial| {
                    self.check_f64(trial);
                    // Below `f64` the kernels are ours, which round otherwise than flex's.
                    self.check_narrow(&Trial { own_formula: true, ..*trial }, &[DType::F32, DType::F16, DType::BF16]);
                    for point in self.broadcast_points().iter().chain([&self.point]) {
                        forward_mode::check(&self.flex, point, self.accuracy.tolerance);
                    }
                    if self.smooth {
                        second_order::check(&self.flex.tracked, nested, &self.names, &self.point, self.accuracy);
                    }
                });
                self.on(Inner::NdArray, ndarray, &|trial| {
                    self.check_f64(trial);
                    self.check_narrow(trial, &[DType::F32]);
                });
            }
            Target::Gpu { gpu, has_f16, .. } => self.on(Inner::Gpu, gpu.as_ref(), &|trial| {
                let narrowed = Narrowed::new(trial, &self.flex, DType::F32);
                narrowed.assert_forward_works();
                narrowed.check();
                let halved = Narrowed::new(trial, &self.flex, DType::F16);
                match has_f16.then(|| halved.forward_works()) {
                    Some(true) => halved.check(),
                    Some(false) => eprintln!("not checked in f16: the plain backend's forward op is off"),
                    None => {}
                }
            }),
        }
    }

    /// Runs `check` on one backend, unless the op is excused there.
    fn on(&self, inner: Inner, subject: &dyn Subject, check: &dyn Fn(&Trial)) {
        let _context = Context(format!("on {inner:?}, in the check at {}", self.origin));
        let is_unfused = matches!(self.target, Target::Gpu { fuses: false, .. });
        match self.gaps.iter().find(|(backend, ..)| *backend == inner || *backend == Inner::UnfusedGpu && is_unfused) {
            None => check(&Trial { subject, names: &self.names, point: &self.point, own_formula: self.own_formula }),
            Some((_, Gap::Faulty, reason)) => eprintln!("not checked on {inner:?}: {reason}"),
            Some((_, Gap::Missing, reason)) => {
                let point: Vec<_> = self.point.iter().map(|input| input.cast(DType::F32)).collect();
                let value = attempt(|| subject.plain(&point, Layout::Contiguous));
                assert!(value.is_none(), "{inner:?} has this op after all: remove the excuse \"{reason}\"");
            }
        }
    }

    fn check_f64(&self, trial: &Trial) {
        if let Some(stated) = &self.stated {
            trial.in_every_circumstance(Cotangent::Ones, stated, self.accuracy.tolerance);
        }
        if self.smooth {
            trial.against_differences(self.accuracy);
            for point in self.broadcast_points() {
                let shapes: Vec<_> = point.iter().map(|input| &input.shape).collect();
                let _context = Context(format!("broadcasting {shapes:?}"));
                Trial { point: &point, ..*trial }.against_differences(self.accuracy);
            }
        }
    }

    fn check_narrow(&self, trial: &Trial, dtypes: &[DType]) {
        for &dtype in dtypes {
            let narrowed = Narrowed::new(trial, trial.subject, dtype);
            if narrowed.forward_works() {
                narrowed.check();
            }
        }
    }

    /// Each input cut along each axis and along all of them; then every input cut along a different axis.
    fn broadcast_points(&self) -> Vec<Vec<Array>> {
        let axes = &self.broadcast_axes[..];
        if axes.is_empty() {
            return Vec::new();
        }
        let mut points = Vec::new();
        for input in 0..self.point.len() {
            for cut in axes.chunks(1).chain([axes]) {
                let mut point = self.point.clone();
                point[input] = cut.iter().fold(point[input].clone(), |array, &axis| array.first_along(axis));
                points.push(point);
            }
        }
        points.push(self.point.iter().zip(axes.iter().cycle()).map(|(input, &axis)| input.first_along(axis)).collect());
        points
    }
}

impl Drop for Check<'_> {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.run();
        }
    }
}
