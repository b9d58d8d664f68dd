//! Makes a model's layers from the tensors of a file, each straight in the type that it is kept in.

use anyhow::Result;
use burn::module::{Param, ParamId};
use burn::prelude::*;
use burn::tensor::quantization::{QuantScheme, QuantStore, QuantValue};
use burn::tensor::{Bytes, DType, TensorPrimitive, bf16};
use clap::ValueEnum;

use crate::layers::{Layout, Matrix, Projection, Table};
use crate::lora::Adapter;
use crate::weights::{Stored, WeightFile};

/// The type of a model's projections and tables. Its norms, biases and positions are always `f32`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Precision {
    F32,
    Bf16,
    Int8,
}

/// A tensor of the file, and what has become of it.
#[derive(Clone, Debug)]
pub struct Origin {
    pub name: String,
    pub shape: Vec<usize>,
    pub id: ParamId,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Trained,
    Frozen,
    /// Frozen, with an adapter of these factors.
    Adapted([ParamId; 2], Layout),
}

pub struct Loader<'a, B: Backend> {
    /// Without one, each tensor is one zero, broadcast. Such a model takes no memory, and tells what it would take.
    file: Option<&'a WeightFile>,
    precision: Precision,
    /// The adapters' rank. With it, all else is frozen.
    lora: Option<usize>,
    device: B::Device,
    origins: Vec<Origin>,
}

impl<'a, B: Backend> Loader<'a, B> {
    pub fn new(file: Option<&'a WeightFile>, precision: Precision, lora: Option<usize>) -> Self {
        Self { file, precision, lora, device: Default::default(), origins: Vec::new() }
    }

    pub fn into_origins(self) -> Vec<Origin> {
        self.origins
    }

    pub fn floats<const D: usize>(&mut self, name: &str, shape: [usize; D]) -> Result<Param<Tensor<B, D>>> {
        let data = match self.file {
            Some(file) => TensorData::new(file.tensor(name, &shape)?.read(|x| x)?, shape),
            None => TensorData::zeros::<f32, _>([1; D]),
        };
        Ok(self.parameter(name, data, shape))
    }

    pub fn table(&mut self, name: &str, size: [usize; 2]) -> Result<Table<B>> {
        Ok(Table { rows: self.matrix(name, size, 1)? })
    }

    pub fn projection(&mut self, name: &str, [inputs, outputs]: [usize; 2], layout: Layout) -> Result<Projection<B>> {
        let weight = match layout {
            Layout::InputsFirst => self.matrix(name, [inputs, outputs], 1)?,
            Layout::OutputsFirst => self.matrix(name, [outputs, inputs], 0)?,
        };
        Ok(Projection::new(weight, layout))
    }

    /// `projection` with an adapter, if the model is to have any.
    pub fn adapted(&mut self, projection: Projection<B>) -> Projection<B> {
        let Some(rank) = self.lora else { return projection };
        let adapter = Adapter::new(projection.values().dims(), rank, &self.device);
        let origin = self.origins.iter_mut().rfind(|origin| origin.id == projection.id());
        origin.expect("the projection was loaded here").role = Role::Adapted(adapter.factors(), projection.layout());
        projection.with_adapter(adapter)
    }

    /// As integers, it gets a scale for each place along `axis`.
    fn matrix(&mut self, layer: &str, shape: [usize; 2], axis: usize) -> Result<Matrix<B>> {
        let name = format!("{layer}.weight");
        let stored = self.file.map(|file| file.tensor(&name, &shape)).transpose()?;
        let (data, scales) = match (self.precision, stored) {
            (Precision::F32, _) => return Ok(Matrix { values: self.floats(&name, shape)?, scales: None }),
            (Precision::Bf16, Some(stored)) => (TensorData::new(stored.read(bf16::from_f32)?, shape), None),
            (Precision::Bf16, None) => (TensorData::zeros::<bf16, _>([1, 1]), None),
            (Precision::Int8, Some(stored)) => {
                let (integers, scales) = quantize(&stored, axis)?;
                (integer_data(integers, shape), Some(TensorData::new(scales, [shape[axis]])))
            }
            (Precision::Int8, None) => (integer_data(vec![0], [1, 1]), Some(TensorData::zeros::<f32, _>([1]))),
        };
        let scales = scales.map(|scales| self.param(scales, [shape[axis]]));
        Ok(Matrix { values: self.parameter(&name, data, shape), scales })
    }

    /// A parameter that stands for the tensor `name` of the file.
    fn parameter<const D: usize>(&mut self, name: &str, data: TensorData, shape: [usize; D]) -> Param<Tensor<B, D>> {
        let (param, role) = (self.param(data, shape), if self.lora.is_some() { Role::Frozen } else { Role::Trained });
        self.origins.push(Origin { name: name.into(), shape: shape.into(), id: param.id, role });
        param
    }

    fn param<const D: usize>(&self, data: TensorData, shape: [usize; D]) -> Param<Tensor<B, D>> {
        let dtype = data.dtype;
        let tensor = Tensor::<B, D>::from_data(data, (&self.device, dtype));
        let tensor = match tensor.into_primitive() {
            // Burn's own `expand` would turn it into floats.
            TensorPrimitive::QFloat(integers) => {
                Tensor::new(TensorPrimitive::QFloat(B::q_expand(integers, shape.into())))
            }
            floats => Tensor::<B, D>::new(floats).expand(shape),
        };
        Param::initialized(ParamId::new(), tensor.set_require_grad(self.lora.is_none()))
    }
}

/// The integers and scales of a matrix. It is read twice, so that its floats are never held.
fn quantize(matrix: &Stored, axis: usize) -> Result<(Vec<i8>, Vec<f32>)> {
    let mut scales = vec![f32::MIN_POSITIVE; matrix.info.shape[axis]];
    matrix.for_each_row(|row, entries| {
        for (column, entry) in entries.iter().enumerate() {
            let scale = &mut scales[[row, column][axis]];
            *scale = scale.max(entry.abs() / f32::from(i8::MAX));
        }
    })?;
    let mut integers = Vec::with_capacity(matrix.len() + size_of::<f32>());
    matrix.for_each_row(|row, entries| {
        let rounded = |(column, entry): (usize, &f32)| (entry / scales[[row, column][axis]]).round() as i8;
        integers.extend(entries.iter().enumerate().map(rounded));
    })?;
    Ok((integers, scales))
}

/// A quantized tensor that stands for these very integers: in Burn's format they are followed by a scale, here one.
///
/// `TensorData::quantized` would move them to append it, and leave a hole as large as the matrix in the heap.
fn integer_data(mut integers: Vec<i8>, shape: [usize; 2]) -> TensorData {
    let scheme = QuantScheme::default().with_value(QuantValue::Q8S).with_store(QuantStore::Native);
    integers.extend(1.0_f32.to_ne_bytes().map(u8::cast_signed));
    TensorData::from_bytes(Bytes::from_elems(integers), shape, DType::QFloat(scheme))
}
