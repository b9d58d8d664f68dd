//! The records of a file, and how attributes and bounded lists are spelled in JSON.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ITEMS;
use crate::ops::attributes::{Attribute, Entries, Number};

/// What every version of the format starts from.
#[derive(Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(rename = "format")]
    _format: de::IgnoredAny,
    #[serde(rename = "version")]
    _version: de::IgnoredAny,
    pub backward_from: Option<usize>,
    pub feeds: BoundedList<Feed>,
    pub steps: BoundedList<Step>,
    pub outputs: BoundedList<Output>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feed {
    pub name: String,
    pub dtype: Attribute,
    pub shape: Attribute,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Attribute>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub op: Cow<'static, str>,
    pub args: BoundedList<usize>,
    #[serde(default, skip_serializing_if = "is_empty")]
    pub with: Entries,
}

fn is_empty(entries: &Entries) -> bool {
    entries.0.is_empty()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub name: String,
    pub value: usize,
}

/// A list that is refused as soon as it passes the limit.
#[derive(Serialize)]
pub struct BoundedList<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for BoundedList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData)).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(item);
            if list.len() > ITEMS.most {
                return Err(de::Error::custom(ITEMS.what));
            }
        }
        Ok(list)
    }
}

/// JSON has no numbers for these.
const NOT_FINITE: [(&str, f64); 3] = [("inf", f64::INFINITY), ("-inf", f64::NEG_INFINITY), ("nan", f64::NAN)];

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let real = match *self {
            Self::Whole(whole) => return serializer.serialize_i64(whole),
            Self::Real(bits) => f64::from_bits(bits),
        };
        match NOT_FINITE.iter().find(|(_, special)| real == *special || real.is_nan() && special.is_nan()) {
            Some((word, _)) => serializer.serialize_str(word),
            None => serializer.serialize_f64(real),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(AttributeVisitor { within_list: true })? {
            Attribute::Number(number) => Ok(number),
            _ => Err(de::Error::custom("a list may hold only numbers")),
        }
    }
}

impl Serialize for Attribute {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Word(word) => word.serialize(serializer),
            Self::List(list) => list.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AttributeVisitor { within_list: false })
    }
}

struct AttributeVisitor {
    /// Lists do not nest, so reading takes little stack.
    within_list: bool,
}

impl<'de> Visitor<'de> for AttributeVisitor {
    type Value = Attribute;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a flag, a number, a word or a list of numbers")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Attribute, E> {
        Ok(Attribute::Flag(flag))
    }

    fn visit_i64<E>(self, whole: i64) -> Result<Attribute, E> {
        Ok(Attribute::Number(Number::Whole(whole)))
    }

    fn visit_u64<E: de::Error>(self, whole: u64) -> Result<Attribute, E> {
        i64::try_from(whole).map_or_else(|_| AttributeVisitor::real(whole as f64), |whole| self.visit_i64(whole))
    }

    fn visit_f64<E>(self, real: f64) -> Result<Attribute, E> {
        Self::real(real)
    }

    fn visit_str<E>(self, word: &str) -> Result<Attribute, E> {
        match NOT_FINITE.iter().find(|(special, _)| *special == word) {
            Some(&(_, real)) => Self::real(real),
            None => Ok(Attribute::Word(Cow::Owned(word.into()))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Attribute, A::Error> {
        if self.within_list {
            return Err(de::Error::custom("a list may hold only numbers"));
        }
        ListVisitor(PhantomData).visit_seq(items).map(Attribute::List)
    }
}

impl AttributeVisitor {
    fn real<E>(real: f64) -> Result<Attribute, E> {
        Ok(Attribute::Number(Number::Real(real.to_bits())))
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, attribute)| (name, attribute)))
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("attributes by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        const MOST: usize = 16;
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
            if self.0.len() > MOST {
                return Err(de::Error::custom("no op has so many attributes"));
            }
        }
        self.0.shrink_to_fit();
        Ok(self)
    }
}
