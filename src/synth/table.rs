//! The values at hand and all terms of one new instruction over them, one for each behaviour.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::constants::Constants;
use crate::fragment::{Fragment, MAX_VALUES, Rewrite, ValueId, ValueSet};
use crate::machine::{Batch, evaluate};
use crate::term::Op;

/// New instructions are built over this many values; their number grows with the square.
const MAX_OPERANDS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// An index into the table.
    Term(usize),
    /// With its width.
    Number(u64, u32),
    /// What is still being looked for.
    Hole,
}

/// A new instruction.
#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub width: u32,
    pub args: SmallVec<[Operand; 3]>,
}

impl Step {
    pub fn new(op: Op, width: u32, args: &[Operand]) -> Step {
        Step { op, width, args: args.into() }
    }
}

/// What a term needs.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Instructions at hand that would otherwise go.
    pub paid: ValueSet,
    pub inputs: ValueSet,
    pub new: usize,
}

impl Needs {
    #[inline]
    pub fn and(self, other: Needs) -> Needs {
        Needs { paid: self.paid | other.paid, inputs: self.inputs | other.inputs, new: self.new + other.new }
    }

    #[inline]
    pub fn plus(self, new: usize) -> Needs {
        Needs { new: self.new + new, ..self }
    }

    #[inline]
    pub fn instructions(self) -> usize {
        self.paid.len() + self.new
    }
}

pub enum Origin {
    AtHand(ValueId),
    New(Step),
}

pub struct Term {
    pub batch: Batch,
    pub needs: Needs,
    pub origin: Origin,
}

pub struct Table {
    pub terms: Vec<Term>,
    /// For each width, the terms without a new instruction, and all of them.
    by_width: Vec<[Vec<usize>; 2]>,
    pub constants: Constants,
    /// Whether the fragment has each operator.
    present: Vec<bool>,
    seen: FxHashMap<u64, usize>,
    bound: usize,
    operands: Vec<usize>,
}

impl Table {
    /// Holds the values of the fragment and of `library` that need at most `bound` instructions.
    pub fn new(fragment: &Fragment, library: &Rewrite, batches: &[Option<Batch>], bound: usize) -> Table {
        let (root, alive) = (fragment.roots[0].value, fragment.alive());
        let present =
            Op::ALL.iter().map(|&op| fragment.cone([root]).iter().any(|id| fragment[id].op() == Some(op))).collect();
        let (terms, seen, operands) = Default::default();
        let by_width = vec![Default::default(); 65];
        let mut table = Table { terms, by_width, constants: Constants::new(fragment), present, seen, bound, operands };
        let mut needs: Vec<Needs> = Vec::new();
        for id in (0..batches.len().min(MAX_VALUES)).map(ValueId::new) {
            let value = library.get(fragment, id);
            let mut own = value.operands().iter().fold(Needs::default(), |all, arg| all.and(needs[arg.index()]));
            own.paid.extend((value.inst().is_some() && !alive.contains(id)).then_some(id));
            own.inputs.extend(value.is_input().then_some(id));
            needs.push(own);
        }
        let mut nearest = vec![root];
        for at in 0..fragment.values.len() {
            let operands = nearest.get(at).map_or(&[][..], |&id| fragment[id].operands());
            operands.iter().for_each(|&arg| nearest.extend((!nearest.contains(&arg)).then_some(arg)));
        }
        let mut order: Vec<ValueId> = (0..needs.len()).map(ValueId::new).collect();
        order.sort_by_key(|id| needs[id.index()].instructions());
        let mut ranked = Vec::new();
        for id in order.into_iter().filter(|&id| id != root && !needs[id.index()].paid.contains(root)) {
            let (value, needs) = (library.get(fragment, id), needs[id.index()]);
            let is_usable = value.is_vector() == fragment[root].is_vector()
                && value.splat().is_none()
                && needs.instructions() <= bound;
            let Some(batch) = batches[id.index()].filter(|_| is_usable) else { continue };
            if table.add(Term { batch, needs, origin: Origin::AtHand(id) }) && needs.instructions() < bound {
                let distance = nearest.iter().position(|&near| near == id).unwrap_or(MAX_VALUES + needs.instructions());
                ranked.push((distance, table.terms.len() - 1));
            }
        }
        ranked.sort_unstable();
        table.operands = ranked.into_iter().take(MAX_OPERANDS).map(|(_, index)| index).collect();
        table
    }

    /// The terms of `width` with at most `new` new instructions.
    #[inline]
    pub fn of_width(&self, width: u32, new: usize) -> &[usize] {
        &self.by_width[width as usize][new.min(1)]
    }

