//! A step of the `pinn` example, on fixed points and without its optimizer.

use std::f32::consts::PI;
use std::hint::black_box;

use backburn::prelude::*;
use backburn::{Error, Parameters, grad};
use backburn_harness::arrays::Array;
use backburn_harness::serve::Subject;
use backburn_workloads::batch::Batch;
use backburn_workloads::parts::{linear, tensors};
use backburn_workloads::trainer::result;
use burn::nn::Linear;
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{Distribution, Tensor};
use burn_flex::Flex;

use crate::Training;

const POINTS: usize = 256;
const WIDTHS: [usize; 5] = [2, 32, 32, 32, 1];
const DIFFUSIVITY: f32 = 0.05;

type Column = Tensor<Training, 2>;

pub struct Pinn {
    /// The places and the times.
    points: [Column; 2],
    layers: Vec<Linear<Training>>,
}

impl Pinn {
    pub fn new() -> Self {
        let device = &Default::default();
        Training::seed(device, 1);
        let points = [(); 2].map(|()| Column::random([POINTS, 1], Distribution::Uniform(0.0, 1.0), device));
        let layers: Vec<_> = WIDTHS.windows(2).map(|pair| linear(pair[0], pair[1])).collect();
        // Initialises the lazy parameters, in a fixed order.
        Parameters::<Training>::of(&layers);
        Self { points, layers }
    }

    /// The mean square of the heat equation's residual.
    fn loss(&self) -> Result<Tensor<Training, 1>, Error> {
        let [x, t] = self.points.clone().map(Tensor::require_grad);
        let (head, hidden) = self.layers.split_last().expect("a layer");
        let centred = Tensor::cat(vec![x.clone(), t.clone()], 1) * 4.0 - 2.0;
        let correction = head.forward(hidden.iter().fold(centred, |h, layer| layer.forward(h).tanh()));
        let start = (x.clone() * PI).sin() + (x.clone() * (3.0 * PI)).sin() * 0.5;
        let u = start + t.clone() * x.clone() * (1.0 - x.clone()) * 4.0 * correction;
        let (u_x, u_t) = grad(&u, &(x.clone(), t))?;
        Ok((u_t - grad(&u_x, &x)? * DIFFUSIVITY).square().mean())
    }
}

impl Subject for Pinn {
    fn step(&mut self, read: bool) -> Vec<Array> {
        let loss = self.loss().expect("the points are tracked");
        let gradients = loss.pass().wrt_module(&self.layers).run().expect("the graph is fresh");
        let mut results = vec![result::<Training>(loss.into_primitive().tensor())];
        if read {
            let own = |layer: &Linear<Training>| {
                let bias = layer.bias.as_ref().map(|bias| bias.val().into_primitive().tensor());
                [Some(layer.weight.val().into_primitive().tensor()), bias]
            };
            let leaves = self.layers.iter().flat_map(own).flatten();
            results.extend(leaves.filter_map(|leaf| Training::grad(&leaf, &gradients)).map(result::<Flex>));
        }
        black_box(gradients);
        results
    }

    fn tensors(&self) -> Vec<Array> {
        tensors::<Training>(&self.points.clone().map(Batch::inputs).concat(), &self.layers)
    }
}
