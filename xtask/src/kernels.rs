//! `cargo xtask kernels`: the checks of backburn-cpu that its own tests cannot make.

use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::workspace::Workspace;
use crate::{no_std, process};

const PACKAGE: &str = "--package=backburn-cpu";
const ARM: &str = "aarch64-unknown-linux-gnu";

#[derive(Clone, Copy, ValueEnum)]
pub enum Part {
    /// No vector instruction is left as a call, which would be right and dozens of times slower. Needs `nm`
    Inlining,
    /// The tests under Valgrind, which runs the AVX2 code and the portable code
    Valgrind,
    /// The tests on an emulated Arm. Needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user
    Arm,
}

/// Runs the given parts, or all if none is given.
pub fn run(workspace: &Workspace, parts: &[Part]) -> Result<()> {
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    parts.iter().try_for_each(|part| match part {
        Part::Inlining => inlining(workspace),
        Part::Valgrind => {
            let runner = "target.'cfg(unix)'.runner='valgrind --quiet --error-exitcode=1 --fair-sched=yes'";
            process::run(process::cargo(&workspace.root).args(["test", PACKAGE, "--config", runner]))
        }
        Part::Arm => arm(workspace).context("cannot test on Arm"),
    })
}

fn inlining(workspace: &Workspace) -> Result<()> {
    process::run(process::cargo(&workspace.root).args(["build", PACKAGE]))?;
    let library = workspace.target.join("debug/libbackburn_cpu.rlib");
    let symbols = process::stdout(Command::new("nm").args(["--demangle", "--quiet"]).arg(library))?;
    let fault = |symbol| format!("`{symbol}` is called. Mark all code between it and `dispatch!` as #[inline(always)]");
    crate::refuse_any(&Vec::from_iter(intrinsics(&symbols).map(fault)))?;
    println!("kernels: every vector instruction is inlined");
    Ok(())
}

fn intrinsics(symbols: &str) -> impl Iterator<Item = &str> {
    symbols.split_whitespace().filter(|symbol| symbol.starts_with("core::core_arch::"))
}

fn arm(workspace: &Workspace) -> Result<()> {
    let mut cargo = process::cargo(&workspace.root);
    cargo.args(["test", PACKAGE, "--target", ARM]);
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    process::run(no_std::for_target(workspace, &mut cargo, ARM, "std")?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_intrinsic_is_found_among_the_symbols() {
        let symbols = "0000 t core::core_arch::x86::avx::_mm256_add_ps\n0000 T backburn_cpu::copy::cat\n U memcpy";
        assert!(super::intrinsics(symbols).eq(["core::core_arch::x86::avx::_mm256_add_ps"]));
    }
}
