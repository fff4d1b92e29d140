//! Optimizes functions: which sites, in which order, and at what prices.

mod change;
mod editor;
pub mod host;
mod phi;
mod prices;
mod rounds;
mod sites;

pub use change::{Change, Named, harvest};
pub use prices::PriceTable;
pub use rounds::{Pass, Statistics};
