//! Bounds the work for each function and for the module, and spends it first where a gain is likeliest.

use crate::fragment::Fragment;
use crate::optimize::{Allowance, Outcome, Payer};
use crate::term::Op;

/// A fragment whose lanes cross is searched by synthesis, which takes about so many times as long as rules do.
const WORK_FACTOR_FOR_LANES: usize = 64;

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

    /// Charges the module for work that was done on another account.
    pub fn deduct(&mut self, work: u64) {
        self.module -= work as i64;
    }

    pub fn is_spent(&self) -> bool {
        self.module <= 0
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
        !self.is_spent() && self.functions[account] > 0
    }

    fn pay(&mut self, account: usize, outcome: &Outcome) {
        let refund = if outcome.improvement.is_some() { self.allowance.refund } else { 0 };
        let charge = (outcome.work as i64 - refund).max(0);
        self.module -= charge.min(self.allowance.per_search);
        self.functions[account] -= charge;
    }
}

/// An estimate of the gain for each unit of work, for a fragment that occurs at `sites` places.
///
/// Gains come from casts that can die, most of all when there are several, or when several roots share one. The work
/// grows with the square of the fragment's size.
pub fn priority(fragment: &Fragment, sites: usize) -> usize {
    let (dying, size) = (fragment.dying(), fragment.values.len());
    let casts = dying.iter().filter(|&id| fragment[id].op().is_some_and(Op::is_any_cast)).count();
    let gain = sites * fragment.roots.len().min(2) * (2 * casts * casts.min(2) + dying.len());
    (gain << 20) / (size * size * if fragment.crosses_lanes() { WORK_FACTOR_FOR_LANES } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOWANCE: Allowance = Allowance {
        base: 100,
        per_function: 10,
        per_instruction: 1,
        per_instruction_of_function: 20,
        refund: 0,
        per_change: 5,
        per_search: 50,
    };

    fn accounts(sizes: &[usize]) -> Accounts {
        let mut accounts = Accounts::new(ALLOWANCE);
        accounts.open(sizes);
        accounts
    }

    /// How many fruitless searches of this much work the function gets.
    fn searches(accounts: &mut Accounts, account: usize, work: u64) -> usize {
        let outcome = Outcome { work, ..Outcome::default() };
        std::iter::from_fn(|| accounts.can_pay(account).then(|| accounts.pay(account, &outcome))).count()
    }

    #[test]
    fn the_budget_grows_with_the_code() {
        assert_eq!(searches(&mut accounts(&[10]), 0, 10), 12);
        assert_eq!(searches(&mut accounts(&[100, 100]), 0, 10), 32);
    }

    #[test]
    fn a_hard_fragment_ends_its_own_function_only() {
        let mut accounts = accounts(&[10, 10]);
        assert_eq!(searches(&mut accounts, 0, 1_000_000), 1);
        assert_eq!(searches(&mut accounts, 1, 10), 9);
    }

    #[test]
    fn a_change_pays_for_another_round_after_an_overdraft() {
        let mut accounts = accounts(&[10]);
        searches(&mut accounts, 0, 1000);
        accounts.reward(0, 0);
        assert!(!accounts.can_pay(0));
        accounts.reward(0, 4);
        assert_eq!(searches(&mut accounts, 0, 10), 2);
    }
}
