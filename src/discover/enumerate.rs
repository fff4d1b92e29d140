//! Derives rules from a grammar: terms that behave alike, less what the rules so far derive, proved.

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::terms::{Head, Term, Terms};
use crate::fragment::{Builder, Fragment, Root, ValueId};
use crate::rules::{PROVED_WIDTH, Rule, holds_up_to, refute};
use crate::saturate::{Graph, Limits, Matcher};
use crate::term::{Flags, Op};

/// An equality that takes more to derive is worth a rule of its own.
const LIMITS: Limits = Limits { iterations: 4, nodes: 100 };
/// Candidates are sifted in parallel, so many at a time, by the rules found before them.
const CHUNK: usize = 256;
/// A first proof up to this width weeds out accidents before a rule is used.
const SMALL_WIDTH: u32 = 6;

/// Spells the terms of one rule. The left side names the variables and the widths.
struct Speller<'a> {
    terms: &'a Terms,
    variables: Vec<(Head, u32)>,
    widths: Vec<u32>,
    is_left: bool,
}

impl Speller<'_> {
    fn width(&mut self, width: u32) -> Option<String> {
        self.widths.extend((self.is_left && !self.widths.contains(&width)).then_some(width));
        let named =
            self.widths.iter().position(|&known| known == width).map(|at| format!("?{}", ["w", "v", "u", "t"][at]));
        let of_variable =
            || self.variables.iter().position(|known| known.1 == width).map(|at| format!("(width {})", name(at)));
        if width == 1 { Some("1".into()) } else { named.or_else(of_variable) }
    }

    fn term(&mut self, term: &Term) -> Option<String> {
        match term.head {
            Head::Constant(text) if term.width == 1 => Some((text != "0").to_string()),
            Head::Constant(text) => Some(text.into()),
            Head::Variable(_) => {
                let own = (term.head.clone(), term.width);
                self.variables.extend((self.is_left && !self.variables.contains(&own)).then(|| own.clone()));
                self.variables.iter().position(|known| *known == own).map(name)
            }
            Head::Op(op) => {
                let mut words = vec![op.name().to_string()];
                if op.names_width() {
                    words.push(self.width(term.width)?);
                }
                for &arg in &term.args {
                    words.push(self.term(&self.terms.all[arg])?);
                }
                Some(format!("({})", words.join(" ")))
            }
        }
    }
}

fn name(variable: usize) -> String {
    format!("?{}", ["x", "y", "z", "a", "b", "c", "d", "e", "f", "g", "h", "i"][variable])
}

/// The rules that say `left` is `right`, the most general first.
fn spellings(terms: &Terms, left: &Term, right: &Term) -> Vec<Rule> {
    let mut speller = Speller { terms, variables: Vec::new(), widths: Vec::new(), is_left: true };
    let left = speller.term(left);
    speller.is_left = false;
    let Some((left, right)) = left.zip(speller.term(right)) else { return Vec::new() };
    let bits = speller.variables.iter().enumerate().filter(|(_, variable)| variable.1 == 1);
    let bits: String = bits.map(|(at, _)| format!(" (= (width {}) 1)", name(at))).collect();
    // Where variables may be of any width, so may their constants.
    let loose = [&left, &right].map(|side| side.replace("true", "-1").replace("false", "0"));
    let mut texts = vec![
        format!("{} => {}", loose[0], loose[1]),
        format!("{left} => {right}"),
        format!("{left} => {right} if{bits}"),
    ];
    texts.extend(
        speller
            .variables
            .iter()
            .position(|variable| variable.1 > 1)
            .map(|at| format!("{left} => {right} if{bits} (< 1 (width {}))", name(at))),
    );
    texts.dedup();
    texts.iter().filter_map(|text| Rule::parse(&format!("(r {text})"))).collect()
}

/// Both terms in one fragment, whose two roots they are.
fn fragment(terms: &Terms, sides: [&Term; 2]) -> Option<Fragment> {
    fn build(
        terms: &Terms,
        term: &Term,
        builder: &mut Builder,
        inputs: &mut Vec<(Head, u32, ValueId)>,
    ) -> Option<ValueId> {
        match term.head {
            Head::Constant("int-min") => builder.constant(term.width, 1 << (term.width - 1)).ok(),
            Head::Constant(text) => builder.constant(term.width, text.parse().ok()?).ok(),
            Head::Variable(_) => {
                inputs.iter().find(|known| known.0 == term.head && known.1 == term.width).map(|known| known.2).or_else(
                    || {
                        builder
                            .defined_input(term.width)
                            .ok()
                            .inspect(|&id| inputs.push((term.head.clone(), term.width, id)))
                    },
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
    let (mut terms, mut rules) = (Terms::new(ops), known.to_vec());
    for level in 1..=size {
        let mut candidates = terms.grow(level, level == size);
        let variables = |term: &Term| {
            fragment(&terms, [term, term])
                .map(|fragment| fragment.values.iter().filter(|value| value.is_input()).count())
        };
        // A rule with more variables has the others as instances.
        candidates.sort_by_cached_key(|(term, first)| (terms.size(*first), std::cmp::Reverse(variables(term))));
        let (progress, proved, mut matcher) =
            (bar(format!("equalities of size {level}"), candidates.len()), rules.len(), Matcher::new(&rules));
        for chunk in candidates.chunks(CHUNK) {
            let is_open = |matcher: &Matcher, (term, first): &(Term, usize)| {
                fragment(&terms, [term, &terms.all[*first]]).is_some_and(|both| !derives(matcher, &both, LIMITS))
            };
            for candidate in chunk.par_iter().filter(|candidate| is_open(&matcher, candidate)).collect::<Vec<_>>() {
                let (left, right) = (&candidate.0, &terms.all[candidate.1]);
                let spelled =
                    [(left, right), (right, left)].into_iter().flat_map(|(left, right)| spellings(&terms, left, right));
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
    use crate::rules::{Expr, Pattern};
    use crate::term::Int;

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

    fn build(pattern: &Pattern, widths: &[u32], inputs: &[ValueId], builder: &mut Builder) -> ValueId {
        let args: Vec<ValueId> = pattern.args.iter().map(|arg| build(arg, widths, inputs, builder)).collect();
        let (width, from) = (widths[pattern.width], args.first().map_or(0, |&arg| builder.width(arg)));
        let op = match pattern.expr {
            Expr::Variable(index) => return inputs[index],
            Expr::Op { op, .. } => op,
            Expr::Resize { .. } if width < from => Op::Trunc,
            Expr::Resize { signed } => [Op::ZExt, Op::SExt][usize::from(signed)],
            _ => return builder.int(pattern.value(&mut crate::term::Concrete, widths, &[] as &[Int])).unwrap(),
        };
        if op.is_cast() && width == from {
            args[0]
        } else {
            builder.instruction(op, Flags::NONE, width, &args).unwrap()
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
            let mut builder = Builder::default();
            let inputs: Vec<ValueId> =
                rule.variables.iter().map(|variable| builder.input(widths[variable.width]).unwrap()).collect();
            let [left, right] = [&rule.left, &rule.right].map(|side| build(side, widths, &inputs, &mut builder));
            let mut both = builder.finish(left).unwrap();
            both.roots.push(Root { value: right, conditions: Vec::new() });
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
        assert_eq!(not_derived(3), [""; 0]);
    }
}
