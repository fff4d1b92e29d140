//! A win as a rule: a variable for each input, a symbol for each use of a constant, and an unknown for each width.

use crate::discover::minimize::Win;
use crate::fragment::{Value, ValueId};
use crate::rules::{BIT, Expr, Instance, Pattern, Rule, Variable};
use crate::sample::Sampler;
use crate::term::{Int, Op};

/// How many runs of the win stand for the sites, and how many are drawn to get them.
const RUNS: usize = 200;
const MAX_TRIES: usize = 2000;
/// Nobody would write a patch for a rule with more.
pub const MAX_OPERATORS: usize = 7;

/// An instruction and the position of one of its operands.
pub type Operand = (ValueId, usize);

/// What a rule keeps of its win because it could not be made general.
#[derive(Clone, Debug, Default)]
pub struct Fixed {
    pub widths: bool,
    pub all_constants: bool,
    pub constants: Vec<Operand>,
}

/// A constant of the right side, which must be written in terms of the left side.
#[derive(Clone, Copy, PartialEq)]
pub struct Hole {
    pub value: Int,
    pub width: usize,
    /// Whether it is a number of bits to shift by.
    pub is_count: bool,
}

pub struct Sketch<'a> {
    pub win: &'a Win,
    pub fixed: Fixed,
    /// Its right side is still the left one.
    pub rule: Rule,
    /// The win's number for each width of the rule.
    pub widths: Vec<u32>,
    /// The term of each input and instruction of the left side.
    pub terms: Vec<(ValueId, Pattern)>,
    /// For each variable, the value that it stands for and where that is used.
    pub origins: Vec<(ValueId, Operand)>,
    pub holes: Vec<Hole>,
    /// Runs of the win in which its facts hold and its root is not poison.
    pub own: Vec<Instance>,
}

/// The constant as a rule's number, if it fits one.
pub fn literal(value: Int, width: usize) -> Option<Pattern> {
    let number = value.extended().as_limbs()[0] as i64;
    (Int::small(number, value.width) == value).then(|| Pattern::leaf(Expr::Number(number), width))
}

/// Whether a number means the same at every width.
pub fn is_plain(value: Int) -> bool {
    (-1..=1).any(|number| value == Int::small(number, value.width))
}

fn is_count(op: Op, position: usize) -> bool {
    (op.is_shift() && position == 1) || (matches!(op, Op::Fshl | Op::Fshr) && position == 2)
}

/// Whether the constant belongs to an idiom that a person would not generalize: `not`, a negation, a test for zero
/// or of the sign, or a truth value.
fn is_idiom(op: Op, constant: Int) -> bool {
    let is = |number| constant == Int::small(number, constant.width);
    constant.width == 1 || is(0) || (is(-1) && matches!(op, Op::Xor | Op::Slt))
}

