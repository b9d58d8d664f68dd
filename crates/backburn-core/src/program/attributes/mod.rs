//! An op's attributes as named numbers, words and lists. Listings show them, files hold them, and two steps are the
//! same op if theirs are equal.

// Only files are read.
#![cfg_attr(not(feature = "serde"), allow(dead_code))]

mod ops;
mod values;

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

#[cfg(feature = "serde")]
pub(super) use values::Plain;

/// What was read, or what is wrong with it.
pub(super) type Read<T> = Result<T, String>;

/// A whole number, or the bits of a real one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Number {
    Whole(i64),
    Real(u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Attribute {
    Flag(bool),
    Number(Number),
    Word(Cow<'static, str>),
    List(Vec<Number>),
}

/// The attributes of one op.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Entries(pub Vec<(Cow<'static, str>, Attribute)>);

impl Entries {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// Whether one is a real number.
    pub fn has_real(&self) -> bool {
        self.0.iter().any(|(_, attribute)| matches!(attribute, Attribute::Number(Number::Real(_))))
    }

    fn take(&mut self, name: &str) -> Read<Attribute> {
        let place = self.0.iter().position(|(own, _)| own == name);
        Ok(self.0.remove(place.ok_or_else(|| format!("the attribute `{name}` is missing"))?).1)
    }
}

/// Something that makes up attributes. A plain value is one, called `name`; a struct names its own.
pub(super) trait Attributes: Sized {
    fn write(&self, name: &'static str, entries: &mut Entries);
    fn read(name: &'static str, entries: &mut Entries) -> Read<Self>;
}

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
