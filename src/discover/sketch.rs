//! A win in the rule language: a variable for each input, a symbol for each constant, a name for each width.

use super::minimize::Win;
use crate::fragment::{Run, Sampler, Value, ValueId, ValueSet};
use crate::rules::{Instance, Pattern, Rule};
use crate::term::Op;

/// How many runs of the win stand for the sites, and how many are drawn to get them.
const RUNS: usize = 200;
const MAX_TRIES: usize = 2000;

pub struct Sketch<'a> {
    pub win: &'a Win,
    /// The fragment's values and then the rewrite's.
    pub values: Vec<Value>,
    /// What the left side holds.
    pub left: ValueSet,
    /// The inputs and constants of the left side, in the order in which it first names them.
    pub variables: Vec<(ValueId, String)>,
    /// Each width of the left side but 1, ascending, with how to spell it.
    pub widths: Vec<(u32, String)>,
    /// Runs in which the facts hold and the root is not poison.
    pub runs: Vec<Run>,
}

impl<'a> Sketch<'a> {
    /// The constants in `fixed` stay numbers. `None` if a side has something that no rule can say.
    pub fn new(win: &'a Win, fixed: ValueSet) -> Option<Sketch<'a>> {
        let (fragment, root) = (&win.fragment, &win.fragment.roots[0]);
        let (left, values) = (fragment.cone([root.value]), win.rewrite.joined(fragment));
        let is_plain =
            |value: &Value| value.op() != Some(Op::Freeze) && (!value.is_constant() || value.splat().is_some());
        let is_bound = |id: &ValueId| !values[id.index()].is_input() || left.contains(*id);
        (values.iter().all(is_plain) && win.rewrite.cone(fragment, &win.rewrite.results).iter().all(is_bound))
            .then_some(())?;
        let (mut inputs, mut constants, mut names) = ("xyzabcdefg".chars(), 'A'..='Z', "wvuts".chars());
        let name = |id: ValueId| {
            Some((id, format!("?{}", if fragment[id].is_input() { inputs.next()? } else { constants.next()? })))
        };
        let variables: Vec<_> = left
            .iter()
            .filter(|&id| fragment[id].inst().is_none() && !fixed.contains(id))
            .map(name)
            .collect::<Option<_>>()?;
        let mut widths: Vec<(u32, String)> = Vec::new();
        for id in fragment.ids().rev().filter(|&id| left.contains(id) && fragment[id].op().is_some_and(Op::names_width))
        {
            if fragment[id].width() > 1 && widths.iter().all(|known| known.0 != fragment[id].width()) {
                widths.push((fragment[id].width(), format!("?{}", names.next()?)));
            }
        }
        for (id, name) in variables.iter().filter(|(id, _)| fragment[*id].width() > 1) {
            widths.extend(
                widths
                    .iter()
                    .all(|known| known.0 != fragment[*id].width())
                    .then(|| (fragment[*id].width(), format!("(width {name})"))),
            );
        }
        widths.sort();
        let mut sampler = Sampler::new(fragment);
        let runs = (0..MAX_TRIES)
            .map(|_| sampler.steered().1)
            .filter(|run| run.get(root.value).is_some() && run.reaches(fragment, root));
        Some(Sketch { win, values, left, variables, widths, runs: runs.take(RUNS).collect() })
    }

    pub fn width(&self, width: u32) -> String {
        self.widths.iter().find(|known| known.0 == width).map_or_else(|| width.to_string(), |known| known.1.clone())
    }

    /// The term of a value. `constant` spells those that the left side lacks.
    pub fn term(&self, id: ValueId, constant: &dyn Fn(ValueId) -> Option<String>) -> Option<String> {
        let value = &self.values[id.index()];
        if let Some((_, name)) = self.variables.iter().find(|known| known.0 == id) {
            return Some(name.clone());
        }
        let Some(inst) = value.inst() else {
            return if self.left.contains(id) { self.literal(id) } else { constant(id) };
        };
        let width = inst.op.names_width().then(|| self.width(value.width()));
        let args: Option<Vec<String>> =
            width.map(Some).into_iter().chain(inst.args.iter().map(|&arg| self.term(arg, constant))).collect();
        Some(format!("({} {})", inst.op.name(), args?.join(" ")))
    }

    /// A constant as a number, if it has at most 64 bits.
    pub fn literal(&self, id: ValueId) -> Option<String> {
        Some(self.values[id.index()].splat()?.to_string())
            .filter(|text| text.parse::<i64>().is_ok() || text.parse::<bool>().is_ok())
    }

    /// The win's own runs as instances of `rule`, whose left side is this one. `None` if it does not fit them.
    pub fn instances(&self, rule: &Rule) -> Option<Vec<Instance>> {
        let mut widths: Vec<u32> = rule.widths.iter().map(|fixed| fixed.unwrap_or(0)).collect();
        let mut pending: Vec<(&Pattern, ValueId)> = vec![(&rule.left, self.win.root())];
        while let Some((pattern, id)) = pending.pop() {
            let (width, value) = (&mut widths[pattern.width], &self.values[id.index()]);
            *width = Some(value.width()).filter(|&own| *width == 0 || *width == own)?;
            pending.extend(pattern.args.iter().zip(value.operands().iter().copied()));
        }
        let id =
            |name: &str| self.variables.iter().find(|known| known.1 == name).expect("a variable of the left side").0;
        let instance = |run: &Run| Instance {
            widths: widths.clone(),
            values: rule.variables.iter().map(|variable| run.total(id(&variable.name))).collect(),
        };
        Some(self.runs.iter().map(instance).collect::<Vec<_>>())
            .filter(|instances| !instances.is_empty() && rule.admits(&widths))
    }
}
