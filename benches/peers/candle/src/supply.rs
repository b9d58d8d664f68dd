//! The inputs and weights of a Burn model, handed out in its order.

use std::vec;

use backburn_harness::arrays::{Array, Role};
use candle_core::backprop::GradStore;
use candle_core::{DType, Device, Result, Tensor, Var, bail};

/// A trained tensor.
pub struct Leaf {
    tensor: Tensor,
    transposed: bool,
}

impl Leaf {
    /// In Burn's layout.
    pub fn gradient(&self, gradients: &GradStore) -> Result<Option<Tensor>> {
        let restore = |gradient: &Tensor| if self.transposed { gradient.t() } else { Ok(gradient.clone()) };
        gradients.get(&self.tensor).map(restore).transpose()
    }
}

pub struct Supply {
    arrays: vec::IntoIter<Array>,
    leaves: Vec<Leaf>,
}

impl Supply {
    pub fn new(arrays: Vec<Array>) -> Self {
        Self { arrays: arrays.into_iter(), leaves: Vec::new() }
    }

    pub fn take(&mut self) -> Result<Tensor> {
        self.take_as(false)
    }

    /// The weight of a linear layer, which candle stores transposed.
    pub fn take_weight(&mut self) -> Result<Tensor> {
        self.take_as(true)
    }

    /// Builds blocks until only `reserved` tensors are left.
    pub fn blocks<T>(&mut self, reserved: usize, build: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut blocks = Vec::new();
        while self.arrays.len() > reserved {
            blocks.push(build(self)?);
        }
        Ok(blocks)
    }

    pub fn into_leaves(self) -> Vec<Leaf> {
        self.leaves
    }

    fn take_as(&mut self, transposed: bool) -> Result<Tensor> {
        let Some(Array { shape, role, values }) = self.arrays.next() else { bail!("the file has too few tensors") };
        let tensor = Tensor::from_vec(values, shape, &Device::Cpu)?;
        let tensor = if transposed { tensor.t()?.contiguous()? } else { tensor };
        match role {
            Role::Constant => Ok(tensor),
            Role::Indices => tensor.to_dtype(DType::U32),
            Role::Trained => {
                let tensor = Var::from_tensor(&tensor)?.into_inner();
                self.leaves.push(Leaf { tensor: tensor.clone(), transposed });
                Ok(tensor)
            }
        }
    }
}
