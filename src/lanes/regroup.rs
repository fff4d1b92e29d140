//! Gives sums and products one form, whatever order LLVM left their operands in.
//!
//! A sum that has one user becomes part of it, and one with several stays a term, since it is computed once. So the
//! butterflies of a transform stay as they are, and a filter becomes one sum of all its taps.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::graph::Graph;
use super::language::{Kind, Summand, Summands};
use crate::rules::idioms::Head;

/// A product of more factors than this is seldom a scaled dot product.
const MAX_FACTORS: usize = 3;

/// The canonical class for each of `roots`. One that is marked is a total: all sums below it become part of it.
pub fn regroup(graph: &mut Graph, roots: &[(Id, bool)]) -> Vec<Id> {
    let (order, mut uses) = graph.reachable(&roots.iter().map(|root| root.0).collect::<Vec<_>>());
    // Two lanes of a filter may happen to share a sum of taps. Unless all of its shape are shared, that makes lanes differ.
    let is_sum = |id: &&Id| graph[**id].node.head() == Some(Head::Add);
    let lone: FxHashSet<u64> = order
        .iter()
        .filter(is_sum)
        .filter(|&&id| uses[usize::from(id)] == 1)
        .map(|&id| graph[id].exact_shape)
        .collect();
    let is_of_leaves = |id: Id| {
        graph[id].node.args.iter().all(|&arg| graph[arg].node.head() != Some(Head::Add) || uses[usize::from(arg)] == 1)
    };
    let unshared: Vec<Id> = order
        .iter()
        .filter(is_sum)
        .copied()
        .filter(|&id| lone.contains(&graph[id].exact_shape) && is_of_leaves(id))
        .collect();
    unshared.into_iter().for_each(|id| uses[usize::from(id)] = 1);
    let mut regrouper = Regrouper { graph, moved: vec![None; uses.len()], uses };
    // Sums that only other sums read are never made by themselves.
    for id in order {
        if regrouper.uses[usize::from(id)] > 1 {
            regrouper.class(id);
        }
    }
    roots.iter().map(|&(id, is_total)| if is_total { regrouper.total(id) } else { regrouper.class(id) }).collect()
}

struct Regrouper<'a, 'g> {
    graph: &'a mut Graph<'g>,
    uses: Vec<u32>,
    moved: Vec<Option<Id>>,
}

impl Regrouper<'_, '_> {
    fn is_shared(&self, id: Id) -> bool {
        self.uses[usize::from(id)] > 1
    }

    fn class(&mut self, id: Id) -> Id {
        if let Some(moved) = self.moved[usize::from(id)] {
            return moved;
        }
        let node = self.graph[id].node.clone();
        let moved = match node.kind {
            Kind::Constant(_) | Kind::Field(_) => id,
            Kind::Sum(_) => {
                let terms = self.flattened(id);
                self.factored(&terms)
            }
            Kind::Opaque(_) => {
                let args: SmallVec<[Id; 4]> = node.args.iter().map(|&arg| self.class(arg)).collect();
                self.graph.node(node.kind, &args)
            }
            Kind::Apply(head) => {
                let args: SmallVec<[Id; 4]> = node.args.iter().map(|&arg| self.class(arg)).collect();
                if args == node.args { id } else { self.graph.apply(head, &args) }
            }
        };
        self.moved[usize::from(id)] = Some(moved);
        moved
    }

    /// The terms of a sum, and of the sums that only it adds or subtracts.
    fn flattened(&self, sum: Id) -> Summands {
        let (mut terms, mut pending) = (Summands::new(), self.graph.summands(sum));
        while let Some((id, by)) = pending.pop() {
            match self.graph[id].node.summands().filter(|_| by.unsigned_abs() == 1 && !self.is_shared(id)) {
                Some(inner) => pending.extend(inner.into_iter().map(|(id, own)| (id, own.wrapping_mul(by)))),
                None => terms.push((id, by)),
            }
        }
        terms
    }

    /// Each sum passes its coefficient on once, after all of its users have, so shared sums take linear time.
    fn total(&mut self, root: Id) -> Id {
        let mut pending = std::collections::BTreeMap::from([(root, 1i64)]);
        let mut terms = Summands::new();
        while let Some((id, by)) = pending.pop_last() {
            let Some(inner) = self.graph[id].node.summands() else {
                terms.push((self.class(id), by));
                continue;
            };
            for (id, own) in inner {
                let coefficient = pending.entry(id).or_insert(0);
                *coefficient = coefficient.wrapping_add(own.wrapping_mul(by));
            }
        }
        self.graph.sum(&terms)
    }

    fn factors(&mut self, id: Id) -> SmallVec<[Id; MAX_FACTORS]> {
        let Some(mut factors) = self.graph.operands(id, Head::Mul).filter(|_| !self.is_shared(id)) else {
            return smallvec![self.class(id)];
        };
        let is_own = |&factor: &Id| !self.is_shared(factor) && self.graph.operands(factor, Head::Mul).is_some();
        if let Some(at) = factors.iter().position(is_own) {
            let inner = factors.remove(at);
            factors.extend(self.graph[inner].node.args.iter().copied());
        }
        factors.into_iter().map(|factor| self.class(factor)).collect()
    }

    /// The sum, with each factor that several of its products share taken out of them.
    fn factored(&mut self, terms: &[Summand]) -> Id {
        let products: Vec<_> = terms.iter().map(|term| self.factors(term.0)).collect();
        let mut counts = FxHashMap::<Id, usize>::default();
        for factors in products.iter().filter(|factors| factors.len() > 1) {
            for (_, &factor) in factors.iter().enumerate().filter(|(at, factor)| !factors[..*at].contains(factor)) {
                *counts.entry(factor).or_default() += 1;
            }
        }
        let (mut sum, mut groups) = (Summands::new(), Vec::<(Id, Summands)>::new());
        for (&(id, by), mut factors) in terms.iter().zip(products) {
            let count = |at: &usize| counts.get(&factors[*at]).copied().unwrap_or(0);
            let Some(at) = (0..factors.len()).max_by_key(count).filter(|at| factors.len() > 1 && count(at) > 1) else {
                sum.push((self.class(id), by));
                continue;
            };
            let common = factors.remove(at);
            let rest = if factors.len() > 1 { self.graph.apply(Head::Mul, &factors) } else { factors[0] };
            match groups.iter_mut().find(|group| group.0 == common) {
                Some(group) => group.1.push((rest, by)),
                None => groups.push((common, smallvec![(rest, by)])),
            }
        }
        for (common, rest) in groups {
            let rest = self.graph.sum(&rest);
            sum.push((self.graph.apply(Head::Mul, &[rest, common]), 1));
        }
        self.graph.sum(&sum)
    }
}
