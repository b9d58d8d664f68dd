//! Turns the instructions of a loop into moves on tiles.
//!
//! A tile is some rows of the two innermost axes, few enough that the values between instructions stay in the
//! first-level cache. Each instruction runs over a whole tile, and reads and writes memory where it lies if it can.

use std::iter;

use smallvec::SmallVec;

use super::Place;
use crate::simd::MOST_LANES;
use crate::threads::PASS;
use crate::view::{Shape, Strides};
use crate::{Element, Function};

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// This operand of the loop. A mask reads as zero or not.
    Read(usize),
    /// The result of this earlier instruction.
    Made(usize),
    /// One number.
    Number(f32),
}

/// One step of a loop.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant says what its fields are")]
pub enum Instruction {
    /// The function of the inputs, which is also this result of the loop if one is named.
    Map { function: Function, inputs: SmallVec<[Input; 3]>, write: Option<usize> },
    /// This result of the loop is the sum of the input along the axes where it has the stride zero, over the divisor.
    Sum { input: Input, write: usize, divisor: f32 },
}

impl Instruction {
    /// Its operands.
    pub fn inputs(&self) -> &[Input] {
        match self {
            Self::Map { inputs, .. } => inputs,
            Self::Sum { input, .. } => std::slice::from_ref(input),
        }
    }

    /// Its operands, to be changed.
    pub fn inputs_mut(&mut self) -> &mut [Input] {
        match self {
            Self::Map { inputs, .. } => inputs,
            Self::Sum { input, .. } => std::slice::from_mut(input),
        }
    }

    /// The result of the loop that it writes.
    pub fn write(&self) -> Option<usize> {
        match *self {
            Self::Map { write, .. } => write,
            Self::Sum { write, .. } => Some(write),
        }
    }
}

/// The elements in a tile.
pub(super) const TILE: usize = 1024;

/// The part of a tile in some memory: a place of the loop, a number or a register, which are counted in that order.
#[derive(Clone, Copy, Default)]
pub(super) struct Tile {
    pub memory: usize,
    /// The distance between its rows.
    pub pitch: isize,
    /// One, or zero if each row is one number, of which it holds a vector.
    pub step: usize,
}

/// What is done for each tile.
pub(super) enum Move {
    /// It is flat if the rows of all operands continue each other.
    Map {
        function: Function,
        inputs: [Tile; 3],
        result: Tile,
        is_flat: bool,
    },
    Gather {
        place: usize,
        element: Element,
        to: Tile,
    },
    Scatter {
        from: Tile,
        place: usize,
    },
    Sum {
        from: Tile,
        place: usize,
    },
}

/// A result that is a sum.
pub(super) struct Total {
    pub place: usize,
    pub count: usize,
    pub divisor: f32,
}

pub(super) struct Loop {
    /// The length of each axis, the innermost first, and the strides of each place. There are two axes at least.
    pub lens: Shape,
    pub strides: Vec<Strides>,
    /// The length of a tile's rows, and their number.
    pub tile: [usize; 2],
    pub tiles: usize,
    pub moves: Vec<Move>,
    pub numbers: Vec<[f32; MOST_LANES]>,
    pub registers: usize,
    pub totals: Vec<Total>,
    pub work: usize,
}

