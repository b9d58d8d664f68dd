//! Checks that backburn gives right values and gradients on a backend, whatever the layout of the operands.
//!
//! ```no_run
//! let report = backburn_conformance::Suite::quick().run::<burn_flex::Flex>(&Default::default());
//! assert!(report.passed(), "{report}");
//! ```
//!
//! Each op runs on views, broadcasts, shared operands and empty tensors, at sizes on both sides of those at which
//! kernels change their way of working. Afterwards no operand may have changed. The reference is the same op on dense
//! copies in `f64` on burn-flex, and its gradients are checked against finite differences in turn.

mod cases;
mod host;
mod judge;
mod layout;
mod operands;
mod reference;
mod report;
mod sources;
mod subject;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};

use backburn::Autodiff;
use burn_backend::Backend;
use burn_flex::Flex;

use cases::About;
use reference::Expected;
pub use report::{Failure, Report};
use subject::{Differentiate, Observed};
use trial::{Depth, Trial};

/// Which ops to check, and on how many inputs.
#[derive(Clone, Debug)]
pub struct Suite {
    depth: Depth,
    only: Vec<String>,
    without: Vec<String>,
}

impl Suite {
    /// Each layout once, on small tensors. It suits a software GPU, which compiles a shader for each.
    pub fn brief() -> Self {
        Self { depth: Depth::Brief, only: Vec::new(), without: Vec::new() }
    }

    /// Each layout at each small size, and one layout at each large size.
    pub fn quick() -> Self {
        Self { depth: Depth::Quick, ..Self::brief() }
    }

    /// Each layout at each size. Use an optimised build.
    pub fn full() -> Self {
        Self { depth: Depth::Full, ..Self::brief() }
    }

    /// Checks only the ops whose names contain one of `parts`, or all if there is none.
    pub fn only(self, parts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { only: parts.into_iter().map(Into::into).collect(), ..self }
    }

    /// Leaves out what the backend lacks: the cases whose op or arguments contain one of `parts`, such as `Lanczos3`.
    pub fn without(mut self, parts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.without.extend(parts.into_iter().map(Into::into));
        self
    }

    /// Checks the values and gradients of `Autodiff<B>`, in `f32`. A panic counts as a failure.
    pub fn run<B: Backend>(&self, device: &B::Device) -> Report {
        self.run_on::<Autodiff<B>>(device, Some(subject::differentiate::<B>))
    }

    /// Checks the values that `B` gives by itself. That shows its author what backburn has to work around.
    pub fn run_undecorated<B: Backend>(&self, device: &B::Device) -> Report {
        self.run_on::<B>(device, None)
    }

    fn run_on<B: Backend>(&self, device: &B::Device, differentiate: Option<Differentiate<B>>) -> Report {
        let (cases, references) = (cases::all::<B>(), cases::all::<Autodiff<Flex>>());
        let run = |case: usize, trial: &Trial| {
            let expected = reference::expect(&references[case], trial)?;
            Ok((subject::observe(&cases[case], trial, device, differentiate), expected))
        };
        self.judge(B::name(device), cases.iter().map(|case| case.about).collect(), &run)
    }

    fn judge(&self, backend: String, cases: Vec<About>, run: Run) -> Report {
        let mut report = Report { backend, ..Report::default() };
        for (number, About { op, arguments, scope }) in
            cases.into_iter().enumerate().filter(|(_, case)| self.selects(case))
        {
            // One fault would fail many trials of its op.
            let failure = trial::all(self.depth, scope, number).into_iter().find_map(|trial| {
                report.trials += 1;
                let verdict = || run(number, &trial).and_then(|(got, want)| judge::compare(&got, &want));
                let problem = catch_unwind(AssertUnwindSafe(verdict)).unwrap_or_else(|panic| Err(report::text(panic)));
                Some(Failure { op, arguments, trial: trial.to_string(), problem: problem.err()? })
            });
            report.cases += 1;
            report.failures.extend(failure);
        }
        report
    }

    fn selects(&self, About { op, arguments, .. }: &About) -> bool {
        (self.only.is_empty() || self.only.iter().any(|part| op.contains(part)))
            && !self.without.iter().any(|part| op.contains(part) || arguments.contains(part))
    }
}

/// Runs the case of some number on the backend under test and on the reference.
type Run<'a> = &'a dyn Fn(usize, &Trial) -> Result<(Observed, Expected), String>;
