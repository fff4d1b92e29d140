//! The values of both functions in one list, in which equal values are shared.
//!
//! A *guard* is a value of one bit that is never poison and reads the same each time, such as "this block is
//! reached". Guards fold as they are built, so straight-line code gets no selects at all.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::fragment::{Def, Lane, Promise, Value, ValueId};
use crate::smt::SETTLED;
use crate::term::meaning::{self, Outcome};
use crate::term::{Concrete, Flags, Int, Op, Type, Word};

/// What an input may be beside a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MayBe {
    Nothing,
    Poison,
    PoisonOrUndef,
}

pub struct Graph {
    pub values: Vec<Value>,
    /// For each value, whether two reads of it can differ.
    varies: Vec<bool>,
    /// For each value, whether it depends on what a `freeze` or an operator on floats chooses.
    is_chosen: Vec<bool>,
    /// For each value, whether it is plainly one number: never poison, and the same at each read.
    is_settled: Vec<bool>,
    shared: FxHashMap<(Value, usize), ValueId>,
    plain: FxHashMap<ValueId, ValueId>,
    pub always: ValueId,
    pub never: ValueId,
}

impl std::ops::Index<ValueId> for Graph {
    type Output = Value;
    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }
}

impl Graph {
    pub fn new() -> Graph {
        let ((values, varies, is_chosen, is_settled, shared, plain), none) = (Default::default(), ValueId::new(0));
        let mut graph = Graph { values, varies, is_chosen, is_settled, shared, plain, always: none, never: none };
        [graph.never, graph.always] = [0, 1].map(|bit| graph.number(Type::scalar(1), bit));
        graph
    }

    pub fn varies(&self, id: ValueId) -> bool {
        self.varies[id.index()]
    }

    pub fn is_chosen(&self, id: ValueId) -> bool {
        self.is_chosen[id.index()]
    }

    pub fn has_freeze(&self) -> bool {
        self.is_chosen.contains(&true)
    }

    /// Adds a value that is neither folded nor shared.
    pub fn push(&mut self, value: Value) -> ValueId {
        let any = |marks: &[bool]| value.operands().iter().any(|operand| marks[operand.index()]);
        let (varies, chooses) = match &value.def {
            Def::Input { may_be_undef, .. } => (*may_be_undef, false),
            Def::Constant(lanes) => (lanes.contains(&Lane::Undef), false),
            Def::Inst(inst) if inst.op == Op::Freeze => (false, inst.flags != SETTLED),
            Def::Inst(_) => (any(&self.varies), value.chooses()),
        };
        self.is_settled.push(!varies && self.is_never_poison(&value));
        self.is_chosen.push(chooses || any(&self.is_chosen));
        self.varies.push(varies);
        self.values.push(value);
        ValueId::new(self.values.len() - 1)
    }

    fn is_never_poison(&self, value: &Value) -> bool {
        use Op::*;
        let inst = match &value.def {
            _ if !value.promises.is_empty() => return false,
            Def::Input { may_be_poison, .. } => return !may_be_poison,
            Def::Constant(lanes) => return !lanes.contains(&Lane::Poison),
            Def::Inst(inst) if inst.op == Freeze => return true,
            Def::Inst(inst) => inst,
        };
        let is_total = match inst.op {
            Shl | LShr => self[inst.args[1]].splat().is_some_and(|by| by.word < Word::from(value.width())),
            op => {
                matches!(op, Add | Sub | Mul | And | Or | Xor | Select | Eq | Ne | Ult | Ule | Slt | Sle)
                    || op.is_cast()
            }
        };
        is_total && inst.flags == Flags::NONE && inst.args.iter().all(|arg| self.is_settled[arg.index()])
    }

    /// Values with different `copy` numbers stay apart, as two `freeze`s of one operand must.
    pub fn shared(&mut self, value: Value, copy: usize) -> ValueId {
        let key = (value, copy);
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let id = self.fold(&key.0).unwrap_or_else(|| self.push(key.0.clone()));
        self.shared.insert(key, id);
        id
    }

    /// Computes basic operators on numbers, which lets a loop with a constant trip count unroll to its end.
    fn fold(&mut self, value: &Value) -> Option<ValueId> {
        let is_plain = |op: Op| op.is_on_integers() && !op.is_call() && op != Op::Freeze;
        let inst = value.inst().filter(|inst| is_plain(inst.op) && value.promises.is_empty() && !inst.chooses())?;
        let known = |&arg: &ValueId| Some(Outcome { value: self[arg].splat()?, poison: Int::small(0, 1) });
        let args = inst.args.iter().map(known).collect::<Option<Vec<_>>>()?;
        let result = meaning::apply(&mut Concrete, inst.op, inst.flags, value.width(), &args);
        Some(self.constant(value.ty, if result.poison.is_true() { Lane::Poison } else { Lane::Int(result.value.word) }))
    }

