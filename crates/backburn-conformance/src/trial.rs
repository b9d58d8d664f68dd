//! The inputs on which each op is tried.

use std::fmt;

use crate::cases::Scope;
use crate::layout::Layout;

/// Cases make their operands from three lengths. Only the first may be zero.
pub type Size = [usize; 3];

const EMPTY: Size = [0, 3, 4];

/// Vector code starts at 32 elements, and backburn's own shortcuts at 256 and 2,048. Odd rows leave a tail.
const SMALL: [Size; 6] = [[2, 3, 4], [3, 1, 5], [2, 3, 37], [3, 4, 33], [4, 8, 64], [3, 3, 259]];

/// Just past 2^14, 2^16 and 2^18 elements, where kernels work in blocks or on several threads.
const LARGE: [Size; 3] = [[4, 33, 130], [4, 128, 129], [8, 129, 257]];

#[derive(Clone, Copy, Debug)]
pub enum Depth {
    Brief,
    Quick,
    Full,
}

/// What is done with the result, which decides the layout of the gradient that reaches the op.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Weighted,
    /// The next op could work in place on the result, through the view.
    Transposed,
    SummedFirst,
    SummedLast,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub size: Size,
    /// That of the first operand, and that of the others.
    pub layouts: [Layout; 2],
    /// Whether like operands are one tensor.
    pub shared: bool,
    pub usage: Use,
}

/// The trials of the case with this `number`. Cases differ in the combinations that they leave out.
pub fn all(depth: Depth, scope: Scope, number: usize) -> Vec<Trial> {
    const USES: [Use; 4] = [Use::Weighted, Use::Transposed, Use::SummedFirst, Use::SummedLast];
    let layout = |turn: usize| Layout::ALL[turn % Layout::ALL.len()];
    let trial = |size: Size, first: usize, round: usize| Trial {
        size,
        layouts: [layout(first), layout(first + round % 2 * (1 + number % 7))],
        shared: (first + round) % 3 == 2,
        usage: USES[(first + round) % USES.len()],
    };
    let each_layout = |(round, size): (usize, Size)| (0..Layout::ALL.len()).map(move |first| trial(size, first, round));
    let one_layout = |(round, size): (usize, Size)| trial(size, number + 3 * round, number + round);
    let empty = [EMPTY; 2].into_iter().enumerate().filter(|_| scope.takes_empty).map(one_layout);
    match depth {
        Depth::Brief => empty.chain(each_layout((number, SMALL[3]))).chain([one_layout((0, SMALL[1]))]).collect(),
        Depth::Quick => {
            let (each, one) = if scope.is_costly { (2, 0) } else { (SMALL.len(), LARGE.len()) };
            let others = SMALL[each..].iter().chain(&LARGE[..one]).copied().enumerate().map(one_layout);
            empty.chain(SMALL[..each].iter().copied().enumerate().flat_map(each_layout)).chain(others).collect()
        }
        Depth::Full => {
            let large = &LARGE[..if scope.is_costly { 1 } else { LARGE.len() }];
            let small = SMALL.iter().flat_map(|size| [size; 4]);
            empty.chain(small.chain(large).copied().enumerate().flat_map(each_layout)).collect()
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, layouts: [first, others], shared, usage } = self;
        write!(f, "{size:?}, {first:?} and {others:?}{}, result {usage:?}", if *shared { ", shared" } else { "" })
    }
}
