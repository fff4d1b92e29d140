//! Gives the values of a proposal their types. The search knows only widths, and carries a float as its bits.

use rustc_hash::FxHashMap;

use crate::fragment::{Def, Fragment, Rewrite, Value, ValueId};
use crate::term::{Flags, Op};

/// The same rewrite, in which each new value is a float or an integer as its user needs it. Where an operator gives the
/// other kind, a `bitcast` joins them.
pub(super) fn retyped(fragment: &Fragment, rewrite: Rewrite) -> Rewrite {
    if !fragment.has_floats() || rewrite.relation.is_some() || rewrite.fits(fragment) {
        return rewrite;
    }
    let mut typer = Typer { fragment, from: &rewrite, to: Rewrite::default(), made: FxHashMap::default() };
    let results = fragment.root_values().zip(&rewrite.results);
    let results = results.map(|(root, &result)| typer.typed(result, fragment[root].ty.is_float())).collect();
    Rewrite { results, ..typer.to }
}

struct Typer<'a> {
    fragment: &'a Fragment,
    from: &'a Rewrite,
    to: Rewrite,
    made: FxHashMap<(ValueId, bool), ValueId>,
}

impl Typer<'_> {
    fn typed(&mut self, id: ValueId, as_float: bool) -> ValueId {
        if let Some(&made) = self.made.get(&(id, as_float)) {
            return made;
        }
        let value = self.from.get(self.fragment, id);
        let (ty, is_old) = (value.ty.reinterpreted(as_float), id.index() < self.fragment.values.len());
        let made = match &value.def {
            _ if is_old && value.ty == ty => id,
            Def::Constant(_) => self.to.push(self.fragment, Value::new(ty, value.def.clone())),
            Def::Inst(inst) if inst.op == Op::Bitcast => self.typed(inst.args[0], as_float),
            Def::Inst(inst) if !is_old && inst.op.can_give(as_float) => {
                let is_float = |at: usize| inst.op.reads_float_at(at, as_float);
                let args: Vec<_> =
                    inst.args.iter().enumerate().map(|(at, &arg)| self.typed(arg, is_float(at))).collect();
                let flags = inst.flags & inst.op.flags_for(as_float);
                self.to.push(self.fragment, Value::instruction(inst.op, flags, ty, &args))
            }
            _ => {
                let operand = self.typed(id, !as_float);
                self.to.push(self.fragment, Value::instruction(Op::Bitcast, Flags::NONE, ty, &[operand]))
            }
        };
        self.made.insert((id, as_float), made);
        made
    }
}
