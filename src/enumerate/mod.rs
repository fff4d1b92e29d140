//! Derives rules from a grammar, with no corpus.
//!
//! Two terms that agree on all test vectors make a candidate. It becomes a rule if the rules found so far do not
//! derive it and the solver proves it.

mod grammar;
mod lacking;

pub use lacking::lacking;

use indicatif::ProgressBar;
use rayon::prelude::*;

use self::grammar::{Expression, Grammar, Head};
use crate::compose::Builder;
use crate::fragment::{Fragment, Root, ValueId};
use crate::rules::{BIT, Bound, Expr, PROVED_WIDTH, Pattern, Rule, Variable, holds_up_to, refute};
use crate::saturate::{Graph, Limits, Matcher};
use crate::term::{Flags, Op};

/// An equality that takes more to derive is worth a rule of its own.
const LIMITS: Limits = Limits { iterations: 4, nodes: 100 };
/// Candidates are sifted in parallel, so many at a time, by the rules found before them.
const CHUNK: usize = 256;
/// A first proof up to this width weeds out accidents before a rule is used.
const SMALL_WIDTH: u32 = 6;

/// Turns terms of the grammar into those of one rule.
struct Sides<'a> {
    terms: &'a Grammar,
    /// What each variable and each width of the rule stands for in the grammar.
    variables: Vec<(Head, u32)>,
    widths: Vec<u32>,
}

/// The position of `item` in `list`, to which it is added if it is new.
fn position<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Sides<'_> {
    fn pattern(&mut self, term: &Expression) -> Pattern {
        let width = position(&mut self.widths, term.width);
        let expr = match term.head {
            Head::Number(number) => Expr::Number(number),
            Head::SignedMin => Expr::SignedMin,
            Head::Variable(_) => Expr::Variable(position(&mut self.variables, (term.head, term.width))),
            Head::Op(op) => Expr::Op { op, optional: false },
        };
        Pattern { expr, width, args: term.args.iter().map(|&arg| self.pattern(&self.terms.all[arg])).collect() }
    }
}

/// The rules that say `left` is `right`, the most general first.
fn rules_for(terms: &Grammar, left: &Expression, right: &Expression) -> Vec<Rule> {
    let mut sides = Sides { terms, variables: Vec::new(), widths: vec![1] };
    let [left, right] = [left, right].map(|side| sides.pattern(side));
    let variables = "xyzabcdefghi".chars().zip(&sides.variables).map(|(letter, &(_, width))| Variable {
        name: format!("?{letter}"),
        width: position(&mut sides.widths, width),
        constant: false,
    });
    let variables = variables.collect();
    let exact = Rule::built(left, right, variables, sides.widths.iter().map(|&it| (it == 1).then_some(1)).collect());
    // What holds for one bit may hold for any width, and what holds for the wider ones may fail for one bit.
    let (mut any_width, mut wide) = (exact.clone(), exact.clone());
    any_width.widths[BIT] = None;
    let narrowest = (1..sides.widths.len()).min_by_key(|&width| sides.widths[width]);
    wide.bounds.extend(narrowest.map(|width| Bound::AtMost { less: vec![BIT], gap: 1, more: vec![width] }));
    let inferred = [&any_width, &exact].map(Rule::with_inferred_widths);
    let mut rules: Vec<Rule> = inferred.into_iter().chain([exact, wide].map(Rule::spelled)).flatten().collect();
    rules.dedup_by(|a, b| a.text == b.text);
    rules
}

/// Both terms in one fragment, whose two roots they are.
fn fragment(terms: &Grammar, sides: [&Expression; 2]) -> Option<Fragment> {
    fn build(
        terms: &Grammar,
        term: &Expression,
        builder: &mut Builder,
        inputs: &mut Vec<(Head, u32, ValueId)>,
    ) -> Option<ValueId> {
        match term.head {
            Head::SignedMin => builder.constant(term.width, 1 << (term.width - 1)).ok(),
            Head::Number(number) => builder.constant(term.width, number.into()).ok(),
            Head::Variable(_) => {
                inputs.iter().find(|known| known.0 == term.head && known.1 == term.width).map(|known| known.2).or_else(
                    || builder.defined_input(term.width).ok().inspect(|&id| inputs.push((term.head, term.width, id))),
                )
            }
            Head::Op(op) => {
                let args: Vec<ValueId> = term
                    .args
                    .iter()
                    .map(|&arg| build(terms, &terms.all[arg], builder, inputs))
                    .collect::<Option<_>>()?;
                builder.instruction(op, Flags::NONE, term.width, &args).ok()
            }
        }
    }
    let (mut builder, mut inputs) = (Builder::default(), Vec::new());
    let [left, right] = sides.map(|side| build(terms, side, &mut builder, &mut inputs));
    let mut fragment = builder.finish(left?).ok()?;
    fragment.roots.push(Root { value: right?, conditions: Vec::new() });
    Some(fragment)
}

