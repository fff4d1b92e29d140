//! Makes a query more general, so that one answer serves many. Trusted.
//!
//! Putting unknowns in the place of terms, under premises that those terms satisfy, can only add
//! solutions. If the general query has none, neither has the original.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::dag::{Dag, Node, Structure, Term};
use super::guess::guess;
use super::narrow;
use super::solver::{Answer, Budget, is_quickly_unsat, solve};
use crate::term::{Algebra, Basic, Concrete, Int, MAX_WIDTH, Word};

/// A large program has a few thousand distinct queries. Past this all are forgotten.
const MAX_REMEMBERED: usize = 50_000;
/// Each pair of constants gets premises.
const MAX_CONSTANTS: usize = 8;
/// A query is tried for all constants once it has come with so many.
const PATIENCE: u32 = 2;

/// A query with its terms numbered by their structure alone.
#[derive(Clone)]
pub(super) struct Shape {
    pub dag: Dag,
    pub assertions: Vec<Term>,
}

/// Whether a query is unsatisfiable, if the budget was enough to tell. `Err` counts the times it was not tried.
type Memory = FxHashMap<(Structure, Budget, u32), Result<Option<bool>, u32>>;

fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);
    let mut memory = MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    if memory.len() > MAX_REMEMBERED {
        memory.clear();
    }
    memory
}

impl Shape {
    /// Each term for which `is_cut` holds becomes an unknown. With each, the term that it stands for.
    fn cut(from: &Dag, assertions: &[Term], is_cut: impl Fn(Term) -> bool) -> (Shape, Vec<(Term, Term)>) {
        let (mut dag, mut moved, mut unknowns) = (Dag::default(), vec![None; from.len()], Vec::new());
        let mut pending: Vec<Term> = assertions.iter().rev().copied().collect();
        while let Some(&term) = pending.last() {
            let is_unknown = is_cut(term) || matches!(from.node(term), Node::Variable(_));
            let missing = from.node(term).operands().into_iter().find(|operand| moved[operand.index()].is_none());
            if let Some(operand) = missing.filter(|_| !is_unknown) {
                pending.push(operand);
                continue;
            } else if moved[term.index()].is_none() {
                let new = match is_unknown {
                    true => dag.fresh("v", from.width(term)),
                    false => narrow::copy(&mut dag, from.node(term), from.width(term), |operand| {
                        moved[operand.index()].expect("operands come first")
                    }),
                };
                unknowns.extend(is_unknown.then_some((new, term)));
                moved[term.index()] = Some(new);
            }
            pending.pop();
        }
        (Shape { dag, assertions: assertions.iter().filter_map(|term| moved[term.index()]).collect() }, unknowns)
    }

    pub fn new(dag: &Dag, assertions: &[Term]) -> Shape {
        Shape::cut(dag, assertions, |_| false).0
    }

    /// What both `a` and `b` are computed from becomes unknown: a fold seldom depends on code that it keeps.
    pub fn without_shared(dag: &Dag, assertions: &[Term], a: &[Term], b: &[Term]) -> Shape {
        let [a, b] = [a, b].map(|side| dag.reachable(side));
        Shape::cut(dag, assertions, |term| {
            // A test of floats is cheap, and means nothing apart from their bits.
            let is_test = matches!(dag.node(term), Node::Float(..)) && dag.width(term) == 1;
            !is_test && dag.constant(term).is_none() && [&a, &b].iter().all(|side| side.binary_search(&term).is_ok())
        })
        .0
    }

    /// Constants become unknowns that are extensions or truncations of each other just as they were.
    fn with_any_constants(&self) -> Option<Shape> {
        let terms = self.dag.reachable(&self.assertions);
        let mut is_open: Vec<bool> = vec![false; self.dag.len()];
        for &term in &terms {
            is_open[term.index()] = self
                .dag
                .constant(term)
                .is_some_and(|n| n.width <= MAX_WIDTH && n.word > Word::ONE && n.extended() != Word::MAX);
            if let Node::Basic(Basic::Mul | Basic::UDiv | Basic::URem | Basic::Shl | Basic::LShr | Basic::AShr, _, by) =
                self.dag.node(term)
            {
                is_open[by.index()] = false;
            }
        }
        let (Shape { mut dag, mut assertions }, unknowns) =
            Shape::cut(&self.dag, &self.assertions, |term| is_open[term.index()]);
        let constants: Vec<(Term, Int)> =
            unknowns.into_iter().filter_map(|(new, old)| Some((new, self.dag.constant(old)?))).collect();
        ((1..=MAX_CONSTANTS).contains(&constants.len()) && !dag.has_floats(&assertions)).then_some(())?;
        for (&(a, from), &(b, to)) in constants.iter().flat_map(|a| constants.iter().map(move |b| (a, b))) {
            for signed in
                [false, true].into_iter().filter(|&signed| a != b && Concrete.resize(from, to.width, signed) == to)
            {
                let resized = dag.resize(a, to.width, signed);
                assertions.push(dag.eq(resized, b));
            }
        }
        Some(Shape { dag, assertions })
    }

