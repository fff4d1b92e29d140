//! Finds new vector code for a region: a stretch of a block with its loads, stores and sums.
//!
//! What such code costs depends on the width of every value, chosen jointly, and on which values share a register. So
//! each lane is read as arithmetic on unbounded integers, without its casts and shuffles ([`read`], [`regroup`]). The
//! idioms then find the fixed-point operations in that e-graph ([`saturate`]), and instructions are selected for whole
//! tuples of lanes ([`select`], [`plan`], [`emit`]). Of all this only [`meaning`] is trusted.

mod arithmetic;
mod bits;
mod clamps;
mod demanded;
mod emit;
mod estimate;
mod graph;
mod language;
mod machine;
mod meaning;
mod narrowest;
mod plan;
mod ranges;
mod read;
mod regroup;
mod saturate;
mod select;
#[cfg(all(test, feature = "llvm"))]
mod table_tests;

pub use meaning::intrinsic;
pub use narrowest::narrowest;

use crate::fragment::{Fragment, Rewrite};
use crate::rules::idioms::Idioms;
use graph::Graph;
use machine::Machine;
use read::Reader;
use select::{Outputs, Selector};

/// What came of a search. The costs are guesses, in which an addition counts one.
pub struct Proposal {
    /// The best first. The others are for a proof that fails.
    pub rewrites: Vec<Rewrite>,
    pub old_cost: f32,
    /// Of the best code that was found, even if that is not cheap enough.
    pub new_cost: Option<f32>,
    /// The nodes of the e-graph and the lanes of the goals.
    pub work: usize,
}

/// Proposes code that is thought to be `least_gain` times as fast, after about `budget` work at the most.
pub fn propose(fragment: &Fragment, idioms: &Idioms, least_gain: f32, budget: usize) -> Proposal {
    let region = fragment.region.as_deref().expect("a region");
    let (machine, mut graph) = (Machine::new(&region.unit, idioms), Graph::new(fragment, idioms));
    let mut outputs = Outputs::read(&mut Reader::new(&mut graph, fragment), fragment, region);
    let (read, are_totals): (Vec<_>, Vec<_>) =
        outputs.classes().map(|(id, width, is_total)| ((*id, width), is_total)).unzip();
    let plain = demanded::without_unseen_wraps(&mut graph, &read);
    let roots = regroup::regroup(&mut graph, &plain.into_iter().zip(are_totals).collect::<Vec<_>>());
    graph.saturate(&roots);
    outputs.classes().zip(&roots).for_each(|((id, ..), &regrouped)| *id = regrouped);
    let nodes = graph.size();
    let mut selector = Selector::new(&mut graph, &machine, (fragment, region), &roots, budget);
    let old_cost = estimate::old_cost(fragment, region, machine.register);
    let (best, work) = (selector.search(&outputs, region, old_cost / least_gain), selector.work);
    let new_cost = best.as_ref().map(|best| best.2);
    let cheaper = best.filter(|best| best.2 * least_gain < old_cost);
    let emit = |merges_loads| {
        emit::emit(fragment, cheaper.as_ref().map(|(plan, all, _)| (plan, *all))?, &machine, idioms, merges_loads)
    };
    let mut rewrites: Vec<Rewrite> = [false, true].into_iter().filter_map(emit).collect();
    rewrites.dedup();
    Proposal { rewrites, old_cost, new_cost, work: work + nodes }
}
