//! Writes a trained model's weights, one tensor at a time.
//!
//! What was frozen is copied from the original file, so it loses nothing to the type that it was kept in. What has
//! changed is written in `f32`: a narrower type would round much of a small update away.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use burn::module::{ModuleVisitor, Param, ParamId};
use burn::prelude::*;
use burn::tensor::TensorPrimitive;
use safetensors::Dtype;

use crate::layers::Layout;
use crate::loader::Role;
use crate::model::Model;
use crate::weights::{self, WeightFile};

/// Adapters are merged into their layers' weights.
pub fn save_weights<B: Backend>(model: &Model<B>, original: &WeightFile, path: &Path) -> Result<()> {
    let mut parameters = Parameters::<B>(HashMap::new());
    model.visit(&mut parameters);

    let mut tensors = Vec::new();
    for origin in &model.origins {
        let stored = original.tensor(&origin.name, &origin.shape)?;
        tensors.push((if origin.role == Role::Frozen { stored.info.dtype } else { Dtype::F32 }, origin, stored));
    }
    // With the wider types first, each tensor is aligned.
    tensors.sort_by_key(|(dtype, ..)| std::cmp::Reverse(dtype.bitsize()));
    let header = tensors.iter().map(|(dtype, origin, stored)| (stored.name.clone(), *dtype, origin.shape.clone()));
    let mut file = weights::create(path, header)?;

    for (_, origin, stored) in &tensors {
        let changed = match origin.role {
            Role::Frozen => {
                io::copy(&mut stored.bytes()?, &mut file)?;
                continue;
            }
            Role::Trained if origin.shape.len() == 1 => parameters.get::<1>(origin.id).into_data(),
            Role::Trained => parameters.get::<2>(origin.id).into_data(),
            Role::Adapted([down, up], layout) => {
                let correction = parameters.get::<2>(down).matmul(parameters.get(up));
                let correction = if layout == Layout::InputsFirst { correction } else { correction.transpose() };
                let weight = TensorData::new(stored.read(|x| x)?, origin.shape.clone());
                (Tensor::from_data(weight, &model.device()) + correction).into_data()
            }
        };
        weights::write_floats(&mut file, changed.as_slice()?)?;
    }
    Ok(file.flush()?)
}

/// A module's tensors, of any rank.
struct Parameters<B: Backend>(HashMap<ParamId, TensorPrimitive<B>>);

impl<B: Backend> Parameters<B> {
    fn get<const D: usize>(&self, id: ParamId) -> Tensor<B, D> {
        Tensor::from_primitive(self.0[&id].clone())
    }
}

impl<B: Backend> ModuleVisitor<B> for Parameters<B> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<B, D>>) {
        self.0.insert(param.id, param.val().into_primitive());
    }
}
