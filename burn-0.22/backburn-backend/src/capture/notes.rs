//! What a program needs and Burn's record lacks, as custom ops of that record, so that each keeps its place in it.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::any::Any;

use backburn_core::meta::Meta;
use backburn_core::ops::*;
use burn_backend::{Backend, DType, Shape};
use burn_capture::{CaptureChannel, CaptureClient, CaptureDevice};
use burn_ir::{CustomOpIr, OperationIr, ScalarIr, TensorIr};
use burn_router::{RouterClient, RouterTensor, get_client};

use crate::runtime::{Concrete, Value, convert};

/// A tensor of any kind on a capture device.
pub type Captured = RouterTensor<CaptureClient>;

pub(super) enum Note {
    Feed(String),
    Output(String),
    /// A hook replaces the gradient of the operand.
    Hook,
    /// The first backward pass begins.
    Pass,
    /// An op that the record has no word for.
    Op(Op),
}

const RULE_SOURCES: [RuleSource; 3] = [RuleSource::CustomOp, RuleSource::Hook, RuleSource::Inference];

impl Note {
    /// Its name and its numbers in the record.
    fn spelled(&self) -> (String, Vec<usize>) {
        let (name, numbers) = match self {
            Self::Feed(name) => return (format!("feed {name}"), vec![]),
            Self::Output(name) => return (format!("output {name}"), vec![]),
            Self::Hook => ("hook", vec![]),
            Self::Pass => ("pass", vec![]),
            Self::Op(Op::StopGradient(_)) => ("stop_gradient", vec![]),
            Self::Op(Op::CustomRule(CustomRule(source))) => {
                ("custom_rule", Vec::from_iter(RULE_SOURCES.iter().position(|known| known == source)))
            }
            Self::Op(Op::PowInt(_)) => ("powi", vec![]),
            Self::Op(Op::CtcLoss(op)) => ("ctc_loss", vec![op.blank]),
            Self::Op(Op::Rfft(op)) => ("rfft", vec![op.dim, op.len]),
            Self::Op(Op::Irfft(op)) => ("irfft", vec![op.dim, op.len]),
            Self::Op(Op::SolveTriangular(op)) => ("solve_triangular", vec![op.upper.into(), op.transposed.into()]),
            Self::Op(Op::Solve(op)) => ("solve", vec![op.transposed.into()]),
            Self::Op(
                op @ (Op::Cholesky(_) | Op::CholeskyGrad(_) | Op::Lu(_) | Op::LogDet(_) | Op::Eigh(_) | Op::Svd(_)),
            ) => (op.name(), vec![]),
            Self::Op(other) => unreachable!("Burn's record has a word for `{}`", other.name()),
        };
        (name.into(), numbers)
    }

    /// The inverse of [`spelled`](Self::spelled). It also reads the transforms of burn-signal.
    pub fn read(custom: &CustomOpIr) -> Option<Self> {
        let number = |scalar: &ScalarIr| if let ScalarIr::UInt(number) = scalar { *number as usize } else { 0 };
        let numbers: Vec<_> = custom.scalars.iter().map(number).collect();
        let (kind, name) = custom.id.split_once(' ').unwrap_or((&custom.id, ""));
        Some(Self::Op(match (kind, &numbers[..]) {
            ("feed", []) => return Some(Self::Feed(name.into())),
            ("output", []) => return Some(Self::Output(name.into())),
            ("hook", []) => return Some(Self::Hook),
            ("pass", []) => return Some(Self::Pass),
            ("stop_gradient", []) => StopGradient.into(),
            ("custom_rule", &[source]) => CustomRule(*RULE_SOURCES.get(source)?).into(),
            ("powi", []) => PowInt.into(),
            ("ctc_loss", &[blank]) => CtcLoss { blank }.into(),
            ("solve_triangular", &[upper, transposed]) => {
                SolveTriangular { upper: upper > 0, transposed: transposed > 0 }.into()
            }
            ("solve", &[transposed]) => Solve { transposed: transposed > 0 }.into(),
            ("cholesky", []) => Cholesky.into(),
            ("cholesky_grad", []) => CholeskyGrad.into(),
            ("lu", []) => Lu.into(),
            ("log_det", []) => LogDet.into(),
            ("eigh", []) => Eigh.into(),
            ("svd", []) => Svd.into(),
            ("signal::rfft", &[dim, _, 0]) => Rfft { dim, len: custom.inputs[0].shape[dim] }.into(),
            ("rfft", &[dim, len]) | ("signal::rfft", &[dim, _, len]) => Rfft { dim, len }.into(),
            ("irfft", &[dim, _]) | ("signal::irfft", &[dim, _, _]) => {
                Irfft { dim, len: custom.outputs[0].shape[dim] }.into()
            }
            _ => return None,
        }))
    }

    fn put(&self, client: &CaptureClient, operands: Vec<Captured>, results: Vec<(Shape, DType)>) -> Vec<Captured> {
        let (id, numbers) = self.spelled();
        let fresh = |(shape, dtype)| TensorIr::uninit(client.create_empty_handle(), shape, dtype);
        client.register(OperationIr::Custom(CustomOpIr {
            id,
            inputs: operands.into_iter().map(Captured::into_ir).collect(),
            outputs: results.into_iter().map(fresh).collect(),
            scalars: numbers.into_iter().map(|number| ScalarIr::UInt(number as u64)).collect(),
        }))
    }
}

/// A feed of the program that is being traced on `device`.
pub fn feed(name: &str, shape: Shape, dtype: DType, device: &CaptureDevice) -> Captured {
    Note::Feed(name.into()).put(&get_client::<CaptureChannel>(device), vec![], vec![(shape, dtype)]).remove(0)
}

/// Makes `tensor` an output of the program that is being traced on `device`.
pub fn output(name: &str, tensor: Captured, device: &CaptureDevice) {
    Note::Output(name.into()).put(&get_client::<CaptureChannel>(device), vec![tensor], vec![]);
}

pub(super) fn note_pass(device: &CaptureDevice) {
    Note::Pass.put(&get_client::<CaptureChannel>(device), vec![], vec![]);
}

/// On a trace, notes that a hook replaces the gradient of `float`.
pub(crate) fn note_hook(float: &dyn Any) {
    if let Some(traced) = float.downcast_ref::<Captured>() {
        Note::Hook.put(&traced.client, vec![traced.clone()], vec![]);
    }
}

/// The results of `op`, which are floats, for a backend `B` that is a trace.
pub(crate) fn write<B: Backend>(op: Op, args: Vec<Concrete<B>>) -> Vec<Concrete<B>> {
    let metas: Vec<Meta> = args.iter().map(Concrete::meta).collect();
    let results = op.infer(&metas).unwrap_or_else(|error| panic!("{}", op.complaint(&metas, error)));
    let results = results.iter().map(|meta| (convert::shape(&meta.shape), convert::exact_dtype(meta.dtype))).collect();
    let captured = |arg: Concrete<B>| if let Value::Int(ints) = arg.0 { same(*ints) } else { same(arg.float()) };
    let operands: Vec<Captured> = args.into_iter().map(captured).collect();
    let results = Note::Op(op).put(&operands[0].client.clone(), operands, results);
    results.into_iter().map(|result| Value::float(same(result))).collect()
}

/// `tensor` under the other name of its type.
fn same<From: 'static, To: 'static>(tensor: From) -> To {
    *(Box::new(tensor) as Box<dyn Any>).downcast().expect("the tensors of a trace are captured ones")
}
