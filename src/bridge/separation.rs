//! Stretches that hold only if a test at run time finds their pointers far enough apart. Trusted.
//!
//! C lets any two pointers to bytes overlap, so a block that loads and stores by turns is cut after each store. Here the
//! cut is left out on condition. When such a stretch is rewritten, a copy of its old code is kept for the case that the
//! condition fails. The test reads only addresses that the old code accesses anyway.

use rustc_hash::{FxHashMap, FxHashSet};

use super::windows::{Cutter, Plain, Stretch};
use crate::llvm::{Analyses, Block, Distance, Val};

#[derive(Clone, Debug, Default)]
pub struct Separation {
    /// Two accesses, and the distances from the first to the second at which some of their neighbours would conflict.
    conflicts: Vec<([Plain; 2], std::ops::Range<i64>)>,
    /// The pure instructions among those of the stretch that need none of the others. They move before the test.
    pub(super) early: Vec<Val>,
    /// The others.
    late: FxHashSet<Val>,
    /// Whether there may be further tests.
    may_grow: bool,
}

impl Separation {
    pub fn tests(&self) -> usize {
        self.conflicts.len()
    }

    pub(super) fn distances(&self) -> Vec<Distance> {
        let distance = |([from, to], range): &([Plain; 2], std::ops::Range<i64>)| Distance {
            from: from.instruction,
            to: to.instruction,
            least: range.start,
            count: range.end - range.start,
        };
        self.conflicts.iter().map(distance).collect()
    }

    /// Makes it a condition that `access` overlaps none of `others`. Returns whether that is possible.
    pub(super) fn assume_apart(&mut self, access: Plain, others: &[Plain]) -> bool {
        let mut conflicts = self.conflicts.clone();
        for &other in others {
            let mut pair = [access, other];
            pair.sort_by_key(|it| it.neighbourhood());
            let is_late = |it: &Plain| self.late.contains(&it.instruction.pointer());
            if access.address.base == other.address.base || pair.iter().any(is_late) {
                return false;
            }
            let mut known = conflicts.iter_mut().map(|(ends, range)| (*ends, range));
            match known.find(|(ends, _)| ends.map(Plain::neighbourhood) == pair.map(Plain::neighbourhood)) {
                Some((ends, range)) => {
                    let [from, to] = [0, 1].map(|at| pair[at].address.offset - ends[at].address.offset);
                    *range = range.start.min(from - to + 1 - pair[1].bytes)..range.end.max(from - to + pair[0].bytes);
                }
                None if self.may_grow => conflicts.push((pair, 1 - pair[1].bytes..pair[0].bytes)),
                None => return false,
            }
        }
        self.conflicts = conflicts;
        true
    }
}

/// Like [`super::stretches`], but gives only those that need a test. `may_grow` says whether a stretch may get another.
pub fn separated_stretches(
    analyses: &Analyses,
    block: Block,
    accesses: &FxHashMap<Val, Plain>,
    may_grow: impl Fn(&Stretch) -> bool,
) -> Vec<Stretch> {
    let (mut cutter, mut found) = (Cutter::new(analyses, accesses, block.terminator()), Vec::new());
    for instruction in block.instructions() {
        let is_access = accesses.contains_key(&instruction);
        let may_grow = is_access && may_grow(&cutter.open);
        if let Some(separation) = &mut cutter.open.separation {
            let is_barrier = !instruction.can_be_copied() || instruction.is_ordered();
            let is_pure = !is_barrier && !instruction.may_read() && !instruction.has_effects();
            if is_pure && !instruction.operands().any(|operand| separation.late.contains(&operand)) {
                separation.early.push(instruction);
                continue;
            }
            separation.late.insert(instruction);
            separation.may_grow = may_grow;
            if !is_barrier && cutter.take(instruction) {
                continue;
            }
            found.extend(trimmed(cutter.close(instruction)));
        }
        if is_access {
            cutter.open.separation =
                Some(Separation { late: [instruction].into_iter().collect(), ..Default::default() });
            assert!(cutter.take(instruction), "an empty stretch has no conflict");
        }
    }
    found
}

/// Ends the stretch before the first access after its last store. `None` if it needs no test.
fn trimmed(mut stretch: Stretch) -> Option<Stretch> {
    let stores: FxHashSet<Val> = stretch.stores().collect();
    let last = stretch.instructions.iter().rposition(|it| stores.contains(it)).filter(|_| stretch.tests() > 0)?;
    let accesses = |it: &Val| it.may_read() || it.has_effects();
    if let Some(kept) = stretch.instructions[last + 1..].iter().position(accesses) {
        let rest = stretch.instructions.split_off(last + 1 + kept);
        stretch.loads.retain(|load, _| !rest.contains(load));
        stretch.forwarded.retain(|pair| !rest.contains(&pair.0));
        stretch.end = rest[0];
    }
    Some(stretch)
}
