//! Ops at ordinary points, a file for each family. These cases also run on a GPU, with another `check_op!`.

mod activation;
mod arithmetic;
mod attention;
mod conv;
mod conv_transpose;
mod ctc;
mod deform_conv;
mod fft;
mod grid_sample;
mod indexing;
mod interpolate;
mod layers;
mod layout;
mod order;
mod pool;
mod product;
mod reduction;
mod slice;
mod unary;

use super::check_op;
