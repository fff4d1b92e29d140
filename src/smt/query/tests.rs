use fastrand::Rng;

use super::*;
use crate::smt::tests::{has_solution, random_query};
use crate::term::Relation;

const BUDGET: Budget = Budget::units(300_000);

fn is_satisfiable(query: &Query) -> bool {
    query.is_unsat_alone(BUDGET) == Some(false)
}

#[test]
fn a_query_has_a_solution_just_if_its_assertions_have() {
    let mut rng = Rng::with_seed(10);
    for _ in 0..1000 {
        let (dag, assertions) = random_query(&mut rng);
        let query = Query::new(&dag, &assertions);
        assert_eq!(has_solution(&query.dag, &query.assertions), has_solution(&dag, &assertions));
    }
}

#[test]
fn a_more_general_query_keeps_every_solution() {
    let (mut rng, mut with_constants) = (Rng::with_seed(11), 0);
    for _ in 0..400 {
        let (dag, assertions) = random_query(&mut rng);
        if has_solution(&dag, &assertions) {
            assert!(is_satisfiable(&Query::new(&dag, &assertions).without(|term| term.index() % 5 == 4)));
            if let Some(general) = Query::new(&dag, &assertions).with_any_constants() {
                assert!(is_satisfiable(&general));
                with_constants += 1;
            }
        }
    }
    assert!(with_constants > 10);
}

#[test]
fn a_cut_term_becomes_an_unknown() {
    let mut dag = Dag::default();
    let (x, three) = (dag.fresh("x", 8), dag.small(3, 8));
    let small = dag.and(x, three);
    let is_large = dag.relate(Relation::Ult, three, small);
    assert!(!is_satisfiable(&Query::cut(&dag, &[is_large], |term| term == x).0));
    assert!(is_satisfiable(&Query::cut(&dag, &[is_large], |term| term == small).0));
}

/// `x & narrow`, widened, differs from the wide `x & wide`, and `x` is one that no guess finds.
fn masks_differ(narrow: i64, wide: i64) -> Query {
    let mut dag = Dag::default();
    let (x, narrow, wide) = (dag.fresh("x", 32), dag.small(narrow, 32), dag.small(wide, 64));
    let (masked, extended) = (dag.and(x, narrow), dag.resize(x, 64, true));
    let (left, right) = (dag.resize(masked, 64, true), dag.and(extended, wide));
    let [factor, product] = [3, 0x7654_3211].map(|number| dag.small(number, 32));
    let tripled = dag.basic(Basic::Mul, x, factor);
    let assertions = [dag.ne(left, right), dag.eq(tripled, product)];
    Query::new(&dag, &assertions)
}

#[test]
fn an_answer_for_all_constants_serves_only_constants_that_are_related_alike() {
    for mask in 0x1230..0x1238 {
        assert_eq!(masks_differ(mask, mask).is_unsat(BUDGET), Some(true));
    }
    assert!(!is_satisfiable(&masks_differ(0x1230, 0x1230).with_any_constants().unwrap()));
    let unrelated = masks_differ(0x1230, 0x7fff_ffff);
    assert!(!unrelated.has_random_solution(BUDGET));
    assert_eq!(unrelated.is_unsat(BUDGET), Some(false));
}
