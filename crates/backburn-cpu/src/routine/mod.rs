//! Calls of kernels whose operands and results have been given their places in advance.
//!
//! A [`Routine`] is checked when it is made: every place lies within its memory, and no call writes where another of
//! its threads reads or writes. So running one needs no checks, and a wrong routine can only compute wrong numbers.

mod arena;
mod bands;
mod destinations;
mod loops;
mod place;
mod product;
mod tiles;

use std::iter;

pub use arena::Arena;
use arena::Rooms;
use bands::Banded;
pub(crate) use destinations::Destinations;
use loops::Loop;
pub use loops::{Input, Instruction};
pub use place::{Home, Place};
pub use product::packed_floats;
use smallvec::SmallVec;

use crate::copy::Move;
use crate::view::{Shape, Strides, same};
use crate::{Array, Element, Output, View, threads};

/// What a call computes.
#[derive(Clone, Debug)]
pub enum Kernel {
    /// These instructions for each position. All places have one shape.
    Loop(Vec<Instruction>),
    /// Of the matrices `(left, right, addend?)`. The first two have a stride of one, and the last has it along its rows.
    Product,
    /// Like [`Product`](Self::Product), where `right` is the result of [`Pack`](Self::Pack).
    PackedProduct,
    /// Of a matrix: a vector of [`packed_floats`], in the order in which products read it.
    Pack,
    /// Of floats: the same.
    Copy,
    /// Whatever the caller of [`Routine::run`] does for this number. A result may lie where the first operand does.
    Other(usize),
}

/// A kernel with its places. All but loops and copies write in row-major order.
pub struct Call {
    /// What it computes.
    pub kernel: Kernel,
    /// Its operands.
    pub reads: Vec<Place>,
    /// Its results, which are floats.
    pub writes: Vec<Place>,
}

/// What an operand of a routine must be like.
pub struct Parameter {
    /// Its type. `I64` stands for integers of any width.
    pub element: Element,
    /// The length of each axis.
    pub shape: Shape,
    /// Its strides, unless it lies in row-major order.
    pub strides: Option<Strides>,
}

impl Parameter {
    /// Whether `view` lies as this says.
    pub fn has_layout_of(&self, view: &View) -> bool {
        same(&self.shape, view.shape) && self.strides.as_deref() == view.unusual_strides()
    }
}

/// Runs the kernel [`Other`](Kernel::Other) of this number.
pub type Others<'a> = &'a mut dyn FnMut(usize, &mut [View]) -> SmallVec<[Output; 3]>;

/// Calls in their order.
pub struct Routine {
    stretches: Vec<Stretch>,
    parameters: Vec<Parameter>,
    results: Vec<Shape>,
    /// The floats of the arena that it reaches.
    arena: usize,
}

/// A call that has been checked, with its loop if it is one.
type Prepared = (Call, Option<Loop>);

#[expect(clippy::large_enum_variant, reason = "nearly all are the large one")]
enum Stretch {
    Whole(Prepared),
    /// The calls of each band, and their work.
    Banded(Vec<Vec<Prepared>>, usize),
}

/// The memory of one run.
struct Frame<'a> {
    arena: &'a Arena,
    rooms: &'a Rooms,
    operands: &'a [View<'a>],
    results: &'a [Array],
}

impl Frame<'_> {
    /// The address of the first element of `place`, and its type.
    #[inline]
    fn find(&self, place: &Place) -> (*mut u8, Element) {
        let (origin, element) = match place.home {
            Home::Arena => (self.arena.first(), Element::F32),
            Home::Operand(operand) => (self.operands[operand].first.cast_mut(), self.operands[operand].element),
            Home::Result(result) => (self.results[result].buffer.ptr(), Element::F32),
        };
        (origin.wrapping_offset(place.start * element.size() as isize), element)
    }

    #[inline]
    fn floats(&self, place: &Place) -> *mut f32 {
        self.find(place).0.cast()
    }
}

// SAFETY: it only gives addresses, and each use of one says why it is sound.
unsafe impl Sync for Frame<'_> {}

impl Routine {
    /// The routine of `calls`, on operands like `parameters`, with results of these shapes.
    ///
    /// # Panics
    ///
    /// If a place does not fit its memory or its kernel, or a result is not written whole by one call.
    pub fn new(calls: Vec<Call>, parameters: Vec<Parameter>, results: Vec<Shape>) -> Self {
        let (mut arena, mut is_written) = (0, vec![false; results.len()]);
        for call in &calls {
            for place in call.reads.iter().chain(&call.writes) {
                let reach = place.reach();
                let room = match place.home {
                    Home::Arena => {
                        arena = arena.max(reach.end);
                        0..arena
                    }
                    Home::Operand(operand) => Place::of(&parameters[operand]).reach(),
                    Home::Result(result) => 0..results[result].iter().product::<usize>() as isize,
                };
                assert!(room.start <= reach.start && reach.end <= room.end, "a place lies within its memory");
            }
            assert!(call.reads.iter().all(|read| !matches!(read.home, Home::Result(result) if !is_written[result])));
            for write in &call.writes {
                assert!(!matches!(write.home, Home::Operand(_)), "an operand is only read");
                if let Home::Result(result) = write.home {
                    is_written[result] = write.filled() == Some(results[result].iter().product());
                }
            }
        }
        assert!(is_written.iter().all(|&is_written| is_written), "each result is written whole");
        Self { stretches: stretches(calls, &parameters), parameters, results, arena: arena as usize }
    }

