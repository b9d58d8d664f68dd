//! Compiled steps: small and recurrent models beside eager mode, the time to compile, and a budget.

use std::hint::black_box;
use std::time::Instant;

use backburn::program::{Group, StepSource, Twin};
use backburn::{Autodiff, CompiledStep, Error, Trace, compile};
use backburn_harness::meter;
use backburn_workloads::batch::Batch;
use backburn_workloads::models::transformer::{self, Transformer};
use backburn_workloads::models::{Spec, Workload};
use backburn_workloads::parts::{labels, noise};
use burn::module::Module;
use burn::nn::gru::GruConfig;
use burn::nn::{BiLstmConfig, LstmConfig, RnnConfig};
use burn::tensor::{Int, Tensor};
use burn_flex::Flex;

use crate::{mlp, race, verdict};

type Training = Autodiff<Flex>;
type Tracing = Autodiff<Trace<Flex>>;
type Tokens<B> = (Tensor<B, 2, Int>, Tensor<B, 1, Int>);

type Loss = Box<dyn Fn(&Transformer<Tracing>, Tokens<Tracing>) -> Tensor<Tracing, 1>>;
type TransformerStep = CompiledStep<Twin<Transformer<Tracing>, Loss, Tokens<Flex>, Tensor<Tracing, 1>>>;

/// Races the compiled step of a recurrent layer, whose `$forward` gives the states of all steps.
macro_rules! recurrent {
    ($name:literal, $config:ty, [$batch:expr, $steps:expr, $input:expr, $hidden:expr], $forward:expr, $limit:expr) => {{
        let (config, device) = (<$config>::new($input, $hidden, true), Default::default());
        let (model, x) = (config.init::<Training>(&device), noise::<Flex, 3>([$batch, $steps, $input]));
        let step = compile(config.init::<Tracing>(&device), |twin, x| $forward(twin.forward(x, None)), &x)?;
        let eager = || $forward(model.forward(Tensor::from_inner(x.clone()), None));
        let name = format!("{}, {} rows, {} steps, {} units", $name, $batch, $steps, $hidden);
        beside_eager(&name, step, &model, &x, 1, eager, $limit)
    }};
}

pub fn small() -> Result<bool, Error> {
    fn first<B: burn::tensor::backend::Backend, State>((states, _): (Tensor<B, 3>, State)) -> Tensor<B, 1> {
        whole(states)
    }
    fn whole<B: burn::tensor::backend::Backend>(states: Tensor<B, 3>) -> Tensor<B, 1> {
        states.square().mean()
    }

    let (model, (x, y)) = (mlp::layers::<Training>(), mlp::batch(8));
    let step = compile(mlp::layers::<Tracing>(), |twin, batch| mlp::loss(twin, batch), &(x.clone(), y.clone()))?;
    let eager = || mlp::loss(&model, (Tensor::from_inner(x.clone()), Tensor::from_inner(y.clone())));
    let verdicts = [
        beside_eager("tiny MLP", step, &model, &(x.clone(), y.clone()), 500, eager, 0.35),
        recurrent!("LSTM", LstmConfig, [16, 128, 64, 128], first, 0.55),
        recurrent!("LSTM", LstmConfig, [1, 200, 8, 32], first, 0.55),
        // Its products alone take half of an eager step.
        recurrent!("LSTM", LstmConfig, [32, 32, 128, 256], first, 1.0),
        recurrent!("BiLSTM", BiLstmConfig, [8, 64, 32, 64], first, 0.55),
        recurrent!("GRU", GruConfig, [16, 128, 64, 128], whole, 0.55),
        recurrent!("RNN", RnnConfig, [16, 128, 64, 128], first, 0.55),
    ];
    Ok(verdicts.iter().all(|&holds| holds))
}

