//! Finds rules: in the fragments of a corpus, or among all small terms.

mod atoms;
mod child;
mod compilation;
mod corpus;
mod cover;
mod enumerate;
mod findings;
mod generalize;
mod inputs;
mod lit;
mod minimize;
mod output;
mod sketch;
mod store;
mod symbols;
mod terms;
mod tools;
mod triage;

pub use corpus::{Corpus, Shard, harvest_module};
pub use enumerate::enumerate;
pub use findings::Findings;
pub use inputs::{Input, list_inputs};
pub use output::render;
pub use store::Store;
pub use tools::Tools;
