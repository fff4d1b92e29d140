//! Proves that one vector program refines another, lane by lane. Trusted.
//!
//! Each lane of a result is a scalar expression over lanes of the inputs: a shuffle only says which, and a bitcast
//! joins or splits them by shifts. That gives a fragment and a rewrite for the usual prover. Lanes whose expressions
//! are the same but for the inputs' names share one proof.
//!
//! An input that the new code freezes is taken to be well defined on both sides. Neither program can have undefined
//! behaviour, so the old one on the frozen input refines the old one on the input itself. For the same reason
//! the old program's flags are left out, which shortens the proofs. A new program has none.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::program::{Def, Id, Program, Region};
use crate::fragment::{self, Fragment, Lane, MAX_VALUES, Rewrite, Root, Value, ValueId};
use crate::smt::{self, Budget, Proved, Verdict};
use crate::term::{Flags, Int, Op, Type, Word};

/// Bounds the time of a proof. Interleaved channels make a few lanes differ, and a table of constants makes all.
const MAX_DISTINCT_LANES: usize = 64;

/// A program that has been shown to refine the one of its region.
pub struct ProvedProgram {
    region: Region,
    program: Program,
    lanes: Vec<Proved>,
}

impl ProvedProgram {
    pub fn region(&self) -> &Region {
        &self.region
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// What was proved of each distinct lane.
    pub fn lanes(&self) -> &[Proved] {
        &self.lanes
    }
}

/// What became of the first lane that was not proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Refuted,
    Unknown,
}

pub fn prove(region: &Region, program: &Program, budget: Budget) -> Result<ProvedProgram, Failure> {
    let has_flags = program.lines.iter().any(|line| matches!(line.def, Def::Op(_, flags) if flags != Flags::NONE));
    let may_split_copies = || region.copied_inputs().any(|index| !program.frozen.contains(&index));
    if has_flags || !region.admits(program) || !region.admits(&region.program) || may_split_copies() {
        return Err(Failure::Unknown);
    }
    let (mut seen, mut lanes) = (FxHashSet::default(), Vec::new());
    let mut expansion =
        Expansion { region, programs: [&region.program, program], steps: Vec::new(), known: <_>::default() };
    for (&old, &new) in region.program.results.iter().zip(&program.results) {
        for lane in 0..program[new].shape.lanes.max(1) {
            expansion.steps.clear();
            expansion.known.clear();
            let old = expansion.lane(OLD, old, lane);
            let (old_steps, new) = (expansion.steps.len(), expansion.lane(NEW, new, lane));
            let is_defined = |index: usize| program.frozen.contains(&index) || region.inputs[index].is_well_defined;
            let steps: Vec<Step<bool>> = expansion.steps.iter().map(|step| step.with_input(is_defined)).collect();
            let key = (steps, old_steps, [old, new]);
            if !seen.contains(&key) {
                (seen.len() < MAX_DISTINCT_LANES).then_some(()).ok_or(Failure::Unknown)?;
                let (fragment, rewrite) = obligation(&key.0, old_steps, [old, new]).ok_or(Failure::Unknown)?;
                match smt::prove(&fragment, &rewrite, budget) {
                    Verdict::Valid(proved) => lanes.push(proved),
                    Verdict::Invalid(_) => return Err(Failure::Refuted),
                    Verdict::Unknown => return Err(Failure::Unknown),
                }
                seen.insert(key);
            }
        }
    }
    Ok(ProvedProgram { region: region.clone(), program: program.clone(), lanes })
}

const OLD: usize = 0;
const NEW: usize = 1;

/// A scalar value and its width. Each input step is another unknown.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Step<I> {
    Input(u32, I),
    Constant(u32, Option<u64>),
    Op(u32, Op, SmallVec<[u32; 3]>),
}

impl Step<usize> {
    fn with_input<I>(&self, describe: impl Fn(usize) -> I) -> Step<I> {
        match *self {
            Step::Input(width, index) => Step::Input(width, describe(index)),
            Step::Constant(width, number) => Step::Constant(width, number),
            Step::Op(width, op, ref args) => Step::Op(width, op, args.clone()),
        }
    }
}

/// What a step stands for.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Input { index: usize, lane: u32 },
    Constant { width: u32, number: Option<u64> },
    Line { side: usize, id: Id, lane: u32 },
}

/// One lane of a result of each program, as scalar steps.
struct Expansion<'a> {
    region: &'a Region,
    programs: [&'a Program; 2],
    steps: Vec<Step<usize>>,
    known: FxHashMap<Origin, u32>,
}

