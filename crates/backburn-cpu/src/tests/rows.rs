//! Reductions, softmax and layer norm.

use super::*;
use crate::{Reduction, layer_norm, layer_norm_grad, log_softmax, log_softmax_grad, softmax, softmax_grad};

const SHAPES: [[usize; 2]; 6] = [[3, 1], [70, 7], [2, 16], [5, 33], [67, 129], [2, 2500]];

fn cases() -> impl Iterator<Item = (Element, [usize; 2])> {
    FLOATS.into_iter().flat_map(|element| SHAPES.map(|shape| (element, shape)))
}

pub(super) fn exact_softmax(row: &[f64]) -> Vec<f64> {
    let highest = row.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = row.iter().map(|x| (x - highest).exp()).sum();
    row.iter().map(|x| (x - highest).exp() / total).collect()
}

/// The portable code adds a row one term after the other, so the bound grows with the root of its length.
fn bound(len: usize) -> f64 {
    (8.0 + (len as f64).sqrt()) * EPSILON
}

#[test]
fn sums_and_means_along_any_axis() {
    on_each_set(|rng| {
        for (element, shape) in FLOATS
            .into_iter()
            .flat_map(|own| [[1, 1, 1], [3, 300, 5], [2, 3, 4100], [131, 2, 17]].map(|shape| (own, shape)))
        {
            let x = Data::random(rng, element, &shape);
            assert_near(element, &read(&Reduction::Sum.all(&x.view()).unwrap()), [sum(x.values.iter().copied())]);
            for (dim, reduction) in [(0, Reduction::Sum), (1, Reduction::Mean), (2, Reduction::Sum)] {
                let (got, divisor) = (reduction.along(&x.view(), dim).unwrap(), if dim == 1 { shape[1] } else { 1 });
                let want = positions(&got.shape).map(|mut at| {
                    sum((0..shape[dim]).map(|index| {
                        at[dim] = index;
                        x.at(&at) / divisor as f64
                    }))
                });
                assert_near(element, &read(&got), want);
            }
        }
    });
}

#[test]
fn a_long_sum_keeps_its_digits() {
    on_each_set(|_| {
        let tenth = Data::dense(Element::F32, &[2], [0.1; 2]);
        let many = Data { shape: vec![1 << 19, 2], strides: vec![0, 1], ..tenth };
        let exact = many.values[0] * f64::from(1 << 19);
        assert_near(
            Element::F32,
            &read(&Reduction::Sum.along(&many.view(), 0).unwrap()),
            [(exact, 32.0 * EPSILON * exact); 2],
        );
        assert_near(
            Element::F32,
            &read(&Reduction::Sum.all(&many.view()).unwrap()),
            [(2.0 * exact, 128.0 * EPSILON * exact)],
        );
    });
}

#[test]
fn softmax_and_its_logarithm_in_both_directions() {
    on_each_set(|rng| {
        for (element, shape @ [_, len]) in cases() {
            let (x, grad) =
                (Data::drawn(rng, element, &shape, |rng| 200.0 + 6.0 * rng.f64()), Data::random(rng, element, &shape));
            let shares = Vec::from_iter(x.values.chunks(len).flat_map(exact_softmax));
            assert_near(element, &run(&[&x], softmax), shares.iter().map(|&y| (y, bound(len) * y)));
            assert_near(element, &run(&[&x], log_softmax), shares.iter().map(|y| (y.ln(), bound(len))));

            let of_row =
                |place: usize, term: &dyn Fn(usize) -> f64| (0..len).map(|i| term(place / len * len + i)).sum::<f64>();
            let (y, g) = (Data::dense(element, &shape, shares.iter().copied()), &grad.values);
            let want = (0..g.len())
                .map(|i| (y.values[i] * (g[i] - of_row(i, &|j| y.values[j] * g[j])), bound(len) * y.values[i]));
            assert_near(element, &run(&[&y, &grad], softmax_grad), want);
            let y = Data::dense(element, &shape, shares.iter().map(|y| y.ln()));
            let want = (0..g.len()).map(|i| (g[i] - y.values[i].exp() * of_row(i, &|j| g[j]), bound(len)));
            assert_near(element, &run(&[&y, &grad], log_softmax_grad), want);
        }
    });
}

#[test]
fn softmax_of_numbers_that_are_not_finite() {
    const INF: f64 = f64::INFINITY;
    on_each_set(|_| {
        let x = Data::dense(Element::F32, &[5, 2], [-INF, 3.0, -INF, -INF, INF, 0.0, f64::NAN, 0.0, 1e-40, 0.0]);
        assert_same(&run(&[&x], softmax), &[&[0.0, 1.0][..], &[f64::NAN; 6], &[0.5; 2]].concat());
        assert_same(&run(&[&x], log_softmax)[..8], &[&[-INF, 0.0][..], &[f64::NAN; 6]].concat());
    });
}

#[test]
fn layer_norm_in_both_directions() {
    on_each_set(|rng| {
        for (element, shape @ [rows, len]) in cases() {
            let [x, grad] = [(); 2].map(|()| Data::random(rng, element, &shape));
            let [gamma, beta] = [(); 2].map(|()| Data::random(rng, element, &[len]));
            let mean = |place: usize, term: &dyn Fn(usize) -> f64| {
                (0..len).map(|i| term(place / len * len + i)).sum::<f64>() / len as f64
            };
            let all = |each: &dyn Fn(usize) -> f64| Vec::from_iter((0..rows * len).map(each));
            let by_row = |term: &dyn Fn(usize) -> f64| {
                Vec::from_iter((0..rows).flat_map(|row| vec![mean(row * len, term); len]))
            };
            let centre = by_row(&|i| x.values[i]);
            let variance = by_row(&|i| (x.values[i] - centre[i]).powi(2) + 0.25);
            let standard = all(&|i| (x.values[i] - centre[i]) / variance[i].sqrt());
            let want = all(&|i| standard[i] * gamma.values[i % len] + beta.values[i % len]);
            assert_near(
                element,
                &run(&[&x, &gamma, &beta], |all| layer_norm(all, 0.25)),
                want.iter().map(|&y| (y, bound(len))),
            );

            let delta = all(&|i| grad.values[i] * gamma.values[i % len]);
            let (shift, stretch) = (by_row(&|i| delta[i]), by_row(&|i| delta[i] * standard[i]));
            let want = all(&|i| (delta[i] - shift[i] - standard[i] * stretch[i]) / variance[i].sqrt());
            let of_x = run(&[&x, &grad, &gamma], |all| Some(layer_norm_grad(all, 0.25)?.1));
            assert_near(element, &of_x, want.iter().map(|&slope| (slope, bound(len))));
            let (of_gamma, _) = layer_norm_grad(&mut [x.view(), grad.view(), gamma.view()], 0.25).unwrap();
            let want = (0..len).map(|i| sum((i..rows * len).step_by(len).map(|j| grad.values[j] * standard[j])).0);
            assert_near(element, &read(&of_gamma), want.map(|slope| (slope, bound(len) * (rows as f64).sqrt())));
        }
    });
}
