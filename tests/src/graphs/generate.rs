//! Draws a graph of ops on tensors of rank 3. It knows shapes and magnitudes, and no backend.

use fastrand::Rng;
use std::fmt;
use std::ops::Range;

pub type Dims = [usize; 3];

/// Results that may be larger than this go through a sine, which keeps finite differences accurate.
const MAGNITUDE_LIMIT: f64 = 4.0;

#[derive(Clone)]
pub struct Leaf {
    pub dims: Dims,
    pub values: Vec<f64>,
    pub tracked: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// An index into [`Graph::leaves`].
    Leaf(usize),
    Neg,
    Halve,
    Sin,
    Tanh,
    Exp,
    Square,
    Softmax {
        dim: usize,
    },
    Add,
    Sub,
    Mul,
    /// `a / (2 + cos b)`, whose divisor is clear of zero.
    Div,
    Matmul,
    Swap(usize, usize),
    Flip {
        dim: usize,
    },
    Reshape(Dims),
    Expand(Dims),
    Slice {
        dim: usize,
        start: usize,
        step: usize,
    },
    Cat {
        dim: usize,
    },
    Sum {
        dim: usize,
    },
    Mean {
        dim: usize,
    },
    Gelu,
    Silu,
    LogSoftmax {
        dim: usize,
    },
    LayerNorm,
    /// Each entry becomes the mean of those up to it.
    RunningMean {
        dim: usize,
    },
    /// Writes zeros where a mask says so, which is a broadcast along `dim`.
    Mask {
        dim: usize,
    },
    /// Takes `count` entries, of which some repeat.
    Select {
        dim: usize,
        count: usize,
    },
    Gather {
        dim: usize,
    },
    /// Writes the second argument over the first entries.
    Assign,
    Roll,
    /// The means of windows of two entries along the last axis, through a view in which they overlap.
    Windows,
    Pool,
    /// Of `(x, weight)`.
    Conv,
    /// Of one tensor as queries and values, and another as keys.
    Attention,
}

#[derive(Debug)]
pub struct Node {
    pub op: Op,
    /// Indices of earlier nodes.
    pub args: Vec<usize>,
    pub dims: Dims,
    /// Whether a handle to the result is alive during backward.
    pub held: bool,
    /// Whether the result is a term of the loss. One that is neither that nor an argument is a dead branch.
    pub in_loss: bool,
    /// No entry is larger than this.
    magnitude: f64,
}

#[derive(Default)]
pub struct Graph {
    pub leaves: Vec<Leaf>,
    pub nodes: Vec<Node>,
}

impl Graph {
    pub fn random(seed: u64) -> Self {
        Self::of_length(seed, 4..30)
    }

    pub fn of_length(seed: u64, ops: Range<usize>) -> Self {
        let mut rng = Rng::with_seed(seed);
        // From 32 to 1,600 bytes, so on both sides of the size at which the balanced strategy starts to recompute.
        let dims = [rng.usize(1..=2), rng.usize(2..=10), rng.usize(2..=10)];
        Self::grown(rng, dims, 400, ops)
    }

    /// A short graph that starts from at least so many entries, for the kernels that only large tensors take.
    pub fn large(seed: u64, entries: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (batch, side) = (rng.usize(1..=4), entries.isqrt() / 2);
        let rows = rng.usize(side / 2..=side);
        Self::grown(rng, [batch, rows, entries.div_ceil(batch * rows)], 2 * entries, 4..9)
    }

    fn grown(rng: Rng, dims: Dims, most_entries: usize, ops: Range<usize>) -> Self {
        let mut builder = Builder { graph: Self::default(), rng, most_entries };
        builder.leaf(dims);
        builder.graph.leaves[0].tracked = true;
        for _ in 0..builder.rng.usize(ops) {
            builder.grow();
        }
        builder.finish()
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nodes.iter().enumerate().try_for_each(|(index, node)| writeln!(f, "{index}: {node:?}"))
    }
}

struct Builder {
    graph: Graph,
    rng: Rng,
    most_entries: usize,
}

impl Builder {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    fn is_small(&self) -> impl Fn(Dims) -> bool + use<> {
        let most = self.most_entries;
        move |dims| dims.iter().product::<usize>() <= most
    }

