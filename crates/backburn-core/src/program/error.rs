//! Why a program cannot be made, run or read.

use alloc::format;
use alloc::string::String;
use core::fmt;

use crate::meta::Meta;
use crate::ops::{CustomRule, RuleSource};

/// Why a program cannot be made, run or read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    /// A feed that the targets need was not given.
    #[error("program: the feed {name:?} ({expected}) is missing. Give it, or leave out the targets that need it")]
    #[non_exhaustive]
    MissingFeed {
        /// The feed.
        name: String,
        /// Its type and shape.
        expected: String,
    },
    /// The program has no feed, or no output, of this name.
    #[error("program: there is no {role} {name:?}. Its {role}s are {known}")]
    #[non_exhaustive]
    UnknownName {
        /// `"feed"` or `"output"`.
        role: &'static str,
        /// The name.
        name: String,
        /// The first few names that it has.
        known: String,
    },
    /// Two feeds, or two outputs, have one name.
    #[error("program: two {role}s are named {name:?}. Rename one")]
    #[non_exhaustive]
    DuplicateName {
        /// `"feed"` or `"output"`.
        role: &'static str,
        /// The name.
        name: String,
    },
    /// A feed or an output has a type, rank or device that does not serve.
    #[error("program: the {role} {name:?} is {given}, and must be {expected}")]
    #[non_exhaustive]
    Unfit {
        /// `"feed"` or `"output"`.
        role: &'static str,
        /// Its name.
        name: String,
        /// What it should have been like.
        expected: String,
        /// What it was like.
        given: String,
    },
    /// A feed has a new shape, which an op does not allow.
    #[error(
        "program: the feed {name:?} is {given}, and was captured as {expected}. `{op}` fixed that shape ({reason}). \
         Feed the captured shape, or trace again with the new one"
    )]
    #[non_exhaustive]
    FixedShape {
        /// The feed.
        name: String,
        /// The type and shape with which it was captured.
        expected: String,
        /// Those that it has now.
        given: String,
        /// The op that fixed the shape.
        op: &'static str,
        /// Where that is, and what it requires.
        reason: String,
    },
    /// A function read the data of a tensor while it was traced.
    #[error(
        "trace: the data of a tensor ({tensor}) was read on the host, and a replay would not read it again. Make the \
         tensor an output, and use `mask_where` in place of a branch"
    )]
    #[non_exhaustive]
    HostRead {
        /// The tensor's type and shape.
        tensor: String,
    },
    /// An output depends on a tensor that has no data, and is no feed.
    #[error(
        "trace: an output depends on a tensor ({tensor}) that has no data and is no feed: a parameter, something \
         drawn before the trace began, or a tensor of another trace. Pass a module through `Tracer::module`, and \
         other tensors through `Tracer::input`"
    )]
    #[non_exhaustive]
    Unfed {
        /// The tensor's type and shape.
        tensor: String,
    },
    /// A tensor that depends on a feed outlived the trace, as the update of a running statistic does.
    #[error(
        "trace: a tensor computed from the feed {name:?} was kept beyond the trace, and a replay would not update \
         it. Pass a module with running statistics through `Tracer::module`, and make other state an output"
    )]
    #[non_exhaustive]
    Escaped {
        /// The feed.
        name: String,
    },
    /// An op cannot be part of a program.
    #[error("program: `{op}` cannot be part of a program. {remedy}")]
    #[non_exhaustive]
    Unsupported {
        /// The op.
        op: &'static str,
        /// What to do instead.
        remedy: &'static str,
    },
    /// A derivative would pass a custom op or a hook, of which a program holds only what it computed.
    #[error(
        "program: {what} gives a tensor ({tensor}) a derivative that the program does not hold. Run the backward pass \
         inside the traced function (on Burn 0.21, on `Autodiff<Trace<B>>`), and evaluate the program without autodiff"
    )]
    #[non_exhaustive]
    CustomRule {
        /// `"a custom op"` or `"a hook"`.
        what: &'static str,
        /// The type and shape of the tensor that it acts on.
        tensor: String,
    },
    /// A derivative was asked of a program that was traced on a device of Burn 0.22 without autodiff.
    #[error(
        "program: it has no derivatives, since it was traced on a device without autodiff, where Burn does not tell of \
         `detach`. Trace it on `device.autodiff()`; a module from `valid()` stays in inference mode there"
    )]
    InferenceOnly,
    /// A stored program is damaged or ill-typed.
    #[error("load: this is no valid program: {reason}. Store it again")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and where.
        reason: String,
    },
    /// A program was stored by a later release.
    #[error(
        "load: the program has format version {version}, and this release reads up to {supported}. Update backburn"
    )]
    #[non_exhaustive]
    TooNew {
        /// The version of its format.
        version: u64,
        /// The last version that this release reads.
        supported: u64,
    },
    /// A program is beyond a limit of the stored format.
    #[error("a stored program may have at most {limit} {what}. Split it, or make its large constants feeds")]
    #[non_exhaustive]
    TooLarge {
        /// What it has too many of.
        what: &'static str,
        /// How many are allowed.
        limit: usize,
    },
    /// A file cannot be read or written.
    #[error("program: cannot use the file {path:?}: {reason}")]
    #[non_exhaustive]
    File {
        /// Its path.
        path: String,
        /// What the system said.
        reason: String,
    },
}

/// The errors that an adapter finds. Their variants cannot be built outside this crate.
#[doc(hidden)]
impl ProgramError {
    pub fn host_read(tensor: impl fmt::Display) -> Self {
        Self::HostRead { tensor: format!("{tensor}") }
    }

    pub(super) fn custom_rule(CustomRule(source): &CustomRule, tensor: &Meta) -> Self {
        let what = match source {
            RuleSource::CustomOp => "a custom op",
            RuleSource::Hook => "a hook",
            RuleSource::Inference => return Self::InferenceOnly,
        };
        Self::CustomRule { what, tensor: format!("{tensor}") }
    }

    pub fn escaped(name: String) -> Self {
        Self::Escaped { name }
    }

    pub fn unsupported(op: &'static str, remedy: &'static str) -> Self {
        Self::Unsupported { op, remedy }
    }

    pub fn quantized() -> Self {
        Self::unsupported("quantize", "Trace with floats, and feed dequantized tensors")
    }

    pub fn unfed(tensor: impl fmt::Display) -> Self {
        Self::Unfed { tensor: format!("{tensor}") }
    }

    pub fn unfit(role: &'static str, name: &str, expected: impl fmt::Display, given: impl fmt::Display) -> Self {
        Self::Unfit { role, name: name.into(), expected: format!("{expected}"), given: format!("{given}") }
    }
}
