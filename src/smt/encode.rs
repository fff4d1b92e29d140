//! One side of a refinement question as solver terms. Trusted.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::choices::{SELECTOR_WIDTH, chosen};
use super::dag::{Dag, Term};
use crate::fragment::{Condition, Def, Lane, Promise, Value, ValueId};
use crate::term::meaning::{self, Outcome};
use crate::term::{Algebra, Basic, Flags, Int, Op, mask};

/// Each read of `undef` is encoded apart, so a graph unfolds into a tree. Past this size we give up.
const MAX_READS: usize = 4096;

/// A choice remembers so many of the users through which it was read. They only guide a guess.
const MAX_PATH: usize = 64;

/// Marks a `freeze` that makes no choice: it gives one read of its operand, and some number for poison. It suits
/// a value that must be well defined wherever it matters, such as the condition of a branch.
pub const SETTLED: Flags = Flags::EXACT;

/// What a piece of code does that can be observed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Side {
    pub results: Vec<ValueId>,
    /// Divisions that run, used or not.
    pub executed: Vec<ValueId>,
    /// Undefined behaviour unless these hold.
    pub conditions: Vec<Condition>,
    /// Undefined behaviour if one of these is undef or poison.
    pub defined: Vec<ValueId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndefModel {
    /// An input may be any set of values, and the sides share each `freeze`. This is what `opt` needs.
    Partial,
    /// An input is wholly undef or not at all, as in Alive2, and each side has its own `freeze`s.
    Whole,
}

/// Does `target` refine `source`?
pub struct Question<'a> {
    pub values: &'a [Value],
    pub source: Side,
    pub target: Side,
    pub undef: UndefModel,
}

/// A place where the code may take any of several values.
#[derive(Clone, Debug)]
pub struct Choice {
    pub value: ValueId,
    pub lane: usize,
    /// The users and operand positions through which it was read, outermost first.
    pub path: Vec<(ValueId, usize)>,
    /// What it was read for, and how many reads of the same value were made for that before.
    pub purpose: Purpose,
    pub turn: usize,
    pub term: Term,
}

/// One entry of a [`Side`], by its list and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Result(usize),
    Executed(usize),
    Condition(usize),
    Defined(usize),
}

pub type Read = Outcome<Term>;

pub struct Encoded {
    pub undefined: Term,
    /// For each lane, each result.
    pub results: Vec<Read>,
    pub choices: Vec<Choice>,
    /// The first read of each value in each lane.
    pub seen: Vec<(ValueId, usize, Read)>,
}

/// The lanes to encode, and whether inputs may be undef.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub lanes: &'a [usize],
    pub undef_inputs: bool,
}

/// An input's own unknowns in one lane: its number, whether it is poison, whether it is undef.
pub fn input_terms(dag: &mut Dag, id: ValueId, width: u32, lane: usize) -> [Term; 3] {
    let name = format!("x{}.{lane}", id.index());
    [dag.variable(&name, width), dag.variable(&format!("{name}.poison"), 1), dag.variable(&format!("{name}.undef"), 1)]
}

