//! Deep, wide, leaking and threaded graphs, beside burn-autodiff. Each case runs in a process of its own.

mod cases;

use std::env;
use std::process::{Command, ExitCode};

use backburn_harness::serve::answer;
use backburn_harness::worker::Worker;
use backburn_workloads::Inner;
use burn_autodiff::checkpoint::strategy as peer;
use serde_json::json;

use cases::{CASES, Verdict};

const USAGE: &str = "\
usage: stress [--alone] [--balanced] [NAME...]
  --alone     without burn-autodiff, whose hangs take minutes
  --balanced  under BalancedCheckpointing
  NAME        only the cases whose name contains NAME
Exits with 1 if backburn fails or is wrong in any case.";

/// The CPU seconds that one case may take.
const CPU_LIMIT: f64 = 20.0;

const OURS: &str = "backburn";
const PEER: &str = "burn-autodiff";

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let (flags, names): (Vec<&str>, Vec<&str>) = args.iter().map(String::as_str).partition(|arg| arg.starts_with('-'));
    let balanced = flags.contains(&"--balanced");
    if let ["worker", side] = names[..] {
        let run = runner(side, balanced);
        answer(|case| json!(run(case)));
        return ExitCode::SUCCESS;
    }

    let selected = |case: &&str| names.is_empty() || names.iter().any(|part| case.contains(part));
    let cases: Vec<&str> = CASES.iter().copied().filter(selected).collect();
    if cases.is_empty() || flags.iter().any(|flag| !matches!(*flag, "--alone" | "--balanced")) {
        eprintln!("{USAGE}\nThe cases: {}", CASES.join(", "));
        return ExitCode::from(2);
    }
    println!("| {:22} | {OURS:64} | {PEER} |\n|---|---|---|", "case");
    let mut all_pass = true;
    for case in cases {
        let ours = verdict(OURS, case, balanced);
        let theirs = if flags.contains(&"--alone") { "not run".into() } else { cell(&verdict(PEER, case, balanced)) };
        println!("| {case:22} | {:64} | {theirs} |", cell(&ours));
        all_pass &= matches!(ours, Verdict::Pass(_));
    }
    ExitCode::from(u8::from(!all_pass))
}

fn runner(side: &str, balanced: bool) -> fn(&str) -> Verdict {
    match (side == OURS, balanced) {
        (true, false) => cases::run::<backburn::Autodiff<Inner>>,
        (true, true) => cases::run::<backburn::Autodiff<Inner, backburn::BalancedCheckpointing>>,
        (false, false) => cases::run::<burn_autodiff::Autodiff<Inner>>,
        (false, true) => cases::run::<burn_autodiff::Autodiff<Inner, peer::BalancedCheckpointing>>,
    }
}

fn verdict(side: &str, case: &str, balanced: bool) -> Verdict {
    let mut command = Command::new(env::current_exe().expect("own path"));
    command.args(["worker", side]).args(balanced.then_some("--balanced"));
    Worker::start(&mut command, 1, CPU_LIMIT).expect("start a worker").ask(case).unwrap_or_else(Verdict::Fail)
}

fn cell(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Pass(cause) => format!("pass  {cause:.58}"),
        Verdict::Fail(cause) => format!("fail  {cause:.58}"),
        Verdict::Wrong(cause) => format!("wrong {cause:.58}"),
    }
}
