//! Tells the e-graph what holds wherever the root matters: its conditions, and the promises of flags
//! whose poison would reach it. These guide the search only; the proof assumes no flag.

use egg::Id;
use smallvec::SmallVec;

use super::Graph;
use crate::facts::{Facts, narrow_operands, transfer};
use crate::fragment::{ValueId, ValueSet};
use crate::term::{Flags, Int, Op, Word, mask};

/// Facts go back through a fragment in one pass; another carries what shared values have learned.
const BACKWARD_PASSES: usize = 3;

impl Graph<'_> {
    pub(super) fn assume(&mut self) {
        let fragment = self.fragment;
        let reaching = fragment.roots.iter().map(|root| fragment.poison_reaches(root)).reduce(|a, b| a & b);
        if let [root] = &fragment.roots[..] {
            root.conditions.iter().for_each(|c| _ = self.learn(self.class(c.value), Facts::truth(c.holds)));
        }
        for id in reaching.unwrap_or(ValueSet::default()).iter() {
            self.assume_not_poison(id);
        }
        for _ in 0..BACKWARD_PASSES {
            self.restore_congruence();
            if !self.pass_backward() || self.is_contradictory() {
                break;
            }
        }
        self.rebuild();
    }

    fn assume_not_poison(&mut self, id: ValueId) {
        let value = &self.fragment[id];
        let Some(inst) = value.inst() else { return };
        let args: SmallVec<[Id; 3]> = inst.args.iter().map(|&arg| self.class(arg)).collect();
        let (op, width, result, a, b) = (inst.op, value.width(), self.class(id), args[0], args[args.len() - 1]);
        let (from, zero) = (self.facts(a).width, Int::small(0, width));
        if op.is_shift() {
            self.learn(b, Facts::range(width, Word::ZERO, Word::from(width - 1)));
        } else if op.is_division() {
            self.learn(b, Facts::range(width, Word::ONE, Word::MAX));
        }
        for flag in inst.flags.each() {
            let signed = flag == Flags::NSW;
            let least = || Int::new(self.facts(b).umin, width).amount(width - 1);
            let fitting = |bits| {
                if signed { Facts::fitting_signed(from, bits) } else { Facts::range(from, Word::ZERO, mask(bits)) }
            };
            match op {
                Op::Add | Op::Sub | Op::Mul => self.assume_no_overflow(op, signed, result, [a, b]),
                Op::Trunc => _ = self.learn(a, fitting(width)),
                Op::ZExt => _ = self.learn(a, fitting(from - 1)),
                Op::Shl => {
                    self.learn(a, fitting(width - least()));
                    self.assume_equal(if signed { Op::AShr } else { Op::LShr }, [result, b], a);
                }
                Op::LShr | Op::AShr => {
                    self.learn(a, Facts::bits(width, mask(least()), Word::ZERO));
                    self.assume_equal(Op::Shl, [result, b], a);
                }
                Op::UDiv | Op::SDiv => self.assume_equal(Op::Mul, [result, b], a),
                Op::Or => self.assume_number(Op::And, [a, b], zero),
                Op::Ctlz | Op::Cttz => _ = self.learn(a, Facts::range(width, Word::ONE, Word::MAX)),
                Op::Abs => _ = self.learn(result, fitting(width - 1)),
                Op::Ult | Op::Ule => self.assume_equal(if op == Op::Ult { Op::Slt } else { Op::Sle }, [a, b], result),
                Op::Slt | Op::Sle => self.assume_equal(if op == Op::Slt { Op::Ult } else { Op::Ule }, [a, b], result),
                _ => {}
            }
        }
    }

    fn assume_no_overflow(&mut self, op: Op, signed: bool, result: Id, [a, b]: [Id; 2]) {
        let test = op.overflow(signed).map(|test| if test == Op::USubOverflow { Op::Ult } else { test });
        self.assume_number(test.expect("the operator can wrap"), [a, b], Int::small(0, 1));
        let (x, y) = (self.facts(a), self.facts(b));
        let exact = match (op, signed) {
            (Op::Add, false) => transfer(Op::UAddSat, x.width, &[x, y]),
            (Op::Add, true) => transfer(Op::SAddSat, x.width, &[x, y]),
            (Op::Sub, false) => transfer(Op::USubSat, x.width, &[x, y]),
            (Op::Sub, true) => transfer(Op::SSubSat, x.width, &[x, y]),
            _ if signed && x.is_nonnegative() && y.is_nonnegative() => {
                Facts::range(x.width, Word::ZERO, mask(x.width - 1))
            }
            _ => return,
        };
        self.learn(result, exact);
    }

    fn assume_equal(&mut self, op: Op, args: [Id; 2], class: Id) {
        let term = self.operation(op, self.facts(class).width, &args);
        self.equate(term, class);
    }

    fn assume_number(&mut self, op: Op, args: [Id; 2], number: Int) {
        let term = self.operation(op, number.width, &args);
        self.learn(term, Facts::exactly(number));
    }

    /// Narrows the operands of each node by what is known of its class. Returns whether that told anything.
    fn pass_backward(&mut self) -> bool {
        let mut learned = false;
        for index in (0..self.size()).rev() {
            let node = self.egraph.nodes()[index];
            let Some(op) = node.op() else { continue };
            let result = *self.facts(Id::from(index));
            let args: SmallVec<[&Facts; 3]> = node.args().iter().map(|&arg| self.facts(arg)).collect();
            if result == transfer(op, node.width, &args) {
                continue;
            }
            let narrowed = narrow_operands(op, &result, &args);
            drop(args);
            for (&arg, facts) in node.args().iter().zip(narrowed) {
                learned |= self.lanes(arg).is_none() && self.learn(arg, facts);
            }
            if let (Some(holds), &[a, b], true) = (result.constant(), node.args(), op.is_comparison()) {
                learned |= self.relate(op, holds.is_true(), a, b);
            }
        }
        learned
    }

    /// Records a known comparison in the forms that rules ask for. Returns whether another pass may tell more.
    fn relate(&mut self, op: Op, holds: bool, a: Id, b: Id) -> bool {
        let (yes, no) = (Int::small(1, 1), Int::small(0, 1));
        let less = if matches!(op, Op::Slt | Op::Sle) { Op::Slt } else { Op::Ult };
        let (a, b) = if holds { (a, b) } else { (b, a) };
        match (op, holds) {
            (Op::Eq, true) | (Op::Ne, false) => return self.equate(a, b),
            (Op::Eq | Op::Ne, _) => self.assume_number(Op::Eq, [a, b], no),
            // A range says as much.
            _ if self.lanes(a).or(self.lanes(b)).is_some() => {}
            (Op::Ult | Op::Slt, true) | (Op::Ule | Op::Sle, false) => {
                self.assume_number(less, [a, b], yes);
                self.assume_number(less, [b, a], no);
                self.assume_number(Op::Eq, [a, b], no);
            }
            _ => self.assume_number(less, [b, a], no),
        }
        !matches!(op, Op::Eq | Op::Ne) && self.bound_difference(less, matches!(op, Op::Ult | Op::Slt) == holds, a, b)
    }

    /// Where `a` is at most `b`, their difference does not wrap. Returns whether that was news.
    fn bound_difference(&mut self, less: Op, is_strict: bool, a: Id, b: Id) -> bool {
        let (small, large) = (*self.facts(a), *self.facts(b));
        let (least, most) =
            if less == Op::Slt { (small.smin().word, large.smax().word) } else { (small.umin, large.umax) };
        let (low, high) = (Word::from(is_strict), most.wrapping_sub(least) & mask(small.width));
        let mut learned = false;
        for (args, low, high) in [([b, a], low, high), ([a, b], high.wrapping_neg(), low.wrapping_neg())] {
            if let Some(difference) = self.lookup(Op::Sub, small.width, &args) {
                learned |= self.learn(difference, Facts::range(small.width, low, high));
            }
        }
        learned
    }
}
