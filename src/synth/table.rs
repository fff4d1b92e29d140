//! The values at hand, and all terms of one new instruction over them. Of terms that agree on every test vector, only
//! the cheapest is kept.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::MAX_BATCH_WIDTH;
use super::constants::Constants;
use crate::fragment::{Fragment, MAX_SEARCHED_VALUES, Rewrite, ValueId};
use crate::machine::{Batch, evaluate};
use crate::synth::set::SmallSet;
use crate::term::Op;

/// New instructions are built over this many values at hand, those nearest to the root. The size of the table grows
/// with the square of this.
const MAX_OPERANDS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// An index into the table.
    Entry(usize),
    /// A constant and its width.
    Number(u64, u32),
    /// The term that is still being looked for.
    Hole,
}

/// A new instruction.
#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Op,
    pub width: u32,
    pub args: SmallVec<[Operand; 3]>,
}

impl Operation {
    pub fn new(op: Op, width: u32, args: &[Operand]) -> Operation {
        Operation { op, width, args: args.into() }
    }
}

/// What a term costs, and what it reads.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// The instructions at hand that it keeps from dying.
    pub paid: SmallSet,
    pub inputs: SmallSet,
    /// How many new instructions it has.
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
        count(self.paid) + self.new
    }
}

/// Most of these sets are empty, and counting bits is slow on a plain x86-64.
#[inline]
pub fn count(set: SmallSet) -> usize {
    if set.is_empty() { 0 } else { set.len() }
}

pub enum Source {
    AtHand(ValueId),
    New(Operation),
}

/// A term of the table.
pub struct Entry {
    pub batch: Batch,
    /// The lowest bit of each lane.
    pub low_bits: u32,
    pub needs: Needs,
    pub source: Source,
}

pub struct Table {
    pub entries: Vec<Entry>,
    /// For each width, the indices of the values at hand, and those of all entries.
    by_width: Vec<[Vec<usize>; 2]>,
    pub constants: Constants,
    /// Whether each operator is worth trying.
    likely: Vec<bool>,
    /// The entry with each hash of a batch.
    seen: FxHashMap<u64, usize>,
    /// How many instructions at hand a term may keep from dying.
    max_paid: usize,
    /// The entries that [`Table::grow`] will build on.
    operands: Vec<usize>,
    /// How many batches it has evaluated.
    pub evaluations: usize,
}