impl Loop {
    /// # Panics
    ///
    /// If the instructions do not fit the places, whose types are `elements`.
    pub fn new(instructions: &[Instruction], reads: &[Place], writes: &[Place], elements: &[Element]) -> Self {
        let places: Vec<_> = reads.iter().chain(writes).collect();
        assert!(places.iter().all(|place| place.shape == places[0].shape), "the places of a loop have one shape");
        assert!(elements.iter().all(|element| matches!(element, Element::F32 | Element::Bool)));
        let written = instructions.iter().filter_map(Instruction::write);
        assert!(written.eq(0..writes.len()), "each result is written once, in order");

        let (lens, strides, tile) = arrange(&places);
        let inputs = instructions.iter().flat_map(Instruction::inputs);
        let numbers =
            inputs.filter_map(|&input| if let Input::Number(x) = input { Some([x; _]) } else { None }).collect();
        let (moves, totals) = Default::default();
        let mut this = Self { lens, strides, tile, tiles: 0, moves, numbers, registers: 0, totals, work: 0 };
        this.tiles = (0..this.lens.len()).map(|axis| this.tiles_along(axis)).product();
        let mut writer = Writer::new(this, instructions, elements, reads.len());
        for (number, instruction) in instructions.iter().enumerate() {
            match *instruction {
                Instruction::Map { function, ref inputs, write } => {
                    assert!(inputs.len() == function.needs().0 && write.is_none_or(|own| writes[own].is_injective()));
                    writer.map(number, function, inputs, write.map(|write| reads.len() + write));
                }
                Instruction::Sum { input, write, divisor } => {
                    let (place, count) = (reads.len() + write, writes[write].filled().expect("a sum has no gaps"));
                    writer.sum(input, Total { place, count, divisor });
                }
            }
            writer.release(number, instruction.inputs());
        }
        Self { work: places[0].count().saturating_mul(writer.work + places.len() * PASS / 3), ..writer.made }
    }
}

/// The axes, with those that continue each other in all places joined, and the size of a tile.
fn arrange(places: &[&Place]) -> (Shape, Vec<Strides>, [usize; 2]) {
    let (mut lens, mut strides) = (Shape::new(), vec![Strides::new(); places.len()]);
    for (dim, &len) in places[0].shape.iter().enumerate().rev().filter(|(_, len)| **len > 1) {
        let continues = |inner: usize, (place, own): (&&Place, &Strides)| {
            own.last().is_some_and(|stride| stride * inner as isize == place.strides[dim])
        };
        match lens.last_mut() {
            Some(inner) if iter::zip(places, &strides).all(|pair| continues(*inner, pair)) => *inner *= len,
            _ => {
                lens.push(len);
                iter::zip(places, &mut strides).for_each(|(place, own)| own.push(place.strides[dim]));
            }
        }
    }
    lens.resize(lens.len().max(2), 1);
    strides.iter_mut().for_each(|own| own.resize(lens.len(), 0));

    // The rows of a tile run where a transposed place has its neighbours, or else along an axis that fills the tile.
    let transposed =
        strides.iter().filter(|own| own[0].abs() > 1).find_map(|own| own.iter().position(|&step| step == 1));
    let longest = (1..lens.len()).rev().max_by_key(|&axis| lens[axis]).filter(|_| lens[0] * lens[1] < TILE / 4);
    let rows = transposed.or(longest).unwrap_or(1);
    lens.swap(1, rows);
    strides.iter_mut().for_each(|own| own.swap(1, rows));
    let len = lens[0].min(if transposed.is_some() { TILE / lens[1].min(32) } else { TILE });
    let tile = [len, lens[1].min(TILE / len)];
    (lens, strides, tile)
}

/// Writes the moves, and gives out the registers.
struct Writer<'a> {
    made: Loop,
    elements: &'a [Element],
    reads: usize,
    /// Where each read is, and then each instruction's result, while it is needed.
    values: Vec<Option<Tile>>,
    last_uses: Vec<usize>,
    numbers_used: usize,
    free: Vec<usize>,
    /// For each element.
    work: usize,
}

impl<'a> Writer<'a> {
    fn new(made: Loop, instructions: &[Instruction], elements: &'a [Element], reads: usize) -> Self {
        let values = vec![None; reads + instructions.len()];
        let last_uses = vec![0; values.len()];
        let mut this = Self { made, elements, reads, values, last_uses, numbers_used: 0, free: Vec::new(), work: 0 };
        for (number, instruction) in instructions.iter().enumerate() {
            for &input in instruction.inputs() {
                this.value(input).into_iter().for_each(|value| this.last_uses[value] = number);
            }
        }
        this
    }

