//! On another shape a program is right or is refused, whatever the traced function did with the lengths.

use super::*;
use crate::support::{assert_close, assert_says, values, varied};
use burn::nn::PaddingConfig1d;
use burn::nn::conv::Conv1dConfig;
use burn::nn::loss::{MseLoss, Reduction};
use burn::tensor::{IndexingUpdateOp, activation};

type Function<B> = fn(Tensor<B, 3>) -> Tensor<B, 3>;

/// Burn reads the shapes of these operands, and only checks them.
fn shapeless<B: Backend>() -> Vec<Function<B>> {
    vec![
        |x| x.clone() + x.sin(),
        |x| x.clone() - x.clone() * x.clone() / x.exp(),
        |x| x.clone().mask_fill(x.clone().lower(x.sin()), 2.0),
        |x| x.clone().matmul(x.transpose()),
        |x| Tensor::cat(vec![x.clone(), x.cos()], 1),
        |x| x.clone().gather(1, x.argmax(1)),
        |x| x.clone().scatter(1, x.clone().argmax(1), x.sum_dim(1), IndexingUpdateOp::Add),
        |x| activation::softmax(x.clone(), 2) * x.mean_dim(0),
        |x| x.swap_dims(0, 2).cumsum(2),
    ]
}

/// Each computes with a length.
fn measuring<B: Backend>() -> Vec<Function<B>> {
    vec![
        |x| x.var(0),
        |x| x.var_mean_bias(0).0,
        |x| x.clone() / x.dims()[0] as f64,
        |x| x.clone().exp() * (x.sin().shape().num_elements() as f64).sqrt(),
        |x| if x.dims()[0] > 2 { x } else { -x },
        |x| {
            let [len, ..] = x.dims();
            (x.clone() + x) / len as f64
        },
        |x| {
            let (y, [len, ..]) = (x.clone().sin(), x.dims());
            x.matmul(y.transpose()) / len as f64
        },
        |x| (0..x.dims()[0]).fold(x, |x, _| x.sin()),
        |x| x.clone() * MseLoss::new().forward(x.clone(), x.sin(), Reduction::Mean).reshape([1, 1, 1]),
    ]
}

fn on_a_larger_batch(f: impl FnOnce(Tensor<T, 3>) -> Tensor<T, 3>) -> Result<Tensor<Flex, 3>, backburn::Error> {
    let program = backburn::trace(f, varied::<Flex, 3>([2, 3, 4]))?;
    program.eval_all(Feeds::new().with("input.0", varied::<Flex, 3>([5, 3, 4])))?.float("output.0")
}

#[test]
fn a_function_that_reads_no_length_takes_another_batch() {
    for (number, (traced, plain)) in shapeless().into_iter().zip(shapeless::<Flex>()).enumerate() {
        println!("function {number}");
        assert_close(on_a_larger_batch(traced).unwrap(), &values(plain(varied([5, 3, 4]))));
    }
}

#[test]
fn a_function_that_reads_a_length_is_right_or_refused() {
    for (number, (traced, plain)) in measuring().into_iter().zip(measuring::<Flex>()).enumerate() {
        println!("function {number}");
        match on_a_larger_batch(traced) {
            Ok(result) => assert_close(result, &values(plain(varied([5, 3, 4])))),
            Err(error) => assert_says(error, &["fixed that shape"]),
        }
    }
}

/// The layer reads the length of its input, to work out the padding.
#[test]
fn a_convolution_layer_takes_another_batch_and_no_other_length() {
    let config = Conv1dConfig::new(3, 2, 3).with_stride(2).with_padding(PaddingConfig1d::Same);
    let program = capture(|tracer| {
        let (layer, x) = (tracer.module("layer", config.init(&Default::default())), tracer.placeholder("x", [2, 3, 5]));
        tracer.output("y", relu(layer.forward(x)));
    });
    assert_eq!(program.infer(&[("x", &[7, 3, 5])]).unwrap().of("y").unwrap().0, [7, 2, 3]);
    assert_says(program.infer(&[("x", &[2, 3, 6])]).unwrap_err(), &["`dims` fixed that shape"]);
}

#[test]
fn transforms_keep_a_shape_fixed() {
    let program = function(2, |x| x.var(0));
    for program in
        [program.deduplicated(), program.pruned(&["y"]).unwrap(), program.folded::<Flex>(&Default::default())]
    {
        assert_says(program.eval_all(x_is([1.0; 4])).unwrap_err(), &["fixed that shape"]);
    }
}
