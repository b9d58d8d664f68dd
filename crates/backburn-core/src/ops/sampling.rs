//! Bilinear reads of images at fractional positions, shared by grid sampling and deformable convolution.
//!
//! Images are `[batch, channels, pixels]`, coordinates `[batch, 1, points]`, samples `[batch, channels, points]`.
//! Pixels outside the image are zero. On a pixel, a derivative in a coordinate is the one from above.

use alloc::vec::Vec;

use crate::ops::machine::{Machine, Val};

/// The positions of the given rows and columns among the pixels, repeated for each channel.
pub(super) fn pixel_indices<M: Machine>(row: Val<M>, column: Val<M>, width: usize, channels: usize) -> Val<M> {
    let shape = row.shape().with(1, channels);
    (row.to_index() * width as f64 + column.to_index()).expand(shape)
}

/// One of the two rows, or columns, between which a coordinate lies.
struct Tap<M: Machine> {
    position: Val<M>,
    weight: Val<M>,
    /// The derivative of the weight in the coordinate.
    slope: Val<M>,
}

fn taps<M: Machine>(coordinate: Val<M>, len: usize) -> [Tap<M>; 2] {
    let below = coordinate.clone().floor();
    let fraction = coordinate - below.clone();
    [(below.clone(), 1.0 - fraction.clone(), -1.0), (below + 1.0, fraction, 1.0)].map(|(position, weight, slope)| {
        let outside = position.clone().clamp(0.0, (len - 1) as f64).differs_from(position.clone());
        Tap {
            slope: weight.full(weight.shape(), slope).zero_where(outside.clone()),
            weight: weight.zero_where(outside.clone()),
            position: position.zero_where(outside),
        }
    })
}

struct Corner<M: Machine> {
    indices: Val<M>,
    weight: Val<M>,
    slopes: [Val<M>; 2],
}

/// The four pixels around each point.
pub(super) struct Sampler<M: Machine> {
    corners: Vec<Corner<M>>,
    pixels: usize,
}

impl<M: Machine> Sampler<M> {
    pub fn new([y, x]: [Val<M>; 2], [channels, height, width]: [usize; 3]) -> Self {
        let (rows, columns) = (taps(y, height), taps(x, width));
        let corner = |row: &Tap<M>, column: &Tap<M>| Corner {
            indices: pixel_indices(row.position.clone(), column.position.clone(), width, channels),
            weight: row.weight.clone() * column.weight.clone(),
            slopes: [row.slope.clone() * column.weight.clone(), row.weight.clone() * column.slope.clone()],
        };
        let corners = rows.iter().flat_map(|row| columns.iter().map(|column| corner(row, column))).collect();
        Self { corners, pixels: height * width }
    }

    /// The samples of `image`.
    pub fn read(&self, image: &Val<M>) -> Val<M> {
        self.sum(|corner| image.clone().gather(2, corner.indices.clone()) * corner.weight.clone())
    }

    /// The gradient of the image, from that of the samples.
    pub fn spread(&self, grad: &Val<M>) -> Val<M> {
        self.corners.iter().fold(grad.zeros(grad.shape().with(2, self.pixels)), |image, corner| {
            image.scatter_add(2, corner.indices.clone(), grad.clone() * corner.weight.clone())
        })
    }

    /// The gradients of the coordinates `[y, x]`, from that of the samples.
    pub fn slopes(&self, image: &Val<M>, grad: &Val<M>) -> [Val<M>; 2] {
        let terms = self.corners.iter().map(|corner| {
            let pull = (image.clone().gather(2, corner.indices.clone()) * grad.clone()).sum_dim(1);
            corner.slopes.clone().map(|slope| slope * pull.clone())
        });
        terms.reduce(|[y, x], [dy, dx]| [y + dy, x + dx]).expect("four corners")
    }

    fn sum(&self, term: impl Fn(&Corner<M>) -> Val<M>) -> Val<M> {
        self.corners.iter().map(term).reduce(|sum, term| sum + term).expect("four corners")
    }
}
