//! The constants that are worth trying, and how to choose one from a span of possible ones.

use super::MAX_BATCH_WIDTH;
use crate::fragment::Fragment;
use crate::machine::{ones, signed};

/// The table grows in proportion to these.
const MAX_NUMBERS: usize = 12;
const MAX_AMOUNTS: usize = 8;

pub struct Constants {
    /// The fragment's own, sign-extended, those nearest to the root first.
    own: Vec<u64>,
    amounts: Vec<u64>,
    /// The fragment's widths that fit a batch, and 1, ascending.
    pub widths: Vec<u32>,
}

fn distinct(numbers: impl Iterator<Item = u64>, limit: usize) -> Vec<u64> {
    let mut found = Vec::new();
    for number in numbers {
        if found.len() < limit && !found.contains(&number) {
            found.push(number);
        }
    }
    found
}

impl Constants {
    pub fn new(fragment: &Fragment) -> Constants {
        let cone = fragment.cone(fragment.root_values());
        let values = || {
            fragment
                .ids()
                .rev()
                .filter(|&id| cone.contains(id))
                .map(|id| &fragment[id])
                .filter(|value| value.width() <= MAX_BATCH_WIDTH)
        };
        let number =
            |value: &crate::fragment::Value| Some(signed(value.splat()?.word.as_limbs()[0], value.width()) as u64);
        let mut widths: Vec<u32> = values().map(|value| value.width()).chain([1]).collect();
        widths.sort_unstable();
        widths.dedup();
        let shifts = values().filter(|value| value.op().is_some_and(|op| op.is_shift()));
        let shifts = distinct(shifts.filter_map(|value| number(&fragment[value.operands()[1]])), MAX_AMOUNTS);
        let own = distinct(values().filter_map(number), MAX_NUMBERS);
        let pairs = |of: Vec<u64>| {
            (0..of.len()).flat_map(move |at| of[..at].iter().map(|&other| (of[at], other)).collect::<Vec<_>>())
        };
        let combined = pairs(shifts.clone()).flat_map(|(a, b)| [a.abs_diff(b), a.wrapping_add(b)]);
        let places = pairs(own.iter().map(|number| number.trailing_zeros().into()).chain([0]).collect())
            .map(|(a, b)| a.abs_diff(b));
        let gaps = pairs(widths[1..].iter().map(|&width| width.into()).collect()).map(|(a, b)| a - b);
        let amounts = shifts.iter().copied().chain(combined).chain(gaps).chain(places).chain([1]);
        Constants { amounts: distinct(amounts.filter(|amount| (1..64).contains(amount)), 2 * MAX_AMOUNTS), own, widths }
    }

    /// Nonzero operands for arithmetic and logic.
    pub fn numbers(&self, width: u32) -> Vec<u64> {
        let own = || self.own.iter().copied();
        let masks = self.widths[1..].iter().map(|&narrow| ones(narrow));
        let derived = own().flat_map(|number| [number.wrapping_neg(), number.wrapping_sub(1), !number]);
        let all = [1, u64::MAX].into_iter().chain(own()).chain(masks).chain(derived);
        distinct(all.map(|number| number & ones(width)).filter(|&number| number != 0), MAX_NUMBERS)
    }

    /// Amounts to shift by.
    pub fn amounts(&self, width: u32) -> Vec<u64> {
        let all = [u64::from(width) - 1].into_iter().chain(self.amounts.iter().copied());
        distinct(all.filter(|amount| (1..width.into()).contains(amount)), MAX_AMOUNTS)
    }

    /// The likeliest bound from `low` to `high`, where every number is offset by `bias`: one of the
    /// fragment's own or its successor, or else the roundest.
    pub fn between(&self, low: u64, high: u64, bias: u64, width: u32) -> u64 {
        let own = self.own.iter().flat_map(|&number| [number, number.wrapping_add(1)]);
        let known =
            own.map(|number| number.wrapping_add(bias) & ones(width)).find(|number| (low..=high).contains(number));
        known.unwrap_or_else(|| high & !ones(63 - ((low.saturating_sub(1) ^ high) | 1).leading_zeros()))
    }
}
