//! The flags that make an instruction's result poison.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use serde::{Deserialize, Serialize};

/// A set of LLVM's poison-generating flags. Combine them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flags(pub(crate) u16);

impl Flags {
    /// No flag.
    pub const NONE: Flags = Flags(0);
    /// `nuw`
    pub const NUW: Flags = Flags(1);
    /// `nsw`
    pub const NSW: Flags = Flags(2);
    /// `exact`
    pub const EXACT: Flags = Flags(4);
    /// `disjoint`
    pub const DISJOINT: Flags = Flags(8);
    /// `nneg`
    pub const NNEG: Flags = Flags(16);
    /// `samesign`
    pub const SAMESIGN: Flags = Flags(32);
    /// The `i1 true` operand of `abs` (the minimum is poison), `ctlz` and `cttz` (zero is).
    pub const EDGE_IS_POISON: Flags = Flags(64);
    /// `nnan`
    pub const NNAN: Flags = Flags(128);
    /// `ninf`
    pub const NINF: Flags = Flags(256);
    /// `nsz`, which makes no poison but leaves the sign of a zero open.
    pub const NSZ: Flags = Flags(512);
    /// The fast-math flags that have a meaning for values.
    pub(crate) const FAST_MATH: Flags = Flags(Self::NNAN.0 | Self::NINF.0 | Self::NSZ.0);
    pub(crate) const EVERY: Flags = Flags((1 << Self::NAMES.len()) - 1);

    const NAMES: [&str; 10] =
        ["nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "edge-is-poison", "nnan", "ninf", "nsz"];

    /// Whether every flag of `other` is set.
    pub fn contains(self, other: Flags) -> bool {
        self & other == other
    }

    pub(crate) fn each(self) -> impl Iterator<Item = Flags> {
        (0..u16::BITS - self.0.leading_zeros()).map(|bit| Flags(1 << bit)).filter(move |&flag| self.contains(flag))
    }
}

impl BitOr for Flags {
    type Output = Flags;
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Flags;
    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

/// Each flag's name after a space.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.each().try_for_each(|flag| write!(f, " {}", Self::NAMES[flag.0.trailing_zeros() as usize]))
    }
}
