//! The ops of linear algebra. A decorator or a trace takes them as they are, and all else runs them on the host.

#[cfg(feature = "linalg")]
mod factored;

use super::Runtime;
use super::prelude::*;
use crate::ops::machine::{Arity, Outputs};

/// The elements of a float in row-major order.
#[expect(missing_docs, reason = "each variant is named after its type")]
pub enum HostFloats {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

macro_rules! kernels {
    ($($op:ident)+) => {
        $(impl<K: Runtime> Kernel<$op> for K {
            fn call(op: &$op, args: Args<$op, Concrete<K>>) -> Outputs<$op, Concrete<K>> {
                <$op as Signature>::Outputs::collect(K::run_matrix_op(op.clone().into(), args.into()).into_iter())
            }
        })+

        impl Op {
            /// Like [`run`](Self::run) for an op of linear algebra. It compiles no other.
            pub fn run_on_matrices<M: Machine>(&self, args: Vec<Val<M>>) -> Vec<Val<M>> {
                match self {
                    $(Self::$op(op) => op.apply(args.into_iter()).into(),)+
                    other => unreachable!("`{}` is no op of linear algebra", other.name()),
                }
            }
        }
    };
}

crate::each_matrix_op!(kernels);

/// Runs an op of linear algebra on the host. It waits for the device.
///
/// # Panics
///
/// If a matrix has no such result, or the backend differentiates by a means that is not ours.
pub fn on_host<K: Kernels>(op: &Op, args: Vec<Concrete<K>>) -> Vec<Concrete<K>> {
    let (name, remedy) = (op.name(), "Use `backburn::Autodiff`");
    assert!(!K::takes_derivatives(&args[0].device()), "{name}: this backend's autodiff cannot record it. {remedy}");
    match (op, &args[..]) {
        (Op::LogDet(_), [_, factors]) => {
            let shape = factors.shape();
            [factors.clone().narrow(shape.last_dim(), shape[shape.last_dim()] - 1, 1)].into()
        }
        #[cfg(feature = "linalg")]
        _ if args[0].dtype() == DType::F64 => factored::run(op, args, |_| None, HostFloats::F64),
        #[cfg(feature = "linalg")]
        _ => factored::run(op, args, K::floats, HostFloats::F32),
        #[cfg(not(feature = "linalg"))]
        _ => panic!("{name}: this program has linear algebra. Turn on the feature `linalg`"),
    }
}
