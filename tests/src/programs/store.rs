//! The stored format, and what a loader does with files that are not in it.

use super::*;
use crate::support::{assert_close, assert_says, constant, ints, values};
use backburn::prelude::*;
use backburn::program::ProgramError;
use backburn::{Autodiff, Error};
use burn::tensor::{Distribution, Int};
use burn_ndarray::NdArray;
use std::fs;

/// The program of [`sampler`], as the first version of the format has it.
const FIRST: &str = include_str!("../../fixtures/program-v1.json");
/// The program of [`guarded`].
const SECOND: &str = include_str!("../../fixtures/program-v2.json");
const CORPUS: &str = include_str!("../../fixtures/corpus-programs-v1.jsonl");

/// It has the instructions that no gradient of the corpus has.
fn sampler() -> Program {
    let program = capture(|tracer| {
        let (x, picks) = (tracer.placeholder::<1, Float>("x", [3]), tracer.placeholder::<1, Int>("picks", [2]));
        let picks = (picks.cast(burn::tensor::DType::U8).bitwise_xor_scalar(1)).cast(burn::tensor::DType::I32);
        let hidden = x.clone().greater(constant([0.5, 9.0, 0.1])).bool_and(crate::support::mask([true, true, false]));
        let kept = x.random_like(Distribution::Bernoulli(1.0)) * x.clone().detach();
        tracer.output("y", (x.mask_fill(hidden, f32::NEG_INFINITY).exp() * kept).select(0, picks));
    });
    program.gradient(&["y"], &["x"]).unwrap()
}

fn check_sampler<B: Backend>(program: &Program) {
    let feeds = Feeds::new().with("x", constant::<B, 1>([1.0, 0.0, 2.0])).with("picks", ints::<B, 1>([1, 3]));
    let (outputs, want) = (program.eval_all(feeds).unwrap(), 2.0 * 2f64.exp());
    assert_close(outputs.float::<1>("y").unwrap(), &[0.0, want]);
    assert_close(outputs.float::<1>("grad.x").unwrap(), &[0.0, 0.0, want]);
}

