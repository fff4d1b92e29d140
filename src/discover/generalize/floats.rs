//! Turns a win with floats into a proved rule.
//!
//! Rounding makes such a win depend on its very numbers, so the rule keeps the constants and the widths of integers.
//! Its formats become unknowns if the win and the rule are proved in every format.

use anyhow::Result;
use regex::{Captures, Regex};

use crate::discover::Store;
use crate::discover::minimize::Win;
use crate::fragment::{Def, Lane, Value, ValueId};
use crate::optimize::Optimizer;
use crate::rules::{Rule, condition_for, prove_rule};
use crate::term::{Flags, Format, LaneCount, MAX_CONVERTED_WIDTH, Op, Type, Word};

/// The names of a rule's inputs. Nobody would write a patch for a rule with more.
const INPUTS: [&str; 5] = ["x", "y", "z", "a", "b"];
const FORMATS: [&str; 2] = ["?f", "?g"];

pub struct FloatFold {
    pub rule: Rule,
    /// The win on scalars, and then the same in each other choice of formats that the rule admits. All are proved.
    pub instances: Vec<Win>,
}

/// The number in a constant float.
pub fn float_value(value: &Value) -> Option<f64> {
    let bits = value.splat().filter(|_| value.ty.is_float())?;
    Some(Format::of(bits.width).value(bits.word.to()))
}

/// A constant as a rule has it.
pub fn constant_text(value: &Value) -> String {
    match float_value(value).map(|number| format!("{number:?}")) {
        Some(text) if text.contains('.') => text,
        Some(text) => text.replace('e', ".0e"),
        None => value.filled(0).to_string(),
    }
}

impl Win {
    pub fn value(&self, id: ValueId) -> &Value {
        self.rewrite.get(&self.fragment, id)
    }

    /// The root and all that it is computed from, operands first.
    pub fn left(&self) -> Vec<ValueId> {
        self.rewrite.cone(&self.fragment, &[self.root()])
    }

    /// The same for the new code.
    pub fn right(&self) -> Vec<ValueId> {
        self.rewrite.cone(&self.fragment, &self.rewrite.results)
    }

    pub fn input_name(&self, id: ValueId) -> &'static str {
        INPUTS[self.fragment.values[..id.index()].iter().filter(|it| it.is_input()).count()]
    }

    /// The widths of its floats, the narrowest first.
    pub fn formats(&self) -> Vec<u32> {
        let values = self.rewrite.joined(&self.fragment);
        Format::WIDTHS.into_iter().filter(|&it| values.iter().any(|v| v.ty.is_float() && v.width() == it)).collect()
    }

    pub fn with_lanes(&self, lanes: LaneCount) -> Win {
        let mut win = self.clone();
        win.fragment.values.iter_mut().chain(&mut win.rewrite.values).for_each(|value| value.ty.lanes = lanes);
        win
    }

    /// The same code with `new` for its formats. `None` if that would round a constant.
    fn with_formats(&self, new: &[u32]) -> Option<Win> {
        let (mut win, old) = (self.clone(), self.formats());
        for value in win.fragment.values.iter_mut().chain(&mut win.rewrite.values).filter(|it| it.ty.is_float()) {
            let width = new[old.iter().position(|&width| width == value.width())?];
            if let Some(number) = float_value(value) {
                let bits = Format::of(width).bits(number);
                if Format::of(width).value(bits) != number {
                    return None;
                }
                value.def = Def::Constant([Lane::Int(Word::from(bits))].into());
            }
            value.ty = Type::scalar(width).reinterpreted(true);
        }
        Some(win)
    }
}

