//! The right answers: a case on dense operands in `f64`, with its gradients held to finite differences.

use backburn::Autodiff;
use burn_backend::{AutodiffBackend, Backend};

use crate::cases::Case;
use crate::host::Array;
use crate::operands::{Making, Operands};
use crate::sources::direction;
use crate::subject::loss;
use crate::trial::Trial;

pub struct Expected {
    pub result: Array,
    /// That of the base of each float operand.
    pub gradients: Vec<Array>,
}

pub fn expect<B: Backend>(case: &Case<Autodiff<B>>, trial: &Trial) -> Result<Expected, String> {
    let device = Default::default();
    let run = |making| {
        let mut operands = Operands::new(trial, making, &device);
        let result = (case.call)(&mut operands, trial.size);
        (operands.leaves, result.clone(), loss::<Autodiff<B>>(result, trial.usage, &device))
    };
    let (leaves, result, total) = run(Making::Dense);
    let all = total.is_tracked().then(|| Autodiff::<B>::backward(total));
    let gradient = |leaf| Some(Array::read::<B>(Autodiff::<B>::grad(leaf, all.as_ref()?)?));
    let gradients: Vec<_> = leaves.iter().map(|(source, leaf)| source.pull_back(gradient(leaf))).collect();
    if all.is_some() {
        check_slope(&gradients, &|distance| Array::read::<Autodiff<B>>(run(Making::Moved(distance)).2).values[0])?;
    }
    Ok(Expected { result: Array::read::<Autodiff<B>>(result), gradients })
}

/// A long step may cross a kink, and a short one drowns where a kernel rounds to `f32`. One of them must agree.
fn check_slope(gradients: &[Array], loss_at: &dyn Fn(f64) -> f64) -> Result<(), String> {
    let slope: f64 = gradients.iter().enumerate().map(|(number, own)| own.dot(&direction(own, number))).sum();
    let norm = gradients.iter().map(|gradient| gradient.dot(gradient)).sum::<f64>().sqrt();
    let difference = |step: f64| (loss_at(step) - loss_at(-step)) / (2.0 * step);
    match [1e-8, 1e-5, 1e-2].into_iter().any(|step| (difference(step) - slope).abs() <= 1e-3 * norm + 1e-6) {
        true => Ok(()),
        false => Err(format!("the reference has the slope {slope}, and finite differences {}", difference(1e-6))),
    }
}
