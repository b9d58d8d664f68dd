//! Ranks that differ all get an error that says how, and none hangs.

use backburn::prelude::*;
use backburn_mpi::DataParallel;
use burn::module::Module;
use burn::nn::LinearConfig;
use burn::tensor::Tensor;

use crate::launch::on_ranks;
use crate::models::{A, Network, assert_says, gradient, scalar};

#[test]
fn models_that_differ_are_refused_with_the_first_difference() {
    on_ranks(&[3], |job| {
        let refusal = |change: fn(&mut Network<A>)| {
            let mut model = Network::new(0);
            if job.rank() == 2 {
                change(&mut model);
            }
            job.broadcast(model).unwrap_err()
        };
        let reshaped = refusal(|model| model.layers[1] = LinearConfig::new(24, 5).init(&Default::default()));
        assert_says(
            reshaped,
            &["rank 0 has `layers.1.weight` (F32 [24, 24]", "rank 2 has `layers.1.weight` (F32 [24, 5]"],
        );
        assert_says(refusal(|model| model.layers.truncate(3)), &["`layers.3.weight`", "rank 2 has `norm.gamma`"]);
        assert_says(refusal(|model| model.norm.beta = None), &["`norm.beta`", "no further tensor"]);
        assert_says(refusal(|model| model.layers[1] = model.layers[0].clone()), &["tied to `layers.0.weight`"]);
        job.broadcast(Network::new(0)).unwrap();
    });
}

#[test]
fn a_model_or_a_bucket_size_that_comes_to_differ_is_refused_at_its_step() {
    on_ranks(&[2], |job| {
        let mut model = job.broadcast(Network::new(0)).unwrap();
        let mut unequal = DataParallel::new(job).with_bucket_bytes(400 << job.rank());
        assert_says(unequal.backward(&model, model.loss(&[0]).pass(), 1).unwrap_err(), &["100 numbers", "200 numbers"]);

        if job.rank() == 1 {
            model.layers[2] = model.layers[2].clone().no_grad();
        }
        let mut parallel = DataParallel::new(job).with_bucket_bytes(400);
        let error = parallel.backward(&model, model.loss(&[0]).pass(), 1).unwrap_err();
        assert_says(error, &["`layers.2.weight`", "trained", "frozen"]);
    });
}

#[test]
fn a_rank_that_makes_another_call_or_ends_early_is_named() {
    on_ranks(&[2], |job| {
        let (weight, mut parallel) = (scalar(1.0), DataParallel::new(job));
        let mut step = || parallel.backward(&weight, weight.val().pass(), 1).unwrap_err();
        let error = if job.rank() == 0 { step() } else { job.sum([1.0]).unwrap_err() };
        assert_says(error, &["rank 0 ends a step", "rank 1 sums 1 numbers"]);
        if job.rank() == 0 {
            assert_says(step(), &["rank 1 has ended", "`average`"]);
            assert_says(job.sum([1.0]).unwrap_err(), &["rank 1 has ended"]);
        }
    });
}

#[test]
fn a_pass_that_fails_on_one_rank_drops_the_step_on_all() {
    on_ranks(&[2], |job| {
        let (weight, mut parallel) = (scalar(1.0), DataParallel::new(job));
        let loss = |fails: bool| if fails { Tensor::from([1.0]) } else { weight.val() * 5.0 }.pass();

        parallel.accumulate(&weight, loss(false), 1);
        assert_says(parallel.backward(&weight, loss(job.rank() == 1), 1).unwrap_err(), &["rank 1", "not tracked"]);

        parallel.accumulate(&weight, loss(job.rank() == 0), 1);
        assert_says(parallel.backward(&weight, loss(false), 1).unwrap_err(), &["rank 0", "not tracked"]);

        parallel.accumulate(&[weight.clone(), scalar(1.0)], loss(false), 1);
        assert_says(parallel.average(&weight).unwrap_err(), &["model changed"]);

        let gradients = parallel.backward(&weight, (weight.val() * 2.0).pass(), 1).unwrap();
        assert_eq!(gradient(&weight, &gradients), Some(2.0));
    });
}
