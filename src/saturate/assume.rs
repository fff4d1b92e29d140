//! Tells the e-graph what holds wherever the root matters: the conditions on the way to it, and the promises of flags
//! whose poison would reach it. These guide the search only; the proof assumes no flag.

use std::marker::PhantomData;

use egg::Id;
use smallvec::SmallVec;

use super::Graph;
use super::analysis::transfer_classes;
use crate::facts::{FactsIn, narrow_operands, transfer};
use crate::fragment::ValueId;
use crate::machine::Bits;
use crate::term::{Flags, Op, Word};

/// Facts travel from results to operands in one pass. Further passes carry on what a shared value has learned.
const BACKWARD_PASSES: usize = 3;

impl Graph<'_> {
    pub(super) fn assume(&mut self) {
        if self.is_narrow {
            Assumptions::<u64> { graph: self, words: PhantomData }.add_all();
        } else {
            Assumptions::<Word> { graph: self, words: PhantomData }.add_all();
        }
    }
}

/// Adds facts to a graph whose values all fit a `W`.
struct Assumptions<'g, 'f, W> {
    graph: &'g mut Graph<'f>,
    words: PhantomData<W>,
}

impl<W: Bits> Assumptions<'_, '_, W> {
    fn facts(&self, class: Id) -> FactsIn<W> {
        self.graph.info(class).facts()
    }

    fn learn(&mut self, class: Id, facts: FactsIn<W>) -> bool {
        self.graph.learn(class, facts)
    }

    fn add_all(&mut self) {
        let fragment = self.graph.fragment;
        if let [root] = &fragment.roots[..] {
            for condition in &root.conditions {
                self.learn(self.graph.class(condition.value), FactsIn::truth(condition.holds));
            }
        }
        let reaching = fragment.roots.iter().map(|root| fragment.poison_reaches(root)).reduce(|a, b| a & b);
        for id in reaching.unwrap_or_default().iter() {
            self.assume_not_poison(id);
        }
        for _ in 0..BACKWARD_PASSES {
            self.graph.rebuild();
            if !self.pass_backward() || self.graph.is_contradictory() {
                break;
            }
        }
        self.graph.rebuild();
    }

    fn assume_not_poison(&mut self, id: ValueId) {
        let value = &self.graph.fragment[id];
        let Some(inst) = value.inst().filter(|inst| !inst.op.crosses_lanes()) else { return };
        let (a, b) = (self.graph.class(inst.args[0]), self.graph.class(inst.args[inst.args.len() - 1]));
        let (op, width, result, from) = (inst.op, value.width(), self.graph.class(id), self.graph.width(a));
        let nonzero = || FactsIn::range(width, W::ONE, W::MAX);
        if op.is_shift() {
            self.learn(b, FactsIn::range(width, W::ZERO, W::from_u64((width - 1).into())));
        } else if op.is_division() {
            self.learn(b, nonzero());
        } else if matches!(op, Op::FPToSI | Op::FPToUI) {
            self.learn(a, FactsIn::convertible(from, width, op == Op::FPToSI));
        }
        for flag in inst.flags.each() {
            let signed = flag == Flags::NSW;
            let least_amount = || self.facts(b).umin.amount(width - 1);
            let fitting = |bits| {
                if signed { FactsIn::fitting_signed(from, bits) } else { FactsIn::range(from, W::ZERO, W::mask(bits)) }
            };
            match op {
                _ if Flags::FAST_MATH.contains(flag) => self.assume_fast_math(id, flag),
                Op::Add | Op::Sub | Op::Mul => self.assume_no_overflow(op, signed, result, [a, b]),
                Op::Trunc => _ = self.learn(a, fitting(width)),
                Op::ZExt | Op::UIToFP => _ = self.learn(a, fitting(from - 1)),
                Op::Shl => {
                    self.learn(a, fitting(width - least_amount()));
                    self.assume_equal(if signed { Op::AShr } else { Op::LShr }, [result, b], a);
                }
                Op::LShr | Op::AShr => {
                    self.learn(a, FactsIn::bits(width, W::mask(least_amount()), W::ZERO));
                    self.assume_equal(Op::Shl, [result, b], a);
                }
                Op::UDiv | Op::SDiv => self.assume_equal(Op::Mul, [result, b], a),
                Op::Or => self.assume_facts(Op::And, [a, b], FactsIn::of_number(W::ZERO, width)),
                Op::Ctlz | Op::Cttz => _ = self.learn(a, nonzero()),
                Op::Abs => _ = self.learn(result, fitting(width - 1)),
                Op::Ult | Op::Ule => self.assume_equal(if op == Op::Ult { Op::Slt } else { Op::Sle }, [a, b], result),
                Op::Slt | Op::Sle => self.assume_equal(if op == Op::Slt { Op::Ult } else { Op::Ule }, [a, b], result),
                _ => {}
            }
        }
    }

    /// Under `nsz` the result is taken not to be -0. The facts cannot say "finite or NaN", so `ninf` needs `nnan`.
    fn assume_fast_math(&mut self, id: ValueId, flag: Flags) {
        let fragment = self.graph.fragment;
        let Some(inst) = fragment[id].inst() else { return };
        let operands = inst.args.iter().copied().filter(|_| inst.op != Op::Select && flag != Flags::NSZ);
        for float in operands.chain([id]).filter(|&it| fragment[it].ty.is_float()) {
            let (class, width) = (self.graph.class(float), fragment[float].width());
            match flag {
                Flags::NNAN => _ = self.learn(class, FactsIn::numbers(width)),
                Flags::NINF if inst.flags.contains(Flags::NNAN) => _ = self.learn(class, FactsIn::finite(width)),
                Flags::NSZ if self.graph.lanes(class).is_none() => {
                    let negative_zero = self.graph.number(W::sign_bit(width), width);
                    self.assume_test(Op::Eq, [class, negative_zero], false);
                }
                _ => {}
            }
        }
    }

