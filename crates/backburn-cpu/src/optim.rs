//! Optimizers that update a weight and its state in one pass.

use std::ptr;

use crate::reader::Reader;
use crate::simd::Isa;
use crate::stream::BLOCK;
use crate::threads::{self, PASS};
use crate::view::same;
use crate::{Element, View};

/// One step of Adam with decoupled weight decay.
#[derive(Clone, Copy, Debug)]
pub struct AdamW {
    /// The learning rate.
    pub rate: f32,
    /// What the weight is multiplied by first.
    pub retention: f32,
    /// The share of each moment that stays.
    pub betas: [f32; 2],
    /// What each moment is divided by, to undo its start at zero.
    pub corrections: [f32; 2],
    /// What is added to the root of the second moment.
    pub epsilon: f32,
}

impl AdamW {
    /// Of `(grad, weight, first moment, second moment)`: updates the last three, which must be spare.
    pub fn step(self, operands: &mut [View]) -> Option<()> {
        // SAFETY: `update` gives three arrays to change, and a gradient, all of `len` floats.
        update(operands, 3, &|grad, state, len| unsafe { dispatch!(|isa| self.run(isa, grad, state, len)) })
    }

    #[inline(always)]
    unsafe fn run<S: Isa>(self, isa: S, grad: *const f32, [weight, first, second]: State, len: usize) {
        let ([first_beta, second_beta], step) = (self.betas, -self.rate / self.corrections[0]);
        let unbias = self.corrections[1].sqrt().recip();
        strips!(isa, len, |strip| {
            let grad = strip.load(grad);
            let mean = strip.load(first).mul_add(first_beta, grad * (1.0 - first_beta));
            let square = strip.load(second).mul_add(second_beta, grad * grad * (1.0 - second_beta));
            let direction = mean / square.sqrt().mul_add(unbias, self.epsilon);
            strip.store(first, mean);
            strip.store(second, square);
            strip.store(weight, direction.mul_add(step, strip.load(weight) * self.retention));
        });
    }
}

/// One step of gradient descent.
#[derive(Clone, Copy, Debug)]
pub struct Sgd {
    /// The learning rate.
    pub rate: f32,
    /// The share of the weight that is added to its gradient.
    pub penalty: Option<f32>,
    /// How the velocity moves, if there is one.
    pub momentum: Option<Momentum>,
}

/// How the velocity of [`Sgd`] moves.
#[derive(Clone, Copy, Debug)]
pub struct Momentum {
    /// The share of the velocity that stays.
    pub retention: f32,
    /// The share of the gradient that is added.
    pub gain: f32,
    /// Whether the step looks ahead along the velocity.
    pub nesterov: bool,
}

impl Sgd {
    /// Of `(grad, weight, velocity?)`: updates all but the first, which must be spare.
    pub fn step(self, operands: &mut [View]) -> Option<()> {
        let changed = 1 + usize::from(self.momentum.is_some());
        // SAFETY: `update` gives so many arrays to change, and a gradient, all of `len` floats.
        update(operands, changed, &|grad, state, len| unsafe { dispatch!(|isa| self.run(isa, grad, state, len)) })
    }

    #[inline(always)]
    unsafe fn run<S: Isa>(self, isa: S, grad: *const f32, [weight, velocity, _]: State, len: usize) {
        strips!(isa, len, |strip| {
            let mut step = strip.load(grad);
            if let Some(penalty) = self.penalty {
                step = strip.load(weight).mul_add(penalty, step);
            }
            if let Some(Momentum { retention, gain, nesterov }) = self.momentum {
                let moved = strip.load(velocity).mul_add(retention, step * gain);
                strip.store(velocity, moved);
                step = if nesterov { moved.mul_add(retention, step) } else { moved };
            }
            strip.store(weight, step.mul_add(-self.rate, strip.load(weight)));
        });
    }
}

/// The weight and what the optimizer keeps for it.
type State = [*mut f32; 3];

/// Calls `kernel` on each block of the gradient, which is the first operand, and of the `changed` ones after it.
fn update(operands: &mut [View], changed: usize, kernel: &(dyn Fn(*const f32, State, usize) + Sync)) -> Option<()> {
    let (grad, state) = operands.split_first()?;
    let fits = |view: &View| view.is_spare && view.element == Element::F32 && same(view.shape, grad.shape);
    if grad.element != Element::F32 || state.len() != changed || !state.iter().all(fits) {
        return None;
    }
    threads::split(grad.count.div_ceil(BLOCK), grad.count.saturating_mul(changed * PASS), &|blocks| {
        let mut reader = Reader::new(grad, grad.shape, blocks.start * BLOCK);
        for start in blocks.map(|block| block * BLOCK) {
            let at =
                |place| state.get(place).map_or(ptr::null_mut(), |view: &View| view.first.cast_mut().cast::<f32>());
            let len = BLOCK.min(grad.count - start);
            kernel(reader.next(len), [0, 1, 2].map(|place| at(place).wrapping_add(start)), len);
        }
    });
    Some(())
}
