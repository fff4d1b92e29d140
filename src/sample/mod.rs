//! Inputs that are likely to tell two pieces of code apart. The same fragment always gives the same ones.

mod evaluate;
mod steer;

pub use evaluate::{Point, Run, evaluate};

use fastrand::Rng;

use self::steer::steer;
use crate::facts::{Facts, FactsIn};
use crate::fragment::{Def, Fragment, Value, ValueId, distinct_lanes};
use crate::machine::{Bits, MACHINE_WIDTH};
use crate::term::{Format, Int, Word, mask, sign_bit};

/// Draws points for one fragment.
pub struct Sampler<'a> {
    fragment: &'a Fragment,
    /// Each input, and the facts that its numbers should have.
    inputs: Vec<(&'a Value, Facts)>,
    /// The comparisons and other values that decide which way a run goes.
    tests: Vec<ValueId>,
    /// Numbers near which code tends to change its behaviour: the fragment's constants, sign-extended, and the least
    /// and the greatest numbers of its widths.
    landmarks: Vec<Word>,
    lanes: Vec<usize>,
    rng: Rng,
}

/// A random number of `width` bits that is often a corner case.
pub fn random_int(rng: &mut Rng, width: u32) -> Int {
    let (any, bits) = (Word::from_limbs([(); 4].map(|()| rng.u64(..))), rng.u32(1..=width));
    let word = match rng.u8(..10) {
        0 => Int::small(rng.i64(-2..=2), width).word,
        1 => Word::from(rng.u32(..=width)),
        2 => sign_bit(width).wrapping_add(Int::small(rng.i64(-2..=1), width).word),
        3 => sign_bit(bits).wrapping_sub(Word::from(rng.bool())),
        4 => any & mask(bits),
        5 => Int::new(any, bits).extended(),
        6 => any << bits,
        _ => any,
    };
    Int::new(word, width)
}

/// The bits of a random float that is often special, whole, or near to where an integer type ends.
pub fn random_float(rng: &mut Rng, format: Format) -> u64 {
    let (any, step) = (rng.u64(..) & (format.sign() - 1), rng.i64(-1..=1) as u64);
    let size = match rng.u8(..12) {
        0 => [0, 1, format.infinity(), format.infinity() - 1][rng.usize(..4)],
        1 => [0, format.nan(), format.infinity() + 1, format.infinity() | any][rng.usize(..4)],
        2 | 3 => format.bits(f64::from(rng.u8(..12)) / 4.0),
        4 => format.bits(2f64.powi([0, 7, 8, 15, 16, 24, 31, 32, 63, 64][rng.usize(..10)])).wrapping_add(step),
        5..9 => format.bits(rng.f64() * 2f64.powi([1, 4, 7, 9, 15, 31][rng.usize(..6)])),
        _ => any,
    };
    size | if rng.u8(..5) < 2 { format.sign() } else { 0 }
}

impl<'a> Sampler<'a> {
    pub fn new(fragment: &'a Fragment) -> Sampler<'a> {
        let inputs =
            fragment.values.iter().filter(|value| value.is_input()).map(|value| (value, value.promised())).collect();
        let mut landmarks = vec![Word::ZERO];
        for value in &fragment.values {
            let add = |word: Word| {
                if !landmarks.contains(&word) {
                    landmarks.push(word);
                }
            };
            match &value.def {
                Def::Constant(lanes) => (0..lanes.len()).map(|lane| value.filled(lane).extended()).for_each(add),
                _ => [sign_bit(value.width()), mask(value.width())].into_iter().for_each(add),
            }
        }
        let tests = fragment
            .ids()
            .filter(|&id| fragment[id].inst().is_some() && (fragment[id].width() == 1 || fragment.roots[0].value == id))
            .collect();
        Sampler { fragment, inputs, tests, landmarks, lanes: distinct_lanes(&fragment.values), rng: Rng::with_seed(0) }
    }

    /// Keeps each input within what `facts` says of it, too.
    pub fn within(mut self, facts: impl Fn(ValueId) -> Facts) -> Sampler<'a> {
        let ids = self.fragment.ids().filter(|&id| self.fragment[id].is_input());
        self.inputs.iter_mut().zip(ids).for_each(|(input, id)| input.1 = facts(id));
        self
    }