    fn assume_no_overflow(&mut self, op: Op, signed: bool, result: Id, [a, b]: [Id; 2]) {
        let test = op.overflow(signed).map(|test| if test == Op::USubOverflow { Op::Ult } else { test });
        self.assume_test(test.expect("the operator can wrap"), [a, b], false);
        // A result that does not wrap is that of the saturating operator.
        let (x, y) = (&self.facts(a), &self.facts(b));
        let exact = match (op, signed) {
            (Op::Add, false) => transfer(Op::UAddSat, x.width, &[x, y]),
            (Op::Add, true) => transfer(Op::SAddSat, x.width, &[x, y]),
            (Op::Sub, false) => transfer(Op::USubSat, x.width, &[x, y]),
            (Op::Sub, true) => transfer(Op::SSubSat, x.width, &[x, y]),
            _ if signed && x.is_nonnegative() && y.is_nonnegative() => {
                FactsIn::range(x.width, W::ZERO, W::mask(x.width - 1))
            }
            _ => return,
        };
        self.learn(result, exact);
    }

    fn assume_equal(&mut self, op: Op, args: [Id; 2], class: Id) {
        let term = self.graph.operation(op, self.graph.width(class), &args);
        self.graph.equate(term, class);
    }

    fn assume_facts(&mut self, op: Op, args: [Id; 2], facts: FactsIn<W>) {
        let term = self.graph.operation(op, facts.width, &args);
        self.learn(term, facts);
    }

    fn assume_test(&mut self, op: Op, args: [Id; 2], holds: bool) {
        self.assume_facts(op, args, FactsIn::truth(holds));
    }

    /// Narrows the operands of each node by what is known of its class. Returns whether anything was learned.
    fn pass_backward(&mut self) -> bool {
        let mut learned = false;
        for index in (0..self.graph.size()).rev() {
            let (node, class) = (self.graph.egraph.nodes()[index], Id::from(index));
            let Some(op) = node.op() else { continue };
            // A class that knows only what follows from this node's operands has nothing to tell them.
            let (result, is_untouched) =
                (self.facts(class), self.graph.find(class) == class && self.graph.info(class).refinements == 0);
            if is_untouched || result == transfer_classes(&self.graph.egraph, op, node.width, node.args()) {
                continue;
            }
            let operands: SmallVec<[FactsIn<W>; 3]> = node.args().iter().map(|&arg| self.facts(arg)).collect();
            let narrowed = narrow_operands(op, &result, &operands.iter().collect::<SmallVec<[_; 3]>>());
            for (&arg, facts) in node.args().iter().zip(narrowed) {
                learned |= self.graph.info(arg).constant.is_none() && self.learn(arg, facts);
            }
            if let (Some(holds), &[a, b], true) = (result.number(), node.args(), op.is_comparison()) {
                learned |= self.relate(op, holds == W::ONE, a, b);
            }
        }
        learned
    }

    /// Records a known comparison in the forms that rules ask for. Returns whether another pass may learn more.
    fn relate(&mut self, op: Op, holds: bool, a: Id, b: Id) -> bool {
        let less = if matches!(op, Op::Slt | Op::Sle) { Op::Slt } else { Op::Ult };
        let (a, b) = if holds { (a, b) } else { (b, a) };
        match (op, holds) {
            (Op::Eq, true) | (Op::Ne, false) => return self.graph.equate(a, b),
            (Op::Eq | Op::Ne, _) => self.assume_test(Op::Eq, [a, b], false),
            // The range of the other operand already says how it compares with a constant.
            _ if self.graph.lanes(a).or(self.graph.lanes(b)).is_some() => {}
            (Op::Ult | Op::Slt, true) | (Op::Ule | Op::Sle, false) => {
                self.assume_test(less, [a, b], true);
                self.assume_test(less, [b, a], false);
                self.assume_test(Op::Eq, [a, b], false);
            }
            _ => self.assume_test(less, [b, a], false),
        }
        !matches!(op, Op::Eq | Op::Ne) && self.bound_difference(less, matches!(op, Op::Ult | Op::Slt) == holds, a, b)
    }

    /// Where `a` is at most `b`, their difference does not wrap. Returns whether anything was learned.
    fn bound_difference(&mut self, less: Op, is_strict: bool, a: Id, b: Id) -> bool {
        let (width, order) = (self.graph.width(a), usize::from(less == Op::Slt));
        let ((least, _), (_, most)) = (self.facts(a).ranges()[order], self.facts(b).ranges()[order]);
        let (low, high) = (W::from_u64(is_strict.into()), most.minus(least) & W::mask(width));
        let mut learned = false;
        for (args, low, high) in [([b, a], low, high), ([a, b], W::ZERO.minus(high), W::ZERO.minus(low))] {
            if let Some(difference) = self.graph.lookup(Op::Sub, width, &args) {
                learned |= self.learn(difference, FactsIn::range(width, low, high));
            }
        }
        learned
    }
}
