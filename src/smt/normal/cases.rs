//! Refutes a query by assuming its assertions, and by splitting into cases where that is not enough.

use std::collections::BTreeMap;

use super::integers::{Atom, Integers};
use super::interval::Interval;
use super::sum::Sum;
use super::terms::Descriptions;
use crate::smt::dag::{Dag, Node, Term};
use crate::smt::{Budget, solver};
use crate::term::{Algebra, Basic, Int};

/// An assumption can sharpen terms that were described before it was met, so the query is read again. Bounds that
/// creep towards each other would never stop.
const MAX_READINGS_OF_A_CASE: usize = 3;
/// Describing a term takes as long as about ten of Z3's units of work.
const UNITS_PER_TERM: usize = 10;
/// So many [steps](Integers::steps) take as long as describing one ordinary term.
const STEPS_PER_TERM: usize = 64;
/// Cases get a fifth of the solver's budget.
const SHARE_OF_BUDGET: usize = 5;
/// A split can teach nothing, and is then made again. A large budget would let that exhaust the stack.
const MAX_DEPTH: usize = 256;
/// As many as a shift of 64 bits has.
const MAX_SHIFT_AMOUNTS: i128 = 64;

/// Whether the assertions cannot hold together. `false` only means that this could not be shown.
pub fn is_unsat(dag: &Dag, assertions: &[Term], budget: Budget) -> bool {
    let literals = literals(dag, assertions);
    let terms = dag.reachable(&literals.iter().map(|literal| literal.0).collect::<Vec<_>>());
    let most_work = solver::units_before_solving(budget) / SHARE_OF_BUDGET / UNITS_PER_TERM;
    let mut cases = Cases { descriptions: Descriptions::new(dag, &terms), terms, literals, work: 0, most_work };
    let mut open = Open::new();
    // Most valid queries need no cases, and most others have a solution that is easy to guess.
    let mut is_unsat = cases.is_contradictory(&mut open);
    if !is_unsat && budget.tactics.guess(dag, assertions, &[]).is_none() {
        is_unsat = cases.refutes_with_effort(open);
    }
    solver::spend(cases.work * UNITS_PER_TERM);
    if is_unsat {
        budget.tactics.record(dag, assertions);
    }
    is_unsat
}

/// The terms that the assertions plainly force, with their truth values, in ascending order.
fn literals(dag: &Dag, assertions: &[Term]) -> Vec<(Term, bool)> {
    let mut pending: Vec<(Term, bool)> = assertions.iter().map(|&term| (term, true)).collect();
    let (mut literals, mut seen) = (Vec::new(), vec![[false; 2]; dag.len()]);
    while let Some((term, holds)) = pending.pop() {
        if std::mem::replace(&mut seen[term.index()][usize::from(holds)], true) {
            continue;
        }
        match (dag.node(term), holds) {
            (&Node::Basic(Basic::And, a, b), true) | (&Node::Basic(Basic::Or, a, b), false) => {
                pending.extend([(a, holds), (b, holds)]);
            }
            (&Node::Basic(Basic::Xor, a, b), _) if dag.constant(b).is_some_and(Int::is_true) => {
                pending.push((a, !holds))
            }
            _ => literals.push((term, holds)),
        }
    }
    debug_assert!(literals.iter().all(|literal| dag.width(literal.0) == 1));
    literals.sort_unstable();
    literals
}

/// For each literal, the last sum that described it before it became a constant by being assumed.
type Open = BTreeMap<Term, Sum>;

struct Cases<'a> {
    descriptions: Descriptions<'a>,
    terms: Vec<Term>,
    literals: Vec<(Term, bool)>,
    /// The work so far in ordinary terms described, and that at which no further case is split.
    work: usize,
    most_work: usize,
}