/// Whether the rules put the two roots into one class.
fn derives(matcher: &Matcher, fragment: &Fragment, limits: Limits) -> bool {
    let mut graph = Graph::new(fragment, fragment.ids().collect());
    let are_equal = |graph: &Graph| graph.class(fragment.roots[0].value) == graph.class(fragment.roots[1].value);
    graph.saturate_until(matcher, limits, None, &mut |graph| are_equal(graph));
    are_equal(&graph)
}

/// The rules over `ops`, of up to `size` operators a side, that `known` do not derive. Each holds for all
/// widths.
pub fn enumerate(ops: &[Op], size: usize, known: &[Rule], bar: &dyn Fn(String, usize) -> ProgressBar) -> Vec<Rule> {
    let (mut terms, mut rules) = (Grammar::new(ops), known.to_vec());
    for level in 1..=size {
        let mut candidates = terms.grow(level, level == size);
        let variables = |term: &Expression| {
            fragment(&terms, [term, term])
                .map(|fragment| fragment.values.iter().filter(|value| value.is_input()).count())
        };
        // A rule with more variables has the others as instances.
        candidates.sort_by_cached_key(|(term, first)| (terms.size(*first), std::cmp::Reverse(variables(term))));
        let (progress, proved, mut matcher) =
            (bar(format!("equalities of size {level}"), candidates.len()), rules.len(), Matcher::new(&rules));
        for chunk in candidates.chunks(CHUNK) {
            let is_open = |matcher: &Matcher, (term, first): &(Expression, usize)| {
                fragment(&terms, [term, &terms.all[*first]]).is_some_and(|both| !derives(matcher, &both, LIMITS))
            };
            for candidate in chunk.par_iter().filter(|candidate| is_open(&matcher, candidate)).collect::<Vec<_>>() {
                let (left, right) = (&candidate.0, &terms.all[candidate.1]);
                let spelled =
                    [(left, right), (right, left)].into_iter().flat_map(|(left, right)| rules_for(&terms, left, right));
                let mut spelled = spelled
                    .filter(|rule| rules.iter().all(|known| known.text != rule.text) && rule.survives_sampling());
                if is_open(&matcher, candidate)
                    && let Some(rule) = spelled.find(|rule| matches!(refute(rule, SMALL_WIDTH), Ok(None)))
                {
                    matcher.add(rules.len(), &rule);
                    rules.push(rule);
                }
            }
            progress.inc(chunk.len() as u64);
        }
        drop(progress);
        let new = rules.split_off(proved);
        let progress = bar(format!("rules of size {level}"), new.len());
        rules.par_extend(
            new.into_par_iter()
                .with_max_len(1)
                .inspect(|_| progress.inc(1))
                .filter(|rule| holds_up_to(rule, PROVED_WIDTH) == Some(true)),
        );
    }
    rules.split_off(known.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rules;

    const OPS: [Op; 12] =
        [Op::ZExt, Op::SExt, Op::Trunc, Op::And, Op::Or, Op::Xor, Op::Eq, Op::Ne, Op::Ult, Op::Ule, Op::Slt, Op::Sle];

    /// `None` if the pattern has another operator.
    fn operators(pattern: &Pattern) -> Option<usize> {
        match pattern.expr {
            Expr::Op { op, .. } if !OPS.contains(&op) => None,
            _ => pattern
                .args
                .iter()
                .map(operators)
                .sum::<Option<usize>>()
                .map(|below| below + usize::from(!pattern.args.is_empty())),
        }
    }

    /// The shipped rules without a condition, of up to `size` operators a side, that fail to be derived at some widths.
    fn not_derived(size: usize) -> Vec<String> {
        let matcher = Matcher::new(&enumerate(&OPS, size, &[], &|_, _| ProgressBar::hidden()));
        let is_small = |rule: &&Rule| {
            [&rule.left, &rule.right].iter().all(|side| operators(side).is_some_and(|count| count <= size))
        };
        let shipped = Rules::shipped().0;
        let wanted: Vec<&Rule> = shipped.iter().filter(|rule| rule.conditions.is_empty()).filter(is_small).collect();
        let is_derived_at = |rule: &Rule, widths: &[u32]| {
            let both = lacking::both_sides(rule, widths).unwrap();
            derives(&matcher, &both, Limits { iterations: 10, nodes: 2000 })
        };
        println!("{} shipped rules are to be derived", wanted.len());
        assert!(wanted.len() > 20);
        let is_derived = |rule: &Rule| rule.width_tuples(6).iter().all(|widths| is_derived_at(rule, widths));
        wanted.into_iter().filter(|rule| !is_derived(rule)).map(|rule| rule.name.clone()).collect()
    }

    #[test]
    fn enumeration_derives_the_shipped_rules_of_two_operators() {
        // Its constant 1 counts as a third operator.
        assert_eq!(not_derived(2), ["flip-boolean"]);
    }

    #[test]
    #[ignore = "takes minutes; `make fuzz` runs it"]
    fn enumeration_derives_the_shipped_rules_of_three_operators() {
        // Its two constants `int-min` make five operators.
        assert_eq!(not_derived(3), ["ult-flipped-signs"]);
    }
}
