//! Writes an instance of a fold as a function of LLVM IR, before or after the fold.

use std::collections::BTreeSet;

use crate::discover::fold::{Fold, Notation, flags_of};
use crate::rules::{BIT, Expr, Instance, Pattern, Shorthand};
use crate::term::{Flags, Int, Op, Signature, Word, sign_bit};

/// The vectors of the tests have so many lanes.
const LANES: u32 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Lanes {
    Scalar,
    Splat,
    /// A splat of so many lanes.
    Register(u32),
    /// The second lane of each constant is poison; if the fold exposes instructions, only in those.
    PartlyPoison,
    /// The second lane has the constants of this instance.
    Mixed(Vec<Int>),
}

impl Lanes {
    fn count(&self) -> u32 {
        if let Lanes::Register(count) = self { *count } else { LANES }
    }
}

/// An instance of a fold's left side in its surroundings.
#[derive(Clone)]
pub struct Program<'a> {
    pub fold: &'a Fold,
    /// The fold's own, unless this is a pattern that the fold must not match.
    pub left: Pattern,
    pub instance: Instance,
    /// Whether the constants are arguments, as a proof has them.
    pub is_symbolic: bool,
    pub lanes: Lanes,
    pub flags: Vec<(Pattern, Flags)>,
    /// The instruction whose operands change places.
    pub commuted: Option<Pattern>,
    /// The instructions that a call uses as well.
    pub used: Vec<Pattern>,
    /// The conditions that attributes or assumptions state.
    pub facts: Vec<Pattern>,
    pub noundef: Vec<usize>,
    /// The inputs that are the constant `poison`.
    pub poison: Vec<usize>,
}

struct Writer<'a> {
    program: &'a Program<'a>,
    names: Vec<(&'a Pattern, String)>,
    /// The terms that have a line, each with its name.
    written: Vec<(Pattern, String)>,
    flags: Vec<(Pattern, Flags)>,
    lines: Vec<String>,
    /// The last number given to a value without a name.
    temporaries: usize,
}

impl<'a> Program<'a> {
    /// The instance with just what the fold requires.
    pub fn new(fold: &'a Fold, instance: Instance, is_symbolic: bool) -> Program<'a> {
        let rule = &fold.rule;
        let is_open = |it: &&Pattern| !it.is_closed() && (is_symbolic || !rule.is_constant(it));
        Program {
            fold,
            left: rule.left.clone(),
            instance,
            is_symbolic,
            lanes: Lanes::Scalar,
            flags: fold.required_flags(),
            commuted: None,
            used: Vec::new(),
            facts: fold.stated_conditions().filter(is_open).cloned().collect(),
            noundef: rule.inputs().filter(|&index| fold.needs_noundef(index)).collect(),
            poison: Vec::new(),
        }
    }

    /// The same surroundings for another left side. Flags that no longer fit their instruction go.
    pub fn changed(&self, change: &dyn Fn(&Pattern) -> Pattern) -> Program<'a> {
        let flags = self.flags.iter().map(|(term, flag)| (change(term), *flag));
        Program {
            left: change(&self.left),
            flags: flags.filter(|(term, flag)| term.promise(*flag).is_some()).collect(),
            used: self.used.iter().map(change).collect(),
            facts: self.facts.iter().map(change).collect(),
            ..self.clone()
        }
    }

    fn type_of(&self, width: usize) -> String {
        let width = self.instance.widths[width];
        if self.lanes == Lanes::Scalar { format!("i{width}") } else { format!("<{} x i{width}>", self.lanes.count()) }
    }

    /// The type as the name of an intrinsic has it.
    fn suffix(&self, width: usize) -> String {
        let width = self.instance.widths[width];
        if self.lanes == Lanes::Scalar { format!("i{width}") } else { format!("v{}i{width}", self.lanes.count()) }
    }

    fn use_function(&self, width: usize) -> String {
        format!("@use.{}", self.suffix(width))
    }

    pub fn declarations(&self) -> BTreeSet<String> {
        self.used
            .iter()
            .map(|it| format!("declare void {}({})\n", self.use_function(it.width), self.type_of(it.width)))
            .collect()
    }

