//! One lane of a value, as the set of numbers that a read of it can give.
//!
//! Each read of undef, and of anything computed from it, may give another number. So an instruction's result is the
//! set of its results on all combinations of its operands. Where those are too many, the original function gets a
//! larger set and the optimized one a smaller, so that no alarm is false.

use std::rc::Rc;

use fastrand::Rng;
use smallvec::SmallVec;

use super::End;
use super::floats::may_break_flags;
use crate::sample::random_int;
use crate::term::meaning::{self, Outcome};
use crate::term::{Algebra, Concrete, Flags, Int, Op, Word, mask};

/// Enough for an undef byte, or for two undef operands of four bits.
const MAX_COMBINATIONS: u128 = 256;
/// How many numbers stand for an operand that has too many.
const SAMPLES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Some read gives poison. What the other reads give then makes no difference.
    Poison,
    One(Word),
    /// At least two numbers but not all, in ascending order.
    Several(Rc<[Word]>),
    /// Every number of the width.
    Undef,
}

impl Lane {
    pub fn of(mut numbers: Vec<Word>, width: u32) -> Lane {
        numbers.sort_unstable();
        numbers.dedup();
        match numbers[..] {
            [number] => Lane::One(number),
            _ if Word::from(numbers.len()) > mask(width) => Lane::Undef,
            _ => Lane::Several(numbers.into()),
        }
    }

    /// How many numbers it holds. Poison counts as one.
    pub fn count(&self, width: u32) -> u128 {
        match self {
            Lane::Poison | Lane::One(_) => 1,
            Lane::Several(numbers) => numbers.len() as u128,
            Lane::Undef => 2u128.saturating_pow(width),
        }
    }

    /// `index` must be below [`Lane::count`].
    pub fn nth(&self, index: u128) -> Word {
        match self {
            Lane::Poison => Word::ZERO,
            Lane::One(number) => *number,
            Lane::Several(numbers) => numbers[index as usize],
            Lane::Undef => Word::from(index),
        }
    }

    fn any(&self, width: u32, rng: &mut Rng) -> Word {
        if *self == Lane::Undef { random_int(rng, width).word } else { self.nth(rng.u128(..self.count(width))) }
    }

    /// One of its numbers, or poison if it is that.
    pub fn sample(&self, width: u32, rng: &mut Rng) -> Lane {
        if *self == Lane::Poison { Lane::Poison } else { Lane::One(self.any(width, rng)) }
    }

    pub fn union(&self, other: &Lane, width: u32) -> Lane {
        let numbers = |lane: &Lane| (0..lane.count(width)).map(|index| lane.nth(index)).collect::<Vec<_>>();
        match (self, other) {
            (Lane::Poison, _) | (_, Lane::Poison) => Lane::Poison,
            (Lane::Undef, _) | (_, Lane::Undef) => Lane::Undef,
            _ => Lane::of([numbers(self), numbers(other)].concat(), width),
        }
    }

    /// Whether `other` may take its place.
    pub fn allows(&self, other: &Lane) -> bool {
        match (self, other) {
            (Lane::Poison, _) => true,
            (Lane::Undef, _) => *other != Lane::Poison,
            (Lane::Several(all), Lane::One(number)) => all.binary_search(number).is_ok(),
            (Lane::Several(all), Lane::Several(some)) => some.iter().all(|number| all.binary_search(number).is_ok()),
            _ => self == other,
        }
    }
}

/// Applies operators to lanes, and counts the work.
pub struct Calculator {
    /// Whether an inexact set must hold too much, as in the original function, or too little.
    pub overestimates: bool,
    pub rng: Rng,
    /// How often an operator was applied to numbers.
    pub work: usize,
}

