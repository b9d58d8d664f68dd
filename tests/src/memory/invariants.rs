//! What holds of every budget and region, by the allocator, on random steps.

use crate::support::{OnFlex as A, filled, values, varied};
use backburn::prelude::*;
use backburn::{MemoryReport, autocast, checkpoint, grad, no_grad, with_budget};
use backburn_testkit::alloc::measure;
use burn::module::Param;
use burn::tensor::{Distribution, FloatDType, Tensor};
use burn_flex::Flex;
use fastrand::Rng;

type Matrix = Tensor<A, 2>;

const SHAPE: [usize; 2] = [512, 32];
const VALUE: usize = 4 * SHAPE[0] * SHAPE[1];
const SEEDS: u64 = 24;

/// What a graph of a few hundred ops, and one kernel's packed operands, may take beside the values.
const SLACK: usize = 256 << 10;

/// The tensors that exist before a step and outlive it.
struct Given {
    x: Matrix,
    trained: Matrix,
    frozen: Param<Matrix>,
    input: Matrix,
}

impl Given {
    fn new() -> Self {
        let weight = || varied([SHAPE[1]; 2]) * 0.1;
        let frozen = Param::from_tensor(weight()).set_require_grad(false);
        Self { x: varied(SHAPE).require_grad(), trained: weight().require_grad(), frozen, input: varied(SHAPE) }
    }

    fn layer(&self, h: Matrix, rng: &mut Rng) -> Matrix {
        let noise = |rows| Matrix::random([rows, SHAPE[1]], Distribution::Default, &Default::default());
        match rng.usize(..16) {
            0 | 1 => h.sin(),
            2 => h.matmul(self.trained.clone()).tanh(),
            3 => h.clone() + h.matmul(self.frozen.val().transpose()).sin(),
            4 => h * (self.input.clone() + rng.f32()).cos(),
            5 => (h + filled([4 * SHAPE[0], SHAPE[1]], 0.5).narrow(0, 1, 1)).sin(),
            6 => (h + noise(4 * SHAPE[0]).narrow(0, 0, SHAPE[0]) * 0.0).tanh(),
            7 => h.clone() + (h + noise(SHAPE[0]) * 0.0).mean_dim(0).sin(),
            8 => h.transpose().reshape(SHAPE).sin(),
            9 => Tensor::cat(vec![h.clone().narrow(0, 256, 256).sin(), h.narrow(0, 0, 256)], 0),
            10 => h.clone().sin() + h.stop_gradient().cos(),
            11 => h.mask_fill((self.input.clone() * rng.f32()).greater_elem(0.3), 0.0).sin(),
            12 => (0..20).fold(h.clone().mean(), |tiny, _| tiny.sin()).unsqueeze() + h.sin(),
            13 => autocast(FloatDType::BF16, || h.matmul(self.frozen.val()).sin()).cast(FloatDType::F32),
            14 => h.clone() * no_grad(|| h.abs().sqrt().cos()),
            _ => grad(&(h.clone().sin() * h.clone()).sum(), &h).unwrap().tanh(),
        }
    }

    /// The gradient of `x`. With `regions`, each block of layers is one.
    fn step(&self, seed: u64, regions: bool) -> Tensor<Flex, 2> {
        let mut rng = Rng::with_seed(seed);
        let h = (0..rng.usize(4..12)).fold(self.x.clone().sin(), |h, _| {
            let block = |rng: &mut Rng| (0..rng.usize(1..8)).fold(h, |h, _| self.layer(h, rng));
            if regions { checkpoint(|| block(&mut rng)) } else { block(&mut rng) }
        });
        self.x.grad(&h.square().sum().backward()).unwrap()
    }

    fn peak(&self, seed: u64, regions: bool) -> usize {
        measure(|| self.step(seed, regions)).1.peak as usize
    }

    fn peak_within(&self, budget: usize, seed: u64) -> (usize, MemoryReport) {
        let ((_, report), usage) = measure(|| with_budget(budget, || self.step(seed, false)));
        (usage.peak as usize, report)
    }
}

/// Runs `check` on each step, with its plain peak and budgets from none down to zero.
fn on_random_steps(check: impl Fn(&Given, u64, usize, [usize; 7])) {
    let given = Given::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let plain = given.peak(seed, false);
        check(&given, seed, plain, [usize::MAX, plain, plain / 2, plain / 3, plain / 5, plain / 10, 0]);
    }
}

#[test]
fn no_budget_or_region_takes_much_more_than_the_plain_step() {
    on_random_steps(|given, seed, plain, budgets| {
        let peaks = budgets.map(|budget| given.peak_within(budget, seed).0);
        let most = peaks.into_iter().fold(given.peak(seed, true), usize::max);
        assert!(most <= plain * 115 / 100 + SLACK, "{most} of {plain}, and under budgets {peaks:?}");
    });
}

#[test]
fn a_smaller_budget_peaks_no_higher_than_a_larger() {
    on_random_steps(|given, seed, _, budgets| {
        let peaks = budgets.map(|budget| given.peak_within(budget, seed).0);
        for (place, peak) in peaks.into_iter().enumerate() {
            assert!(peaks[..place].iter().all(|larger| peak <= larger * 115 / 100 + SLACK), "{peaks:?}");
        }
    });
}

#[test]
fn the_report_agrees_with_the_allocator() {
    on_random_steps(|given, seed, _, budgets| {
        for budget in budgets {
            let (peak, report) = given.peak_within(budget, seed);
            assert!(peak.abs_diff(report.peak_bytes()) <= peak / 10 + SLACK + VALUE, "{peak} for {report}");
        }
    });
}

#[test]
fn no_budget_or_region_changes_a_bit() {
    on_random_steps(|given, seed, plain, _| {
        let want = values(given.step(seed, false));
        assert!(values(given.step(seed, true)) == want);
        for (budget, regions) in [(plain / 3, false), (plain / 3, true), (0, false)] {
            assert!(values(with_budget(budget, || given.step(seed, regions)).0) == want, "{budget} {regions}");
        }
    });
}