impl Expansion<'_> {
    fn push(&mut self, step: Step<usize>) -> u32 {
        self.steps.push(step);
        self.steps.len() as u32 - 1
    }

    fn once(&mut self, origin: Origin, make: impl FnOnce(&mut Self) -> u32) -> u32 {
        self.known.get(&origin).copied().unwrap_or_else(|| {
            let step = make(self);
            *self.known.entry(origin).or_insert(step)
        })
    }

    fn constant(&mut self, width: u32, number: Option<u64>) -> u32 {
        self.once(Origin::Constant { width, number }, |it| it.push(Step::Constant(width, number)))
    }

    fn op(&mut self, op: Op, width: u32, args: &[u32]) -> u32 {
        self.push(Step::Op(width, op, args.into()))
    }

    fn lane(&mut self, side: usize, id: Id, lane: u32) -> u32 {
        let program = self.programs[side];
        let (line, origin) = (&program[id], Origin::Line { side, id, lane });
        let width = line.shape.width;
        match line.def {
            Def::Input(index) => self.once(Origin::Input { index, lane }, |it| it.push(Step::Input(width, index))),
            Def::Constant(ref lanes) => self.constant(width, lanes[lane as usize % lanes.len()]),
            Def::Splat => self.lane(side, line.args[0], 0),
            Def::Shuffle(ref mask) => match (mask[lane as usize], program[line.args[0]].shape.lanes) {
                (Some(from), count) => self.lane(side, line.args[(from / count) as usize], from % count),
                (None, _) => self.constant(width, None),
            },
            Def::Gather(ref lanes) => self.lane(side, line.args[0], lanes[lane as usize]),
            Def::Op(op, _) => self.once(origin, |it| {
                let args = line.args.iter().map(|&arg| it.lane(side, arg, lane)).collect();
                it.push(Step::Op(width, op, args))
            }),
            Def::Bitcast => self.once(origin, |it| it.bitcast(side, line.args[0], width, lane)),
        }
    }

    fn bitcast(&mut self, side: usize, from: Id, width: u32, lane: u32) -> u32 {
        let from_width = self.programs[side][from].shape.width;
        let (narrow, wide, is_big_endian) = (width.min(from_width), width.max(from_width), self.region.is_big_endian);
        let parts = wide / narrow;
        let shifted =
            |it: &mut Self, op: Op, value: u32, part: u32| match if is_big_endian { parts - 1 - part } else { part } {
                0 => value,
                place => {
                    let amount = it.constant(wide, Some((place * narrow).into()));
                    it.op(op, wide, &[value, amount])
                }
            };
        if width == narrow {
            let whole = self.lane(side, from, lane / parts);
            let low = shifted(self, Op::LShr, whole, lane % parts);
            return self.op(Op::Trunc, narrow, &[low]);
        }
        let mut whole = None;
        for part in 0..parts {
            let value = self.lane(side, from, lane * parts + part);
            let value = self.op(Op::ZExt, wide, &[value]);
            let value = shifted(self, Op::Shl, value, part);
            whole = Some(whole.map_or(value, |rest| self.op(Op::Or, wide, &[rest, value])));
        }
        whole.expect("a wide lane has parts")
    }
}

/// The first `old_steps` steps and all inputs make the fragment, and the other steps the rewrite. An input says whether
/// it is well defined. `None` if the fragment would be too large.
fn obligation(steps: &[Step<bool>], old_steps: usize, results: [u32; 2]) -> Option<(Fragment, Rewrite)> {
    let is_old = |&at: &usize| at < old_steps || matches!(steps[at], Step::Input(..));
    let (old, new): (Vec<usize>, Vec<usize>) = (0..steps.len()).partition(is_old);
    let mut ids = vec![ValueId::new(0); steps.len()];
    old.iter().chain(&new).enumerate().for_each(|(id, &at)| ids[at] = ValueId::new(id));
    let value = |&at: &usize| match steps[at] {
        Step::Input(width, is_defined) => {
            let def = fragment::Def::Input { may_be_undef: !is_defined, may_be_poison: !is_defined };
            Value::new(Type::scalar(width), def)
        }
        Step::Constant(width, number) => {
            let lane = number.map_or(Lane::Poison, |number| Lane::Int(Int::new(Word::from(number), width).word));
            Value::constant(Type::scalar(width), [lane])
        }
        Step::Op(width, op, ref args) => {
            let args: SmallVec<[ValueId; 3]> = args.iter().map(|&arg| ids[arg as usize]).collect();
            Value::instruction(op, Flags::NONE, Type::scalar(width), &args)
        }
    };
    let [root, result] = results.map(|at| ids[at as usize]);
    let fragment = Fragment::new(old.iter().map(value).collect(), vec![Root { value: root, conditions: Vec::new() }]);
    (old.len() <= MAX_VALUES).then(|| (fragment, Rewrite::new(new.iter().map(value).collect(), vec![result])))
}
