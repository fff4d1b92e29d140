//! Undoes a last instruction: what must its one unknown operand be for the result to meet the goal?

use std::ops::ControlFlow::Continue;

use super::goal::Goal;
use super::search::{Flow, Synthesizer};
use super::sieve::Sieve;
use super::table::Operand::{self, Entry, Hole, Number};
use super::table::{Needs, Operation};
use crate::machine::{Batch, LANES, evaluate, ones, signed};
use crate::term::Op;

/// The arms of a `select` are chosen among this many terms, those right in the most lanes.
const MAX_ARMS: usize = 24;

/// The goal for the low `bits` bits of a value whose higher bits copy the top one of those.
fn without_sign_copies(goal: &Goal, bits: u32, width: u32, up: u32) -> Option<Goal> {
    let high = |word: u64| word >> (bits - 1);
    let is_uniform = |at: usize| high(goal.want[at]) == 0 || high(goal.want[at]) == high(goal.care[at]);
    let folded = |word: u64| ((word & ones(bits)) | u64::from(high(word) != 0) << (bits - 1)) << up;
    (0..LANES).all(is_uniform).then(|| Goal::new(width, |at| (folded(goal.want[at]), folded(goal.care[at]))))
}

impl Synthesizer<'_> {
    /// Puts an instruction above the hole, and goes on with the goal `inner` for its operand.
    fn descend(&mut self, op: Op, width: u32, args: &[Operand], inner: &Goal, so_far: Needs) -> Flow {
        self.under(Operation::new(op, width, args), |search| search.solve(inner, so_far.plus(1)))
    }

    /// Tries each instruction that can be undone as the last one.
    pub(super) fn peel(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let is_after = |ops: &[Op]| self.last_op().is_some_and(|last| ops.contains(&last));
        let (after_cast, after_not) = (is_after(&[Op::ZExt, Op::SExt, Op::Trunc]), is_after(&[Op::Xor]));
        let allows_unary = self.room(so_far.plus(1)).is_some();
        if allows_unary && !after_cast {
            self.peel_casts(goal, so_far)?;
        }
        if allows_unary && goal.width > 1 {
            self.peel_constants(goal, so_far)?;
        }
        if goal.width > 1 {
            self.peel_select(goal, so_far)?;
        }
        self.peel_operands(goal, so_far)?;
        if allows_unary && !after_not {
            let inverse = Goal::new(goal.width, |at| (!goal.want[at], goal.care[at]));
            self.descend(Op::Xor, goal.width, &[Hole, Number(ones(goal.width), goal.width)], &inverse, so_far)?;
        }
        Continue(())
    }

    fn peel_casts(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (width, (set, _)) = (goal.width, goal.demands());
        for &from in self.table.constants.widths.iter().filter(|&&from| from != width) {
            let same = || Goal::new(from, |at| (goal.want[at], goal.care[at]));
            if from > width {
                self.descend(Op::Trunc, width, &[Hole], &same(), so_far)?;
            } else if set <= ones(from) {
                self.descend(Op::ZExt, width, &[Hole], &same(), so_far)?;
            } else if let Some(inner) = without_sign_copies(goal, from, from, 0) {
                self.descend(Op::SExt, width, &[Hole], &inner, so_far)?;
            }
        }
        Continue(())
    }

    /// The other operand is a constant.
    fn peel_constants(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (width, (set, clear), Goal { want, care, .. }) = (goal.width, goal.demands(), goal);
        let mut with = |op, number, inner: Goal| match self.last_op() {
            Some(last) if last == op => Continue(()),
            _ => self.descend(op, width, &[Hole, Number(number, width)], &inner, so_far),
        };
        if clear & !set != 0 {
            with(Op::And, set, Goal::new(width, |at| (want[at], care[at] & set)))?;
        }
        if set & !clear != 0 {
            with(Op::Or, set & !clear, Goal::new(width, |at| (want[at], care[at] & clear)))?;
        }
        let (low, high) = (set.trailing_zeros(), set.leading_zeros() - (64 - width));
        if clear & ones(low) != 0 {
            with(Op::Shl, low.into(), Goal::new(width, |at| (want[at] >> low, care[at] >> low)))?;
        }
        let copies =
            |at: usize| signed(want[at], width).abs_diff(signed(want[at], width) >> 63).leading_zeros() - (65 - width);
        let copies = (0..LANES).map(copies).min().unwrap_or(0);
        let mut amounts = self.table.constants.amounts(width);
        amounts.extend(
            [high, copies].map(u64::from).into_iter().filter(|by| *by > 0 && !amounts.contains(by)).collect::<Vec<_>>(),
        );
        for by in amounts.into_iter().map(|by| by as u32) {
            let (op, inner) = match by <= high {
                true => (Op::LShr, Some(Goal::new(width, |at| (want[at] << by, care[at] << by)))),
                false => (Op::AShr, without_sign_copies(goal, width - by, width, by)),
            };
            if let Some(inner) = inner.filter(|_| !matches!(self.last_op(), Some(Op::LShr | Op::AShr))) {
                self.descend(op, width, &[Hole, Number(by.into(), width)], &inner, so_far)?;
            }
        }
        if self.room(so_far) > Some(2) && goal.is_about_low_bits() {
            for number in self.table.constants.numbers(width) {
                self.descend(
                    Op::Add,
                    width,
                    &[Hole, Number(number, width)],
                    &Goal::new(width, |at| (want[at].wrapping_sub(number), care[at])),
                    so_far,
                )?;
            }
            for number in [0, width.into(), u64::from(width) - 1] {
                self.descend(
                    Op::Sub,
                    width,
                    &[Number(number, width), Hole],
                    &Goal::new(width, |at| (number.wrapping_sub(want[at]), care[at])),
                    so_far,
                )?;
            }
        }
        if width.is_multiple_of(16) && self.last_op() != Some(Op::Bswap) {
            let [want, care] = [want, care].map(|&lanes| evaluate(Op::Bswap, width, &[Batch { lanes, width }]).lanes);
            self.descend(Op::Bswap, width, &[Hole], &Goal::new(width, |at| (want[at], care[at])), so_far)?;
        }
        Continue(())
    }

    /// The other operand is an entry of the table.
    fn peel_operands(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (table, width, Goal { want, care, .. }) = (self.table, goal.width, goal);
        let (room, can_undo_sums) = (self.room(so_far).unwrap_or(0), width > 1 && goal.is_about_low_bits());
        let (operands, mut sieve) = (table.of_width(width, room.saturating_sub(1)), None);
        for &index in operands {
            let (entry, x) = (&table.entries[index], &table.entries[index].batch.lanes);
            let needs = so_far.and(entry.needs);
            let Some(left) = self.room(needs.plus(1)) else { continue };
            let (after, before) = ([Hole, Entry(index)], [Entry(index), Hole]);
            if (0..LANES).all(|at| want[at] & !x[at] == 0) {
                self.descend(Op::And, width, &after, &Goal::new(width, |at| (want[at], care[at] & x[at])), needs)?;
            }
            if (0..LANES).all(|at| x[at] & care[at] & !want[at] == 0) {
                self.descend(Op::Or, width, &after, &Goal::new(width, |at| (want[at], care[at] & !x[at])), needs)?;
            }
            // A new term beside a value at hand is found when that value is the entry, and the new term is in the hole.
            if entry.needs.new > 0 && left == 0 {
                continue;
            }
            let is_only_looked_up = entry.needs.new > 0 || left == 0;
            for (op, args, undone) in [
                (Op::Xor, &after, (|want, x| want ^ x) as fn(u64, u64) -> u64),
                (Op::Add, &after, u64::wrapping_sub),
                (Op::Sub, &after, u64::wrapping_add),
                (Op::Sub, &before, |want, x| x.wrapping_sub(want)),
            ] {
                let lane = |at: usize| undone(want[at], x[at]);
                let new_sieve = || Sieve::new(goal, operands.iter().map(|&index| &table.entries[index]));
                if !is_only_looked_up || sieve.get_or_insert_with(new_sieve).may_hold(lane, entry.low_bits) {
                    let inner = Goal::new(width, |at| (lane(at), care[at]));
                    self.under(Operation::new(op, width, args), |search| match is_only_looked_up {
                        true => search.look_up(&inner, needs.plus(1)),
                        false => search.solve(&inner, needs.plus(1)),
                    })?;
                }
                if !can_undo_sums {
                    break;
                }
            }
        }
        self.charge(4 * operands.len())
    }

    /// Two arms that between them are right in every lane leave a goal for the condition.
    fn peel_select(&mut self, goal: &Goal, so_far: Needs) -> Flow {
        let (table, width, room) = (self.table, goal.width, self.room(so_far).unwrap_or(0));
        let entries = table.of_width(width, room.saturating_sub(1));
        self.charge(4 * entries.len())?;
        let of_entry = |&index: &usize| {
            (goal.lanes_met_by(|at| table.entries[index].batch.lanes[at]), Entry(index), table.entries[index].needs)
        };
        let mut arms: Vec<(u32, Operand, Needs)> =
            entries.iter().map(of_entry).filter(|arm| arm.0 != 0 && arm.0 != u32::MAX).collect();
        // A constant is an arm too, if several lanes want it.
        let mut numbered = 0;
        while numbered != u32::MAX {
            let number = goal.want[(!numbered).trailing_zeros() as usize];
            let met = goal.lanes_met_by(|_| number);
            numbered |= met;
            if met.count_ones() > 1 {
                arms.push((met, Number(number, width), Needs::default()));
            }
        }
        arms.sort_by_key(|&(met, _, needs)| (needs.new, met.count_zeros()));
        let (old, new) = arms.split_at(arms.partition_point(|arm| arm.2.new == 0));
        let arms = || old.iter().take(MAX_ARMS).chain(new.iter().take(MAX_ARMS));
        for (&(yes, first, a), &(no, second, b)) in arms().flat_map(|first| arms().map(move |second| (first, second))) {
            if yes | no == u32::MAX && self.room(so_far.and(a).and(b).plus(1)).is_some() {
                let inner = Goal::new(1, |at| (u64::from(yes >> at), u64::from((yes ^ no) >> at)));
                self.descend(Op::Select, width, &[Hole, first, second], &inner, so_far.and(a).and(b))?;
            }
        }
        Continue(())
    }
}
