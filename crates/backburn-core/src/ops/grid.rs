//! Sampling an image at the points of a grid.

use super::sampling::{Sampler, pixel_indices};
use super::structure::WRONG_SHAPE;
use crate::meta::{Inferred, Meta, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::General;
use crate::ops::rule::{Needs, Saved};

/// What lies outside an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    Zeros,
    Border,
    Reflection,
}

/// Of `(image, grid)`: the image at each point `(x, y)` of the grid, where -1 and 1 are the image's edges.
#[derive(Clone, Debug)]
pub struct GridSample {
    /// Whether the nearest pixel is taken instead of a bilinear mix.
    pub nearest: bool,
    pub outside: Outside,
    pub align_corners: bool,
}

op! {
    GridSample { nearest, outside, align_corners } "grid_sample_2d": [Float, Same] -> 1,
    AsGeneral folded, work: Heavy, precision: Full, on_empty: Zeros;
    |_, args| {
        let ([images, _, height, width], [grids, _, _, axes]) = (args[0].shape.try_dims()?, args[1].shape.try_dims()?);
        require(images == grids && axes == 2 && height.min(width) > 0, WRONG_SHAPE)
    }
}

impl General for GridSample {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let ([batch, channels, _, _], [_, rows, columns, _]) = (args[0].shape.try_dims()?, args[1].shape.try_dims()?);
        Ok(args[0].reshaped([batch, channels, rows, columns]))
    }

    fn needs(&self, arg: usize) -> Needs {
        match (arg, self.nearest) {
            (0, _) => Needs::input(1),
            (_, false) => Needs::inputs(2),
            (_, true) => Needs::NOTHING,
        }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let ([batch, channels, height, width], dtype) = (at.shape(0).dims(), at.meta(0).dtype);
        let points = at.shape(1)[1] * at.shape(1)[2];
        let grad = grad.widened().reshape([batch, channels, points]);
        if self.nearest {
            at.give(1, |at| grad.zeros(at.shape(1)).cast(dtype));
            return at.give(0, |at| self.to_nearest(at.arg(1).widened(), at.shape(0).dims(), grad).cast(dtype));
        }
        let grid = at.arg(1).widened().reshape([batch, points, 2]);
        let [(x, x_slope), (y, y_slope)] = [(0, width), (1, height)]
            .map(|(axis, len)| self.in_pixels(grid.clone().narrow(2, axis, 1).reshape([batch, 1, points]), len));
        let sampler = Sampler::new([y, x], [channels, height, width]);
        at.give(0, |at| sampler.spread(&grad).reshape(at.shape(0)).cast(dtype));
        at.give(1, |at| {
            let [dy, dx] = sampler.slopes(&at.input().widened().reshape([batch, channels, height * width]), &grad);
            let pair = [dx * x_slope, dy * y_slope].map(|part| part.reshape([batch, points, 1]));
            Val::cat(pair.into(), 2).reshape(at.shape(1)).cast(dtype)
        });
    }
}

impl GridSample {
    /// A grid coordinate in pixels, and its derivative, which is zero where the point is held at the border.
    fn in_pixels<M: Machine>(&self, coordinate: Val<M>, len: usize) -> (Val<M>, Val<M>) {
        let last = (len - 1) as f64;
        let (low, extent) = if self.align_corners { (0.0, last) } else { (-0.5, len as f64) };
        let mut slope = coordinate.full(coordinate.shape(), extent / 2.0);
        let mut share = (coordinate + 1.0) * 0.5;
        if self.outside == Outside::Reflection {
            let past_far_edge = share.clone() - (share * 0.5).floor() * 2.0 - 1.0;
            slope = -(slope * past_far_edge.clone().sign());
            share = 1.0 - past_far_edge.abs();
        }
        let pixel = share * extent + low;
        if self.outside == Outside::Zeros {
            return (pixel, slope);
        }
        let slope = slope.zero_where(pixel.clone().at_most(0.0)).zero_where(pixel.clone().at_least(last));
        (pixel.clamp(0.0, last), slope)
    }

    /// Kernels differ in how they round halves, so this one is asked which pixels it takes, on images that hold
    /// their own row and column numbers, counted from one.
    fn to_nearest<M: Machine>(
        &self,
        grid: Val<M>,
        [batch, channels, height, width]: [usize; 4],
        grad: Val<M>,
    ) -> Val<M> {
        let plane = [batch, 1, height, width].into();
        let [row, column] = [2, 3].map(|dim| {
            let numbers = (grad.positions(&plane, dim) + 1.0).expand(&plane);
            self.of([numbers, grid.clone()]).reshape(grad.shape().with(1, 1)) - 1.0
        });
        let grad = grad.zero_where(row.clone().below(0.0));
        let indices = pixel_indices(row.clamp_min(0.0), column.clamp_min(0.0), width, channels);
        grad.zeros([batch, channels, height * width]).scatter_add(2, indices, grad).reshape(plane.with(1, channels))
    }
}
