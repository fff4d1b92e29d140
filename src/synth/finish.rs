//! Tries the instructions that cannot be undone: their operands are entries of the table, or constants that are solved for.

use std::ops::ControlFlow::Continue;

use smallvec::SmallVec;

use super::goal::Goal;
use super::search::{Flow, Synthesizer};
use super::sieve::{PairTest, Probed};
use super::table::Operand::{Entry, Hole, Number};
use super::table::{Needs, Operation};
use crate::machine::{LANES, ones, signed};
use crate::term::Op;

/// Runs `$body` with `$op` a constant for each operator, so that the test of a lane is inlined.
macro_rules! for_each_op {
    ($op:ident in [$($name:ident),*] $body:block) => { $({ let $op = Op::$name; $body })* };
}

/// The least and the greatest of `key` in the lanes that must be false, and in those that must be true.
fn spans(goal: &Goal, key: impl Fn(usize) -> u64) -> [(u64, u64); 2] {
    let mut spans = [(u64::MAX, 0); 2];
    for at in (0..LANES).filter(|&at| goal.care[at] != 0) {
        let (least, most) = &mut spans[goal.want[at] as usize];
        (*least, *most) = (key(at).min(*least), key(at).max(*most));
    }
    spans
}

impl Synthesizer<'_> {
    /// Fills the hole with one such instruction, or with a test of a range or of bits, which takes two.
    pub(super) fn finish(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (table, room) = (self.table, self.room(so_far).unwrap_or(0));
        let three_way = goal.width > 1 && goal.want.iter().all(|&want| (-1..=1).contains(&signed(want, goal.width)));
        for &width in
            table.constants.widths[1..].iter().filter(|&&width| goal.width == 1 || width == goal.width || three_way)
        {
            let test = PairTest::new(goal, table, width, three_way);
            let mut earlier: SmallVec<[Probed; 16]> = SmallVec::new();
            for &index in table.of_width(width, room.saturating_sub(1)) {
                let needs = so_far.and(table.entries[index].needs).plus(1);
                let Some(left) = self.room(needs) else { continue };
                if self.is_whole(needs) && goal.width == 1 {
                    self.compare_with_constant(goal, index)?;
                } else if self.is_whole(needs) && width == goal.width {
                    self.combine_with_constant(goal, index)?;
                } else if self.is_whole(needs.plus(1)) && goal.width == 1 {
                    self.test_range(goal, index)?;
                    self.test_bits(goal, index)?;
                }
                // The values at hand come first in the table, so an earlier entry never has more new instructions.
                let own = test.probe(index, &table.entries[index]);
                let others = &earlier[..earlier.partition_point(|other| table.entries[other.index].needs.new <= left)];
                self.charge(2 + others.len())?;
                for other in others.iter().filter(|other| left <= 1 && test.passes(other, &own)) {
                    if self.is_whole(needs.and(table.entries[other.index].needs)) {
                        self.combine(goal, other.index, index, three_way)?;
                    }
                }
                earlier.push(own);
            }
        }
        Continue(())
    }

    /// Tries each binary operator on two entries.
    fn combine(&mut self, goal: &Goal, first: usize, second: usize, three_way: bool) -> Flow {
        let (table, width) = (self.table, self.table.entries[first].batch.width);
        for (a, b) in [(first, second), (second, first)] {
            let (x, y) = (&table.entries[a].batch.lanes, &table.entries[b].batch.lanes);
            macro_rules! attempt {
                ($($name:ident),*) => {
                    for_each_op!(op in [$($name),*] {
                        if (a == first || !op.is_commutative()) && table.is_likely(op) && goal.is_met_by_operator(op, |at| x[at], |at| y[at], width) {
                            self.found_operation(Operation::new(op, goal.width, &[Entry(a), Entry(b)]))?;
                        }
                    })
                };
            }
            if goal.width == 1 {
                attempt!(Eq, Ne, Ult, Slt, Ule, Sle);
                continue;
            }
            if three_way {
                attempt!(UCmp, SCmp);
            }
            if width == goal.width {
                attempt!(Shl, LShr, AShr, Mul, UMin, UMax, SMin, SMax, UAddSat, USubSat, SAddSat, SSubSat);
                if table.is_likely(Op::UDiv) {
                    attempt!(UDiv, URem, SDiv, SRem);
                }
            }
        }
        self.charge(8)
    }

    /// Solves for the constant operand in one lane that determines it, and checks it in the others.
    fn combine_with_constant(&mut self, goal: &Goal, index: usize) -> Flow {
        let (table, width, at) = (self.table, goal.width, goal.probes[0]);
        let x = &table.entries[index].batch.lanes;
        let differing = (0..LANES).find(|&at| !goal.accepts(at, x[at])).unwrap_or(at);
        let least = (0..LANES).filter(|&at| goal.care[at] != 0).min_by_key(|&at| x[at].trailing_zeros()).unwrap_or(at);
        let zeros = x[least].trailing_zeros().min(63);
        // Newton's iteration doubles the correct bits of an odd number's inverse.
        let odd = x[least] >> zeros;
        let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
        let factor = signed(
            (goal.want[least] >> zeros).wrapping_mul(inverse),
            (64 - goal.care[least].leading_zeros()).saturating_sub(zeros).max(1),
        );
        let smallest = (0..LANES).filter(|&at| goal.care[at] != 0).min_by_key(|&at| x[at]).unwrap_or(at);
        let by = x[smallest].min(63);
        macro_rules! attempt {
            ($($name:ident),* ; $number:expr, $is_first:literal) => {
                let number = $number & ones(width);
                for_each_op!(op in [$($name),*] {
                    let (term, constant) = (|at: usize| x[at], |_| number);
                    let is_met = match $is_first {
                        true => goal.is_met_by_operator(op, constant, term, width),
                        false => goal.is_met_by_operator(op, term, constant, width),
                    };
                    if is_met && table.is_likely(op) {
                        let mut args = [Entry(index), Number(number, width)];
                        args.rotate_left($is_first.into());
                        self.found_operation(Operation::new(op, width, &args))?;
                    }
                })
            };
        }
        attempt!(Add, UAddSat, SAddSat; goal.want[at].wrapping_sub(x[at]), false);
        attempt!(Xor; (goal.want[at] ^ x[at]) & goal.care[at], false);
        attempt!(Sub, USubSat; goal.want[at].wrapping_add(x[at]), true);
        attempt!(USubSat; x[at].wrapping_sub(goal.want[at]), false);
        attempt!(Mul; factor as u64, false);
        attempt!(UMin, UMax, SMin, SMax; goal.want[differing], false);
        attempt!(Shl; goal.want[smallest] >> by, true);
        attempt!(LShr, AShr; goal.want[smallest] << by, true);
        if table.is_likely(Op::UDiv) {
            for divisor in table.constants.numbers(width) {
                attempt!(UDiv, URem, SDiv, SRem; divisor, false);
            }
        }
        for_each_op!(op in [Abs, Ctlz, Cttz, Ctpop, BitReverse] {
            if (op != Op::Ctpop || table.is_likely(op)) && goal.is_met_by_operator(op, |at| x[at], |_| 0, width) {
                self.found_operation(Operation::new(op, width, &[Entry(index)]))?;
            }
        });
        self.charge(16)
    }

    /// Compares an entry with a constant that separates the lanes that must be true from those that must be false.
    fn compare_with_constant(&mut self, goal: &Goal, index: usize) -> Flow {
        let (constants, batch) = (&self.table.constants, &self.table.entries[index].batch);
        let (x, width) = (&batch.lanes, batch.width);
        let number = |word: u64| Number(word & ones(width), width);
        let unsigned = spans(goal, |at| x[at]);
        for (op, (least, most)) in [Op::Ne, Op::Eq].into_iter().zip(unsigned) {
            if least == most && goal.is_met_by_operator(op, |at| x[at], |_| least, width) {
                self.found_operation(Operation::new(op, 1, &[Entry(index), number(least)]))?;
            }
        }
        let sign = 1 << (width - 1);
        for (op, bias, [no, yes]) in [(Op::Slt, sign, spans(goal, |at| x[at] ^ sign)), (Op::Ult, 0, unsigned)] {
            if yes.1 < no.0 {
                self.found_operation(Operation::new(
                    op,
                    1,
                    &[Entry(index), number(constants.between(yes.1 + 1, no.0, bias, width) ^ bias)],
                ))?;
            } else if no.1 < yes.0 {
                let bound = constants.between(no.1 + 1, yes.0, bias, width) - 1;
                self.found_operation(Operation::new(op, 1, &[number(bound ^ bias), Entry(index)]))?;
            }
        }
        self.charge(16)
    }

    /// `(ult (add x A) L)`, where the lanes that must be true lie between two that must be false.
    fn test_range(&mut self, goal: &Goal, index: usize) -> Flow {
        let (constants, batch) = (&self.table.constants, &self.table.entries[index].batch);
        let (x, width, all) = (&batch.lanes, batch.width, ones(batch.width));
        let Some(outside) = (0..LANES).find(|&at| goal.care[at] != 0 && goal.want[at] == 0).map(|at| x[at]) else {
            return Continue(());
        };
        let offset = |at: usize| x[at].wrapping_sub(outside) & all;
        let [_, (first, last)] = spans(goal, offset);
        let others = || (0..LANES).filter(|&at| goal.care[at] != 0 && goal.want[at] == 0).map(offset);
        if !others().any(|other| (first..=last).contains(&other)) {
            let below = others().filter(|&other| other < first).max().unwrap_or(0);
            let above =
                others().filter(|&other| other > last).min().unwrap_or(all).max(last.saturating_add(1).min(all));
            let start = constants.between(below + 1, first, outside.wrapping_neg(), width);
            let end = if last == all { 0 } else { constants.between(last + 1, above, outside.wrapping_neg(), width) };
            let number = |word: u64| Number(word & all, width);
            let sum =
                Operation::new(Op::Add, width, &[Entry(index), number(start.wrapping_add(outside).wrapping_neg())]);
            self.under(Operation::new(Op::Ult, 1, &[Hole, number(end.wrapping_sub(start))]), |search| {
                search.found_operation(sum)
            })?;
        }
        self.charge(16)
    }

    /// `(eq (and x M) K)` and its negation, where `M` are the bits in which one side's lanes all agree.
    fn test_bits(&mut self, goal: &Goal, index: usize) -> Flow {
        let batch = &self.table.entries[index].batch;
        let (x, width) = (&batch.lanes, batch.width);
        for (op, side) in [(Op::Eq, 1), (Op::Ne, 0)] {
            let bits =
                |side: u64| (0..LANES).filter(move |&at| goal.care[at] != 0 && goal.want[at] == side).map(|at| x[at]);
            let (set, maybe) = bits(side).fold((ones(width), 0), |(set, maybe), word| (set & word, maybe | word));
            let mask = !(set ^ maybe) & bits(1 - side).fold(0, |varying, word| varying | (word ^ set));
            if bits(1 - side).all(|word| (word ^ set) & mask != 0) {
                let masked = Operation::new(Op::And, width, &[Entry(index), Number(mask, width)]);
                self.under(Operation::new(op, 1, &[Hole, Number(set & mask, width)]), |search| {
                    search.found_operation(masked)
                })?;
            }
        }
        self.charge(16)
    }
}
