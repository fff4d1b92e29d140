//! Proposes to multiply, divide and take roots in the format that the operands come from and the result goes to.
//!
//! These are no rules, as those for sums are, because the solver finishes no certificate for them in any format. The
//! proof of each change rests on `smt::exact`.

use crate::fragment::{Def, Fragment, Lane, Rewrite, Value, ValueId};
use crate::term::{Flags, Format, Op, Type, Word};

/// The fragment with each such operation narrowed, if it has one.
pub(super) fn narrowed(fragment: &Fragment) -> Option<Rewrite> {
    let mut best = None;
    let truncations: Vec<ValueId> = fragment.ids().filter(|&id| fragment[id].op() == Some(Op::FPTrunc)).collect();
    for &id in truncations.iter().rev() {
        let (ty, wide) = (fragment[id].ty, fragment[fragment[id].inst()?.args[0]].inst());
        let Some(wide) = wide.filter(|wide| matches!(wide.op, Op::FMul | Op::FDiv | Op::Sqrt)) else { continue };
        let mut rewrite = best.clone().unwrap_or_else(|| Rewrite::identity(fragment));
        let args: Option<Vec<_>> = wide.args.iter().map(|&arg| operand(fragment, &mut rewrite, arg, ty)).collect();
        // The narrow result can be infinite where the wide one is not.
        let flags = wide.flags & (Flags::NNAN | Flags::NSZ);
        best = args.map(|args| rewrite.replaced(fragment, id, Value::instruction(wide.op, flags, ty, &args))).or(best);
    }
    best
}

/// The same number as a value of the narrower type `ty`, if it plainly has one.
fn operand(fragment: &Fragment, rewrite: &mut Rewrite, id: ValueId, ty: Type) -> Option<ValueId> {
    let (wide, narrow) = (Format::of(fragment[id].width()), Format::of(ty.width()));
    let value = match &fragment[id].def {
        Def::Constant(lanes) => {
            let lane = |&lane: &Lane| {
                let Lane::Int(word) = lane else { return Some(lane) };
                let number = wide.value(word.to());
                (narrow.value(narrow.bits(number)) == number).then(|| Lane::Int(Word::from(narrow.bits(number))))
            };
            Value::constant(ty, lanes.iter().map(lane).collect::<Option<Vec<_>>>()?)
        }
        Def::Inst(inst) => match (inst.op, fragment[inst.args[0]].width()) {
            (Op::FPExt, from) if from == ty.width() => return Some(inst.args[0]),
            (Op::FPExt, from) if from < ty.width() => Value::instruction(inst.op, Flags::NONE, ty, &inst.args),
            (Op::SIToFP | Op::UIToFP, from) if from <= narrow.precision => {
                Value::instruction(inst.op, inst.flags, ty, &inst.args)
            }
            _ => return None,
        },
        Def::Input { .. } => return None,
    };
    Some(rewrite.push(fragment, value))
}
