//! Puts a counterexample into words.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::events::Kind;
use super::fields;
use super::pair::{Claim, Pair};
use super::pointers::PROVENANCE_BITS;
use super::unknowns::Query;
use crate::fragment::{Condition, Def, Lane, Value, ValueId};
use crate::llvm::{Operation, Ty, Val};
use crate::smt::{Counterexample, Trace};
use crate::term::{Flags, Op, Type, Word};
use crate::text::{element_name, show_element};

/// Of a longer run, such as that of an unrolled loop, only the end is shown.
const MAX_LINES: usize = 60;

impl Pair {
    /// The solver reports only the values that the question reads, so this adds conditions that read the guards
    /// and always hold. The counterexample then tells which instructions ran.
    pub(super) fn reveal_guards(&mut self) {
        let (graph, mut guards) = (&mut self.graph, Vec::new());
        for run in &mut self.runs {
            guards.extend(run.executed.iter().map(|&(.., guard)| guard).chain(run.events.values().map(|it| it.guard)));
            guards.sort_unstable();
            guards.dedup();
            for guard in
                guards.drain(..).filter(|&guard| guard != graph.always && guard != graph.never).collect::<Vec<_>>()
            {
                let value =
                    graph.push(Value::instruction(Op::Or, Flags::NONE, Type::scalar(1), &[guard, graph.always]));
                run.side.conditions.push(Condition { value, holds: true });
            }
        }
    }

    /// Why a failed proof may be no refutation, if it failed on what uncast asks beyond refinement.
    pub(super) fn doubt(&self, found: &Counterexample) -> Option<String> {
        let is_undef =
            |id: &ValueId| found.inputs.get(id).is_some_and(|lanes| lanes.values().any(|&it| it == Lane::Undef));
        let reads_undef =
            || self.answers.iter().any(|answer| matches!(answer.query, Query::Byte(_)) && is_undef(&answer.fresh));
        Some(match found.wrong_result.filter(|_| !found.target_is_undefined).map(|at| self.claims[at]) {
            Some(Claim::Matched(it))
                if matches!(it.operation()?, Operation::Call(_) | Operation::Access(_) | Operation::Alloca) =>
            {
                format!("uncast does not model `{}`, which the two sides do not do alike", it.print())
            }
            Some(Claim::Matched(_)) => {
                "uncast does not model calls and loops that the two sides do not make alike".into()
            }
            Some(Claim::Covered(it)) => format!(
                "the source has no access like `{}`, which another thread could see or an attribute could forbid",
                it.print()
            ),
            _ if reads_undef() => {
                "the answer depends on whether memory holds undef; `!noundef` on the loads says that it does not".into()
            }
            _ => return None,
        })
    }

