//! Gives the tests of Burn 0.21 their spelling on Burn 0.22, so that one suite runs on both.
//!
//! The names are the same there, without the backend parameters. Each line stays on its number, so a failure tells its
//! place in the original. A test that needs a backend as a type is marked `#[cfg(not(burn_0_22))]`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::{Captures, Regex};

/// The directories or files that are modules of a test binary: where they are, that binary, and their names.
const SHARED: [(&str, &str, &[&str]); 2] = [
    (
        "../../tests/src",
        "suite",
        &["compiled", "control", "corpus", "custom", "derivatives", "memory", "programs", "support", "training"],
    ),
    (
        "../../crates/backburn-mpi/tests/ranks",
        "ranks",
        &["disagreements", "failures", "gradients", "launch", "models", "shard_checkpoints", "shards", "training"],
    ),
];

/// The names by which the suite calls its backends.
const NAME: &str = r"(?:A::InnerBackend|A|B|T|Twin|Training|Flex|NdArray|OnFlex|OnNdArray|\$backend)";
const BOUND: &str = "(?:Backend|AutodiffBackend|Differentiable|Traceable)";

/// What Burn 0.22 lacks, or has in `release.rs`.
const NOT_IMPORTED: &str = r"\b(?:OnFlex as A|A|OnFlex|OnNdArray|Counted|kernels|Autodiff|AutodiffModule|Budget|Differentiable|DualTensor|Forward|Optimizer|Switched|Trace|Traceable|TensorMetadata|read_sync)\b,?";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(burn_0_22)");
    println!("cargo::rustc-cfg=burn_0_22");
    let (out, respell) = (PathBuf::from(env::var("OUT_DIR").expect("Cargo sets it")), respelling());
    for (originals, binary, names) in SHARED {
        println!("cargo::rerun-if-changed={originals}");
        let mut modules = String::new();
        for name in names {
            let (original, copy) = (Path::new(originals).join(name), out.join(binary).join(name));
            let files = match fs::read_dir(&original) {
                Ok(files) => files.flatten().map(|file| (file.path(), copy.join(file.file_name()))).collect(),
                Err(_) => vec![(original.with_extension("rs"), copy.join("mod.rs"))],
            };
            fs::create_dir_all(&copy).expect("the directory can be made");
            for (from, to) in files {
                let source = fs::read_to_string(from).expect("a test is text");
                fs::write(to, respell(source)).expect("the file can be written");
            }
            modules += &format!("#[allow(unused, clippy::all)] #[path = {:?}] mod {name};\n", copy.join("mod.rs"));
        }
        fs::write(out.join(binary).with_extension("rs"), modules).expect("the file can be written");
    }
}

fn respelling() -> impl Fn(String) -> String {
    let backend = format!(r"(?:(?:Autodiff|Trace)<(?:(?:Autodiff|Trace)<{NAME}>|{NAME})>|{NAME})");
    let rules = [
        // This `T` is no backend.
        (r"(fn \w+<T)>".into(), "$1,>"),
        // Parameters, bounds and arguments.
        (r"(?m)^( *)(?:pub )?type (?:A|T|Twin|Training) = .*$".into(), "$1"),
        (r"(?:impl )?Optimizer<\w+(?:<A>)?, A>(?: \+ StepInBackward<\w+, A>)?".into(), "impl AnOptimizer"),
        (r"<O: impl AnOptimizer>".into(), "<O: AnOptimizer>"),
        (format!(r"<[AB]: {BOUND}>|<B = T>"), ""),
        (r"<'a, A>".into(), "<'a>"),
        (format!(r"<[AB]: {BOUND}, "), "<"),
        (format!(r"(\w|::)<(?:{backend}, |_, (\d))"), "$1<$2"),
        (format!(r"(\w)(?:::)?<{backend}>"), "$1"),
        (r"\b[AB]::Gradients\b".into(), "burn::tensor::Gradients"),
        (r"\b(?:A|B|T|Flex)::(float_)".into(), "burn::backend::Dispatch::$1"),
        // Devices, and what else Burn spells in another way.
        (r"\bDefault::default\(\)".into(), "crate::release::device()"),
        (r"(\bTensor(?:::<[^>]*>)?)::from\(".into(), "$1::on_own_device("),
        (r"\bA::seed\(&device, ".into(), "device.seed("),
        (r"\.into_scalar\(\)".into(), ".into_scalar::<f32>()"),
        (r"(\d)\.elem\(\)".into(), "$1"),
        (r"\bTensor::square\b".into(), "Tensor::<_>::square"),
        (r"\.unwrap_err\(\)".into(), ".err().unwrap()"),
        (r"(?m)^use (?:burn::tensor::(?:backend|ops::\{?Float)|burn_flex|burn_ndarray|backburn_testkit::(?:counting|located)).*$".into(), ""),
        (r"(?m)^mod release;$".into(), "use crate::release;"),
        (r#"include_str!\("(?:\.\./)+"#.into(), r#"crate::release::fixture!(""#),
        (r"\A(//!.*\n)+".into(), "${0}use crate::release::prelude::*;"),
    ];
    let rules = rules.map(|(pattern, to): (String, &str)| (Regex::new(&pattern).expect("a pattern"), to));
    let [imports, lacking] = [r"(?m)^use [^;]*;", NOT_IMPORTED].map(|pattern| Regex::new(pattern).expect("a pattern"));
    move |source| {
        let pruned = |import: &Captures| lacking.replace_all(&import[0], "").replace("::;", "::{};");
        let source = imports.replace_all(&source, pruned).into_owned();
        rules.iter().fold(source, |source, (pattern, to)| pattern.replace_all(&source, *to).into_owned())
    }
}
