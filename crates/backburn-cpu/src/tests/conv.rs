//! Convolutions and pools.

use super::*;
use crate::{Convolution, Pool, max_pool_grad};

/// Each axis is `[length, kernel, stride, padding, dilation]`.
type Axes = Vec<[usize; 5]>;

fn random_axes(rng: &mut Rng, rank: usize) -> Axes {
    let axis = |_| {
        let (kernel, padding, dilation) = (rng.usize(1..4), rng.usize(..3), rng.usize(1..3));
        let shortest = (dilation * (kernel - 1) + 1).saturating_sub(2 * padding).max(1);
        [shortest + rng.usize(..12 / rank), kernel, rng.usize(1..4), padding, dilation]
    };
    (0..rank).map(axis).collect()
}

fn column(axes: &Axes, which: usize) -> Vec<usize> {
    axes.iter().map(|axis| axis[which]).collect()
}

fn places(axes: &Axes) -> Vec<usize> {
    axes.iter()
        .map(|[len, kernel, stride, padding, dilation]| (len + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1)
        .collect()
}

/// For each window, the taps that meet the image, and the pixels that they meet.
fn windows(axes: &Axes) -> Vec<Vec<(usize, usize)>> {
    let pixel = |place: &[usize], tap: Vec<usize>| {
        axes.iter().enumerate().try_fold(0, |pixel, (axis, &[len, _, stride, padding, dilation])| {
            Some(
                pixel * len
                    + (place[axis] * stride + tap[axis] * dilation).checked_sub(padding).filter(|&at| at < len)?,
            )
        })
    };
    let kernel = column(axes, 1);
    let window = |place: Vec<usize>| {
        positions(&kernel).enumerate().filter_map(|(n, tap)| Some((n, pixel(&place, tap)?))).collect()
    };
    positions(&places(axes)).map(window).collect()
}

fn check(rng: &mut Rng, element: Element, [batch, groups, inputs, outputs]: [usize; 4], axes: Axes) {
    println!("{:?} {axes:?}", [batch, groups, inputs, outputs]);
    let mut random = |head: &[usize], tail: Vec<usize>| Data::random(rng, element, &[head, &tail].concat());
    let (x, weight) =
        (random(&[batch, groups * inputs], column(&axes, 0)), random(&[groups * outputs, inputs], column(&axes, 1)));
    let (grad, bias) = (random(&[batch, groups * outputs], places(&axes)), random(&[groups * outputs], Vec::new()));
    let (windows, [pixels, taps]) =
        (windows(&axes), [0, 1].map(|which| column(&axes, which).iter().product::<usize>()));

    let mut want = [&grad, &x, &weight].map(|like| vec![(0.0, 0.0); like.values.len()]);
    let mut add = |which: usize, place: usize, term: f64| {
        let ((total, bound), (term, own)) = (want[which][place], sum([term]));
        want[which][place] = (total + term, bound + own);
    };
    for y in 0..grad.values.len() {
        let (item, output) = (y / windows.len() / (groups * outputs), y / windows.len() % (groups * outputs));
        add(0, y, bias.values[output]);
        for (input, (tap, pixel)) in
            (0..inputs).flat_map(|input| windows[y % windows.len()].iter().map(move |met| (input, met)))
        {
            let (i, w) = (
                ((item * groups + output / outputs) * inputs + input) * pixels + pixel,
                (output * inputs + input) * taps + tap,
            );
            add(0, y, x.values[i] * weight.values[w]);
            add(1, i, grad.values[y] * weight.values[w]);
            add(2, w, grad.values[y] * x.values[i]);
        }
    }

    let [stride, padding, dilation] = [2, 3, 4].map(|which| column(&axes, which));
    let conv = Convolution { stride: &stride, padding: &padding, dilation: &dilation, groups };
    let got = [
        conv.forward(&x.view(), &weight.view(), Some(&bias.view()), &grad.shape),
        conv.input_grad(&grad.view(), &weight.view(), None, &x.shape),
        conv.weight_grad(&x.view(), &grad.view(), &weight.shape),
    ];
    got.into_iter().zip(want).for_each(|(got, want)| assert_near(element, &read(&got.unwrap()), want));
}

#[test]
fn convolutions_of_any_geometry_in_all_directions() {
    on_each_set(|rng| {
        for round in 0..90 {
            let channels = match round / 3 % 3 {
                0 => [1, rng.usize(1..20), rng.usize(1..20)],
                1 => [rng.usize(2..4), rng.usize(1..4), rng.usize(1..4)],
                _ => [rng.usize(1..20), 1, 1],
            };
            let (batch, axes) = (rng.usize(1..4), random_axes(rng, 1 + round % 3));
            check(rng, FLOATS[round.saturating_sub(70) % 3], [batch, channels[0], channels[1], channels[2]], axes);
        }
    });
}

#[test]
fn convolutions_of_several_blocks() {
    on_each_set(|rng| {
        check(rng, Element::F32, [2, 1, 3, 5], vec![[19, 3, 1, 1, 1]; 2]);
        check(rng, Element::F32, [2, 18, 1, 1], vec![[600, 3, 2, 1, 1]]);
        check(rng, Element::F32, [5, 1, 2, 70], vec![[10, 1, 1, 0, 1]; 2]);
        check(rng, Element::F32, [1, 1, 90, 270], vec![[3, 3, 1, 1, 1]]);
        check(rng, Element::F32, [1, 1, 270, 2], vec![[9, 2, 5, 0, 1]]);
    });
}

#[test]
fn pools_in_both_directions() {
    on_each_set(|rng| {
        for round in 0..90 {
            let (axes, element, counts_padding) = (random_axes(rng, 1 + round % 2), FLOATS[round % 3], rng.bool());
            let [lens, kernel, stride, padding, dilation] = [0, 1, 2, 3, 4].map(|which| column(&axes, which));
            let pool = Pool::Sliding {
                kernel: &kernel,
                stride: &stride,
                padding: &padding,
                dilation: &dilation,
                counts_padding,
            };
            let [x, grad] =
                [&lens, &places(&axes)].map(|tail| Data::random(rng, element, &[&[1, 2], &tail[..]].concat()));
            let (windows, pixels) = (windows(&axes), x.values.len() / 2);
            let Some([maxima, indices]) = pool.max(&x.view(), &grad.shape) else {
                assert!(windows.iter().any(Vec::is_empty));
                continue;
            };
            let windows = &windows;
            let entries =
                |y: usize| windows[y % windows.len()].iter().map(move |(_, pixel)| y / windows.len() * pixels + pixel);
            let size = |y: usize| if counts_padding { kernel.iter().product() } else { entries(y).count() } as f64;
            let best = |y: usize| entries(y).rev().max_by(|&a, &b| x.values[a].total_cmp(&x.values[b])).unwrap();
            let (inputs, outputs) = (0..x.values.len(), || 0..grad.values.len());
            assert_same(&read(&maxima), &Vec::from_iter(outputs().map(|y| x.values[best(y)])));

            let indices = Data::dense(Element::I64, &grad.shape, read(&indices));
            let want = inputs.clone().map(|i| sum(outputs().filter(|&y| best(y) == i).map(|y| grad.values[y])));
            assert_near(element, &read(&max_pool_grad(&grad.view(), &indices.view(), &x.shape).unwrap()), want);
            let want = outputs().map(|y| sum(entries(y).map(|i| x.values[i] / size(y))));
            assert_near(element, &read(&pool.mean(&x.view(), &grad.shape).unwrap()), want);
            let want = inputs
                .map(|i| sum(outputs().filter(|&y| entries(y).any(|own| own == i)).map(|y| grad.values[y] / size(y))));
            assert_near(element, &read(&pool.mean_grad(&grad.view(), &x.shape).unwrap()), want);
        }
    });
}

#[test]
fn adaptive_windows_overlap_and_nan_wins_a_maximum() {
    on_each_set(|_| {
        let x = Data::dense(Element::F32, &[1, 1, 5], [1.0, 2.0, 6.0, f64::NAN, 9.0]);
        assert_same(&read(&Pool::Adaptive.mean(&x.view(), &[1, 1, 2]).unwrap()), &[3.0, f64::NAN]);
        assert_same(
            &Pool::Adaptive.max(&x.view(), &[1, 1, 2]).unwrap().each_ref().map(read).concat(),
            &[6.0, f64::NAN, 2.0, 3.0],
        );
    });
}