/// Whether the win is a peephole that rests on its instructions and their flags alone, and a rule can spell it.
fn is_plain_peephole(win: &Win) -> bool {
    let is_plain = |value: &Value| {
        let is_spelled = match &value.def {
            Def::Input { .. } => true,
            Def::Constant(_) => value.splat().is_some() && !float_value(value).is_some_and(f64::is_nan),
            Def::Inst(inst) => inst.op != Op::Freeze && !inst.op.crosses_lanes(),
        };
        is_spelled && value.width() <= MAX_CONVERTED_WIDTH
    };
    let values = &win.fragment.values;
    !win.has_facts()
        && win.left().len() == values.len()
        && values.iter().filter(|it| it.is_input()).count() <= INPUTS.len()
        && values.iter().filter(|it| it.inst().is_some()).count() <= super::sketch::MAX_OPERATORS
        && values.iter().chain(&win.rewrite.values).all(is_plain)
}

/// The win in each other choice of formats, if it is proved in all of them.
fn in_other_formats(optimizer: &Optimizer, win: &Win) -> Option<Vec<Win>> {
    let [half, float, double] = Format::WIDTHS;
    // These tie the width of an integer to that of a float.
    let reads_bits = |value: &Value| matches!(value.op(), Some(Op::Bitcast | Op::IsFpClass));
    let choices = match win.formats().len() {
        _ if win.rewrite.joined(&win.fragment).iter().any(reads_bits) => return None,
        1 => [vec![half], vec![float], vec![double]],
        2 => [vec![half, float], vec![half, double], vec![float, double]],
        _ => return None,
    };
    let others = choices.iter().filter(|&choice| *choice != win.formats());
    let others: Vec<Win> = others.map(|choice| win.with_formats(choice)).collect::<Option<_>>()?;
    others.iter().all(|other| other.is_proved(optimizer)).then_some(others)
}

struct Speller<'a> {
    win: &'a Win,
    /// How to write each format that is an unknown.
    unknowns: Vec<(u32, String)>,
}