impl Question<'_> {
    /// Encodes `side`. Its choices take the terms of `chosen` in turn, or else are new unknowns.
    /// `None` if it reads undef along too many paths.
    pub(super) fn encode(&self, dag: &mut Dag, side: &Side, scope: Scope, chosen: Option<&[Term]>) -> Option<Encoded> {
        let mut encoder = Encoder {
            question: self,
            varies: self.varying(scope.undef_inputs),
            dag,
            chosen,
            is_target: std::ptr::eq(side, &self.target),
            path: Vec::new(),
            purpose: Purpose::Result(0),
            choices: Vec::new(),
            first_reads: FxHashMap::default(),
            selectors: FxHashMap::default(),
            uses: self.crosses_lanes().then(FxHashMap::default),
            observation: 0,
            seen: Vec::new(),
            reads: 0,
        };
        let (mut results, mut undefined) = (Vec::new(), Vec::new());
        for &lane in scope.lanes {
            encoder.observation = 0;
            for (at, &id) in side.results.iter().enumerate() {
                encoder.purpose = Purpose::Result(at);
                results.push(encoder.read(id, lane)?);
            }
            undefined.extend(encoder.undefined(side, lane)?);
        }
        let Encoder { choices, seen, .. } = encoder;
        Some(Encoded { undefined: dag.any(undefined), results, choices, seen })
    }

    pub(super) fn crosses_lanes(&self) -> bool {
        self.values.iter().any(Value::crosses_lanes)
    }

    /// The lanes of the inputs that `lanes` of the results can depend on.
    pub fn input_lanes(&self, lanes: &[usize]) -> Vec<(ValueId, usize)> {
        let (crosses, mut found) = (self.crosses_lanes(), Vec::new());
        for (index, value) in self.values.iter().enumerate().filter(|(_, value)| value.is_input()) {
            let all = if crosses { &(0..value.ty.lane_count()).collect::<Vec<_>>() } else { lanes };
            found.extend(all.iter().map(|&lane| (ValueId::new(index), value.own_lane(lane))));
        }
        found
    }

    /// For each value, whether two reads of it can differ.
    pub fn varying(&self, undef_inputs: bool) -> Vec<bool> {
        let mut varies: Vec<bool> = Vec::with_capacity(self.values.len());
        for value in self.values {
            varies.push(match &value.def {
                Def::Input { may_be_undef, .. } => *may_be_undef && undef_inputs,
                Def::Constant(lanes) => lanes.contains(&Lane::Undef),
                Def::Inst(inst) => inst.op != Op::Freeze && inst.args.iter().any(|arg| varies[arg.index()]),
            });
        }
        varies
    }

    /// What is assumed of the inputs that cannot be poison: their promises hold.
    pub(super) fn premises(&self, dag: &mut Dag, lanes: &[usize]) -> Vec<Term> {
        let mut premises = Vec::new();
        for (id, lane) in self.input_lanes(lanes) {
            if let value @ Value { def: Def::Input { may_be_poison: false, .. }, .. } = &self.values[id.index()] {
                let [number, ..] = input_terms(dag, id, value.width(), lane);
                premises.extend(value.promises.iter().map(|&promise| holds(dag, promise, number)));
            }
        }
        premises
    }
}

fn holds(dag: &mut Dag, promise: Promise, term: Term) -> Term {
    let width = dag.width(term);
    match promise {
        Promise::Range { low, high } => {
            let (start, span) = (dag.int(Int::new(low, width)), dag.int(Int::new(high.wrapping_sub(low), width)));
            let offset = dag.basic(Basic::Sub, term, start);
            meaning::value(dag, Op::Ule, 1, &[offset, span])
        }
        Promise::Bits { zeros, ones } => {
            let (known, ones) = (dag.int(Int::new(zeros | ones, width)), dag.int(Int::new(ones, width)));
            let bits = dag.and(term, known);
            dag.eq(bits, ones)
        }
    }
}

/// A term that equals `term` if the promise holds, and shows the solver which high bits are idle.
fn fitted(dag: &mut Dag, promise: Promise, term: Term) -> Term {
    let width = dag.width(term);
    let bits = match promise {
        Promise::Range { low, high } if low <= high => high.bit_len(),
        Promise::Bits { zeros, .. } => (!zeros & mask(width)).bit_len(),
        Promise::Range { .. } => return term,
    };
    let low = dag.resize(term, (bits as u32).clamp(1, width), false);
    dag.resize(low, width, false)
}

/// A lane of a value, as it is read along one path from one observation.
type Use = (usize, Vec<(ValueId, usize)>, ValueId, usize);

struct Encoder<'a> {
    question: &'a Question<'a>,
    varies: Vec<bool>,
    dag: &'a mut Dag,
    chosen: Option<&'a [Term]>,
    is_target: bool,
    path: Vec<(ValueId, usize)>,
    purpose: Purpose,
    choices: Vec<Choice>,
    first_reads: FxHashMap<(ValueId, usize), Read>,
    selectors: FxHashMap<(ValueId, usize), Term>,
    /// Where lanes cross, several of them can come from one read of an undef value, and must agree on it.
    uses: Option<FxHashMap<Use, Read>>,
    /// Counts what the side observes in one lane: its results, divisions and conditions.
    observation: usize,
    seen: Vec<(ValueId, usize, Read)>,
    reads: usize,
}

