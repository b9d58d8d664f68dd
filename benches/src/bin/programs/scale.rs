//! How the time of each stage grows with the length of a program, on a stack of 256 KiB.

use std::thread;
use std::time::Instant;

use backburn::program::Feeds;
use backburn::{Error, Program, Trace, trace};
use burn::tensor::Tensor;
use burn_flex::Flex;

use crate::verdict;

const STAGES: [&str; 6] = ["build", "infer", "evaluate", "store", "load", "drop"];
const OPS: [usize; 2] = [250_000, 1_000_000];

pub fn report() -> Result<bool, Error> {
    let worker = thread::Builder::new().stack_size(256 << 10).spawn(|| OPS.map(stages)).expect("a thread can start");
    let [short, long] = worker.join().expect("no stage panics");
    let (short, long) = (short?, long?);
    println!("ns for each op, in programs of {OPS:?} ops:");
    for (stage, name) in STAGES.iter().enumerate() {
        println!("  {name}: {:.0}, {:.0}", short[stage], long[stage]);
    }
    // Quadratic time would give four.
    Ok(verdict("  all stages, long / short", long.iter().sum::<f64>() / short.iter().sum::<f64>(), 0.0..=2.0))
}

/// The nanoseconds for each op in each stage.
fn stages(ops: usize) -> Result<Vec<f64>, Error> {
    let (x, mut times) = (Tensor::<Flex, 1>::zeros([1], &Default::default()), vec![Instant::now()]);
    let program = trace(|x: Tensor<Trace<Flex>, 1>| (0..ops / 2).fold(x, |x, _| (x + 1.0).abs()), x.clone())?;
    times.push(Instant::now());
    program.infer(&[("input.0", &[2])])?;
    times.push(Instant::now());
    program.eval_all(Feeds::new().with("input.0", x))?;
    times.push(Instant::now());
    let json = program.to_json()?;
    times.push(Instant::now());
    let loaded = Program::from_json(json)?;
    times.push(Instant::now());
    drop((program, loaded));
    times.push(Instant::now());
    Ok(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1e9 / ops as f64).collect())
}
