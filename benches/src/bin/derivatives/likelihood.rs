//! The marginal likelihood of a Gaussian process, and its gradient in the three hyperparameters.

use backburn::linalg::{cholesky, solve_triangular};
use backburn_harness::arrays::Array;
use backburn_harness::serve::Subject;
use backburn_workloads::batch::Batch;
use backburn_workloads::parts::{noise, tensors};
use backburn_workloads::trainer::result;
use burn::module::Param;
use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use burn_flex::Flex;

use crate::Training;

const POINTS: usize = 1024;

type Matrix = Tensor<Training, 2>;

pub struct Likelihood {
    /// The squared distances, the identity and the observations.
    data: [Matrix; 3],
    /// The logarithms of the precision, of the signal's variance and of the noise's.
    logs: Param<Matrix>,
}

impl Likelihood {
    pub fn new() -> Self {
        Training::seed(&Default::default(), 1);
        let x = noise::<Training, 2>([POINTS, 1]);
        let data = [
            (x.clone() - x.clone().transpose()).square(),
            Matrix::eye(POINTS, &x.device()),
            x.sin() + noise([POINTS, 1]) * 0.1,
        ];
        Self { data, logs: Param::from_tensor(Matrix::from([[-1.0], [0.0], [-1.0]])) }
    }
}

impl Subject for Likelihood {
    fn step(&mut self, _: bool) -> Vec<Array> {
        let [distances, identity, y] = self.data.clone();
        let [precision, signal, noise] = [0, 1, 2].map(|row| self.logs.val().narrow(0, row, 1).exp());
        let factor = cholesky((distances * -precision).exp() * signal + identity * noise);
        let places = Tensor::<_, 1, Int>::arange(0..POINTS as i64, &y.device()).reshape([POINTS, 1]);
        let logs = factor.clone().gather(1, places).log();
        let loss = (solve_triangular(factor, y, false).square() * 0.5 + logs).sum();
        let gradient = self.logs.grad(&loss.backward()).expect("the loss reads them");
        [loss.inner().into_primitive(), gradient.into_primitive()].map(|own| result::<Flex>(own.tensor())).into()
    }

    fn tensors(&self) -> Vec<Array> {
        tensors::<Training>(&self.data.clone().map(Batch::inputs).concat(), &self.logs)
    }
}
