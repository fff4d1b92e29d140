//! Executes one instruction that is not a terminator.

use super::graph::MayBe;
use super::walk::Walk;
use super::{Result, allowed, unmodelled};
use crate::fragment::{Lane, Promise, Value, ValueId};
use crate::llvm::{Attributes, Operation, Val};
use crate::term::{Flags, Op};

/// Whether an instruction's value follows from its operands alone, with no choice and no memory involved.
pub fn is_function(it: Val) -> bool {
    use Operation::*;
    match it.decode_any() {
        Some(decoded) => decoded.op != Op::Freeze && !decoded.op.chooses(decoded.flags),
        None => matches!(
            it.operation(),
            Some(
                Address { .. }
                    | PointerToInteger(_)
                    | IntegerToPointer(_)
                    | ComparePointers(..)
                    | OnPointers(Op::Select)
            )
        ),
    }
}

/// Fails if `it` has a property that the caller does not model. An intrinsic's own attributes are part of its meaning.
fn check_plain(it: Val, has_modelled_flags: bool) -> Result<()> {
    let properties = allowed::properties(it)?;
    let mut others = properties.iter().filter(|property| !property.place.starts_with("the callee"));
    let is_modelled = |name: &str| name == "nounwind" || (name == "flags" && has_modelled_flags);
    others
        .find(|property| !is_modelled(property.name()))
        .map_or(Ok(()), |found| unmodelled(allowed::describe(found, it)))
}

impl Walk<'_> {
    pub fn operand(&mut self, value: Val) -> Result<ValueId> {
        let ty = self.pair.type_of(value)?;
        if let Some(slot) = self.flow.slot(value) {
            return self.state.values[slot].map_or_else(|| unmodelled(format!("`{}`", value.print())), Ok);
        } else if let Some(lanes) = value.lanes() {
            return Ok(self.pair.graph.shared(Value::constant(ty, lanes), 0));
        }
        let special = value.ty().is_plain_pointer().then(|| value.pointer_constant()).flatten();
        if let Some(lane @ (Lane::Poison | Lane::Undef)) = special {
            return Ok(self.pair.graph.constant(ty, lane));
        } else if let Some(null) = special {
            self.pair.memory.has_null = true;
            return Ok(self.pair.graph.constant(ty, null));
        }
        // What is left is the address of a global or a constant expression: the same unknown on both sides.
        let name = || format!("the value of `{}`", value.reference());
        self.pair.only_in_proofs(name)?;
        if value.ty().lanes().is_some() {
            return unmodelled(name());
        }
        let (graph, may_be) =
            (&mut self.pair.graph, if value.is_global() { MayBe::Nothing } else { MayBe::PoisonOrUndef });
        Ok(*self.pair.globals.entry(value).or_insert_with(|| graph.input(ty, may_be)))
    }

    /// `id` as it is once it has passed a parameter or a result with these attributes.
    pub fn attributed(&mut self, id: ValueId, attributes: Attributes) -> ValueId {
        let classes = (attributes.excluded_classes != 0 && self.pair.graph[id].ty.is_float())
            .then(|| Promise::no_class(attributes.excluded_classes, self.pair.graph[id].width()));
        let promises = attributes.range.into_iter().chain(classes.into_iter().flatten());
        let id = promises.fold(id, |id, promise| self.pair.graph.restricted(id, promise));
        if attributes.noundef {
            self.require_defined(id);
        }
        id
    }

    pub fn execute(&mut self, it: Val) -> Result<()> {
        if let Some(id) = self.value_of(it)? {
            self.set(it, id);
            self.run.executed.push((it, id, self.state.reach));
        }
        Ok(())
    }

    /// The n-th time that one side computes a value, it shares it with the n-th time of the other side.
    fn compute(&mut self, it: Val, op: Op, flags: Flags, args: &[ValueId]) -> Result<ValueId> {
        let value = Value::instruction(op, flags, self.pair.type_of(it)?, args);
        let copies = self.copies.entry(value.clone()).or_default();
        *copies += 1;
        Ok(self.pair.graph.shared(value, *copies - 1))
    }

    fn operands(&mut self, values: impl Iterator<Item = Val>) -> Result<Vec<ValueId>> {
        values.map(|value| self.operand(value)).collect()
    }

    fn value_of(&mut self, it: Val) -> Result<Option<ValueId>> {
        let is_call = it.callee().is_some();
        if let Some(decoded) = it.decode_any() {
            check_plain(it, true)?;
            let args = self.operands(decoded.args.iter().copied())?;
            if decoded.op.is_division() {
                self.divide(decoded.op, args[0], args[1]);
            }
            let id = self.compute(it, decoded.op, decoded.flags, &args)?;
            if !is_call {
                return Ok(Some(id));
            }
            for (index, &arg) in args.iter().enumerate() {
                self.attributed(arg, it.attributes(index + 1));
            }
            return Ok(Some(self.attributed(id, it.attributes(0))));
        } else if let Some(condition) = it.assumed() {
            check_plain(it, false)?;
            let condition = self.operand(condition)?;
            let condition =
                it.attributes(1).range.map_or(condition, |range| self.pair.graph.restricted(condition, range));
            self.require(condition);
            return Ok(None);
        } else if it.is_pair() {
            // Each `extractvalue` of it decodes as an operator. The pair is poison only if an operand is.
            check_plain(it, false)?;
            for (index, operand) in it.operands().enumerate() {
                if it.attributes(0).noundef {
                    return unmodelled(format!("`noundef` on the result of `{}`", it.print()));
                } else if it.attributes(index + 1).noundef {
                    self.well_defined(operand)?;
                }
            }
            return Ok(None);
        }
        let Some(operation) = it.operation() else { return unmodelled(format!("`{}`", it.print())) };
        if !matches!(operation, Operation::Call(_) | Operation::Access(_)) {
            check_plain(it, matches!(operation, Operation::Address { .. }))?;
        }
        Ok(Some(match operation {
            Operation::Phi => self.operand(it)?,
            Operation::Call(callee) => return self.call(it, callee),
            Operation::Access(access) => return self.access(it, access),
            Operation::Address { base, offsets } => self.offset_pointer(it, base, &offsets)?,
            Operation::PointerToInteger(pointer) => {
                let (address, width) = (self.address_of(pointer)?, self.pair.type_of(it)?.width());
                self.pair.graph.resize(address, width, false)
            }
            Operation::IntegerToPointer(number) => self.pointer_from(it, number)?,
            Operation::ComparePointers(op, [a, b]) => {
                let (a, b) = (self.address_of(a)?, self.address_of(b)?);
                self.pair.graph.binary(op, a, b)
            }
            Operation::OnPointers(op) => {
                let args = self.operands(it.operands())?;
                self.compute(it, op, Flags::NONE, &args)?
            }
            _ => unreachable!("a terminator is not executed here"),
        }))
    }
}