impl Cases<'_> {
    /// Starts over with the products multiplied out, and then splits into cases, without that and with it. Products are
    /// left alone at first, since they would outgrow the limit on one side before the other.
    fn refutes_with_effort(&mut self, open: Open) -> bool {
        let is_long = |factor: &Sum| factor.summands.len() > 1 || factor.constant != 0;
        let has_long_factor = |(atom, _): &(Atom, _)| match atom {
            Atom::Product(a, b) => is_long(a) || is_long(b),
            Atom::Bitwise(_, a, b) => self.descriptions.integers.truth_values(a, b).is_some(),
            _ => false,
        };
        if !self.descriptions.integers.atoms.iter().any(has_long_factor) {
            return self.refutes_each_case(open, 0);
        }
        let (plain, mut distributed_open) = (std::mem::take(&mut self.descriptions.integers), Open::new());
        self.descriptions.integers.distributes = true;
        if self.is_contradictory(&mut distributed_open) {
            return true;
        }
        let distributed = std::mem::replace(&mut self.descriptions.integers, plain);
        if self.refutes_each_case(open, 0) {
            return true;
        }
        self.descriptions.integers = distributed;
        self.refutes_each_case(distributed_open, 0)
    }

    /// Whether the literals contradict each other and the present assumptions.
    fn refutes(&mut self, mut open: Open, depth: usize) -> bool {
        if self.is_contradictory(&mut open) {
            return true;
        }
        self.refutes_each_case(open, depth)
    }

    /// The same without splitting into cases.
    fn is_contradictory(&mut self, open: &mut Open) -> bool {
        for _ in 0..MAX_READINGS_OF_A_CASE {
            let lessons = self.descriptions.integers.lessons;
            self.read(open);
            if self.descriptions.integers.is_contradictory {
                return true;
            } else if self.descriptions.integers.lessons == lessons {
                break;
            }
        }
        false
    }

    fn refutes_each_case(&mut self, open: Open, depth: usize) -> bool {
        if self.work + self.terms.len() > self.most_work || depth == MAX_DEPTH {
            return false;
        }
        // The last literal is the one that compares the results.
        let Some(test) = open.values().rev().find_map(|sum| self.descriptions.integers.undecided_test(sum)) else {
            return false;
        };
        let before = self.descriptions.integers.clone();
        [Interval::NONNEGATIVE, Interval::NEGATIVE].into_iter().all(|case| {
            self.descriptions.integers = before.clone();
            self.descriptions.integers.assume(&test, case);
            self.refutes(open.clone(), depth + 1)
        })
    }

    /// Describes every term and assumes every literal.
    fn read(&mut self, open: &mut Open) {
        let mut literals = self.literals.iter().peekable();
        for &term in &self.terms {
            // Reading fewer terms only makes fewer assumptions.
            let is_too_costly = self.descriptions.integers.steps / STEPS_PER_TERM > self.most_work + self.terms.len();
            if self.descriptions.integers.is_contradictory || is_too_costly {
                break;
            }
            self.descriptions.describe(term);
            while let Some(&(_, holds)) = literals.next_if(|literal| literal.0 == term) {
                if let Some(sum) = self.descriptions.assume(term, holds).filter(|sum| sum.as_constant().is_none()) {
                    open.insert(term, sum);
                }
            }
        }
        self.descriptions.integers.residues.clear();
        self.work += self.terms.len().max(std::mem::take(&mut self.descriptions.integers.steps) / STEPS_PER_TERM);
    }
}

impl Integers {
    /// A sum whose sign is not known and matters to `sum`. The choice affects only how soon a proof is found.
    fn undecided_test(&self, sum: &Sum) -> Option<Sum> {
        let mut seen = vec![false; self.atoms.len()];
        self.test_in(sum, &mut seen)
    }

    /// A sum whose sign halves the interval of `sum`, if that holds from two to `most` values.
    fn bisection(&self, sum: &Sum, most: i128) -> Option<Sum> {
        let interval = self.interval(sum);
        let span = interval.span().filter(|&span| span > 0 && span < most)?;
        sum.minus(&(interval.high - span / 2).into())
    }

    fn test_in(&self, sum: &Sum, seen: &mut [bool]) -> Option<Sum> {
        let is_undecided = |test: &Sum| matches!(self.interval(test), Interval { low, high } if low < 0 && high >= 0);
        sum.summands.iter().find_map(|&(id, _)| {
            if std::mem::replace(&mut seen[id], true) {
                return None;
            }
            // A test's operands come first, because what is assumed of a sum is lost when its atoms are simplified.
            match &self.atoms[id].0 {
                Atom::IsNonnegative(a) | Atom::PositivePart(a) => {
                    self.test_in(a, seen).or_else(|| Some(a.clone()).filter(is_undecided))
                }
                Atom::Floor(a, _) => self.test_in(a, seen),
                Atom::Nearest(ratio, _) | Atom::SignedZeroOr(_, ratio) => self.test_in(&ratio.0, seen),
                // A shift by a constant is linear, and a variable one has few amounts.
                Atom::PowerOfTwo(a) => self.test_in(a, seen).or_else(|| self.bisection(a, MAX_SHIFT_AMOUNTS)),
                Atom::Product(a, b) | Atom::Bitwise(_, a, b) | Atom::Quotient(a, b) => {
                    self.test_in(a, seen).or_else(|| self.test_in(b, seen))
                }
                // Cases tell little of other floats.
                Atom::Float(..) | Atom::WholePart(..) => None,
                Atom::Opaque(_) => self.bisection(&Sum::atom(id), 2),
            }
        })
    }
}
