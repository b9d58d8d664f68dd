//! The conformance suite on burn-wgpu. `cargo xtask gpu` runs all of it, with fusion and autotuning.

use super::Unfused;
use crate::conformance::assert_passed;
use backburn_conformance::Suite;

#[test]
fn wgpu_conforms() {
    assert_passed(Suite::brief().run::<Unfused>(&Default::default()));
}
