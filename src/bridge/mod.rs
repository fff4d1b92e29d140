//! Between LLVM's IR and fragments: lifting and splicing. Trusted.

mod excerpt;
mod guards;
mod lift;
mod placement;
mod region;
mod separation;
mod splice;
mod stage_excerpt;
mod stage_region;
mod staged;
mod sums;
mod windows;

pub use excerpt::{Excerpt, ExcerptOutline, MAX_WINDOW_BYTES, byte_order};
pub use guards::{Guard, Guards};
pub use lift::{Outline, Site, lift, member};
pub use placement::Placement;
pub use region::{Member, RegionOutline, lift_region, region_member};
pub use separation::separated_stretches;
pub use splice::{Permit, Splicer};
pub use staged::Staged;
pub use sums::{Sum, sums};
pub use windows::{Plain, Stretch, stretches};
