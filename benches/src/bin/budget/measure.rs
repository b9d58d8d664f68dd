//! The peak and the time of training steps.

use std::any::Any;

use backburn_harness::meter;
use backburn_workloads::parts::Model;
use burn::tensor::backend::AutodiffBackend;

/// Runs one step, and gives its gradients.
pub fn step<A: AutodiffBackend>(model: &mut dyn Model<A>) -> Box<dyn Any> {
    model.renew();
    Box::new(model.loss().backward())
}

/// A way to run a step.
pub type Variant<'a> = Box<dyn FnMut() -> Box<dyn Any> + 'a>;

/// The most bytes that the allocator sees in a step, less parameters and those of their gradients that exist by then.
pub fn peak(step: impl FnOnce() -> Box<dyn Any>) -> usize {
    meter::transient_peak(step)
}

pub struct Measured {
    /// The highest of all steps, the untuned first included.
    pub peak: usize,
    /// The median CPU time, and the median of its ratio to that of the first variant in the same round.
    pub seconds: f64,
    pub slowdown: f64,
}

/// Lets the variants take turns. A turn is several steps, of which the last is timed, because a budget is tuned
/// for the step that came before.
pub fn compare(variants: &mut [Variant]) -> Vec<Measured> {
    const ROUNDS: usize = 5;
    let mut peaks = vec![0; variants.len()];
    let mut times = vec![Vec::new(); variants.len()];
    for round in 0..ROUNDS {
        for (index, variant) in variants.iter_mut().enumerate() {
            for _ in 0..if round == 0 { 3 } else { 1 } {
                peaks[index] = peaks[index].max(peak(&mut *variant));
            }
            times[index].push(meter::cpu_seconds(|| drop(variant())));
        }
    }
    let measured = |(peak, own): (usize, &Vec<f64>)| Measured {
        peak,
        seconds: median(own.clone()),
        slowdown: median(own.iter().zip(&times[0]).map(|(own, first)| own / first).collect()),
    };
    peaks.into_iter().zip(&times).map(measured).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
