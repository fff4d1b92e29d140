//! A superoptimizer for integer casts that proves every change.
//!
//! Build a [`Fragment`] with a [`Builder`] or parse one, and hand it to an [`Optimizer`]. What comes back
//! has been proved to refine the fragment under LLVM's semantics of poison, undef and division.
//!
//! ```
//! use uncast::{Effort, Optimizer};
//!
//! let fragment = "(trunc 8 (add (zext 32 a:8) (zext 32 b:8)))".parse()?;
//! let improvement = Optimizer::new(Effort::Fast).optimize(&fragment).expect("the casts can go");
//! assert_eq!(improvement.to_string(), "(add x0:8 x1:8)");
//! assert_eq!((improvement.cost_before(), improvement.cost_after()), (4, 1));
//! # Ok::<(), uncast::FragmentError>(())
//! ```
//!
//! [`Improvement::steps`] gives the new code value by value, a [`CostModel`] sets your own prices, and
//! [`Rules`] adds your own rules. With `default-features = false` the crate needs Z3 but not LLVM.
#![deny(unsafe_code)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
// The lower layers also serve the command, which is not built without LLVM.
#![cfg_attr(not(feature = "llvm"), allow(dead_code, unused_imports))]

#[cfg(feature = "llvm")]
mod bridge;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub mod cli;
mod compose;
#[cfg(feature = "llvm")]
mod discover;
#[cfg(feature = "llvm")]
mod enumerate;
mod extract;
mod facts;
mod fragment;
#[cfg(all(test, feature = "llvm"))]
mod fuzz;
mod lanes;
#[cfg(feature = "llvm")]
mod llvm;
mod machine;
mod optimize;
#[cfg(feature = "llvm")]
mod pass;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub mod plugin;
mod rules;
mod sample;
mod saturate;
mod smt;
#[cfg(feature = "llvm")]
mod source;
mod synth;
mod tactics;
#[cfg(feature = "llvm")]
mod target;
mod term;
#[cfg(test)]
mod testing;
mod text;
#[cfg(feature = "llvm")]
mod verify;

pub use compose::{Builder, FragmentError};
pub use extract::{CostModel, Instruction, InstructionCount};
pub use fragment::{Fragment, ValueId};
pub use optimize::{Effort, Improvement, Optimizer, Step};
pub use rules::{RuleError, Rules};
pub use term::{Flags, MAX_WIDTH, Op};
