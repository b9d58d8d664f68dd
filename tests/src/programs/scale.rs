//! Nothing recurses over a program.

use super::*;
use crate::support::assert_close;
use std::thread;

/// A recursion would overflow this stack, and abort the test binary, within a few thousand ops.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_million_ops_are_built_inferred_evaluated_stored_loaded_and_dropped() {
    on_a_small_stack(|| {
        let program = function(1, |x| (0..1_000_000).fold(x, |x, _| x + 1.0));
        assert_eq!(program.infer(&[]).unwrap().flops(), 1_000_000);
        let loaded = Program::from_json(program.to_json().unwrap()).unwrap();
        assert_close(vector(&loaded, x_is([2.0]), "y"), &[1_000_002.0]);
    });
}

#[test]
fn a_long_program_goes_through_every_transform_and_picture() {
    on_a_small_stack(|| {
        let program = function(1, |x| (0..10_000).fold(x, |x, _| (x + 1.0).abs())).gradient(&["y"], &["x"]).unwrap();
        let program = program.deduplicated().folded::<Flex>(&Default::default()).pruned(&["grad"]).unwrap();
        assert_close(vector(&program, x_is([2.0]), "grad.x"), &[1.0]);
        let batched = program.batched(2, &["x"]).unwrap();
        assert!(
            [batched.to_string(), batched.dot().to_string(), batched.html().to_string()]
                .iter()
                .all(|text| text.contains("%39999"))
        );
    });
}
