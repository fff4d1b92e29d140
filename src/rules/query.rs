//! A rule as SMT-LIB text in which the widths are unknowns.

use super::bit_index::differ_in_some_bit;
use super::symbolic::{Masked, Symbolic, Width};
use super::{Bound, Method, Rule};
use crate::smt::{Term, abstract_arithmetic, script};
use crate::term::{Algebra, Basic, Relation};

pub(super) struct RuleQuery {
    symbolic: Symbolic,
    premises: Vec<Term>,
    sides: [Masked; 2],
    masks: Vec<Term>,
    /// The solver's name and the bits of each free width, and then of each variable.
    pub unknowns: Vec<(String, u32)>,
}

impl RuleQuery {
    /// Covers the free widths up to `cap`.
    pub fn new(rule: &Rule, cap: u32) -> RuleQuery {
        let cap = if rule.widths.contains(&None) { cap } else { 1 };
        let mut m =
            Symbolic::new(rule.widths.iter().flatten().fold(cap, |cap, &fixed| cap.max(fixed)).next_multiple_of(8));
        let (mut premises, mut unknowns, mut widths) = (Vec::new(), Vec::new(), Vec::new());
        for (index, fixed) in rule.widths.iter().enumerate() {
            widths.push(fixed.map(|width| m.fixed(width)).unwrap_or_else(|| {
                unknowns.push((width_name(index), Symbolic::WIDTH_BITS));
                let width = m.dag.variable(&width_name(index), Symbolic::WIDTH_BITS);
                let [zero, end] = [0, cap + 1].map(|number| m.dag.count(number, Symbolic::WIDTH_BITS));
                premises.extend([m.dag.relate(Relation::Ult, zero, width), m.dag.relate(Relation::Ult, width, end)]);
                Width::Of(width)
            }));
        }
        premises.extend(rule.bounds.iter().map(|bound| holds(&mut m, bound, &widths)));
        let mut variables = Vec::new();
        for variable in &rule.variables {
            unknowns.push((variable.name.clone(), m.storage(widths[variable.width])));
            variables.push(m.variable(&variable.name, widths[variable.width]));
        }
        premises.extend(rule.conditions.iter().map(|condition| condition.value(&mut m, &widths, &variables).term));
        let sides = [&rule.left, &rule.right].map(|side| side.value(&mut m, &widths, &variables));
        let masks = widths.iter().filter(|&&width| width != Width::Bit).map(|&width| m.mask(width)).collect();
        RuleQuery { symbolic: m, premises, sides, masks, unknowns }
    }

    /// Satisfiable if the rule can ever apply.
    pub fn applies(&self) -> String {
        script(&self.symbolic.dag, &self.premises)
    }

    /// Unsatisfiable only if the rule holds. `None` if the method has nothing to offer this rule.
    pub fn differs(mut self, method: Method) -> Option<String> {
        let (dag, [left, right]) = (&mut self.symbolic.dag, self.sides.map(|side| side.term));
        let plain = [&self.premises[..], &[dag.ne(left, right)]].concat();
        let assertions = match method {
            Method::Symbolic | Method::Enumerated => plain,
            Method::Formats | Method::Lemmas | Method::Integers => return None,
            Method::BitIndex if dag.width(left) == 1 => return None,
            Method::BitIndex => differ_in_some_bit(dag, &self.premises, left, right),
            Method::Abstracted => abstract_arithmetic(dag, &plain, &self.masks)?,
        };
        let text = script(dag, &assertions);
        // An enumeration defines the widths before each copy of the text.
        let is_width = |line: &str| method == Method::Enumerated && line.starts_with("(declare-const w");
        Some(text.split_inclusive('\n').filter(|line| !is_width(line)).collect())
    }
}

fn width_name(index: usize) -> String {
    format!("w{index}")
}

/// The definitions that turn a template into the query for one combination of widths.
pub(super) fn pin(rule: &Rule, widths: &[u32]) -> String {
    let bits = Symbolic::WIDTH_BITS;
    let free = widths.iter().enumerate().filter(|&(index, _)| rule.widths[index].is_none());
    free.map(|(index, width)| format!("(define-fun {} () (_ BitVec {bits}) (_ bv{width} {bits}))\n", width_name(index)))
        .collect()
}

fn holds(m: &mut Symbolic, bound: &Bound, widths: &[Width]) -> Term {
    let mut sum = |indices: &[usize], start: i32| {
        indices.iter().fold(m.dag.small(start.into(), Symbolic::WIDTH_BITS), |sum, &index| {
            let width = m.number(widths[index]);
            m.dag.basic(Basic::Add, sum, width)
        })
    };
    match bound {
        Bound::AtMost { less, gap, more } => {
            let (less, more) = (sum(less, (*gap).max(0)), sum(more, (-gap).max(0)));
            let exceeds = m.dag.relate(Relation::Ult, more, less);
            m.dag.not(exceeds)
        }
        Bound::Float(_) => unreachable!("a rule about floats is proved format by format"),
        Bound::EvenBytes(width) => {
            let width = sum(&[*width], 0);
            let low = m.dag.resize(width, 4, false);
            m.dag.is(low, 0)
        }
    }
}