    /// A point and its run. Its inputs are adjusted so that some comparisons are just true or just false, and then so
    /// that the root's conditions hold.
    pub fn steered(&mut self) -> (Point, Run) {
        let (fragment, mut point) = (self.fragment, self.point());
        let mut run = evaluate(&fragment.values, &point);
        let turns = self.rng.usize(..=self.tests.len().min(3));
        let conditions = &fragment.roots[0].conditions;
        for turn in 0..turns + conditions.len() {
            let (id, wanted) = match turn.checked_sub(turns).map(|index| conditions[index]) {
                Some(condition) if run.total(condition.value).is_true() == condition.holds => continue,
                Some(condition) => (condition.value, Word::from(condition.holds)),
                None => {
                    let id = self.tests[self.rng.usize(..self.tests.len())];
                    (id, random_int(&mut self.rng, fragment[id].width()).word)
                }
            };
            steer(fragment, &run, &mut self.rng, (id, wanted), &mut point);
            point
                .inputs
                .iter_mut()
                .zip(&self.inputs)
                .for_each(|(word, (_, facts))| *word = word.map(|word| within(facts, word)));
            run = evaluate(&fragment.values, &point);
        }
        (point, run)
    }

    /// Inputs within their promises, none of them poison.
    pub fn point(&mut self) -> Point {
        let mut inputs: Vec<Option<Word>> = Vec::with_capacity(self.inputs.len());
        for index in 0..self.inputs.len() {
            let (rng, facts) = (&mut self.rng, &self.inputs[index].1);
            let near = Int::small(rng.choice([-1, 0, 0, 1]).unwrap_or(0), facts.width).word;
            let word = match rng.u8(..12) {
                0..3 => self.landmarks[rng.usize(..self.landmarks.len())].wrapping_add(near),
                3 => self.landmarks[rng.usize(..self.landmarks.len())].wrapping_neg().wrapping_add(near),
                4 if index > 0 => inputs[rng.usize(..index)].unwrap_or_default().wrapping_add(near),
                _ => random_int(rng, facts.width).word,
            };
            inputs.push(Some(within(facts, word & mask(facts.width))));
        }
        Point { lane: self.lanes[self.rng.usize(..self.lanes.len())], inputs }
    }

    /// `count` points, of which every third has a poison input if there can be one.
    pub fn with_poison(&mut self, count: usize) -> Vec<Point> {
        let may_be_poison = |&index: &usize| matches!(self.inputs[index].0.def, Def::Input { may_be_poison: true, .. });
        let mut poisoned = (0..self.inputs.len()).filter(may_be_poison).collect::<Vec<_>>().into_iter().cycle();
        let mut points: Vec<Point> = (0..count).map(|_| self.point()).collect();
        points.iter_mut().step_by(3).zip(&mut poisoned).for_each(|(point, index)| point.inputs[index] = None);
        points
    }
}

/// A number near `word` that most likely has the facts.
pub fn within(facts: &Facts, word: Word) -> Word {
    if facts.width <= MACHINE_WIDTH { nearby(&facts.convert(), word.low_u64()).to_word() } else { nearby(facts, word) }
}

#[inline]
fn nearby<W: Bits>(facts: &FactsIn<W>, number: W) -> W {
    let with_known_bits = |number: W| (number & facts.possible()) | facts.ones;
    if facts.contains(with_known_bits(number)) {
        return with_known_bits(number);
    }
    // The number's low bits choose a place in the shorter of the two ranges: anywhere, its end, or its start.
    let [unsigned, signed] = facts.ranges().map(|(low, high)| (low, high.minus(low) & W::mask(facts.width)));
    let (low, span) = if signed.1 < unsigned.1 { signed } else { unsigned };
    let count = span.plus(W::ONE).max(span);
    let offset = match number.low_u64() % 4 {
        1 | 3 => number.minus(number.quotient(count).times(count)),
        2 => span,
        _ => W::ZERO,
    };
    with_known_bits(low.plus(offset))
}
