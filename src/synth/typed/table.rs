//! The terms at hand, each with its bits on the searched samples.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::samples::{SEARCHED, Samples, constants, converted};
use super::{MAX_BITS, Packed, TypedLimits, lane_of, pack};
use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId};
use crate::machine::{Bits, MACHINE_WIDTH};
use crate::synth::set::SmallSet;
use crate::term::{Algebra, Basic, Concrete, Flags, Format, Int, LaneCount, MAX_WIDTH, Op, Type, Word, mask, sign_bit};

/// A deeper table would take longer to finish than the limit on steps allows.
const MAX_TERMS: usize = 2500;
/// Each constant of a type multiplies the steps from each term of that type.
const MAX_CONSTANTS_PER_TYPE: usize = 12;

/// A constant of more lanes cannot be lifted again.
const MAX_LANES: usize = 64;

/// An instruction on terms of the table, and for `extractelement` its index.
#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub ty: Type,
    pub args: SmallVec<[usize; 3]>,
    pub place: usize,
}

pub enum Recipe {
    Old(ValueId),
    Constant(Value),
    New(Step),
}

pub struct Term {
    pub ty: Type,
    pub recipe: Recipe,
    pub bits: Vec<Packed>,
    /// The dying instructions that it needs, and how many new ones.
    old: SmallSet,
    new: usize,
}

impl Term {
    pub fn is_constant(&self) -> bool {
        matches!(self.recipe, Recipe::Constant(_))
    }

    pub fn cost(&self) -> usize {
        self.old.len() + self.new
    }
}

pub struct Table<'a> {
    pub samples: &'a Samples<'a>,
    pub terms: Vec<Term>,
    /// The types of the fragment, and those that hold their bits or their lanes' tests.
    pub types: Vec<Type>,
    /// By type, the terms that may be the further operands of a step.
    pub partners: FxHashMap<Type, Vec<usize>>,
    /// The cheapest term for each hash of a type and bits.
    known: FxHashMap<u64, usize>,
    /// How many instructions a rewrite may have.
    pub most: Cell<usize>,
    pub work: Cell<u64>,
    max_work: u64,
}

fn types(fragment: &Fragment, is_deep: bool) -> Vec<Type> {
    let mut types = Vec::new();
    for ty in fragment.values.iter().filter(|value| !value.is_constant()).map(|value| value.ty) {
        let whole = |ty: Type| Type::scalar(ty.bits() as u32);
        let related = [ty, ty.with_width(1), ty.reinterpreted(false), ty.lane(), whole(ty), whole(ty.with_width(1))];
        for ty in related.into_iter().take(if fragment.crosses_lanes() { 6 } else { 3 }) {
            if ty.width() <= MAX_WIDTH && !types.contains(&ty) {
                types.push(ty);
            }
        }
    }
    // The root may be a view of a vector of any of these elements.
    let bits = fragment[fragment.roots[0].value].ty.bits();
    for element in types.clone().into_iter().filter(|ty| fragment.crosses_lanes() && (is_deep || ty.lanes.is_vector()))
    {
        let count = bits / element.width() as usize;
        let ty = Type { lanes: LaneCount::Fixed(count as u32), ..element };
        if (2..=MAX_LANES).contains(&count) && ty.bits() == bits && !types.contains(&ty) {
            types.push(ty);
        }
    }
    types
}