    pub fn input(&mut self, ty: Type, may_be: MayBe) -> ValueId {
        let (may_be_undef, may_be_poison) = (may_be == MayBe::PoisonOrUndef, may_be != MayBe::Nothing);
        self.push(Value::new(ty, Def::Input { may_be_undef, may_be_poison }))
    }

    pub fn constant(&mut self, ty: Type, lane: Lane) -> ValueId {
        self.shared(Value::constant(ty, [lane]), 0)
    }

    /// `id` where `guard` holds, and poison elsewhere.
    pub fn only_if(&mut self, guard: ValueId, id: ValueId) -> ValueId {
        let poison = self.constant(self[id].ty, Lane::Poison);
        self.choose(guard, id, poison)
    }

    /// The guard and the value of what [`Graph::only_if`] made.
    pub fn as_guarded(&self, id: ValueId) -> Option<[ValueId; 2]> {
        let &[guard, value, otherwise] = self.operands_of(Op::Select, id) else { return None };
        let is_poison = matches!(&self[otherwise].def, Def::Constant(lanes) if lanes[..] == [Lane::Poison]);
        (is_poison && self.is_settled[guard.index()]).then_some([guard, value])
    }

    /// Nothing unless `id` is that operator without flags or promises.
    pub fn operands_of(&self, op: Op, id: ValueId) -> &[ValueId] {
        let is_plain = self[id].inst().is_some_and(|inst| inst.op == op && inst.flags == Flags::NONE);
        if is_plain && self[id].promises.is_empty() { self[id].operands() } else { &[] }
    }

    pub fn number(&mut self, ty: Type, number: u64) -> ValueId {
        self.constant(ty, Lane::Int(Int::new(Word::from(number), ty.width()).word))
    }

    pub fn apply(&mut self, op: Op, ty: Type, args: &[ValueId]) -> ValueId {
        self.shared(Value::instruction(op, Flags::NONE, ty, args), 0)
    }

    pub fn binary(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = self[a].ty;
        self.apply(op, if op.is_comparison() { ty.with_width(1) } else { ty }, &[a, b])
    }

    pub fn with_number(&mut self, op: Op, a: ValueId, number: u64) -> ValueId {
        if (op == Op::Mul && number == 1) || (op.is_shift() && number == 0) {
            return a;
        }
        let number = self.number(self[a].ty, number);
        self.binary(op, a, number)
    }

    pub fn resize(&mut self, id: ValueId, width: u32, signed: bool) -> ValueId {
        let op = match self[id].width().cmp(&width) {
            std::cmp::Ordering::Equal => return id,
            std::cmp::Ordering::Greater => Op::Trunc,
            std::cmp::Ordering::Less if signed => Op::SExt,
            std::cmp::Ordering::Less => Op::ZExt,
        };
        self.apply(op, self[id].ty.with_width(width), &[id])
    }

    /// `id` where the promise holds, and poison elsewhere.
    pub fn restricted(&mut self, id: ValueId, promise: Promise) -> ValueId {
        let (ty, zero) = (self[id].ty, self.number(self[id].ty, 0));
        self.shared(Value { promises: vec![promise], ..Value::instruction(Op::Or, Flags::NONE, ty, &[id, zero]) }, 0)
    }

    /// One read of `id`, and any number if it is poison. Use it only where the behaviour is undefined otherwise.
    pub fn settled(&mut self, id: ValueId) -> ValueId {
        if self.is_settled[id.index()] {
            return id;
        }
        self.shared(Value::instruction(Op::Freeze, SETTLED, self[id].ty, &[id]), 0)
    }

    /// The same for an address or a provenance. Its selects and its constant offset stay in view.
    pub fn plain(&mut self, id: ValueId) -> ValueId {
        if self.is_settled[id.index()] {
            return id;
        } else if let Some(&known) = self.plain.get(&id) {
            return known;
        }
        let plain = if let Some([_, value]) = self.as_guarded(id) {
            self.plain(value)
        } else if let &[condition, a, b] = self.operands_of(Op::Select, id) {
            let (condition, a, b) = (self.settled(condition), self.plain(a), self.plain(b));
            self.choose(condition, a, b)
        } else if let &[a, b] = self.operands_of(Op::Add, id) {
            let (a, b) = (self.plain(a), self.plain(b));
            self.plus(a, b)
        } else if let (Some(Op::Mul), &[a, b]) = (self[id].op(), self[id].operands()) {
            let (a, b) = (self.plain(a), self.plain(b));
            self.binary(Op::Mul, a, b)
        } else {
            self.settled(id)
        };
        self.plain.insert(id, plain);
        plain
    }

    /// An address as a variable part and a constant offset.
    pub fn split(&self, id: ValueId) -> (Option<ValueId>, u64) {
        match (self[id].splat(), self.operands_of(Op::Add, id)) {
            (Some(number), _) => (None, number.word.wrapping_to()),
            (None, &[base, offset]) if let Some(offset) = self[offset].splat() => {
                (Some(base), offset.word.wrapping_to())
            }
            _ => (Some(id), 0),
        }
    }

