//! Finds short programs that agree with a fragment on test vectors. Not trusted.
//!
//! Terms of at most one new instruction are enumerated into a table. The search then works back from the
//! goal: it undoes an operator and looks for what is left, or solves for the constant of a last instruction.

mod batch;
mod constants;
mod finish;
mod goal;
mod peel;
mod search;
mod table;
#[cfg(test)]
mod tests;
mod vectors;

pub use batch::{Batch, MAX_BATCH_WIDTH, evaluate as evaluate_batch};
pub use search::{MAX_NEW, Reply, synthesize};
pub use vectors::Vectors;
