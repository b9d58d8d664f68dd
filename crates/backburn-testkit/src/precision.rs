//! Holds gradients in a narrow dtype against those in `f64`, and checks that they keep that dtype.

use burn_backend::DType;

use crate::array::Array;
use crate::context::{Context, attempt};
use crate::first_order::Trial;
use crate::subject::{Cotangent, Layout, Pass, Subject};

/// A trial's point rounded to a narrow dtype, and what `f64` makes of that same point.
pub(crate) struct Narrowed<'a> {
    trial: &'a Trial<'a>,
    reference: &'a dyn Subject,
    dtype: DType,
    narrow: Vec<Array>,
    wide: Vec<Array>,
}

impl<'a> Narrowed<'a> {
    pub fn new(trial: &'a Trial<'a>, reference: &'a dyn Subject, dtype: DType) -> Self {
        let narrow: Vec<_> = trial.point.iter().map(|input| input.cast(dtype)).collect();
        let wide = narrow.iter().map(|input| input.cast(DType::F64)).collect();
        Self { trial, reference, dtype, narrow, wide }
    }

    /// Whether the plain backend computes the op in this dtype, and roughly right. Only then must backward work.
    pub fn forward_works(&self) -> bool {
        attempt(|| self.assert_forward_works()).is_some()
    }

    pub fn assert_forward_works(&self) {
        let expected = self.reference.plain(&self.wide, Layout::Contiguous);
        let value = self.trial.subject.plain(&self.narrow, Layout::Contiguous);
        value.assert_close(&expected, self.tolerance(), "the plain backend's own value");
    }

    /// Runs one pass with every input tracked.
    pub fn check(&self) {
        let _context = Context(format!("in {:?}", self.dtype));
        let pass = Pass::full(self.narrow.len(), Cotangent::Uneven);
        let expected = self.reference.differentiate(&self.wide, &pass).gradients;
        let expected: Vec<_> = expected.into_iter().map(|gradient| gradient.expect("every input is tracked")).collect();
        Trial { point: &self.narrow, ..*self.trial }.once(&pass, &expected, self.tolerance());
    }

    fn tolerance(&self) -> f64 {
        match self.dtype {
            DType::BF16 => 0.12,
            DType::F16 => 0.02,
            // A GPU approximates functions such as `asin` to about three digits.
            _ => 2e-3,
        }
    }
}
