//! A batch of matrices on the host, one after the other.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::{format, vec};

use backburn_linalg::{Job, Real};

use super::HostFloats;
use crate::lower::prelude::*;
use crate::meta::{Meta, Metas};

pub trait OnHost: Real {
    fn of(floats: HostFloats) -> Option<Vec<Self>>;
}

impl OnHost for f32 {
    fn of(floats: HostFloats) -> Option<Vec<Self>> {
        if let HostFloats::F32(floats) = floats { Some(floats) } else { None }
    }
}

impl OnHost for f64 {
    fn of(floats: HostFloats) -> Option<Vec<Self>> {
        if let HostFloats::F64(floats) = floats { Some(floats) } else { None }
    }
}

/// `lend` shows the elements of a float where they lie, if it can.
pub fn run<K: Kernels, T: OnHost>(
    op: &Op,
    args: Vec<Concrete<K>>,
    lend: fn(&K::Float) -> Option<&[T]>,
    wrap: fn(Vec<T>) -> HostFloats,
) -> Vec<Concrete<K>> {
    let (metas, device) = (args.iter().map(Val::meta).collect::<Metas>(), args[0].device());
    let (job, read) = job(op);
    let floats: Vec<_> = read.iter().map(|&arg| args[arg].clone().for_users()).collect();
    let elements = |float| {
        let copied = || T::of(K::download(K::Float::clone(float))).expect("the operands have one type");
        lend(float).map_or_else(|| Cow::Owned(copied()), Cow::Borrowed)
    };
    let results = batched(op, job, &metas, &Vec::from_iter(floats.iter().map(elements)));
    results.into_iter().map(|(meta, result)| Value::float(K::upload(wrap(result), &meta.shape, &device))).collect()
}

/// The job of `op`, and the operands that it reads.
fn job(op: &Op) -> (Job, &'static [usize]) {
    match *op {
        Op::Cholesky(_) => (Job::Cholesky, &[0]),
        Op::CholeskyGrad(_) => (Job::CholeskyGrad, &[0, 1]),
        Op::SolveTriangular(SolveTriangular { upper, transposed }) => {
            (Job::SolveTriangular { upper, transposed }, &[0, 1])
        }
        Op::Lu(_) => (Job::Lu, &[0]),
        Op::Solve(Solve { transposed }) => (Job::Solve { transposed }, &[2, 1]),
        Op::Eigh(_) => (Job::Eigh, &[0]),
        Op::Svd(_) => (Job::Svd, &[0]),
        _ => unreachable!("`{}` is no factorisation", op.name()),
    }
}

fn batched<T: Real>(op: &Op, job: Job, metas: &[Meta], operands: &[Cow<[T]>]) -> Vec<(Meta, Vec<T>)> {
    let results = op.check(metas).unwrap_or_else(|error| panic!("{}", op.complaint(metas, error)));
    let mut results: Vec<_> =
        results.iter().map(|meta| (meta.clone(), vec![T::default(); meta.shape.count()])).collect();
    let (batch, size) = metas[0].shape.split_at(metas[0].shape.len() - 2);
    let items =
        if size[0] == 0 || results.iter().all(|(_, result)| result.is_empty()) { 0 } else { batch.iter().product() };
    for item in 0..items {
        let own = |len: usize| item * (len / items)..(item + 1) * (len / items);
        let operands: Vec<_> = operands.iter().map(|all| &all[own(all.len())]).collect();
        let mut results: Vec<_> = results.iter_mut().map(|(meta, all)| &mut all[own(meta.shape.count())]).collect();
        if let Err(fault) = T::run(job, size[0], &operands, &mut results) {
            let name = if let Job::Lu = job { "solve or slogdet" } else { op.name() };
            panic!("{name}: {}the matrix {} {fault}", place(item, batch), metas[0]);
        }
    }
    results
}

fn place(item: usize, batch: &[usize]) -> String {
    let index = |dim: usize| item / batch[dim + 1..].iter().product::<usize>() % batch[dim];
    if batch.is_empty() {
        String::new()
    } else {
        format!("batch item {:?} of ", Vec::from_iter((0..batch.len()).map(index)))
    }
}
