//! The workloads as compiled steps, as a worker of `cargo xtask bench`. Their data is a batch, and no constant.

use std::env;
use std::hint::black_box;
use std::process::ExitCode;

use backburn::program::Stored;
use backburn::{Autodiff, CompiledStep, FusedAdamW, InitFused, Program, Trace, compile};
use backburn_harness::arrays::Array;
use backburn_harness::serve::{self, Subject};
use backburn_workloads::batch::Input;
use backburn_workloads::models::transformer::{self, Transformer};
use backburn_workloads::models::{Spec, Use, Workload, with_task, workloads};
use backburn_workloads::parts::{Task, renew};
use backburn_workloads::trainer::result;
use backburn_workloads::{Inner, LEARNING_RATE};
use burn::module::Module;
use burn::optim::AdamWConfig;
use burn::optim::adaptor::OptimizerAdaptor;
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::ops::{FloatTensorOps, IntTensorOps};
use burn::tensor::{Int, Tensor, TensorMetadata};

type Training = Autodiff<Inner>;
type Tracing = Autodiff<Trace<Inner>>;

/// The floats and the integers of a batch of any workload, as vectors.
type Flat<B> = (Vec<Tensor<B, 1>>, Vec<Tensor<B, 1, Int>>);

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let Some(name) = args.next() else {
        return serve::list(workloads().iter().map(|workload| workload.name));
    };
    let (Some(Workload { spec, threads, has_optimizer, .. }), flag) = (Workload::named(&name), args.next()) else {
        return serve::refuse("WORKLOAD [--launches], the last on wgpu alone");
    };
    #[cfg(feature = "wgpu")]
    flag.inspect(|_| backburn_workloads::launches::listen());
    #[cfg(not(feature = "wgpu"))]
    drop(flag);
    serve::serve(&|| if has_optimizer { optimizing(spec) } else { with_task(spec, Compile(spec)) }, threads)
}

/// Makes the program of a twin, for this batch.
struct TraceOn<'a>(&'a Flat<Inner>);

impl Use<Tracing> for TraceOn<'_> {
    type Output = Program;

    fn of<M: Module<Tracing> + 'static>(self, Task { inputs, module, loss_of, .. }: Task<Tracing, M>) -> Program {
        let loss = |twin: &M, (floats, ints): Flat<Tracing>| {
            let (mut floats, mut ints) = (floats.into_iter().map(|x| x.into_primitive().tensor()), ints.into_iter());
            let shaped = |like: &Input<Tracing>| match like {
                Input::Float(like) => Some(Input::Float(Tracing::float_reshape(floats.next()?, like.shape()))),
                Input::Int(like) => Some(Input::Int(Tracing::int_reshape(ints.next()?.into_primitive(), like.shape()))),
            };
            loss_of(twin, &Vec::from_iter(inputs.iter().filter_map(shaped)))
        };
        compile(module, loss, self.0).expect("a workload can be traced").program()
    }
}

struct Compile(Spec);

impl Use<Training> for Compile {
    type Output = Box<dyn Subject>;

    fn of<M: Module<Training> + 'static>(self, task: Task<Training, M>) -> Self::Output {
        Box::new(Compiled::new(self.0, task))
    }
}

struct Compiled<M> {
    module: Option<M>,
    batch: Flat<Inner>,
    step: CompiledStep<Stored<Flat<Inner>>>,
}

impl<M: Module<Training>> Compiled<M> {
    fn new(spec: Spec, task: Task<Training, M>) -> Self {
        let (mut module, mut batch) = (Some(task.module), Flat::default());
        // It initialises the lazy parameters, before the twin seeds the generator again.
        renew(&mut module);
        for input in task.inputs {
            match input {
                Input::Float(x) => batch.0.push(Input::flat_floats(x.primitive)),
                Input::Int(x) => batch.1.push(Input::flat_ints(x)),
            }
        }
        let step = with_task(spec, TraceOn(&batch)).compile().expect("it has a loss");
        Self { module, batch, step }
    }
}

impl<M: Module<Training>> Subject for Compiled<M> {
    /// It does all that the eager worker does around its step.
    fn step(&mut self, read: bool) -> Vec<Array> {
        let leaves = renew(&mut self.module);
        let (loss, mut all) =
            self.step.run(self.module.as_ref().expect("it is put back"), &self.batch).expect("it runs");
        let gradients: Vec<_> = leaves.iter().filter_map(|leaf| Training::grad_remove(leaf, &mut all)).collect();
        let loss = result::<Inner>(loss.into_primitive().tensor());
        Inner::sync(&Default::default()).expect("the device works");
        [loss].into_iter().chain(black_box(gradients).into_iter().filter(|_| read).map(result::<Inner>)).collect()
    }

    #[cfg(feature = "wgpu")]
    fn launches(&mut self) -> Option<serve::Launches> {
        // The first run also computes the constants.
        self.step(false);
        backburn_workloads::launches::count(|| drop(self.step(false)))
    }
}

type Model = Transformer<Training>;

struct Optimizing(Compiled<Model>, OptimizerAdaptor<FusedAdamW, Model, Training>);

fn optimizing(spec: Spec) -> Box<dyn Subject> {
    let Spec::Transformer { batch, seq, width, layers, vocab } = spec else {
        unreachable!("only the transformer is measured with an optimizer")
    };
    Inner::seed(&Default::default(), 1);
    let compiled = Compiled::new(spec, transformer::task(batch, seq, width, layers, vocab));
    Box::new(Optimizing(compiled, AdamWConfig::new().init_fused()))
}

impl Subject for Optimizing {
    fn step(&mut self, read: bool) -> Vec<Array> {
        let Self(compiled, optimizer) = self;
        if read {
            return compiled.step(true);
        }
        let module = compiled.module.as_mut().expect("it is put back");
        let loss = compiled.step.update(optimizer, LEARNING_RATE, module, &compiled.batch).expect("it runs");
        vec![result::<Inner>(loss.into_primitive().tensor())]
    }
}
