//! Runs one lane of a list of values on numbers.

use crate::fragment::{Def, Fragment, Inst, Lane, Promise, Rewrite, Root, Value, ValueId};
use crate::machine::{Batch, Bits, MACHINE_WIDTH, Machine};
use crate::term::meaning::{self, Outcome};
use crate::term::{Algebra, Concrete, Flags, Format, Int, Op, Word};

/// The inputs of one run, in order. `None` is poison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub lane: usize,
    pub inputs: Vec<Option<Word>>,
}

/// What became of every value in one run.
pub struct Run {
    results: Vec<Stored>,
    /// The numbers that do not fit a machine word.
    wide: Vec<Word>,
    /// The instructions that had undefined behaviour.
    undefined: Vec<ValueId>,
}

/// The result of one value.
#[derive(Clone, Copy)]
struct Stored {
    /// The number, or if it is too wide, its index among the run's wide numbers.
    number: u64,
    width: u32,
    is_poison: bool,
}

/// Runs `values` on the inputs of `point`. Frozen poison reads as zero, and `undef` as [`Value::filled`] has it.
pub fn evaluate<'a>(values: impl IntoIterator<Item = &'a Value>, point: &Point) -> Run {
    let values = values.into_iter();
    let mut run = Run { results: Vec::with_capacity(values.size_hint().0), wide: Vec::new(), undefined: Vec::new() };
    let mut inputs = point.inputs.iter();
    values.for_each(|value| run.add(value, point.lane, &mut inputs));
    run
}

impl Promise {
    pub fn allows(&self, number: Int) -> bool {
        self.holds(number.word, number.width)
    }

    fn holds<W: Bits>(&self, number: W, width: u32) -> bool {
        match *self {
            Promise::Range { low, high } => {
                let offset = |number: W| number.minus(low.convert()) & W::mask(width);
                offset(number) <= offset(high.convert())
            }
            Promise::Bits { zeros, ones } => (number & zeros.convert()) | (!number & ones.convert()) == W::ZERO,
        }
    }
}

impl Run {
    fn add(&mut self, value: &Value, lane: usize, inputs: &mut std::slice::Iter<Option<Word>>) {
        let given = match &value.def {
            Def::Input { .. } => *inputs.next().expect("a point has a number for each input"),
            Def::Constant(lanes) => match *lanes.get(lane).unwrap_or(&lanes[0]) {
                Lane::Int(word) => Some(word),
                Lane::Undef => Some(value.filled(lane).word),
                Lane::Poison => None,
            },
            Def::Inst(inst) if inst.op == Op::Freeze => Some(self.get(inst.args[0]).map_or(Word::ZERO, |n| n.word)),
            Def::Inst(inst) => return self.add_instruction(value, inst),
        };
        match (given, value.width()) {
            (Some(word), ..=MACHINE_WIDTH) => self.push(value, word.low_u64(), false),
            _ => self.push(value, given.unwrap_or_default(), given.is_none()),
        }
    }

    fn add_instruction(&mut self, value: &Value, inst: &Inst) {
        let ids = &inst.args[..];
        let padded = [0, 1, 2].map(|at| ids[at.min(ids.len() - 1)]);
        // The last operand is as wide as any.
        if value.width().max(self.results[padded[2].index()].width) <= MACHINE_WIDTH {
            let args = padded.map(|id| self.results[id.index()]).map(|arg| Outcome {
                value: Batch { lanes: [arg.number], width: arg.width },
                poison: Batch { lanes: [arg.is_poison.into()], width: 1 },
            });
            let result = self.execute(&mut Machine, value, inst, &args, |bit| bit.lanes != [0]);
            self.push(value, result.value.lanes[0], result.poison.lanes != [0]);
        } else {
            let args =
                padded.map(|id| Outcome { value: self.total(id), poison: Concrete.truth(self.get(id).is_none()) });
            let result = self.execute(&mut Concrete, value, inst, &args, Int::is_true);
            self.push(value, result.value.word, result.poison.is_true());
        }
    }

    #[inline]
    fn execute<A: Algebra<Width = u32>>(
        &mut self,
        algebra: &mut A,
        value: &Value,
        inst: &Inst,
        args: &[Outcome<A::Value>; 3],
        is_true: impl Fn(A::Value) -> bool,
    ) -> Outcome<A::Value> {
        let args = &args[..inst.args.len()];
        if is_true(meaning::is_undefined(algebra, inst.op, args)) {
            self.undefined.push(ValueId::new(self.results.len()));
        }
        meaning::apply(algebra, inst.op, inst.flags, value.width(), args)
    }

    /// A value that breaks one of its promises is poison.
    #[inline]
    fn push<W: Bits>(&mut self, value: &Value, number: W, is_poison: bool) {
        let (width, number) = (value.width(), number & W::mask(value.width()));
        let is_poison = is_poison || !value.promises.iter().all(|promise| promise.holds(number, width));
        let stored = if width <= MACHINE_WIDTH { number.low_u64() } else { self.wide.len() as u64 };
        if width > MACHINE_WIDTH {
            self.wide.push(number.to_word());
        }
        self.results.push(Stored { number: stored, width, is_poison });
    }

    /// `None` for poison.
    #[inline]
    pub fn get(&self, id: ValueId) -> Option<Int> {
        (!self.results[id.index()].is_poison).then(|| self.total(id))
    }

    /// The number that the operator gives as a total function, poison or not.
    #[inline]
    pub fn total(&self, id: ValueId) -> Int {
        let Stored { number, width, .. } = self.results[id.index()];
        Int { word: if width <= MACHINE_WIDTH { number.to_word() } else { self.wide[number as usize] }, width }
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
            let wrong = run.get(root.value).is_some_and(|expected| match run.get(result) {
                Some(actual) => actual != expected && !run.may_differ(fragment, root.value, actual),
                None => true,
            });
            let undefined = || self.cone(fragment, &[result]).iter().any(|&id| run.is_undefined(id));
            (wrong || (!run.undefined.is_empty() && undefined())) && run.reaches(fragment, root)
        })
    }
}

impl Run {
    /// Whether `root` might be `actual` if some instruction chose another NaN or zero than it does in a run.
    fn may_differ(&self, fragment: &Fragment, root: ValueId, actual: Int) -> bool {
        let value = |bits: Int| Format::of(bits.width).value(bits.word.to());
        let is_open = |id: ValueId| {
            let ignores_sign = fragment[id].inst().is_some_and(|inst| inst.flags.contains(Flags::NSZ));
            fragment[id].chooses() && (value(self.total(id)).is_nan() || (ignores_sign && value(self.total(id)) == 0.0))
        };
        let shows_bits = |value: &Value| matches!(value.op(), Some(Op::Bitcast | Op::CopySign));
        let are_alike = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
        fragment.ids().any(is_open)
            && (fragment.values.iter().any(shows_bits)
                || (fragment[root].ty.is_float() && are_alike(value(self.total(root)), value(actual))))
    }
}
