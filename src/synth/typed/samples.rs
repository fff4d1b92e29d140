//! Inputs for every lane of a fragment, and what its values are on them.

use std::cell::Cell;

use fastrand::Rng;

use super::{MAX_BITS, lane_of, pack};
use crate::fragment::{Def, Fragment, Lane, Rewrite, Value, ValueId};
use crate::sample::{random_float, random_int, within};
use crate::smt::Trace;
use crate::term::meaning::{self, Outcome};
use crate::term::{Algebra, Concrete, Flags, Format, Int, LaneCount, Op, Type, Word, mask, sign_bit};

/// The search tells terms apart by so many samples. The others only check its guesses.
pub(super) const SEARCHED: usize = 20;

type Lanes = Vec<Outcome<Int>>;

/// Each lane of each value.
pub(super) type Run = Vec<Lanes>;

pub struct Samples<'a> {
    pub(super) fragment: &'a Fragment,
    /// The runs that reach the root without undefined behaviour, the most telling first.
    pub(super) runs: Vec<Run>,
    /// The run that refuted the last guess. It is likely to refute the next.
    last_failure: Cell<usize>,
}

fn lane(word: Option<Word>, width: u32) -> Outcome<Int> {
    Outcome { value: Int::new(word.unwrap_or_default(), width), poison: Concrete.truth(word.is_none()) }
}

/// The lanes of a constant or an instruction. `None` if it has undefined behaviour.
fn evaluate<'a>(value: &Value, get: impl Fn(ValueId) -> (&'a Value, &'a Lanes)) -> Option<Lanes> {
    let one_lane = |at: usize| {
        let Some(inst) = value.inst() else {
            return Some(lane((value.lane(at) != Some(Lane::Poison)).then(|| value.filled(at).word), value.width()));
        };
        let read = |position: usize, at: usize| get(inst.args[position]).1[get(inst.args[position]).0.own_lane(at)];
        if let Some(crossing) = value.crossing(at, |id| get(id).0) {
            let sources: Vec<_> = crossing.sources().into_iter().map(|(position, at)| read(position, at)).collect();
            return Some(crossing.result(&mut Concrete, &sources));
        }
        let args = &[0, 1, 2].map(|position| read(position.min(inst.args.len() - 1), at))[..inst.args.len()];
        let is_defined = !meaning::is_undefined(&mut Concrete, inst.op, args).is_true();
        let mut result = is_defined.then(|| meaning::apply(&mut Concrete, inst.op, inst.flags, value.width(), args))?;
        // A NaN may keep its sign through a change of format, and then the change can be left out.
        if matches!(inst.op, Op::FPExt | Op::FPTrunc) && args[0].value.is_negative() {
            result.value.word |= sign_bit(value.width());
        }
        Some(result)
    };
    (0..value.ty.lane_count()).map(one_lane).collect()
}

