//! Functions of each element, casts, draws and optimizers.

use super::*;
use crate::{AdamW, Function, Momentum, Sgd, Survey, bernoulli, cast, survey};

const SMALLEST: f64 = 1.5e-45;

/// The edges of the type and of each function's branches, and numbers of every size.
fn arguments(rng: &mut Rng) -> Vec<f64> {
    let edges = [0.0, SMALLEST, 1e-40, 1.2e-38, 0.625, 0.75, 1.0, 87.5, 88.72, 88.73, 103.9, 104.1, 4096.0, 3.4e38];
    let mut all = Vec::from_iter(edges.into_iter().chain([f64::INFINITY, f64::NAN]));
    all.extend(
        (0..3000).map(|draw| if draw < 1000 { 10_f64.powf(76.0 * rng.f64() - 38.0) } else { 16.0 * rng.f64().powi(2) }),
    );
    all.extend((0..300).map(|turn| f64::from(turn * 9) * std::f64::consts::FRAC_PI_2));
    all.iter().flat_map(|&x| [x, -x]).chain([0.5]).collect()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn normal(x: f64) -> f64 {
    0.5 * libm::erfc(-x / 2_f64.sqrt())
}

/// A function, its definition, and the bound of its relative error in epsilons.
type Case = (Function, fn(f64) -> f64, f64);

#[test]
fn functions_of_one_operand_keep_their_relative_bounds() {
    let cases: [Case; 20] = [
        (Function::AddScalar(0.25), |x| x + 0.25, 0.0),
        (Function::MulScalar(3.0), |x| x * 3.0, 0.0),
        (Function::DivScalar(3.0), |x| x / 3.0, 0.0),
        (Function::Neg, |x| -x, 0.0),
        (Function::Abs, f64::abs, 0.0),
        (Function::Square, |x| x * x, 0.0),
        (Function::Cube, |x| x * x * x, 1.0),
        (Function::Recip, f64::recip, 0.0),
        (Function::Sqrt, f64::sqrt, 0.0),
        (Function::Relu, |x| if x < 0.0 { 0.0 } else { x }, 0.0),
        (Function::ReluDroppingNans, |x| x.max(0.0), 0.0),
        (Function::LeakyRelu(0.25), |x| if x < 0.0 { x / 4.0 } else { x }, 0.0),
        (Function::Exp, f64::exp, 1.0),
        (Function::Log, f64::ln, 2.0),
        (Function::Log1p, f64::ln_1p, 2.0),
        (Function::Sin, f64::sin, 2.0),
        (Function::Cos, f64::cos, 2.0),
        (Function::Tanh, f64::tanh, 2.0),
        (Function::Erf, libm::erf, 2.0),
        (Function::Sigmoid, sigmoid, 2.0),
    ];
    let log_sigmoid: Case = (Function::LogSigmoid, |x| if x < 0.0 { x } else { 0.0 } - (-x.abs()).exp().ln_1p(), 3.0);
    on_each_set(|rng| {
        let arguments = arguments(rng);
        for (element, (function, exact, bound)) in
            FLOATS.into_iter().flat_map(|own| cases.into_iter().chain([log_sigmoid]).map(move |case| (own, case)))
        {
            println!("{function:?}");
            let x = Data::dense(element, &[arguments.len()], arguments.iter().copied());
            let want = x.values.iter().map(|&x| (exact(x), bound * (EPSILON * exact(x).abs()).max(SMALLEST)));
            assert_near(element, &run(&[&x], |operands| function.apply(operands)), want);
        }
    });
}

/// The square of `x` is rounded before its exponential is taken, so far tails lose digits.
#[test]
fn gelu_and_the_slopes_of_activations_keep_their_bounds() {
    on_each_set(|rng| {
        let arguments = arguments(rng);
        let x = Data::dense(Element::F32, &[arguments.len()], arguments);
        let ones = Data::dense(Element::F32, &[1], [1.0]);
        let bound = |x: f64| (5.0 + (x * x).min(400.0) / 4.0) * EPSILON * (x * normal(x)).abs() + 20.0 * SMALLEST;
        let gelu = x.values.iter().map(|&x| (x * normal(x), bound(x)));
        assert_near(Element::F32, &run(&[&x], |operands| Function::Gelu.apply(operands)), gelu);

        let slopes: [Case; 2] = [
            (Function::GeluGrad, |x| normal(x) + x * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt(), 3.0),
            (Function::SiluGrad, |x| sigmoid(x) + x * sigmoid(x) * sigmoid(-x), 10.0),
        ];
        for (function, exact, bound) in slopes {
            let want = x.values.iter().map(|&x| (exact(x), bound * EPSILON));
            assert_near(Element::F32, &run(&[&x, &ones], |operands| function.apply(operands)), want);
        }
    });
}

#[test]
fn operands_of_any_layout_broadcast() {
    type Exact = fn(&[f64]) -> f64;
    let cases: [(Function, usize, Exact); 9] = [
        (Function::Add, 2, |x| x[0] + x[1]),
        (Function::Sub, 2, |x| x[0] - x[1]),
        (Function::Mul, 2, |x| x[0] * x[1]),
        (Function::Div, 2, |x| x[0] / x[1]),
        (Function::ReluGrad, 2, |x| if x[0] > 0.0 { x[1] } else { 0.0 }),
        (Function::SigmoidGrad, 2, |x| x[1] * x[0] * (1.0 - x[0])),
        (Function::TanhGrad, 2, |x| x[1] * (1.0 - x[0] * x[0])),
        (Function::Fill(f32::NEG_INFINITY), 2, |x| if x[1] == 0.0 { x[0] } else { f64::NEG_INFINITY }),
        (Function::Where, 3, |x| if x[1] == 0.0 { x[0] } else { x[2] }),
    ];
    on_each_set(|rng| {
        for round in 0..180 {
            let ((function, arity, exact), element) = (cases[round % 9], FLOATS[round / 9 % 3]);
            let mut full: Vec<usize> = (0..rng.usize(..3)).map(|_| rng.usize(1..4)).collect();
            full.push([1, 2, 15, 17, 130, 2100][rng.usize(..6)]);
            let operands = Vec::from_iter((0..arity).map(|place| {
                let shape = Vec::from_iter(full.iter().map(|&len| if rng.u8(..4) == 0 { 1 } else { len }));
                match place == 1 && matches!(function, Function::Fill(_) | Function::Where) {
                    true => Data::drawn(rng, Element::Bool, &shape, |rng| rng.bool().into()),
                    false => Data::random(rng, element, &shape),
                }
            }));
            let shape = Vec::from_iter((0..full.len()).map(|dim| operands.iter().map(|x| x.shape[dim]).max().unwrap()));
            let want = positions(&shape).map(|at| exact(&Vec::from_iter(operands.iter().map(|x| x.at(&at)))));
            let got = run(&Vec::from_iter(&operands), |operands| function.apply(operands));
            assert_near(element, &got, want.map(|want| (want, 2.0 * EPSILON)));
        }
    });
}

#[test]
fn doubles_broadcast_too() {
    let rng = &mut Rng::with_seed(1);
    let (a, b) = (Data::random(rng, Element::F64, &[3, 800, 2]), Data::random(rng, Element::F64, &[1, 800, 1]));
    let want = Vec::from_iter(positions(&a.shape).map(|at| a.at(&at) / b.at(&at)));
    assert_same(&run(&[&a, &b], |operands| Function::Div.apply(operands)), &want);
}

#[test]
fn operands_that_do_not_fit_are_left_alone() {
    let data = |element, shape: &[usize]| Data::dense(element, shape, vec![1.0; shape.iter().product()]);
    for other in
        [data(Element::F32, &[2]), data(Element::F32, &[1, 3]), data(Element::BF16, &[3]), data(Element::F64, &[3])]
    {
        assert!(Function::Add.apply(&mut [data(Element::F32, &[3]).spare(), other.view()]).is_none());
    }
}

#[test]
fn casts_round_to_the_nearest_and_at_ties_to_even() {
    on_each_set(|rng| {
        let ties = (0..64).flat_map(|step| [1.0 + f64::from(step) / 256.0, 1.0 + f64::from(step) / 2048.0]);
        let arguments = Vec::from_iter(arguments(rng).into_iter().chain(ties));
        let pairs =
            FLOATS.into_iter().flat_map(|from| FLOATS.into_iter().chain([Element::F64]).map(move |to| (from, to)));
        for (from, to) in pairs.chain([(Element::F64, Element::F32)]).filter(|(from, to)| from != to) {
            let x = Data::dense(from, &[arguments.len()], arguments.iter().copied()).scattered(rng);
            assert_near(to, &read(&cast(&x.view(), to).unwrap()), x.values.iter().map(|&x| (x, 0.0)));
        }
    });
}

#[test]
fn a_survey_finds_a_single_zero_or_non_finite_number() {
    on_each_set(|rng| {
        for (element, odd) in
            FLOATS.into_iter().flat_map(|own| [-0.0, 1e-7, f64::NAN, f64::NEG_INFINITY].map(|odd| (own, odd)))
        {
            let (len, mut values) = (rng.usize(1..200), vec![-60_000.0; 200]);
            values[rng.usize(..len)] = odd;
            let found = survey(&Data::dense(element, &[len], values.into_iter().take(len)).view());
            assert_eq!(found, Some(Survey { has_zero: odd == 0.0, has_non_finite: !odd.is_finite() }));
        }
    });
}

/// Each count is held to five deviations.
#[test]
fn draws_have_their_probability_and_tell_nothing_of_each_other() {
    const LEN: usize = 100_001;
    on_each_set(|_| {
        let draw = |probability, key| read(&bernoulli(&[LEN], Element::F32, probability, key).unwrap());
        let expect =
            |count: f64, p: f64| assert!((count - p * LEN as f64).abs() <= 5.0 * (p * (1.0 - p) * LEN as f64).sqrt());
        for probability in [0.0, 0.01, 0.9, 1.0] {
            expect(draw(probability, [1, 2, 3]).iter().sum(), probability);
        }
        let first = draw(0.5, [0; 3]);
        let shifted = [1, 2, 16, 2048].map(|lag| [&first[lag..], &first[..lag]].concat());
        for other in shifted.into_iter().chain([[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|key| draw(0.5, key))) {
            expect(first.iter().zip(other).filter(|(a, b)| *a == b).count() as f64, 0.5);
        }
    });
}

#[test]
fn optimizers_follow_their_formulas() {
    on_each_set(|rng| {
        let grad = Data::random(rng, Element::F32, &[3, 701]);
        let [weight, first, second] =
            [(); 3].map(|()| Data::dense(Element::F32, &[3, 701], (0..2103).map(|_| rng.f64())));
        let check = |got: &Data, exact: &dyn Fn(usize) -> f64| {
            assert_near(
                Element::F32,
                &got.read(),
                (0..2103).map(|i| (exact(i), 4.0 * EPSILON * (1.0 + exact(i).abs()))),
            );
        };
        let (g, w, m, v) = (&grad.values, &weight.values, &first.values, &second.values);

        let [mut a, mut b, mut c] = [&weight, &first, &second].map(Data::clone);
        let adam =
            AdamW { rate: 0.125, retention: 0.5, betas: [0.75, 0.875], corrections: [0.5, 0.25], epsilon: 0.0625 };
        adam.step(&mut [grad.view(), a.spare(), b.spare(), c.spare()]).unwrap();
        let (mean, square) = (|i: usize| 0.75 * m[i] + 0.25 * g[i], |i: usize| 0.875 * v[i] + 0.125 * g[i] * g[i]);
        check(&a, &|i| 0.5 * w[i] - 0.125 * (mean(i) / 0.5) / ((square(i) / 0.25).sqrt() + 0.0625));
        check(&b, &mean);
        check(&c, &square);

        let [mut a, mut b] = [&weight, &first].map(Data::clone);
        let sgd = Sgd {
            rate: 0.125,
            penalty: Some(0.5),
            momentum: Some(Momentum { retention: 0.75, gain: 0.5, nesterov: true }),
        };
        assert!(sgd.step(&mut [grad.view(), a.view(), b.spare()]).is_none());
        sgd.step(&mut [grad.view(), a.spare(), b.spare()]).unwrap();
        let velocity = |i: usize| 0.75 * m[i] + 0.5 * (g[i] + 0.5 * w[i]);
        check(&a, &|i| w[i] - 0.125 * (0.75 * velocity(i) + g[i] + 0.5 * w[i]));
        check(&b, &velocity);
    });
}