    fn push(&mut self, op: Op, args: &[usize], dims: Dims, magnitude: f64) -> usize {
        let (held, in_loss) = (self.chance(0.2), self.chance(0.05));
        self.graph.nodes.push(Node { op, args: args.to_vec(), dims, held, in_loss, magnitude });
        let index = self.graph.nodes.len() - 1;
        if magnitude > MAGNITUDE_LIMIT { self.push(Op::Sin, &[index], dims, 1.0) } else { index }
    }

    fn leaf(&mut self, dims: Dims) -> usize {
        let values = (0..dims.iter().product()).map(|_: usize| self.rng.f64() * 2.0 - 1.0).collect();
        let tracked = self.chance(0.6);
        self.graph.leaves.push(Leaf { dims, values, tracked });
        self.push(Op::Leaf(self.graph.leaves.len() - 1), &[], dims, 1.0)
    }

    /// The nodes that may be an argument.
    fn usable(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.graph.nodes.iter().enumerate().filter(|(_, node)| node.magnitude <= MAGNITUDE_LIMIT)
    }

    /// Mostly an earlier node whose dims fit, and otherwise a new leaf with the dims `fresh`.
    fn partner(&mut self, fresh: Dims, fits: impl Fn(Dims) -> bool) -> (usize, Dims, f64) {
        let known: Vec<_> = self.usable().filter(|(_, node)| fits(node.dims)).map(|(index, _)| index).collect();
        let index = match self.rng.choice(known) {
            Some(index) if self.chance(0.7) => index,
            _ => self.leaf(fresh),
        };
        (index, self.graph.nodes[index].dims, self.graph.nodes[index].magnitude)
    }

    /// Adds one op, on the newest node or on any.
    fn grow(&mut self) {
        let mut usable: Vec<_> = self.usable().map(|(index, _)| index).collect();
        let a = if self.chance(0.6) { usable.pop() } else { self.rng.choice(usable) }.expect("a leaf");
        match self.rng.usize(..12) {
            0..3 => self.map(a),
            3..6 => self.zip(a),
            6 => self.matmul(a),
            7 | 8 => self.layer(a),
            _ => self.rearrange(a),
        };
    }

    fn map(&mut self, a: usize) -> usize {
        let Node { dims, magnitude, .. } = self.graph.nodes[a];
        let ops = [
            (Op::Neg, magnitude),
            (Op::Halve, magnitude / 2.0),
            (Op::Sin, 1.0),
            (Op::Tanh, 1.0),
            (Op::Exp, magnitude.exp()),
            (Op::Square, magnitude * magnitude),
            (Op::Softmax { dim: self.rng.usize(..3) }, 1.0),
            (Op::LogSoftmax { dim: 2 }, 2.0 * magnitude + (dims[2] as f64).ln()),
            (Op::Gelu, magnitude),
            (Op::Silu, magnitude),
        ];
        let (op, magnitude) = ops[self.rng.usize(..ops.len())];
        self.push(op, &[a], dims, magnitude)
    }

    fn zip(&mut self, a: usize) -> usize {
        let Node { dims, magnitude: left, .. } = self.graph.nodes[a];
        let is_small = self.is_small();
        let joint = |other: Dims| [0, 1, 2].map(|dim| dims[dim].max(other[dim]));
        let broadcasts = |other: Dims| (0..3).all(|dim| other[dim] == dims[dim] || other[dim].min(dims[dim]) == 1);
        let squashed = dims.map(|len| if self.chance(0.3) { 1 } else { len });
        let (b, other, right) = self.partner(squashed, |other| broadcasts(other) && is_small(joint(other)));

        let ops =
            [(Op::Add, left + right), (Op::Sub, left + right), (Op::Mul, left * right), (Op::Div, left.max(right))];
        let (op, magnitude) = ops[self.rng.usize(..ops.len())];
        let args = if self.rng.bool() { [a, b] } else { [b, a] };
        self.push(op, &args, joint(other), magnitude)
    }

    fn matmul(&mut self, a: usize) -> usize {
        let Node { dims: [batch, rows, inner], magnitude: left, .. } = self.graph.nodes[a];
        let fresh = [1, inner, self.rng.usize(1..=(self.most_entries / (batch * rows)).clamp(1, inner.max(10)))];
        let is_small = self.is_small();
        let fits = |[lead, len, columns]: Dims| {
            (lead == batch || lead == 1) && len == inner && is_small([batch, rows, columns])
        };
        let (b, [.., columns], right) = self.partner(fresh, fits);
        self.push(Op::Matmul, &[a, b], [batch, rows, columns], left * right * inner as f64)
    }

