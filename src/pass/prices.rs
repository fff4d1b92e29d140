//! What the pass minimizes, and a target's prices as a cost model.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::extract::{Cost, CostModel, Instruction};
use crate::fragment::{Fragment, Rewrite};
use crate::optimize::Limit;
use crate::target::{Measure, Priced, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Objective {
    /// Count instructions, and refuse what the target prices higher in size
    #[default]
    Instructions,
    /// LLVM's estimate of the code's size on the target
    Size,
    /// LLVM's estimate of its latency
    Latency,
    /// Run time: vector loops are rewritten as a whole, and priced by the target's back end
    Throughput,
}

impl Objective {
    pub fn measure(self) -> Measure {
        match self {
            Objective::Instructions | Objective::Size => Measure::Size,
            Objective::Latency => Measure::Latency,
            Objective::Throughput => Measure::Throughput,
        }
    }
}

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
        // Processors issue simple scalar instructions at one rate, so those are counted, with their size as the limit.
        // Vectors have no limit, and their price is what their registers and execution units take.
        let measure = match (self.target.measure, lanes.is_vector(), self.is_limit) {
            (Measure::Throughput, false, false) => return 1,
            (Measure::Throughput, false, true) => Measure::Size,
            (Measure::Throughput, true, true) => return 0,
            (measure, ..) => measure,
        };
        let has_constant = op.arity() > 1 && it.is_constant(op.arity() - 1);
        let key = (processor, Priced { op, width, operand_width, lanes, has_constant, reads_load });
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        let price = known.unwrap_or_else(|| {
            let price = self.target.price(processor, key.1, measure).unwrap_or(1);
            *self.known.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(price)
        });
        price + if self.is_limit && op.is_division() { width } else { 0 }
    }

    /// A phi is no machine instruction, but it counts where scalar instructions are counted.
    fn phi_price(&self) -> u32 {
        (self.target.measure == Measure::Throughput && !self.is_limit).into()
    }

    fn name_in_cache(&self) -> String {
        format!("{:?}", self.target.measure)
    }
}

impl Limit for TargetPrices {
    fn admits(&self, fragment: &Fragment, rewrite: &Rewrite) -> bool {
        Cost::of(fragment, rewrite, self).price <= Cost::of(fragment, &Rewrite::identity(fragment), self).price
    }

    fn name_in_cache(&self) -> String {
        CostModel::name_in_cache(self)
    }
}
