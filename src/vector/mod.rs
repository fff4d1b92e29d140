//! Rewrites the body of a vector loop as a whole, across its lanes.
//!
//! A fragment sees one lane and a few dozen instructions. What a vector loop costs depends on more: the width of every
//! value, chosen jointly, and the shuffles that take interleaved data apart and put it together again. So the body is
//! read as arithmetic on unbounded integers ([`graph`], [`read`]), and code for that is selected anew ([`select`],
//! [`wide_lanes`], [`idioms`]). None of this is trusted. Only [`program`] and [`proof`] are.

mod arithmetic;
mod clamps;
mod estimate;
mod fragments;
mod graph;
mod idioms;
mod layout;
mod print;
mod program;
mod proof;
#[cfg(test)]
mod random_tests;
mod range;
mod read;
mod select;
#[cfg(test)]
mod tests;
mod wide_lanes;

pub use fragments::narrowest;
pub use program::{Def, Id, Input, Line, Program, Region, Shape, WIDTHS};
pub use proof::{Failure, ProvedProgram, prove};
pub use select::{Style, propose};
