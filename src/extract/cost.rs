//! What code costs, and the one order in which code is better than other code.

use std::iter::Sum;

use super::canonical::{turned_back, turned_back_in_context};
use super::{CostModel, Instruction};
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::term::Op;

/// Keeps the sum over a fragment far from overflow.
const MAX_PRICE: u32 = 1 << 16;

/// Code is better than other code if its cost is less. Costs are ordered by their fields in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// What the cost model charges.
    pub price: u32,
    pub instructions: u32,
    /// The width of each instruction on vectors or floats, and of each value that a loop or a `switch` holds in a register.
    pub bits: u32,
    /// One for each cast, and more for each instruction that is a poor trade for a cast.
    pub casts: u32,
}

impl Instruction {
    /// What it adds to [`Cost::casts`].
    fn casts(&self) -> u32 {
        let is_extension = self.width > 1 && self.is(2, 0) && (self.is(1, 1) || self.is(1, -1));
        match self.op {
            op if op.is_any_cast() => 1,
            op if op.is_division() => self.width.div_ceil(16),
            Op::Mul => self.width / 128,
            Op::Select if is_extension => 1,
            Op::Select | Op::AShr => 2,
            _ => 0,
        }
    }

    /// A new instruction also pays for what InstCombine would expand it to.
    pub(crate) fn cost(&self, model: &dyn CostModel, is_new: bool) -> Cost {
        let price = model.price(self).min(MAX_PRICE);
        let surcharge = if is_new && turned_back(self) { 2 * price.max(1) } else { 0 };
        let bits =
            if self.lanes.is_vector() || self.op.is_on_floats() { self.width.max(self.operand_width) } else { 0 };
        Cost { price: price + surcharge, instructions: 1, casts: self.casts(), bits }
    }
}

impl Cost {
    /// Of the instructions and phis that stand only for the sake of the rewrite's results.
    pub fn of(fragment: &Fragment, rewrite: &Rewrite, model: &dyn CostModel) -> Cost {
        let instruction = |id: ValueId| {
            let is_new = id.index() >= fragment.values.len();
            let cost = Instruction::of(fragment, rewrite, id)?.cost(model, is_new);
            let surcharge = if is_new && turned_back_in_context(fragment, rewrite, id) { 2 * cost.price } else { 0 };
            Some(Cost { price: cost.price + surcharge, ..cost })
        };
        let is_in_loop = !fragment.phis.is_empty() && fragment.has_cycle();
        let phi = |index: usize| {
            let value = match rewrite.relation {
                None => fragment.phis[index].value,
                Some(_) if rewrite.merged(fragment, index).is_some() => return None,
                Some(_) => fragment.new_phi(index),
            };
            let bits = if is_in_loop { rewrite.get(fragment, value).width() } else { 0 };
            Some(Cost { instructions: 1, bits, ..Cost::default() })
        };
        let tested = rewrite.results.iter().filter(|_| !fragment.cases.is_empty());
        let branch = tested.map(|&id| Cost { bits: rewrite.get(fragment, id).width(), ..Cost::default() });
        let phis = (0..fragment.phis.len()).filter_map(phi).map(|cost| Cost { price: model.phi_price(), ..cost });
        rewrite.needed(fragment).into_iter().filter_map(instruction).chain(phis).chain(branch).sum()
    }

    /// The cost without the fields that only break ties.
    pub fn without_ties(self) -> Cost {
        Cost { casts: 0, bits: 0, ..self }
    }

    /// The cost as one number in the same order, with a last tie-breaker below it. Sums of up to a fragment's worth
    /// of these numbers are in the order of the sums of their costs.
    pub(super) fn packed(self, tie_breaker: u32) -> u64 {
        [(self.instructions, 8), (self.bits, 15), (self.casts, 9), (tie_breaker, 9)]
            .into_iter()
            .fold(self.price.into(), |packed, (field, bits)| (packed << bits) + u64::from(field))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), |a, b| Cost {
            price: a.price + b.price,
            instructions: a.instructions + b.instructions,
            casts: a.casts + b.casts,
            bits: a.bits + b.bits,
        })
    }
}
