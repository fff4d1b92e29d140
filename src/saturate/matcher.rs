//! Finds where the left sides of rules match.
//!
//! egg's own matcher knows no widths and no commutativity, and tries every rule on every class. This one
//! indexes rules by operator, and passes over matches in which nothing is new.

use egg::Id;
use smallvec::SmallVec;

use super::Node;
use crate::rules::{Expr, Pattern, Rule};
use crate::term::{Int, Op};

/// Stands beside the operators in a set of what a class holds.
pub(super) const CONSTANT: u64 = 1 << 63;

pub(super) fn bit(op: Op) -> u64 {
    1 << op as u32
}

/// A class as the matcher sees it.
#[derive(Clone, Copy, Default)]
pub(super) struct Class<'a> {
    /// Empty for a constant. With each node, whether it is new to the class.
    pub nodes: &'a [(Node, bool)],
    pub holds: u64,
    pub width: u32,
    pub splat: Option<&'a Int>,
    pub has_new_facts: bool,
}

/// What a term matched: a class, or the neutral operand of an optional operator that was absent there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Slot {
    pub class: Id,
    pub neutral: Option<i8>,
}

enum Step {
    /// Puts the operands of each such node of the class in `from` into the slots from `to` on.
    Node {
        from: usize,
        op: Op,
        optional: bool,
        to: usize,
    },
    Same(usize, usize),
    Constant(usize),
    Number(usize, i64),
}

pub(super) struct Compiled {
    pub rule: Rule,
    pub index: usize,
    /// Whether the right side is the smaller.
    pub shrinks: bool,
    /// What the class of each operand of the root must hold.
    needs: [u64; 3],
    steps: Vec<Step>,
    /// The width of each slot, as an index into the rule's.
    slot_widths: Vec<usize>,
    /// The slot of each variable.
    pub variables: Vec<usize>,
    /// Slots that must equal a term of the widths.
    pub closed: Vec<(usize, Pattern)>,
}

/// Rules, ready to match.
pub struct Matcher {
    by_op: Vec<Vec<Compiled>>,
}

fn size(pattern: &Pattern) -> usize {
    let own = !pattern.args.is_empty() && !matches!(pattern.expr, Expr::Op { optional: true, .. });
    usize::from(own) + pattern.args.iter().map(size).sum::<usize>()
}

impl Compiled {
    fn new(index: usize, rule: &Rule) -> Compiled {
        let need = |arg: &Pattern| match arg.expr {
            _ if arg.is_closed() => CONSTANT,
            Expr::Variable(variable) if rule.variables[variable].constant => CONSTANT,
            Expr::Op { op, optional: false } => bit(op),
            _ => 0,
        };
        let mut compiled = Compiled {
            rule: rule.clone(),
            index,
            shrinks: size(&rule.right) < size(&rule.left),
            needs: std::array::from_fn(|at| rule.left.args.get(at).map_or(0, need)),
            steps: Vec::new(),
            slot_widths: vec![rule.left.width],
            variables: vec![0; rule.variables.len()],
            closed: Vec::new(),
        };
        compiled.operands(&rule.left);
        compiled
    }

    /// The cheap checks on all operands come before the descent into any.
    fn operands(&mut self, pattern: &Pattern) {
        let first = self.slot_widths.len();
        self.slot_widths.extend(pattern.args.iter().map(|arg| arg.width));
        for (slot, arg) in (first..).zip(&pattern.args) {
            match arg.expr {
                Expr::Number(number) => self.steps.push(Step::Number(slot, number)),
                Expr::Variable(variable) if self.variables[variable] != 0 => {
                    self.steps.push(Step::Same(slot, self.variables[variable]));
                }
                Expr::Variable(variable) => {
                    self.variables[variable] = slot;
                    self.steps.extend(self.rule.variables[variable].constant.then_some(Step::Constant(slot)));
                }
                _ if arg.is_closed() => {
                    self.steps.push(Step::Constant(slot));
                    self.closed.push((slot, arg.clone()));
                }
                _ => {}
            }
        }
        for (from, arg) in (first..).zip(&pattern.args).filter(|(_, arg)| !arg.is_closed()) {
            if let Expr::Op { op, optional } = arg.expr {
                self.steps.push(Step::Node { from, op, optional, to: self.slot_widths.len() });
                self.operands(arg);
            }
        }
    }
}

impl Matcher {
    pub fn new(rules: &[Rule]) -> Matcher {
        let mut matcher = Matcher { by_op: Op::ALL.iter().map(|_| Vec::new()).collect() };
        rules.iter().enumerate().for_each(|(index, rule)| matcher.add(index, rule));
        matcher
    }

