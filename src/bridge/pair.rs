//! Asks whether one single-block function refines another. Trusted.

use llvm_sys::LLVMOpcode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::fragment::{Condition, Def, Lane, Value, ValueId};
use crate::llvm::{Attributes, Function, Val};
use crate::smt::{Budget, Counterexample, Question, Refinement, Side, UndefModel, refines};
use crate::term::{Flags, Op, Type, Word};

/// The encoder follows operands by recursion.
const MAX_INSTRUCTIONS: usize = 1000;
/// About ten seconds a query.
const BUDGET: Budget = Budget::units(40_000_000);

pub enum PairVerdict {
    Valid,
    /// With what the counterexample's wrong result is, in words.
    Invalid(Counterexample, String),
    Unknown(String),
}

/// A call, or the return: a point at which what has happened so far can be seen.
pub struct Event {
    instruction: Val,
    /// All that was seen, and all that can be undefined, up to here.
    pub side: Side,
}

#[derive(Default)]
struct Body {
    ids: FxHashMap<Val, ValueId>,
    side: Side,
    events: Vec<Event>,
    /// Each result of the side, in words.
    labels: Vec<String>,
}

#[derive(Default)]
pub struct Pair {
    pub values: Vec<Value>,
    /// The arguments and the results of calls, by the source's names.
    pub inputs: Vec<(Val, ValueId)>,
    /// The instructions of the source and of the target.
    pub instructions: [Vec<(Val, ValueId)>; 2],
    /// Of the vectors, which all have one length; 1 without any.
    pub lanes: usize,
    pub events: [Vec<Event>; 2],
    labels: Vec<String>,
}

fn unmodelled<T>(what: impl std::fmt::Display) -> Result<T, String> {
    Err(format!("uncast does not model {what}"))
}

impl Pair {
    /// The functions must have one signature. An error says what is not modelled.
    pub fn read(source: Function, target: Function) -> Result<Pair, String> {
        let mut pair = Pair::default();
        let mut bodies = [Body::default(), Body::default()];
        for (index, (old, new)) in source.parameters().zip(target.parameters()).enumerate() {
            if old.ty().width().is_some() {
                let input = pair.input(old, !source.0.attributes(index + 1).noundef)?;
                for (body, (function, parameter)) in bodies.iter_mut().zip([(source, old), (target, new)]) {
                    let id = pair.attributed(body, input, function.0.attributes(index + 1), parameter)?;
                    body.ids.insert(parameter, id);
                }
            } else if target.0.attributes(index + 1).has_others || target.0.attributes(index + 1).noundef {
                return unmodelled(format!("the attributes of {}, which is no integer", new.reference()));
            }
        }
        let mut results = Vec::new();
        for (which, (function, mut body)) in [source, target].into_iter().zip(bodies).enumerate() {
            if function.blocks().nth(1).is_some() {
                return unmodelled(format!("branches, and {} has several blocks", function.0.reference()));
            } else if function.instructions().nth(MAX_INSTRUCTIONS).is_some() || function.is_noreturn() {
                return unmodelled(format!(
                    "functions that are noreturn or have more than {MAX_INSTRUCTIONS} instructions"
                ));
            }
            for instruction in function.instructions() {
                let id = pair.instruction(&mut body, function, instruction, &mut results)?;
                body.ids.extend(id.map(|id| (instruction, id)));
                pair.instructions[which].extend(id.map(|id| (instruction, id)));
            }
            (pair.events[which], pair.labels) = (body.events, body.labels);
        }
        pair.check_calls(source, target)?;
        Ok(pair)
    }

    fn push(&mut self, value: Value) -> ValueId {
        self.values.push(value);
        ValueId::new(self.values.len() - 1)
    }

    /// The type of an integer value.
    fn shape(&mut self, value: Val) -> Result<Type, String> {
        let Some(width) = value.ty().width() else { return unmodelled(format!("the type of `{}`", value.print())) };
        let Some((lanes, scales)) = value.ty().lanes() else { return Ok(Type::scalar(width)) };
        let lanes = if scales { lanes.max(2) } else { lanes } as usize;
        if self.lanes != 0 && self.lanes != lanes {
            return unmodelled("vectors of different lengths");
        }
        self.lanes = lanes;
        Ok(Type::int(width, value.ty().lane_count()))
    }

    fn input(&mut self, value: Val, may_be_undefined: bool) -> Result<ValueId, String> {
        let ty = self.shape(value)?;
        let id =
            self.push(Value::new(ty, Def::Input { may_be_undef: may_be_undefined, may_be_poison: may_be_undefined }));
        self.inputs.push((value, id));
        Ok(id)
    }

    /// `id` as it is once it has passed a parameter or a result with these attributes.
    fn attributed(
        &mut self,
        body: &mut Body,
        mut id: ValueId,
        attributes: Attributes,
        owner: Val,
    ) -> Result<ValueId, String> {
        if attributes.has_others {
            return unmodelled(format!("some attribute of `{}`", owner.print()));
        }
        if let Some(range) = attributes.range {
            let Value { ty, .. } = self.values[id.index()];
            let zero = self.push(Value::constant(ty, [Lane::Int(Word::ZERO)]));
            id = self.push(Value { promises: vec![range], ..Value::instruction(Op::Or, Flags::NONE, ty, &[id, zero]) });
        }
        let is_defined =
            matches!(self.values[id.index()].def, Def::Input { may_be_undef: false, may_be_poison: false });
        body.side.defined.extend((attributes.noundef && !is_defined).then_some(id));
        Ok(id)
    }

