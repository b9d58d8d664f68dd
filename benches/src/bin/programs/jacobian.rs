//! A tall Jacobian beside one `jvp` for each of its columns.

use std::hint::black_box;

use backburn::{Autodiff, Error, jacobian, jvp};
use backburn_workloads::parts::noise;
use burn::tensor::Tensor;
use burn_flex::Flex;

use crate::{race, verdict};

type Vector = Tensor<Autodiff<Flex>, 1>;

pub fn report() -> Result<bool, Error> {
    let (times, observed, point): (Vector, Vector, _) = (noise([4000]), noise([4000]), Vector::from([2.0, 0.5, 1.0]));
    let residuals = |point: Vector| {
        let [scale, rate, offset] = [0, 1, 2].map(|place| point.clone().narrow(0, place, 1));
        scale * (times.clone() * rate).exp() + offset - observed.clone()
    };
    let directions = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(Vector::from);
    let mut columns = || drop(black_box(directions.clone().map(|direction| jvp(residuals, point.clone(), direction))));
    jacobian(residuals, point.clone())?;
    let [whole, columns] = race(50, [&mut || drop(black_box(jacobian(residuals, point.clone()))), &mut columns]);
    println!("4,000 residuals in 3 parameters: jacobian {:.0} µs, three jvps {:.0} µs", whole * 1e6, columns * 1e6);
    Ok(verdict("  jacobian / jvps", whole / columns, 0.0..=2.0))
}
