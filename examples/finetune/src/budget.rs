//! The budget as it is typed: a size such as `256MiB`, `256 mb` or `1.5G`, or `none`.

use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;

/// A limit on the bytes of activations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub bytes: usize,
}

impl Budget {
    /// Keeps everything, and only measures.
    pub const NONE: Self = Self { bytes: usize::MAX };
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::NONE);
        }
        // A bare `256` is far likelier to mean megabytes than bytes, so it is refused with the rest.
        let size = text.parse::<ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
        let size = size.ok_or("give a number and a unit, such as 256MiB, 256 MB or 1.5G, or `none`")?;
        Ok(usize::try_from(size.as_u64()).map_or(Self::NONE, |bytes| Self { bytes }))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NONE => f.write_str("none"),
            Self { bytes } => ByteSize(bytes as u64).fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_binary_with_an_i_and_decimal_without() {
        let sizes = [
            ("256MiB", 256 << 20),
            (" 256 mib ", 256 << 20),
            ("1.5Gi", 3 << 29),
            ("256 mb", 256_000_000),
            ("1.5G", 1_500_000_000),
            ("0B", 0),
            ("None", usize::MAX),
        ];
        for (text, bytes) in sizes {
            assert_eq!(text.parse(), Ok(Budget { bytes }), "{text}");
        }
    }

    #[test]
    fn a_bad_size_is_refused_with_examples() {
        for text in ["", "256", "MiB", "-1MiB", "1,5G", "1.2.3G", "256 apples", "25%"] {
            assert!(text.parse::<Budget>().is_err_and(|message| message.contains("256MiB")), "{text}");
        }
    }
}
