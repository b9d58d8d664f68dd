//! Attention.

use super::rows::exact_softmax;
use super::*;
use crate::Attention;

#[test]
fn attention_in_both_directions() {
    on_each_set(|rng| {
        for round in 0..36 {
            let (element, causal) = (FLOATS[round % 3], rng.bool());
            let [queries, keys, size, width] = [[1, 1, 1, 1], [5, 9, 3, 17], [53, 20, 8, 2], [50, 70, 5, 4]][round % 4];
            let [query, key, value, grad] = [[queries, size], [keys, size], [keys, width], [queries, width]]
                .map(|[rows, columns]| Data::random(rng, element, &[2, 2, rows, columns]));
            let bias = rng.bool().then(|| Data::random(rng, element, &[1, 2, queries, keys]));
            let mask = rng.bool().then(|| Data::drawn(rng, Element::Bool, &[2, 1, 1, keys], |rng| rng.bool().into()));

            let mut want = [&grad, &query, &key, &value].map(|like| vec![0.0; like.values.len()]);
            for (head, i) in (0..4).flat_map(|head| (0..queries).map(move |i| (head, i))) {
                let row = |x: &Data, row: usize| {
                    (head * x.shape[2] + row) * x.shape[3]..(head * x.shape[2] + row + 1) * x.shape[3]
                };
                let dot = |a: &Data, i, b: &Data, j| {
                    row(a, i).zip(row(b, j)).map(|(i, j)| a.values[i] * b.values[j]).sum::<f64>()
                };
                let extra = |x: &Option<Data>, j| x.as_ref().map_or(0.0, |x| x.at(&[head / 2, head % 2, i, j]));
                let seen = Vec::from_iter(
                    (0..keys).filter(|&j| extra(&mask, j) == 0.0 && (!causal || j + queries <= i + keys)),
                );
                let weights = exact_softmax(&Vec::from_iter(
                    seen.iter().map(|&j| dot(&query, i, &key, j) / 2.0 + extra(&bias, j)),
                ));
                let expected: f64 =
                    seen.iter().zip(&weights).map(|(&j, weight)| weight * dot(&grad, i, &value, j)).sum();
                for (&j, weight) in seen.iter().zip(weights) {
                    let slope = weight * (dot(&grad, i, &value, j) - expected) / 2.0;
                    let terms = [
                        (row(&grad, i), weight, &value, j),
                        (row(&query, i), slope, &key, j),
                        (row(&key, j), slope, &query, i),
                        (row(&value, j), weight, &grad, i),
                    ];
                    for (sums, (to, factor, x, from)) in want.iter_mut().zip(terms) {
                        to.zip(row(x, from)).for_each(|(to, from)| sums[to] += factor * x.values[from]);
                    }
                }
            }

            let (views, [bias, mask]) =
                ([&query, &key, &value].map(Data::view), [&bias, &mask].map(|x| x.as_ref().map(Data::view)));
            let [query, key, value] = views.each_ref();
            let attention = Attention {
                query,
                key,
                value,
                bias: bias.as_ref(),
                mask: mask.as_ref(),
                hidden: f32::NEG_INFINITY,
                scale: 0.5,
                causal,
            };
            let got = [attention.forward()].into_iter().chain(attention.backward(&grad.view(), [true; 3]).unwrap());
            for (got, want) in got.zip(want) {
                assert_near(
                    element,
                    &read(&got.unwrap()),
                    want.into_iter().map(|x| (x, 16.0 * EPSILON * (1.0 + x.abs()))),
                );
            }
        }
    });
}
