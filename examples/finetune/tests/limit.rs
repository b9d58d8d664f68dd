//! `--fit` on SmolLM2, by the peak that Linux has seen of the program's own process.

#![cfg(target_os = "linux")]

use std::process::Command;

use bytesize::ByteSize;

/// Runs three steps of LoRA on 1,024 tokens. Gives what the program printed, or its error.
fn finetune(weights: &str, limit: &str) -> Result<String, String> {
    let (out, mut command) = (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_finetune")));
    command.args("--model HuggingFaceTB/SmolLM2-135M-Instruct --lora 8 --steps 3".split(' '));
    command.args(["--batch-size", "1", "--sequence-length", "1024", "--weights", weights, "--fit", limit]);
    let output = command.arg("--out").arg(out.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn assert_stays_within(weights: &str, limit: &str) {
    let printed = finetune(weights, limit).unwrap();
    let (_, peak) = printed.rsplit_once("peak memory of the process: ").unwrap();
    assert!(peak.trim().parse::<ByteSize>().unwrap() <= limit.parse().unwrap(), "{printed}");
}

#[test]
#[ignore = "downloads SmolLM2 and trains it for a minute"]
fn the_process_stays_within_its_limit() {
    assert_stays_within("bf16", "512MiB");
    assert_stays_within("int8", "384MiB");
}

#[test]
#[ignore = "downloads SmolLM2 and trains it for half a minute"]
fn the_least_limit_that_a_refusal_names_is_enough() {
    let refusal = finetune("bf16", "256MiB").unwrap_err();
    let least = refusal.split_once("the least is --fit ").and_then(|(_, rest)| rest.split(':').next());
    assert_stays_within("bf16", least.unwrap());
}
