//! The ways in which an operand can be a view of another tensor, its base.

use burn_backend::Slice;

use crate::host::strides;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Dense,
    Transposed,
    /// The axes have moved round by one.
    Rolled,
    /// A part of a larger tensor.
    Cropped,
    /// Every other element of a transpose.
    Stepped,
    Flipped,
    /// The second half of a tensor, repeated along the first axis. So it has more elements than it covers.
    RepeatedRows,
    RepeatedColumns,
    /// Its rows overlap.
    Windows,
}

/// An op that gives a view.
#[derive(Clone, Debug)]
pub enum Step {
    Swap(usize, usize),
    Permute(Vec<usize>),
    /// Along an axis: the start, the number of entries and the distance between them.
    Slice(usize, [usize; 3]),
    Flip(usize),
    Expand(usize, usize),
    /// Windows of this length along the last axis, one apart.
    Unfold(usize),
}

#[derive(Clone, Debug)]
pub struct View {
    pub base: Vec<usize>,
    pub steps: Vec<Step>,
}

impl Layout {
    pub const ALL: [Self; 9] = [
        Self::Dense,
        Self::Transposed,
        Self::Rolled,
        Self::Cropped,
        Self::Stepped,
        Self::Flipped,
        Self::RepeatedRows,
        Self::RepeatedColumns,
        Self::Windows,
    ];

    /// A like layout in which no element comes twice.
    pub fn without_repeats(self) -> Self {
        if matches!(self, Self::RepeatedRows | Self::RepeatedColumns | Self::Windows) { Self::Transposed } else { self }
    }

    /// How to get a view of this `shape`.
    pub fn view(self, shape: &[usize]) -> View {
        let (mut base, last) = (shape.to_vec(), shape.len() - 1);
        let steps = match self {
            Self::Transposed if last > 0 => {
                base.swap(last - 1, last);
                vec![Step::Swap(last - 1, last)]
            }
            Self::Rolled => {
                base.rotate_left(1);
                vec![Step::Permute([last].into_iter().chain(0..last).collect())]
            }
            _ if shape.contains(&0) => vec![],
            Self::Cropped => {
                base[last] += 3;
                vec![Step::Slice(last, [2, shape[last], 1])]
            }
            Self::Stepped => {
                base[last] *= 2;
                base.swap(0, last);
                vec![Step::Swap(0, last), Step::Slice(last, [1, shape[last], 2])]
            }
            Self::Flipped => vec![Step::Flip(last / 2)],
            Self::RepeatedRows => {
                base[0] = 2;
                vec![Step::Slice(0, [1, 1, 1]), Step::Expand(0, shape[0])]
            }
            Self::RepeatedColumns => {
                base[last] = 1;
                vec![Step::Expand(last, shape[last])]
            }
            Self::Windows if last > 0 => {
                base.pop();
                base[last - 1] += shape[last] - 1;
                vec![Step::Unfold(shape[last])]
            }
            Self::Dense | Self::Transposed | Self::Windows => vec![],
        };
        View { base, steps }
    }
}

impl View {
    /// For each element of the view, its place in the base.
    pub fn places(&self) -> Vec<usize> {
        let (mut axes, mut start): (Vec<_>, isize) = (self.base.iter().copied().zip(strides(&self.base)).collect(), 0);
        for step in &self.steps {
            match *step {
                Step::Swap(a, b) => axes.swap(a, b),
                Step::Permute(ref order) => axes = order.iter().map(|&dim| axes[dim]).collect(),
                Step::Slice(dim, [first, len, distance]) => {
                    start += first as isize * axes[dim].1;
                    axes[dim] = (len, axes[dim].1 * distance as isize);
                }
                Step::Flip(dim) => {
                    start += (axes[dim].0 as isize - 1) * axes[dim].1;
                    axes[dim].1 *= -1;
                }
                Step::Expand(dim, len) => axes[dim] = (len, 0),
                Step::Unfold(len) => {
                    let (all, stride) = axes.pop().expect("a base has an axis");
                    axes.extend([(all + 1 - len, stride), (len, stride)]);
                }
            }
        }
        axes.into_iter().fold(vec![start as usize], |outer, (len, stride)| {
            let along = |from: usize| (0..len as isize).map(move |entry| from.wrapping_add_signed(entry * stride));
            outer.into_iter().flat_map(along).collect()
        })
    }
}

/// The slices of a [`Step::Slice`] of a tensor of this `shape`.
pub fn slices(shape: &[usize], dim: usize, [first, len, distance]: [usize; 3]) -> Vec<Slice> {
    let mut slices: Vec<_> = shape.iter().map(|&len| Slice::from(0..len)).collect();
    let end = first + (len * distance).saturating_sub(distance - 1);
    slices[dim] = Slice::new(first as isize, Some(end as isize), distance as isize);
    slices
}
