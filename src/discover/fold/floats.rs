//! A fold with floats in the notation of LLVM's commit messages, and what its right side shares with its left.

use crate::discover::generalize::{FloatFold, constant_text};
use crate::fragment::{Def, Inst, ValueId};
use crate::term::Op;
use crate::text::element_name;

impl FloatFold {
    /// The instructions of the left side, operands first and the root last.
    pub fn matched(&self) -> Vec<(ValueId, &Inst)> {
        self.win().left().into_iter().filter_map(|id| Some((id, self.win().value(id).inst()?))).collect()
    }

    /// The instructions of the right side that the left side lacks, operands first.
    pub fn created(&self) -> Vec<(ValueId, &Inst)> {
        let new = self.win().right().into_iter().filter(|id| id.index() >= self.win().fragment.values.len());
        new.filter_map(|id| Some((id, self.win().value(id).inst()?))).collect()
    }

    /// The instructions that must have no use outside the pattern, so that the fold never adds instructions.
    pub fn single_use(&self) -> Vec<ValueId> {
        let (win, right) = (self.win(), self.win().right());
        let dies = |id: &ValueId| *id != win.root() && win.fragment.dying().contains(*id) && !right.contains(id);
        self.matched().into_iter().map(|it| it.0).filter(|id| self.created().len() > 1 && dies(id)).collect()
    }

    /// The values of the left side whose types determine all the others.
    pub fn typed(&self) -> Vec<ValueId> {
        let win = self.win();
        let is_typed = |id: &ValueId| match win.value(*id).inst() {
            Some(inst) if inst.op == Op::Select => inst.args[1..].iter().all(|&arm| win.value(arm).is_constant()),
            Some(inst) => inst.op.names_width() || inst.op == Op::Bitcast,
            None => win.value(*id).is_input(),
        };
        win.left().into_iter().filter(is_typed).collect()
    }

    /// The inputs that must be neither undef nor poison.
    pub fn noundef(&self) -> Vec<ValueId> {
        let is_defined = |id: &ValueId| match self.win().value(*id).def {
            Def::Input { may_be_undef, may_be_poison } => !may_be_undef || !may_be_poison,
            _ => false,
        };
        self.win().left().into_iter().filter(is_defined).collect()
    }

    /// The name and the operands of an instruction, with a constant last if they can change places.
    pub fn spelling(&self, inst: &Inst) -> (&'static str, Vec<ValueId>) {
        let swapped = inst.op.swapped_name().or(inst.op.is_commutative().then(|| inst.op.name()));
        match swapped.filter(|_| self.win().value(inst.args[0]).is_constant()) {
            Some(name) => (name, vec![inst.args[1], inst.args[0]]),
            None => (inst.op.name(), inst.args.to_vec()),
        }
    }

    fn code(&self, id: ValueId) -> String {
        let value = self.win().value(id);
        let inst = match &value.def {
            Def::Input { .. } => return self.win().input_name(id).to_uppercase(),
            Def::Constant(_) => return constant_text(value),
            Def::Inst(inst) => inst,
        };
        let ((name, args), flags) = (self.spelling(inst), inst.flags);
        let head = match name.strip_prefix("fcmp.") {
            Some(predicate) => format!("fcmp{flags} {predicate}"),
            None if inst.op.is_comparison() => format!("icmp{flags} {name}"),
            None => format!("{name}{flags}"),
        };
        format!("{head} {}", Vec::from_iter(args.into_iter().map(|arg| self.operand(arg))).join(", "))
    }

    fn operand(&self, id: ValueId) -> String {
        match id {
            _ if id == self.win().root() => "the result".into(),
            _ if self.win().value(id).inst().is_some() => format!("({})", self.code(id)),
            _ => self.code(id),
        }
    }

    pub fn before(&self) -> String {
        self.code(self.win().root())
    }

    pub fn after(&self) -> String {
        self.code(self.win().rewrite.results[0])
    }

    /// Everything that must hold for the fold to be right, beyond the flags that its left side shows.
    pub fn preconditions(&self) -> Vec<String> {
        let (typed, mut all) = (self.typed(), Vec::new());
        let ty = |id: ValueId| self.win().value(id).ty;
        for (at, &id) in typed.iter().enumerate() {
            let (name, earlier) = (self.operand(id), || typed[..at].iter().copied());
            all.push(if !ty(id).is_float() || !self.is_for_all_formats() {
                format!("{name} is {}", element_name(ty(id)))
            } else if let Some(same) = earlier().find(|&other| ty(other) == ty(id)) {
                format!("{name} has the type of {}", self.operand(same))
            } else if let Some(other) = earlier().find(|&other| ty(other).is_float()) {
                let order = if ty(id).width() < ty(other).width() { "narrower" } else { "wider" };
                format!("{name} is half, float or double, and {order} than {}", self.operand(other))
            } else {
                format!("{name} is half, float or double")
            });
        }
        all.extend(self.noundef().into_iter().map(|id| format!("{} is not undef or poison", self.code(id))));
        all.push("denormals are not flushed".into());
        all
    }

    /// The operators of the left side from the root down, for the names of tests and functions.
    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for word in self.matched().into_iter().rev().map(|(_, inst)| self.spelling(inst).0.replace('.', "")) {
            if !words.contains(&word) {
                words.push(word);
            }
        }
        words.truncate(super::notation::MAX_WORDS);
        words
    }
}
