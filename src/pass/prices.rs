//! A target's prices as a cost model.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::extract::{CostModel, Instruction};
use crate::llvm::{Priced, Target};

pub struct TargetPrices {
    target: Arc<Target>,
    is_limit: bool,
    known: RwLock<FxHashMap<(u64, Priced), u32>>,
}

impl TargetPrices {
    pub fn new(target: Arc<Target>) -> TargetPrices {
        TargetPrices { target, is_limit: false, known: RwLock::default() }
    }

    /// Prices that a rewrite must not raise. LLVM prices all divisions alike, but a wider one needs a longer constant
    /// or many more cycles, so here each bit of a division counts.
    pub fn as_limit(target: Arc<Target>) -> TargetPrices {
        TargetPrices { is_limit: true, ..TargetPrices::new(target) }
    }
}

impl CostModel for TargetPrices {
    fn price(&self, it: &Instruction) -> u32 {
        let Instruction { op, width, operand_width, lanes, reads_load, processor, .. } = *it;
        let has_constant = op.arity() > 1 && it.is_constant(op.arity() - 1);
        let key = (processor, Priced { op, width, operand_width, lanes, has_constant, reads_load });
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        let price = known.unwrap_or_else(|| {
            let price = self.target.price(processor, key.1, self.target.measure).unwrap_or(1);
            *self.known.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(price)
        });
        price + if self.is_limit && op.is_division() { width } else { 0 }
    }

    /// A phi is no machine instruction.
    fn phi_price(&self) -> u32 {
        0
    }

    fn name(&self) -> String {
        format!("{:?}", self.target.measure)
    }
}