impl<'a> Sketch<'a> {
    /// `None` if a side has something that no such rule can say.
    pub fn new(win: &'a Win, fixed: Fixed) -> Option<Sketch<'a>> {
        let (fragment, root) = (&win.fragment, &win.fragment.roots[0]);
        let (left, right) = (fragment.cone([root.value]), win.rewrite.cone(fragment, &win.rewrite.results));
        let mut widths: Vec<u32> = left.iter().map(|id| fragment[id].width()).chain([1]).collect();
        widths.extend(right.iter().filter(|_| fixed.widths).map(|&id| win.rewrite.get(fragment, id).width()));
        widths.sort();
        widths.dedup();
        let rule_widths = widths.iter().map(|&width| (width == 1 || fixed.widths).then_some(width)).collect();
        let nothing = Pattern::leaf(Expr::Number(0), BIT);
        let rule = Rule::built(nothing.clone(), nothing, Vec::new(), rule_widths);
        let (terms, origins, holes, own) = Default::default();
        let mut sketch = Sketch { win, fixed, rule, widths, terms, origins, holes, own };
        if left.iter().filter(|&id| fragment[id].inst().is_some()).count() > MAX_OPERATORS {
            return None;
        }
        let left = sketch.read_left(root.value, (root.value, 0))?;
        sketch.rule = Rule::built(left.clone(), left, sketch.rule.variables, sketch.rule.widths);
        let mut holes = Vec::new();
        sketch.read_right(win.rewrite.results[0], false, &mut |hole| {
            if !holes.contains(&hole) {
                holes.push(hole);
            }
            Pattern::leaf(Expr::Number(0), hole.width)
        })?;
        let mut sampler = Sampler::new(fragment);
        let runs = (0..MAX_TRIES).map(|_| sampler.steered().1);
        let runs = runs.filter(|run| run.get(root.value).is_some() && run.reaches(fragment, root)).take(RUNS);
        let values = |run: crate::sample::Run| sketch.origins.iter().map(|origin| run.total(origin.0)).collect();
        let own: Vec<Instance> =
            runs.map(|run| Instance { widths: sketch.widths.clone(), values: values(run) }).collect();
        (!own.is_empty()).then_some(Sketch { holes, own, ..sketch })
    }

    fn width_of(&self, value: &Value) -> Option<usize> {
        self.widths.iter().position(|&width| width == value.width())
    }

    fn known(&self, id: ValueId) -> Option<Pattern> {
        self.terms.iter().find(|known| known.0 == id).map(|known| known.1.clone())
    }

    /// Two uses of one number get two symbols, since they may be equal by chance.
    fn read_left(&mut self, id: ValueId, place: Operand) -> Option<Pattern> {
        let (fragment, value) = (&self.win.fragment, &self.win.fragment[id]);
        let width = self.width_of(value)?;
        let term = match (self.known(id), value.inst(), value.splat()) {
            (Some(known), ..) => return Some(known),
            (_, Some(inst), _) if inst.op != Op::Freeze => {
                let args = inst.args.iter().enumerate().map(|(at, &arg)| self.read_left(arg, (id, at)));
                Pattern::operation(inst.op, width, args.collect::<Option<_>>()?)
            }
            (_, _, Some(number)) => {
                let is_fixed = self.fixed.all_constants || self.fixed.constants.contains(&place);
                let stays = is_fixed || is_idiom(fragment[place.0].op()?, number);
                return if stays { literal(number, width) } else { self.add_variable(id, place, width, true) };
            }
            _ if value.is_input() => self.add_variable(id, place, width, false)?,
            _ => return None,
        };
        self.terms.push((id, term.clone()));
        Some(term)
    }

    fn add_variable(&mut self, id: ValueId, place: Operand, width: usize, constant: bool) -> Option<Pattern> {
        let earlier = self.rule.variables.iter().filter(|variable| variable.constant == constant).count();
        let letter = if constant { ('A'..='Z').nth(earlier) } else { "xyzabcdefg".chars().nth(earlier) }?;
        self.rule.variables.push(Variable { name: format!("?{letter}"), width, constant });
        self.origins.push((id, place));
        Some(self.rule.variable(self.origins.len() - 1))
    }

    fn read_right(&self, id: ValueId, is_amount: bool, fill: &mut dyn FnMut(Hole) -> Pattern) -> Option<Pattern> {
        let value = self.win.rewrite.get(&self.win.fragment, id);
        let width = self.width_of(value)?;
        match (self.known(id), value.inst()) {
            (Some(known), _) => Some(known),
            (_, Some(inst)) if inst.op != Op::Freeze => {
                let args =
                    inst.args.iter().enumerate().map(|(at, &arg)| self.read_right(arg, is_count(inst.op, at), fill));
                Some(Pattern::operation(inst.op, width, args.collect::<Option<_>>()?))
            }
            _ => Some(fill(Hole { value: value.splat()?, width, is_count: is_amount })),
        }
    }

    /// The rule, still without conditions, with a formula for each hole.
    pub fn with_right_side(&self, formulas: &[&Pattern]) -> Option<Rule> {
        let mut fill =
            |hole| formulas[self.holes.iter().position(|known| *known == hole).expect("a known hole")].clone();
        let right = self.read_right(self.win.rewrite.results[0], false, &mut fill)?;
        Some(Rule::built(self.rule.left.clone(), right, self.rule.variables.clone(), self.rule.widths.clone()))
    }

    /// Whether the variable is a number of bits to shift by.
    pub fn is_count(&self, variable: usize) -> bool {
        let (user, position) = self.origins[variable].1;
        self.win.fragment[user].op().is_some_and(|op| is_count(op, position))
    }

    /// Whether the variable is added to or taken from something that then serves as a number of bits to shift by.
    pub fn is_offset(&self, variable: usize) -> bool {
        fn adds(term: &Pattern, part: &Pattern) -> bool {
            let is_linear = term.op().is_some_and(|op| op.is_cast() || matches!(op, Op::Add | Op::Sub));
            term == part || (is_linear && term.args.iter().any(|arg| adds(arg, part)))
        }
        let part = self.rule.variable(variable);
        self.rule.left.has(&|term| {
            let mut args = term.args.iter().enumerate();
            term.op().is_some_and(|op| args.any(|(at, arg)| is_count(op, at) && *arg != part && adds(arg, &part)))
        })
    }

    /// The win's value of a constant term.
    pub fn value(&self, term: &Pattern) -> Int {
        self.own[0].value(&self.rule, term)
    }
}
