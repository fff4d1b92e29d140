//! A superoptimizer for integer casts that proves every change.
#![deny(unsafe_code)]
// The lower layers also serve the command, which is not built without LLVM.
#![cfg_attr(not(feature = "llvm"), allow(dead_code, unused_imports))]

#[cfg(feature = "llvm")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "llvm")]
mod discover;
mod extract;
mod facts;
mod fragment;
#[cfg(feature = "llvm")]
mod llvm;
mod optimize;
mod rules;
mod saturate;
mod smt;
mod synth;
mod term;
#[cfg(test)]
mod testing;

#[cfg(feature = "llvm")]
#[doc(hidden)]
pub use llvm::host;

pub use extract::{CostModel, Instruction, InstructionCount};
pub use fragment::{Builder, Fragment, FragmentError, ValueId};
pub use optimize::{Effort, Improvement, Optimizer, Step};
pub use rules::{RuleError, Rules};
pub use term::{Flags, MAX_WIDTH, Op};
