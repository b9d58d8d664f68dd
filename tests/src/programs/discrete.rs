//! Integer and boolean ops give in a program, stored or batched, what they give at once.

use super::*;
use crate::support::{ints, values};
use backburn::{trace, vmap};
use burn::tensor::{Bool, DType, ElementConversion, IndexingUpdateOp, Int, s};

type Ints<B> = Tensor<B, 2, Int>;

/// Each result has as many rows as the operands, which have three columns.
#[rustfmt::skip]
fn on_ints<B: Backend>(a: Ints<B>, b: Ints<B>) -> Vec<Ints<B>> {
    let ([a, b], device) = ([&a, &b].map(|x| move || x.clone()), a.device());
    let (places, columns) = (|| b().remainder_scalar(3), || Tensor::<B, 1, Int>::from_ints([2, 0], &device));
    let row = |x: Tensor<B, 1, Int>| x.reshape([1, -1]);
    let ((sorted, order), (highest, place)) = (a().sort_descending_with_indices(1), a().max_dim_with_indices(1));
    let tuples = || Ints::<B>::from_ints([[0, 2], [0, 1]], &device);
    vec![
        a() + b(), a() - b(), a() * b(), a() / b(), a().remainder(b()), a().powi(places()), a().powi_scalar(3),
        a() + 2, a() - 2, a() * -3, a() / 2, -a(), a().abs(), a().sign(), a().clamp(-2, 4),
        a().bitwise_and(b()), a().bitwise_or(b()), a().bitwise_xor(b()), a().bitwise_not(), a().bitwise_xor_scalar(5.elem()),
        b().bitwise_left_shift(places()), b().bitwise_right_shift_scalar(1.elem()),
        row(a().sum()), row(a().prod()), row(b().mean()), row(a().max()), row(a().min()), row(a().max_abs()),
        a().sum_dim(1), a().prod_dim(1), b().mean_dim(1), a().cumsum(1), a().cumprod(1), a().cummax(1), a().cummin(1),
        a().argmax(1), a().argmin(1), a().min_dim(1), a().argsort(1), a().sort(1), a().topk(2, 1),
        sorted, order, highest, place,
        a().transpose().matmul(b()).reshape([1, 9]), a().flip([1]), a().repeat_dim(1, 2), a().permute([1, 0]).reshape([1, 3]),
        a().slice(s![.., 1..]), a().slice_assign(s![.., ..2], b().slice(s![.., 1..])), Tensor::cat(vec![a(), b()], 1),
        a().unfold::<3, _>(1, 2, 1).reshape([1, 4]), a().sum_dim(1).expand([1, 3]),
        a().gather(1, places()), a().scatter(1, places(), b(), IndexingUpdateOp::Add), a().select(1, columns()),
        a().select_assign(1, columns(), b().slice(s![.., 1..]), IndexingUpdateOp::Add),
        row(a().gather_nd::<2, 1>(tuples())), a().scatter_nd::<2, 1>(tuples(), columns(), IndexingUpdateOp::Assign),
        a().mask_where(a().lower(b()), b()), a().mask_fill(a().greater_elem(1), -7),
        (a().float() * 0.7).int(), (b() * 50).cast(DType::U8).cast(a().dtype()),
        ((b().cast(DType::I64) * (1i64 << 40) + ((1i64 << 60) + 1)).remainder_scalar(1000)).cast(a().dtype()),
        a() + row(Tensor::arange(0..3, &device)), a() + row(Tensor::arange_step(4..10, 2, &device)), a().full_like(6),
    ]
}

