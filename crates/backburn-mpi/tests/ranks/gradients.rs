//! What the ranks share and average, checked by arithmetic.

use std::thread;
use std::time::Duration;

use backburn::prelude::*;
use backburn::{LossScaler, autocast};
use backburn_mpi::{DataParallel, Error, Job};
use burn::module::{Module, Param, ParamId};
use burn::nn::BatchNormConfig;
use burn::tensor::quantization::QuantScheme;
use burn::tensor::{Bool, DType, FloatDType, Int, Tensor};

use crate::launch::on_ranks;
use crate::models::{A, Network, assert_same_bits_on_all_ranks, gradient, largest_difference, scalar, weights};

#[test]
fn a_broadcast_copies_every_kind_of_tensor_and_keeps_ties_flags_and_ids() {
    on_ranks(&[2], |job| {
        let own = job.rank() as f64 + 1.0;
        let (tied, norm) = (scalar(own), BatchNormConfig::new(1).init::<A>(&Default::default()));
        norm.running_mean.update(Tensor::from([own]));
        let quantized =
            |top: f64| Tensor::<A, 1>::from([top, 0.5, 0.0, -top]).quantize_dynamic(&QuantScheme::default());
        let counts = Param::initialized(ParamId::new(), Tensor::<A, 1, Int>::from([job.rank() as i32 + 7]));
        let flags = Param::initialized(ParamId::new(), Tensor::<A, 1, Bool>::from([job.rank() == 0]));
        let floats =
            [tied.clone(), tied.clone(), scalar(own).no_grad(), Param::initialized(ParamId::new(), quantized(own))];

        let (floats, norm, counts, flags) = job.broadcast((floats, norm, counts, flags)).unwrap();

        let rounded = quantized(1.0).dequantize().into_data();
        assert_eq!(weights(&floats), Vec::from_iter([1.0; 3].into_iter().chain(rounded.iter())));
        assert_eq!(norm.running_mean.value_sync().into_scalar(), 1.0);
        assert_eq!([counts.val(), flags.val().int()].map(|ints| ints.float().into_scalar()), [7.0, 1.0]);
        assert_eq!((floats[0].id, floats[2].is_require_grad()), (tied.id, false));
        assert_eq!(gradient(&floats[0], &(floats[0].val() + floats[1].val()).backward()), Some(2.0));
    });
}

#[test]
fn a_parameter_has_a_gradient_if_any_rank_used_it() {
    on_ranks(&[2], |job| {
        let model @ [everywhere, first_only, second_only, nowhere] = &[(); 4].map(|()| scalar(1.0));
        let mut parallel = DataParallel::new(job).with_bucket_bytes(4);
        // The second step must not see what the first left in the buffers.
        let all = model.iter().map(Param::val).reduce(|sum, term| sum + term).unwrap();
        parallel.backward(model, all.pass(), 1).unwrap();

        let (loss, samples) = match job.rank() {
            0 => (everywhere.val() * 2.0 + first_only.val() * 8.0, 3),
            _ => (second_only.val() * 4.0 + everywhere.val() * 6.0, 1),
        };
        let gradients = parallel.backward(model, loss.pass(), samples).unwrap();
        let got = [everywhere, first_only, second_only, nowhere].map(|param| gradient(param, &gradients));
        assert_eq!(got, [Some(3.0), Some(6.0), Some(1.0), None]);

        assert_eq!(gradient(everywhere, &parallel.average(model).unwrap()), None);
    });
}

#[test]
fn a_tied_weight_is_sent_once_a_frozen_one_never_and_an_input_keeps_its_own_gradient() {
    on_ranks(&[2], |job| {
        let tied = scalar(3.0);
        let model @ [a, frozen, b] = &[tied.clone(), scalar(2.0).no_grad(), tied];
        let (x, mut parallel) = (scalar(job.rank() as f64), DataParallel::new(job));
        let loss = a.val() * frozen.val() * b.val() * x.val().square();
        let gradients = parallel.backward(model, loss.pass(), 1).unwrap();
        assert_eq!((gradient(a, &gradients), parallel.traffic().bytes), (Some(6.0), 4));
        assert_eq!(gradient(&x, &gradients), Some(36.0 * job.rank() as f32));
    });
}

#[test]
fn running_statistics_become_the_average_weighted_by_samples() {
    on_ranks(&[2], |job| {
        let norm = BatchNormConfig::new(1).with_momentum(0.5).init::<A>(&Default::default());
        let mut parallel = DataParallel::new(job);
        // The means are 2 and 8 and the variances 1 and 4, so with these weights they average 6 and 3.
        let own: &[f32] = if job.rank() == 0 { &[1.0, 3.0] } else { &[6.0, 10.0, 6.0, 10.0] };
        for want in [[3.0, 2.0], [4.5, 2.5]] {
            let loss = norm.forward(Tensor::<A, 1>::from(own).unsqueeze_dim::<2>(1)).mean();
            parallel.backward(&norm, loss.pass(), own.len()).unwrap();
            assert_eq!([&norm.running_mean, &norm.running_var].map(|state| state.value_sync().into_scalar()), want);
        }
    });
}

