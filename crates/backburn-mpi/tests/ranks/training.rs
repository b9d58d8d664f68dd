//! Several ranks train as one process does on their whole batch.

use backburn::prelude::*;
use backburn::{Gradients, checkpoint, with_budget};
use backburn_mpi::{DataParallel, Job};
use burn::optim::AdamConfig;

use crate::launch::on_ranks;
use crate::models::{A, Network, assert_same_bits_on_all_ranks, largest_difference, weights};

const STEPS: usize = 20;

/// Trains on batches of these sizes in turn. `step` is given this rank's share of each.
fn assert_matches_one_process(
    job: &Job,
    sizes: &[usize],
    step: impl Fn(&mut DataParallel, &Network<A>, &[usize]) -> Gradients,
) {
    let (mut model, mut alone) = (job.broadcast(Network::new(job.rank())).unwrap(), Network::new(0));
    let start = weights(&alone);
    let [mut optimizer, mut own_optimizer] = [(); 2].map(|()| AdamConfig::new().init());
    // Buckets end in the middle of parameters.
    let mut parallel = DataParallel::new(job).with_bucket_bytes(1000);
    for (number, size) in sizes.iter().cycle().take(STEPS).enumerate() {
        let batch = Vec::from_iter(100 * number..100 * number + size);
        let gradients = step(&mut parallel, &model, &batch[job.share(batch.len())]);
        model = model.stepped(&mut optimizer, gradients);
        let gradients = alone.loss(&batch).backward();
        alone = alone.stepped(&mut own_optimizer, gradients);
    }
    let (got, want) = (weights(&model), weights(&alone));
    let difference = largest_difference(&got, &want);
    assert!(difference < 1e-5 && largest_difference(&want, &start) > 0.05, "{difference}");
    assert_same_bits_on_all_ranks(job, &got);
    if job.rank() == 0 {
        println!("measured: {} ranks end {difference:.1e} from one process", job.ranks());
    }
}

fn plain_step(parallel: &mut DataParallel, model: &Network<A>, own: &[usize]) -> Gradients {
    match own.len() {
        0 => parallel.average(model).unwrap(),
        samples => parallel.backward(model, model.loss(own).pass(), samples).unwrap(),
    }
}

#[test]
fn twenty_steps_on_even_batches() {
    on_ranks(&[1, 2, 4], |job| assert_matches_one_process(job, &[16], plain_step));
}

#[test]
fn uneven_batches_that_leave_some_ranks_without_samples() {
    on_ranks(&[2, 3, 4], |job| assert_matches_one_process(job, &[13, 7, 1, 3], plain_step));
}

#[test]
fn ranks_that_accumulate_unequally_often() {
    on_ranks(&[2, 4], |job| {
        assert_matches_one_process(job, &[22, 3], |parallel, model, own| {
            let mut parts = own.chunks(job.rank() + 1);
            // Odd ranks end with a pass, and even ones without.
            let last = if job.rank() % 2 == 1 { parts.next_back() } else { None };
            parts.for_each(|part| parallel.accumulate(model, model.loss(part).pass(), part.len()));
            plain_step(parallel, model, last.unwrap_or_default())
        });
    });
}

#[test]
fn one_rank_under_a_budget_and_one_in_a_region() {
    on_ranks(&[2], |job| {
        assert_matches_one_process(job, &[16], |parallel, model, own| {
            if job.rank() == 1 {
                return parallel.backward(model, checkpoint(|| model.loss(own)).pass(), own.len()).unwrap();
            }
            let (gradients, report) = with_budget(0, || plain_step(parallel, model, own));
            assert!(report.recomputed_ops() > 0);
            gradients
        });
    });
}