fn refusal(json: impl AsRef<[u8]>) -> ProgramError {
    match Program::from_json(json) {
        Err(Error::Program(error)) => error,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn a_file_of_the_first_version_runs_on_any_backend() {
    let program = Program::from_json(FIRST).unwrap();
    check_sampler::<Flex>(&program);
    check_sampler::<NdArray>(&program);
    assert_eq!(program.to_json().unwrap(), FIRST);
}

/// It has what the second version added: a shape that was read, and a derivative that the program does not hold.
fn guarded() -> Program {
    let program = Tracer::<Autodiff<T>>::capture(&Default::default(), |tracer| {
        let x = tracer.placeholder::<1, Float>("x", [2]).require_grad();
        let [len] = x.dims();
        tracer.output("y", (x / len as f64).hook(|grad| -grad));
    });
    program.unwrap()
}

#[test]
fn a_file_of_the_second_version_keeps_its_refusals() {
    assert_eq!(guarded().to_json().unwrap(), SECOND);
    let program = Program::from_json(SECOND).unwrap();
    assert_close(vector(&program, x_is([2.0, 6.0]), "y"), &[1.0, 3.0]);
    assert_says(program.eval_all(x_is([1.0; 3])).unwrap_err(), &["`dims` fixed that shape"]);
    assert_says(program.gradient(&["y"], &["x"]).unwrap_err(), &["a hook"]);
}

#[test]
fn saving_replaces_a_file_whole_or_not_at_all() {
    let dir = tempfile::tempdir().unwrap();
    let (path, other_name) = (dir.path().join("step.json"), dir.path().join("old.json"));
    fs::write(&path, "old").unwrap();
    // A second name for the old file shows that it is never written to.
    fs::hard_link(&path, &other_name).unwrap();
    sampler().save(&path).unwrap();
    check_sampler::<Flex>(&Program::load(&path).unwrap());
    assert_eq!(fs::read_to_string(&other_name).unwrap(), "old");

    fs::create_dir(dir.path().join("taken")).unwrap();
    assert_says(sampler().save(dir.path().join("taken")).unwrap_err(), &["cannot use the file", "taken"]);
    assert_says(Program::load(dir.path().join("missing")).unwrap_err(), &["cannot use the file", "missing"]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 3);
}

#[test]
fn every_bit_of_a_number_comes_back() {
    let numbers =
        [0.1 + 0.2, 1.0 / 3.0, 5e-324, -0.0, f64::MAX, f64::INFINITY, f64::NAN, f64::MIN_POSITIVE.next_down()];
    let wide = |data: [f64; 8]| Tensor::<T, 1>::from_data(data, (&Default::default(), burn::tensor::DType::F64));
    let loaded = Program::from_json(capture(|tracer| tracer.output("y", wide(numbers))).to_json().unwrap()).unwrap();
    assert!(values(vector(&loaded, Feeds::new(), "y")).into_iter().map(f64::to_bits).eq(numbers.map(f64::to_bits)));
}

#[test]
fn a_file_that_an_editor_saved_again_loads_the_same() {
    let tree: serde_json::Value = serde_json::from_str(FIRST).unwrap();
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{FIRST}").encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let versions = [
        format!("\u{feff}{}\r\n\r\n", FIRST.replace('\n', "\r\n")).into_bytes(),
        tree.to_string().replace("1.0", "1").into_bytes(),
        format!("{tree:#}").replace("  ", "\t").into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ];
    for version in versions {
        assert_eq!(Program::from_json(version).unwrap().to_json().unwrap(), FIRST);
    }
}

fn with_steps(steps: &str) -> String {
    let feeds = r#"[{"name":"x","dtype":"f32","shape":[2,3]},{"name":"i","dtype":"int","shape":[2,3]}]"#;
    format!(
        r#"{{"format":"backburn-program","version":1,"feeds":{feeds},"steps":[{steps}],"outputs":[{{"name":"y","value":2}}]}}"#
    )
}

#[test]
fn each_kind_of_damage_has_its_message() {
    Program::from_json(with_steps(r#"{"op":"exp","args":[0]}"#)).unwrap();
    for (steps, message) in [
        (r#"{"op":"exp","args":[3]},{"op":"exp","args":[2]}"#, "step 0: it reads %3, which is not made before it"),
        (r#"{"op":"exp","args":[2]}"#, "as in a cycle"),
        (r#"{"op":"exp","args":[1]}"#, "`exp` cannot take (Int [2, 3])"),
        (r#"{"op":"add","args":[0,1]}"#, "wrong element type"),
        (r#"{"op":"add","args":[0]}"#, "number of operands"),
        (r#"{"op":"matmul","args":[0,0]}"#, "as many columns"),
        (r#"{"op":"frobnicate","args":[0]}"#, "no op \"frobnicate\""),
        (r#"{"op":"sum_dim","args":[0]}"#, "`dim` is missing"),
        (r#"{"op":"sum_dim","args":[0],"with":{"dim":2}}"#, "below the rank"),
        (r#"{"op":"sum_dim","args":[0],"with":{"dim":-1}}"#, "`dim` must be a count"),
        (r#"{"op":"exp","args":[0],"with":{"base":2}}"#, "\"base\" is repeated, or none of `exp`"),
        (r#"{"op":"slice","args":[0],"with":{"start":[0,2],"len":[2,2]}}"#, "must lie within"),
        (r#"{"op":"floats","args":[],"with":{"dtype":"f32","shape":[3],"values":[1]}}"#, "one value for each element"),
        (
            r#"{"op":"full","args":[],"with":{"dtype":"f32","shape":[4294967296,4294967296],"value":0}}"#,
            "2^40 elements",
        ),
        ("", "output 0 names a value that does not exist"),
    ] {
        assert_says(refusal(with_steps(steps)), &[message]);
    }
    assert_says(refusal(FIRST.replace("backburn-program", "onnx")), &["its format must be"]);
    assert_says(refusal(b"\x89PNG\r\n"), &["neither UTF-8 nor UTF-16"]);
    assert_says(refusal(format!("{{\"steps\":{}", "[".repeat(1 << 20))), &["cut short"]);
}

#[test]
fn a_file_is_refused_wherever_it_is_cut() {
    (0..FIRST.trim_end().len()).for_each(|len| assert_says(refusal(&FIRST[..len]), &["no valid program", " at line "]));
}

#[test]
fn a_later_version_is_refused_as_such_whatever_else_it_holds() {
    let error = refusal(r#"{"graph": {"kinds": [[1]]}, "format": "backburn-program", "version": 3}"#);
    assert_says(error, &["format version 3", "up to 2", "Update backburn"]);
}

#[test]
fn a_file_beyond_the_limits_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 36).unwrap();
    assert_says(Program::load(file.path()).unwrap_err(), &["at most 268435456 bytes"]);
    let operands = format!(r#"{{"op":"cat","args":[{}0],"with":{{"dim":0}}}}"#, "0,".repeat(1 << 22));
    assert_says(refusal(with_steps(&operands)), &["at most 4194304 entries"]);
}

/// Changes a few tokens, so that most results are still JSON and reach the checks behind the parser.
fn mutated(json: &str, rng: &mut fastrand::Rng) -> Vec<u8> {
    const NUMBERS: [&str; 12] =
        ["0", "1", "2", "3", "5", "-1", "0.5", "1e300", "65536", "1099511627776", "9223372036854775807", "1,1"];
    let is_word = |letter: char| letter.is_alphanumeric() || "_.-".contains(letter);
    let mut tokens: Vec<&str> = Vec::new();
    let mut rest = json;
    while let Some(first) = rest.chars().next() {
        let token;
        (token, rest) = rest.split_at(rest.find(|letter| is_word(letter) != is_word(first)).unwrap_or(rest.len()));
        tokens.push(token);
    }
    let numbers: Vec<usize> = (0..tokens.len()).filter(|&place| tokens[place].parse::<f64>().is_ok()).collect();
    for _ in 0..rng.usize(1..4) {
        let (place, other) = (rng.usize(..tokens.len()), rng.usize(..tokens.len()));
        match rng.u8(..8) {
            0 => tokens[place] = "",
            1 | 2 => tokens[place] = tokens[other],
            _ => tokens[numbers[place % numbers.len()]] = NUMBERS[other % NUMBERS.len()],
        }
    }
    let mut bytes = tokens.concat().into_bytes();
    if rng.u8(..16) == 0 {
        let place = rng.usize(..bytes.len());
        bytes[place] = rng.u8(..);
    }
    bytes
}

#[test]
fn no_mutation_of_a_file_panics_the_loader_or_what_describes_a_program() {
    let of_corpus = CORPUS.lines().map(|line| &line[line.find('{').unwrap()..line.len() - 1]);
    let (mut rng, mut loaded, mut refused) = (fastrand::Rng::with_seed(6), 0, 0);
    for json in of_corpus.chain([FIRST]) {
        for _ in 0..150 {
            let Ok(program) = Program::from_json(mutated(json, &mut rng)).inspect_err(|_| refused += 1) else {
                continue;
            };
            program.infer(&[]).unwrap();
            assert_eq!(Program::from_json(program.to_json().unwrap()).unwrap().to_string(), program.to_string());
            loaded += 1;
        }
    }
    assert!(loaded > 200 && refused > 5000, "{loaded} loaded, {refused} refused");
}

#[test]
fn a_step_that_was_stored_on_burn_0_22_runs() {
    let program = Program::from_json(include_str!("../../fixtures/step-from-burn-0.22.json")).unwrap();
    let feeds = Feeds::new().module("model", &crate::support::line::<Flex>(3.0, 1.0));
    let feeds = feeds.with("x", crate::support::constant::<Flex, 2>([[1.0], [2.0]]));
    let outputs = program.eval_all(feeds.with("labels", crate::support::ints::<Flex, 2>([[1], [5]]))).unwrap();
    // The errors are 2 and -3.
    assert_close(outputs.float::<2>("grad.model.weight").unwrap(), &[2.0 * (2.0 - 6.0)]);
    assert_close(outputs.float::<1>("grad.model.bias").unwrap(), &[-2.0]);
}
