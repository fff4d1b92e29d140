//! Synthesis with whole values: floats, and vectors whose lanes cross. Not trusted.
//!
//! A term is known by its bits on a few samples, all lanes side by side, so a `bitcast` changes only its type. The search
//! tables the terms of one or two new instructions, and looks for a last step that turns one of them into a *goal*: the
//! root, or what a `bitcast`, an extension or a truncation would turn into the root.

mod goals;
mod samples;
mod steps;
mod table;

pub use samples::Samples;

use crate::fragment::Rewrite;
use crate::term::{Int, Type, Word};

/// The most bits that a value may have in all of its lanes.
pub const MAX_BITS: usize = 512;

type Packed = ruint::aliases::U512;

#[derive(Clone, Copy, Debug)]
pub struct TypedLimits {
    /// How many inputs a guess must pass before the prover sees it.
    pub samples: usize,
    /// Whether the table also holds instructions of several operands, and terms of two instructions.
    pub is_deep: bool,
    /// How often one search may evaluate an instruction on a sample.
    pub steps: u64,
    /// How often the search starts over with the prover's counterexample.
    pub rounds: usize,
}

fn lane_of(bits: &Packed, ty: Type, lane: usize) -> Word {
    let (width, start) = (ty.width() as usize, lane * ty.width() as usize);
    if start % 64 + width <= 64 {
        return Word::from((bits.as_limbs()[start / 64] >> (start % 64)) & (u64::MAX >> (64 - width)));
    }
    Int::new((*bits >> start).wrapping_to(), ty.width()).word
}

fn pack(ty: Type, mut lane: impl FnMut(usize) -> Word) -> Packed {
    let (width, mut limbs) = (ty.width() as usize, [0; 8]);
    if !64usize.is_multiple_of(width) {
        return (0..ty.lane_count()).fold(Packed::ZERO, |all, at| all | Packed::from(lane(at)) << (at * width));
    }
    (0..ty.lane_count()).for_each(|at| limbs[at * width / 64] |= lane(at).as_limbs()[0] << (at * width % 64));
    Packed::from_limbs(limbs)
}

/// Offers rewrites of at most `most` instructions that agree with the root on the first samples. Once `offer` accepts
/// one, no longer ones follow. Returns the work that it took.
pub fn search(samples: &Samples, most: usize, limits: TypedLimits, offer: &mut dyn FnMut(&Rewrite) -> bool) -> u64 {
    let mut table = table::Table::new(samples, most, limits);
    let goals = goals::goals(&table);
    let mut start = 0;
    for level in 0..if limits.is_deep { 3 } else { 2 } {
        let end = table.terms.len();
        if level > 0 {
            table.grow(start..end, limits.is_deep && level == 1);
            start = end;
        }
        if level == 1 {
            table.admit_casts();
        }
        for term in (start..table.terms.len()).filter(|&term| !table.terms[term].is_constant()).collect::<Vec<_>>() {
            goals.iter().for_each(|goal| goal.finish(&table, term, offer));
        }
        if level == 0 {
            goals[0].finish_with_constant(&table, offer);
            goals.iter().for_each(|goal| goal.finish_lane_by_lane(&table, offer));
        }
    }
    table.work.get()
}
