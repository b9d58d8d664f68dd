//! A head and its loss without whole logits. Expected values are the definition's, on the host in `f64`.

use crate::support::{
    OnFlex as A, assert_close, assert_says, constant, everywhere, in_every_mode, int8, ints, panic_of, values, varied,
};
use backburn::{LinearCrossEntropy, autocast, grad, linear_cross_entropy, with_budget};
use backburn_testkit::alloc::measure;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::tensor::backend::Backend;
use burn::tensor::{DType, FloatDType, Int, Tensor, TensorData};
use burn_flex::Flex;

const WIDTH: usize = 4;
const CLASSES: usize = 7;
const TARGETS: [usize; 5] = [6, 0, 3, 3, 2];
const CLASS_WEIGHTS: [f64; CLASSES] = [0.5, 1.0, 2.0, 0.25, 3.0, 1.5, 0.75];

const HIDDEN: usize = 0;
const WEIGHT: usize = 1;
const BIAS: usize = 2;

#[derive(Clone)]
struct Case {
    operands: [Vec<f64>; 3],
    class_weights: [f64; CLASSES],
    pad_tokens: Vec<usize>,
    smoothing: f64,
}

impl Case {
    fn plain() -> Self {
        let operands = [values(hidden::<Flex>()), values(weight::<Flex>()), vec![0.0; CLASSES]];
        Self { operands, class_weights: [1.0; CLASSES], pad_tokens: Vec::new(), smoothing: 0.0 }
    }

    fn with_all_options() -> Self {
        let case = Self { class_weights: CLASS_WEIGHTS, pad_tokens: vec![0, 2], smoothing: 0.25, ..Self::plain() };
        case.with(BIAS, values(varied::<Flex, 1>([CLASSES])))
    }

    fn with(mut self, operand: usize, entries: Vec<f64>) -> Self {
        self.operands[operand] = entries;
        self
    }

    fn loss(&self) -> f64 {
        let [hidden, weight, bias] = &self.operands;
        let of_row = |(row, target): (&[f64], usize)| {
            let logit = |class: usize| bias[class] + dot(row, &weight[class * WIDTH..][..WIDTH]);
            let highest = (0..CLASSES).map(logit).fold(f64::MIN, f64::max);
            let log_total = highest + (0..CLASSES).map(|class| (logit(class) - highest).exp()).sum::<f64>().ln();
            let share = |class| f64::from(class == target) * (1.0 - self.smoothing) + self.smoothing / CLASSES as f64;
            let term = |class: usize| share(class) * self.class_weights[class] * (log_total - logit(class));
            (0..CLASSES).filter(|&class| share(class) > 0.0).map(term).sum::<f64>()
        };
        let counted = hidden.chunks(WIDTH).zip(TARGETS).filter(|(_, target)| !self.pad_tokens.contains(target));
        counted.map(of_row).sum::<f64>() / TARGETS.iter().map(|&target| self.class_weights[target]).sum::<f64>()
    }

    fn gradient(&self, operand: usize) -> Vec<f64> {
        self.differences(operand, Self::loss)
    }

    fn differences(&self, operand: usize, f: impl Fn(&Self) -> f64) -> Vec<f64> {
        const STEP: f64 = 1e-4;
        let moved = |place: usize, step: f64| {
            let mut case = self.clone();
            case.operands[operand][place] += step;
            f(&case)
        };
        (0..self.operands[operand].len()).map(|at| (moved(at, STEP) - moved(at, -STEP)) / (2.0 * STEP)).collect()
    }

    fn leaves<B: Backend>(&self) -> (Tensor<B, 2>, Tensor<B, 2>, Tensor<B, 1>) {
        let matrix = |operand: usize| constant::<B, 1>(&self.operands[operand][..]).reshape([-1, WIDTH as i32]);
        let bias = constant(&self.operands[BIAS][..]);
        (matrix(HIDDEN).require_grad(), matrix(WEIGHT).require_grad(), bias.require_grad())
    }

