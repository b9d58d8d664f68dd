//! What an op requires of its operands, and how it takes a stack of samples.
//!
//! An op's `infer` trusts its operands, which a kernel has accepted. A check trusts nothing, since a program may come
//! from a file: whatever passes can be inferred, differentiated and drawn.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::machine::Signature;
use super::{Batch, Lane, Machine, Op, Stacks};
use crate::meta::{DType, Inferred, Meta, Metas, ShapeError, require, within_limits};

pub(super) const WRONG_TYPE: &str = "an operand has the wrong element type";
pub(super) const WRONG_RANK: &str = "an operand has the wrong rank";
pub(super) const WRONG_SHAPE: &str = "an operand has the wrong shape";
pub(super) const WRONG_COUNT: &str = "the number of operands is wrong";

/// How an op treats the axes of its operands. No method has a default, so that no op can be forgotten.
pub trait Structure: Signature {
    /// Fails unless the op can take `args`, which have the number and the kinds that its facts say.
    fn check(&self, args: &[Meta]) -> Inferred<()>;

    /// The results for all samples at once. `None` has the op run once for each sample.
    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M>;
}

/// Implements [`Structure`] for the words that [`op`] allows.
macro_rules! structure {
    ($op:ident $fields:tt [AsPointwise] $($check:expr)?) => {
        structure!($op $fields [any elementwise] $($check)?);
    };
    ($op:ident $fields:tt [AsBroadcasting] $($check:expr)?) => {
        structure!($op $fields [any elementwise] $($check)?);
    };
    ($op:ident $fields:tt [$family:ident]) => {};
    ($op:ident $fields:tt [$family:ident elementwise] $($check:expr)?) => {
        structure!(@impl $op [$($check)?] |op, batch, args| batch.on_stacks(op, args));
    };
    ($op:ident $fields:tt [$family:ident stacked] $check:expr) => {
        structure!($op $fields [$family elementwise] $check);
    };
    ($op:ident $fields:tt [$family:ident broadcasting]) => {
        structure!(@impl $op [] |op, _batch, args| Some(Vec::from_iter(op.apply(args.iter().map(Lane::raised)))));
    };
    ($op:ident $fields:tt [$family:ident folded] $check:expr) => {
        structure!(@impl $op [$check] |op, batch, args| batch.folding(op, args, args.len()));
    };
    ($op:ident $fields:tt [$family:ident looped] $check:expr) => {
        structure!(@impl $op [$check] |_op, _batch, _args| None);
    };
    ($op:ident [$fields:tt] [$family:ident along $dim:ident] $($check:expr)?) => {
        structure!(
            @impl $op [|$op $fields, args| args[0].shape.axis(*$dim).map(drop) $(, $check)?]
            |op, batch, args| {
                let mut op = op.clone();
                let $op $fields = &mut op;
                *$dim += 1;
                batch.on_stacks(&op, args)
            }
        );
    };
    (@impl $op:ident [$($check:expr),*] |$this:ident, $batch:ident, $args:ident| $stacks:expr) => {
        #[allow(unused_variables, unused_imports, reason = "a pattern names every attribute")]
        const _: () = {
            use alloc::vec::Vec;

            use $crate::meta::{Inferred, Meta};
            use $crate::ops::machine::Signature;
            use $crate::ops::{Batch, Lane, Machine, Stacks, Structure};

            impl Structure for $op {
                fn check(&self, args: &[Meta]) -> Inferred<()> {
                    let checks: &[fn(&Self, &[Meta]) -> Inferred<()>] = &[$($check),*];
                    checks.iter().try_for_each(|check| check(self, args))
                }

                fn batch<M: Machine>(&self, $batch: Batch, $args: &[Lane<M>]) -> Stacks<M> {
                    let $this = self;
                    $stacks
                }
            }
        };
    };
}

impl Op {
    /// The metas of the results, if a program can give this op operands like `args`.
    pub fn check(&self, args: &[Meta]) -> Inferred<Metas> {
        require(self.facts().is_stored, "a program cannot hold this op")?;
        self.check_in_plan(args)
    }

    /// The same for a plan, which is never stored, and so can hold any op.
    pub(crate) fn check_in_plan(&self, args: &[Meta]) -> Inferred<Metas> {
        let facts = self.facts();
        let kinds = if facts.is_source() { &[] } else { facts.operands };
        require(args.len() == kinds.len() || facts.is_variadic && args.len() > kinds.len(), WRONG_COUNT)?;
        for (arg, (kind, meta)) in kinds.iter().zip(args).enumerate() {
            let requirement = if arg == 0 { "the op does not work on this element type" } else { WRONG_TYPE };
            require(kind.admits(meta.dtype, args[0].dtype), requirement)?;
            require(!facts.is_elementwise || meta.shape.len() == args[0].shape.len(), WRONG_RANK)?;
        }
        self.check_structure(args)?;
        let mut results = self.infer(args)?;
        if args.len() > 1 && results[0].dtype.is_int() {
            let peers = args.iter().enumerate().filter(|(arg, _)| facts.shares_type(*arg));
            results[0].dtype = peers.map(|(_, meta)| meta.dtype).fold(results[0].dtype, DType::wider_int);
        }
        results.iter().try_for_each(|result| within_limits(&result.shape))?;
        Ok(results)
    }

    /// Says that the op cannot take operands like `args`.
    pub fn complaint(&self, args: &[Meta], error: ShapeError) -> String {
        const SHOWN: usize = 6;
        let operands: Vec<String> = args.iter().take(SHOWN).map(|arg| format!("{arg}")).collect();
        format!("`{}` cannot take ({}): {error}", self.name(), operands.join(", "))
    }
}

/// Fails unless there are `most` operands or fewer, and all have one type.
pub(super) fn alike(args: &[Meta], most: usize) -> Inferred<()> {
    require(args.len() <= most, WRONG_COUNT)?;
    require(args.iter().all(|arg| arg.dtype.is_like(args[0].dtype)), WRONG_TYPE)
}

/// A backward kernel can take `grad` if the `forward` op gives one like it.
pub(super) fn gives(forward: &(impl Clone + Into<Op>), operands: &[Meta], grad: &Meta) -> Inferred<()> {
    operands.iter().try_for_each(|operand| within_limits(&operand.shape))?;
    let result = forward.clone().into().check(operands)?.remove(0);
    require(result.shape == grad.shape && (grad.dtype.is_int() || grad.dtype == result.dtype), WRONG_SHAPE)
}

/// Fails if `value` is to be of the type `dtype`, and is no integer that every backend holds.
pub(super) fn fits(value: f64, dtype: DType) -> Inferred<()> {
    let is_exact_integer = libm::trunc(value) == value && value.abs() <= f64::from(i32::MAX);
    require(dtype.is_float() || is_exact_integer, "the element type does not fit the values")
}
