//! The boundary to LLVM: reads IR, lifts fragments, splices rewrites. The only unsafe code.
#![allow(unsafe_code)]

mod analyses;
mod change;
mod decode;
mod edit;
mod editor;
mod ffi;
#[cfg(test)]
mod folder_tests;
#[cfg(test)]
mod fuzz;
mod guards;
pub mod host;
mod ir;
mod lift;
mod module;
mod pair;
mod pass;
mod phi;
mod prices;
mod sites;
mod splice;
mod target;

pub use change::{Change, Named, harvest};
pub use ir::{Function, Val};
pub use module::{Module, exit_at_once};
pub use pair::{Pair, PairVerdict};
pub use pass::{Pass, Statistics};
pub use prices::PriceTable;
pub use target::{Measure, Target};
