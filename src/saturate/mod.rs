//! The e-graph: equalities between total, poison-free functions of a fragment's inputs. Not trusted.

mod analysis;
mod assume;
mod demanded;
mod graph;
mod instantiate;
mod language;
mod matcher;
mod run;

pub use egg::Id;
pub use graph::Graph;
pub use language::{Kind, Node};
pub use matcher::Matcher;
pub use run::{Limits, Stop, Trace};
