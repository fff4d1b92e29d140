//! Facts that the source does not state, put on a function for a while to see what they would be worth.

use std::ops::RangeInclusive;

use crate::llvm::ffi::{Opaque, call};
use crate::llvm::{Function, Val};

unsafe extern "C" {
    fn uncast_suppose(function: Val) -> Opaque;
    fn uncast_suppose_no_aliases(supposition: Opaque);
    fn uncast_suppose_range(supposition: Opaque, value: Val, low: i64, high: i64);
    fn uncast_withdraw(supposition: Opaque);
}

/// While it lives the function claims what may be false. So nothing may be committed meanwhile, and no analyses that
/// were asked may outlive it.
pub struct Supposition(Opaque);

impl Supposition {
    /// As if each pointer parameter were `restrict`.
    pub fn no_aliases(function: Function) -> Supposition {
        let supposition = Supposition(call!(uncast_suppose(function.0)));
        call!(uncast_suppose_no_aliases(supposition.0));
        supposition
    }

    /// As if each of the function's `values` lay in `range`.
    pub fn range(function: Function, values: &[Val], range: &RangeInclusive<i16>) -> Supposition {
        assert!(!range.is_empty() && values.iter().all(|&value| Supposition::can_bound(function, value)));
        let supposition = Supposition(call!(uncast_suppose(function.0)));
        for &value in values {
            call!(uncast_suppose_range(supposition.0, value, (*range.start()).into(), (*range.end()).into()));
        }
        supposition
    }

    /// Whether it is a parameter or a load of a scalar integer that has more than 16 bits.
    pub fn can_bound(function: Function, value: Val) -> bool {
        let is_wide = value.ty().lanes().is_none() && value.ty().width().is_some_and(|width| width > 16);
        is_wide && (value.is_load() || function.parameters().any(|parameter| parameter == value))
    }
}

impl Drop for Supposition {
    fn drop(&mut self) {
        call!(uncast_withdraw(self.0));
    }
}