    fn operand(&mut self, body: &Body, value: Val) -> Result<ValueId, String> {
        if let Some(&id) = body.ids.get(&value) {
            return Ok(id);
        }
        let Some(lanes) = value.lanes() else { return unmodelled(format!("`{}`", value.print())) };
        let ty = self.shape(value)?;
        Ok(self.push(Value::constant(ty, lanes)))
    }

    /// `results` has the input that stands for the result of each call, which both sides share.
    fn instruction(
        &mut self,
        body: &mut Body,
        function: Function,
        it: Val,
        results: &mut Vec<Option<ValueId>>,
    ) -> Result<Option<ValueId>, String> {
        let has_noundef = |call: Val| (0..=call.operands().len()).any(|index| call.attributes(index).noundef);
        if let Some(decoded) = it.decode() {
            let mut args: SmallVec<[ValueId; 3]> = SmallVec::new();
            for (index, &arg) in decoded.args.iter().enumerate() {
                args.push(self.operand(body, arg)?);
                body.side
                    .defined
                    .extend((it.callee().is_some() && it.attributes(index + 1).noundef).then_some(args[index]));
            }
            let ty = self.shape(it)?;
            let id = self.push(Value::instruction(decoded.op, decoded.flags, ty, &args));
            body.side.executed.extend(decoded.op.is_division().then_some(id));
            return if it.callee().is_some() {
                self.attributed(body, id, it.attributes(0), it).map(Some)
            } else {
                Ok(Some(id))
            };
        } else if let Some(condition) = it.assumed().filter(|_| !it.attributes(0).has_others) {
            let value = self.operand(body, condition)?;
            body.side.conditions.push(Condition { value, holds: true });
            return Ok(None);
        }
        match it.opcode() {
            _ if it.is_pair() && !has_noundef(it) => Ok(None),
            Some(LLVMOpcode::LLVMRet) => {
                self.observe(body, it, |_| function.0.attributes(0), |_| "the returned value".into())?;
                Ok(None)
            }
            Some(LLVMOpcode::LLVMCall)
                if it.intrinsic() == 0
                    && it.has_effects()
                    && let Some(callee) = it.callee() =>
            {
                let label = |index: usize| format!("argument {} of the call of {}", index + 1, callee.reference());
                self.observe(body, it, |index| it.attributes(index + 1), label)?;
                if Function(callee).is_noreturn() || Function(callee).blocks().next().is_some() || it.returns() {
                    return unmodelled(format!("what {} is known to do", callee.reference()));
                }
                if results.len() < body.events.len() {
                    results.push(it.users().next().map(|_| self.input(it, true)).transpose()?);
                }
                match results[body.events.len() - 1]
                    .filter(|&id| Some(self.values[id.index()].width()) == it.ty().width())
                {
                    Some(id) => self.attributed(body, id, it.attributes(0), it).map(Some),
                    None if it.attributes(0).noundef => unmodelled(format!("the unused result of `{}`", it.print())),
                    None => Ok(None),
                }
            }
            _ => unmodelled(format!("`{}`", it.print())),
        }
    }

    fn observe(
        &mut self,
        body: &mut Body,
        it: Val,
        attributes: impl Fn(usize) -> Attributes,
        label: impl Fn(usize) -> String,
    ) -> Result<(), String> {
        for (index, operand) in it.operands().enumerate() {
            if operand.ty().any_width().is_some() || it.callee().is_none() {
                let id = self.operand(body, operand)?;
                let id = self.attributed(body, id, attributes(index), it)?;
                body.side.results.push(id);
                body.labels.push(label(index));
            } else if attributes(index).has_others || attributes(index).noundef {
                return unmodelled(format!("some attribute of `{}`", it.print()));
            }
        }
        body.events.push(Event { instruction: it, side: body.side.clone() });
        Ok(())
    }

    /// The sides must call the same functions in the same order, with the same operands if those are no integers.
    fn check_calls(&self, source: Function, target: Function) -> Result<(), String> {
        let same_operand = |(a, b): (Val, Val)| {
            let position = |function: Function, value| function.parameters().position(|parameter| parameter == value);
            a.ty() == b.ty()
                && (a.ty().width().is_some()
                    || a == b
                    || position(source, a).is_some_and(|at| Some(at) == position(target, b)))
        };
        let alike = |(a, b): (&Event, &Event)| {
            let (a, b) = (a.instruction, b.instruction);
            a.callee() == b.callee()
                && a.operands().len() == b.operands().len()
                && a.operands().zip(b.operands()).all(same_operand)
        };
        let [old, new] = &self.events;
        if old.len() == new.len() && old.iter().zip(new).all(alike) {
            Ok(())
        } else {
            unmodelled("calls that the two sides do not make alike")
        }
    }

    /// A call may never return, so what the source does after it excuses nothing before it.
    pub fn check(&self) -> PairVerdict {
        let [old, new] = &self.events;
        let hazards = |side: &Side| side.executed.len() + side.conditions.len() + side.defined.len();
        let mut unknown = None;
        for (index, (source, target)) in old.iter().zip(new).enumerate() {
            if old.get(index + 1).is_some_and(|next| hazards(&next.side) == hazards(&source.side)) {
                continue;
            }
            let (source, target) = (source.side.clone(), target.side.clone());
            let question = Question { values: &self.values, source, target, undef: UndefModel::Whole };
            match refines(&question, self.lanes.max(1), BUDGET, false) {
                Refinement::Holds(_) => {}
                Refinement::Fails(found) => {
                    let label = found.wrong_result.map(|index| self.labels[index].clone()).unwrap_or_default();
                    return PairVerdict::Invalid(found, label);
                }
                Refinement::Unknown(reason) => unknown = Some(reason),
            }
        }
        unknown.map_or(PairVerdict::Valid, |reason| PairVerdict::Unknown(reason.into()))
    }
}
