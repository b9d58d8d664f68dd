//! From a function on Burn's capture device to a program.
//!
//! Burn sends ops on integers past any decorator, so only that device sees all of a function. It records Burn's own
//! ops, among which go our [notes](notes). Afterwards Burn's interpreter replays the record on [`Trace`].

mod methods;
mod notes;
mod trace;

use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;
use core::panic::AssertUnwindSafe;
use std::panic;

use backburn_core::ops::machine::Signature;
use backburn_core::ops::{CustomRule, RuleSource};
use backburn_core::program::{Builder, Program, ProgramError, Symbol, tracing};
use backburn_core::scope;
use burn_capture::{CaptureDevice, CapturedGraph};
use burn_ir::{BaseOperationIr, CustomOpIr, HandleKind, OperationIr, TensorIr};
use burn_router::TensorInterpreter;
use notes::Note;
pub use notes::{Captured, feed, output};
pub(crate) use notes::{note_hook, write};
use trace::{Trace, TracedTensor};

use crate::runtime::convert;

/// The program from the [`feed`]s that `work` makes on `device` to its [`output`]s.
///
/// Burn tells of `detach` only with autodiff, so without that the program refuses derivatives.
pub fn capture(device: CaptureDevice, has_autodiff: bool, work: impl FnOnce()) -> Result<Program, ProgramError> {
    let mut graph = None;
    // Like the other transforms, it records inside `no_grad` too. Every gradient of the program would be zero.
    scope::recording(|| tracing::tracing(|| graph = Some(record(device, work))))?;
    let (graph, mut builder) = (graph.expect("the function has returned"), Builder::default());
    tracing::tracing(|| replay(device, graph, &mut builder))?.annotate(&mut builder);
    for (_, output) in builder.outputs.iter_mut().filter(|(_, output)| !has_autodiff && output.dtype().is_float()) {
        *output = CustomRule(RuleSource::Inference).of([output.clone()].into());
    }
    builder.assemble()
}

fn record(device: CaptureDevice, work: impl FnOnce()) -> CapturedGraph {
    let recorded = device.capture_scope(|scope| {
        tracing::on_first_pass(move || notes::note_pass(&device));
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
            refusal(&*payload).map_or_else(|| panic::resume_unwind(payload), |error| tracing::refuse(error));
        }
        // The notes say what the ends are.
        scope.complete([], [])
    });
    recorded.unwrap_or_else(|error| tracing::refuse(ProgramError::unfed(error)))
}

/// What a trace cannot do, if that is why Burn has panicked.
fn refusal(payload: &(dyn Any + Send)) -> Option<ProgramError> {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied())?;
    if text.contains("has no concrete value") {
        Some(ProgramError::host_read("computed in the trace"))
    } else if text.contains("to a capture device with autodiff") || text.contains("from a capture device") {
        let remedy = "With autodiff, Burn 0.22 moves no traced tensor. Leave the call out. A `BatchNorm` makes it when \
                      it trains a second time in one trace: join the batches, or trace each by itself";
        Some(ProgramError::unsupported("to_device", remedy))
    } else if text == "not implemented" {
        Some(ProgramError::unsupported("what is not implemented", "Burn's capture device cannot quantize"))
    } else if text.contains("Backend not supported for custom op") {
        Some(ProgramError::unsupported("a backend extension", "For Burn's own, turn on its feature `capture`"))
    } else if text.contains("Capture tensors do not support autodiff") {
        let remedy = "In a trace on Burn 0.22, use `loss.pass().run()` and `grads.get(&x)` in place of `backward` and \
                      `grad`, and `stop_gradient` in place of `inner` and `autodiff`. Update a running state \
                      from a tensor with autodiff";
        Some(ProgramError::unsupported("backward", remedy))
    } else if ["same backend", "wrong backend", "same device"].iter().any(|words| text.contains(words)) {
        Some(ProgramError::unfed("of another device"))
    } else {
        None
    }
}

fn replay(device: CaptureDevice, CapturedGraph { graph, values }: CapturedGraph, builder: &mut Builder) {
    let mut interpreter = TensorInterpreter::<Trace>::new(device);
    values.into_iter().for_each(|(id, data)| interpreter.register_tensor_data_id(id, data));
    for operation in graph.operations {
        let mut symbol = |input: &TensorIr| interpreter.get_tensor_handle(input).symbol;
        let (results, symbols) = match operation {
            OperationIr::Custom(custom) => {
                let symbols = follow(&custom, custom.inputs.iter().map(symbol).collect(), &device, builder);
                (custom.outputs, symbols)
            }
            // Burn records these, and its interpreter panics on them.
            OperationIr::BaseInt(BaseOperationIr::Cast(cast)) => {
                let symbol = trace::Writer::cast(symbol(&cast.input), convert::our_dtype(cast.out.dtype));
                ([cast.out].into(), [symbol].into())
            }
            other => {
                interpreter.register_op(other);
                continue;
            }
        };
        for (result, symbol) in results.into_iter().zip(symbols) {
            // A handle of ours is the same for all kinds.
            let tensor = HandleKind::Float(TracedTensor { symbol, dtype: result.dtype });
            interpreter.register_tensor_to_device(result.id, tensor);
        }
    }
}

/// Does what a note says, and gives its results.
fn follow(
    custom: &CustomOpIr,
    mut operands: Vec<Symbol>,
    device: &CaptureDevice,
    builder: &mut Builder,
) -> Vec<Symbol> {
    match Note::read(custom) {
        Some(Note::Op(op)) => return Symbol::all_from(op, operands, None).into_vec(),
        Some(Note::Feed(name)) => {
            let feed =
                trace::Writer::placeholder(trace::like(&custom.outputs[0].shape, custom.outputs[0].dtype), device);
            // Burn does not tell whether the function has read a shape.
            tracing::note_read(&feed);
            builder.feeds.push((name, feed.clone()));
            return [feed].into();
        }
        Some(Note::Output(name)) => builder.outputs.push((name, operands.remove(0))),
        Some(Note::Hook) => tracing::note_hook(&operands[0]),
        Some(Note::Pass) => tracing::note_pass(),
        None => tracing::refuse(ProgramError::unsupported("a backend extension", "Write it with tensor ops")),
    }
    Vec::new()
}