    /// An op of a layer, or one that goes through indices.
    fn layer(&mut self, a: usize) -> usize {
        let (Node { dims, magnitude, .. }, most) = (&self.graph.nodes[a], self.most_entries);
        let (dims @ [batch, rows, len], magnitude, dim) = (*dims, *magnitude, self.rng.usize(..3));
        let resized = |len| std::array::from_fn(|at| if at == dim { len } else { dims[at] });
        match self.rng.usize(..11) {
            0 => self.push(Op::LayerNorm, &[a], dims, (len as f64).sqrt()),
            1 => self.push(Op::RunningMean { dim }, &[a], dims, magnitude),
            2 => self.push(Op::Mask { dim }, &[a], dims, magnitude),
            3 => self.push(Op::Gather { dim }, &[a], dims, magnitude),
            4 => {
                let count = self.rng.usize(1..=dims[dim]);
                self.push(Op::Select { dim, count }, &[a], resized(count), magnitude)
            }
            5 => {
                let part = resized(dims[dim].div_ceil(2));
                let (b, _, other) = self.partner(part, |other| other == part);
                self.push(Op::Assign, &[a, b], dims, magnitude.max(other))
            }
            6 if len > 1 => self.push(Op::Windows, &[a], [batch, rows, len - 1], magnitude),
            7 if len > 1 => self.push(Op::Pool, &[a], [batch, rows, len.div_ceil(2)], magnitude),
            8 if batch * 2 * len <= most => {
                let (b, _, other) = self.partner([2, rows, 3], |other| other == [2, rows, 3]);
                self.push(Op::Conv, &[a, b], [batch, 2, len], magnitude * other)
            }
            9 if batch * rows * rows <= most => {
                let (b, ..) = self.partner(dims, |other| other == dims);
                self.push(Op::Attention, &[a, b], dims, magnitude)
            }
            _ => self.push(Op::Roll, &[a], [rows, len, batch], magnitude),
        }
    }

    /// A view, a join or a reduction.
    fn rearrange(&mut self, a: usize) -> usize {
        let Node { dims, magnitude, .. } = self.graph.nodes[a];
        let dim = self.rng.usize(..3);
        let (next, len) = ((dim + 1) % 3, dims[dim]);
        let resized = |len| std::array::from_fn(|at| if at == dim { len } else { dims[at] });
        let (mut swapped, is_small) = (dims, self.is_small());
        swapped.swap(dim, next);

        match self.rng.usize(..10) {
            0 if len == 1 && is_small(resized(3)) => self.push(Op::Expand(resized(3)), &[a], resized(3), magnitude),
            0 | 1 if is_small(resized(2 * len)) => {
                let (b, _, other) = self.partner(dims, |other| other == dims);
                self.push(Op::Cat { dim }, &[a, b], resized(2 * len), magnitude.max(other))
            }
            2 => self.push(Op::Flip { dim }, &[a], dims, magnitude),
            3 => self.push(Op::Reshape(swapped), &[a], swapped, magnitude),
            4 | 5 => {
                let (start, step) = (self.rng.usize(..len.div_ceil(2)), self.rng.usize(1..=2));
                self.push(Op::Slice { dim, start, step }, &[a], resized((len - start).div_ceil(step)), magnitude)
            }
            6 => self.push(Op::Sum { dim }, &[a], resized(1), magnitude * len as f64),
            7 => self.push(Op::Mean { dim }, &[a], resized(1), magnitude),
            _ => self.push(Op::Swap(dim, next), &[a], swapped, magnitude),
        }
    }

    /// Puts most loose ends in the loss, and the first leaf too, so that the loss is always tracked.
    fn finish(mut self) -> Graph {
        for index in 0..self.graph.nodes.len() {
            let is_loose = !self.graph.nodes.iter().any(|node| node.args.contains(&index));
            if index == 0 || is_loose && self.chance(0.9) {
                self.graph.nodes[index].in_loss = true;
            }
        }
        self.graph
    }
}
