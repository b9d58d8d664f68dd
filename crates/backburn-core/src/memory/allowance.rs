//! The budget for a step that is planned ahead, and so has no ledger.

use alloc::sync::Arc;

use super::ledger::BudgetKind;
use super::{BudgetScope, MemoryReport, Open};
use crate::scope::Modes;

pub(crate) struct Allowance {
    /// `usize::MAX` without a budget.
    pub bytes: usize,
    /// Whether a step that does not fit is refused.
    pub is_strict: bool,
    scope: Option<Arc<BudgetScope>>,
}

impl Allowance {
    /// The smaller of the step's `own` budget, which is strict, and that of this thread's scope, or else of the strategy.
    pub fn current(own: Option<usize>, of_strategy: Option<usize>) -> Self {
        let scope = Open::under(Modes::current()).budget.or_else(|| of_strategy.map(BudgetScope::of_strategy));
        let around = scope.as_ref().map(|scope| (scope.options.bytes, scope.options.kind == BudgetKind::Strict));
        let all = own.map(|bytes| (bytes, true)).into_iter().chain(around);
        let (bytes, is_strict) = all.min_by_key(|(bytes, _)| *bytes).unwrap_or((usize::MAX, false));
        Self { bytes, is_strict, scope }
    }

    /// Tells the scope what the step takes. `report` is given the scope's budget.
    pub fn note(&self, report: impl FnOnce(usize) -> MemoryReport) {
        if let Some(scope) = &self.scope {
            scope.note_planned(report(scope.options.bytes));
        }
    }
}
