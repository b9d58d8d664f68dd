//! The `Budget` strategy. Only this test looks at its size, because `set_budget` reaches every thread.

use super::{LINK, chain, chain_step, start};
use crate::support::assert_close;
use backburn::{Autodiff, Budget, last_report, set_budget, with_budget};
use burn_flex::Flex;
use std::thread;

#[test]
fn the_strategy_holds_its_size_or_the_one_set_at_run_time_on_every_thread() {
    let x = start::<Autodiff<Flex, Budget<1>>>();
    let budget_of_a_step = || {
        chain_step(&x, 40);
        let report = last_report().expect("a step has finished");
        assert!(report.overshoot_bytes() == 0 && report.recomputed_ops() > 0, "{report}");
        report.budget_bytes()
    };
    assert!(last_report().is_none());
    assert_eq!([budget_of_a_step(), budget_of_a_step()], [1 << 20; 2]);

    set_budget(Some(10 * LINK));
    assert_eq!(thread::scope(|scope| scope.spawn(budget_of_a_step).join().unwrap()), 10 * LINK);
    assert_eq!(with_budget(usize::MAX, || chain_step(&x, 40)).1.recomputed_ops(), 0);

    set_budget(None);
    assert_eq!(budget_of_a_step(), 1 << 20);

    // At zero, each sine of a chain adds -1 to the third derivative.
    let zeros = x.zeros_like().require_grad();
    let second = (0..2).fold(chain(zeros.clone(), 8), |y, _| backburn::grad(&y, &zeros).unwrap());
    assert_close(zeros.grad(&second.backward()).unwrap().narrow(0, 0, 1), &[-8.0]);
    assert!(last_report().expect("a step has finished").recomputed_ops() > 0);
}