    pub fn add(&mut self, index: usize, rule: &Rule) {
        if let Expr::Op { op, .. } = rule.left.expr {
            self.by_op[op as usize].push(Compiled::new(index, rule));
        }
    }

    /// Calls `found` with the slots and widths of each match that has something new in it, until it says to stop.
    pub(super) fn search<'m>(&'m self, classes: &[Class], found: impl FnMut(&'m Compiled, &[Slot], &[u32]) -> bool) {
        let mut search = Search { classes, slots: [Slot::default(); crate::rules::MAX_TERMS], found, stopped: false };
        for (index, class) in classes.iter().enumerate() {
            search.slots[0].class = Id::from(index);
            for &(node, is_new) in class.nodes {
                let Some(op) = node.op() else { continue };
                for node in [Some(node), node.commuted()].into_iter().flatten() {
                    let holds = |at: usize| node.args().get(at).map_or(0, |&arg| classes[usize::from(arg)].holds);
                    let (lacks, is_new) = ([0, 1, 2].map(|at| !holds(at)), search.load(1, &node) || is_new);
                    for rule in &self.by_op[op as usize] {
                        if (0..3).all(|at| rule.needs[at] & lacks[at] == 0) {
                            search.run(rule, 0, is_new);
                        }
                    }
                }
            }
        }
    }
}

struct Search<'a, F> {
    classes: &'a [Class<'a>],
    slots: [Slot; crate::rules::MAX_TERMS],
    found: F,
    stopped: bool,
}

impl<'a, 'm, F: FnMut(&'m Compiled, &[Slot], &[u32]) -> bool> Search<'a, F> {
    fn class(&self, slot: usize) -> &'a Class<'a> {
        &self.classes[usize::from(self.slots[slot].class)]
    }

    /// Returns whether some operand has new facts.
    fn load(&mut self, to: usize, node: &Node) -> bool {
        (to..).zip(node.args()).fold(false, |is_new, (slot, &class)| {
            self.slots[slot] = Slot { class, neutral: None };
            is_new | self.class(slot).has_new_facts
        })
    }

    fn run(&mut self, rule: &'m Compiled, from_step: usize, is_new: bool) {
        for (index, step) in rule.steps.iter().enumerate().skip(from_step) {
            let passes = match *step {
                Step::Same(a, b) => match (self.slots[a].neutral, self.slots[b].neutral) {
                    (None, None) => self.slots[a].class == self.slots[b].class,
                    (a, b) => a == b,
                },
                Step::Constant(slot) => self.slots[slot].neutral.is_some() || self.class(slot).holds & CONSTANT != 0,
                Step::Number(slot, number) => match self.slots[slot].neutral {
                    Some(neutral) => i64::from(neutral) == number,
                    None => self.class(slot).splat.is_some_and(|splat| *splat == Int::small(number, splat.width)),
                },
                Step::Node { from, op, optional, to } => {
                    return self.descend(rule, index + 1, is_new, (from, op, optional, to));
                }
            };
            if !passes {
                return;
            }
        }
        if is_new && !self.stopped {
            self.finish(rule);
        }
    }

    fn descend(
        &mut self,
        rule: &'m Compiled,
        next: usize,
        is_new: bool,
        (from, op, optional, to): (usize, Op, bool, usize),
    ) {
        let (slot, class) = (self.slots[from], self.class(from));
        if slot.neutral.is_some() || self.stopped {
            return;
        }
        if optional {
            self.slots[to] = slot;
            if let Some(neutral) = op.neutral() {
                self.slots[to + 1] = Slot { neutral: Some(neutral as i8), ..slot };
            }
            self.run(rule, next, is_new);
        }
        if class.holds & bit(op) != 0 {
            for &(node, is_new_node) in class.nodes.iter().filter(|(node, _)| node.op() == Some(op)) {
                for node in [Some(node), node.commuted()].into_iter().flatten() {
                    let has_new_facts = self.load(to, &node);
                    self.run(rule, next, is_new || is_new_node || has_new_facts);
                }
            }
        }
    }

    fn finish(&mut self, rule: &'m Compiled) {
        let mut widths: SmallVec<[u32; 8]> = rule.rule.widths.iter().map(|fixed| fixed.unwrap_or(0)).collect();
        for (slot, &index) in rule.slot_widths.iter().enumerate() {
            let width = self.class(slot).width;
            if widths[index] != 0 && widths[index] != width {
                return;
            }
            widths[index] = width;
        }
        if rule.rule.admits(&widths) {
            self.stopped = !(self.found)(rule, &self.slots[..rule.slot_widths.len()], &widths);
        }
    }
}
