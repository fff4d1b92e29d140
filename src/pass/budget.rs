//! Bounds the work for each function and for the module, and spends it first where a gain is likeliest.

use std::cmp::Reverse;

use crate::fragment::Fragment;
use crate::optimize::{Allowance, Payer};
use crate::term::Op;

/// What is left to spend. A search starts if both accounts are above zero, so the last one may overdraw them.
pub struct Budget {
    allowance: Allowance,
    module: i64,
    /// Of the functions that are being optimized.
    functions: Vec<i64>,
}

impl Budget {
    pub fn new(allowance: Allowance) -> Budget {
        Budget { allowance, module: allowance.base, functions: Vec::new() }
    }

    /// Opens an account for each of the next functions, given their numbers of instructions.
    pub fn open(&mut self, sizes: &[usize]) {
        let Allowance { base, per_instruction, per_instruction_of_function } = self.allowance;
        self.module += per_instruction * sizes.iter().sum::<usize>() as i64;
        self.functions = sizes.iter().map(|&size| base + per_instruction_of_function * size as i64).collect();
    }
}

impl Payer for Budget {
    fn can_pay(&self, account: usize) -> bool {
        self.module > 0 && self.functions[account] > 0
    }

    fn pay(&mut self, account: usize, work: u64) {
        self.module -= work as i64;
        self.functions[account] -= work as i64;
    }
}

/// Less for a fragment that is to be searched sooner. Gains come from casts that can die, most of all when there are
/// several, and the work grows with the size of the fragment.
pub fn priority(fragment: &Fragment) -> impl Ord + use<> {
    let dying = fragment.dying();
    let casts = dying.iter().filter(|&id| fragment[id].op().is_some_and(Op::is_any_cast)).count();
    Reverse(64 * (2 * casts * casts + dying.len()) / fragment.values.len())
}
