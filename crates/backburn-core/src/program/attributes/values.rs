//! How each type of attribute is spelled.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Attribute, Attributes, Entries, Number, Read};
use crate::meta::{DType, Shape};
use crate::ops::{Filter, Outside, Relation, Span, Update};
use crate::program::{Bits, FixedDims, IntType, Law, RuleSource, typing};

/// A value that is one attribute.
pub(in crate::program) trait Plain: Sized {
    /// What a file must have in its place.
    const EXPECTED: &str;

    fn spelled(&self) -> Attribute;
    fn parse(attribute: Attribute) -> Option<Self>;
}

impl<T: Plain> Attributes for T {
    fn write(&self, name: &'static str, entries: &mut Entries) {
        entries.0.push((name.into(), self.spelled()));
    }

    fn read(name: &'static str, entries: &mut Entries) -> Read<Self> {
        T::parse(entries.take(name)?).ok_or_else(|| format!("the attribute `{name}` must be {}", T::EXPECTED))
    }
}

impl<T: Plain> Attributes for Option<T> {
    fn write(&self, name: &'static str, entries: &mut Entries) {
        self.iter().for_each(|value| value.write(name, entries));
    }

    fn read(name: &'static str, entries: &mut Entries) -> Read<Self> {
        entries.has(name).then(|| T::read(name, entries)).transpose()
    }
}

macro_rules! numbers {
    ($($type:ty, $one:literal, $many:literal: |$value:ident| $spelled:expr, |$number:ident| $parsed:expr;)+) => {$(
        impl Plain for $type {
            const EXPECTED: &str = $one;

            fn spelled(&self) -> Attribute {
                let $value = *self;
                Attribute::Number($spelled)
            }

            fn parse(attribute: Attribute) -> Option<Self> {
                let Attribute::Number($number) = attribute else { return None };
                $parsed
            }
        }

        impl Plain for Arc<[$type]> {
            const EXPECTED: &str = $many;

            fn spelled(&self) -> Attribute {
                Attribute::List(self.iter().map(|&$value| $spelled).collect())
            }

            fn parse(attribute: Attribute) -> Option<Self> {
                let Attribute::List(list) = attribute else { return None };
                list.into_iter().map(|$number| $parsed).collect()
            }
        }
    )+};
}

numbers! {
    f64, "a number", "a list of numbers": |value| Number::Real(value.to_bits()), |number| Some(number.real());
    i64, "an integer", "a list of integers": |value| Number::Whole(value), |number| number.whole();
    usize, "a count within the limits", "a list of counts within the limits":
        |value| Number::Whole(value as i64),
        |number| usize::try_from(number.whole()?).ok().filter(|&count| count <= typing::MOST_ELEMENTS);
}

impl Number {
    /// An editor may have written `1.0` as `1`.
    fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(bits) => f64::from_bits(bits),
        }
    }

    fn whole(self) -> Option<i64> {
        if let Self::Whole(whole) = self { Some(whole) } else { None }
    }
}

impl Plain for bool {
    const EXPECTED: &str = "true or false";

    fn spelled(&self) -> Attribute {
        Attribute::Flag(*self)
    }

    fn parse(attribute: Attribute) -> Option<Self> {
        if let Attribute::Flag(flag) = attribute { Some(flag) } else { None }
    }
}

impl Plain for Shape {
    const EXPECTED: &str = "a list of lengths within the limits";

    fn spelled(&self) -> Attribute {
        Attribute::List(self.iter().map(|&len| Number::Whole(len as i64)).collect())
    }

    fn parse(attribute: Attribute) -> Option<Self> {
        let lens = <Arc<[usize]>>::parse(attribute)?;
        (lens.len() <= typing::MOST_AXES).then(|| lens[..].into())
    }
}

impl Plain for [usize; 2] {
    const EXPECTED: &str = "two lengths";

    fn spelled(&self) -> Attribute {
        Shape::from(*self).spelled()
    }

    fn parse(attribute: Attribute) -> Option<Self> {
        Shape::parse(attribute)?.try_dims().ok()
    }
}

impl Attributes for Arc<[Span]> {
    fn write(&self, _: &'static str, entries: &mut Entries) {
        Shape::from_iter(self.iter().map(|span| span.start)).write("start", entries);
        Shape::from_iter(self.iter().map(|span| span.len)).write("len", entries);
        let steps: Arc<[i64]> = self.iter().map(|span| span.step as i64).collect();
        steps.iter().any(|&step| step != 1).then_some(steps).write("step", entries);
    }

    fn read(_: &'static str, entries: &mut Entries) -> Read<Self> {
        let (starts, lens) = (Shape::read("start", entries)?, Shape::read("len", entries)?);
        let steps = <Option<Arc<[i64]>>>::read("step", entries)?.unwrap_or_else(|| lens.iter().map(|_| 1).collect());
        let steps: Vec<isize> = steps.iter().filter_map(|&step| step.try_into().ok()).collect();
        if [starts.len(), steps.len()] != [lens.len(); 2] {
            return Err("`start`, `len` and `step` must have one entry for each axis".into());
        }
        Ok((0..lens.len()).map(|dim| Span { start: starts[dim], len: lens[dim], step: steps[dim] }).collect())
    }
}

macro_rules! words {
    ($($type:ident { $($variant:ident $word:literal),+ })+) => {$(
        impl Plain for $type {
            const EXPECTED: &str = concat!("one of" $(, " \"", $word, "\"")+);

            fn spelled(&self) -> Attribute {
                Attribute::Word(match self { $(Self::$variant => $word,)+ }.into())
            }

            fn parse(attribute: Attribute) -> Option<Self> {
                let Attribute::Word(word) = attribute else { return None };
                match &*word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    )+};
}

words! {
    DType { F64 "f64", F32 "f32", Flex32 "flex32", F16 "f16", BF16 "bf16", Int "int", Bool "bool", Quantized "quantized" }
    IntType { I8 "i8", I16 "i16", I32 "i32", I64 "i64", U8 "u8", U16 "u16", U32 "u32", U64 "u64" }
    Relation { Equal "equal", Below "below", AtMost "at_most", Above "above", AtLeast "at_least" }
    Bits { And "and", Or "or", Xor "xor", ShiftLeft "shift_left", ShiftRight "shift_right" }
    Law { Standard "standard", Bernoulli "bernoulli", Uniform "uniform", Normal "normal" }
    RuleSource { CustomOp "custom_op", Hook "hook" }
    FixedDims { AllButFirst "all_but_first", All "all" }
    Update { Assign "assign", Add "add", Mul "mul", Min "min", Max "max" }
    Filter { Nearest "nearest", Bilinear "bilinear", Bicubic "bicubic", Lanczos3 "lanczos3" }
    Outside { Zeros "zeros", Border "border", Reflection "reflection" }
}
