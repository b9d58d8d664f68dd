//! Reading a program, of which nothing is trusted.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::Display;

use super::json::{Document, Feed, Header, Step};
use super::{BYTES, FORMAT, ITEMS, VERSION};
use crate::meta::{DType, Meta, Metas, Shape};
use crate::ops::Op;
use crate::ops::attributes::{Plain, Read};
use crate::program::{FixedDims, Program, ProgramError};

impl Program {
    /// The program that `bytes` hold.
    pub fn from_json(bytes: &[u8]) -> Result<Self, ProgramError> {
        BYTES.check(bytes.len())?;
        // Editors may add a byte order mark, and some then write UTF-16.
        let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else {
            return Err(invalid("the text is neither UTF-8 nor UTF-16"));
        };
        // A later version may differ in anything else.
        let Header { format, version } = serde_json::from_str(&text).map_err(malformed)?;
        if format != FORMAT || version == 0 {
            return Err(invalid(format_args!("its format must be \"{FORMAT}\", of version 1 or later")));
        }
        if version > VERSION {
            return Err(ProgramError::TooNew { version, supported: VERSION });
        }
        let Document { backward_from, feeds, steps, outputs, .. } = serde_json::from_str(&text).map_err(malformed)?;

        let feeds =
            feeds.0.into_iter().enumerate().map(|(number, feed)| {
                read_feed(feed).map_err(|reason| invalid(format_args!("feed {number}: {reason}")))
            });
        let (feeds, fixed): (Vec<_>, _) = feeds.collect::<Result<_, _>>()?;
        let mut program = Self { fixed, ..Self::with_feeds(feeds)? };
        for (number, step) in steps.0.into_iter().enumerate() {
            program.read_step(step).map_err(|reason| invalid(format_args!("step {number}: {reason}")))?;
        }
        if let Some(number) = outputs.0.iter().position(|output| output.value >= program.metas.len()) {
            return Err(invalid(format_args!("output {number} names a value that does not exist")));
        }
        if backward_from.is_some_and(|first| first > program.steps.len()) {
            return Err(invalid("`backward_from` lies beyond the last step"));
        }
        Self { backward_from, ..program }.with_outputs(outputs.0.into_iter().map(|output| (output.name, output.value)))
    }

    fn read_step(&mut self, Step { op: name, args, mut with }: Step) -> Read<()> {
        let op = Op::read(&name, &mut with).ok_or_else(|| format!("there is no op {name:?}"))??;
        if let Some((attribute, _)) = with.0.first() {
            return Err(format!("the attribute {attribute:?} is repeated, or none of `{name}`"));
        }
        let operand = |&arg: &usize| {
            self.metas
                .get(arg)
                .cloned()
                .ok_or_else(|| format!("it reads %{arg}, which is not made before it, as in a cycle"))
        };
        let operands: Metas = args.0.iter().map(operand).collect::<Read<_>>()?;
        let results = op.check(&operands).map_err(|error| op.complaint(&operands, error))?;
        self.push(op, args.0[..].into(), results);
        Ok(())
    }
}

fn read_feed(Feed { name, dtype, shape, fixed }: Feed) -> Read<((String, Meta), Option<FixedDims>)> {
    let dtype = DType::parse(dtype).ok_or_else(|| format!("`dtype` must be {}", DType::EXPECTED))?;
    let shape = Shape::parse(shape).ok_or_else(|| format!("`shape` must be {}", Shape::EXPECTED))?;
    let fixed =
        fixed.map(|fixed| FixedDims::parse(fixed).ok_or_else(|| format!("`fixed` must be {}", FixedDims::EXPECTED)));
    Ok(((name, Meta { shape, dtype }), fixed.transpose()?))
}

fn malformed(error: serde_json::Error) -> ProgramError {
    match error.to_string() {
        message if message.starts_with(ITEMS.what) => ITEMS.exceeded(),
        _ if error.is_eof() => invalid(format_args!("the text is cut short at line {}", error.line())),
        message => invalid(message),
    }
}

/// A reason may quote the file, so it is cut short, and what is invisible in it is spelled out.
fn invalid(reason: impl Display) -> ProgramError {
    const SHOWN: usize = 400;
    let mut shown = String::new();
    for letter in reason.to_string().chars().take(SHOWN) {
        if letter.is_control() { shown.extend(letter.escape_debug()) } else { shown.push(letter) }
    }
    ProgramError::Invalid { reason: shown }
}
