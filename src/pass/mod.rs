//! Optimizes functions: which sites, in which order, and at what prices.

mod accesses;
mod addresses;
mod budget;
mod bytes;
mod change;
mod crossings;
mod excerpts;
mod grow;
pub mod host;
mod leeway;
mod machine_gain;
mod outline;
mod phis;
mod prices;
#[cfg(test)]
mod region_tests;
mod regions;
mod remarks;
mod rounds;
mod selection;
mod sites;
mod slice;
mod state;
mod summary;
mod timing;
mod trial;
mod vector_changes;

pub use change::{Change, Named, far_from_casts, harvest};
pub use prices::Objective;
pub use remarks::{Interest, Remark, Survey};
pub use rounds::{Pass, Statistics};
pub use slice::harvest_slices;
