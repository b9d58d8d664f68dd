//! The case format; see `tests/corpus/README.md`.

use serde::Deserialize;
use serde_json::{Map, Value};
use std::str::Lines;

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Multiplies the tolerance.
    pub slack: Option<f64>,
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    pub output: Output,
}

#[derive(Deserialize)]
pub struct Input {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<Num>,
    /// The direction of the JVP and the HVP. Like `grad`, present only if the input is tracked.
    pub v: Option<Vec<f64>>,
    pub grad: Option<Vec<f64>>,
    pub hvp: Option<Vec<f64>>,
}

#[derive(Deserialize)]
pub struct Step {
    pub op: String,
    pub args: Vec<Option<String>>,
    pub out: Vec<String>,
    #[serde(default)]
    pub attrs: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct Output {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    pub cotangent: Vec<f64>,
    pub jvp: Vec<f64>,
}

/// A constant index or mask tensor held in an attribute.
#[derive(Deserialize)]
pub struct Constant {
    pub shape: Vec<usize>,
    pub values: Vec<i64>,
}

/// A JSON number, or the string `"inf"` or `"-inf"`.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "Value")]
pub struct Num(pub f64);

impl TryFrom<Value> for Num {
    type Error = String;
    fn try_from(v: Value) -> Result<Self, String> {
        let n = v.as_f64().or_else(|| v.as_str()?.parse().ok());
        n.map(Num).ok_or_else(|| format!("not a number: {v}"))
    }
}

/// Every case of Burn's own ops, in the order of the file.
pub fn all() -> impl Iterator<Item = Case> {
    lines().filter(|line| !line.starts_with(LINALG)).map(parse)
}

/// The cases of the ops that Burn lacks.
pub fn linalg() -> impl Iterator<Item = Case> {
    lines().filter(|line| line.starts_with(LINALG)).map(parse)
}

const LINALG: &str = r#"{"name":"linalg_"#;

/// The case of that name.
pub fn named(name: &str) -> Case {
    let key = format!(r#"{{"name":"{name}""#);
    parse(lines().find(|line| line.starts_with(&key)).unwrap_or_else(|| panic!("no case is called {name}")))
}

fn lines() -> Lines<'static> {
    include_str!("../../../tests/corpus/cases.jsonl").lines()
}

fn parse(line: &str) -> Case {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{MALFORMED}: {error}: {line:.80}"))
}

impl Case {
    pub fn is_convention(&self) -> bool {
        self.tags.iter().any(|t| t == "convention")
    }

    pub fn has_second_order(&self) -> bool {
        self.inputs.iter().any(|i| i.hvp.is_some())
    }
}

impl Input {
    pub fn is_tracked(&self) -> bool {
        self.grad.is_some()
    }
}

/// Starts the message of a panic that is the fault of the case file, not of a backend.
pub const MALFORMED: &str = "malformed case";

impl Step {
    /// An attribute; an absent one reads as `null`, so ask for an `Option` if it may be absent.
    pub fn attr<T: for<'a> Deserialize<'a>>(&self, key: &str) -> T {
        T::deserialize(self.attrs.get(key).unwrap_or(&Value::Null))
            .unwrap_or_else(|e| panic!("{MALFORMED}: {}.{key}: {e}", self.op))
    }

    pub fn num(&self, key: &str) -> f64 {
        self.attr::<Num>(key).0
    }

    pub fn dim(&self) -> usize {
        self.attr("dim")
    }

    pub fn unknown(&self, what: &str) -> ! {
        panic!("{MALFORMED}: {}: unknown {what}", self.op)
    }
}