    /// The variable that a condition confines to a range, and the ends of that range as an attribute has them.
    fn range(&self, condition: &Pattern) -> Option<(usize, Word, Word)> {
        let rule = &self.fold.rule;
        let at = condition.args.iter().position(|arg| !rule.is_constant(arg))?;
        let Expr::Variable(index) = condition.args[at].expr else { return None };
        let least = sign_bit(self.instance.widths[condition.args[at].width]);
        let (low, end) = match (&condition.expr, condition.args.get(1 - at)) {
            (&Expr::Fits { signed, bits }, _) => {
                let half = sign_bit(self.instance.widths[bits]);
                if signed { (half.wrapping_neg(), half) } else { (Word::ZERO, half << 1) }
            }
            (&Expr::Op { op, .. }, Some(limit)) if rule.is_constant(limit) => {
                let limit = self.instance.value(rule, limit).word;
                let (next, start) =
                    (limit.wrapping_add(Word::ONE), if matches!(op, Op::Slt | Op::Sle) { least } else { Word::ZERO });
                match (op, at) {
                    (Op::Ne, _) => (next, limit),
                    (Op::Ult | Op::Slt, 0) => (start, limit),
                    (Op::Ule | Op::Sle, 0) => (start, next),
                    (Op::Ult | Op::Slt, _) => (next, start),
                    (Op::Ule | Op::Sle, _) => (limit, start),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some((index, low, end))
    }

    /// The parameters, and the facts that their attributes do not state. An attribute is the better way for a test,
    /// because an assumption would also rule out poison.
    fn parameters(&self) -> (Vec<String>, Vec<&Pattern>) {
        let (rule, mut facts, mut parameters) = (&self.fold.rule, Vec::from_iter(&self.facts), Vec::new());
        let constants = (0..rule.variables.len()).filter(|&index| self.is_symbolic && rule.variables[index].constant);
        for index in rule.inputs().chain(constants).filter(|index| !self.poison.contains(index)) {
            let variable = &rule.variables[index];
            let mut text = self.type_of(variable.width);
            text += if variable.constant || self.noundef.contains(&index) { " noundef" } else { "" };
            let mut range = None;
            facts.retain(|fact| {
                let own = self.range(fact).filter(|own| own.0 == index && !self.is_symbolic);
                // A lower bound ends where an upper bound starts, and the two make one range.
                let joined = own.and_then(|(_, low, end)| match range {
                    None => Some((low, end)),
                    Some((first, last)) if last == low => Some((first, end)),
                    Some((first, last)) => (first == end).then_some((low, last)),
                });
                range = joined.or(range);
                joined.is_none()
            });
            if let Some((low, end)) = range {
                let [low, end] = [low, end].map(|word| Int::new(word, self.instance.widths[variable.width]));
                text += &if low == end { String::new() } else { format!(" range(i{} {low}, {end})", low.width) };
            }
            parameters.push(format!("{text} {}", self.variable(index)));
        }
        (parameters, facts)
    }

    fn variable(&self, index: usize) -> String {
        let name = Notation { fold: self.fold }.variable(index);
        format!("%{}", if self.fold.rule.variables[index].constant { name } else { name.to_lowercase() })
    }

    /// `None` if a vector would need an assumption, which takes only a scalar.
    pub fn function(&self, name: &str, is_folded: bool) -> Option<String> {
        let (fold, rule) = (self.fold, &self.fold.rule);
        let inner: Vec<&Pattern> =
            rule.instructions(&self.left).into_iter().filter(|term| **term != self.left).collect();
        let (names, mut flags) = (Notation { fold }.instruction_names(&inner), self.flags.clone());
        if is_folded {
            flags.retain(|(term, _)| !rule.exposed().contains(&term));
            flags.extend(fold.flags_after(&self.flags));
        }
        let mut writer = Writer { program: self, names, written: Vec::new(), flags, lines: Vec::new(), temporaries: 0 };
        let (parameters, facts) = self.parameters();
        // The target of a proof may rely on the source's assumptions without repeating them.
        for (number, fact) in (1..).zip(facts).filter(|_| !(is_folded && self.is_symbolic)) {
            if self.lanes != Lanes::Scalar {
                return None;
            }
            let holds = writer.value(fact, Some(format!("%precond{number}")));
            writer.lines.push(format!("call void @llvm.assume(i1 {holds})"));
        }
        let result = if is_folded { &rule.right } else { &self.left };
        for term in inner.iter().filter(|term| {
            self.used.contains(term) || [result].into_iter().chain(&self.used).any(|it| it.count(term) > 0)
        }) {
            let value = writer.typed(term);
            writer.lines.extend(
                self.used.contains(term).then(|| format!("call void {}({value})", self.use_function(term.width))),
            );
        }
        let (returned, ty) = (writer.value(result, Some("%r".into())), self.type_of(result.width));
        let body: String = writer.lines.iter().map(|line| format!("  {line}\n")).collect();
        Some(format!("define {ty} @{name}({}) {{\n{body}  ret {ty} {returned}\n}}\n", parameters.join(", ")))
    }
}

impl Writer<'_> {
    fn constant(&self, term: &Pattern, may_be_poison: bool) -> String {
        let Program { instance, lanes, fold, .. } = self.program;
        let first = instance.value(&fold.rule, term);
        let second = match lanes {
            Lanes::Scalar => return first.to_string(),
            Lanes::PartlyPoison if may_be_poison => "poison".into(),
            Lanes::Mixed(values) => {
                Instance { values: values.clone(), ..instance.clone() }.value(&fold.rule, term).to_string()
            }
            _ => first.to_string(),
        };
        match second == first.to_string() {
            true if first.word == Word::ZERO => "zeroinitializer".into(),
            true => format!("splat (i{} {first})", first.width),
            false => format!("<i{0} {first}, i{0} {second}>", first.width),
        }
    }

    fn typed(&mut self, term: &Pattern) -> String {
        format!("{} {}", self.program.type_of(term.width), self.value(term, None))
    }

    fn define(&mut self, name: Option<String>, code: String) -> String {
        self.temporaries += usize::from(name.is_none());
        let name = name.unwrap_or_else(|| format!("%{}", self.temporaries));
        self.lines.push(format!("{name} = {code}"));
        name
    }

    /// The operand for `term`, after writing the lines that it needs. `name` is for a value that has none yet.
    fn value(&mut self, term: &Pattern, name: Option<String>) -> String {
        let (program, widths) = (self.program, &self.program.instance.widths);
        if term.is_closed() || (program.fold.rule.is_constant(term) && !program.is_symbolic) {
            return self.constant(term, false);
        } else if let Some((_, known)) = self.written.iter().find(|known| known.0 == *term) {
            return known.clone();
        }
        let name = self.names.iter().find(|known| known.0 == term).map(|known| format!("%{}", known.1)).or(name);
        let ty = program.type_of(term.width);
        let code = match (&term.expr, term.shorthand()) {
            (&Expr::Variable(index), _) if program.poison.contains(&index) => return "poison".into(),
            (&Expr::Variable(index), _) => return program.variable(index),
            (&Expr::Fits { signed, bits }, _) => {
                let low = Pattern::operation(Op::Trunc, bits, term.args.clone());
                let back = Pattern::operation(if signed { Op::SExt } else { Op::ZExt }, term.args[0].width, vec![low]);
                // Without the names and flags of the pattern, whose poison would be part of the assumption.
                let (source, wide) = (self.typed(&term.args[0]), program.type_of(back.width));
                let low = self.define(None, format!("trunc {source} to {}", program.type_of(bits)));
                let back = self.define(
                    None,
                    format!("{} {} {low} to {wide}", back.op().map_or("", Op::name), program.type_of(bits)),
                );
                format!("icmp eq {source}, {back}")
            }
            (_, Some((Shorthand::PowerOfTwo, args))) => {
                let bits = Pattern::operation(Op::Ctpop, args[0].width, vec![args[0].clone()]);
                return self.value(&bits.with(Op::Eq, &bits.like(1)), name);
            }
            (&Expr::Op { op, .. }, _) if op.is_cast() && widths[term.width] == widths[term.args[0].width] => {
                return self.value(&term.args[0], name);
            }
            (&Expr::Op { op, .. }, _) => self.operation(op, term, &ty),
            _ => unreachable!("discovery builds no other terms"),
        };
        let name = self.define(name, code);
        self.written.push((term.clone(), name.clone()));
        name
    }

    fn operation(&mut self, op: Op, term: &Pattern, ty: &str) -> String {
        let (program, flags) = (self.program, flags_of(&self.flags, term));
        let (is_commuted, exposed) = (program.commuted.as_ref() == Some(term), program.fold.rule.exposed());
        let has_number = |it: &&Pattern| it.args.iter().any(|arg| program.fold.rule.is_constant(arg));
        let may_be_poison =
            program.left.count(term) > 0 && (exposed.contains(&term) || !exposed.iter().any(has_number));
        let comparison = Notation { fold: program.fold }.comparison(term, is_commuted);
        let mut args: Vec<&Pattern> =
            comparison.as_ref().map_or_else(|| term.args.iter().collect(), |test| test.operands.into());
        if is_commuted && comparison.is_none() {
            args.swap(0, 1);
        }
        let is_number = |arg: &Pattern| program.fold.rule.is_constant(arg) && !program.is_symbolic && arg.width != BIT;
        let values: Vec<String> = args
            .iter()
            .map(|arg| if is_number(arg) { self.constant(arg, may_be_poison) } else { self.value(arg, None) })
            .collect();
        let mut typed: Vec<String> =
            args.iter().zip(&values).map(|(arg, value)| format!("{} {value}", program.type_of(arg.width))).collect();
        let suffix = program.suffix(args[0].width);
        match (op, comparison) {
            (_, Some(test)) => format!("icmp{flags} {} {}, {}", test.predicate, typed[0], values[1]),
            _ if op.is_cast() => format!("{}{flags} {} to {ty}", op.name(), typed[0]),
            _ if op.neutral().is_some() || op.is_division() => {
                format!("{}{flags} {}, {}", op.name(), typed[0], values[1])
            }
            (Op::Select, _) => format!("select {}", typed.join(", ")),
            _ if op.is_overflow() => {
                let (pair, callee) =
                    (format!("{{ {}, {ty} }}", program.type_of(args[0].width)), op.name().replace('.', ".with."));
                let both = self.define(None, format!("call {pair} @llvm.{callee}.{suffix}({})", typed.join(", ")));
                format!("extractvalue {pair} {both}, 1")
            }
            _ => {
                typed.extend(
                    (op.allowed_flags() == Flags::EDGE_IS_POISON).then(|| format!("i1 {}", flags != Flags::NONE)),
                );
                let result = if op.signature() == Signature::ThreeWay {
                    program.suffix(term.width) + "."
                } else {
                    String::new()
                };
                format!("call {ty} @llvm.{}.{result}{suffix}({})", op.name(), typed.join(", "))
            }
        }
    }
}
