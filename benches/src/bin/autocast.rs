//! What the transformer keeps for its backward pass under `autocast`, by the allocator, on one thread of burn-flex:
//! `cargo run --release -p backburn-benches --bin autocast`. Exits with 1 if that is over three quarters of `f32`'s.

use std::process::ExitCode;

use backburn::autocast;
use backburn_harness::meter;
use backburn_workloads::models::{Spec, Workload, transformer};
use backburn_workloads::parts::Task;
use burn::tensor::FloatDType;

type Training = backburn::Autodiff<burn_flex::Flex>;

const LIMIT: f64 = 0.75;
const ROUNDS: usize = 15;
const MIB: f64 = (1 << 20) as f64;

fn main() -> ExitCode {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no kernel has run yet");
    meter::start_counting();
    let Some(Spec::Transformer { batch, seq, width, layers, vocab }) = Workload::named("transformer").map(|it| it.spec)
    else {
        unreachable!("the transformer is a workload")
    };
    let Task { module, loss, .. } = transformer::task::<Training>(batch, seq, width, layers, vocab);

    // The bytes that the graph holds after the forward pass, the most that the step holds, and its best time.
    let measure = |dtype: Option<FloatDType>| {
        let forward = || dtype.map_or_else(|| loss(&module), |dtype| autocast(dtype, || loss(&module)));
        // The first step initialises the parameters and the kernels' buffers.
        forward().backward();
        meter::reset_peak();
        let (before, mut kept) = (meter::live(), 0);
        let mut step = || {
            let loss = forward();
            kept = meter::live() - before;
            loss.backward();
        };
        let seconds = (0..ROUNDS).map(|_| meter::cpu_seconds(&mut step)).fold(f64::MAX, f64::min);
        [kept as f64, (meter::peak() - before) as f64, seconds]
    };

    let single = measure(None);
    println!("F32: keeps {:.1} MiB, peaks at {:.1} MiB, {:.0} ms", single[0] / MIB, single[1] / MIB, single[2] * 1e3);
    let mut holds = true;
    for dtype in [FloatDType::F16, FloatDType::BF16] {
        let half = measure(Some(dtype));
        let [kept, peak, time] = [0, 1, 2].map(|index| half[index] / single[index]);
        println!("{dtype:?}: keeps {kept:.2} of that, peaks at {peak:.2}, takes {time:.2} of the time");
        holds &= kept <= LIMIT;
    }
    ExitCode::from(u8::from(!holds))
}