impl<'a> Samples<'a> {
    /// `None` if the fragment does not suit this search, or its root is too seldom a number.
    pub fn new(fragment: &'a Fragment, count: usize) -> Option<Samples<'a>> {
        let is_mask = |value: &Value| value.is_constant() && value.width() == 32;
        let suits = |value: &Value| value.ty.lanes != LaneCount::Any && (value.ty.bits() <= MAX_BITS || is_mask(value));
        if !fragment.is_plain() || !fragment.values.iter().all(suits) {
            return None;
        }
        let mut samples = Samples { fragment, runs: Vec::new(), last_failure: Cell::new(0) };
        let (mut drawer, root) = (Drawer::new(fragment), fragment.roots[0].value.index());
        for turn in 0..4 * count {
            let is_poisoned = turn % 8 == 7;
            let common = (turn % 8 == 3 && fragment.has_floats()).then(|| drawer.common_number());
            let run = samples.run(&mut |value, earlier| match common {
                Some(common) if !fragment[value].is_vector() => drawer.input_near(value, common),
                _ => drawer.input(value, earlier, is_poisoned),
            });
            samples.runs.extend(run.filter(|run| run[root].iter().any(|lane| !lane.poison.is_true())));
            if samples.runs.len() == count {
                break;
            }
        }
        samples.put_telling_first();
        (samples.runs.len() >= SEARCHED).then_some(samples)
    }

    fn run(&self, input: &mut dyn FnMut(ValueId, &Run) -> Lanes) -> Option<Run> {
        let (fragment, mut run) = (self.fragment, Run::new());
        for (id, value) in fragment.ids().zip(&fragment.values) {
            let mut lanes = match value.is_input() {
                true => input(id, &run),
                false => evaluate(value, |id| (&fragment[id], &run[id.index()]))?,
            };
            for lane in lanes.iter_mut().filter(|lane| !value.promises.iter().all(|it| it.allows(lane.value))) {
                if !matches!(value.def, Def::Input { may_be_poison: true, .. } | Def::Inst(_)) {
                    return None;
                }
                lane.poison = Concrete.truth(true);
            }
            run.push(lanes);
        }
        let holds = |id: ValueId, holds: bool| run[id.index()][0] == lane(Some(Word::from(holds)), 1);
        fragment.roots[0].conditions.iter().all(|it| holds(it.value, it.holds)).then_some(run)
    }

    /// A run tells something if some value has a kind of result in it that it had in no earlier one.
    fn put_telling_first(&mut self) {
        let (fragment, mut seen) = (self.fragment, rustc_hash::FxHashSet::default());
        let kind = |lanes: &Lanes| {
            let count = |wanted: &dyn Fn(Int) -> bool| match lanes.iter().filter(|it| wanted(it.value)).count() {
                count if count == lanes.len() => 2,
                count => count.min(1),
            };
            [count(&|it| it.is_true()), count(&|it| it.word == mask(it.width)), count(&|it| it.is_negative())]
        };
        let (mut ranked, mut classes) = (Vec::<(bool, Run)>::new(), 0);
        for run in self.runs.drain(..) {
            let is_clean = fragment
                .ids()
                .all(|id| !fragment[id].is_input() || run[id.index()].iter().all(|it| !it.poison.is_true()));
            let is_shown = |id: &ValueId| is_clean && (fragment[*id].width() == 1 || *id == fragment.roots[0].value);
            let news = fragment.ids().filter(is_shown).filter(|id| seen.insert((*id, kind(&run[id.index()])))).count();
            let class = |id: ValueId| Format::of(fragment[id].width()).class(run[id.index()][0].value.word.to());
            let first_float =
                fragment.ids().find(|&id| is_clean && fragment[id].is_input() && fragment[id].ty.is_float());
            let is_new_class = first_float.is_some_and(|id| classes & class(id) == 0);
            classes |= first_float.map_or(0, class);
            ranked.push((news == 0 && !is_new_class, run));
        }
        ranked.sort_by_key(|(is_dull, _)| *is_dull);
        self.runs.extend(ranked.into_iter().map(|(_, run)| run));
    }

    /// Makes a counterexample the first sample. A lane that it leaves open is like its first.
    pub fn learn(&mut self, inputs: &Trace) {
        let mut input = |id: ValueId, _: &Run| {
            let (value, known) = (&self.fragment[id], inputs.get(&id));
            let word = |at: usize| match known.and_then(|lanes| lanes.get(&at).or(lanes.values().next())) {
                Some(&Lane::Int(word)) => Some(word),
                Some(Lane::Poison) => None,
                _ => Some(Word::ZERO),
            };
            (0..value.ty.lane_count()).map(|at| lane(word(at), value.width())).collect()
        };
        if let Some(run) = self.run(&mut input) {
            self.runs.insert(0, run);
        }
    }

    /// Whether a zero result may have either sign.
    pub(super) fn ignores_sign_of_zero(&self) -> bool {
        self.fragment.values.iter().any(|value| value.inst().is_some_and(|inst| inst.flags.contains(Flags::NSZ)))
    }

    /// Whether no sample shows that the rewrite is wrong. Any NaN passes for any other.
    pub fn pass(&self, rewrite: &Rewrite) -> bool {
        let (fragment, root) = (self.fragment, self.fragment.roots[0].value);
        let agree = |(old, new): (&Outcome<Int>, &Outcome<Int>)| {
            let are_alike = || {
                let [a, b] = [old, new].map(|it| Format::of(it.value.width).value(it.value.word.to()));
                (a.is_nan() && b.is_nan()) || (a == b && self.ignores_sign_of_zero())
            };
            old.poison.is_true()
                || (!new.poison.is_true() && (old == new || (fragment[root].ty.is_float() && are_alike())))
        };
        let passes = |run: &Run| {
            let mut new: Run = Vec::new();
            for value in &rewrite.values {
                let get = |id: ValueId| {
                    (rewrite.get(fragment, id), run.get(id.index()).unwrap_or_else(|| &new[id.index() - run.len()]))
                };
                let Some(lanes) = evaluate(value, get) else { return false };
                new.push(lanes);
            }
            let result = run.iter().chain(&new).nth(rewrite.results[0].index());
            result.is_some_and(|result| run[root.index()].iter().zip(result).all(agree))
        };
        let failure =
            [self.last_failure.get()].into_iter().chain(0..self.runs.len()).find(|&at| !passes(&self.runs[at]));
        if let Some(at) = failure {
            self.last_failure.set(at);
        }
        failure.is_none()
    }
}

/// The constants of a fragment, one for each distinct lane.
pub(super) fn constants(fragment: &Fragment) -> Vec<(Type, Int)> {
    let is_place = |id: ValueId| {
        fragment.values.iter().any(|user| user.crosses_lanes() && user.operands()[1..].last() == Some(&id))
    };
    let mut found = Vec::new();
    for value in fragment.ids().filter(|&id| fragment[id].is_constant() && !is_place(id)).map(|id| &fragment[id]) {
        for constant in (0..value.ty.lane_count()).map(|at| (value.ty.lane(), value.filled(at))) {
            if !found.contains(&constant) {
                found.push(constant);
            }
        }
    }
    found
}

/// A constant as a number of another type: the nearest float, or an integer that is cut to fit.
pub(super) fn converted((from, number): (Type, Int), to: Type) -> Word {
    let op = match (from.is_float(), to.is_float()) {
        (true, true) => Op::FPExt,
        (true, false) => return Int::small(Format::of(from.width()).value(number.word.to()) as i64, to.width()).word,
        (false, true) => return Word::from(Format::of(to.width()).of_integer(number.extended().wrapping_to())),
        (false, false) => Op::SExt,
    };
    meaning::value(&mut Concrete, op, to.width(), &[number]).word
}

struct Drawer<'a> {
    fragment: &'a Fragment,
    constants: Vec<(Type, Int)>,
    rng: Rng,
}