    pub fn has_random_solution(&self) -> bool {
        guess(&self.dag, &self.assertions, &[]).is_some()
    }

    /// Calls `decide` at most once, and only once the question has come `patience` times before.
    fn remembered(&self, budget: Budget, patience: u32, decide: impl FnOnce() -> Option<bool>) -> Option<bool> {
        let key = (self.dag.structure(&self.assertions), budget, patience);
        match memory().entry(key.clone()).or_insert(Err(0)) {
            Ok(answer) => return *answer,
            Err(times) if *times < patience => {
                *times += 1;
                return None;
            }
            Err(_) => {}
        }
        let answer = decide();
        memory().insert(key, Ok(answer));
        answer
    }

    /// Whether the query is unsatisfiable, if a context of its own can tell within the budget.
    pub fn is_unsat_alone(&self, budget: Budget) -> Option<bool> {
        match solve(&self.dag, &self.assertions, &[], budget) {
            Answer::Unknown => None,
            answer => Some(answer == Answer::Unsat),
        }
    }

    /// The same answer, by cheaper means where they give one.
    pub fn is_unsat(&self, budget: Budget) -> Option<bool> {
        let quickly = |query: &Shape, budget| is_quickly_unsat(&query.dag, &query.assertions, budget);
        let first = Budget { is_repeat: false, ..budget };
        let holds = |general: Shape| general.remembered(first, PATIENCE, || quickly(&general, first)) == Some(true);
        self.remembered(budget, 0, || match () {
            () if self.has_random_solution() => Some(false),
            () if self.with_any_constants().is_some_and(holds) => Some(true),
            () => quickly(self, budget).or_else(|| self.is_unsat_alone(budget)),
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::smt::tests::{has_solution, random_query};
    use crate::term::Relation;

    const BUDGET: Budget = Budget::units(300_000);

    fn is_satisfiable(shape: &Shape) -> bool {
        shape.is_unsat_alone(BUDGET) == Some(false)
    }

    #[test]
    fn a_shape_has_a_solution_just_if_its_query_has() {
        let mut rng = Rng::with_seed(10);
        for _ in 0..1000 {
            let (dag, assertions) = random_query(&mut rng);
            let shape = Shape::new(&dag, &assertions);
            assert_eq!(has_solution(&shape.dag, &shape.assertions), has_solution(&dag, &assertions));
        }
    }

    #[test]
    fn a_more_general_query_keeps_every_solution() {
        let (mut rng, mut with_constants) = (Rng::with_seed(11), 0);
        for _ in 0..400 {
            let (dag, assertions) = random_query(&mut rng);
            if has_solution(&dag, &assertions) {
                assert!(is_satisfiable(&Shape::without_shared(&dag, &assertions, &assertions[..1], &assertions[1..])));
                if let Some(general) = Shape::new(&dag, &assertions).with_any_constants() {
                    assert!(is_satisfiable(&general));
                    with_constants += 1;
                }
            }
        }
        assert!(with_constants > 10);
    }

    #[test]
    fn shared_code_becomes_an_unknown() {
        let mut dag = Dag::default();
        let (x, three) = (dag.fresh("x", 8), dag.small(3, 8));
        let small = dag.and(x, three);
        let is_large = dag.relate(Relation::Ult, three, small);
        assert!(!is_satisfiable(&Shape::without_shared(&dag, &[is_large], &[is_large], &[x])));
        assert!(is_satisfiable(&Shape::without_shared(&dag, &[is_large], &[is_large], &[small])));
    }

    /// `x & narrow`, widened, differs from the wide `x & wide`, and `x` is one that no guess finds.
    fn masks_differ(narrow: i64, wide: i64) -> Shape {
        let mut dag = Dag::default();
        let (x, narrow, wide) = (dag.fresh("x", 32), dag.small(narrow, 32), dag.small(wide, 64));
        let (masked, extended) = (dag.and(x, narrow), dag.resize(x, 64, true));
        let (left, right) = (dag.resize(masked, 64, true), dag.and(extended, wide));
        let [factor, product] = [3, 0x7654_3211].map(|number| dag.small(number, 32));
        let tripled = dag.basic(Basic::Mul, x, factor);
        let assertions = [dag.ne(left, right), dag.eq(tripled, product)];
        Shape::new(&dag, &assertions)
    }

    #[test]
    fn an_answer_for_all_constants_serves_only_constants_that_are_related_alike() {
        for mask in 0x1230..0x1238 {
            assert_eq!(masks_differ(mask, mask).is_unsat(BUDGET), Some(true));
        }
        assert!(!is_satisfiable(&masks_differ(0x1230, 0x1230).with_any_constants().unwrap()));
        let unrelated = masks_differ(0x1230, 0x7fff_ffff);
        assert!(!unrelated.has_random_solution());
        assert_eq!(unrelated.is_unsat(BUDGET), Some(false));
    }
}
