//! Searches a fragment with phis. Once a relation is chosen, what is left is straight-line code: compute the roots, and
//! the new phis' edges, from the new phis alone.

use rustc_hash::FxHashMap;

use super::judge::Judge;
use super::relations::{Candidate, candidates};
use super::{Optimizer, Origin};
use crate::extract::{Cost, Extractor};
use crate::fragment::{
    Def, Fragment, Hints, Lane, MAX_SEARCHED_VALUES, Promise, Relation, Rewrite, Value, ValueId, ValueSet,
};
use crate::saturate::Graph;
use crate::term::{Flags, Op, Type, Word, mask};

/// A fragment without phis that stands for one with phis, under one relation.
pub(super) struct Transposed {
    /// The original's values and some more. The root of each edge is what the new phi needs there.
    pub fragment: Fragment,
    /// What each new phi holds, as a value computed from the old phi. These are free to use.
    images: Vec<ValueId>,
    /// The cast that gives an old phi back from its image, if there is one.
    inverse: Option<Op>,
    /// The relation, where it is stated by that cast and not by the images.
    by_cast: Option<(Op, Flags)>,
}

impl Transposed {
    fn new(whole: &Fragment, candidate: Candidate) -> Option<Transposed> {
        let fragment = Fragment { phis: Vec::new(), ..whole.clone() };
        let mut it = Transposed { fragment, images: Vec::new(), inverse: None, by_cast: None };
        for phi in &whole.phis {
            let ty = whole[phi.value].ty;
            let cast = |it: &mut Transposed, op, width, of| it.add(op, ty.with_width(width), of);
            let image = match candidate {
                Candidate::Holds(image) => image,
                Candidate::Cast(op, width) => cast(&mut it, op, width, phi.value),
                Candidate::Undoes(Op::Trunc, width) => cast(&mut it, Op::ZExt, width, phi.value),
                Candidate::Undoes(op, width) => {
                    let high = mask(width - u32::from(op == Op::SExt));
                    let low = if op == Op::SExt { !high & mask(ty.width()) } else { Word::ZERO };
                    it.fragment.values[phi.value.index()].promises.push(Promise::Range { low, high });
                    cast(&mut it, Op::Trunc, width, phi.value)
                }
            };
            it.images.push(image);
            for edge in phi.edges.clone() {
                let value = whole.roots[edge].value;
                it.fragment.roots[edge].value = match candidate {
                    Candidate::Undoes(Op::Trunc, _) if whole[value].op() == Some(Op::Trunc) => {
                        whole[value].operands()[0]
                    }
                    _ => it.substitute(image, phi.value, value),
                };
            }
        }
        it.images.iter().for_each(|image| it.fragment.values[image.index()].hints.kept = true);
        match candidate {
            Candidate::Holds(_) | Candidate::Cast(Op::Trunc, _) => {}
            Candidate::Cast(..) => it.inverse = Some(Op::Trunc),
            Candidate::Undoes(op, _) => (it.inverse, it.by_cast) = (Some(op), Some((op, shared_flags(whole, op)))),
        }
        (it.fragment.values.len() <= MAX_SEARCHED_VALUES).then_some(it)
    }

    fn add(&mut self, op: Op, ty: Type, operand: ValueId) -> ValueId {
        self.fragment.values.push(Value::instruction(op, Flags::NONE, ty, &[operand]));
        ValueId::new(self.fragment.values.len() - 1)
    }

    /// A copy of `id` that reads `value` in place of `phi`.
    fn substitute(&mut self, id: ValueId, phi: ValueId, value: ValueId) -> ValueId {
        let mut copies: FxHashMap<ValueId, ValueId> = [(phi, value)].into_iter().collect();
        for id in Rewrite::default().cone(&self.fragment, &[id]) {
            if self.fragment[id].inst().is_some() {
                let copy = self.fragment[id].with_operands(|operand| *copies.get(&operand).unwrap_or(&operand));
                copies.insert(id, ValueId::new(self.fragment.values.len()));
                self.fragment.values.push(Value { hints: Hints::default(), ..copy });
            }
        }
        copies[&id]
    }

    /// The values that are computed from an old phi otherwise than through its image.
    fn gone(&self, whole: &Fragment) -> ValueSet {
        let mut gone = ValueSet::default();
        for id in self.fragment.ids().filter(|id| !self.images.contains(id)) {
            if whole.is_phi(id) || self.fragment[id].operands().iter().any(|&operand| gone.contains(operand)) {
                gone.insert(id);
            }
        }
        gone
    }

    /// The rewrite of `whole` that a rewrite of this fragment stands for.
    pub fn restore(&self, whole: &Fragment, rewrite: &Rewrite) -> Rewrite {
        let new_phi = |image: &ValueId| {
            Value::new(self.fragment[*image].ty, Def::Input { may_be_undef: true, may_be_poison: true })
        };
        let mut restored = Rewrite::new(self.images.iter().map(new_phi).collect(), Vec::new());
        let copy = |restored: &mut Rewrite, roots: &[ValueId], mut copies: FxHashMap<ValueId, ValueId>| {
            let mut pending = roots.to_vec();
            while let Some(&id) = pending.last() {
                let value = rewrite.get(&self.fragment, id);
                let missing = value.operands().iter().find(|operand| !copies.contains_key(operand));
                if let Some(&operand) = missing.filter(|_| !copies.contains_key(&id)) {
                    pending.push(operand);
                } else if pending.pop().is_some() && !copies.contains_key(&id) {
                    let copy = value.with_operands(|operand| copies[&operand]);
                    let stays = id.index() < whole.values.len() && copy == *value;
                    copies.insert(id, if stays { id } else { restored.push(whole, Value::new(copy.ty, copy.def)) });
                }
            }
            roots.iter().map(|root| copies[root]).collect::<Vec<_>>()
        };
        let new_phis = self.images.iter().enumerate().map(|(index, &image)| (image, whole.new_phi(index))).collect();
        restored.results = copy(&mut restored, &rewrite.results, new_phis);
        restored.relation = Some(match self.by_cast {
            Some((op, flags)) => Relation::OldFromNew(op, flags),
            None => Relation::NewFromOld(copy(&mut restored, &self.images, FxHashMap::default())),
        });
        restored
    }
}