fn beside_eager<S: StepSource<Batch: Group<Backend = Flex>>>(
    name: &str,
    mut step: CompiledStep<S>,
    model: &impl Module<Training>,
    batch: &S::Batch,
    calls: usize,
    eager: impl Fn() -> Tensor<Training, 1>,
    limit: f64,
) -> bool {
    let mut compiled = || drop(black_box(step.run(model, batch).expect("the batch is the example")));
    compiled();
    let [compiled, eager] = race(calls, [&mut compiled, &mut || drop(black_box(eager().backward()))]);
    println!("{name}: compiled {:.1} µs, eager {:.1} µs", compiled * 1e6, eager * 1e6);
    verdict("  compiled / eager", compiled / eager, 0.0..=limit)
}

/// The transformer of the workloads with `times` its layers, a batch, and a maker of its compiled step.
fn transformer(times: usize) -> (Transformer<Training>, Tokens<Flex>, impl Fn() -> TransformerStep) {
    let Some(Spec::Transformer { batch, seq, width, layers, vocab }) =
        Workload::named("transformer").map(|workload| workload.spec)
    else {
        unreachable!("the workload is a transformer")
    };
    let tokens = move || (labels(batch * seq, vocab).reshape([batch, seq]), labels(batch * seq, vocab - 1));
    let compiled = move || {
        let twin = transformer::task::<Tracing>(batch, seq, width, times * layers, vocab);
        let loss =
            move |module: &Transformer<Tracing>, tokens: Tokens<Tracing>| (twin.loss_of)(module, &tokens.inputs());
        compile(twin.module, Box::new(loss) as Loss, &tokens()).expect("it can be traced")
    };
    (transformer::task(batch, seq, width, times * layers, vocab).module, tokens(), compiled)
}

/// From the twin to a plan, with and without a budget.
pub fn compiling() -> Result<bool, Error> {
    let fastest = |work: &mut dyn FnMut()| {
        let once = |_| {
            let start = Instant::now();
            work();
            start.elapsed().as_secs_f64()
        };
        (0..5).map(once).fold(f64::INFINITY, f64::min)
    };
    let [short, long] = [1, 10].map(|times| {
        let (model, batch, compiled) = transformer(times);
        let whole = compiled().plan(&model, &batch).expect("it has no budget").peak_bytes();
        [usize::MAX, whole / 4]
            .map(|budget| fastest(&mut || _ = black_box(compiled().budget(budget).plan(&model, &batch).is_ok())))
    });
    let (model, batch, compiled) = transformer(1);
    let mut step = compiled();
    let step = fastest(&mut || _ = black_box(step.run(&model, &batch).is_ok()));
    let mut all_hold = true;
    for (kind, name) in ["the transformer", "the same at a quarter of its memory"].iter().enumerate() {
        println!(
            "compiling {name}: {:.1} ms, and {:.1} ms for ten times the layers",
            short[kind] * 1e3,
            long[kind] * 1e3
        );
        all_hold &= verdict("  in steps", short[kind] / step, 0.0..=3.0);
        all_hold &= verdict("  long / short", long[kind] / short[kind], 0.0..=15.0);
    }
    Ok(all_hold)
}

pub fn budget() -> Result<bool, Error> {
    let (model, batch, compiled) = transformer(1);
    let mut free = compiled();
    let mut tight = compiled().budget(free.plan(&model, &batch)?.peak_bytes() / 4);
    println!("the transformer: {}\nat a quarter: {}", free.plan(&model, &batch)?, tight.plan(&model, &batch)?);
    let run = |step: &mut TransformerStep| step.run(&model, &batch).expect("it fits");
    let [slow, fast] = race(1, [&mut || drop(run(&mut tight)), &mut || drop(run(&mut free))]);
    let mut all_hold = verdict("  time at a quarter / without a budget", slow / fast, 0.0..=1.25);

    meter::start_counting();
    let promises = [free.plan(&model, &batch)?.peak_bytes(), tight.plan(&model, &batch)?.peak_bytes()];
    for promise in promises {
        let mut step = compiled().budget(promise);
        step.plan(&model, &batch)?;
        // The step is dropped in there, so that its arena counts.
        let measured = meter::transient_peak(move || run(&mut step));
        all_hold &= verdict("  allocator / promise", measured as f64 / promise as f64, 0.95..=1.05);
    }
    Ok(all_hold)
}
