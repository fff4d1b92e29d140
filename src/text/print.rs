//! Fragments and rewrites as LLVM IR text.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::expression::show_lane;
use crate::fragment::{Def, Fragment, Lane, Promise, Rewrite, Value, ValueId};
use crate::term::{Flags, Format, Int, LaneCount, Op, Type, Word, mask};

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
            if value.ty.is_float() {
                facts.extend(excluded_classes(value).map(|classes| format!("{name} is nofpclass({classes})")));
                continue;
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
            body.extend(cone.filter(|&id| printed.insert(id)).flat_map(|id| self.instruction_with_promises(id)));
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
        // No attribute excludes undef alone, and leaving it in would refute what rests on its absence.
        let is_noundef =
            matches!(value.def, Def::Input { may_be_undef: false, .. } | Def::Input { may_be_poison: false, .. });
        let mut attributes = String::from(if is_noundef { " noundef" } else { "" });
        if value.ty.is_float() {
            let classes = excluded_classes(value).map(|classes| format!(" nofpclass({classes})"));
            return format!("{ty}{attributes}{} {name}", classes.unwrap_or_default());
        }
        let (mut steps, mut ranges) = (Vec::new(), Vec::new());
        for &promise in &value.promises {
            match promise {
                Promise::Range { low, high } => ranges.push((low, high.wrapping_sub(low) & mask(value.width()))),
                Promise::Bits { zeros, ones } => {
                    if zeros != Word::ZERO {
                        steps.push(("and", !zeros));
                    }
                    if ones != Word::ZERO {
                        steps.push(("or", ones));
                    }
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
                assumptions.push(format!("{offset} = sub {ty} {name}, {}", self.number(value, low)));
                assumptions.push(format!("{inside} = icmp ule {ty} {offset}, {}", self.number(value, span)));
                assumptions.push(format!("call void @llvm.assume(i1 {inside})"));
            } else {
                steps.extend(poisoning(Promise::Range { low, high: low.wrapping_add(span) }, value.width()));
            }
        }
        let (first, lines) = self.staged(id, &steps);
        body.extend(lines.into_iter().chain(assumptions));
        format!("{ty}{attributes} {first}")
    }

    /// Instructions that take a value through `steps`, the last of which defines `id`, and the name of that value.
    fn staged(&self, id: ValueId, steps: &[(&str, Word)]) -> (String, Vec<String>) {
        let (value, name, ty) = (&self.values[id.index()], &self.names[id.index()], self.type_of(id));
        let stage = |n: usize| if n == steps.len() { name.clone() } else { format!("%in{}.{n}", id.index()) };
        let line = |(n, &(op, word)): (usize, &(&str, Word))| {
            format!("{} = {op} {ty} {}, {}", stage(n + 1), stage(n), self.number(value, word))
        };
        (stage(0), steps.iter().enumerate().map(line).collect())
    }

    /// An instruction that stands for a replaced phi has what was known of that phi. It is poison where that fails.
    fn instruction_with_promises(&self, id: ValueId) -> Vec<String> {
        let (value, mut lines) = (&self.values[id.index()], self.instruction(id));
        if !value.ty.is_float() && value.op().is_some_and(|op| op.intrinsic_name().is_none() && !op.is_overflow()) {
            let steps: Vec<_> = value.promises.iter().flat_map(|&promise| poisoning(promise, value.width())).collect();
            let (first, checks) = self.staged(id, &steps);
            lines[0].replace_range(..self.names[id.index()].len(), &first);
            lines.extend(checks);
        }
        lines
    }

    fn instruction(&self, id: ValueId) -> Vec<String> {
        let Some(inst) = self.values[id.index()].inst() else { return Vec::new() };
        let (op, flags, name, ty) = (inst.op, inst.flags, &self.names[id.index()], self.type_of(id));
        let mut typed: Vec<String> = inst.args.iter().map(|&arg| self.typed(arg)).collect();
        let suffix = self.suffix(inst.args[0]);
        let text = match op {
            Op::Repack => format!("bitcast {} to {ty}", typed[0]),
            _ if op.is_cast() || (op.is_conversion() && op.intrinsic_name().is_none()) => {
                format!("{}{flags} {} to {ty}", op.name(), typed[0])
            }
            _ if op.is_comparison() || op.is_float_comparison() => {
                let swapped = op.swapped_name().filter(|_| self.values[inst.args[0].index()].is_constant());
                let (name, first) = (swapped.unwrap_or(op.name()), usize::from(swapped.is_some()));
                let (opcode, predicate) = name.split_once('.').unwrap_or(("icmp", name));
                format!("{opcode}{flags} {predicate} {}, {}", typed[first], self.operand(inst.args[1 - first]))
            }
            _ if op.is_overflow() => {
                let (pair, both) =
                    (format!("{{ {}, {ty} }}", self.type_of(inst.args[0])), format!("%both{}", id.index()));
                let callee = op.name().replace('.', ".with.");
                let call = format!("{both} = call {pair} @llvm.{callee}.{suffix}({})", typed.join(", "));
                return vec![call, format!("{name} = extractvalue {pair} {both}, 1")];
            }
            _ if let Some(callee) = op.intrinsic_name() => {
                if op == Op::IsFpClass {
                    let mask = self.values[inst.args[1].index()].filled(0).word.wrapping_to::<u64>();
                    typed[1] = format!("i32 {}", mask & Format::ALL_CLASSES);
                } else if op.allowed_flags() == Flags::EDGE_IS_POISON {
                    typed.push(format!("i1 {}", flags == Flags::EDGE_IS_POISON));
                }
                let result = if op.names_width() { self.suffix(id) + "." } else { String::new() };
                format!("call{} {ty} @llvm.{callee}.{result}{suffix}({})", flags & Flags::FAST_MATH, typed.join(", "))
            }
            _ if op.arity() == 2 && !op.crosses_lanes() => {
                format!("{}{flags} {}, {}", op.name(), typed[0], self.operand(inst.args[1]))
            }
            _ => format!("{}{flags} {}", op.name(), typed.join(", ")),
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
        let element = element_name(self.values[id.index()].ty);
        let Some((count, scales)) = self.lanes(id) else { return element };
        format!("<{}{count} x {element}>", if scales { "vscale x " } else { "" })
    }

    /// The type as the name of an intrinsic spells it.
    fn suffix(&self, id: ValueId) -> String {
        let lanes = self.lanes(id).map(|(count, scales)| format!("{}v{count}", if scales { "nx" } else { "" }));
        let ty = self.values[id.index()].ty;
        format!("{}{}{}", lanes.unwrap_or_default(), if ty.is_float() { 'f' } else { 'i' }, ty.width())
    }

    fn typed(&self, id: ValueId) -> String {
        format!("{} {}", self.type_of(id), self.operand(id))
    }

    fn splat(&self, value: &Value, lane: String) -> String {
        if value.is_vector() { format!("splat ({} {lane})", element_name(value.ty)) } else { lane }
    }

    /// A constant of the type of `value`, which is an integer or a vector of them.
    fn number(&self, value: &Value, word: Word) -> String {
        self.splat(value, Int::new(word, value.width()).to_string())
    }

    fn operand(&self, id: ValueId) -> String {
        let value = &self.values[id.index()];
        match &value.def {
            Def::Constant(lanes) if value.splat().is_some() => self.splat(value, literal(lanes[0], value.ty)),
            Def::Constant(lanes) if lanes.len() == 1 => show_lane(lanes[0], value.width()),
            Def::Constant(lanes) => {
                let lanes = lanes.iter().map(|&lane| format!("{} {}", element_name(value.ty), literal(lane, value.ty)));
                format!("<{}>", lanes.collect::<Vec<_>>().join(", "))
            }
            _ => self.names[id.index()].clone(),
        }
    }
}

/// Operators with constants that in turn give a value back if it keeps the promise, and poison if not.
fn poisoning(promise: Promise, width: u32) -> [(&'static str, Word); 3] {
    match promise {
        Promise::Range { low, high } => {
            let room = !high.wrapping_sub(low) & mask(width);
            [("sub", low), ("add nuw", room), ("add", low.wrapping_sub(room))]
        }
        Promise::Bits { zeros, ones } => [("xor", ones), ("or disjoint", zeros | ones), ("xor", zeros)],
    }
}

/// The type of one lane, as LLVM spells it.
pub fn element_name(ty: Type) -> String {
    if ty.is_float() { Format::of(ty.width()).name().into() } else { format!("i{}", ty.width()) }
}

/// LLVM reads a decimal float only if it is exact, and writes the bits of a `float` as those of the same `double`.
fn literal(lane: Lane, ty: Type) -> String {
    let (Lane::Int(word), true) = (lane, ty.is_float()) else { return show_lane(lane, ty.width()) };
    let (bits, format) = (word.to::<u64>(), Format::of(ty.width()));
    match (format.value(bits), ty.width()) {
        (value, _) if value.abs() < 1e9 && (value * 64.0).fract() == 0.0 => format!("{value:?}"),
        (_, 16) => format!("0xH{bits:04X}"),
        (value, 32) if value.is_nan() => format!("0x{:016X}", (bits >> 31) << 63 | 0x7 << 60 | (bits << 33) >> 4),
        (value, _) => format!("0x{:016X}", value.to_bits()),
    }
}

/// The classes of floats that the promises of `value` rule out, as `nofpclass` names them.
fn excluded_classes(value: &Value) -> Option<String> {
    let rules_out = |promise: &Promise, bits: u64| !promise.allows(Int::new(Word::from(bits), value.width()));
    let is_excluded = |&(first, _): &(u64, u64)| value.promises.iter().any(|promise| rules_out(promise, first));
    let classes = Format::of(value.width()).classes();
    let names: Vec<&str> = classes.iter().filter(|(_, runs)| runs.iter().all(is_excluded)).map(|it| it.0).collect();
    (!names.is_empty()).then(|| names.join(" "))
}
