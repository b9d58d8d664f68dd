//! Training steps on one inner backend: every side is checked, and those that are right are measured.

use std::collections::BTreeMap;

use anyhow::Result;
use backburn_harness::arrays::{self, Array};
use backburn_harness::serve::{Launches, Memory};
use backburn_harness::worker::Worker;
use backburn_harness::{turns, units};

use super::Run;
use super::cells::{Figure, Gap, Side, cells};
use super::options::{Backend, Measure, Peer, Threads};
use super::programs::Program;
use super::report::Report;

/// These workloads time threads of their own against each other, on a model that another row has.
const RACES: &str = "threads-";

/// What a side's first worker found.
struct Probe {
    memory: Option<Memory>,
    launches: Option<Launches>,
    flops: Option<f64>,
    results: Vec<Array>,
}

type Probes = BTreeMap<Side, Result<Probe, Gap>>;

struct Steps<'a> {
    run: &'a Run<'a>,
    backend: Backend,
    /// backburn's comes first, and so writes the tensors before a peer reads them. Of several for a side, the first is
    /// checked, and the fastest counts.
    programs: BTreeMap<Side, Vec<Program>>,
}

pub fn measure(run: &Run, backend: Backend, report: &mut Report) -> Result<()> {
    let [ours, compiled, theirs] = run.builder.on_burn(["worker", "compiled", "peer-burn-autodiff"], backend)?;
    let wants = |peer| !run.options.without.contains(&peer);
    let mut programs = BTreeMap::from([
        (Side::Backburn, vec![ours.clone()]),
        (Side::Balanced, vec![ours]),
        (Side::Compiled, vec![compiled]),
    ]);
    if wants(Peer::BurnAutodiff) {
        if run.options.takes(Measure::Memory, backend) {
            programs.insert(Side::BurnAutodiffBalanced, vec![theirs.clone().peer()]);
        }
        programs.insert(Side::BurnAutodiff, vec![theirs.peer()]);
    }
    if backend == Backend::Flex && wants(Peer::Candle) {
        programs.insert(Side::Candle, vec![run.builder.candle()?]);
    }
    if backend == Backend::Flex && run.options.takes(Measure::Time, backend) {
        programs.insert(Side::TorchCompile, Vec::from_iter(run.python.compiled.clone()));
        programs.insert(Side::Jax, Vec::from_iter(run.python.jax.clone()));
    }
    programs.insert(Side::PyTorch, run.python.pytorch.clone());
    programs.retain(|_, all| !all.is_empty());

    let steps = Steps { run, backend, programs };
    let mut names = steps.names().iter().filter(|name| run.options.selects(name) && backend.can_run(name));
    names.try_for_each(|name| steps.workload(name, report))
}

