//! Measures programs on burn-flex, on one thread: `cargo run --release -p backburn-benches --bin programs`.
//!
//! Exits with 1 if a figure misses its limit.

mod compiled;
mod jacobian;
mod mlp;
mod peak;
mod scale;

use std::env;
use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::time::Instant;

use backburn::Error;

type Measure = fn() -> Result<bool, Error>;

/// The last two turn on the counting of allocations, which would tax the others.
const MEASURES: [(&str, Measure); 8] = [
    ("replay", mlp::replay),
    ("per-sample", mlp::per_sample),
    ("jacobian", jacobian::report),
    ("scale", scale::report),
    ("compiled", compiled::small),
    ("compiling", compiled::compiling),
    ("budget", compiled::budget),
    ("peak", peak::report),
];

fn main() -> Result<ExitCode, Error> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no kernel has run yet");
    let (wanted, names): (Vec<String>, _) = (env::args().skip(1).collect(), MEASURES.map(|(name, _)| name));
    if wanted.iter().any(|name| !names.contains(&name.as_str())) {
        eprintln!("usage: programs [{}]...", names.join("|"));
        return Ok(ExitCode::from(2));
    }
    let mut all_hold = true;
    for (_, measure) in MEASURES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|own| own == name)) {
        all_hold &= measure()?;
    }
    Ok(ExitCode::from(u8::from(!all_hold)))
}

/// Prints a ratio beside its limit, and tells whether it holds.
fn verdict(what: &str, ratio: f64, limit: RangeInclusive<f64>) -> bool {
    let holds = limit.contains(&ratio);
    println!("{what}: {ratio:.2} (limit {} to {}){}", limit.start(), limit.end(), if holds { "" } else { " MISSED" });
    holds
}

/// The median seconds of one call of each side. The sides take turns, so that both meet the same machine.
fn race(calls: usize, sides: [&mut dyn FnMut(); 2]) -> [f64; 2] {
    const TURNS: usize = 41;
    let mut sides = sides.map(|side| (side, Vec::new()));
    for _ in 0..TURNS {
        for (side, seconds) in &mut sides {
            let start = Instant::now();
            (0..calls).for_each(|_| side());
            seconds.push(start.elapsed().as_secs_f64() / calls as f64);
        }
    }
    sides.map(|(_, mut seconds)| *seconds.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1)
}
