//! The peak and the time of training steps.

use backburn_harness::meter;
use backburn_workloads::parts::Model;
use burn::tensor::TensorMetadata;
use burn::tensor::backend::AutodiffBackend;

/// Runs one step, and gives the most bytes that the allocator saw in it, less parameters and their gradients.
pub fn step<A: AutodiffBackend>(model: &mut dyn Model<A>) -> usize {
    let leaves = model.renew();
    let before = meter::live();
    meter::reset_peak();
    drop(model.loss().backward());
    let gradients: usize = leaves.iter().map(|leaf| leaf.shape().num_elements() * leaf.dtype().size()).sum();
    ((meter::peak() - before) as usize).saturating_sub(gradients)
}

/// A way to run a step, which gives its peak.
pub type Variant<'a> = Box<dyn FnMut() -> usize + 'a>;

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
            let mut step = || peaks[index] = peaks[index].max(variant());
            (0..if round == 0 { 2 } else { 1 }).for_each(|_| step());
            times[index].push(meter::cpu_seconds(step));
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
