//! Each kernel against its definition in `f64`, on every instruction set of this machine.

mod attention;
mod conv;
mod fourier;
mod layout;
mod maps;
mod products;
mod rows;
mod threads;

use std::sync::{Mutex, PoisonError};

use fastrand::Rng;
use half::{bf16, f16};

use crate::{Array, Element, InstructionSet, Layout, Output, View};

const FLOATS: [Element; 3] = [Element::F32, Element::BF16, Element::F16];

/// The distance from one to the next `f32`.
const EPSILON: f64 = f32::EPSILON as f64;

/// The instruction set is the same for the whole process, so tests take turns.
fn on_each_set(test: impl Fn(&mut Rng)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for (set, name) in InstructionSet::available() {
        println!("on {name}");
        set.make_current();
        test(&mut Rng::with_seed(7));
    }
}

/// An array, and its elements in row-major order.
#[derive(Clone)]
struct Data {
    element: Element,
    shape: Vec<usize>,
    values: Vec<f64>,
    strides: Vec<isize>,
    start: usize,
    /// It is exactly as long as the array needs, so that a memory checker sees a read past its end.
    bytes: Box<[u8]>,
}

impl Data {
    fn dense(element: Element, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().map(|value| decode(element, &encode(element, value))).collect();
        let strides = crate::view::dense_strides(shape).to_vec();
        Self { element, shape: shape.into(), values, strides, start: 0, bytes: [].into() }.filled()
    }

    /// Numbers between -1 and 1, in any layout.
    fn random(rng: &mut Rng, element: Element, shape: &[usize]) -> Self {
        Self::drawn(rng, element, shape, |rng| 2.0 * rng.f64() - 1.0)
    }

    fn drawn(rng: &mut Rng, element: Element, shape: &[usize], draw: impl Fn(&mut Rng) -> f64) -> Self {
        let dense = Self::dense(element, shape, (0..shape.iter().product()).map(|_: usize| draw(rng)));
        if rng.bool() { dense } else { dense.scattered(rng) }
    }

    /// The same elements with their axes in any order, and perhaps with gaps or reversed.
    fn scattered(mut self, rng: &mut Rng) -> Self {
        let mut order: Vec<usize> = (0..self.shape.len()).collect();
        rng.shuffle(&mut order);
        let mut stride = 1 + usize::from(rng.u8(..8) == 0);
        self.start = rng.usize(..3);
        for dim in order {
            let is_reversed = rng.u8(..8) == 0;
            self.strides[dim] = if is_reversed { -(stride as isize) } else { stride as isize };
            self.start += usize::from(is_reversed) * stride * (self.shape[dim] - 1);
            stride *= self.shape[dim] + rng.usize(..2);
        }
        self.filled()
    }

    /// The gaps hold NaN.
    fn filled(mut self) -> Self {
        let offset = |at: Vec<usize>| {
            self.start.wrapping_add_signed(at.iter().zip(&self.strides).map(|(&i, s)| i as isize * s).sum())
        };
        let (offsets, size) = (positions(&self.shape).map(offset).collect::<Vec<_>>(), self.element.size());
        self.bytes = vec![0xff; (offsets.iter().max().unwrap() + 1) * size].into();
        for (offset, &value) in offsets.iter().zip(&self.values) {
            self.bytes[offset * size..][..size].copy_from_slice(&encode(self.element, value)[..size]);
        }
        self
    }

    fn view(&self) -> View<'_> {
        View::new(&self.bytes, self.element, Layout { shape: &self.shape, strides: &self.strides, start: self.start })
            .unwrap()
    }

    fn spare(&mut self) -> View<'_> {
        let layout = Layout { shape: &self.shape, strides: &self.strides, start: self.start };
        View::spare(&mut self.bytes, self.element, layout).unwrap()
    }

    /// The element at a position in a shape that this broadcasts to.
    fn at(&self, position: &[usize]) -> f64 {
        self.values[position.iter().zip(&self.shape).fold(0, |flat, (index, len)| flat * len + index % len)]
    }

    /// What a dense array holds now.
    fn read(&self) -> Vec<f64> {
        self.bytes.chunks(self.element.size()).map(|bytes| decode(self.element, bytes)).collect()
    }
}

