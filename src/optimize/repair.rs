//! Mends a rewrite that has the right value but is poison where the original is not.
//!
//! The e-graph knows no poison, so it may reuse an instruction whose flag does not hold in its new
//! place, or spell as `and` what only a `select` may do.

use crate::fragment::{Fragment, Lane, Rewrite, Value, ValueId};
use crate::sample::{Point, Run, evaluate};
use crate::term::meaning::{self, Outcome};
use crate::term::{Concrete, Flags, Int, Op, Word};

enum Cure {
    Flags(Flags),
    /// The operand at this position decides the result, and shields it from the other.
    Shield(usize),
    FillLanes,
    /// A conversion that saturates takes the place of one that overflows.
    Saturate(Op),
}

/// A rewrite without one source of the poison at `point`, if that is what is wrong there.
pub(super) fn repair(fragment: &Fragment, rewrite: &Rewrite, point: &Point) -> Option<Rewrite> {
    let run = evaluate(fragment.values.iter().chain(&rewrite.values), point);
    let is_poisoned = |(root, result): &(ValueId, &ValueId)| run.get(*root).is_some() && run.get(**result).is_none();
    let (_, &result) = fragment.root_values().zip(&rewrite.results).find(is_poisoned)?;
    let (culprit, cure) = diagnose(fragment, rewrite, &run, result)?;
    let value = rewrite.get(fragment, culprit);
    let (ty, args, mut wider) = (value.ty, value.operands(), rewrite.clone());
    let cured = match cure {
        Cure::FillLanes => Value::constant(ty, (0..fragment.lanes()).map(|lane| Lane::Int(value.filled(lane).word))),
        Cure::Flags(flags) => Value::instruction(value.op()?, flags, ty, args),
        Cure::Saturate(op) => Value::instruction(op, Flags::NONE, ty, args),
        Cure::Shield(at) => {
            let is_or = value.op() == Some(Op::Or);
            let decided = wider.push(fragment, Value::constant(ty, [Lane::Int(Word::from(is_or))]));
            let arms = if is_or { [decided, args[1 - at]] } else { [args[1 - at], decided] };
            Value::instruction(Op::Select, Flags::NONE, ty, &[args[at], arms[0], arms[1]])
        }
    };
    Some(wider.replaced(fragment, culprit, cured))
}

fn diagnose(fragment: &Fragment, rewrite: &Rewrite, run: &Run, id: ValueId) -> Option<(ValueId, Cure)> {
    let value = rewrite.get(fragment, id);
    let Some(inst) = value.inst() else { return value.is_constant().then_some((id, Cure::FillLanes)) };
    if matches!(inst.op, Op::And | Op::Or) && value.width() == 1 {
        let decides = |&arg: &ValueId| run.get(arg).is_some_and(|known| known.is_true() == (inst.op == Op::Or));
        if let Some(at) = inst.args.iter().position(decides).filter(|&at| run.get(inst.args[1 - at]).is_none()) {
            return Some((id, Cure::Shield(at)));
        }
    }
    let taken = (inst.op == Op::Select).then(|| inst.args[2 - usize::from(run.total(inst.args[0]).is_true())]);
    if let Some(&operand) = inst.poison_operands().iter().chain(&taken).find(|&&arg| run.get(arg).is_none()) {
        return diagnose(fragment, rewrite, run, operand);
    }
    if let Some(op) = inst.op.saturating() {
        return Some((id, Cure::Saturate(op)));
    }
    let args: Vec<_> =
        inst.args.iter().map(|&arg| Outcome { value: run.total(arg), poison: Int::small(0, 1) }).collect();
    let holds = |flags: &Flags| !meaning::apply(&mut Concrete, inst.op, *flags, value.width(), &args).poison.is_true();
    let kept = inst.flags.each().filter(holds).fold(Flags::NONE, |all, flag| all | flag);
    holds(&Flags::NONE).then_some((id, Cure::Flags(kept)))
}
