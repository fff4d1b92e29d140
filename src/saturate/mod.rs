//! The e-graph: equalities between total, poison-free functions of a fragment's inputs. Not trusted.
//!
//! egg keeps the classes congruent. The rules are matched here, because egg's own matcher knows neither widths nor
//! commutativity, and tries every rule on every class in every iteration.

mod analysis;
mod assume;
mod compile;
mod constants;
mod demanded;
mod graph;
mod instantiate;
mod language;
mod matcher;
mod run;
mod shipped;
mod snapshot;
mod tables;

pub use egg::Id;
pub use graph::{Graph, rebuild};
pub use language::{Kind, Node};
pub use run::{Limits, Stop, Trace};
pub use tables::Matcher;