    /// What a proof must allow for and a counterexample may not rest on, where the two disagree.
    pub(super) fn open_question(&self) -> &'static str {
        let calls = self.runs.iter().flat_map(|run| run.events.keys()).any(|(_, kind)| *kind != Kind::Return);
        if self.contents.has_pointers {
            "the answer depends on the provenance of pointers in memory, or on loading them as integers or the reverse"
        } else if self.runs[0].touches.iter().any(|touch| !touch.promises.is_empty()) {
            "the answer depends on `!tbaa`, which uncast does not use in a proof"
        } else if calls {
            "the answer depends on what the callees do"
        } else {
            "the answer depends on the provenance of a pointer, or on how the objects lie"
        }
    }

    fn cause(&self, found: &Counterexample) -> String {
        let Some(at) = found.wrong_result.filter(|_| !found.target_is_undefined) else {
            return format!("{} has undefined behaviour", self.runs[1].name);
        };
        let number =
            |id: ValueId, trace: &Trace| self.graph[id].lane(0).or_else(|| trace.get(&id)?.values().next().copied());
        match self.claims[at] {
            Claim::Operand(it, field) if let Some(Operation::Call(callee)) = it.operation() => {
                let positions =
                    (1..).zip(it.operands()).flat_map(|(at, value)| vec![at; fields::types(value.ty()).len()]);
                format!(
                    "argument {} of the call of {} differs",
                    positions.take(field + 1).last().unwrap_or(1),
                    callee.reference()
                )
            }
            Claim::Operand(..) => "the returned value differs".into(),
            Claim::Byte(address) => {
                let [old, new] = [(0, &found.source), (1, &found.target)].map(|(side, trace)| {
                    match number(self.runs[side].side.results[at], trace) {
                        Some(Lane::Int(byte)) if byte.bit_len() > 8 => format!("{:#04x} of a pointer", byte.byte(0)),
                        Some(Lane::Int(byte)) => format!("{:#04x}", byte.byte(0)),
                        Some(Lane::Undef) => "undef".into(),
                        _ => "poison".into(),
                    }
                });
                let place = self.show(address, true, &found.inputs).unwrap_or_default();
                format!("the byte at {} is left as {new} and not as {old}", place.trim_start_matches("ptr "))
            }
            _ => "they make different calls".into(),
        }
    }

    /// The bounds of a pointer, if the question read them.
    fn show_object(&self, id: ValueId, found: &Counterexample) -> Option<String> {
        let is_number = |address| found.inputs.get(&address).is_some_and(|lanes| matches!(lanes[&0], Lane::Int(_)));
        let bounds = self.objects.bounds_of(self.pointers.parts(id).filter(|it| is_number(it.address))?.provenance)?;
        let [start, size] = [bounds.start, bounds.size].map(|id| {
            let lane = found.source.get(&id).or(found.target.get(&id))?.get(&0)?;
            if let Lane::Int(number) = *lane { Some(number) } else { None }
        });
        Some(format!(", into an object of {} bytes at {:#x}", size?, start?))
    }

    /// As in `i8 3 in lane 0, poison in lane 1`. `None` if the question did not read the value.
    fn show(&self, id: ValueId, is_pointer: bool, trace: &Trace) -> Option<String> {
        if let Some(parts) = self.pointers.parts(id).filter(|parts| is_pointer && trace.contains_key(&parts.address)) {
            return self.show(parts.address, true, trace);
        }
        let value = &self.graph[id];
        let low = if Some(value.ty) == self.pointers.pointer_type() { PROVENANCE_BITS } else { 0 };
        let lanes = match &value.def {
            Def::Constant(lanes) if lanes.len() == 1 => &BTreeMap::from([(0, lanes[0])]),
            _ => trace.get(&id)?,
        };
        let show = |(&lane, &number): (&usize, &Lane)| {
            let place = if value.is_vector() { format!(" in lane {lane}") } else { String::new() };
            match value.lane(lane).unwrap_or(number) {
                Lane::Int(address) if is_pointer => format!("{:#x}", address >> low),
                number => show_element(number, value.ty) + &place,
            }
        };
        let ty = if is_pointer { "ptr".into() } else { element_name(value.ty) };
        Some(format!("{ty} {}", lanes.iter().map(show).collect::<Vec<_>>().join(", ")))
    }

    fn holds(&self, guard: ValueId, trace: &Trace) -> bool {
        guard == self.graph.always || trace.get(&guard).is_some_and(|lanes| lanes[&0] == Lane::Int(Word::ONE))
    }

    /// The fields of a value of type `ty`, with `_` for those that the question did not read.
    fn show_all(&self, ty: Ty, ids: &[ValueId], trace: &Trace) -> Option<String> {
        let shown = ids.iter().zip(fields::types(ty)).map(|(&id, ty)| self.show(id, ty.is_plain_pointer(), trace));
        let mut shown: Vec<Option<String>> = shown.collect();
        if ty.members().is_none() || shown.iter().all(Option::is_none) {
            return shown.pop()?;
        }
        Some(format!(
            "{{ {} }}",
            shown.iter().map(|field| field.as_deref().unwrap_or("_")).collect::<Vec<_>>().join(", ")
        ))
    }

    /// `values` has an entry for each field. `remark` may add to the line of a value, by its first field.
    fn section(
        &self,
        title: &str,
        values: impl Iterator<Item = (Val, ValueId)>,
        trace: &Trace,
        remark: impl Fn(ValueId) -> Option<String>,
    ) -> String {
        let (mut values, mut shown) = (values.peekable(), Vec::new());
        while let Some(&(value, first)) = values.peek() {
            let ids: Vec<ValueId> = values.by_ref().take(fields::types(value.ty()).len()).map(|(_, id)| id).collect();
            shown.extend(
                self.show_all(value.ty(), &ids, trace).map(|text| (value, text + &remark(first).unwrap_or_default())),
            );
        }
        let skipped = shown.len().saturating_sub(MAX_LINES);
        let mut text = if shown.is_empty() { String::new() } else { format!("{title}:\n") };
        text.extend((skipped > 0).then(|| format!("  ({skipped} earlier values)\n")));
        text.extend(shown[skipped..].iter().map(|(value, number)| format!("  {} = {number}\n", value.reference())));
        text
    }

    /// The cause on one line, then the inputs, what each side computes, and what it returns.
    pub(super) fn describe(&self, found: &Counterexample) -> String {
        let is_read = |&(value, id): &(Val, ValueId)| {
            let is_whole = value.ty().members().is_none();
            !(value.is_instruction() && is_whole) || found.source.contains_key(&id) || found.target.contains_key(&id)
        };
        let mut text = self.cause(found) + "\n";
        text += &self.section("inputs", self.inputs.iter().copied().filter(is_read), &found.inputs, |id| {
            self.show_object(id, found)
        });
        let sides = || self.runs.iter().zip([&found.source, &found.target]);
        for (run, trace) in sides() {
            let executed = run.executed.iter().filter(|&&(.., guard)| self.holds(guard, trace));
            text += &self.section(&run.name, executed.map(|&(it, id, _)| (it, id)), trace, |_| None);
        }
        for (run, trace) in sides().take(if found.target_is_undefined { 1 } else { 2 }) {
            let returns =
                run.events.iter().filter(|((_, kind), event)| *kind == Kind::Return && self.holds(event.guard, trace));
            for (_, event) in returns {
                let ty = event.instruction.operands().next().map(Val::ty);
                if let Some(value) = ty.and_then(|ty| self.show_all(ty, &event.operands, trace)) {
                    let _ = writeln!(text, "{} returns {value}", run.name);
                }
            }
        }
        if found.needs_undef {
            text += "Each read of undef can differ; the first is shown.\n";
        }
        text
    }
}
