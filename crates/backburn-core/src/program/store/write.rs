//! Writing a program, with one line for each feed, step and output.

use alloc::format;
use alloc::string::String;

use serde::Serialize;

use super::json::{BoundedList, Feed, Output, Step};
use super::{BYTES, FORMAT, ITEMS, VERSION};
use crate::ops::Op;
use crate::ops::attributes::{Attribute, Plain};
use crate::program::{Program, ProgramError};

impl Program {
    /// The stored form. A program that could not be loaded again is refused.
    pub fn to_json(&self) -> Result<String, ProgramError> {
        let has_rule = self.steps.iter().any(|step| matches!(step.op, Op::CustomRule(_)));
        let version = if has_rule || self.fixed.iter().any(Option::is_some) { VERSION } else { 1 };
        let mut json = format!("{{\n\"format\": \"{FORMAT}\",\n\"version\": {version},\n");
        json.extend(self.backward_from.map(|first| format!("\"backward_from\": {first},\n")));

        let feeds = self.feeds.iter().zip(&self.metas).zip(&self.fixed);
        let feeds = feeds.map(|((name, meta), fixed)| {
            let fixed = fixed.as_ref().map(Plain::spelled);
            Ok(Feed { name: name.clone(), dtype: meta.dtype.spelled(), shape: meta.shape.spelled(), fixed })
        });
        write_list(&mut json, "feeds", feeds, ",")?;
        let steps = self.steps.iter().map(|step| {
            let with = step.op.attributes();
            let lens =
                with.0.iter().map(|(_, attribute)| if let Attribute::List(list) = attribute { list.len() } else { 0 });
            ITEMS.check(lens.fold(step.args.len(), usize::max))?;
            Ok(Step { op: step.op.name().into(), args: BoundedList(step.args.to_vec()), with })
        });
        write_list(&mut json, "steps", steps, ",")?;
        let outputs =
            self.outputs.iter().zip(&self.results).map(|(name, &value)| Ok(Output { name: name.clone(), value }));
        write_list(&mut json, "outputs", outputs, "\n}")?;
        BYTES.check(json.len())?;
        Ok(json)
    }
}

fn write_list<T: Serialize>(
    json: &mut String,
    name: &str,
    records: impl ExactSizeIterator<Item = Result<T, ProgramError>>,
    after: &str,
) -> Result<(), ProgramError> {
    ITEMS.check(records.len())?;
    json.extend(["\"", name, "\": ["]);
    for (place, record) in records.enumerate() {
        let record = serde_json::to_string(&record?).expect("records hold only what JSON can spell");
        json.extend([if place == 0 { "\n  " } else { ",\n  " }, &record]);
    }
    json.extend(["\n]", after, "\n"]);
    Ok(())
}
