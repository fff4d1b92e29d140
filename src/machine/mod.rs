//! Arithmetic in machine words, for the search. Not trusted.
//!
//! A value may have up to 256 bits, but nearly all have at most 64. Code that the search spends its time in is
//! generic over [`Bits`], and runs on `u64` wherever the widths allow.

mod batch;
mod bits;

pub use batch::{Batch, LANES, Machine, evaluate, evaluate_lane, ones, signed};
pub use bits::Bits;

/// The widest value that fits a machine word.
pub const MACHINE_WIDTH: u32 = u64::BITS;
