//! Counts what a proof asks of the solver. Unlike Z3's own count of its work, this is the same in every run.

use std::cell::Cell;

use crate::smt::{Budget, Query};

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub queries: u64,
    /// Of the circuits of all those queries.
    pub gates: u64,
}

thread_local! {
    static TALLY: Cell<Tally> = Cell::default();
}

/// Runs `task`, and counts its queries. One whose answer was remembered counts too.
pub fn tallied<T>(task: impl FnOnce() -> T) -> (T, Tally) {
    TALLY.take();
    (task(), TALLY.take())
}

/// A query that is too large for `budget` is never built, and costs nothing.
pub(super) fn count(query: &Query, budget: Budget) {
    let (so_far, gates) = (TALLY.get(), query.dag().gates(query.assertions()));
    if gates < budget.gates {
        TALLY.set(Tally { queries: so_far.queries + 1, gates: so_far.gates + gates });
    }
}