impl<'a> Speller<'a> {
    /// A format is named by a cast that yields it, or else after an input that has it.
    fn for_all_formats(win: &'a Win) -> Option<Speller<'a>> {
        let name = |(width, letter): (u32, &str)| {
            let members = || win.left().into_iter().filter(|&id| win.value(id).ty.is_float());
            let members = || members().filter(|&id| win.value(id).width() == width);
            if members().any(|id| win.value(id).op().is_some_and(Op::names_width)) {
                return Some((width, letter.into()));
            }
            let input = members().find(|&id| win.value(id).is_input())?;
            Some((width, format!("(width ?{})", win.input_name(input))))
        };
        Some(Speller { win, unknowns: win.formats().into_iter().zip(FORMATS).map(name).collect::<Option<_>>()? })
    }

    fn width(&self, id: ValueId) -> String {
        let ty = self.win.value(id).ty;
        let unknown = self.unknowns.iter().find(|known| ty.is_float() && known.0 == ty.width());
        unknown.map_or_else(|| ty.width().to_string(), |known| known.1.clone())
    }

    fn term(&self, id: ValueId) -> String {
        let value = self.win.value(id);
        match &value.def {
            Def::Input { .. } => format!("?{}", self.win.input_name(id)),
            Def::Constant(_) => constant_text(value),
            Def::Inst(inst) => {
                let width = inst.op.names_width().then(|| self.width(id));
                let args = Vec::from_iter(width.into_iter().chain(inst.args.iter().map(|&arg| self.term(arg))));
                format!("({} {})", inst.op.name(), args.join(" "))
            }
        }
    }

    /// What the flags of an instruction promise. A fast-math flag speaks of its result and of its operands.
    fn promises(&self, id: ValueId) -> Vec<String> {
        let (Some(inst), mut all) = (self.win.value(id).inst(), Vec::new()) else { return Vec::new() };
        let parameter = Regex::new(r"\?[xyw]").expect("a valid pattern");
        for flag in inst.flags.each() {
            let Some(template) = condition_for(inst.op, flag.to_string().trim()) else { continue };
            let operands = if flag == Flags::NSZ || inst.op == Op::Select { &[] } else { &inst.args[..] };
            let is_open = |it: &ValueId| self.win.value(*it).ty.is_float() && !self.win.value(*it).is_constant();
            let subjects = match Flags::FAST_MATH.contains(flag) {
                true => operands.iter().copied().chain([id]).filter(is_open).collect(),
                false => vec![inst.args[0]],
            };
            for subject in subjects {
                let fill = |found: &Captures| match &found[0] {
                    "?x" => self.term(subject),
                    "?y" => self.term(inst.args[1]),
                    _ => self.width(id),
                };
                all.push(parameter.replace_all(&template, fill).into_owned());
            }
        }
        all
    }

    /// That a conversion to an integer is in range, and so not poison.
    fn in_range(&self, id: ValueId) -> Option<String> {
        let inst = self.win.value(id).inst()?;
        let kind = match inst.op {
            Op::FPToSI => "signed",
            Op::FPToUI => "unsigned",
            _ => return None,
        };
        Some(format!("(converts-{kind} {} {})", self.term(inst.args[0]), self.width(id)))
    }

    /// The rule with these conditions, and with those widths of its inputs that the reader does not infer.
    fn rule(&self, conditions: &[String]) -> Option<Rule> {
        let win = self.win;
        let sides = format!("{} => {}", self.term(win.root()), self.term(win.rewrite.results[0]));
        let read = |widths: &[String]| {
            let all = [widths, conditions].concat();
            Rule::parse(&format!("(r {sides}{}{})", if all.is_empty() { "" } else { " if " }, all.join(" ")))
        };
        let inputs = win.left().into_iter().filter(|&id| win.value(id).is_input());
        let mut widths: Vec<String> =
            inputs.map(|id| format!("(= (width {}) {})", self.term(id), self.width(id))).collect();
        let full = read(&widths)?;
        for at in (0..widths.len()).rev() {
            let omitted = widths.remove(at);
            if !read(&widths).is_some_and(|it| (&it.left, &it.widths) == (&full.left, &full.widths)) {
                widths.insert(at, omitted);
            }
        }
        read(&widths).filter(|rule| rule.left != rule.right)
    }

    /// The first that `uncast prove` accepts at all its widths: the rule under what the flags promise, or under
    /// conversions that are in range as well.
    fn proved_rule(&self, store: &Store) -> Result<Option<Rule>> {
        let (left, mut promised) = (self.win.left(), Vec::new());
        for promise in left.iter().flat_map(|&id| self.promises(id)) {
            if !promised.contains(&promise) {
                promised.push(promise);
            }
        }
        let in_range = promised.iter().cloned().chain(left.iter().filter_map(|&id| self.in_range(id))).collect();
        let mut choices = vec![promised, in_range];
        choices.dedup();
        for rule in choices.iter().filter_map(|conditions| self.rule(conditions)) {
            let is_proved = || prove_rule(&rule, false).is_ok_and(|it| it.is_complete(&rule));
            if store.remember("float-rule", &rule.text, || Ok(is_proved()))? {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }
}

impl FloatFold {
    /// `None` if the win has no float, or if no rule for it is proved.
    pub fn of(win: &Win, optimizer: &Optimizer, store: &Store) -> Result<Option<FloatFold>> {
        if win.formats().is_empty() || !is_plain_peephole(win) {
            return Ok(None);
        }
        let own = win.with_lanes(LaneCount::Scalar);
        if let Some(speller) = Speller::for_all_formats(&own)
            && let Some(others) = store.remember("formats", &own, || Ok(in_other_formats(optimizer, &own)))?
            && let Some(rule) = speller.proved_rule(store)?
        {
            return Ok(Some(FloatFold { rule, instances: [vec![own], others].concat() }));
        }
        let rule = Speller { win: &own, unknowns: Vec::new() }.proved_rule(store)?;
        Ok(rule.map(|rule| FloatFold { rule, instances: vec![own] }))
    }

    pub fn win(&self) -> &Win {
        &self.instances[0]
    }

    pub fn is_for_all_formats(&self) -> bool {
        self.instances.len() > 1
    }
}
