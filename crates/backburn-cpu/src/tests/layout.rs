//! Copies, lookups and scatters.

use super::*;
use crate::{Span, assign, cat, copy, full, gather, repeat, scatter_add, select, select_add};

fn random_shape(rng: &mut Rng) -> Vec<usize> {
    let rank = rng.usize(1..5);
    (0..rank).map(|_| rng.usize(1..[200, 90, 12, 7][rank - 1])).collect()
}

fn with(shape: &[usize], dim: usize, len: usize) -> Vec<usize> {
    [&shape[..dim], &[len], &shape[dim + 1..]].concat()
}

#[test]
fn copies_move_every_element_to_its_place() {
    on_each_set(|rng| {
        for element in [Element::F32, Element::F64, Element::BF16, Element::F32].repeat(15) {
            let shape = random_shape(rng);
            let (x, dim) = (Data::random(rng, element, &shape), rng.usize(..shape.len()));
            assert_same(&read(&copy(&x.view(), &[x.values.len()]).unwrap()), &x.values);
            assert_same(&read(&full(&shape, element, -0.75).unwrap()), &vec![-0.75; x.values.len()]);

            let twice = Vec::from_iter(positions(&with(&shape, dim, 2 * shape[dim])).map(|at| x.at(&at)));
            assert_same(&read(&repeat(&x.view(), dim, 2).unwrap()), &twice);
            assert_same(&read(&cat(&[x.view(), x.clone().scattered(rng).view()], dim).unwrap()), &twice);

            let spans = Vec::from_iter(shape.iter().map(|&len| {
                let (start, step) = (rng.usize(..len), [1, 1, 2, -1][rng.usize(..4)]);
                Span {
                    start,
                    len: rng.usize(1..=if step < 0 { start + 1 } else { (len - start).div_ceil(step as usize) }),
                    step,
                }
            }));
            let (values, mut want) =
                (Data::random(rng, element, &Vec::from_iter(spans.iter().map(|span| span.len))), x.values.clone());
            for at in positions(&values.shape) {
                let place = |flat, dim: usize| {
                    flat * shape[dim] + spans[dim].start.wrapping_add_signed(at[dim] as isize * spans[dim].step)
                };
                want[(0..shape.len()).fold(0, place)] = values.at(&at);
            }
            assert_same(&run(&[&x, &values], |operands| assign(operands, &spans)), &want);
        }
    });
}

#[test]
fn scatters_add_where_lookups_read() {
    on_each_set(|rng| {
        for round in 0..80 {
            let shape = random_shape(rng);
            let (dim, by_layers) = (rng.usize(..shape.len()), round % 2 == 0);
            let picked = with(&shape, dim, rng.usize(1..20));
            let (x, values) = (Data::random(rng, Element::F32, &shape), Data::random(rng, Element::F32, &picked));
            let (element, of_indices) =
                ([Element::I32, Element::I64][round / 2 % 2], if by_layers { &picked[dim..=dim] } else { &picked });
            let indices = Data::drawn(rng, element, of_indices, |rng| rng.usize(..shape[dim]) as f64);
            let places = Vec::from_iter(positions(&picked).map(|at| {
                let at = with(&at, dim, indices.at(if by_layers { &at[dim..=dim] } else { &at }) as usize);
                at.iter().zip(&shape).fold(0, |flat, (index, len)| flat * len + index)
            }));
            let got = if by_layers { select } else { gather }(&x.view(), dim, &indices.view()).unwrap();
            assert_same(&read(&got), &Vec::from_iter(places.iter().map(|&place| x.values[place])));

            let mut want = x.values.clone();
            places
                .iter()
                .zip(&values.values)
                .for_each(|(&place, value)| want[place] = f64::from((want[place] + value) as f32));
            assert_same(
                &run(&[&x, &indices, &values], |all| if by_layers { select_add } else { scatter_add }(all, dim)),
                &want,
            );
        }
    });
}

#[test]
fn an_index_out_of_range_changes_nothing() {
    let mut x = Data::dense(Element::F32, &[2], [1.0, 2.0]);
    for index in [-1.0, 2.0] {
        let (indices, values) = (Data::dense(Element::I32, &[2], [0.0, index]), x.clone());
        assert!(select(&x.view(), 0, &indices.view()).or(gather(&x.view(), 0, &indices.view())).is_none());
        assert!(select_add(&mut [x.spare(), indices.view(), values.view()], 0).is_none());
        assert!(scatter_add(&mut [x.spare(), indices.view(), values.view()], 0).is_none());
        assert_eq!(x.read(), [1.0, 2.0]);
    }
}