    /// The address `bytes` further on.
    pub fn offset(&mut self, id: ValueId, bytes: u64) -> ValueId {
        let (base, offset) = self.split(id);
        let offset = self.number(self[id].ty, offset.wrapping_add(bytes));
        match base {
            None => offset,
            Some(base) if self.split(offset).1 == 0 => base,
            Some(base) => self.binary(Op::Add, base, offset),
        }
    }

    /// The sum of an address and an offset, with the constant last.
    pub fn plus(&mut self, a: ValueId, b: ValueId) -> ValueId {
        match (self.split(a), self.split(b)) {
            ((None, bytes), _) => self.offset(b, bytes),
            (_, (None, bytes)) => self.offset(a, bytes),
            ((Some(a), first), (Some(b), second)) => {
                let base = self.binary(Op::Add, a, b);
                self.offset(base, first.wrapping_add(second))
            }
        }
    }

    /// The guard that two settled addresses are equal.
    pub fn same_address(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let (a, b) = if self.split(a).0 < self.split(b).0 { (a, b) } else { (b, a) };
        match (self.split(a), self.split(b)) {
            _ if a == b => self.always,
            ((first, _), (Some(base), offset)) if first != Some(base) => {
                let moved = self.offset(a, offset.wrapping_neg());
                self.equal(base, moved)
            }
            ((_, first), (_, second)) if first == second => self.always,
            _ => self.never,
        }
    }

    /// `of` on each value that a tree of selects can give, under the same selects.
    pub fn map_leaves(&mut self, id: ValueId, of: &FxHashMap<ValueId, ValueId>) -> ValueId {
        let mut mapped = of.clone();
        for node in self.below_selects(id) {
            if let &[guard, a, b] = self.operands_of(Op::Select, node) {
                let value = self.choose(guard, mapped[&a], mapped[&b]);
                mapped.insert(node, value);
            }
        }
        mapped[&id]
    }

    /// The values that a tree of selects can give.
    pub fn leaves(&self, id: ValueId) -> Vec<ValueId> {
        self.below_selects(id).into_iter().filter(|&node| self.operands_of(Op::Select, node).is_empty()).collect()
    }

    fn below_selects(&self, id: ValueId) -> BTreeSet<ValueId> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![id]);
        while let Some(node) = pending.pop() {
            if found.insert(node) {
                pending.extend(self.operands_of(Op::Select, node).iter().skip(1));
            }
        }
        found
    }

    pub fn choose(&mut self, guard: ValueId, a: ValueId, b: ValueId) -> ValueId {
        if guard == self.always || a == b {
            return a;
        }
        if guard == self.never {
            return b;
        }
        self.apply(Op::Select, self[a].ty, &[guard, a, b])
    }

    /// The value of the first option whose guard holds, or else of the last option.
    pub fn first(&mut self, options: &[(ValueId, ValueId)]) -> ValueId {
        let (&(_, last), earlier) = options.split_last().expect("there is an option");
        earlier.iter().rev().fold(last, |later, &(guard, value)| self.choose(guard, value, later))
    }

    /// The guard that two settled values are equal.
    pub fn equal(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if a == b { self.always } else { self.binary(Op::Eq, a, b) }
    }

    pub fn not(&mut self, guard: ValueId) -> ValueId {
        self.binary(Op::Xor, guard, self.always)
    }

    pub fn and(&mut self, a: ValueId, b: ValueId) -> ValueId {
        if a == self.never || b == self.always || a == b {
            return a;
        }
        if b == self.never || a == self.always {
            return b;
        }
        self.binary(Op::And, a, b)
    }

    pub fn all(&mut self, guards: impl IntoIterator<Item = ValueId>) -> ValueId {
        guards.into_iter().fold(self.always, |all, guard| self.and(all, guard))
    }

    pub fn any(&mut self, guards: impl IntoIterator<Item = ValueId>) -> ValueId {
        guards.into_iter().fold(self.never, |any, guard| self.or(any, guard))
    }

    /// Where the two arms of a branch meet, this gives the guard of the branch again.
    pub fn or(&mut self, a: ValueId, b: ValueId) -> ValueId {
        let operands = |id: ValueId, op: Op| if self[id].op() == Some(op) { self[id].operands() } else { &[] };
        let are_opposite = |a, b| operands(a, Op::Xor) == [b, self.always] || operands(b, Op::Xor) == [a, self.always];
        match (operands(a, Op::And), operands(b, Op::And)) {
            _ if a == self.always || b == self.never || a == b => a,
            _ if b == self.always || a == self.never => b,
            _ if are_opposite(a, b) => self.always,
            (&[before, x], &[same, y]) if before == same && are_opposite(x, y) => before,
            _ => self.binary(Op::Or, a, b),
        }
    }

    pub fn implies(&mut self, premise: ValueId, conclusion: ValueId) -> ValueId {
        if premise == conclusion {
            return self.always;
        }
        let unmet = self.not(premise);
        self.or(unmet, conclusion)
    }
}