    /// Operators that are dear, or seldom the answer, are tried only where the fragment has a relative.
    pub fn is_likely(&self, op: Op) -> bool {
        let has = |ops: &[Op]| ops.iter().any(|&op| self.present[op as usize]);
        match op {
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => has(&[Op::UDiv, Op::URem, Op::SDiv, Op::SRem]),
            Op::Ctpop | Op::Ctlz | Op::Cttz | Op::BitReverse => has(&[Op::Ctpop, Op::Ctlz, Op::Cttz, Op::BitReverse]),
            Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => {
                has(&[op, Op::Select, Op::UMin, Op::UMax, Op::SMin, Op::SMax])
            }
            Op::UCmp | Op::SCmp | Op::Abs => has(&[op, Op::Select, Op::Ult, Op::Ule, Op::Slt, Op::Sle, Op::AShr]),
            Op::Mul => has(&[Op::Mul, Op::Shl, Op::Select]),
            _ => true,
        }
    }

    /// Returns whether no term as cheap behaves alike.
    fn add(&mut self, term: Term) -> bool {
        let index = self.terms.len();
        match self.seen.entry(FxBuildHasher.hash_one(term.batch)) {
            Entry::Occupied(old) if self.terms[*old.get()].needs.instructions() <= term.needs.instructions() => {
                return false;
            }
            entry => _ = entry.insert_entry(index),
        }
        self.by_width[term.batch.width as usize][term.needs.new..].iter_mut().for_each(|list| list.push(index));
        self.terms.push(term);
        true
    }

    #[inline]
    fn try_step(&mut self, op: Op, width: u32, args: &[Operand]) {
        let (mut needs, mut batches) = (Needs::default().plus(1), SmallVec::<[Batch; 3]>::new());
        for arg in args {
            batches.push(match *arg {
                Operand::Term(index) => {
                    needs = needs.and(self.terms[index].needs);
                    self.terms[index].batch
                }
                Operand::Number(number, width) => Batch::splat(number, width),
                Operand::Hole => unreachable!("a term has no hole"),
            });
        }
        let last = &batches[batches.len() - 1].lanes;
        let is_undefined =
            (op.is_shift() && last.iter().any(|&by| by >= width.into())) || (op.is_division() && last.contains(&0));
        if needs.instructions() > self.bound || is_undefined || !self.is_likely(op) {
            return;
        }
        let batch = evaluate(op, width, &batches);
        if batch.lanes.iter().any(|&lane| lane != batch.lanes[0]) {
            self.add(Term { batch, needs, origin: Origin::New(Step::new(op, width, args)) });
        }
    }

    /// Adds the terms of one new instruction. Of two that behave alike, LLVM prefers the earlier.
    pub fn grow(&mut self) {
        use Op::*;
        let (operands, widths) = (std::mem::take(&mut self.operands), self.constants.widths.clone());
        for &index in &operands {
            let (x, from) = (Operand::Term(index), self.terms[index].batch.width);
            let number = |number| Operand::Number(number, from);
            for (op, to) in [ZExt, SExt, Trunc].into_iter().flat_map(|op| widths.iter().map(move |&to| (op, to))) {
                if op.accepts(to, &[from]) && to > 1 {
                    self.try_step(op, to, &[x]);
                }
            }
            if from == 1 {
                self.try_step(Xor, 1, &[x, number(1)]);
                continue;
            }
            for (op, amount) in [Shl, LShr, AShr]
                .into_iter()
                .flat_map(|op| self.constants.amounts(from).into_iter().map(move |by| (op, by)))
                .collect::<Vec<_>>()
            {
                self.try_step(op, from, &[x, number(amount)]);
            }
            for constant in self.constants.numbers(from).into_iter().chain([0]).map(number) {
                [And, Or, Xor, Add, Mul, UMin, UMax, SMin, SMax, UDiv, URem]
                    .iter()
                    .for_each(|&op| self.try_step(op, from, &[x, constant]));
                [Sub, Shl, LShr].iter().for_each(|&op| self.try_step(op, from, &[constant, x]));
                [Eq, Ne, Ult, Slt].iter().for_each(|&op| self.try_step(op, 1, &[x, constant]));
                [Ult, Slt].iter().for_each(|&op| self.try_step(op, 1, &[constant, x]));
            }
            for op in [Abs, Bswap, Ctlz, Cttz, Ctpop, BitReverse].into_iter().filter(|op| op.accepts(from, &[from])) {
                self.try_step(op, from, &[x]);
            }
        }
        for (first, second) in operands.iter().flat_map(|&a| operands.iter().map(move |&b| (a, b))) {
            let (args, width) = ([first, second].map(Operand::Term), self.terms[first].batch.width);
            if first == second || width != self.terms[second].batch.width {
                continue;
            }
            let arithmetic =
                [And, Or, Xor, Add, Sub, Shl, LShr, AShr, Mul, UMin, UMax, SMin, SMax, USubSat, UDiv, URem, SDiv, SRem];
            let ops =
                if width == 1 { &arithmetic[..3] } else { &[&arithmetic[..], &[Eq, Ne, Ult, Ule, Slt, Sle]].concat() };
            for &op in ops.iter().filter(|op| first < second || !op.is_commutative()) {
                self.try_step(op, if op.is_comparison() { 1 } else { width }, &args);
            }
        }
    }
}
