//! Between LLVM's IR and fragments: lifting and splicing. Trusted.

mod gathers;
mod guards;
mod lift;
mod placement;
mod splice;
mod staged;
mod vectors;

pub use guards::{Guard, Guards};
pub use lift::{Outline, Site, lift, member};
pub use placement::Placement;
pub use splice::{Permit, Splicer};
pub use staged::Staged;
pub use vectors::VectorSite;
