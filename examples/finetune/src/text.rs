//! Reads the text to learn, so that how an editor saved it makes no difference to the tokens.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const DEFAULT: &[u8] = include_bytes!("../data/joseph.txt");

/// The text of `file`, or the default one.
pub fn load(file: Option<&Path>) -> Result<String> {
    let Some(file) = file else { return decode(DEFAULT) };
    let bytes = fs::read(file).with_context(|| format!("cannot read the text {}", file.display()))?;
    decode(&bytes).with_context(|| format!("cannot learn from {}", file.display()))
}

fn decode(bytes: &[u8]) -> Result<String> {
    // A byte-order mark overrides the encoding named here, and is removed.
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not {} text; save it as UTF-8", encoding.name());
    ensure!(!text.contains('\0'), "it has NUL characters, as unmarked UTF-16 does; save it as UTF-8 without them");
    ensure!(!text.trim().is_empty(), "it is empty; give a text of a few pages or more");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Naïve “words” 🐑\n\nend\n";

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn byte_order_marks_line_ends_and_utf16_make_no_difference() {
        for line_end in ["\n", "\r\n", "\r"] {
            let plain = TEXT.replace('\n', line_end);
            let marked = format!("\u{feff}{plain}");
            for bytes in
                [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), marked.into(), plain.into()]
            {
                assert_eq!(decode(&bytes).unwrap(), TEXT, "{bytes:?}");
            }
        }
    }

    #[test]
    fn a_blank_text_is_refused() {
        for text in ["", "\u{feff}", " \r\n"] {
            assert!(decode(text.as_bytes()).unwrap_err().to_string().contains("empty"), "{text:?}");
        }
    }

    #[test]
    fn an_unmarked_encoding_is_refused_rather_than_misread() {
        for bytes in [b"na\xefve".to_vec(), utf16("plain", u16::to_le_bytes)] {
            assert!(decode(&bytes).unwrap_err().to_string().contains("save it as UTF-8"), "{bytes:?}");
        }
    }
}
