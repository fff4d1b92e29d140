//! Between LLVM's IR and fragments: lifting and splicing. Trusted.

pub mod guards;
pub mod lift;
mod pair;
pub mod splice;

pub use pair::{Pair, PairVerdict};
