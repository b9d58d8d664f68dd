//! An op's attributes as named numbers, words and lists. Listings show them, files hold them, and two steps are the
//! same op if theirs are equal.

// Only files are read.
#![cfg_attr(not(feature = "serde"), allow(dead_code))]

#[macro_use]
mod values;

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

pub(crate) use values::Plain;

use crate::meta::Meta;

/// What was read, or what is wrong with it.
pub(crate) type Read<T> = Result<T, String>;

/// A whole number, or the bits of a real one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    Whole(i64),
    Real(u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Attribute {
    Flag(bool),
    Number(Number),
    Word(Cow<'static, str>),
    List(Vec<Number>),
}

/// The attributes of one op.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Entries(pub Vec<(Cow<'static, str>, Attribute)>);

impl Entries {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// Whether one is a real number.
    #[cfg(feature = "std")]
    pub fn has_real(&self) -> bool {
        self.0.iter().any(|(_, attribute)| matches!(attribute, Attribute::Number(Number::Real(_))))
    }

    fn take(&mut self, name: &str) -> Read<Attribute> {
        let place = self.0.iter().position(|(own, _)| own == name);
        Ok(self.0.remove(place.ok_or_else(|| format!("the attribute `{name}` is missing"))?).1)
    }
}

/// Something that makes up attributes. A plain value is one, called `name`; a struct names its own.
pub(crate) trait Attributes: Sized {
    fn write(&self, name: &'static str, entries: &mut Entries);
    fn read(name: &'static str, entries: &mut Entries) -> Read<Self>;
}

/// Implements [`Attributes`] from the pattern of a struct, with a name for each field. The names are part of the stored
/// format. A field that is a struct gives its own attributes.
macro_rules! attributes {
    (@impl $type:ident [$($fields:tt)*] $($field:ident)*) => {
        impl $crate::ops::attributes::Attributes for $type {
            fn write(&self, _: &'static str, _entries: &mut $crate::ops::attributes::Entries) {
                let Self $($fields)* = self;
                $($crate::ops::attributes::Attributes::write($field, stringify!($field), _entries);)*
            }

            fn read(
                _: &'static str,
                _entries: &mut $crate::ops::attributes::Entries,
            ) -> $crate::ops::attributes::Read<Self> {
                $(let $field = $crate::ops::attributes::Attributes::read(stringify!($field), _entries)?;)*
                Ok(Self $($fields)*)
            }
        }
    };
    (unstored $type:ident) => {
        impl $crate::ops::attributes::Attributes for $type {
            fn write(&self, _: &'static str, _: &mut $crate::ops::attributes::Entries) {}

            fn read(_: &'static str, _: &mut $crate::ops::attributes::Entries) -> $crate::ops::attributes::Read<Self> {
                Err("a program cannot hold this op".into())
            }
        }
    };
    ($type:ident $(($($place:ident),+))? $({ $($field:ident),+ })?) => {
        attributes!(@impl $type [$(($($place),+))? $({ $($field),+ })?] $($($place)+)? $($($field)+)?);
    };
}

attributes!(Meta { dtype, shape });

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Real(bits) => write!(f, "{:?}", f64::from_bits(bits)),
        }
    }
}

/// Long lists are cut short.
impl fmt::Display for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        for (place, (name, attribute)) in self.0.iter().enumerate() {
            write!(f, "{}{name}=", if place == 0 { "" } else { ", " })?;
            match attribute {
                Attribute::Flag(flag) => write!(f, "{flag}")?,
                Attribute::Number(number) => write!(f, "{number}")?,
                Attribute::Word(word) => f.write_str(word)?,
                Attribute::List(list) => {
                    let mut shown = f.debug_list();
                    shown.entries(list.iter().take(SHOWN).map(|number| fmt::from_fn(move |f| write!(f, "{number}"))));
                    if list.len() > SHOWN { shown.finish_non_exhaustive() } else { shown.finish() }?;
                }
            }
        }
        Ok(())
    }
}
