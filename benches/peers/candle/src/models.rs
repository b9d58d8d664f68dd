//! The models of `benches/workloads`. Their sizes follow from the tensors.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::loss::cross_entropy;
use candle_nn::ops::sigmoid;

use crate::layers::{adapted, conv_unit, encoder_layer, layer_norm, linear};
use crate::supply::Supply;

/// One forward pass.
pub type Loss = Box<dyn Fn() -> Result<Tensor>>;

type Build = fn(&mut Supply) -> Result<Loss>;

pub const WORKLOADS: [(&str, Build); 10] = [
    ("chain-tracked", chain),
    ("chain-untracked", chain),
    ("mlp-tiny", mlp),
    ("mlp-784", mlp),
    ("transformer", transformer),
    ("resnet", resnet),
    ("lstm", lstm),
    ("embedding", embedding),
    ("slices", slices),
    ("lora", lora),
];

/// The tensors of a classifier's last layer.
const HEAD: usize = 2;

fn chain(supply: &mut Supply) -> Result<Loss> {
    const OPS: usize = 1000;
    let (x, w) = (supply.take()?, supply.take()?);
    Ok(Box::new(move || (0..OPS / 4).try_fold(x.clone(), |x, _| ((x * &w)? + 0.01)?.neg()? + &w)?.sum_all()))
}

fn mlp(supply: &mut Supply) -> Result<Loss> {
    let (x, y, hidden, head) = (supply.take()?, supply.take()?, supply.blocks(HEAD, linear)?, linear(supply)?);
    Ok(Box::new(move || {
        let x = hidden.iter().try_fold(x.clone(), |x, layer| x.apply(layer)?.relu())?;
        cross_entropy(&x.apply(&head)?, &y)
    }))
}

fn lookup(table: &Tensor, tokens: &Tensor) -> Result<Tensor> {
    let (batch, seq) = tokens.dims2()?;
    table.embedding(&tokens.flatten_all()?)?.reshape((batch, seq, ()))
}

fn transformer(supply: &mut Supply) -> Result<Loss> {
    let (tokens, y, table) = (supply.take()?, supply.take()?, supply.take()?);
    let mask = Tensor::tril2(tokens.dim(1)?, DType::F32, &Device::Cpu)?.log()?;
    let (layers, head) = (supply.blocks(HEAD, |supply| encoder_layer(supply, mask.clone()))?, linear(supply)?);
    Ok(Box::new(move || {
        let x = layers.iter().try_fold(lookup(&table, &tokens)?, |x, layer| x.apply(layer))?;
        cross_entropy(&x.apply(&head)?.flatten_to(1)?, &y)
    }))
}

fn resnet(supply: &mut Supply) -> Result<Loss> {
    let (images, y, stem) = (supply.take()?, supply.take()?, conv_unit(supply)?);
    let (blocks, head) = (supply.blocks(HEAD, |supply| Ok([conv_unit(supply)?, conv_unit(supply)?]))?, linear(supply)?);
    Ok(Box::new(move || {
        let x = images.apply(&stem)?.relu()?;
        let x = blocks.iter().try_fold(x, |x, [a, b]| (x.apply(a)?.relu()?.apply(b)? + x)?.relu())?;
        cross_entropy(&x.flatten_from(2)?.mean(2)?.apply(&head)?, &y)
    }))
}

fn lstm(supply: &mut Supply) -> Result<Loss> {
    let (x, y) = (supply.take()?, supply.take()?);
    let (gates, head) = (supply.blocks(HEAD, |supply| Ok([linear(supply)?, linear(supply)?]))?, linear(supply)?);
    Ok(Box::new(move || {
        let (batch, steps, _) = x.dims3()?;
        let mut cell = Tensor::zeros((batch, head.weight().dim(1)?), DType::F32, &Device::Cpu)?;
        let (mut state, mut states) = (cell.clone(), Vec::new());
        for step in 0..steps {
            let input = x.narrow(1, step, 1)?.squeeze(1)?.contiguous()?;
            let gate = |index: usize| input.apply(&gates[index][0])? + state.apply(&gates[index][1])?;
            let [admit, forget, emit] = [0, 1, 2].map(|index| sigmoid(&gate(index)?));
            cell = ((forget? * cell)? + (admit? * gate(3)?.tanh()?)?)?;
            state = (emit? * cell.tanh()?)?;
            states.push(state.clone());
        }
        cross_entropy(&Tensor::stack(&states, 1)?.flatten_to(1)?.apply(&head)?, &y)
    }))
}

fn embedding(supply: &mut Supply) -> Result<Loss> {
    let (tokens, table) = ([supply.take()?, supply.take()?, supply.take()?], supply.take()?);
    Ok(Box::new(move || {
        let [anchor, near, far] = tokens.each_ref().map(|tokens| lookup(&table, tokens)?.mean(1));
        (anchor? * (far? - near?)?)?.tanh()?.mean_all()
    }))
}

fn slices(supply: &mut Supply) -> Result<Loss> {
    let table = supply.take()?;
    Ok(Box::new(move || {
        let sum = |row| table.narrow(0, row, 1)?.sqr()?.sum_all();
        (1..table.dim(0)?).try_fold(sum(0)?, |total, row| total + sum(row)?)
    }))
}

fn lora(supply: &mut Supply) -> Result<Loss> {
    let x = supply.take()?;
    let blocks = supply.blocks(0, |supply| Ok((layer_norm(supply)?, adapted(supply)?, adapted(supply)?)))?;
    Ok(Box::new(move || {
        let mut x = x.clone();
        for (norm, up, down) in &blocks {
            x = (x.apply(norm)?.apply(up)?.gelu_erf()?.apply(down)? + x)?;
        }
        x.sqr()?.mean_all()
    }))
}
