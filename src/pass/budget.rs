//! Bounds the work for each function and for the module, and spends it first where a gain is likeliest.

use crate::fragment::Fragment;
use crate::optimize::{Allowance, Outcome, Payer};
use crate::term::Op;

/// The work that is left to the module and to each function. A search starts only if the accounts of both are above
/// zero. Its cost is known only afterwards, so the last one may overdraw them.
pub struct Accounts {
    allowance: Allowance,
    module: i64,
    /// Of the functions that are being optimized.
    functions: Vec<i64>,
}

impl Accounts {
    pub fn new(allowance: Allowance) -> Accounts {
        Accounts { allowance, module: allowance.base, functions: Vec::new() }
    }

    /// Opens an account for each of the next functions, given their numbers of instructions.
    pub fn open(&mut self, sizes: &[usize]) {
        let Allowance { base, per_function, per_instruction, per_instruction_of_function, .. } = self.allowance;
        self.module += sizes.iter().map(|&size| per_function + per_instruction * size as i64).sum::<i64>();
        self.functions = sizes.iter().map(|&size| base + per_instruction_of_function * size as i64).collect();
    }

    /// Pays for the round after one that made `changes` changes to the function, even if an account was overdrawn.
    pub fn reward(&mut self, account: usize, changes: usize) {
        for balance in [&mut self.module, &mut self.functions[account]].into_iter().filter(|_| changes > 0) {
            *balance = (*balance).max(0) + self.allowance.per_change * changes as i64;
        }
    }
}

impl Payer for Accounts {
    fn can_pay(&self, account: usize) -> bool {
        self.module > 0 && self.functions[account] > 0
    }

    fn pay(&mut self, account: usize, outcome: &Outcome) {
        let refund = if outcome.improvement.is_some() { self.allowance.refund } else { 0 };
        let charge = (outcome.work as i64 - refund).max(0);
        self.module -= charge;
        self.functions[account] -= charge;
    }
}

/// An estimate of the gain for each unit of work, for a fragment that occurs at `sites` places.
///
/// Gains come from casts that can die, most of all when there are several. The work grows with the size of the
/// fragment, and with its square where there are phis, since each of their edges has an e-graph of its own.
pub fn priority(fragment: &Fragment, sites: usize) -> usize {
    let (dying, size) = (fragment.dying(), fragment.values.len());
    let casts = dying.iter().filter(|&id| fragment[id].op().is_some_and(Op::is_any_cast)).count();
    let gain = sites * (2 * casts * casts.min(2) + dying.len());
    1024 * gain / (size * (4 + fragment.phis.len() * size))
}