#[test]
fn gradients_keep_the_type_of_their_parameters() {
    on_ranks(&[2], |job| {
        let typed = |dtype| Param::from_tensor(Tensor::<A, 1>::from([1.0]).cast(dtype));
        let model @ [double, half] = &[typed(DType::F64), typed(DType::F16)];
        let fine = 0.5_f64.powi(40);
        let loss = double.val() * (1.0 + 2.0 * fine * job.rank() as f64) + half.val().cast(DType::F64);
        let gradients = DataParallel::new(job).backward(model, loss.pass(), 1).unwrap();
        let got = [double, half].map(|param| param.grad(&gradients).unwrap());
        assert_eq!((got[0].to_data().iter().next(), got[1].dtype()), (Some(1.0 + fine), DType::F16));
    });
}

#[test]
fn an_overflow_on_one_rank_makes_all_skip_the_step() {
    on_ranks(&[2], |job| {
        let (weight, mut parallel, mut scaler) = (scalar(1.0), DataParallel::new(job), LossScaler::new());
        let slope = if job.rank() == 1 { 1.0 } else { 0.5 };
        let got = [(); 2].map(|()| {
            let product = || weight.val().unsqueeze::<2>().matmul(Tensor::from([[1.0]])).sum();
            let loss = scaler.scale(autocast(FloatDType::F16, product) * slope);
            let gradients = scaler.unscale(parallel.backward(&weight, loss.pass(), 1).unwrap())?;
            gradient(&weight, &gradients)
        });
        assert_eq!(got, [None, Some(0.75)]);
    });
}

#[test]
fn buckets_leave_while_the_pass_runs() {
    on_ranks(&[2], |job| {
        let model = job.broadcast(Network::new(job.rank())).unwrap();
        // A slow pass, so that the ranks have long heard of each other when its last layers run.
        for layer in &model.layers {
            layer.weight.val().add_observer(|_| thread::sleep(Duration::from_millis(100)));
        }
        let mut parallel = DataParallel::new(job).with_bucket_bytes(4 * 24 * 25);
        let gradients = parallel.backward(&model, model.loss(&[job.rank()]).pass(), 1).unwrap();
        // Each layer fills a bucket, and the norm leaves a rest.
        assert_eq!((parallel.traffic().buckets, parallel.traffic().overlapped), (5, 4));

        let read =
            |gradients| Vec::from_iter(model.layers[0].weight.grad(gradients).unwrap().into_data().iter::<f64>());
        let whole = model.loss(&[0, 1]).backward();
        assert!(largest_difference(&read(&gradients), &read(&whole)) < 1e-6);
        assert_same_bits_on_all_ranks(job, &read(&gradients));
    });
}

#[test]
fn shares_cover_the_items_once_and_a_job_starts_once() {
    on_ranks(&[3], |job| {
        assert_eq!(job.share(7), [0..3, 3..5, 5..7][job.rank()]);
        assert_eq!(job.share(1), [0..1, 1..1, 1..1][job.rank()]);
        assert_eq!(job.sum([1.0, job.rank() as f64]).unwrap(), [3.0, 3.0]);
        assert_eq!(Job::start().unwrap_err(), Error::AlreadyStarted);
    });
}

#[test]
fn parameters_are_told_apart_by_their_ids() {
    on_ranks(&[2], |job| {
        let (tied, start) = (scalar(3.0), Tensor::<A, 1>::from([2.0]).require_grad());
        let twins = [(); 2].map(|()| Param::from_tensor(start.clone()));
        let mut model = ([tied.clone(), tied], twins);
        // This gives each place a tensor of its own, and on one rank only.
        if job.rank() == 1 {
            model = model.fork(&Default::default());
        }
        let model = job.broadcast(model).unwrap();
        let model @ ([a, b], [first, second]) = &if job.rank() == 0 { model.fork(&Default::default()) } else { model };

        let (loss, mut parallel) = (a.val() * b.val() + first.val() + second.val() * 5.0, DataParallel::new(job));
        let gradients = parallel.backward(model, loss.pass(), 1).unwrap();
        assert_eq!([a, first, second].map(|param| gradient(param, &gradients)), [Some(6.0), Some(1.0), Some(5.0)]);
        assert_eq!(parallel.traffic().bytes, 12);
    });
}

#[test]
fn loaded_running_statistics_are_still_averaged() {
    on_ranks(&[2], |job| {
        let mut norm = BatchNormConfig::new(1).with_momentum(1.0).init::<A>(&Default::default());
        if job.rank() == 0 {
            norm = norm.clone().load_record(norm.into_record());
        }
        let loss = norm.forward(Tensor::<A, 2>::from([[0.0], [2.0]]) + job.rank() as f64).sum();
        DataParallel::new(job).backward(&norm, loss.pass(), 2).unwrap();
        assert_eq!(norm.running_mean.value_sync().into_scalar(), 1.5);
    });
}
