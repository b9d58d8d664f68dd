//! Ranks with a sharded optimizer train as one process does on their whole batch.

use backburn::prelude::*;
use backburn::{LossScaler, checkpoint, clip_grad_norm, with_budget};
use backburn_mpi::{Error, Job, Sharded};
use backburn_testkit::alloc::measure;
use burn::grad_clipping::GradientClippingConfig;
use burn::module::{Module, Param};
use burn::nn::BatchNormConfig;
use burn::optim::{AdamConfig, AdamWConfig, GradientsParams, MuonConfig, Optimizer, SgdConfig};
use burn::tensor::{DType, FloatDType, Tensor, TensorData};

use crate::launch::on_ranks;
use crate::models::{
    A, Network, assert_same_bits_on_all_ranks, assert_says, gradient, largest_difference, scalar, weights,
};

const LIMIT: f64 = 0.5;

/// Twenty steps with clipping, on batches of these sizes in turn. `$backward` is given this rank's share of each.
macro_rules! difference_from_one_process {
    ($job:expr, $optimizer:expr, $sizes:expr, |$sharded:ident| $options:expr, |$model:ident, $own:ident| $backward:expr) => {{
        let (mut $model, mut alone) = ($job.broadcast(Network::new($job.rank())).unwrap(), Network::new(0));
        let (start, mut optimizer, mut clipped) = (weights(&alone), $optimizer, 0);
        // A weight has five pieces, and a bucket ends in the middle of one.
        let $sharded = Sharded::new($job, &$model, $optimizer).with_bucket_bytes(2000);
        let mut $sharded = $options;
        for (number, size) in $sizes.iter().cycle().take(20).enumerate() {
            let batch = Vec::from_iter(100 * number..100 * number + size);
            let $own = &batch[$job.share(batch.len())];
            let mut gradients = $backward.unwrap();
            clipped += usize::from(gradients.clip_norm(LIMIT) > LIMIT);
            $sharded.step(0.01, &mut $model, gradients).unwrap();

            let mut gradients = alone.loss(&batch).backward();
            clip_grad_norm(&mut gradients, &alone, LIMIT);
            alone = alone.stepped(&mut optimizer, gradients);
        }
        let (got, want) = (weights(&$model), weights(&alone));
        assert!(clipped >= 10 && largest_difference(&want, &start) > 0.003, "{clipped}");
        assert_same_bits_on_all_ranks($job, &got);
        largest_difference(&got, &want)
    }};
}

fn assert_small(job: &Job, what: &str, difference: f64) {
    assert!(difference < 1e-5, "{what}: {difference}");
    if job.rank() == 0 {
        println!("measured: {} sharded ranks with {what} end {difference:.1e} from one process", job.ranks());
    }
}

#[test]
fn twenty_sharded_steps_of_adamw_with_clipping() {
    on_ranks(&[1, 2, 3, 4], |job| {
        let difference =
            difference_from_one_process!(job, AdamWConfig::new().init(), [12], |sharded| sharded, |model, own| {
                sharded.backward(&model, model.loss(own).pass(), own.len())
            });
        assert_small(job, "AdamW", difference);
    });
}

#[test]
fn sharded_ranks_with_uneven_empty_and_accumulated_shares_under_budgets() {
    on_ranks(&[2, 3, 4], |job| {
        let difference = difference_from_one_process!(
            job,
            AdamWConfig::new().init_fused(),
            [22, 7, 1, 3],
            |sharded| sharded,
            |model, own| {
                let mut parts = own.chunks(job.rank() + 2);
                // Odd ranks end with a pass, and even ones without.
                let last = if job.rank() % 2 == 1 { parts.next_back() } else { None };
                parts.for_each(|part| sharded.accumulate(&model, checkpoint(|| model.loss(part)).pass(), part.len()));
                match last {
                    Some(part) => with_budget(0, || sharded.backward(&model, model.loss(part).pass(), part.len())).0,
                    None => sharded.average(&model),
                }
            }
        );
        assert_small(job, "uneven shares", difference);
    });
}

