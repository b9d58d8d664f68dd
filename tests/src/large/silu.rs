//! A product of a tensor with its own sigmoid is recorded as one op.

use super::{A, check};
use crate::support::{assert_grad, leaf, varied};
use backburn::OpKind;
use backburn::prelude::*;
use backburn_testkit::alloc::measure;
use burn::tensor::activation::{sigmoid, silu};

#[test]
fn silu_is_right_to_second_order() {
    check([7], |[x]| silu(silu(x * 3.0)));
}

#[test]
fn silu_saves_only_its_input() {
    let x = varied::<A, 1>([1 << 14]).require_grad();
    let (_loss, usage) = measure(|| silu(x.clone()).sum());
    assert!(usage.live < 1 << 12, "{usage:?}");
}

#[test]
fn a_gate_that_can_still_be_seen_keeps_its_own_node() {
    let (x, other) = (leaf::<A, 1>([0.0]), leaf::<A, 1>([0.0]));
    let held = sigmoid(x.clone());
    assert_eq!((x.clone() * held.clone()).op(), Some(OpKind::Mul));
    assert_eq!((x.clone() * sigmoid(other)).op(), Some(OpKind::Mul));

    let hooked = x.clone() * sigmoid(x.clone()).hook(|grad| grad + 4.0);
    assert_grad(&x, &hooked.backward(), &[0.5 + 4.0 * 0.25]);
}
