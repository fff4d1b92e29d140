//! What code costs, and the cheapest code that an e-graph holds.

mod canonical;
mod cost;
mod dag;
mod flags;
mod model;

pub(crate) use canonical::turned_back_in_context;
pub use cost::Cost;
pub use dag::Extractor;
pub use model::{CostModel, Instruction, InstructionCount};
