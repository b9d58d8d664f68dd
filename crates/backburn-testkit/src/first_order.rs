//! Holds an op's value and gradients in `f64` against what is expected, in every circumstance that a rule can meet.

use crate::array::Array;
use crate::context::{Context, attempt};
use crate::differences::{Accuracy, Jacobian};
use crate::strategy::Mode;
use crate::subject::{Cotangent, Layout, Outcome, Pass, Subject};

/// An op on one backend at one point.
pub(crate) struct Trial<'a> {
    pub subject: &'a dyn Subject,
    pub names: &'a [&'static str],
    pub point: &'a [Array],
    /// Whether the value may differ from the inner backend's by rounding.
    pub own_formula: bool,
}

impl Trial<'_> {
    /// Compares with finite differences on the plain backend.
    pub fn against_differences(&self, accuracy: Accuracy) {
        let plain = |point: &[Array]| self.subject.plain(point, Layout::Contiguous);
        let value = plain(self.point);
        let jacobian = Jacobian::estimate(&plain, self.point, accuracy);
        let expected = |cotangent: Cotangent| jacobian.pull_back(&cotangent.weights(&value.shape));

        self.in_every_circumstance(Cotangent::Uneven, &expected(Cotangent::Uneven), accuracy.tolerance);
        // An empty output has no layout to speak of.
        if !value.values.is_empty() {
            for cotangent in [Cotangent::Ones, Cotangent::Transposed, Cotangent::Window] {
                self.in_every_mode(&Pass::full(self.point.len(), cotangent), &expected(cotangent), accuracy.tolerance);
            }
        }
    }

    /// Tries every subset of tracked inputs, then transposed inputs if the plain backend gets those right.
    pub fn in_every_circumstance(&self, cotangent: Cotangent, expected: &[Array], tolerance: f64) {
        let count = self.point.len();
        let full = Pass::full(count, cotangent);
        for subset in (0..1 << count).rev() {
            let tracked = (0..count).map(|input| subset >> input & 1 == 1).collect();
            self.in_every_mode(&Pass { tracked, ..full.clone() }, expected, tolerance);
        }

        let value = self.subject.plain(self.point, Layout::Contiguous);
        let transposed = attempt(|| self.subject.plain(self.point, Layout::Transposed));
        if transposed.is_some_and(|transposed| transposed.is_close(&value, tolerance)) {
            self.in_every_mode(&Pass { layout: Layout::Transposed, ..full }, expected, tolerance);
        }
    }

    fn in_every_mode(&self, pass: &Pass, expected: &[Array], tolerance: f64) {
        let kept = self.once(pass, expected, tolerance);
        for mode in [Mode::Balanced, Mode::RecomputeAll] {
            let _context = Context(format!("in mode {mode:?}, with {pass:?}"));
            let outcome = mode.run(|| self.subject.differentiate(self.point, pass));
            assert_eq!(outcome, kept, "recomputation changed the result");
        }
    }

    /// Runs one pass that keeps every value, and checks all that came out.
    pub fn once(&self, pass: &Pass, expected: &[Array], tolerance: f64) -> Outcome {
        let _context = Context(format!("with {pass:?}"));
        let plain = self.subject.plain(self.point, pass.layout);
        let outcome = Mode::Keep.run(|| self.subject.differentiate(self.point, pass));
        if self.own_formula {
            assert_eq!(outcome.value.dtype, plain.dtype, "the value has another dtype than the inner backend's");
            outcome.value.assert_close(&plain, tolerance, "the value");
        } else {
            assert_eq!(outcome.value, plain, "the value differs from the inner backend's");
        }

        for (input, name) in self.names.iter().enumerate() {
            match (pass.tracked[input], &outcome.gradients[input]) {
                (false, None) => {}
                (false, Some(_)) => panic!("`{name}` is not tracked but got a gradient"),
                (true, None) => panic!("`{name}` is tracked but got no gradient"),
                (true, Some(gradient)) => {
                    assert_eq!(gradient.dtype, self.point[input].dtype, "the gradient of `{name}` has another dtype");
                    gradient.assert_close(&expected[input], tolerance, &format!("the gradient of `{name}`"));
                }
            }
        }
        outcome
    }
}
