//! Fragments and rewrites as LLVM IR text.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::expression::show_lane;
use super::{Def, Fragment, Promise, Rewrite, Value, ValueId};
use crate::term::{Flags, Int, LaneCount, Op, Signature, Word, mask};

/// Prints a fragment and the values that a rewrite adds to it.
pub struct Printer<'a> {
    fragment: &'a Fragment,
    rewrite: &'a Rewrite,
    values: Vec<Value>,
    names: Vec<String>,
}

impl<'a> Printer<'a> {
    /// `names` has the IR's own name, with its `%`, for any of the fragment's values.
    pub fn new(fragment: &'a Fragment, rewrite: &'a Rewrite, names: &[String]) -> Printer<'a> {
        let values = rewrite.joined(fragment);
        let mut chosen: Vec<String> = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let stem = if value.is_input() { "x" } else { "t" };
            let fresh =
                (0..).map(|n| format!("%{stem}{n}")).find(|name| !chosen.contains(name) && !names.contains(name));
            let own = names.get(index).filter(|name| !name.is_empty()).cloned();
            chosen.push(if value.is_constant() { String::new() } else { own.or(fresh).unwrap_or_default() });
        }
        for (root, result) in fragment.root_values().zip(&rewrite.results) {
            if result.index() >= fragment.values.len()
                && !values[result.index()].is_constant()
                && !values[root.index()].is_constant()
            {
                chosen[result.index()] = chosen[root.index()].clone();
            }
        }
        Printer { fragment, rewrite, values, names: chosen }
    }

    pub fn name(&self, id: ValueId) -> String {
        self.operand(id)
    }

    /// The instructions that compute the roots.
    pub fn before(&self) -> Vec<String> {
        self.fragment.cone(self.fragment.root_values()).iter().flat_map(|id| self.instruction(id)).collect()
    }

    /// The instructions that compute the results, and a comment for a root that became another value.
    pub fn after(&self) -> Vec<String> {
        let cone = self.rewrite.cone(self.fragment, &self.rewrite.results);
        let mut lines: Vec<String> = cone.into_iter().flat_map(|id| self.instruction(id)).collect();
        for (root, &result) in self.fragment.root_values().zip(&self.rewrite.results) {
            if self.names[root.index()] != self.names[result.index()] {
                lines.push(format!("; {} is {}", self.names[root.index()], self.typed(result)));
            }
        }
        lines
    }

    /// What the proof may assume, a sentence each.
    pub fn facts(&self) -> Vec<String> {
        let mut facts = Vec::new();
        for id in self.fragment.ids() {
            let (value, name) = (&self.fragment[id], &self.names[id.index()]);
            match value.def {
                Def::Input { may_be_undef: false, may_be_poison: false } => facts.push(format!("{name} is noundef")),
                Def::Input { may_be_undef: false, .. } => facts.push(format!("{name} is not undef")),
                Def::Input { may_be_poison: false, .. } => facts.push(format!("{name} is not poison")),
                _ => {}
            }
            let number = |word| Int::new(word, value.width());
            facts.extend(value.promises.iter().map(|&promise| match promise {
                Promise::Range { low, high } => format!("{name} is from {} to {}", number(low), number(high)),
                Promise::Bits { zeros, ones } => format!("{name} has zeros at {zeros:#x} and ones at {ones:#x}"),
            }));
        }
        for condition in self.fragment.roots.iter().flat_map(|root| &root.conditions) {
            let definition = self.fragment.cone([condition.value]).iter().flat_map(|id| self.instruction(id));
            let steps: Vec<String> = definition.chain([self.operand(condition.value)]).collect();
            facts.push(format!("{} is {}", steps.join("; "), condition.holds));
        }
        facts
    }

    /// A module with `@src` and `@tgt`, which `uncast verify` and Alive2 read.
    pub fn pair(&self) -> String {
        let mut declarations = BTreeSet::new();
        let source = self.function("src", &Rewrite::identity(self.fragment).results, &mut declarations);
        let target = self.function("tgt", &self.rewrite.results, &mut declarations);
        let declarations: String = declarations.into_iter().map(|line| format!("\n{line}")).collect();
        format!("{source}\n{target}{declarations}{}", if declarations.is_empty() { "" } else { "\n" })
    }

    /// A function that returns the last of `results` and passes the others and the kept values to calls.
    pub fn function(&self, name: &str, results: &[ValueId], declarations: &mut BTreeSet<String>) -> String {
        let fragment = self.fragment;
        let (mut parameters, mut body) = (Vec::new(), Vec::new());
        let conditions = fragment.roots.iter().flat_map(|root| &root.conditions);
        let kept: Vec<ValueId> =
            fragment.ids().filter(|&id| fragment[id].hints.kept && fragment[id].inst().is_some()).collect();
        for id in fragment.ids().filter(|&id| fragment[id].is_input()) {
            parameters.push(self.parameter(id, &mut body));
        }
        let mut printed = BTreeSet::new();
        let mut compute = |ids: &[ValueId], body: &mut Vec<String>| {
            let cone = self.rewrite.cone(fragment, ids).into_iter();
            body.extend(cone.filter(|&id| printed.insert(id)).flat_map(|id| self.instruction(id)));
        };
        for (index, condition) in conditions.enumerate() {
            compute(&[condition.value], &mut body);
            let mut holds = self.operand(condition.value);
            if !condition.holds {
                body.push(format!("%not{index} = xor i1 {holds}, true"));
                holds = format!("%not{index}");
            }
            body.push(format!("call void @llvm.assume(i1 {holds})"));
        }
        let (returned, others) = results.split_last().expect("a fragment has a root");
        for &id in kept.iter().chain(others) {
            compute(&[id], &mut body);
            let callee = format!("@use.{}", self.suffix(id));
            body.push(format!("call void {callee}({})", self.typed(id)));
            declarations.insert(format!("declare void {callee}({})", self.type_of(id)));
        }
        compute(&[*returned], &mut body);
        let mut text = format!("define {} @{name}({}) {{\n", self.type_of(*returned), parameters.join(", "));
        for line in body {
            let _ = writeln!(text, "  {line}");
        }
        format!("{text}  ret {}\n}}\n", self.typed(*returned))
    }

    /// A lone range is an attribute. Other promises become instructions that read the argument once, or assumptions
    /// where it cannot be poison.
    fn parameter(&self, id: ValueId, body: &mut Vec<String>) -> String {
        let (value, name, ty) = (&self.fragment[id], &self.names[id.index()], self.type_of(id));
        let number = |word| self.splat(value, Int::new(word, value.width()).to_string());
        // No attribute excludes undef alone, and leaving it in would refute what rests on its absence.
        let is_noundef =
            matches!(value.def, Def::Input { may_be_undef: false, .. } | Def::Input { may_be_poison: false, .. });
        let mut attributes = String::from(if is_noundef { " noundef" } else { "" });
        let (mut steps, mut ranges) = (Vec::new(), Vec::new());
        for &promise in &value.promises {
            match promise {
                Promise::Range { low, high } => ranges.push((low, high.wrapping_sub(low) & mask(value.width()))),
                Promise::Bits { zeros, ones } => {
                    steps.extend((zeros != Word::ZERO).then_some(("and", !zeros)));
                    steps.extend((ones != Word::ZERO).then_some(("or", ones)));
                }
            }
        }
        ranges.retain(|&(_, span)| span != mask(value.width()));
        // Masks can take a value out of a range, so beside them every range is checked afterwards.
        if steps.is_empty() && !ranges.is_empty() {
            let (low, span) = ranges.remove(0);
            let end = low.wrapping_add(span).wrapping_add(Word::ONE) & mask(value.width());
            let _ = write!(attributes, " range(i{} {}, {end})", value.width(), low & mask(value.width()));
        }
        let mut assumptions = Vec::new();
        for (n, (low, span)) in ranges.into_iter().enumerate() {
            if is_noundef && !value.is_vector() {
                let [offset, inside] = ["offset", "inside"].map(|stem| format!("%{stem}{}.{n}", id.index()));
                assumptions.push(format!("{offset} = sub {ty} {name}, {}", number(low)));
                assumptions.push(format!("{inside} = icmp ule {ty} {offset}, {}", number(span)));
                assumptions.push(format!("call void @llvm.assume(i1 {inside})"));
            } else {
                let room = mask(value.width()) - span;
                steps.extend([("sub", low), ("add nuw", room), ("add", low.wrapping_sub(room))]);
            }
        }
        let stage = |n: usize| if n == steps.len() { name.clone() } else { format!("%in{}.{n}", id.index()) };
        for (n, &(op, word)) in steps.iter().enumerate() {
            body.push(format!("{} = {op} {ty} {}, {}", stage(n + 1), stage(n), number(word)));
        }
        body.extend(assumptions);
        format!("{ty}{attributes} {}", stage(0))
    }

    fn instruction(&self, id: ValueId) -> Vec<String> {
        let Some(inst) = self.values[id.index()].inst() else { return Vec::new() };
        let (op, flags, name, ty) = (inst.op, inst.flags, &self.names[id.index()], self.type_of(id));
        let mut typed: Vec<String> = inst.args.iter().map(|&arg| self.typed(arg)).collect();
        let suffix = self.suffix(inst.args[0]);
        let text = match op {
            _ if op.is_cast() => format!("{}{flags} {} to {ty}", op.name(), typed[0]),
            _ if op.is_comparison() => {
                match op.swapped_name().filter(|_| self.values[inst.args[0].index()].is_constant()) {
                    Some(swapped) => format!("icmp{flags} {swapped} {}, {}", typed[1], self.operand(inst.args[0])),
                    None => format!("icmp{flags} {} {}, {}", op.name(), typed[0], self.operand(inst.args[1])),
                }
            }
            _ if op.is_overflow() => {
                let (pair, both) =
                    (format!("{{ {}, {ty} }}", self.type_of(inst.args[0])), format!("%both{}", id.index()));
                let callee = op.name().replace('.', ".with.");
                let call = format!("{both} = call {pair} @llvm.{callee}.{suffix}({})", typed.join(", "));
                return vec![call, format!("{name} = extractvalue {pair} {both}, 1")];
            }
            Op::Select | Op::Freeze => format!("{} {}", op.name(), typed.join(", ")),
            _ if op.neutral().is_some() || op.is_division() => {
                format!("{}{flags} {}, {}", op.name(), typed[0], self.operand(inst.args[1]))
            }
            _ => {
                if op.allowed_flags() == Flags::EDGE_IS_POISON {
                    typed.push(format!("i1 {}", flags == Flags::EDGE_IS_POISON));
                }
                let result = if op.signature() == Signature::ThreeWay { self.suffix(id) + "." } else { String::new() };
                format!("call {ty} @llvm.{}.{result}{suffix}({})", op.name(), typed.join(", "))
            }
        };
        vec![format!("{name} = {text}")]
    }

    /// The number of lanes of a vector, and whether it scales.
    fn lanes(&self, id: ValueId) -> Option<(usize, bool)> {
        match self.values[id.index()].ty.lanes {
            LaneCount::Scalar => None,
            LaneCount::Fixed(count) => Some((count as usize, false)),
            LaneCount::Scalable(count) => Some((count as usize, true)),
            LaneCount::Any => Some((self.fragment.lanes().max(2), false)),
        }
    }

    fn type_of(&self, id: ValueId) -> String {
        let element = format!("i{}", self.values[id.index()].width());
        let Some((count, scales)) = self.lanes(id) else { return element };
        format!("<{}{count} x {element}>", if scales { "vscale x " } else { "" })
    }

    /// The type as the name of an intrinsic spells it.
    fn suffix(&self, id: ValueId) -> String {
        let lanes = self.lanes(id).map(|(count, scales)| format!("{}v{count}", if scales { "nx" } else { "" }));
        format!("{}i{}", lanes.unwrap_or_default(), self.values[id.index()].width())
    }

    fn typed(&self, id: ValueId) -> String {
        format!("{} {}", self.type_of(id), self.operand(id))
    }

    fn splat(&self, value: &Value, lane: String) -> String {
        if value.is_vector() { format!("splat (i{} {lane})", value.width()) } else { lane }
    }

    fn operand(&self, id: ValueId) -> String {
        let value = &self.values[id.index()];
        match &value.def {
            Def::Constant(lanes) if value.splat().is_some() => self.splat(value, show_lane(lanes[0], value.width())),
            Def::Constant(lanes) if lanes.len() == 1 => show_lane(lanes[0], value.width()),
            Def::Constant(lanes) => {
                let lanes = lanes.iter().map(|&lane| format!("i{} {}", value.width(), show_lane(lane, value.width())));
                format!("<{}>", lanes.collect::<Vec<_>>().join(", "))
            }
            _ => self.names[id.index()].clone(),
        }
    }
}
