//! What code costs, and the cheapest code that an e-graph holds.

mod canonical;
mod cost;
mod dag;
mod flags;

pub use cost::{Cost, CostModel, Instruction, InstructionCount};
pub use dag::Extractor;
