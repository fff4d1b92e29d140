//! Executes one instruction that is not a terminator.

use super::events::Signature;
use super::graph::{Graph, MayBe};
use super::pair::Goal;
use super::pointers::Pointer;
use super::walk::Walk;
use super::{Result, allowed, fields, unmodelled, uses};
use crate::fragment::{Lane, Promise, Value, ValueId};
use crate::llvm::{Operation, Property, Ty, Val};
use crate::term::{Flags, LaneCount, Op, Type, Word, lanes};

/// An index that is not a constant is compared with each lane.
const MAX_INDEXED_LANES: usize = 256;

/// Whether an instruction's value follows from its operands alone, with no choice and no memory involved.
pub fn is_function(it: Val) -> bool {
    use Operation::*;
    match it.decode_any() {
        Some(decoded) => decoded.op != Op::Freeze && !decoded.op.chooses(decoded.flags),
        None if it.ty().members().is_some() => false,
        None => matches!(
            it.operation(),
            Some(
                Address { .. }
                    | PointerToInteger(_)
                    | IntegerToPointer(_)
                    | ComparePointers(..)
                    | MaskPointer(..)
                    | OnFields(Op::Select)
            )
        ),
    }
}

impl Walk<'_> {
    /// Fails if `it` has a property that the caller does not model. An intrinsic's own attributes are part of its meaning.
    fn check_plain(&self, it: Val, has_modelled_flags: bool) -> Result<()> {
        let properties = allowed::properties(it, self.pair.goal)?;
        let mut others = properties.iter().filter(|property| !property.place.starts_with("the callee"));
        let is_modelled = |name: &str| name == "nounwind" || (name == "flags" && has_modelled_flags);
        others
            .find(|property| !is_modelled(property.name()))
            .map_or(Ok(()), |found| unmodelled(allowed::describe(found, it)))
    }

    /// A value that is no aggregate.
    pub fn operand(&mut self, value: Val) -> Result<ValueId> {
        let ty = self.pair.type_of(value)?;
        if let Some(slot) = self.flow.slot(value) {
            return self.state.values[slot].map_or_else(|| unmodelled(format!("`{}`", value.print())), Ok);
        } else if let Some(lanes) = value.lanes() {
            return Ok(self.pair.graph.shared(Value::constant(ty, lanes), 0));
        } else if let Some(lane) = value.ty().is_plain_pointer().then(|| value.pointer_constant()).flatten() {
            return Ok(self.pair.graph.constant(ty, lane));
        } else if let Some((global, offset)) = value.place_in_global()
            && let Some(start) = self.pair.objects.global(global)
        {
            let address = self.pair.graph.offset(start.address, offset);
            return Ok(self.pair.pointer(Pointer { address, ..start }));
        }
        // What is left is the address of a global or a constant expression: the same unknown on both sides.
        let name = || format!("the value of `{}`", value.reference());
        self.pair.only_in_proofs(name)?;
        if value.ty().lanes().is_some() {
            return unmodelled(name());
        }
        let (graph, may_be) =
            (&mut self.pair.graph, if value.is_global() { MayBe::Nothing } else { MayBe::PoisonOrUndef });
        Ok(*self.pair.constants.entry(value).or_insert_with(|| graph.input(ty, may_be)))
    }

    /// The fields of a value that the function stores, returns or passes on.
    pub fn shown(&mut self, value: Val) -> Result<Vec<ValueId>> {
        let fields = self.fields(value)?;
        for (&id, ty) in fields.iter().zip(fields::types(value.ty())) {
            if ty.is_plain_pointer() && self.is_source() {
                self.pair.keep_ordinary(self.state.reach, id);
            }
        }
        Ok(fields)
    }

    /// The fields of an argument of a call, as the callee gets them.
    pub fn argument(&mut self, call: Val, index: usize) -> Result<Vec<ValueId>> {
        let value = call.operands().nth(index).expect("the call has that argument");
        let fields = if call.intrinsic() == 0 { self.shown(value)? } else { self.fields(value)? };
        self.attributed(fields, value.ty(), call, index + 1)
    }

    /// The fields of a `ty` once it has passed the attributes of a function or a call at `position`.
    pub fn attributed(&mut self, fields: Vec<ValueId>, ty: Ty, owner: Val, position: usize) -> Result<Vec<ValueId>> {
        let attributes = owner.attributes(position);
        let field = |(mut id, ty): (ValueId, Ty)| {
            if ty.is_plain_pointer() && attributes.has_others && self.pair.goal != Goal::Match {
                let mut properties = owner.properties();
                properties.retain(|property| property.position() == Some(position));
                id = self.attributed_pointer(id, &properties)?;
            }
            let classes = (attributes.excluded_classes != 0 && self.pair.graph[id].ty.is_float())
                .then(|| Promise::no_class(attributes.excluded_classes, self.pair.graph[id].width()));
            let promises = attributes.range.into_iter().chain(classes.into_iter().flatten());
            let id = promises.fold(id, |id, promise| self.pair.graph.restricted(id, promise));
            if attributes.noundef {
                self.require_noundef(id, ty.is_plain_pointer());
            }
            Ok(id)
        };
        fields.into_iter().zip(fields::types(ty)).map(field).collect()
    }

    pub fn require_noundef(&mut self, id: ValueId, is_pointer: bool) {
        if is_pointer {
            self.require_pointer(id, 1);
        } else {
            self.require_defined(id);
        }
    }

    pub fn execute(&mut self, it: Val) -> Result<()> {
        let fields = self.value_of(it)?;
        self.set(it, &fields);
        self.run.executed.extend(fields.into_iter().map(|id| (it, id, self.state.reach)));
        Ok(())
    }

    /// The n-th time that one side computes a value, it shares it with the n-th time of the other side.
    fn compute(&mut self, op: Op, flags: Flags, ty: Type, args: &[ValueId]) -> ValueId {
        let value = Value::instruction(op, flags, ty, args);
        let copies = self.copies.entry(value.clone()).or_default();
        *copies += 1;
        self.pair.graph.shared(value, *copies - 1)
    }

    fn operands(&mut self, values: impl Iterator<Item = Val>) -> Result<Vec<ValueId>> {
        values.map(|value| self.operand(value)).collect()
    }

    /// The fields of the result. There are none if it is void, or is not needed.
    fn value_of(&mut self, it: Val) -> Result<Vec<ValueId>> {
        if let Some(decoded) = it.decode_any() {
            self.check_plain(it, true)?;
            let (args, ty) = (self.operands(decoded.args.iter().copied())?, self.pair.type_of(it)?);
            if decoded.op.is_division() {
                self.divide(decoded.op, args[0], args[1]);
            }
            let id = self.compute(decoded.op, decoded.flags, ty, &args);
            if it.callee().is_none() {
                return Ok(vec![id]);
            }
            for (index, &arg) in args.iter().enumerate() {
                self.attributed(vec![arg], decoded.args[index].ty(), it, index + 1)?;
            }
            return self.attributed(vec![id], it.ty(), it, 0);
        } else if it.assumed().is_some() {
            self.check_plain(it, false)?;
            let condition = self.argument(it, 0)?[0];
            self.require(condition);
            return Ok(Vec::new());
        } else if let Some(operators) = it.pair_operators() {
            self.check_plain(it, false)?;
            let args = [self.argument(it, 0)?[0], self.argument(it, 1)?[0]];
            // An `extractvalue` of it decodes as an operator by itself.
            if it.users().all(|user| user.decode_any().is_some()) && !it.attributes(0).noundef {
                return Ok(Vec::new());
            }
            let fields = operators.into_iter().zip(self.pair.field_types(it)?);
            let fields = fields.map(|(op, ty)| self.pair.graph.apply(op, ty, &args)).collect();
            return self.attributed(fields, it.ty(), it, 0);
        }
        let Some(operation) = it.operation() else { return unmodelled(format!("`{}`", it.print())) };
        if !matches!(operation, Operation::Call(_) | Operation::Access(_)) {
            self.check_plain(it, matches!(operation, Operation::Address { .. } | Operation::ComparePointers(..)))?;
        }
        let has_bytes = self.pair.goal != Goal::Match;
        let id = match operation {
            Operation::Phi => return self.fields(it),
            Operation::Call(_) if let Some((kind, count)) = uses::short_transfer(it).filter(|_| has_bytes) => {
                return self.transfer(it, kind, count).map(|()| Vec::new());
            }
            Operation::Call(_) if it.is_lifetime_marker() && it.operands().any(|it| self.is_private(it)) => {
                return Ok(Vec::new());
            }
            Operation::Call(callee) => return self.call(it, callee),
            Operation::Access(access) if has_bytes && allowed::is_plain(&it.properties()) => {
                return self.access(it, access).map(Vec::from_iter);
            }
            Operation::Access(access) => {
                self.pair.only_in_proofs(|| format!("what `{}` does", it.print()))?;
                return self.matched_access(it, access);
            }
            Operation::Alloca => return self.alloca(it),
            Operation::ExtractValue | Operation::InsertValue => return self.at_member(it),
            Operation::OnFields(op) => return self.on_fields(it, op),
            Operation::MaskPointer(..) => {
                let (pointer, mask) = (self.argument(it, 0)?[0], self.argument(it, 1)?[0]);
                let masked = self.masked_pointer(pointer, mask)?;
                return self.attributed(vec![masked], it.ty(), it, 0);
            }
            Operation::Address { base, offsets } => self.offset_pointer(it, base, &offsets)?,
            Operation::PointerToInteger(pointer) => {
                let (address, width) = (self.address_of(pointer)?, self.pair.type_of(it)?.width());
                self.pair.graph.resize(address, width, false)
            }
            Operation::IntegerToPointer(number) => self.pointer_from(it, number)?,
            Operation::ComparePointers(op, flags, [a, b]) => {
                let addresses = [self.address_of(a)?, self.address_of(b)?];
                self.compute(op, flags, Type::scalar(1), &addresses)
            }
            Operation::AtLane(op) => {
                let (args, ty) = (self.operands(it.operands())?, self.pair.type_of(it)?);
                let types: Vec<Type> = args.iter().map(|&arg| self.pair.graph[arg].ty).collect();
                if !lanes::accepts(op, ty, &types) || types[0].lane_count() > MAX_INDEXED_LANES {
                    return unmodelled(format!("the many lanes of `{}`", it.print()));
                }
                self.compute(op, Flags::NONE, ty, &args)
            }
            Operation::Reinterpret(value) => self.bitcast(it, value)?,
            _ => unreachable!("a terminator is not executed here"),
        };
        Ok(vec![id])
    }

    /// A `select` or a `freeze`.
    fn on_fields(&mut self, it: Val, op: Op) -> Result<Vec<ValueId>> {
        let operands = it.operands().map(|operand| self.fields(operand)).collect::<Result<Vec<_>>>()?;
        let field = |(at, ty)| {
            let field =
                |(position, fields): (usize, &Vec<_>)| fields[if (op, position) == (Op::Select, 0) { 0 } else { at }];
            (ty, operands.iter().enumerate().map(field).collect::<Vec<ValueId>>())
        };
        let fields = self.pair.field_types(it)?.into_iter().enumerate().map(field);
        Ok(fields.map(|(ty, args)| self.compute(op, Flags::NONE, ty, &args)).collect())
    }

    /// One that changes nothing, or changes the lanes on a big-endian target, where the first holds the highest bits.
    fn bitcast(&mut self, it: Val, value: Val) -> Result<ValueId> {
        let (id, ty) = (self.operand(value)?, self.pair.type_of(it)?);
        let (from, graph) = (self.pair.graph[id].ty, &mut self.pair.graph);
        if it.ty() == value.ty() {
            return Ok(id);
        } else if !self.pair.is_big_endian
            || !lanes::accepts(Op::Repack, ty, &[from])
            || ty.lane_count().max(from.lane_count()) > MAX_INDEXED_LANES
        {
            return unmodelled(format!("`{}`", it.print()));
        }
        let reversed = |graph: &mut Graph, id: ValueId| {
            let ty = graph[id].ty;
            let LaneCount::Fixed(count) = ty.lanes else { return id };
            let mask = Value::constant(ty.with_width(32), (0..count).rev().map(|lane| Lane::Int(Word::from(lane))));
            let mask = graph.shared(mask, 0);
            graph.apply(Op::ShuffleVector, ty, &[id, id, mask])
        };
        let id = reversed(graph, id);
        let id = graph.apply(Op::Repack, ty, &[id]);
        Ok(reversed(graph, id))
    }

    /// Whether it is an `alloca` that only plain accesses can tell from a variable. A proof may overlook that the
    /// source ends its lifetime, which only makes the source more defined.
    fn is_private(&self, alloca: Val) -> bool {
        let (uses, goal) = (self.flow.uses.get(&alloca).copied().unwrap_or_default(), self.pair.goal);
        alloca.is_instruction()
            && alloca.object().is_some_and(|object| uses.alignment <= object.alignment)
            && !(uses.escapes || uses.is_shown)
            && !(uses.is_marked && !(self.is_source() && goal == Goal::Prove))
            && self.flow.headers.is_empty()
            && goal != Goal::Match
    }

    /// One that is not private is an event that both sides must have, like a call of `malloc`.
    fn alloca(&mut self, it: Val) -> Result<Vec<ValueId>> {
        let Some(object) = it.object() else { return unmodelled(format!("the size of `{}`", it.print())) };
        self.pair.type_of(it)?;
        if self.is_private(it) {
            let pointer = self.pair.add_private(object.bytes, object.alignment)?;
            return Ok(vec![self.pair.pointer(pointer)]);
        }
        self.pair.only_in_proofs(|| format!("the address or the lifetime of `{}`", it.print()))?;
        let size = Property { place: "the alloca".into(), text: format!("{} {}", object.bytes, object.alignment) };
        self.effect(it, Signature::new(it, None, vec![size]), &[], true)
    }
}
