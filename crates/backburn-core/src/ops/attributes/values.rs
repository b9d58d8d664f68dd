//! How each type of attribute is spelled.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::{Attribute, Attributes, Entries, Number, Read};
use crate::meta::{DType, MOST_AXES, MOST_ELEMENTS, Shape};
use crate::ops::*;

/// A value that is one attribute.
pub(crate) trait Plain: Sized {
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

macro_rules! shared {
    ($($type:ty),+) => {$(
        impl Attributes for Arc<$type> {
            fn write(&self, name: &'static str, entries: &mut Entries) {
                <$type>::write(self, name, entries);
            }

            fn read(name: &'static str, entries: &mut Entries) -> Read<Self> {
                <$type>::read(name, entries).map(Arc::new)
            }
        }
    )+};
}

shared!(Shape, Sliding, ConvGeometry, PoolGeometry);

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
        |number| usize::try_from(number.whole()?).ok().filter(|&count| count <= MOST_ELEMENTS);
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
        (lens.len() <= MOST_AXES).then(|| lens[..].into())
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

impl Attributes for HiddenScore {
    fn write(&self, name: &'static str, entries: &mut Entries) {
        self.0.is_finite().then_some(f64::from(self.0)).write(name, entries);
    }

    fn read(_: &'static str, _: &mut Entries) -> Read<Self> {
        Ok(Self::default())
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

/// Spells each variant of an enum as a word. Further patterns after a `|` get the same word.
macro_rules! words {
    ($($type:ident { $($variant:ident $(| $other:ident)* $word:literal),+ })+) => {$(
        impl $crate::ops::attributes::Plain for $type {
            const EXPECTED: &str = concat!("one of" $(, " \"", $word, "\"")+);

            fn spelled(&self) -> $crate::ops::attributes::Attribute {
                let word = match self { $(Self::$variant $(| Self::$other)* => $word,)+ };
                $crate::ops::attributes::Attribute::Word(word.into())
            }

            fn parse(attribute: $crate::ops::attributes::Attribute) -> Option<Self> {
                let $crate::ops::attributes::Attribute::Word(word) = attribute else { return None };
                match &*word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    )+};
}

words! {
    // A feed takes integers of any width, and a constant has those of the device.
    DType {
        F64 "f64", F32 "f32", Flex32 "flex32", F16 "f16", BF16 "bf16",
        Int | I64 | I32 | I16 | I8 | U64 | U32 | U16 | U8 "int", Bool "bool", Quantized "quantized"
    }
    Relation { Equal "equal", Below "below", AtMost "at_most", Above "above", AtLeast "at_least" }
    Bits { And "and", Or "or", Xor "xor", ShiftLeft "shift_left", ShiftRight "shift_right" }
    Law { Standard "standard", Bernoulli "bernoulli", Uniform "uniform", Normal "normal" }
    RuleSource { CustomOp "custom_op", Hook "hook", Inference "inference" }
    Update { Assign "assign", Add "add", Mul "mul", Min "min", Max "max" }
    Filter { Nearest "nearest", Bilinear "bilinear", Bicubic "bicubic", Lanczos3 "lanczos3" }
    Outside { Zeros "zeros", Border "border", Reflection "reflection" }
}

impl Plain for Width {
    const EXPECTED: &str = r#"one of "i8" "i16" "i32" "i64" "u8" "u16" "u32" "u64""#;

    fn spelled(&self) -> Attribute {
        Attribute::Word(format!("{:?}", self.0).to_lowercase().into())
    }

    fn parse(attribute: Attribute) -> Option<Self> {
        use DType::*;
        [I8, I16, I32, I64, U8, U16, U32, U64].map(Self).into_iter().find(|width| width.spelled() == attribute)
    }
}