impl Steps<'_> {
    fn names(&self) -> &[String] {
        &self.programs[&Side::Backburn][0].workloads
    }

    fn takes(&self, measure: Measure) -> bool {
        self.run.options.takes(measure, self.backend)
    }

    /// candle and PyTorch do not depend on the inner backend, so they stand beside one only. There the compiled step
    /// is in the table of PyTorch.
    fn columns(&self) -> Vec<Side> {
        match self.backend {
            Backend::Flex => vec![Side::Backburn, Side::Balanced, Side::BurnAutodiff, Side::Candle, Side::PyTorch],
            _ => vec![Side::Backburn, Side::Balanced, Side::Compiled, Side::BurnAutodiff],
        }
    }

    fn timings(&self, name: &str) -> Vec<(&'static str, Threads)> {
        if self.backend.is_gpu() {
            return vec![("time", Threads::All)];
        }
        let mut timings = vec![("one-thread", Threads::One), ("all-cores", Threads::All)];
        timings.truncate(if name.starts_with(RACES) { 1 } else { 2 });
        timings.retain(|(_, threads)| self.run.options.threads.contains(threads));
        timings
    }

    fn workload(&self, name: &str, report: &mut Report) -> Result<()> {
        let is_race = name.starts_with(RACES);
        if is_race && (self.backend.is_gpu() || !self.takes(Measure::Time)) {
            return Ok(());
        }
        println!("{name} on {}", self.backend.name());
        let probes = self.checked(name, report);
        let probe = |side: Side| probes.get(&side).map_or(Err(Gap::NotRun), |probe| probe.as_ref().map_err(|gap| *gap));
        let counted = |count: fn(&Probe) -> Option<f64>, columns: &[Side]| -> Vec<_> {
            columns.iter().map(|&side| (side, probe(side).and_then(|own| count(own).ok_or(Gap::NotRun)))).collect()
        };
        let bytes = |count| units::bytes(count as isize);

        let mut columns = self.columns();
        for (table, threads) in self.timings(name).into_iter().filter(|_| self.takes(Measure::Time)) {
            let rivals =
                if self.backend == Backend::Flex { &[Side::Compiled, Side::TorchCompile, Side::Jax][..] } else { &[] };
            let right: Vec<Side> = columns.iter().chain(rivals).copied().filter(|&side| probe(side).is_ok()).collect();
            let times = self.times(name, &right, threads, report);
            let figures = |sides: &[Side]| {
                Vec::from_iter(sides.iter().map(|&side| (side, probe(side).and_then(|_| times[&side]))))
            };
            self.add(report, table, name, &figures(&columns), units::seconds)?;
            if let (Backend::Flex, Ok(pytorch)) = (self.backend, probe(Side::PyTorch)) {
                let floor = pytorch.flops.filter(|_| threads == Threads::One).map(|flops| flops / self.run.python.rate);
                let sides = [Side::Backburn, Side::Compiled, Side::PyTorch, Side::TorchCompile, Side::Jax];
                self.add_beside_pytorch(report, table, name, &figures(&sides), floor)?;
            }
        }
        if self.takes(Measure::Launches) {
            let kernels = counted(|probe| Some(probe.launches?.kernels as f64), &columns);
            self.add(report, "launches", name, &kernels, |count| count.to_string())?;
            self.add(report, "bytes", name, &counted(|probe| Some(probe.launches?.bytes), &columns), bytes)?;
        }
        if self.takes(Measure::Memory) && !is_race {
            columns.push(Side::BurnAutodiffBalanced);
            columns.sort();
            self.add(report, "memory", name, &counted(|probe| Some(probe.memory?.peak as f64), &columns), bytes)?;
        }
        Ok(())
    }

    fn add(
        &self,
        report: &mut Report,
        table: &str,
        name: &str,
        figures: &[Figure],
        show: fn(f64) -> String,
    ) -> Result<()> {
        let labels: Vec<_> = figures.iter().map(|(side, _)| side.label()).collect();
        let id = format!("{}-{table}", self.backend.name());
        report.add(&id, &labels, name, cells(figures, Side::BurnAutodiff, show), self.names())
    }

    /// The same times as ratios to PyTorch's. The floor is the time of the step's products at the best rate.
    fn add_beside_pytorch(
        &self,
        report: &mut Report,
        table: &str,
        name: &str,
        figures: &[Figure],
        floor: Option<f64>,
    ) -> Result<()> {
        let labels: Vec<_> = figures.iter().map(|(side, _)| side.label()).chain(floor.map(|_| "Floor")).collect();
        let mut row = cells(figures, Side::PyTorch, units::seconds);
        row.extend(floor.map(|floor| if floor > 0.0 { units::seconds(floor) } else { "–".into() }));
        report.add(&format!("pytorch-{table}"), &labels, name, row, self.names())
    }

    fn start(
        &self,
        side: Side,
        program: &Program,
        name: &str,
        flags: &[&str],
        threads: Threads,
    ) -> Result<Worker, String> {
        let arguments = match side {
            Side::Backburn | Side::Compiled | Side::BurnAutodiff => [&[name], flags].concat(),
            Side::Balanced | Side::BurnAutodiffBalanced => [&[name, "--balanced"], flags].concat(),
            Side::Candle | Side::PyTorch | Side::TorchCompile | Side::Jax => vec![name, &self.run.files.tensors],
        };
        let worker = program.start(&arguments, threads.count())?;
        Ok(if side.compiles() { worker.patient() } else { worker })
    }

    fn probe(&self, side: Side, name: &str) -> Result<Probe, String> {
        let wants =
            |measure| self.takes(measure) && !side.compiles() && (self.backend == Backend::Flex || !side.is_foreign());
        let flags = if wants(Measure::Launches) { &["--launches"][..] } else { &[] };
        let mut worker = self.start(side, &self.programs[&side][0], name, flags, Threads::One)?;
        let memory = wants(Measure::Memory).then(|| worker.ask("memory")).transpose()?;
        let launches = wants(Measure::Launches).then(|| worker.ask::<Option<Launches>>("launches")).transpose()?;
        let launches = launches.map(|seen| seen.ok_or("CubeCL's log shows no launches or no buffers")).transpose()?;
        if side == Side::Backburn {
            self.run.files.share_tensors(&mut worker)?;
        }
        let flops = (side == Side::PyTorch && wants(Measure::Time)).then(|| worker.ask("flops")).transpose()?;
        Ok(Probe { memory, launches, flops, results: self.run.files.results(&mut worker)? })
    }

    /// Probes every side that has the workload, and compares each with PyTorch or, failing that, burn-autodiff.
    fn checked(&self, name: &str, report: &mut Report) -> Probes {
        let mut probes = Probes::new();
        for (&side, _) in self.programs.iter().filter(|(_, all)| all[0].workloads.iter().any(|own| own == name)) {
            // Without backburn's tensors, the file holds those of another model.
            if !side.is_foreign() || probes[&Side::Backburn].is_ok() {
                let probe = self.probe(side, name).map_err(|cause| self.fault(side, name, Gap::Fails, &cause, report));
                probes.insert(side, probe);
            }
        }
        let ran = |side: Side| Some((side, probes.get(&side)?.as_ref().ok()?));
        let Some((judge, reference)) = ran(Side::PyTorch).or_else(|| ran(Side::BurnAutodiff)) else {
            println!("  the gradients are not checked, since neither PyTorch nor burn-autodiff ran");
            return probes;
        };
        let mut wrong = Vec::new();
        for (side, probe) in self.programs.keys().filter_map(|&side| ran(side)).filter(|(side, _)| *side != judge) {
            match arrays::agreement(&probe.results, &reference.results) {
                Ok(error) => println!("  {} agrees with {} to {error:.0e}", side.label(), judge.label()),
                Err(cause) => {
                    let cause = format!("beside {}, {cause}", judge.label());
                    wrong.push((side, Err(self.fault(side, name, Gap::Wrong, &cause, report))));
                }
            }
        }
        probes.extend(wrong);
        probes
    }

    /// Each side gets a fresh worker, whose heap no other measure has shaped.
    fn times(
        &self,
        name: &str,
        sides: &[Side],
        threads: Threads,
        report: &mut Report,
    ) -> BTreeMap<Side, Result<f64, Gap>> {
        let entrants = || sides.iter().flat_map(|side| self.programs[side].iter().map(|program| (*side, program)));
        let workers = entrants().map(|(side, program)| self.start(side, program, name, &[], threads)).collect();
        let mut times = BTreeMap::new();
        for ((side, _), time) in entrants().zip(turns::fastest(workers, threads.clock(), self.run.options.seconds)) {
            let time = time.map_err(|cause| self.fault(side, name, Gap::Fails, &cause, report));
            let best: &mut Result<f64, Gap> = times.entry(side).or_insert(time);
            *best = best.and_then(|best| Ok(best.min(time?)));
        }
        times
    }

    /// Faults of backburn and of the reference fail the run. Those of the other peers are findings.
    fn fault(&self, side: Side, name: &str, gap: Gap, cause: &str, report: &mut Report) -> Gap {
        println!("  {}: {cause}", side.label());
        if side.is_ours() || side == Side::PyTorch {
            report.problems.push(format!("{name} on {}, {}: {cause}", self.backend.name(), side.label()));
        }
        gap
    }
}
