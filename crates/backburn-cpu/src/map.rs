//! Functions of each element alone, with broadcasting.

use crate::reader::Reader;
use crate::simd::{Isa, Lanes, Strip};
use crate::stream::{BLOCK, Block, Cut, Stream};
use crate::threads::PASS;
use crate::view::{Shape, common_element, same};
use crate::{Element, Output, View};

macro_rules! functions {
    ($($passes:literal: { $($(#[$doc:meta])+ $name:ident $([$number:ident])? ($($operand:ident),+) => $body:expr;)+ })+) => {
        /// A function of one element of each operand.
        #[derive(Clone, Copy, Debug)]
        pub enum Function {
            $($($(#[$doc])+ $name $((functions!(@type $number)))?,)+)+
        }

        impl Function {
            /// The number of its operands, and its work for each element.
            #[inline]
            pub(crate) fn needs(self) -> (usize, usize) {
                match self {
                    $($(Self::$name { .. } => ([$(stringify!($operand)),+].len(), $passes * PASS),)+)+
                }
            }

            /// # Safety
            ///
            /// The block is valid in each of the rows, and has as many operands as the function.
            pub(crate) unsafe fn run(self, block: &Block, rows: &Rows) {
                match self {
                    $($(Self::$name $(($number))? => {
                        dispatch!(|isa| each(isa, *block, *rows, #[inline(always)] |[$($operand),+]| $body))
                    })+)+
                }
            }
        }
    };
    (@type $number:ident) => { f32 };
}

functions! {
    1: {
        /// `x`
        Identity(x) => x;
        /// One where `a = b`, and zero elsewhere.
        Equal(a, b) => a.equals(b).select(1.0, 0.0);
        /// One where `a < b`, and zero elsewhere.
        Below(a, b) => a.below(b).select(1.0, 0.0);
        /// One where `a ≤ b`, and zero elsewhere.
        AtMost(a, b) => a.at_most(b).select(1.0, 0.0);
        /// `a + b`
        Add(a, b) => a + b;
        /// `a - b`
        Sub(a, b) => a - b;
        /// `a * b`
        Mul(a, b) => a * b;
        /// `a / b`
        Div(a, b) => a / b;
        /// `x + c`
        AddScalar[c](x) => x + c;
        /// `x * c`
        MulScalar[c](x) => x * c;
        /// `x / c`
        DivScalar[c](x) => x / c;
        /// `-x`
        Neg(x) => -x;
        /// `|x|`
        Abs(x) => x.abs();
        /// `x²`
        Square(x) => x * x;
        /// `x³`
        Cube(x) => x * x * x;
        /// `1 / x`
        Recip(x) => 1.0 / x;
        /// The square root.
        Sqrt(x) => x.sqrt();
        /// Of `(x, mask)`: `c` where the mask is set, and `x` elsewhere.
        Fill[c](x, mask) => mask.equals(0.0).select(x, c);
        /// Of `(x, mask, other)`: `other` where the mask is set, and `x` elsewhere.
        Where(x, mask, other) => mask.equals(0.0).select(x, other);
        /// `max(x, 0)`
        Relu(x) => x.at_most(0.0).select(0.0, x);
        /// `max(x, 0)`, and zero for NaN.
        ReluDroppingNans(x) => x.above(0.0).select(x, 0.0);
        /// Of `(y, delta)`: zero where `y` is at most zero, and `delta` elsewhere.
        ReluGrad(y, delta) => y.at_most(0.0).select(0.0, delta);
        /// `c x` where `x` is negative, and `x` elsewhere.
        LeakyRelu[c](x) => x.below(0.0).select(x * c, x);
        /// Of `(y, delta)`: `delta` times the derivative of the sigmoid where its value is `y`.
        SigmoidGrad(y, delta) => delta * y * (1.0 - y);
        /// Of `(y, delta)`: `delta` times the derivative of `tanh` where its value is `y`.
        TanhGrad(y, delta) => delta * (1.0 - y * y);
    }
    3: {
        /// `e^x`
        Exp(x) => x.exp();
        /// The natural logarithm.
        Log(x) => x.log();
        /// `log(1 + x)`
        Log1p(x) => x.log1p();
        /// The sine.
        Sin(x) => x.sin();
        /// The cosine.
        Cos(x) => x.cos();
        /// The hyperbolic tangent.
        Tanh(x) => x.tanh();
        /// The error function.
        Erf(x) => x.erf();
        /// `1 / (1 + e^-x)`
        Sigmoid(x) => x.sigmoid();
        /// The logarithm of the sigmoid.
        LogSigmoid(x) => x.log_sigmoid();
        /// Of `(x, delta)`: `delta` times the derivative of `x sigmoid(x)`.
        SiluGrad(x, delta) => {
            let gate = x.sigmoid();
            delta * (x * gate * (1.0 - gate) + gate)
        };
        /// `x Φ(x)`, with the exact normal distribution function.
        Gelu(x) => x * x.normal().0;
        /// Of `(x, delta)`: `delta` times the derivative of GELU.
        GeluGrad(x, delta) => {
            let (cumulative, density) = x.normal();
            delta * x.mul_add(density, cumulative)
        };
    }
}

impl Function {
    /// The time that it takes for each element, in the floating-point operations that a product does meanwhile.
    pub fn work(self) -> usize {
        self.needs().1 / 3
    }

    /// The function of `operands`, which have one rank and broadcast together.
    pub fn apply(self, operands: &mut [View]) -> Option<Output> {
        let (arity, work) = self.needs();
        let has_mask = matches!(self, Self::Fill(_) | Self::Where);
        let Some(element) = common_element(operands.first()) else { return self.on_doubles(operands) };
        let expected = |place| if has_mask && place == 1 { Element::Bool } else { element };
        if operands.len() != arity || operands.iter().enumerate().any(|(place, x)| x.element != expected(place)) {
            return None;
        }
        let (first, joint) = (operands[0].shape, &mut None);
        let is_alike = operands[1..].iter().all(|operand| same(operand.shape, first));
        let shape = if is_alike { first } else { joint.insert(broadcast(operands)?) };
        let stream = Stream { shape, element, cut: Cut::Anywhere, work };
        // SAFETY: there are as many operands as the function takes, and it writes every element.
        Some(unsafe { stream.run(operands, &|block| self.run(&block, &Rows::ONE)) })
    }

    /// In `f64` only the four operations are covered, and only for the layouts that a plain loop cannot take.
    #[cold]
    fn on_doubles(self, operands: &mut [View]) -> Option<Output> {
        let [a, b] = &*operands else { return None };
        if [a.element, b.element] != [Element::F64; 2] || a.is_dense && b.is_dense && same(a.shape, b.shape) {
            return None;
        }
        match self {
            Self::Add => zip_doubles(operands, |a, b| a + b),
            Self::Sub => zip_doubles(operands, |a, b| a - b),
            Self::Mul => zip_doubles(operands, |a, b| a * b),
            Self::Div => zip_doubles(operands, |a, b| a / b),
            _ => None,
        }
    }
}

fn zip_doubles(operands: &mut [View], function: impl Fn(f64, f64) -> f64) -> Option<Output> {
    let shape = broadcast(operands)?;
    let ((output, result), count) = (Output::among(operands, &shape, Element::F64), shape.iter().product::<usize>());
    let mut readers = [0, 1].map(|place| Reader::new(&operands[place], &shape, 0));
    for start in (0..count).step_by(BLOCK) {
        let len = BLOCK.min(count - start);
        let [a, b] = readers.each_mut().map(|reader| reader.next_raw(len).cast::<f64>());
        for index in 0..len {
            // SAFETY: each reader gives so many elements, and the result has room for them.
            unsafe { result.cast::<f64>().add(start + index).write(function(*a.add(index), *b.add(index))) };
        }
    }
    Some(output)
}

fn broadcast(operands: &[View]) -> Option<Shape> {
    let longest = |dim| operands.iter().filter_map(|operand| operand.shape.get(dim).copied()).max();
    let shape = (0..operands[0].shape.len()).map(longest).collect::<Option<Shape>>()?;
    operands.iter().all(|operand| operand.broadcasts_to(&shape)).then_some(shape)
}

/// Blocks of one length that lie evenly apart.
#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    /// The distance between them in each operand, and in the result.
    pub pitches: [isize; 3],
    pub result_pitch: isize,
}

impl Rows {
    pub const ONE: Self = Self { count: 1, pitches: [0; 3], result_pitch: 0 };
}

#[inline(always)]
unsafe fn each<S: Isa, const N: usize>(
    isa: S,
    mut block: Block,
    rows: Rows,
    function: impl Fn([Lanes<S>; N]) -> Lanes<S>,
) {
    for _ in 0..rows.count {
        strips!(isa, block.len, |strip| {
            let mut operands = [Lanes::splat(isa, 0.0); N];
            for place in 0..N {
                let strip = Strip { start: strip.start * block.steps[place], ..strip };
                operands[place] = strip.load(block.operands[place]);
            }
            strip.store(block.result, function(operands));
        });
        for place in 0..N {
            block.operands[place] = block.operands[place].wrapping_offset(rows.pitches[place]);
        }
        block.result = block.result.wrapping_offset(rows.result_pitch);
    }
}
