//! The proof of a rewrite, and the only way to make a [`Proved`]. Trusted.

use super::encode::{Question, Side, UndefModel};
use super::induction::obligations;
use super::refine::{Counterexample, Refinement, refines};
use super::regions::{Intrinsics, lane_obligations};
use super::script::logic;
use super::solver::Budget;
use crate::fragment::{Fragment, Rewrite, ValueId};

/// A rewrite that has been shown to refine its fragment.
#[derive(Clone, Debug)]
pub struct Proved {
    fragment: Fragment,
    rewrite: Rewrite,
}

impl Proved {
    pub fn fragment(&self) -> &Fragment {
        &self.fragment
    }

    pub fn rewrite(&self) -> &Rewrite {
        &self.rewrite
    }
}

#[derive(Debug)]
pub enum Verdict {
    Valid(Proved),
    /// With a counterexample in the fragment's own inputs, if it has one root and no phi.
    Invalid(Option<Counterexample>),
    Unknown,
}

pub fn prove(fragment: &Fragment, rewrite: &Rewrite, budget: Budget) -> Verdict {
    match check(fragment, rewrite, budget, false) {
        Refinement::Holds(_) => Verdict::Valid(Proved { fragment: fragment.clone(), rewrite: rewrite.clone() }),
        Refinement::Fails(found) => Verdict::Invalid(is_one_obligation(fragment, rewrite).then_some(found)),
        Refinement::Unknown(_) => Verdict::Unknown,
    }
}

/// The same for a region, whose new code may call intrinsics.
pub fn prove_region(fragment: &Fragment, rewrite: &Rewrite, intrinsics: Intrinsics, budget: Budget) -> Verdict {
    let lanes = rewrite.fits(fragment).then(|| lane_obligations(fragment, rewrite, intrinsics));
    let Some(lanes) = lanes.flatten() else { return Verdict::Unknown };
    for (lane, new) in &lanes {
        match check(lane, new, budget, false) {
            Refinement::Holds(_) => {}
            Refinement::Fails(_) => return Verdict::Invalid(None),
            Refinement::Unknown(_) => return Verdict::Unknown,
        }
    }
    Verdict::Valid(Proved { fragment: fragment.clone(), rewrite: rewrite.clone() })
}

/// The unsatisfiable queries that make up the proof, as one SMT-LIB script.
pub fn queries(fragment: &Fragment, rewrite: &Rewrite, budget: Budget) -> Option<String> {
    let Refinement::Holds(queries) = check(fragment, rewrite, budget, true) else { return None };
    let queries: Vec<String> =
        queries.iter().map(|query| format!("(set-logic {})\n{query}(check-sat)\n", logic(query))).collect();
    // A value that stays as it is needs no query, but a script should still give an answer.
    Some(if queries.is_empty() {
        "(set-logic QF_BV)\n(assert false)\n(check-sat)\n".into()
    } else {
        queries.join("(reset)\n")
    })
}

fn is_one_obligation(fragment: &Fragment, rewrite: &Rewrite) -> bool {
    fragment.roots.len() == 1 && rewrite.relation.is_none()
}

fn check(fragment: &Fragment, rewrite: &Rewrite, budget: Budget, keep_queries: bool) -> Refinement {
    if fragment.region.is_some() || !rewrite.fits(fragment) {
        return Refinement::Unknown("the rewrite is ill-typed");
    } else if is_one_obligation(fragment, rewrite) {
        return check_root(fragment, rewrite, budget, keep_queries);
    }
    let Some(obligations) = obligations(fragment, rewrite) else {
        return Refinement::Unknown("the rewrite is too large");
    };
    // What an instruction chooses for the sake of one root must not matter to another.
    let (mut queries, alive) = (Vec::new(), fragment.alive());
    for (index, mut obligation) in obligations.into_iter().enumerate() {
        let others = fragment.root_values().enumerate().filter(|&(at, _)| at != index).map(|(_, root)| root);
        let shared = rewrite.cone(fragment, &others.chain(rewrite.results.iter().copied()).collect::<Vec<_>>());
        for (value, origin) in obligation.fragment.values.iter_mut().zip(&obligation.origins) {
            let is_old = |id: &ValueId| id.index() < fragment.values.len();
            let is_shared = |id: ValueId| shared.binary_search(&id).is_ok() || alive.contains(id);
            value.hints.kept = value.chooses() && origin.filter(is_old).is_some_and(is_shared);
        }
        match check_root(&obligation.fragment, &obligation.rewrite, budget, keep_queries) {
            Refinement::Holds(more) => queries.extend(more),
            failure => return failure,
        }
    }
    Refinement::Holds(queries)
}

/// For a fragment with one root.
fn check_root(fragment: &Fragment, rewrite: &Rewrite, budget: Budget, keep_queries: bool) -> Refinement {
    let (root, result) = (&fragment.roots[0], rewrite.results[0]);
    if root.value == result {
        return Refinement::Holds(Vec::new());
    }
    let (mut values, alive) = (rewrite.joined(fragment), fragment.alive());
    values.iter_mut().enumerate().for_each(|(index, value)| value.hints.kept = alive.contains(ValueId::new(index)));
    let divisions = |from: &[ValueId]| {
        let mut cone = rewrite.cone(fragment, from);
        cone.retain(|id| values[id.index()].op().is_some_and(|op| op.is_division()));
        cone
    };
    let vector_length = if values.iter().any(|value| value.is_vector()) { fragment.lanes().max(2) } else { 1 };
    let passed: Vec<ValueId> = root.conditions.iter().map(|condition| condition.value).chain([root.value]).collect();
    let conditions = root.conditions.clone();
    let source = Side { results: vec![root.value], executed: divisions(&passed), conditions, ..Side::default() };
    let target = Side { results: vec![result], executed: divisions(&[result]), ..Side::default() };
    let question = Question { values: &values, source, target, undef: UndefModel::Partial };
    refines(&question, vector_length, budget, keep_queries)
}
