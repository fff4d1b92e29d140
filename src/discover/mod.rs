//! Finds the folds that a compiler misses in a corpus, and prepares a patch for each.
//!
//! The corpus yields fragments, and the optimizer finds a *win* for some of them (`corpus`, `minimize`). Wins become
//! proved rules (`generalize`), which are read as *folds* of LLVM IR (`fold`). A fold with its sites is a *finding*
//! (`findings`, `triage`), and gets a proof, tests and C++, whose effect is measured (`patch`, `output`).

mod baseline;
mod cargo;
mod child;
mod compilation;
mod corpus;
mod example;
mod finding;
mod findings;
mod floats;
mod fold;
mod generalize;
mod inputs;
mod listing;
mod memory;
mod minimize;
mod output;
mod patch;
mod store;
mod tools;
mod triage;

pub use baseline::Baseline;
pub use corpus::{Corpus, Shard, harvest_module};
pub use findings::Findings;
pub use inputs::{Input, list_inputs, list_tests};
pub use listing::ir_instructions;
pub use output::{FINDING_FILES, render};
pub use store::Store;
pub use tools::Tools;
