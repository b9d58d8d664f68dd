//! What higher and forward derivatives cost on burn-flex, on one thread.

use anyhow::{Result, anyhow};
use backburn_harness::turns::{self, Clock};
use backburn_harness::{arrays, units};

use super::Run;
use super::cells::{Figure, Gap, Side, cells, with_ratio};
use super::options::Backend;
use super::programs::Program;
use super::report::Report;

/// The steps that PyTorch has too.
const RACED: [&str; 2] = ["pinn", "likelihood"];

/// The worker's name for each pass, and its column. Each second pass is measured in units of the one before it.
const PASSES: [(&str, &str); 4] =
    [("gradient", "Gradient step"), ("hvp", "`hvp`"), ("forward", "Forward pass"), ("dual", "`Forward<B>` pass")];
const LIMITS: [f64; 2] = [3.5, 3.0];

pub fn measure(run: &Run, report: &mut Report) -> Result<()> {
    let [program] = run.builder.on_burn(["derivatives"], Backend::Flex)?;
    for name in program.workloads.iter().filter(|name| run.options.selects(name)) {
        println!("derivatives of {name}");
        if RACED.contains(&name.as_str()) {
            let figures = beside_pytorch(run, &program, name).map_err(|cause| anyhow!("{name}: {cause}"))?;
            let row = cells(&figures, Side::PyTorch, units::seconds);
            report.add("pinn", &figures.map(|(side, _)| side.label()), name, row, &program.workloads)?;
        } else {
            passes(run, &program, name, report)?;
        }
    }
    Ok(())
}

fn passes(run: &Run, program: &Program, name: &str, report: &mut Report) -> Result<()> {
    let workers = PASSES.map(|(pass, _)| program.start(&[name, pass], 1));
    let times: Result<Vec<f64>, _> =
        turns::fastest(workers.into(), Clock::Cpu, run.options.seconds).into_iter().collect();
    let times = times.map_err(|cause| anyhow!("{name}: {cause}"))?;

    let (labels, mut row) = (PASSES.map(|(_, label)| label), Vec::new());
    for (pair, limit) in LIMITS.into_iter().enumerate() {
        let (unit, own) = (2 * pair, 2 * pair + 1);
        let ratio = times[own] / times[unit];
        row.extend([units::seconds(times[unit]), with_ratio(&units::seconds(times[own]), ratio)]);
        if ratio > limit {
            let (unit, own) = (labels[unit].to_lowercase(), labels[own]);
            report.problems.push(format!("{name}: {own} takes {ratio:.2} times a {unit}, above the limit of {limit}"));
        }
    }
    report.add("derivatives", &labels, name, row, &program.workloads)
}

/// PyTorch counts with its fastest build.
fn beside_pytorch(run: &Run, program: &Program, name: &str) -> Result<[Figure; 2], String> {
    let mut workers = vec![program.start(&[name], 1)?];
    for pytorch in &run.python.pytorch {
        run.files.share_tensors(&mut workers[0])?;
        let mut peer = pytorch.start(&[name, &run.files.tensors], 1)?;
        let error = arrays::agreement(&run.files.results(&mut workers[0])?, &run.files.results(&mut peer)?)?;
        workers.push(peer);
        println!("  backburn agrees with PyTorch to {error:.0e}");
    }
    let times = turns::fastest(workers.into_iter().map(Ok).collect(), Clock::Cpu, run.options.seconds);
    let times = times.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok([
        (Side::Backburn, Ok(times[0])),
        (Side::PyTorch, times[1..].iter().copied().reduce(f64::min).ok_or(Gap::NotRun)),
    ])
}