impl<'a> Drawer<'a> {
    fn new(fragment: &'a Fragment) -> Drawer<'a> {
        Drawer { fragment, constants: constants(fragment), rng: Rng::with_seed(0) }
    }

    fn number(&mut self, ty: Type) -> Word {
        let (rng, width) = (&mut self.rng, ty.width());
        let step = Int::small(rng.i64(-1..=1), width).word;
        let word = match rng.choice(&self.constants).filter(|_| rng.u8(..4) == 0) {
            Some(&(_, bits)) if bits.width == width && rng.bool() => bits.word.wrapping_add(step),
            Some(&constant) => converted(constant, ty).wrapping_add(step),
            None if ty.is_float() => Word::from(random_float(rng, Format::of(width))),
            None => random_int(rng, width).word,
        };
        word & mask(width)
    }

    /// A wrong conversion shows where inputs of different types are nearly the same number, and it has many digits.
    fn common_number(&mut self) -> (Type, Int) {
        let width = [16, 32, 64][self.rng.usize(..3)];
        (Type::scalar(width), Int::small(self.rng.i64(..), width))
    }

    fn input_near(&mut self, id: ValueId, number: (Type, Int)) -> Lanes {
        let (value, step) = (&self.fragment[id], self.rng.i64(-2..=2) / 2);
        let word = converted(number, value.ty).wrapping_add(Int::small(step, value.width()).word);
        vec![lane(Some(within(&value.promised(), word & mask(value.width()))), value.width())]
    }

    /// Tests of whole vectors turn on inputs whose lanes are nearly all alike, or like those of another input.
    fn input(&mut self, id: ValueId, earlier: &Run, is_poisoned: bool) -> Lanes {
        let (fragment, ty) = (self.fragment, self.fragment[id].ty);
        let is_twin =
            |other: &ValueId| *other < id && fragment[*other].is_input() && fragment[*other].ty.bits() == ty.bits();
        let mode = self.rng.u8(..if ty.lanes.is_vector() { 10 } else { 20 });
        let mut words: Vec<Word> = match (mode, fragment.ids().rfind(is_twin)) {
            (0..3, Some(twin)) => {
                let bits = pack(fragment[twin].ty, |at| earlier[twin.index()][at].value.word);
                (0..ty.lane_count()).map(|at| lane_of(&bits, ty, at)).collect()
            }
            (0 | 3, _) => vec![Word::ZERO; ty.lane_count()],
            (1 | 4, _) if ty.lanes.is_vector() => {
                vec![if self.rng.bool() { mask(ty.width()) } else { self.number(ty) }; ty.lane_count()]
            }
            _ => (0..ty.lane_count()).map(|_| self.number(ty)).collect(),
        };
        let at = self.rng.usize(..words.len());
        if self.rng.bool() && mode < 5 {
            words[at] ^= Word::ONE << self.rng.u32(..ty.width());
        }
        let (facts, may_be_poison) =
            (fragment[id].promised(), matches!(fragment[id].def, Def::Input { may_be_poison: true, .. }));
        let poisoned = (is_poisoned && may_be_poison && self.rng.bool()).then_some(at);
        words
            .into_iter()
            .enumerate()
            .map(|(at, word)| lane((poisoned != Some(at)).then(|| within(&facts, word)), ty.width()))
            .collect()
    }
}
