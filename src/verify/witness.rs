//! Puts a counterexample into words.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::events::Kind;
use super::pair::{Claim, Pair};
use crate::fragment::{Condition, Def, Lane, Value, ValueId};
use crate::llvm::{Operation, Val};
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
        let Claim::Matched(it) = self.claims[found.wrong_result.filter(|_| !found.target_is_undefined)?] else {
            return None;
        };
        Some(match it.operation()? {
            Operation::Call(_) | Operation::Access(_) => {
                format!("uncast does not model `{}`, which the two sides do not do alike", it.print())
            }
            _ => "uncast does not model calls, stores and loops that the two sides do not make alike".into(),
        })
    }

    fn cause(&self, found: &Counterexample) -> String {
        match found.wrong_result.filter(|_| !found.target_is_undefined).map(|at| self.claims[at]) {
            None => format!("{} has undefined behaviour", self.runs[1].name),
            Some(Claim::Operand(it, position)) => match it.operation() {
                Some(Operation::Call(callee)) => {
                    format!("argument {} of the call of {} differs", position + 1, callee.reference())
                }
                Some(Operation::Access(_)) => format!("the value of `{}` differs", it.print()),
                _ => "the returned value differs".into(),
            },
            Some(_) => "they make different calls".into(),
        }
    }

    /// As in `i8 3 in lane 0, poison in lane 1`. `None` if the question did not read the value.
    fn show(&self, id: ValueId, is_pointer: bool, trace: &Trace) -> Option<String> {
        let value = &self.graph[id];
        let lanes = match &value.def {
            Def::Constant(lanes) if lanes.len() == 1 => &BTreeMap::from([(0, lanes[0])]),
            _ => trace.get(&id)?,
        };
        let show = |(&lane, &number): (&usize, &Lane)| {
            let place = if value.is_vector() { format!(" in lane {lane}") } else { String::new() };
            match value.lane(lane).unwrap_or(number) {
                Lane::Int(address) if is_pointer => format!("{address:#x}"),
                number => show_element(number, value.ty) + &place,
            }
        };
        let ty = if is_pointer { "ptr".into() } else { element_name(value.ty) };
        Some(format!("{ty} {}", lanes.iter().map(show).collect::<Vec<_>>().join(", ")))
    }

    fn holds(&self, guard: ValueId, trace: &Trace) -> bool {
        guard == self.graph.always || trace.get(&guard).is_some_and(|lanes| lanes[&0] == Lane::Int(Word::ONE))
    }

    fn section(&self, title: &str, values: impl Iterator<Item = (Val, ValueId)>, trace: &Trace) -> String {
        let shown =
            values.filter_map(|(value, id)| Some((value, self.show(id, value.ty().is_plain_pointer(), trace)?)));
        let shown: Vec<(Val, String)> = shown.collect();
        let skipped = shown.len().saturating_sub(MAX_LINES);
        let mut text = if shown.is_empty() { String::new() } else { format!("{title}:\n") };
        text.extend((skipped > 0).then(|| format!("  ({skipped} earlier values)\n")));
        text.extend(shown[skipped..].iter().map(|(value, number)| format!("  {} = {number}\n", value.reference())));
        text
    }

    /// The cause on one line, then the inputs, what each side computes, and what it returns.
    pub(super) fn describe(&self, found: &Counterexample) -> String {
        let is_read = |&(value, id): &(Val, ValueId)| {
            !value.is_instruction() || found.source.contains_key(&id) || found.target.contains_key(&id)
        };
        let mut text = self.cause(found) + "\n";
        text += &self.section("inputs", self.inputs.iter().copied().filter(is_read), &found.inputs);
        let sides = || self.runs.iter().zip([&found.source, &found.target]);
        for (run, trace) in sides() {
            let executed = run.executed.iter().filter(|&&(.., guard)| self.holds(guard, trace));
            text += &self.section(&run.name, executed.map(|&(it, id, _)| (it, id)), trace);
        }
        for (run, trace) in sides().take(if found.target_is_undefined { 1 } else { 2 }) {
            let returns =
                run.events.iter().filter(|((_, kind), event)| *kind == Kind::Return && self.holds(event.guard, trace));
            for (_, event) in returns {
                let is_pointer = event.instruction.operands().any(|value| value.ty().is_plain_pointer());
                if let Some(value) = event.operands.first().and_then(|&id| self.show(id, is_pointer, trace)) {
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