#[test]
fn sharded_gradients_in_bf16_take_half_the_bytes_and_lose_little() {
    on_ranks(&[3], |job| {
        let mut bytes = 0;
        let difference = difference_from_one_process!(
            job,
            SgdConfig::new().init(),
            [12],
            |sharded| sharded.with_bf16_gradients(),
            |model, own| {
                let gradients = sharded.backward(&model, model.loss(own).pass(), own.len());
                bytes = sharded.traffic().bytes;
                gradients
            }
        );
        assert!((1e-7..1e-4).contains(&difference), "{difference}");
        assert_eq!(bytes, 2 * weights(&Network::new(0)).len());
    });
}

fn matrix(rows: usize, columns: usize, salt: usize) -> Tensor<A, 2> {
    let entries = (0..rows * columns).map(|entry| ((entry * entry + salt) as f32 * 0.37).sin()).collect();
    Tensor::from(TensorData::new(entries, [rows, columns]))
}

#[test]
fn sharded_optimizers_that_read_a_whole_matrix_get_it_whole() {
    macro_rules! assert_agrees {
        ($job:expr, $optimizer:expr) => {{
            let [mut model, mut alone] = [(); 2].map(|()| [1, 2].map(|salt| Param::from_tensor(matrix(12, 12, salt))));
            let loss = |[a, b]: &[Param<Tensor<A, 2>>; 2], salt| (a.val().matmul(b.val()) * matrix(12, 12, salt)).sum();
            let (mut sharded, mut optimizer) =
                (Sharded::new($job, &model, $optimizer).with_bucket_bytes(200), $optimizer);
            for step in 0..3 {
                let gradients = sharded.backward(&model, loss(&model, 2 * step + $job.rank()).pass(), 1).unwrap();
                sharded.step(0.01, &mut model, gradients).unwrap();
                let gradients = ((loss(&alone, 2 * step) + loss(&alone, 2 * step + 1)) / 2.0).backward();
                let gradients = GradientsParams::from_grads(gradients, &alone);
                alone = optimizer.step(0.01, alone, gradients);
            }
            assert!(largest_difference(&weights(&model), &weights(&alone)) < 1e-5);
        }};
    }

    on_ranks(&[2], |job| {
        assert_agrees!(job, MuonConfig::new().init());
        #[cfg(burn_0_22)]
        assert_agrees!(job, burn::optim::LambConfig::new().init());
        #[cfg(burn_0_22)]
        assert_agrees!(
            job,
            burn::optim::LionConfig::new()
                .with_beta_1(0.95)
                .with_beta_2(0.98)
                .init()
                .with_grad_clipping(GradientClippingConfig::Norm(2.0).init())
        );
        assert_agrees!(job, AdamConfig::new().with_grad_clipping(Some(GradientClippingConfig::Norm(2.0))).init());
    });
}

#[test]
fn a_large_tied_embedding_leaves_the_sharded_ranks_in_balance() {
    const BYTES: isize = 4 * 3000 * 16;
    on_ranks(&[3], |job| {
        let table = Param::from_tensor(matrix(3000, 16, 0));
        let mut model = vec![table.clone(), Param::from_tensor(matrix(16, 16, 1)), table];
        let mut sharded = Sharded::new(job, &model, AdamConfig::new().init()).with_bucket_bytes(16_000);
        let ((), usage) = measure(|| {
            let loss =
                model[0].val().narrow(0, 0, 2).matmul(model[1].val()).matmul(model[2].val().transpose()).sin().sum();
            let gradients = sharded.backward(&model, loss.pass(), 1).unwrap();
            sharded.step(0.01, &mut model, gradients).unwrap();
        });
        // Two moments of a third.
        assert!((BYTES * 6 / 10..BYTES * 9 / 10).contains(&usage.live), "{usage:?}");
        let gradients = (model[0].val().sum() + model[2].val().sum()).backward();
        assert_eq!(model[0].grad(&gradients).unwrap().mean().into_scalar(), 2.0);
    });
}

