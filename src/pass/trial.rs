//! Prices a loop as it would be after its regions were rewritten, and leaves it as it is. The plugin asks for that
//! before it tells the vectorizer to take a loop.

use super::outline::{cut, cut_on_condition, outline};
use super::rounds::Pass;
use crate::bridge::{Staged, Stretch, Sum, lift_region};
use crate::llvm::{Analyses, Block, Function};

impl Pass {
    /// The cycles for one round of a loop of one block. `None` if it cannot be priced.
    pub(super) fn cycles_after_rewrite(&mut self, function: Function, block: Block) -> Option<f64> {
        let (analyses, processor) = (Analyses::new(function), self.target.processor(function));
        let unit = self.vector_unit(function)?;
        let unchanged = self.target.judge(processor, &analyses, block, &Staged::default())?.before;
        self.region_budget.open(&[block.instructions().count()]);
        let mut saved = |(stretches, mut sums): (Vec<Stretch>, Vec<Sum>)| {
            let mut cycles = 0.0;
            for outline in stretches.into_iter().filter_map(|stretch| outline(stretch, &mut sums)) {
                let Some(site) = lift_region(&analyses, outline, &unit) else { continue };
                if let Ok(found) = self.faster_code(&analyses, (processor, 0), block, &site) {
                    cycles += found.estimate.before - found.estimate.after;
                    found.staged.discard();
                }
            }
            cycles
        };
        let most = saved(cut(&analyses, block)).max(saved((cut_on_condition(&analyses, block), Vec::new())));
        Some(unchanged - most).filter(|&cycles| cycles > 0.0)
    }
}
