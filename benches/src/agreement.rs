//! Checks that both sides compute the same step, without which comparing them would mean nothing.

use crate::Options;
use crate::step::Values;
use crate::worker::{Side, Worker};

/// The largest relative L2 error of one gradient that counts as agreement.
const TOLERANCE: f64 = 5e-3;

/// The worst relative L2 error of backburn's loss and gradients, if within the tolerance.
/// The reference is always burn-autodiff without checkpointing.
pub fn agreement(worker: &mut Worker, name: &str, options: &Options) -> Result<f64, String> {
    let plain = Options { balanced: false, ..options.clone() };
    let ours: Values = worker.ask("values")?;
    let theirs: Values = Worker::start(Side::BurnAutodiff, name, &plain).ask("values")?;
    let lengths = |v: &Values| -> Vec<_> { v.iter().map(|t| t.as_ref().map(Vec::len)).collect() };
    if lengths(&ours) != lengths(&theirs) {
        return Err("WRONG: a gradient is missing or has another size".into());
    }
    let real = |bits: &u32| f32::from_bits(*bits) as f64;
    let norm = |t: &Vec<u32>| t.iter().map(|x| real(x).powi(2)).sum::<f64>().sqrt();
    // A gradient that is zero in theory (an attention key's bias) is only rounding noise.
    let noise = 1e-4 * theirs.iter().skip(1).flatten().map(norm).fold(1e-30, f64::max);
    let mut worst = 0.0f64;
    for (index, (a, b)) in ours.iter().flatten().zip(theirs.iter().flatten()).enumerate() {
        let distance: f64 = a.iter().zip(b).map(|(a, b)| (real(a) - real(b)).powi(2)).sum();
        let error = distance.sqrt() / (norm(b) + noise);
        if error.is_nan() || error > TOLERANCE {
            return Err(format!("WRONG: value {index} (0 is the loss) is off by {error:.1e}"));
        }
        worst = worst.max(error);
    }
    Ok(worst)
}