/// Operators that are expensive, or seldom the answer, are tried only where the fragment `has` a related one.
fn is_likely(op: Op, has: impl Fn(&[Op]) -> bool) -> bool {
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

impl Table {
    /// Holds the values of the fragment and of `library` that need at most `bound` instructions.
    pub fn new(fragment: &Fragment, library: &Rewrite, batches: &[Option<Batch>], bound: usize) -> Table {
        let (root, alive) = (fragment.roots[0].value, fragment.alive());
        let present: Vec<Op> = fragment.cone([root]).iter().filter_map(|id| fragment[id].op()).collect();
        let mut table = Table {
            entries: Vec::new(),
            by_width: vec![Default::default(); MAX_BATCH_WIDTH as usize + 1],
            constants: Constants::new(fragment),
            likely: Op::EVERY
                .iter()
                .map(|&op| is_likely(op, |ops| ops.iter().any(|op| present.contains(op))))
                .collect(),
            seen: FxHashMap::default(),
            max_paid: bound,
            operands: Vec::new(),
            evaluations: 0,
        };
        let mut needs: Vec<Needs> = Vec::new();
        for id in (0..batches.len().min(MAX_SEARCHED_VALUES)).map(ValueId::new) {
            let value = library.get(fragment, id);
            let mut own = value.operands().iter().fold(Needs::default(), |all, arg| all.and(needs[arg.index()]));
            if value.inst().is_some() && !alive.contains(id) {
                own.paid.insert(id);
            }
            if value.is_input() {
                own.inputs.insert(id);
            }
            needs.push(own);
        }
        // The values in breadth-first order from the root.
        let mut nearest = vec![root];
        for at in 0..fragment.values.len() {
            let operands = nearest.get(at).map_or(&[][..], |&id| fragment[id].operands());
            for &arg in operands {
                if !nearest.contains(&arg) {
                    nearest.push(arg);
                }
            }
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
            if table.add(&batch, needs, || Source::AtHand(id)) && needs.instructions() < bound {
                let distance =
                    nearest.iter().position(|&near| near == id).unwrap_or(MAX_SEARCHED_VALUES + needs.instructions());
                ranked.push((distance, table.entries.len() - 1));
            }
        }
        ranked.sort_unstable();
        table.operands = ranked.into_iter().take(MAX_OPERANDS).map(|(_, index)| index).collect();
        table
    }

    /// The entries of `width` with at most `new` new instructions.
    #[inline]
    pub fn of_width(&self, width: u32, new: usize) -> &[usize] {
        &self.by_width[width as usize][new.min(1)]
    }

    #[inline]
    pub fn is_likely(&self, op: Op) -> bool {
        self.likely[op as usize]
    }

    /// Sets aside the entries that keep more than `max_paid` instructions from dying.
    pub fn restrict(&mut self, max_paid: usize) {
        let is_affordable = |&index: &usize| count(self.entries[index].needs.paid) <= max_paid;
        self.by_width.iter_mut().flatten().chain([&mut self.operands]).for_each(|list| list.retain(is_affordable));
        self.max_paid = max_paid;
    }

    /// The values at hand that have not been set aside.
    pub fn at_hand(&self) -> impl Iterator<Item = &Entry> {
        self.by_width.iter().flat_map(|[at_hand, _]| at_hand).map(|&index| &self.entries[index])
    }

    /// Adds an entry unless one that is as cheap has the same batch. Returns whether it did.
    fn add(&mut self, batch: &Batch, needs: Needs, source: impl FnOnce() -> Source) -> bool {
        let index = self.entries.len();
        let known = self.seen.entry(FxBuildHasher.hash_one(batch)).or_insert(index);
        if self.entries.get(*known).is_some_and(|old| old.needs.instructions() <= needs.instructions()) {
            return false;
        }
        *known = index;
        self.by_width[batch.width as usize][needs.new..].iter_mut().for_each(|list| list.push(index));
        let low_bits = batch.lanes.iter().rev().fold(0, |bits, &lane| bits << 1 | (lane as u32 & 1));
        self.entries.push(Entry { batch: *batch, low_bits, needs, source: source() });
        true
    }

    /// Adds an instruction with one or two operands, unless it is constant or sometimes undefined.
    fn try_operation(&mut self, op: Op, width: u32, args: &[Operand]) {
        let needs_of =
            |arg: &Operand| if let Operand::Entry(index) = *arg { self.entries[index].needs } else { Needs::default() };
        let needs = args.iter().map(needs_of).fold(Needs::default().plus(1), Needs::and);
        if !self.is_likely(op) || count(needs.paid) > self.max_paid {
            return;
        }
        let batch_of = |arg: Operand| match arg {
            Operand::Entry(index) => self.entries[index].batch,
            Operand::Number(number, width) => Batch::splat(number, width),
            Operand::Hole => unreachable!("an entry has no hole"),
        };
        let batches = [batch_of(args[0]), batch_of(args[args.len() - 1])];
        let last = &batches[1].lanes;
        if (op.is_shift() && last.iter().any(|&by| by >= width.into())) || (op.is_division() && last.contains(&0)) {
            return;
        }
        self.evaluations += 1;
        let batch = evaluate(op, width, &batches);
        if batch.lanes.iter().any(|&lane| lane != batch.lanes[0]) {
            self.add(&batch, needs, || Source::New(Operation::new(op, width, args)));
        }
    }

    /// Adds the terms of one new instruction. They are tried in the order in which LLVM prefers them, since
    /// the first of several equal ones is kept.
    pub fn grow(&mut self) {
        use Op::*;
        let (operands, widths) = (std::mem::take(&mut self.operands), self.constants.widths.clone());
        for &index in &operands {
            let (x, from) = (Operand::Entry(index), self.entries[index].batch.width);
            let number = |number| Operand::Number(number, from);
            for (op, to) in [ZExt, SExt, Trunc].into_iter().flat_map(|op| widths.iter().map(move |&to| (op, to))) {
                if op.accepts(to, &[from]) && to > 1 {
                    self.try_operation(op, to, &[x]);
                }
            }
            if from == 1 {
                self.try_operation(Xor, 1, &[x, number(1)]);
                continue;
            }
            let amounts = self.constants.amounts(from);
            for op in [Shl, LShr, AShr] {
                amounts.iter().for_each(|&amount| self.try_operation(op, from, &[x, number(amount)]));
            }
            for constant in self.constants.numbers(from).into_iter().chain([0]).map(number) {
                [And, Or, Xor, Add, Mul, UMin, UMax, SMin, SMax, UDiv, URem]
                    .iter()
                    .for_each(|&op| self.try_operation(op, from, &[x, constant]));
                [Sub, Shl, LShr].iter().for_each(|&op| self.try_operation(op, from, &[constant, x]));
                [Eq, Ne, Ult, Slt].iter().for_each(|&op| self.try_operation(op, 1, &[x, constant]));
                [Ult, Slt].iter().for_each(|&op| self.try_operation(op, 1, &[constant, x]));
            }
            for op in [Abs, Bswap, Ctlz, Cttz, Ctpop, BitReverse].into_iter().filter(|op| op.accepts(from, &[from])) {
                self.try_operation(op, from, &[x]);
            }
        }
        for (first, second) in operands.iter().flat_map(|&a| operands.iter().map(move |&b| (a, b))) {
            let (args, width) = ([first, second].map(Operand::Entry), self.entries[first].batch.width);
            if first == second || width != self.entries[second].batch.width {
                continue;
            }
            let arithmetic =
                [And, Or, Xor, Add, Sub, Shl, LShr, AShr, Mul, UMin, UMax, SMin, SMax, USubSat, UDiv, URem, SDiv, SRem];
            let ops =
                if width == 1 { &arithmetic[..3] } else { &[&arithmetic[..], &[Eq, Ne, Ult, Ule, Slt, Sle]].concat() };
            for &op in ops.iter().filter(|op| first < second || !op.is_commutative()) {
                self.try_operation(op, if op.is_comparison() { 1 } else { width }, &args);
            }
        }
    }
}
