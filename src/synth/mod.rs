//! Finds short programs that agree with a fragment on test vectors. Not trusted.
//!
//! Terms of at most one new instruction are enumerated into a table. The search then works back from the
//! goal: it undoes an operator and looks for what is left, or solves for the constant of a last instruction.

mod constants;
mod finish;
mod goal;
mod peel;
mod search;
mod set;
mod sieve;
mod table;
#[cfg(test)]
mod tests;
pub mod typed;
mod vectors;

pub use search::{MAX_NEW, Reply, synthesize};
pub use vectors::Vectors;

/// Wider values take no part in synthesis.
pub const MAX_BATCH_WIDTH: u32 = crate::machine::MACHINE_WIDTH;