    /// What its operands must be like.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Makes the calls, and gives the results.
    ///
    /// # Panics
    ///
    /// If the arena is too small, an operand is not like its parameter, or a result of `others` not like its place.
    pub fn run(&self, arena: &mut Arena, operands: &[View], others: Others) -> Vec<Array> {
        let fits = |(parameter, view): (&Parameter, &View)| {
            let has_type =
                view.element == parameter.element || [view.element, parameter.element] == [Element::I32, Element::I64];
            has_type && view.scales.is_empty() && parameter.has_layout_of(view)
        };
        assert!(operands.len() == self.parameters.len() && iter::zip(&self.parameters, operands).all(fits));
        assert!(4 * self.arena <= arena.bytes());
        let results: Vec<_> = self.results.iter().map(|shape| Array::uninit(shape, Element::F32)).collect();
        let frame = Frame { arena, rooms: &arena.rooms, operands, results: &results };
        for stretch in &self.stretches {
            match stretch {
                // SAFETY: the call was checked for memory like this frame's, which nothing else reaches meanwhile.
                Stretch::Whole((call, prepared)) => unsafe { call.run(prepared.as_ref(), &frame, others) },
                Stretch::Banded(bands, work) => threads::split(bands.len(), *work, &|own| {
                    frame.rooms.lend_apart(|rooms| {
                        let frame = Frame { rooms, ..frame };
                        for (call, prepared) in bands[own].iter().flatten() {
                            // SAFETY: as above, but for the other bands, with which it cannot race.
                            unsafe { call.run(prepared.as_ref(), &frame, &mut |_, _| unreachable!("no band has one")) };
                        }
                    })
                }),
            }
        }
        results
    }
}

/// `calls`, whose places lie within their memory, as they are to run.
fn stretches(calls: Vec<Call>, parameters: &[Parameter]) -> Vec<Stretch> {
    let element =
        |place: &Place| if let Home::Operand(own) = place.home { parameters[own].element } else { Element::F32 };
    let prepare = |call: Call| {
        let prepared = call.prepared(&Vec::from_iter(call.reads.iter().chain(&call.writes).map(element)));
        (call, prepared)
    };
    let (mut calls, mut stretches) = (calls.into_iter(), Vec::new());
    while calls.len() > 0 {
        match Banded::at_start(calls.as_slice()) {
            Ok(Banded { bands, work }) => {
                calls.by_ref().take(bands[0].len()).for_each(drop);
                let bands = bands.into_iter().map(|band| band.into_iter().map(prepare).collect());
                stretches.push(Stretch::Banded(bands.collect(), work));
            }
            Err(len) => stretches.extend(calls.by_ref().take(len).map(prepare).map(Stretch::Whole)),
        }
    }
    stretches
}

impl Call {
    /// Checks all but the bounds. `elements` are the types of its reads and writes.
    fn prepared(&self, elements: &[Element]) -> Option<Loop> {
        let Self { kernel, reads, writes } = self;
        let may_coincide = |read: usize| match kernel {
            Kernel::Loop(_) => true,
            Kernel::Product | Kernel::PackedProduct => read == 2,
            Kernel::Other(_) => read == 0,
            Kernel::Pack | Kernel::Copy => false,
        };
        for (number, write) in writes.iter().enumerate() {
            let is_safe = |(number, read)| write.is_apart_from(read) || may_coincide(number) && write.coincides(read);
            let is_alone = writes[..number].iter().all(|other| write.is_apart_from(other));
            assert!(is_alone && reads.iter().enumerate().all(is_safe), "a result overlaps nothing");
        }
        let are_floats = elements.iter().all(|&element| element == Element::F32);
        match (kernel, &reads[..], &writes[..]) {
            (Kernel::Loop(instructions), ..) => return Some(Loop::new(instructions, reads, writes, elements)),
            (Kernel::Other(_), ..) => assert!(writes.iter().all(Place::is_dense)),
            (Kernel::Copy, [from], [to]) => assert!(are_floats && from.shape == to.shape && to.is_injective()),
            _ => assert!(are_floats && product::fits(self), "the matrices fit each other"),
        }
        None
    }

    unsafe fn run(&self, prepared: Option<&Loop>, frame: &Frame, others: Others) {
        let Self { kernel, reads, writes } = self;
        match (kernel, prepared) {
            (_, Some(prepared)) => prepared.run(self, frame),
            (Kernel::Other(number), _) => destinations::run(self, frame, &mut |views| others(*number, views)),
            (Kernel::Pack, _) => product::pack(self, frame),
            (Kernel::Copy, _) => {
                let (from, to) = (&reads[0], &writes[0]);
                Move::new(&from.shape, &from.strides, &to.strides).run(
                    Element::F32,
                    frame.find(from).0,
                    frame.find(to).0,
                )
            }
            _ => product::multiply(self, frame),
        }
    }
}