impl Encoder<'_> {
    fn undefined(&mut self, side: &Side, lane: usize) -> Option<Vec<Term>> {
        let mut ways = Vec::new();
        for (at, &id) in side.executed.iter().enumerate() {
            self.purpose = Purpose::Executed(at);
            let inst = self.question.values[id.index()].inst()?;
            self.observation += 1;
            let args = self.operands(id, lane)?;
            ways.push(meaning::is_undefined(self.dag, inst.op, &args));
        }
        for (at, condition) in side.conditions.iter().enumerate() {
            self.purpose = Purpose::Condition(at);
            let read = self.read(condition.value, lane)?;
            ways.extend([read.poison, self.dag.is(read.value, (!condition.holds).into())]);
        }
        for (at, &id) in side.defined.iter().enumerate() {
            self.purpose = Purpose::Defined(at);
            let (first, second) = (self.read(id, lane)?, self.read(id, lane)?);
            ways.extend([first.poison, self.dag.ne(first.value, second.value)]);
        }
        Some(ways)
    }

    fn operands(&mut self, id: ValueId, lane: usize) -> Option<SmallVec<[Read; 3]>> {
        (0..self.question.values[id.index()].operands().len()).map(|at| self.operand(id, at, lane)).collect()
    }

    fn operand(&mut self, id: ValueId, position: usize, lane: usize) -> Option<Read> {
        self.operand_as_use(id, position, position, lane)
    }

    /// Reads that differ in `used_as` may see different values of an undef.
    fn operand_as_use(&mut self, id: ValueId, position: usize, used_as: usize, lane: usize) -> Option<Read> {
        self.path.push((id, used_as));
        let read = self.read(self.question.values[id.index()].operands()[position], lane);
        self.path.pop();
        read
    }

    /// An instruction chooses once, however often it is read, unless an undef makes its reads differ. If other code uses
    /// it too, the choice is not the source's to make, and both sides share an unknown.
    fn selector(&mut self, id: ValueId, lane: usize) -> Term {
        let is_kept = self.question.values[id.index()].hints.kept;
        if self.varies[id.index()] && (self.is_target || !is_kept) {
            return self.choice(id, lane);
        } else if is_kept {
            return self.dag.variable(&format!("selector{}.{lane}", id.index()), SELECTOR_WIDTH);
        }
        let selector = self.selectors.get(&(id, lane)).copied().unwrap_or_else(|| self.choice(id, lane));
        *self.selectors.entry((id, lane)).or_insert(selector)
    }

    /// A `freeze` reads its operand once for all of its users.
    fn use_of(&self, id: ValueId, lane: usize) -> Use {
        match self.path.iter().rposition(|step| self.question.values[step.0.index()].op() == Some(Op::Freeze)) {
            Some(at) => (0, self.path[at..].into(), id, lane),
            None => (self.observation, self.path.clone(), id, lane),
        }
    }

    fn choice(&mut self, id: ValueId, lane: usize) -> Term {
        let value = &self.question.values[id.index()];
        let width = if value.chooses() { SELECTOR_WIDTH } else { value.width() };
        let term = self.chosen.map_or_else(|| self.dag.fresh("read", width), |chosen| chosen[self.choices.len()]);
        let earlier = self.choices.iter().rev().take_while(|other| other.purpose == self.purpose);
        let turn = earlier.filter(|other| (other.value, other.lane) == (id, lane)).count();
        self.choices.push(Choice {
            purpose: self.purpose,
            turn,
            value: id,
            lane,
            path: self.path[self.path.len().saturating_sub(MAX_PATH)..].into(),
            term,
        });
        term
    }

    fn read(&mut self, id: ValueId, lane: usize) -> Option<Read> {
        let value = &self.question.values[id.index()];
        let (lane, varies) = (value.own_lane(lane), self.varies[id.index()]);
        self.observation += usize::from(self.path.is_empty());
        if let Some(&read) = self.first_reads.get(&(id, lane)).filter(|_| !varies) {
            return Some(read);
        }
        let used = (varies && self.uses.is_some()).then(|| self.use_of(id, lane));
        if let Some(&read) = self.uses.as_ref().zip(used.as_ref()).and_then(|(uses, used)| uses.get(used)) {
            return Some(read);
        }
        self.reads += usize::from(varies);
        if self.reads > MAX_READS {
            return None;
        }
        let mut read = self.define(id, lane)?;
        if varies || !matches!(value.def, Def::Input { may_be_poison: false, .. }) {
            for &promise in &value.promises {
                let kept = holds(self.dag, promise, read.value);
                read.poison = self.dag.implies(kept, read.poison);
            }
        }
        // Where a promise is broken the value is poison, and its number means nothing.
        read.value = value.promises.iter().fold(read.value, |number, &promise| fitted(self.dag, promise, number));
        if let (Some(uses), Some(used)) = (&mut self.uses, used) {
            uses.insert(used, read);
        }
        if self.first_reads.insert((id, lane), read).is_none() {
            self.seen.push((id, lane, read));
        }
        Some(read)
    }

    fn define(&mut self, id: ValueId, lane: usize) -> Option<Read> {
        let value = &self.question.values[id.index()];
        let (width, never) = (value.width(), self.dag.truth(false));
        let (number, poison) = match &value.def {
            Def::Input { may_be_poison, .. } => {
                let [mut number, poison, is_undef] = input_terms(self.dag, id, width, lane);
                if self.varies[id.index()] {
                    let choice = self.choice(id, lane);
                    let is_whole = self.question.undef == UndefModel::Whole;
                    number = if is_whole { self.dag.choose(is_undef, choice, number) } else { choice };
                }
                (number, if *may_be_poison { poison } else { never })
            }
            Def::Constant(lanes) => match lanes[lane % lanes.len()] {
                Lane::Int(word) => (self.dag.int(Int::new(word, width)), never),
                Lane::Poison => (self.dag.small(0, width), self.dag.truth(true)),
                Lane::Undef => (self.choice(id, lane), never),
            },
            Def::Inst(inst) if inst.op == Op::Freeze && inst.flags == SETTLED => {
                (self.operands(id, lane)?[0].value, never)
            }
            Def::Inst(inst) if inst.op == Op::Freeze => (self.freeze(id, inst.args[0], lane)?, never),
            Def::Inst(inst)
                if matches!(inst.op, Op::ExtractElement | Op::InsertElement)
                    && !self.question.values[inst.args[inst.args.len() - 1].index()].is_constant() =>
            {
                return self.at_variable_index(id, lane);
            }
            _ if let Some(crossing) = value.crossing(lane, |operand| &self.question.values[operand.index()]) => {
                // LLVM may let each lane of a shuffle read an undef anew. `opt` does not count on it in the source.
                let reads_anew =
                    crossing.op == Op::ShuffleVector && (self.is_target || self.question.undef == UndefModel::Whole);
                let first_use = if reads_anew { value.operands().len() * lane } else { 0 };
                let read = |(position, lane)| self.operand_as_use(id, position, first_use + position, lane);
                let sources = crossing.sources().into_iter().map(read);
                let sources = sources.collect::<Option<Vec<_>>>()?;
                return Some(crossing.result(self.dag, &sources));
            }
            Def::Inst(inst) => {
                let args = self.operands(id, lane)?;
                let mut read = meaning::apply(self.dag, inst.op, inst.flags, width, &args);
                if inst.chooses() {
                    let (args, selector) =
                        (args.iter().map(|arg| arg.value).collect::<Vec<_>>(), self.selector(id, lane));
                    read.value = chosen(self.dag, inst, &args, read.value, selector);
                }
                return Some(read);
            }
        };
        Some(Outcome { value: number, poison })
    }

    /// An `extractelement` or an `insertelement`. An index past the end gives poison.
    fn at_variable_index(&mut self, id: ValueId, lane: usize) -> Option<Read> {
        let value = &self.question.values[id.index()];
        let (count, last) =
            (self.question.values[value.operands()[0].index()].ty.lane_count(), value.operands().len() - 1);
        let index = self.operand(id, last, 0)?;
        let width = self.dag.width(index.value).max(u32::BITS);
        let place = self.dag.resize(index.value, width, false);
        let mut result = Outcome { value: self.dag.small(0, value.width()), poison: self.dag.truth(true) };
        for at in 0..count {
            let read = match value.op() {
                Some(Op::ExtractElement) => self.operand(id, 0, at)?,
                _ if at == lane => self.operand(id, 1, 0)?,
                _ => self.operand(id, 0, lane)?,
            };
            let is_here = self.dag.is(place, at as i64);
            result.value = self.dag.choose(is_here, read.value, result.value);
            result.poison = self.dag.choose(is_here, read.poison, result.poison);
        }
        Some(Outcome { poison: self.dag.or(index.poison, result.poison), ..result })
    }

    fn freeze(&mut self, id: ValueId, operand: ValueId, lane: usize) -> Option<Term> {
        let any = match self.question.undef {
            UndefModel::Whole => self.choice(id, lane),
            UndefModel::Partial => {
                let width = self.question.values[id.index()].width();
                let frozen = self.dag.variable(&format!("frozen{}.{lane}", id.index()), width);
                if self.question.varying(true)[operand.index()] {
                    return Some(frozen);
                }
                frozen
            }
        };
        let read = self.operands(id, lane)?[0];
        Some(self.dag.choose(read.poison, any, read.value))
    }
}
