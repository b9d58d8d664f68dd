//! The cases. Expected gradients are worked out by hand, not taken from either side.
//!
//! `wrong` is a silently bad or missing gradient; `fail` is a panic, crash, leak, blow-up or hang.

use backburn_harness::meter;
use backburn_harness::units::{bytes, seconds};
use burn::tensor::{Tensor, backend::AutodiffBackend};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread;

const DEPTH: usize = 1_000_000;
const PASSES: usize = 10_000;
const THREADS: usize = 8;
const FAN_OUT: usize = 100_000;
const BYSTANDERS: usize = 10_000;
/// The smaller size of the `10x` cases.
const BASE: usize = 500;

pub const CASES: &[&str] = &[
    "deep-backward",
    "deep-drop",
    "deep-drop-then-step",
    "forward-only",
    "forward-only-untracked",
    "shared-trunk",
    "backward-twice",
    "backward-untracked",
    "other-thread",
    "shared-parameters",
    "panic-then-use",
    "fan-out",
    "bystanders",
    "10x-chain",
    "10x-fan-out",
    "10x-leaves",
    "10x-slices",
];

const STACK: usize = 2 << 20;
/// Live bytes that may remain once everything is dropped.
const LEAK_LIMIT: isize = 1 << 20;
/// Ten times the work may take this many times as long.
const GROWTH_LIMIT: f64 = 25.0;
/// A refusal is clear when its message has one of these words, which name the real cause.
const GRAPH_IS_GONE: &[&str] = &["already", "consumed", "freed", "released", "retain"];
const NOT_TRACKED: &[&str] = &["require_grad"];

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(tag = "verdict", content = "cause", rename_all = "lowercase")]
pub enum Verdict {
    Pass(String),
    Fail(String),
    Wrong(String),
}
use Verdict::{Fail, Pass, Wrong};

/// A remark on a pass, or the verdict that ended the case early.
type Outcome = Result<String, Verdict>;
type Vector<B> = Tensor<B, 1>;

fn constant<B: AutodiffBackend>(value: f32, len: usize) -> Vector<B> {
    Tensor::full([len], value, &Default::default())
}

fn leaf<B: AutodiffBackend>(value: f32) -> Vector<B> {
    constant(value, 4).require_grad()
}

/// Runs backward from the sum of `y`; every element of the gradient of `x` must be `expected`.
fn check<B: AutodiffBackend>(y: &Vector<B>, x: &Vector<B>, expected: f32) -> Outcome {
    check_in(&y.clone().sum().backward(), x, expected)
}

fn check_in<B: AutodiffBackend>(grads: &B::Gradients, x: &Vector<B>, expected: f32) -> Outcome {
    let grad = x.grad(grads).ok_or(Wrong("no gradient, no error".into()))?;
    let close = |got: &f32| (got - expected).abs() <= 1e-4 * expected.abs();
    match grad.into_data().iter::<f32>().find(|got| !close(got)) {
        Some(got) => Err(Wrong(format!("gradient {got}, not {expected}"))),
        None => Ok(String::new()),
    }
}

/// `ops` operations, half of which save their inputs; the derivative is 1.
fn chain<B: AutodiffBackend>(x: &Vector<B>, ops: usize) -> Vector<B> {
    let one = constant(1.0, 4).require_grad();
    (0..ops / 2).fold(x.clone(), |y, _| y * one.clone() + 0.5)
}

fn fan_out<B: AutodiffBackend>(uses: usize) -> Outcome {
    let x = leaf::<B>(1.0);
    let trunk = x.clone() * 2.0;
    let branches: Vec<_> = (0..uses).map(|_| trunk.clone() + 1.0).collect();
    let total = branches.into_iter().reduce(|a, b| a + b);
    check(&total.expect("a branch"), &x, 2.0 * uses as f32)
}

/// Each thread differentiates its own losses with respect to the same leaves.
fn share<B: AutodiffBackend>(threads: usize) -> Outcome {
    let (x, w, barrier) = (leaf::<B>(2.0), leaf::<B>(3.0), Barrier::new(threads));
    let train = |scale: f32| -> Outcome {
        let loss = || chain(&(x.clone() * scale), 10) * w.clone();
        barrier.wait();
        (0..20).map(|_| check(&loss(), &x, 3.0 * scale)).collect()
    };
    thread::scope(|scope| {
        let spawn = |i| scope.spawn(move || train(i as f32));
        let handles: Vec<_> = (1..=threads).map(spawn).collect();
        let outcomes: Vec<_> = handles.into_iter().map(|h| joined(h.join())).collect();
        outcomes.into_iter().collect()
    })
}

fn small_step<B: AutodiffBackend>(x: &Vector<B>) -> Outcome {
    check(&(x.clone() * 3.0), x, 3.0)
}

fn timed(work: impl FnOnce() -> Outcome) -> Result<f64, Verdict> {
    let mut outcome = Ok(String::new());
    let time = meter::cpu_seconds(|| outcome = work());
    outcome.map(|_| time)
}

fn fastest(work: &dyn Fn() -> Outcome) -> Result<f64, Verdict> {
    (0..3).try_fold(f64::MAX, |best, _| Ok(best.min(timed(work)?)))
}

fn limited(within: bool, remark: String) -> Outcome {
    if within { Ok(remark) } else { Err(Fail(remark)) }
}

fn no_leak(work: impl FnOnce()) -> Outcome {
    meter::start_counting();
    work();
    let live = meter::live();
    limited(live < LEAK_LIMIT, format!("{} still live", bytes(live)))
}