impl Calculator {
    /// Each operand comes with its width. `freeze` is left to the caller.
    pub fn apply(&mut self, op: Op, flags: Flags, width: u32, operands: &[(&Lane, u32)]) -> Result<Lane, End> {
        match (op, operands[0].0) {
            (Op::Select, Lane::Poison) => return Ok(Lane::Poison),
            (Op::Select, condition) => {
                let chosen = match *condition {
                    Lane::One(condition) => operands[2 - condition.to::<usize>()].0.clone(),
                    _ => operands[1].0.union(operands[2].0, width),
                };
                return Ok(if may_break_flags(&chosen, flags, width) { Lane::Poison } else { chosen });
            }
            (Op::Trunc, Lane::Undef) if flags == Flags::NONE => return Ok(Lane::Undef),
            _ if !op.is_division() && operands.iter().any(|(lane, _)| **lane == Lane::Poison) => {
                return Ok(Lane::Poison);
            }
            _ => {}
        }
        let combinations = operands.iter().fold(1u128, |all, (lane, width)| all.saturating_mul(lane.count(*width)));
        if combinations == 1 {
            return self
                .combination(op, flags, width, operands, 0)
                .map(|number| number.map_or(Lane::Poison, Lane::One));
        }
        if combinations > MAX_COMBINATIONS {
            return self.estimate(op, flags, width, operands);
        }
        let results = (0..combinations as u32).map(|index| self.combination(op, flags, width, operands, index));
        let results: Vec<Option<Word>> = results.collect::<Result<_, End>>()?;
        Ok(results.into_iter().collect::<Option<_>>().map_or(Lane::Poison, |numbers| Lane::of(numbers, width)))
    }

    /// The result on one combination of the operands' numbers, or `None` for poison.
    fn combination(
        &mut self,
        op: Op,
        flags: Flags,
        width: u32,
        operands: &[(&Lane, u32)],
        mut index: u32,
    ) -> Result<Option<Word>, End> {
        self.work += 1;
        let bit = |is_set: bool| Concrete.truth(is_set);
        let mut args = [Outcome { value: bit(false), poison: bit(false) }; 3];
        for (arg, &(lane, width)) in args.iter_mut().zip(operands) {
            let count = lane.count(width) as u32;
            let value = Int { word: lane.nth((index % count).into()), width };
            (*arg, index) = (Outcome { value, poison: bit(matches!(lane, Lane::Poison)) }, index / count);
        }
        let args = &args[..operands.len()];
        if meaning::is_undefined(&mut Concrete, op, args).is_true() {
            return Err(End::Undefined);
        }
        let result = meaning::apply(&mut Concrete, op, flags, width, args);
        Ok((!result.poison.is_true()).then_some(result.value.word))
    }

    fn estimate(&mut self, op: Op, flags: Flags, width: u32, operands: &[(&Lane, u32)]) -> Result<Lane, End> {
        if self.overestimates {
            let is_in_range = |amount: &Lane| matches!(*amount, Lane::One(amount) if amount < Word::from(width));
            let may_be_poison =
                flags != Flags::NONE || op.saturating().is_some() || (op.is_shift() && !is_in_range(operands[1].0));
            return if op.is_division() {
                Err(End::Undefined)
            } else {
                Ok(if may_be_poison { Lane::Poison } else { Lane::Undef })
            };
        }
        let mut sample = |&(lane, width): &(&Lane, u32)| match lane {
            Lane::Poison => Lane::Poison,
            _ => Lane::of((0..SAMPLES).map(|_| lane.any(width, &mut self.rng)).collect(), width),
        };
        let samples: SmallVec<[Lane; 3]> = operands.iter().map(&mut sample).collect();
        let sampled: SmallVec<[_; 3]> = samples.iter().zip(operands).map(|(lane, &(_, width))| (lane, width)).collect();
        self.apply(op, flags, width, &sampled)
    }

    /// The bits of `lane` from `from` on, `count` of them, moved up by `to` in a lane of `result_width`.
    pub fn move_bits(&mut self, (lane, width): (&Lane, u32), [from, count, to]: [u32; 3], result_width: u32) -> Lane {
        let mut apply = |op, width, operands: &[(&Lane, u32)]| {
            self.apply(op, Flags::NONE, width, operands).expect("only a division is undefined")
        };
        let low = apply(Op::LShr, width, &[(lane, width), (&Lane::One(Word::from(from)), width)]);
        let field = apply(Op::Trunc, count, &[(&low, width)]);
        let extended = apply(Op::ZExt, result_width, &[(&field, count)]);
        apply(Op::Shl, result_width, &[(&extended, result_width), (&Lane::One(Word::from(to)), result_width)])
    }
}