/// The flags of the cast `op` that every edge of every phi has.
fn shared_flags(fragment: &Fragment, op: Op) -> Flags {
    let edges = fragment.phis.iter().flat_map(|phi| &fragment.roots[phi.edges.clone()]);
    let flags =
        edges.map(|edge| fragment[edge.value].inst().filter(|it| it.op == op).map_or(Flags::NONE, |it| it.flags));
    flags.fold(op.allowed_flags(), |shared, flags| shared & flags)
}

/// The roots in groups that share no instruction which could die. Each group is searched apart, so that a lone root
/// has the use of its conditions and flags.
fn groups(fragment: &Fragment) -> Vec<Vec<usize>> {
    let (dying, mut groups) = (fragment.dying(), Vec::<(ValueSet, Vec<usize>)>::new());
    for (index, root) in fragment.roots.iter().enumerate() {
        let own = fragment.cone([root.value]) & &dying;
        let joined = groups.extract_if(.., |(values, _)| values.iter().any(|id| own.contains(id)));
        let group =
            joined.fold((own.clone(), vec![index]), |(a, first), (b, second)| (a | b, [second, first].concat()));
        groups.push(group);
    }
    groups.into_iter().map(|(_, roots)| roots).collect()
}

impl Optimizer {
    pub(super) fn search_phis(&self, whole: &Fragment, judge: &mut Judge) {
        for transposed in candidates(whole).into_iter().filter_map(|candidate| Transposed::new(whole, candidate)) {
            let found = self.search_transposed(whole, &transposed, judge);
            if found.is_some_and(|rewrite| judge.consider_in(Some(&transposed), rewrite, Origin::ControlFlow)) {
                return;
            }
        }
    }

    /// Gives up as soon as the roots that it has searched cost more than the judge would accept for all.
    fn search_transposed(&self, whole: &Fragment, transposed: &Transposed, judge: &mut Judge) -> Option<Rewrite> {
        let Transposed { fragment, images, inverse, by_cast } = transposed;
        let (gone, mut results) = (transposed.gone(whole), Vec::from_iter(fragment.root_values()));
        let mut so_far = Rewrite::default();
        for group in groups(fragment) {
            let roots = group.iter().map(|&index| fragment.roots[index].clone()).collect();
            let part = Fragment { roots, ..fragment.clone() };
            let conditions = part.roots.iter().flat_map(|root| &root.conditions).map(|condition| condition.value);
            let edges = group.iter().filter(|&&index| whole.phi_of_edge(index).is_some());
            let edges: Vec<ValueId> = edges.map(|&index| whole.roots[index].value).collect();
            let wanted = part.root_values().chain(conditions).chain(images.iter().chain(&edges).copied());
            let mut graph = Graph::new(&part, part.cone(wanted));
            let is_poison = |&edge: &ValueId| whole[edge].def == Value::constant(whole[edge].ty, [Lane::Poison]).def;
            let found = if group.len() == 1 && (graph.is_contradictory() || edges.iter().any(is_poison)) {
                let poison = Value::constant(part[part.roots[0].value].ty, [Lane::Poison]);
                Rewrite::new(vec![poison], vec![ValueId::new(part.values.len())])
            } else {
                for (phi, &image) in whole.phis.iter().zip(images) {
                    let Some(op) = *inverse else { break };
                    let restored = graph.operation(op, whole[phi.value].width(), &[graph.class(image)]);
                    graph.equate(graph.class(phi.value), restored);
                }
                if let Some((op @ (Op::ZExt | Op::SExt), _)) = *by_cast {
                    let needed = |&edge: &ValueId| match graph.facts(graph.class(edge)) {
                        facts if op == Op::ZExt => facts.unsigned_bits(),
                        facts => facts.signed_bits(),
                    };
                    let is_open = |edge: &&ValueId| !is_poison(edge);
                    if !edges.iter().filter(is_open).all(|edge| needed(edge) <= part[images[0]].width()) {
                        return None;
                    }
                }
                judge.outcome.work += self.saturate(&mut graph, None).1 + graph.work();
                let classes: Vec<_> = part.root_values().map(|root| graph.class(root)).collect();
                Extractor::new(&graph, self.model(), part.alive(), gone.clone(), &[]).rewrite(&classes)?.0
            };
            for (index, result) in group.into_iter().zip(so_far.append(fragment, &found)) {
                so_far.results.push(result);
                results[index] = result;
            }
            if Cost::of(fragment, &so_far, self.model()).price > judge.best().price {
                return None;
            }
        }
        Some(Rewrite::new(so_far.values, results))
    }
}
