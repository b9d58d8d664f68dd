//! Matrix products.

use super::*;
use crate::{matmul, matmul_transposed};

/// Tails of every tile, and more than one block along each axis.
const SIZES: [[usize; 3]; 13] = [
    [1, 1, 1],
    [1, 70, 9],
    [2, 64, 33],
    [3, 32, 2],
    [9, 1, 300],
    [7, 10, 1],
    [16, 128, 16],
    [13, 24, 17],
    [53, 41, 70],
    [5, 270, 3],
    [131, 17, 6],
    [400, 3, 4],
    [4, 65, 531],
];

fn exact<'a>(
    a: &'a Data,
    b: &'a Data,
    shape: &'a [usize],
    start: impl Fn(usize) -> f64 + 'a,
) -> impl Iterator<Item = (f64, f64)> + 'a {
    positions(shape).map(move |at| {
        let term = |term| a.at(&[at[0], at[1], at[2], term]) * b.at(&[at[0], at[1], term, at[3]]);
        sum((0..a.shape[3]).map(term).chain([start(at[3])]))
    })
}

#[test]
fn products_of_any_size_layout_and_type() {
    on_each_set(|rng| {
        for (element, [rows, columns, terms]) in
            FLOATS.repeat(3).into_iter().flat_map(|own| SIZES.map(|size| (own, size)))
        {
            let [a, b] = [[rows, terms], [terms, columns]].map(|[height, width]| {
                let (outer, inner) =
                    if rows * columns * terms > 9999 { (1, 1) } else { (rng.usize(1..3), 1 + 2 * rng.usize(..2)) };
                Data::random(rng, element, &[outer, inner, height, width])
            });
            let bias = rng.bool().then(|| Data::random(rng, element, &[columns]));
            let got = matmul(&a.view(), &b.view(), bias.as_ref().map(Data::view).as_ref()).unwrap();
            assert_eq!(*got.shape, [a.shape[0].max(b.shape[0]), a.shape[1].max(b.shape[1]), rows, columns]);
            assert_near(
                element,
                &read(&got),
                exact(&a, &b, &got.shape, |column| bias.as_ref().map_or(0.0, |bias| bias.values[column])),
            );
        }
    });
}

#[test]
fn the_layout_changes_no_bit() {
    on_each_set(|rng| {
        for element in FLOATS {
            let (a, b) = (Data::random(rng, element, &[50, 301]), Data::random(rng, element, &[301, 32]));
            let first = read(&matmul(&a.view(), &b.view(), None).unwrap());
            for _ in 0..6 {
                let (a, mut b) = (a.clone().scattered(rng), b.clone().scattered(rng));
                b.shape.reverse();
                b.strides.reverse();
                assert_same(&read(&matmul_transposed(&a.view(), &b.view()).unwrap()), &first);
            }
        }
    });
}

#[test]
fn a_quantized_matrix_is_scaled_by_runs() {
    on_each_set(|rng| {
        for runs in [1, 7, 7 * 70 * 10] {
            let integers = Data::dense(Element::I8, &[1, 1, 70, 280], (0..70 * 280).map(|_| rng.i8(..).into()));
            let scales = Vec::from_iter((0..runs).map(|_| rng.f32()));
            let values = integers.values.iter().enumerate().map(|(i, q)| q * f64::from(scales[i / (70 * 280 / runs)]));
            let (b, quantized) =
                (Data::dense(Element::F32, &integers.shape, values), integers.view().scaled(&scales).unwrap());
            let a = Data::random(rng, Element::F32, &[1, 1, 5, 70]);
            assert_near(
                Element::F32,
                &read(&matmul(&a.view(), &quantized, None).unwrap()),
                exact(&a, &b, &[1, 1, 5, 280], |_| 0.0),
            );
            let grad = Data::random(rng, Element::F32, &[1, 1, 5, 280]);
            let [got, want] =
                [&quantized, &b.view()].map(|right| read(&matmul_transposed(&grad.view(), right).unwrap()));
            assert_same(&got, &want);
        }
    });
}

#[test]
fn an_odd_number_reaches_only_its_own_row_and_column() {
    on_each_set(|_| {
        for (element, odd) in FLOATS.into_iter().flat_map(|own| [f64::NAN, f64::INFINITY].map(|odd| (own, odd))) {
            let with_odd_end =
                |shape: [usize; 4], len: usize| Data::dense(element, &shape, [vec![1.0; len - 1], vec![odd]].concat());
            let (a, b) = (with_odd_end([1, 1, 7, 5], 35), with_odd_end([1, 1, 5, 19], 95));
            assert_near(
                element,
                &read(&matmul(&a.view(), &b.view(), None).unwrap()),
                exact(&a, &b, &[1, 1, 7, 19], |_| 0.0),
            );
        }
        let [tiny, two] = [1e-42, 2.0].map(|value| Data::dense(Element::F32, &[1, 1], [value]));
        assert_same(&read(&matmul(&tiny.view(), &two.view(), None).unwrap()), &[2.0 * tiny.values[0]]);
    });
}