    fn options<B: Backend>(&self, bias: Tensor<B, 1>) -> LinearCrossEntropy<B> {
        let options = LinearCrossEntropy::new().with_bias(bias).with_class_weights(constant(self.class_weights));
        options.with_pad_tokens(self.pad_tokens.clone()).with_smoothing(self.smoothing)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn hidden<B: Backend>() -> Tensor<B, 2> {
    varied([TARGETS.len(), WIDTH])
}

fn weight<B: Backend>() -> Tensor<B, 2> {
    (varied([CLASSES, WIDTH]) * 9.0).sin()
}

fn targets<B: Backend>() -> Tensor<B, 1, Int> {
    ints(TARGETS.map(|target| target as i64))
}

fn in_blocks<B: Backend>(hidden: Tensor<B, 2>, weight: Tensor<B, 2>) -> Tensor<B, 1> {
    LinearCrossEntropy::new().with_block(3).forward(hidden, weight, targets())
}

#[test]
fn the_loss_and_its_gradients_are_the_definitions_for_any_block() {
    // One block of three is ruled out, and the logits of the last case would overflow an exponential.
    let ruled_out = Case::plain().with(BIAS, vec![0.0, f64::NEG_INFINITY, 0.0, 0.0, f64::NEG_INFINITY, -1e30, 0.0]);
    let sure = Case::plain().with(BIAS, vec![0.0, 0.0, 0.0, 200.0, 0.0, 0.0, -200.0]);
    for case in [Case::plain(), Case::with_all_options(), ruled_out, sure] {
        for block in [1, 3, 100] {
            everywhere!(|B| {
                let (hidden, weight, bias) = case.leaves::<B>();
                let options = case.options(bias.clone()).with_block(block);
                let loss = options.forward(hidden.clone(), weight.clone(), targets());
                assert_close(loss.clone(), &[case.loss()]);
                let grads = loss.backward();
                assert_close(hidden.grad(&grads).unwrap(), &case.gradient(HIDDEN));
                assert_close(weight.grad(&grads).unwrap(), &case.gradient(WEIGHT));
                assert_close(bias.grad(&grads).unwrap(), &case.gradient(BIAS));
            });
        }
    }
}

#[test]
fn the_options_mean_what_they_do_in_burns_loss() {
    for chosen in 0..8 {
        let (mut ours, mut burns) = (LinearCrossEntropy::<Flex>::new(), CrossEntropyLossConfig::new());
        if chosen & 1 != 0 {
            (ours, burns) = (ours.with_pad_tokens([3, 0]), burns.with_pad_tokens(Some(vec![3, 0])));
        }
        if chosen & 2 != 0 {
            ours = ours.with_class_weights(constant(CLASS_WEIGHTS));
            burns = burns.with_weights(Some(CLASS_WEIGHTS.map(|weight| weight as f32).into()));
        }
        if chosen & 4 != 0 {
            (ours, burns) = (ours.with_smoothing(0.25), burns.with_smoothing(Some(0.25)));
        }
        let want = burns.init::<Flex>(&Default::default()).forward(hidden().matmul(weight().transpose()), targets());
        assert_close(ours.with_block(2).forward(hidden(), weight(), targets()), &values(want));
    }
}

#[test]
fn its_gradient_is_differentiable() {
    let (case, direction) = (Case::with_all_options(), values(hidden::<Flex>().cos()));
    let slope = |case: &Case| dot(&case.gradient(HIDDEN), &direction);
    everywhere!(|B| {
        let (x, weight, bias) = case.leaves::<B>();
        let loss = case.options(bias).with_block(3).forward(x.clone(), weight.clone(), targets());
        let grads = (grad(&loss, &x).unwrap() * hidden().cos()).sum().backward();
        assert_close(x.grad(&grads).unwrap(), &case.differences(HIDDEN, slope));
        assert_close(weight.grad(&grads).unwrap(), &case.differences(WEIGHT, slope));
    });
}

#[test]
fn a_tied_table_gets_the_gradients_of_both_uses() {
    let tokens = [1, 5, 5, 0, 6];
    let looked_up = |case: &Case| {
        let rows = tokens.iter().flat_map(|&token| &case.operands[WEIGHT][token * WIDTH..][..WIDTH]);
        case.clone().with(HIDDEN, rows.copied().collect()).loss()
    };
    everywhere!(|B| {
        let table = weight::<B>().require_grad();
        let loss = in_blocks(table.clone().select(0, ints(tokens.map(|token| token as i64))), table.clone());
        assert_close(table.grad(&loss.backward()).unwrap(), &Case::plain().differences(WEIGHT, looked_up));
    });
}

#[test]
fn a_weight_in_half_precision_or_quantized_counts_with_its_exact_values() {
    fn stored<B: Backend>() -> [Tensor<B, 2>; 4] {
        // The last scheme has runs that straddle the rows.
        let [a, b, c] = [None, Some(2), Some(7)].map(|run| weight().quantize_dynamic(&int8(run)));
        [weight().cast(DType::BF16), a, b, c]
    }
    for (plain, weight) in stored::<Flex>().into_iter().zip(stored::<A>()) {
        let case = Case::plain().with(WEIGHT, values(plain.clone().dequantize()));
        assert_close(in_blocks(hidden(), plain), &[case.loss()]);
        in_every_mode(|| {
            let x = hidden::<A>().require_grad();
            let loss = in_blocks(x.clone(), weight.clone());
            assert_close(x.grad(&loss.backward()).unwrap(), &case.gradient(HIDDEN));
            assert_close(loss, &[case.loss()]);
        });
    }
}

#[test]
fn with_products_in_half_precision_the_loss_is_in_single() {
    type Loss = fn(Tensor<A, 2>, Tensor<A, 2>) -> Tensor<A, 1>;
    let in_scope: Loss = |x, weight| autocast(FloatDType::BF16, || in_blocks(x, weight));
    let by_hand: Loss = |x, weight| in_blocks(x.cast(DType::BF16), weight.cast(DType::BF16));
    let is_near = |got: Vec<f64>, want: Vec<f64>| got.iter().zip(want).all(|(got, want)| (got - want).abs() < 5e-3);
    for loss in [in_scope, by_hand] {
        let (case, x, weight) = (Case::plain(), hidden::<A>().require_grad(), weight::<A>().require_grad());
        let loss = loss(x.clone(), weight.clone());
        let grads = loss.backward();
        assert!(loss.dtype() == DType::F32 && is_near(values(loss), vec![case.loss()]));
        assert!(is_near(values(x.grad(&grads).unwrap()), case.gradient(HIDDEN)));
        assert!(is_near(values(weight.grad(&grads).unwrap()), case.gradient(WEIGHT)));
    }
}

/// The bytes of a large weight in `f32`. Its logits take twice as many.
const LARGE: usize = 16 << 20;

fn large_weight() -> Tensor<A, 2> {
    varied([LARGE / 4 / 128, 128])
}

/// The peak of a step, as a share of [`LARGE`].
fn peak_with(weight: &Tensor<A, 2>) -> f64 {
    let x = varied::<A, 2>([256, 128]).require_grad();
    let targets = ints(TensorData::new((0..256).map(|row| row * 127).collect(), [256]));
    let step = || LinearCrossEntropy::new().with_block(512).forward(x, weight.clone(), targets).backward();
    measure(step).1.peak as f64 / LARGE as f64
}

#[test]
fn a_frozen_weight_is_neither_copied_nor_converted_whole_and_its_logits_never_exist() {
    let frozen = [large_weight(), large_weight().cast(DType::BF16)].map(|weight| weight.set_require_grad(false));
    for weight in frozen.into_iter().chain([large_weight().quantize_dynamic(&int8(None))]) {
        let (budgeted, report) = with_budget(LARGE / 4, || peak_with(&weight));
        let peaks = [peak_with(&weight), budgeted, autocast(FloatDType::BF16, || peak_with(&weight))];
        assert!(peaks.iter().all(|&peak| peak < 0.25), "{peaks:?} for {:?}", weight.dtype());
        assert_eq!(report.overshoot_bytes(), 0, "{report}");
    }
}

#[test]
fn a_weight_with_many_scales_is_copied_as_integers_only() {
    let weight = large_weight().quantize_dynamic(&int8(Some(32)));
    let (_, forward) = measure(|| linear_cross_entropy(varied([1, 128]).require_grad(), weight.clone(), ints([5])));
    let (kept, peak) = (forward.live as f64 / LARGE as f64, peak_with(&weight));
    // Burn reserves twice the integers' size to bring them to the host.
    assert!(kept < 0.4 && peak < 1.0, "{kept} and {peak}");
}

#[test]
fn a_trained_weights_gradient_takes_twice_its_size_at_most() {
    let weight = large_weight().require_grad();
    let (budgeted, report) = with_budget(LARGE / 4, || peak_with(&weight));
    let peaks = [peak_with(&weight), budgeted, autocast(FloatDType::BF16, || peak_with(&weight))];
    assert!(peaks.iter().all(|&peak| peak < 2.1), "{peaks:?}");
    assert_eq!(report.overshoot_bytes(), 0, "{report}");
}

#[test]
fn operands_that_do_not_fit_are_refused_with_their_shapes_and_a_remedy() {
    let says = |message: String, parts: [&str; 2]| assert_says(message, &["linear_cross_entropy", parts[0], parts[1]]);
    let with = |options: LinearCrossEntropy<A>| panic_of(|| options.forward(hidden(), weight(), targets()));
    says(panic_of(|| linear_cross_entropy::<A>(hidden(), weight().transpose(), targets())), ["[4, 7]", "transpose"]);
    says(panic_of(|| linear_cross_entropy::<A>(hidden(), weight(), ints([1, 2]))), ["[2]", "one target for each"]);
    says(panic_of(|| linear_cross_entropy::<A>(hidden(), varied([0, WIDTH]), targets())), ["[0, 4]", "one class"]);
    says(with(LinearCrossEntropy::new().with_bias(varied([1]))), ["bias is [1]", "7 classes"]);
    says(with(LinearCrossEntropy::new().with_class_weights(varied([8]))), ["weights is [8]", "7 classes"]);
    says(panic_of(|| LinearCrossEntropy::<A>::new().with_smoothing(1.5)), ["1.5", "from 0 to 1"]);
    says(panic_of(|| LinearCrossEntropy::<A>::new().with_block(0)), ["block", "at least one"]);
}

#[test]
fn a_target_that_is_no_class_gives_no_loss() {
    for target in [-1, 7, 8] {
        let options = LinearCrossEntropy::<A>::new().with_block(3);
        assert_says(panic_of(|| options.forward(hidden(), weight(), ints([0, 1, target, 2, 3]))), &["out of bounds"]);
    }
}