fn encode(element: Element, value: f64) -> [u8; 8] {
    let mut bytes = [0; 8];
    let mut put = |own: &[u8]| bytes[..own.len()].copy_from_slice(own);
    match element {
        Element::F64 => put(&value.to_ne_bytes()),
        Element::F32 => put(&(value as f32).to_ne_bytes()),
        Element::F16 => put(&f16::from_f32(value as f32).to_ne_bytes()),
        Element::BF16 => put(&bf16::from_f32(value as f32).to_ne_bytes()),
        Element::I64 => put(&(value as i64).to_ne_bytes()),
        Element::I32 => put(&(value as i32).to_ne_bytes()),
        Element::I8 | Element::Bool => put(&(value as i8).to_ne_bytes()),
    }
    bytes
}

fn decode(element: Element, bytes: &[u8]) -> f64 {
    use bytemuck::pod_read_unaligned as read;
    let bytes = &bytes[..element.size()];
    match element {
        Element::F64 => read(bytes),
        Element::F32 => read::<f32>(bytes).into(),
        Element::F16 => f16::from_bits(read(bytes)).into(),
        Element::BF16 => bf16::from_bits(read(bytes)).into(),
        Element::I64 => read::<i64>(bytes) as f64,
        Element::I32 => read::<i32>(bytes).into(),
        Element::I8 | Element::Bool => read::<i8>(bytes).into(),
    }
}

/// All positions in `shape`, in row-major order.
fn positions(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    let strides = crate::view::dense_strides(shape);
    (0..shape.iter().product())
        .map(move |flat: usize| shape.iter().zip(&strides).map(|(len, &s)| flat / s as usize % len).collect())
}

fn read(array: &Array) -> Vec<f64> {
    // SAFETY: a kernel initialises its result. Valgrind checks that.
    let bytes = unsafe { array.buffer.memory().assume_init_ref() };
    bytes.chunks(array.element.size()).map(|bytes| decode(array.element, bytes)).collect()
}

/// The result of a kernel that may work in place. It must be the same whether it does or not.
#[track_caller]
fn run(operands: &[&Data], kernel: impl Fn(&mut [View]) -> Option<Output>) -> Vec<f64> {
    let Some(Output::New(array)) = kernel(&mut Vec::from_iter(operands.iter().map(|data| data.view()))) else {
        panic!("the kernel gives no new array");
    };
    let mut copies: Vec<Data> = operands.iter().copied().cloned().collect();
    let output = kernel(&mut Vec::from_iter(copies.iter_mut().map(Data::spare))).unwrap();
    let again = match output {
        Output::New(array) => read(&array),
        Output::InPlace(place) => copies[place].read(),
    };
    assert_same(&again, &read(&array));
    again
}

#[track_caller]
fn assert_same(got: &[f64], want: &[f64]) {
    assert_near(Element::F64, got, want.iter().map(|&want| (want, 0.0)));
}

/// Each number is within its bound of the exact one, before it is rounded to the type `element`.
#[track_caller]
fn assert_near(element: Element, got: &[f64], want: impl IntoIterator<Item = (f64, f64)>) {
    let (want, rounded): (Vec<_>, _) = (want.into_iter().collect(), |value| decode(element, &encode(element, value)));
    assert_eq!(got.len(), want.len());
    for (place, (&got, (want, bound))) in got.iter().zip(want).enumerate() {
        let bound = if want.is_finite() && bound.is_finite() { bound } else { 0.0 };
        let holds = (rounded(want - bound)..=rounded(want + bound)).contains(&got) || want.is_nan() && got.is_nan();
        assert!(holds, "{element:?} at {place}: got {got:e}, want {want:e} within {bound:e}");
    }
}

/// A sum, and the bound for one in `f32`: four epsilons of the sum of the terms' sizes.
fn sum(terms: impl IntoIterator<Item = f64>) -> (f64, f64) {
    terms.into_iter().fold((0.0, 0.0), |(sum, bound), term| (sum + term, bound + 4.0 * EPSILON * term.abs()))
}

#[test]
fn a_view_must_lie_within_its_buffer() {
    let bytes = bytemuck::cast_slice(&[0_f32; 6]);
    let fits = |shape, strides, start| View::new(bytes, Element::F32, Layout { shape, strides, start }).is_some();
    assert!(fits(&[2, 3], &[3, 1], 0) && fits(&[2, 3], &[-3, 1], 3) && fits(&[9, 6], &[0, 1], 0));
    assert!(!fits(&[2, 3], &[3, 1], 1) && !fits(&[2, 3], &[-3, 1], 2) && !fits(&[0, 3], &[3, 1], 0));
    assert!(!fits(&[3], &[isize::MAX], 0) && !fits(&[2, 3], &[1], 0));
}