fn growth(size: usize, work: &dyn Fn(usize) -> Outcome) -> Outcome {
    let small = fastest(&|| work(size))?;
    let large = fastest(&|| work(10 * size))?;
    let remark = format!("{:.0}x the time, {}", large / small, seconds(large));
    limited(large / small <= GROWTH_LIMIT, remark)
}

fn message(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("?").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn joined(result: thread::Result<Outcome>) -> Outcome {
    result.unwrap_or_else(|panic| Err(Fail(format!("panic: {}", message(panic)))))
}

/// Passes on a right answer, or on a panic that names the cause and leaves the engine usable.
fn right_or_refused<B: AutodiffBackend>(words: &[&str], work: impl FnOnce() -> Outcome) -> Outcome {
    let panic = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => return outcome.map(|_| "right".into()),
        Err(panic) => message(panic),
    };
    small_step(&leaf::<B>(1.0))?;
    match words.iter().any(|word| panic.contains(word)) {
        true => Ok(format!("refused: {panic}")),
        false => Err(Fail(format!("misleading panic: {panic}"))),
    }
}

fn case<B: AutodiffBackend>(name: &str) -> Outcome {
    let x = leaf::<B>(2.0);
    match name {
        "deep-backward" => timed(|| check(&chain(&x, DEPTH), &x, 1.0)).map(seconds),
        "deep-drop" => no_leak(|| drop(chain(&x, DEPTH))),
        "deep-drop-then-step" => {
            drop(chain(&x, DEPTH));
            small_step(&x)
        }
        "forward-only" | "forward-only-untracked" => {
            let w = constant::<B>(0.5, 1024).set_require_grad(name == "forward-only");
            let pass = || (constant(1.0, 1024) * w.clone()).tanh().exp().sum();
            no_leak(|| (0..PASSES).for_each(|_| drop(pass().into_data())))
        }
        "shared-trunk" => {
            let trunk = x.clone() * x.clone();
            let (first, second) = (trunk.clone() * 2.0, trunk * 3.0 + x.clone());
            check(&first, &x, 8.0)?;
            right_or_refused::<B>(GRAPH_IS_GONE, || check(&second, &x, 13.0))
        }
        "backward-twice" => {
            let loss = (x.clone() * x.clone()).sum();
            check_in(&loss.backward(), &x, 4.0)?;
            right_or_refused::<B>(GRAPH_IS_GONE, || check_in(&loss.backward(), &x, 4.0))
        }
        "backward-untracked" => right_or_refused::<B>(NOT_TRACKED, || {
            let plain = constant::<B>(1.0, 1);
            for root in [plain.clone().exp(), plain.clone()] {
                if x.grad(&root.backward()).is_some() {
                    return Err(Wrong("a gradient for an unrelated leaf".into()));
                }
            }
            Ok(String::new())
        }),
        "other-thread" => {
            let y = thread::scope(|scope| scope.spawn(|| chain(&x, 100)).join());
            let y = y.map_err(|panic| Fail(message(panic)))?;
            thread::scope(|scope| joined(scope.spawn(|| check(&y, &x, 1.0)).join()))
        }
        // A race shows only now and then, so it gets many fresh starts.
        "shared-parameters" => (0..PASSES / 50).map(|_| share::<B>(THREADS)).collect(),
        "panic-then-use" => {
            let trunk = chain(&x, 10);
            let misshapen = || chain(&trunk, 10) + constant(1.0, 3);
            if thread::scope(|scope| scope.spawn(misshapen).join()).is_ok() {
                return Err(Wrong("added tensors of 4 and 3 elements".into()));
            }
            check(&(trunk * 5.0), &x, 5.0)
        }
        "fan-out" => timed(|| fan_out::<B>(FAN_OUT)).map(seconds),
        // Another model that merely exists in the process must not slow this one.
        "bystanders" => {
            let steps = || (0..100).map(|_| small_step(&x)).collect();
            let alone = fastest(&steps)?;
            let _others: Vec<_> = (0..BYSTANDERS).map(|_| leaf::<B>(1.0)).collect();
            let slowdown = fastest(&steps)? / alone;
            limited(slowdown < 3.0, format!("a step takes {slowdown:.0}x as long"))
        }
        "10x-chain" => growth(10 * BASE, &|ops| check(&chain(&x, ops), &x, 1.0)),
        "10x-fan-out" => growth(10 * BASE, &fan_out::<B>),
        "10x-leaves" => growth(BASE, &|count| {
            let leaves: Vec<_> = (0..count).map(|_| leaf::<B>(1.0)).collect();
            let product = leaves.iter().fold(x.clone(), |y, w| y * w.clone());
            check(&product, &leaves[0], 2.0)
        }),
        "10x-slices" => growth(BASE / 2, &|count| {
            let x = constant::<B>(1.0, 256 * count).require_grad();
            let total = x.clone().chunk(count, 0).into_iter().reduce(|a, b| a + b);
            check(&total.expect("a chunk"), &x, 1.0)
        }),
        _ => panic!("no case is called {name}"),
    }
}

/// The worker's end: runs one case on a small stack.
pub fn run<B: AutodiffBackend>(name: &str) -> Verdict {
    let outcome = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK);
        let handle = builder.spawn_scoped(scope, || case::<B>(name));
        joined(handle.expect("start a thread").join())
    });
    outcome.map_or_else(|verdict| verdict, Pass)
}