impl<'a> Table<'a> {
    /// Holds the fragment's values but its root, and some constants of each type.
    pub fn new(samples: &'a Samples, most: usize, limits: TypedLimits) -> Table<'a> {
        let (fragment, (terms, partners, known, work)) = (samples.fragment, Default::default());
        let mut table = Table {
            samples,
            terms,
            types: types(fragment, limits.is_deep),
            partners,
            known,
            most: most.into(),
            work,
            max_work: limits.steps,
        };
        let (dying, root, constants) = (fragment.dying(), fragment.roots[0].value, constants(fragment));
        for ty in table.types.clone() {
            table.constants_of(ty, &constants).into_iter().for_each(|constant| table.add_constant(constant));
        }
        for id in fragment.ids().filter(|&id| id != root && !fragment[id].is_constant()) {
            let (ty, old): (_, SmallSet) = (fragment[id].ty, (fragment.cone([id]) & &dying).iter().collect());
            let bits = samples.runs[..SEARCHED].iter().map(|run| pack(ty, |at| run[id.index()][at].value.word));
            if old.len() <= most && !old.contains(root) {
                table.add(Term { ty, recipe: Recipe::Old(id), bits: bits.collect(), old, new: 0 });
            }
        }
        (0..table.terms.len()).for_each(|term| table.partners.entry(table.terms[term].ty).or_default().push(term));
        table
    }

    fn constants_of(&self, ty: Type, constants: &[(Type, Int)]) -> Vec<Value> {
        let (fragment, width) = (self.samples.fragment, ty.width());
        let usual = match ty.is_float() {
            true => [0.0, 1.0, -1.0, f64::INFINITY].map(|value| Word::from(Format::of(width).bits(value))).to_vec(),
            false => vec![Word::ZERO, mask(width), Word::ONE, sign_bit(width)],
        };
        // A bound that crosses a conversion may move by one.
        let bounds = constants.iter().filter(|(from, _)| ty.is_float() && !from.is_float());
        let moved = bounds.flat_map(|&(from, bound)| {
            [1, -1].map(|by| (from, Concrete.basic(Basic::Add, bound, Int::small(by, bound.width))))
        });
        let splats =
            usual.into_iter().chain(constants.iter().copied().chain(moved).map(|constant| converted(constant, ty)));
        let mut found: Vec<Value> = Vec::new();
        let same_bits = fragment.values.iter().filter(|value| value.is_constant() && value.ty.bits() == ty.bits());
        let repacked = same_bits.map(|value| constant(ty, &pack(value.ty, |at| value.filled(at).word)));
        for value in splats.map(|word| Value::constant(ty, [Lane::Int(word)])).chain(repacked) {
            if !found.contains(&value) {
                found.push(value);
            }
        }
        found.truncate(MAX_CONSTANTS_PER_TYPE);
        found
    }

    fn add_constant(&mut self, value: Value) {
        let (ty, bits) = (value.ty, pack(value.ty, |at| value.filled(at).word));
        self.add(Term {
            ty,
            recipe: Recipe::Constant(value),
            bits: vec![bits; SEARCHED],
            old: SmallSet::default(),
            new: 0,
        });
    }

    fn add(&mut self, term: Term) {
        let cheapest = self.known.entry(FxBuildHasher.hash_one((term.ty, &term.bits))).or_insert(usize::MAX);
        if term.cost() < *cheapest {
            *cheapest = term.cost();
            self.terms.push(term);
        }
    }

    pub fn is_spent(&self) -> bool {
        self.work.get() > self.max_work
    }

    /// Adds the steps from `terms`, which take half of the work at most.
    pub fn grow(&mut self, terms: Range<usize>, with_partners: bool) {
        let mut steps = Vec::new();
        for term in terms.filter(|&term| !self.terms[term].is_constant() && self.terms[term].cost() < self.most.get()) {
            self.steps(term, None, with_partners, &mut |step| steps.push(step));
        }
        steps.sort_by_cached_key(|step| (step.args.len() > 1, self.needs(step).0.len() + self.needs(step).1));
        for step in steps {
            let ((old, new), ty) = (self.needs(&step), step.ty);
            if self.terms.len() == MAX_TERMS || 2 * self.work.get() > self.max_work {
                break;
            } else if old.len() + new <= self.most.get() && ty.bits() <= MAX_BITS {
                let bits = (0..SEARCHED).map(|sample| self.result(&step, sample)).collect();
                self.add(Term { ty, recipe: Recipe::New(step), bits, old, new });
            }
        }
    }

    /// Lets the casts of free values be further operands too.
    pub fn admit_casts(&mut self) {
        for (index, term) in self.terms.iter().enumerate().filter(|(_, term)| term.cost() == 1) {
            if matches!(&term.recipe, Recipe::New(step) if step.op.is_any_cast()) {
                self.partners.entry(term.ty).or_default().push(index);
            }
        }
    }

    /// The dying instructions that some terms need together, and how many new ones.
    pub fn needs_of(&self, terms: &[usize]) -> (SmallSet, usize) {
        let distinct =
            (0..terms.len()).filter(|&at| !terms[..at].contains(&terms[at])).map(|at| &self.terms[terms[at]]);
        distinct.fold((SmallSet::default(), 0), |(old, new), term| (old | term.old, new + term.new))
    }

    fn needs(&self, step: &Step) -> (SmallSet, usize) {
        let (old, new) = self.needs_of(&step.args);
        (old, new + 1)
    }

    /// The bits of a step on one sample, as a total function.
    pub fn result(&self, step: &Step, sample: usize) -> Packed {
        let args = [0, 1, 2].map(|at| &self.terms[step.args[at.min(step.args.len() - 1)]]);
        let read =
            |at: usize, lane: usize| lane_of(&args[at].bits[sample], args[at].ty, lane % args[at].ty.lane_count());
        self.work.set(self.work.get() + 1 + args[0].ty.lane_count() as u64 / 4);
        match step.op {
            Op::Bitcast | Op::Repack => args[0].bits[sample],
            Op::ExtractElement => Packed::from(read(0, step.place)),
            op if let Some(op) = op.reduces() => {
                let join = |all, next| evaluate(op, step.ty.width(), [all, next, next], step.ty.width());
                Packed::from((0..args[0].ty.lane_count()).map(|lane| read(0, lane)).reduce(join).unwrap_or_default())
            }
            op => pack(step.ty, |lane| {
                evaluate(op, step.ty.width(), [0, 1, 2].map(|at| read(at, lane)), args[2].ty.width())
            }),
        }
    }

    /// Adds a term to a rewrite.
    pub fn emit(&self, term: usize, rewrite: &mut Rewrite) -> ValueId {
        match &self.terms[term].recipe {
            Recipe::Old(id) => *id,
            Recipe::Constant(value) => rewrite.push(self.samples.fragment, value.clone()),
            Recipe::New(step) => self.emit_step(step, None, rewrite),
        }
    }

    /// `last` is a constant operand that follows those of the step.
    pub fn emit_step(&self, step: &Step, last: Option<Value>, rewrite: &mut Rewrite) -> ValueId {
        let mut args: Vec<ValueId> = step.args.iter().map(|&arg| self.emit(arg, rewrite)).collect();
        let last =
            last.or_else(|| matches!(step.op, Op::ExtractElement | Op::InsertElement).then(|| index(step.place)));
        args.extend(last.map(|constant| rewrite.push(self.samples.fragment, constant)));
        rewrite.push(self.samples.fragment, Value::instruction(step.op, Flags::NONE, step.ty, &args))
    }
}

pub fn index(place: usize) -> Value {
    Value::constant(Type::scalar(64), [Lane::Int(Word::from(place))])
}

pub fn constant(ty: Type, bits: &Packed) -> Value {
    Value::constant(ty, (0..ty.lane_count()).map(|at| Lane::Int(lane_of(bits, ty, at))))
}

pub fn evaluate(op: Op, width: u32, args: [Word; 3], operand_width: u32) -> Word {
    if width.max(operand_width) <= MACHINE_WIDTH {
        u64::evaluate(op, width, args.map(Word::low_u64), operand_width).to_word()
    } else {
        Word::evaluate(op, width, args, operand_width)
    }
}
