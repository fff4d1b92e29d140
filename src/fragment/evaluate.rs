//! Runs one lane of a list of values on numbers.

use smallvec::SmallVec;

use super::{Def, Fragment, Lane, Promise, Rewrite, Root, Value, ValueId};
use crate::term::meaning::{self, Outcome};
use crate::term::{Concrete, Int, Op, Word, mask};

/// The inputs of one run, in order. `None` is poison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub lane: usize,
    pub inputs: Vec<Option<Word>>,
}

/// What became of every value in one run.
pub struct Run {
    outcomes: Vec<Outcome<Int>>,
    undefined: Vec<ValueId>,
}

/// Frozen poison reads as zero, and `undef` as [`Value::filled`] has it.
pub fn evaluate<'a>(values: impl IntoIterator<Item = &'a Value>, point: &Point) -> Run {
    let mut run = Run { outcomes: Vec::with_capacity(16), undefined: Vec::new() };
    let mut inputs = point.inputs.iter();
    for (index, value) in values.into_iter().enumerate() {
        let known = |word: Option<Word>| Outcome {
            value: Int::new(word.unwrap_or_default(), value.width()),
            poison: Int::small(word.is_none().into(), 1),
        };
        let mut outcome = match &value.def {
            Def::Input { .. } => known(*inputs.next().expect("a point has a number for each input")),
            Def::Constant(lanes) => known(match lanes[point.lane % lanes.len()] {
                Lane::Int(word) => Some(word),
                Lane::Undef => Some(value.filled(point.lane).word),
                Lane::Poison => None,
            }),
            Def::Inst(inst) if inst.op == Op::Freeze => {
                known(Some(run.get(inst.args[0]).map_or(Word::ZERO, |n| n.word)))
            }
            Def::Inst(inst) => {
                let args: SmallVec<[_; 3]> = inst.args.iter().map(|arg| run.outcomes[arg.index()]).collect();
                if meaning::is_undefined(&mut Concrete, inst.op, &args).is_true() {
                    run.undefined.push(ValueId::new(index));
                }
                meaning::apply(&mut Concrete, inst.op, inst.flags, value.width(), &args)
            }
        };
        if !value.promises.iter().all(|promise| promise.holds(outcome.value)) {
            outcome.poison = Int::small(1, 1);
        }
        run.outcomes.push(outcome);
    }
    run
}

impl Promise {
    fn holds(self, value: Int) -> bool {
        match self {
            Promise::Range { low, high } => {
                value.word.wrapping_sub(low) & mask(value.width) <= high.wrapping_sub(low) & mask(value.width)
            }
            Promise::Bits { zeros, ones } => value.word & zeros == Word::ZERO && value.word & ones == ones,
        }
    }
}

impl Run {
    /// `None` for poison.
    pub fn get(&self, id: ValueId) -> Option<Int> {
        let outcome = self.outcomes[id.index()];
        (!outcome.poison.is_true()).then_some(outcome.value)
    }

    /// The number that the operator gives as a total function, poison or not.
    pub fn total(&self, id: ValueId) -> Int {
        self.outcomes[id.index()].value
    }

    pub fn is_undefined(&self, id: ValueId) -> bool {
        self.undefined.contains(&id)
    }

    /// Whether this run can happen and gets to `root` without undefined behaviour.
    pub fn reaches(&self, fragment: &Fragment, root: &Root) -> bool {
        let possible =
            |id| !matches!(fragment[id].def, Def::Input { may_be_poison: false, .. }) || self.get(id).is_some();
        root.conditions.iter().all(|c| self.get(c.value).is_some_and(|n| n.is_true() == c.holds))
            && fragment.ids().all(possible)
            && (self.undefined.is_empty() || {
                let executed = fragment.cone(root.conditions.iter().map(|c| c.value).chain([root.value]));
                !self.undefined.iter().any(|&id| executed.contains(id))
            })
    }
}

impl Rewrite {
    /// Whether the run at `point` shows that this is no refinement of `fragment`.
    pub fn fails_at(&self, fragment: &Fragment, point: &Point) -> bool {
        let run = evaluate(fragment.values.iter().chain(&self.values), point);
        fragment.roots.iter().zip(&self.results).any(|(root, &result)| {
            let wrong = run.get(root.value).is_some_and(|expected| run.get(result) != Some(expected));
            let undefined = || self.cone(fragment, &[result]).iter().any(|&id| run.is_undefined(id));
            (wrong || (!run.undefined.is_empty() && undefined())) && run.reaches(fragment, root)
        })
    }
}
