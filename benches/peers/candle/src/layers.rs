//! burn-nn's layers in candle's terms. Each takes its tensors in the order of the Burn module's fields.
//!
//! candle's fused softmax and layer norm have no gradient, so their composed forms stand here.

use candle_core::{D, Module, Result, Tensor};
use candle_nn::ops::{layer_norm_slow, softmax};
use candle_nn::{BatchNorm, Linear};

use crate::supply::Supply;

const EPSILON: f64 = 1e-5;
const HEADS: usize = 4;

pub fn linear(supply: &mut Supply) -> Result<Linear> {
    Ok(Linear::new(supply.take_weight()?, Some(supply.take()?)))
}

pub fn layer_norm(supply: &mut Supply) -> Result<impl Module + use<>> {
    let (gamma, beta) = (supply.take()?, supply.take()?);
    Ok(move |x: &Tensor| layer_norm_slow(x, &gamma, &beta, EPSILON as f32))
}

/// A 3 × 3 convolution, and batch norm in training mode.
pub fn conv_unit(supply: &mut Supply) -> Result<impl Module + use<>> {
    let (kernel, gamma, beta) = (supply.take()?, supply.take()?, supply.take()?);
    let norm = BatchNorm::new(gamma.elem_count(), supply.take()?, supply.take()?, gamma, beta, EPSILON)?;
    Ok(move |x: &Tensor| norm.forward_train(&x.conv2d(&kernel, 1, 1, 1, 1)?))
}

/// A frozen linear layer with a trained adapter.
pub fn adapted(supply: &mut Supply) -> Result<impl Module + use<>> {
    let base = linear(supply)?;
    let (a, b) = (Linear::new(supply.take_weight()?, None), Linear::new(supply.take_weight()?, None));
    Ok(move |x: &Tensor| x.apply(&base)? + (x.apply(&a)?.apply(&b)? * 2.0)?)
}

/// A pre-norm transformer layer. `mask` is added to the scores.
pub fn encoder_layer(supply: &mut Supply, mask: Tensor) -> Result<impl Module + use<>> {
    let (query, key, value, output) = (linear(supply)?, linear(supply)?, linear(supply)?, linear(supply)?);
    let (up, down) = (linear(supply)?, linear(supply)?);
    let (feed_norm, attention_norm) = (layer_norm(supply)?, layer_norm(supply)?);
    Ok(move |x: &Tensor| {
        let (batch, seq, width) = x.dims3()?;
        let (normed, size) = (x.apply(&attention_norm)?, width / HEADS);
        let heads = |layer: &Linear| normed.apply(layer)?.reshape((batch, seq, HEADS, size))?.transpose(1, 2);
        let [q, k, v] = [&query, &key, &value].map(|layer| heads(layer)?.contiguous());
        let scores = (q?.matmul(&k?.t()?)? / (size as f64).sqrt())?.broadcast_add(&mask)?;
        let mixed = softmax(&scores, D::Minus1)?.matmul(&v?)?.transpose(1, 2)?.reshape((batch, seq, width))?;
        let x = (x + mixed.apply(&output)?)?;
        &x + x.apply(&feed_norm)?.apply(&up)?.gelu_erf()?.apply(&down)?
    })
}
