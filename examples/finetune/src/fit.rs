//! Turns a limit on the whole process into a budget for its activations, before any weight is read.

use std::fs;

use anyhow::{Context, Result, bail};
use backburn::MemoryPlan;
use burn::tensor::backend::Backend;
use bytesize::ByteSize;

use crate::Training;
use crate::budget::Budget;
use crate::config::{Config, Family};
use crate::loader::Loader;
use crate::model::Model;
use crate::options::Options;

/// Adam keeps two moments of each trained parameter.
const OPTIMIZER_STATES: usize = 2;

/// For what the process does not hold yet: the code of training, the stacks of its threads, and the graph.
const RESERVE: usize = 24 << 20;

/// For what may be allocated between two looks at the resident memory: small blocks, and the results of flex's kernels.
const UNSEEN: usize = 16 << 20;

/// The blocks of logits that the loss holds at once.
const LOGIT_BLOCKS: usize = 3;

const MIB: usize = 1 << 20;

/// Prints where the memory goes, and has the heap keep to the limit. Or fails with the least limit that would do.
pub fn budget_within(limit: usize, config: &Config, options: &Options) -> Result<Budget> {
    let hollow = Model::<Training>::load(config, Loader::new(None, options.weights, options.lora))?;
    let plan = MemoryPlan::of(&hollow, OPTIMIZER_STATES);
    drop(hollow);
    Training::memory_cleanup(&Default::default());
    let held = memory_stats::memory_stats().context("this system does not tell a process's memory; use --budget")?;
    let plan = MemoryPlan { other: held.physical_mem + RESERVE, ..plan };

    let (needed, size) = (least_budget(config, options), |bytes| ByteSize(bytes as u64));
    let [weights, gradients, optimizer, other] = [plan.weights, plan.gradients, plan.optimizer, plan.other].map(size);
    let parts = format!("weights {weights}, gradients {gradients}, Adam {optimizer}, the program {other}");
    let least = plan.least_limit(needed).max(peak_bytes().unwrap_or(0));
    let Some(bytes) = plan.budget(limit).filter(|_| limit >= least) else {
        // What the process holds differs by a few mebibytes from run to run, and the advice must hold for the next.
        let advice = least.div_ceil(MIB) + 6;
        bail!(
            "training does not fit in {}; the least is --fit {advice}MiB: {parts}, activations {}. To need less, lower \
             --batch-size or --sequence-length, or use --lora with --weights bf16 or int8",
            size(limit),
            size(plan.least_limit(needed) - plan.total())
        );
    };
    println!("within {}: {parts}", size(limit));
    backburn::trim_heap_above(Some(limit - UNSEEN));
    Ok(Budget { bytes })
}

/// A budget in which a step recomputes about one forward pass. Below it, time grows quickly.
fn least_budget(config: &Config, options: &Options) -> usize {
    let tokens = options.batch_size.saturating_mul(options.sequence_length);
    let [kept, layer] = match &config.family {
        Family::Gpt2(gpt2) => gpt2.least_floats(options.sequence_length),
        Family::Llama(llama) => llama.least_floats(),
    };
    let logits = LOGIT_BLOCKS * options.loss_chunk.min(tokens) * config.vocabulary;
    let [kept, layer, features] = [kept, layer, 4 * config.width].map(|floats| floats.saturating_mul(tokens));
    kept.saturating_add(layer.max(features.saturating_add(logits))).saturating_mul(size_of::<f32>())
}

/// The most that this process has had resident so far. Only Linux tells.
pub fn peak_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<usize>().ok()? << 10)
}
