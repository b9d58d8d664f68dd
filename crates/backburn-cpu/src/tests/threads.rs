//! Threads change no bit.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, thread};

use rayon::ThreadPoolBuilder;

use super::*;
use crate::threads::split;
use crate::*;

fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> T {
    ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

fn new(output: Output) -> Array {
    let Output::New(array) = output else { panic!("no operand is spare") };
    array
}

/// All are large enough for three threads.
#[test]
fn every_kernel_gives_the_same_bits_on_any_number_of_threads() {
    let rng = &mut Rng::with_seed(3);
    let shapes = [&[3, 37, 41, 67][..], &[20, 37, 3, 3], &[37, 1, 3, 3], &[67, 300], &[67], &[1, 37, 1, 1], &[20, 67]];
    let [x, weight, filters, matrix, gamma, channels, flat] =
        shapes.map(|shape| Data::random(rng, Element::F32, shape));
    let (wide, half) = (Data::random(rng, Element::F32, &[67, 2000]), Data::random(rng, Element::BF16, &[301, 301]));
    let indices = Data::drawn(rng, Element::I32, &[37], |rng| rng.usize(..37) as f64);
    let all = || {
        let (spare, x) = (|| x.view(), &x.view());
        let conv = |groups| Convolution { stride: &[1, 1], padding: &[1, 1], dilation: &[1, 1], groups };
        let attention =
            Attention { query: x, key: x, value: x, bias: None, mask: None, hidden: 0.0, scale: 0.1, causal: true };
        let (of_gamma, of_x) = layer_norm_grad(&mut [spare(), spare(), gamma.view()], 0.1).unwrap();
        let results = [
            Function::Mul.apply(&mut [spare(), channels.view()]).map(new),
            Function::Gelu.apply(&mut [spare()]).map(new),
            softmax(&mut [spare()]).map(new),
            select_add(&mut [spare(), indices.view(), spare()], 1).map(new),
            Some(of_gamma),
            Some(new(of_x)),
            Reduction::Sum.all(x),
            Reduction::Mean.along(x, 1),
            Reduction::Sum.along(x, 3),
            matmul(x, &matrix.view(), None),
            matmul(&flat.view(), &wide.view(), None),
            matmul(&half.view(), &half.view(), None),
            conv(1).forward(x, &weight.view(), None, &[3, 20, 41, 67]),
            conv(1).weight_grad(x, x, &[37, 37, 1, 3]),
            conv(37).input_grad(x, &filters.view(), None, x.shape),
            conv(37).weight_grad(x, x, &filters.shape),
            Pool::Adaptive.mean(x, &[3, 37, 5, 5]),
            attention.forward(),
            select(x, 1, &indices.view()),
            repeat(x, 2, 2),
            cast(x, Element::BF16),
            bernoulli(x.shape, Element::F32, 0.5, [1, 2, 3]),
        ];
        let results = results.into_iter().chain(attention.backward(x, [true; 3]).unwrap());
        Vec::from_iter(results.map(|result| read(&result.unwrap())))
    };
    on_each_set(|_| {
        let alone = on_threads(1, all);
        on_threads(3, all).iter().zip(&alone).for_each(|(got, want)| assert_same(got, want));
    });
}

#[test]
fn small_work_stays_on_the_calling_thread() {
    on_threads(4, || {
        let caller = thread::current().id();
        split(1000, 100_000, &|range| assert_eq!((thread::current().id(), range), (caller, 0..1000)));
    });
}

#[test]
fn each_item_is_run_once_by_callers_side_by_side_and_within_each_other() {
    on_threads(3, || {
        let count = |len: usize| {
            let done = AtomicUsize::new(0);
            split(len, usize::MAX, &|outer| {
                split(5, usize::MAX, &|inner| _ = done.fetch_add(outer.len() * inner.len(), Relaxed))
            });
            assert_eq!(done.into_inner(), 5 * len);
        };
        rayon::join(|| (1..200).for_each(count), || (1..200).for_each(count));
    });
}

#[test]
fn a_panic_in_any_part_reaches_the_caller() {
    on_threads(2, || {
        for start in 0..2 {
            let panic =
                panic::catch_unwind(|| split(2, usize::MAX, &|range| assert_ne!(range.start, start))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"a kernel panicked"));
        }
    });
}
