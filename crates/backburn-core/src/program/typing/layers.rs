//! What products, convolutions, pools and the other layers require of their operands.

use super::{WRONG_RANK, WRONG_SHAPE, broadcasts_to, check_op, product, within_limits};
use crate::meta::{Inferred, Meta, Shape, require};
use crate::ops::{AdaptiveAvgPool, Conv, ConvGeometry, DeformConv, Op, PoolGeometry, Sliding};

pub(super) fn check(op: &Op, args: &[Meta]) -> Inferred<()> {
    let x = &args[0].shape;
    // A backward kernel is right for a gradient if the forward op gives one like it.
    let gives = |forward: Op, operands: &[Meta], grad: &Meta| {
        operands.iter().try_for_each(|operand| within_limits(&operand.shape))?;
        require(check_op(&forward, operands)?[0].shape == grad.shape, WRONG_SHAPE)
    };
    let like = |shape: &Shape| args[0].reshaped(shape);
    match op {
        Op::Matmul(_) => require(args[1].shape.len() == x.len(), WRONG_RANK),
        Op::Linear(_) => {
            let weight = &args[1].shape;
            require(weight.len() <= x.len() && weight.iter().rev().skip(2).all(|&len| len == 1), WRONG_SHAPE)?;
            let columns = weight[weight.last_dim()];
            require(args[2..].iter().all(|bias| [1, columns].contains(&bias.shape.count())), WRONG_SHAPE)
        }
        Op::LinearInputGrad(_) => require(x.try_dims::<2>()?[1] == args[1].shape.try_dims::<2>()?[1], WRONG_SHAPE),
        Op::Cross(op) => {
            require(args.iter().all(|arg| arg.shape.len() == x.len() && arg.shape[op.dim] == 3), WRONG_SHAPE)
        }
        Op::LayerNorm(_) => require(args[1..].iter().all(|vector| vector.shape[..] == x[x.last_dim()..]), WRONG_SHAPE),

        Op::Conv(op) => conv(op, args),
        Op::ConvInputGrad(op) => gives(op.conv.clone().into(), &[like(&op.input), args[1].clone()], &args[0]),
        Op::ConvWeightGrad(op) => gives(op.conv.clone().into(), &[args[0].clone(), like(&op.weight)], &args[1]),
        Op::DeformConv(op) => deformable(op, args),
        Op::Unfold4d(op) => {
            windows(&op.sliding, x, &op.kernel)?;
            let places = op.sliding.places(x, &op.kernel)?;
            product(places.iter().chain(&op.kernel).map(|&len| len.max(1))).map(drop)
        }

        Op::MaxPool(op) => pool(&op.0, x),
        Op::AvgPool(op) => pool(&op.geometry, x),
        Op::MaxPoolGrad(op) => args.iter().try_for_each(|arg| gives(op.pool.clone().into(), &[like(&op.input)], arg)),
        Op::AvgPoolGrad(op) => gives(op.pool.clone().into(), &[like(&op.input)], &args[0]),
        Op::AdaptiveAvgPool(op) => require((1..=2).contains(&op.0.len()), WRONG_RANK),
        Op::AdaptiveAvgPoolGrad(op) => {
            gives(AdaptiveAvgPool(x.get(2..).unwrap_or_default().into()).into(), &[like(&op.input)], &args[0])
        }
        Op::InterpolateGrad(op) => gives(op.resize.clone().into(), &[like(&op.input)], &args[0]),
        Op::GridSample(_) => {
            let ([images, _, height, width], [grids, _, _, coordinates]) = (x.try_dims()?, args[1].shape.try_dims()?);
            require(images == grids && coordinates == 2 && height.min(width) > 0, WRONG_SHAPE)
        }

        Op::Attention(_) => {
            let ([batch, heads, queries, _], key) = (x.try_dims()?, args[1].shape.try_dims::<4>()?);
            let scores = [batch.max(key[0]), heads.max(key[1]), queries, key[2]];
            within_limits(&scores)?;
            require(args[2].shape.len() == 4, WRONG_RANK)?;
            require(args[3..].iter().all(|extra| broadcasts_to(&extra.shape, &scores)), WRONG_SHAPE)
        }
        Op::CtcLoss(op) => {
            let ([_, batch, classes], [targets, _]) = (x.try_dims()?, args[1].shape.try_dims()?);
            require(targets == batch && args[2..].iter().all(|lengths| *lengths.shape == [batch]), WRONG_SHAPE)?;
            require(op.blank < classes, "the blank must be one of the classes")
        }
        Op::Rfft(op) => require(op.len > 0, "the signal must not be empty"),
        Op::Irfft(op) => require(op.len > 0 && args[1].shape == *x, WRONG_SHAPE),
        _ => Ok(()),
    }
}

fn windows(sliding: &Sliding, input: &Shape, kernel: &[usize]) -> Inferred<()> {
    let Sliding { stride, padding, dilation } = sliding;
    let rank = sliding.rank();
    require((1..=3).contains(&rank) && input.len() == rank + 2, WRONG_RANK)?;
    require(
        [padding.len(), dilation.len(), kernel.len()] == [rank; 3],
        "each spatial axis must have one of each option",
    )?;
    for axis in 0..rank {
        require(stride[axis].min(dilation[axis]).min(kernel[axis]) > 0, "no stride, dilation or kernel may be zero")?;
        product([stride[axis], input[axis + 2]])?;
        product([dilation[axis], kernel[axis]])?;
    }
    Ok(())
}

fn pool(geometry: &PoolGeometry, x: &Shape) -> Inferred<()> {
    require(geometry.kernel.len() <= 2, WRONG_RANK)?;
    windows(&geometry.sliding, x, &geometry.kernel)
}

fn conv(Conv(geometry): &Conv, args: &[Meta]) -> Inferred<()> {
    let ConvGeometry { sliding, groups, padding_out } = &**geometry;
    let (x, weight) = (&args[0].shape, &args[1].shape);
    windows(sliding, x, weight.get(2..).unwrap_or_default())?;
    require(padding_out.as_ref().is_none_or(|padding| padding.len() == sliding.rank()), WRONG_RANK)?;
    let (grouped, whole) = (product([weight[1], *groups])?, weight[0]);
    let (inputs, outputs) = if padding_out.is_some() { (whole, grouped) } else { (grouped, whole) };
    require(*groups > 0 && whole % groups == 0 && x[1] == inputs, "the channels must fit the weight and the groups")?;
    require(args[2..].iter().all(|bias| *bias.shape == [outputs]), WRONG_SHAPE)
}

fn deformable(op: &DeformConv, args: &[Meta]) -> Inferred<()> {
    let (x, [filters, depth, height, width]) = (&args[0].shape, args[2].shape.try_dims()?);
    windows(&op.sliding, x, &[height, width])?;
    let divides = |groups: usize, channels: usize| groups > 0 && channels.is_multiple_of(groups);
    require(
        divides(op.weight_groups, filters)
            && divides(op.offset_groups, x[1])
            && product([depth, op.weight_groups])? == x[1],
        "the channels must fit the weight and the groups",
    )?;
    let (places, taps) = (op.sliding.places(x, &[height, width])?, product([op.offset_groups, height, width])?);
    require(args[1].shape == places.with(1, 2 * taps), WRONG_SHAPE)?;
    require(!op.has_mask || args[3].shape == places.with(1, taps), WRONG_SHAPE)?;
    require(args[op.factors()..].iter().all(|bias| *bias.shape == [filters]), WRONG_SHAPE)
}