    fn value(&self, input: Input) -> Option<usize> {
        match input {
            Input::Read(read) => Some(Some(read).filter(|&read| read < self.reads).expect("it is an operand")),
            Input::Made(instruction) => Some(self.reads + instruction),
            Input::Number(_) => None,
        }
    }

    fn first_register(&self) -> usize {
        self.made.strides.len() + self.made.numbers.len()
    }

    fn register(&mut self) -> Tile {
        let memory = self.free.pop().unwrap_or_else(|| {
            self.made.registers += 1;
            self.first_register() + self.made.registers - 1
        });
        Tile { memory, pitch: self.made.tile[0] as isize, step: 1 }
    }

    /// A place as the instructions can use it, if its rows are long enough to fill a vector or continue each other.
    fn in_memory(&self, place: usize) -> Option<Tile> {
        let ([len, rows], strides) = (self.made.tile, &self.made.strides[place]);
        let pitch = if rows == 1 { len as isize } else { strides[1] };
        let is_usable = (strides[0] == 1 || len == 1) && (len >= MOST_LANES || pitch == len as isize);
        (is_usable && self.elements[place] == Element::F32).then_some(Tile { memory: place, pitch, step: 1 })
    }

    fn tile_of(&mut self, input: Input) -> Tile {
        let Some(value) = self.value(input) else {
            self.numbers_used += 1;
            return Tile { memory: self.made.strides.len() + self.numbers_used - 1, pitch: 0, step: 0 };
        };
        if let Input::Read(place) = input
            && self.values[value].is_none()
        {
            self.values[value] = self.in_memory(place).or_else(|| Some(self.gathered(place)));
        }
        self.values[value].expect("an instruction reads only what is made before it")
    }

    fn gathered(&mut self, place: usize) -> Tile {
        let register = self.register();
        let to = match self.made.strides[place][..2] {
            [0, 0] => Tile { pitch: 0, step: 0, ..register },
            [0, _] if self.made.tile[0] >= MOST_LANES => Tile { pitch: MOST_LANES as isize, step: 0, ..register },
            _ => register,
        };
        self.made.moves.push(Move::Gather { place, element: self.elements[place], to });
        to
    }

    fn apply(&mut self, function: Function, operands: &[Tile], result: Tile) {
        let len = self.made.tile[0] as isize;
        let is_flat = operands.iter().chain([&result]).all(|tile| tile.pitch == len * tile.step as isize);
        let inputs = [0, 1, 2].map(|place| operands.get(place).copied().unwrap_or_default());
        self.made.moves.push(Move::Map { function, inputs, result, is_flat });
        self.work += function.work();
    }

    fn map(&mut self, number: usize, function: Function, inputs: &[Input], place: Option<usize>) {
        let operands: SmallVec<[_; 3]> = inputs.iter().map(|&input| self.tile_of(input)).collect();
        let in_memory = place.and_then(|place| self.in_memory(place));
        let result = in_memory.unwrap_or_else(|| self.register());
        self.apply(function, &operands, result);
        self.made
            .moves
            .extend(place.filter(|_| in_memory.is_none()).map(|place| Move::Scatter { from: result, place }));
        self.values[self.reads + number] = Some(result);
    }

    fn sum(&mut self, input: Input, total: Total) {
        let mut from = self.tile_of(input);
        if from.step == 0 {
            let repeated = std::mem::replace(&mut from, self.register());
            self.apply(Function::Identity, &[repeated], from);
            self.free.push(from.memory);
        }
        self.made.moves.push(Move::Sum { from, place: total.place });
        self.made.totals.push(total);
    }

    /// Frees the registers that no instruction after `number` reads.
    fn release(&mut self, number: usize, inputs: &[Input]) {
        for input in inputs.iter().copied().chain([Input::Made(number)]) {
            let done = self.value(input).filter(|&value| self.last_uses[value] <= number);
            let memory = done.and_then(|value| self.values[value].take()).map(|tile| tile.memory);
            self.free.extend(memory.filter(|&memory| memory >= self.first_register()));
        }
    }
}