#[test]
fn sharded_parameters_may_be_unused_frozen_thawed_or_of_any_type() {
    on_ranks(&[2], |job| {
        let typed = |dtype| Param::from_tensor(Tensor::<A, 1>::from([1.0]).cast(dtype));
        let mut model =
            [scalar(1.0), scalar(1.0), scalar(1.0).no_grad(), typed(FloatDType::F16), typed(FloatDType::F64)];
        let mut sharded = Sharded::new(job, &model, SgdConfig::new().init()).with_bucket_bytes(1);
        for thaws in [false, true] {
            let (x, single) = (scalar(2.0), |place: usize| model[place].val().cast(FloatDType::F32));
            // The ranks meet their parameters in opposite orders.
            let (loss, samples) = match job.rank() {
                0 => (single(0) * 8.0 + single(2) + single(3) + single(4) * x.val(), 3),
                _ => (single(4) * x.val() + single(3) + single(2), 1),
            };
            let gradients = sharded.backward(&model, loss.pass(), samples).unwrap();
            assert!(x.grad(&gradients.others).is_some());
            sharded.step(0.125, &mut model, gradients).unwrap();
            assert_eq!(
                weights(&model),
                if thaws { [-0.5, 1.0, 0.875, 0.75, 0.5] } else { [0.25, 1.0, 1.0, 0.875, 0.75] }
            );
            model[2] = model[2].clone().set_require_grad(true);
        }
        assert_eq!([model[3].dtype(), model[4].dtype()], [DType::F16, DType::F64]);
    });
}

#[test]
fn sharded_ranks_average_running_statistics_and_skip_an_overflow_together() {
    on_ranks(&[2], |job| {
        let mut model = BatchNormConfig::new(1).with_momentum(1.0).init::<A>(&Default::default());
        let (mut sharded, mut scaler) = (Sharded::new(job, &model, SgdConfig::new().init()), LossScaler::new());
        for factor in [if job.rank() == 1 { f64::INFINITY } else { 1.0 }, 1.0] {
            let x = Tensor::<A, 2>::from([[0.0], [2.0]]) + 8.0 * job.rank() as f64;
            let outside = scalar(0.0);
            let loss = scaler.scale(model.forward(x).mean() * factor + outside.val());
            let gradients = sharded.backward(&model, loss.pass(), 1 + 2 * job.rank()).unwrap();
            if let Some(gradients) = gradients.unscaled(&mut scaler) {
                assert_eq!(gradient(&outside, &gradients.others), Some(1.0));
                sharded.step(0.25, &mut model, gradients).unwrap();
            }
        }
        assert_eq!((scaler.skipped(), weights(&model.beta)), (1, vec![-0.25]));
        assert_eq!(model.running_mean.value_sync().into_scalar(), 7.0);
    });
}

#[test]
fn a_sharded_step_that_fails_anywhere_is_dropped_everywhere_and_the_job_goes_on() {
    on_ranks(&[2], |job| {
        let mut model = vec![scalar(1.0)];
        let mut sharded = Sharded::new(job, &model, AdamConfig::new().init());
        let loss = if job.rank() == 1 { Tensor::<A, 1>::from([1.0]) } else { model[0].val() * 3.0 };
        assert!(matches!(sharded.backward(&model, loss.pass(), 1), Err(Error::Pass { rank: 1, .. })));
        assert_says(sharded.average(&vec![scalar(1.0); 1 + job.rank()]).unwrap_err(), &["disagree", "tied"]);
        let wider = vec![Param::from_tensor(Tensor::<A, 1>::from([1.0, 2.0]))];
        assert_says(sharded.average(&wider).unwrap_err(), &["[2]", "[1]", "a new `Sharded`"]);

        let mut gradients = sharded.backward(&model, model[0].val().square().pass(), 1).unwrap();
        gradients.scale(job.rank() as f64);
        assert_says(sharded.step(0.5, &mut model, gradients).unwrap_err(), &["disagree", "scales"]);
        let gradients = sharded.backward(&model, model[0].val().square().pass(), 1).unwrap();
        sharded.step(0.5, &mut model, gradients).unwrap();
        assert!(largest_difference(&weights(&model), &[0.5]) < 1e-4);
    });
}

#[test]
fn clipping_shards_by_a_norm_that_is_nan_spoils_them_all_as_in_one_process() {
    on_ranks(&[2], |job| {
        let mut model = vec![scalar(1.0), scalar(1.0)];
        let mut sharded = Sharded::new(job, &model, SgdConfig::new().init());
        let mut gradients = sharded.backward(&model, (model[0].val() * f32::NAN + model[1].val()).pass(), 1).unwrap();
        assert!(gradients.clip_norm(LIMIT).is_nan());
        sharded.step(0.5, &mut model, gradients).unwrap();
        assert!(weights(&model).iter().all(|weight| weight.is_nan()));
    });
}