#[rustfmt::skip]
fn on_masks<B: Backend>(a: Ints<B>, b: Ints<B>) -> Vec<Ints<B>> {
    let ([a, b], device) = ([&a, &b].map(|x| move || x.clone()), a.device());
    let (x, y) = (|| a().float(), || b().float());
    let (p, q, places) = (|| a().greater_elem(0), || b().greater_equal_elem(4), || b().remainder_scalar(3));
    let row = |x: Tensor<B, 1, Bool>| x.reshape([1, 1]);
    let masks = vec![
        a().equal(b()), a().not_equal(b()), a().lower(b()), a().lower_equal(b()), a().greater(b()), a().greater_equal(b()),
        a().equal_elem(3), a().not_equal_elem(3), a().lower_elem(3), a().lower_equal_elem(3), a().bool(),
        x().equal(y()), x().not_equal(y()), x().lower(y()), x().lower_equal(y()), x().greater(y()), x().greater_equal(y()),
        x().equal_elem(3), x().lower_equal_elem(3), x().greater_equal_elem(3), x().sqrt().is_nan(), x().recip().is_inf(),
        row(x().any()), row(x().all()), x().all_dim(1), x().any_dim(1), row(a().all()), a().any_dim(1), a().all_dim(1),
        p().bool_not(), p().bool_and(q()), p().bool_or(q()), p().bool_xor(q()), p().equal(q()), p().equal_elem(false),
        row(p().any()), row(p().all()), p().any_dim(1), q().all_dim(1),
        p().flip([1]), p().repeat_dim(1, 2), p().transpose().reshape([1, 3]), p().permute([1, 0]).reshape([1, 3]),
        p().slice(s![.., 1..]), p().slice_assign(s![.., ..2], q().slice(s![.., 1..])), Tensor::cat(vec![p(), q()], 1),
        p().unfold::<3, _>(1, 2, 1).reshape([1, 4]), p().any_dim(1).expand([1, 3]),
        p().mask_where(q(), p().bool_not()), p().mask_fill(q(), true), p().gather(1, places()), p().select(1, Tensor::from_ints([2, 0], &device)),
        p().scatter(1, places(), q(), IndexingUpdateOp::Add), p().bool_and(Tensor::from_data([[true, false, true]], &device)),
    ];
    masks.into_iter().map(|mask| mask.int()).chain([p().float().int(), x().argsort(1), x().argmin(1)]).collect()
}

fn every_op<B: Backend>((a, b): (Ints<B>, Ints<B>)) -> Vec<Ints<B>> {
    [on_ints(a.clone(), b.clone()), on_masks(a, b)].concat()
}

fn batch() -> (Ints<Flex>, Ints<Flex>) {
    (ints([[3, -5, 0], [2, 7, 4], [-1, -6, -3]]), ints([[3, 2, 4], [5, 1, 4], [2, 5, 1]]))
}

fn sample(number: usize) -> (Ints<Flex>, Ints<Flex>) {
    (batch().0.narrow(0, number, 1), batch().1.narrow(0, number, 1))
}

#[test]
fn a_stored_program_gives_the_same_on_other_values() {
    let program = Program::from_json(trace(every_op, sample(0)).unwrap().to_json().unwrap()).unwrap();
    for inputs in (0..3).map(sample) {
        let outputs = program.eval_all(Feeds::new().group("input", &inputs)).unwrap();
        for (name, want) in program.outputs().iter().zip(every_op(inputs)) {
            let got = outputs.get::<2, Int>(name).unwrap();
            assert_eq!((got.dims(), values(got.float())), (want.dims(), values(want.float())), "{name}");
        }
    }
}

#[test]
fn a_batch_gives_the_same_as_the_loop() {
    let in_turn: Vec<_> = (0..3).map(sample).map(every_op).collect();
    for (op, got) in vmap(every_op, batch()).unwrap().into_iter().enumerate() {
        let want: Vec<_> = in_turn.iter().flat_map(|results| values(results[op].clone().float())).collect();
        assert_eq!(values(got.float()), want, "op {op}");
    }
}

#[test]
fn a_feed_may_have_another_width_than_the_constants() {
    let program = trace(|a: Ints<T>| a * 2 + 1, sample(0).0).unwrap();
    let outputs = program.eval_all(Feeds::new().with("input.0", sample(1).0.cast(DType::I16))).unwrap();
    assert_eq!(values(outputs.get::<2, Int>("output.0").unwrap().float()), [5.0, 15.0, 9.0]);
}
