//! The `Budget` strategy. Only this test looks at its size, because `set_budget` reaches every thread.

use super::{LEN, LINK, chain, chain_step, start};
use crate::support::{assert_close, panic_of, varied};
use backburn::prelude::*;
use backburn::{Autodiff, Budget, last_report, set_budget, with_budget};
use burn::tensor::Tensor;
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

    steps_end_with_every_pass_and_with_their_graphs(&x);
    what_outlives_a_step_is_not_charged_to_the_next(&x);

    // At zero, each sine of a chain adds -1 to the third derivative.
    let zeros = x.zeros_like().require_grad();
    let second = (0..2).fold(chain(zeros.clone(), 8), |y, _| backburn::grad(&y, &zeros).unwrap());
    assert_close(zeros.grad(&second.backward()).unwrap().narrow(0, 0, 1), &[-8.0]);
    assert!(last_report().expect("a step has finished").recomputed_ops() > 0);
}

type Vector = Tensor<Autodiff<Flex, Budget<1>>, 1>;

fn steps_end_with_every_pass_and_with_their_graphs(x: &Vector) {
    let saved = || last_report().expect("a step has finished").saved()[0].count;
    let peaks = [0; 6].map(|_| {
        drop(backburn::grad(&chain(x.clone(), 24).sum(), x).unwrap());
        last_report().expect("a step has finished").peak_bytes()
    });
    assert!(peaks.iter().all(|&peak| peak <= peaks[0]), "{peaks:?}");

    drop(chain(x.clone(), 8));
    assert_eq!(saved(), 7);

    let loss = chain(chain(x.clone(), 5).observe(|_| panic!("the user's own")), 5).sum();
    assert_eq!((panic_of(|| loss.backward()), saved()), ("the user's own".into(), 9));
}

fn what_outlives_a_step_is_not_charged_to_the_next(x: &Vector) {
    let mut kept = Vec::new();
    let peaks = [0; 6].map(|_| {
        let inputs = [0; 8].map(|_| varied([LEN]) * 2.0);
        let y = inputs.iter().fold(x.clone(), |x, input| x * input.clone());
        drop(y.clone().sum().backward());
        kept.push(y.detach());
        last_report().expect("a step has finished").peak_bytes()
    });
    assert!(peaks.iter().all(|&peak| peak < 4 * LINK), "{peaks:?}");
}
