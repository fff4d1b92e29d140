//! Applies the idioms to the e-graph.
//!
//! A block has thousands of classes, so this makes a few passes, and each looks only at what the last one changed. egg's
//! own matcher does not know that a sum has any number of terms in any order.

use egg::{Id, Language};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::graph::Graph;
use super::language::{Node, Summands};
use super::ranges;
use crate::facts::Interval;
use crate::rules::idioms::{Condition, Head, Idiom, Term, is_capital};
use crate::saturate::rebuild;

/// The longest chain of shipped idioms has three.
const MAX_PASSES: usize = 4;
/// Users' idioms may feed each other without end. The shipped ones add less than the graph had.
const MAX_GROWTH: usize = 4;
/// Of one pattern at one node.
const MAX_MATCHES: usize = 8;

type Bindings = SmallVec<[Option<Id>; 4]>;
type Matches = SmallVec<[Bindings; 2]>;

impl Graph<'_> {
    /// Afterwards `roots` and every other class must be looked up with [`Graph::find`].
    pub fn saturate(&mut self, roots: &[Id]) {
        let (classes, _) = self.reachable(roots);
        let all: Vec<(Id, Node)> = classes.into_iter().map(|id| (id, self[id].node.clone())).collect();
        let mut pending = all.clone();
        let (limit, mut found) = (MAX_GROWTH * self.size(), Vec::new());
        for _ in 0..MAX_PASSES {
            let (mut equal, mut added) = (Vec::new(), Vec::new());
            for (id, node) in &pending {
                for (index, idiom) in self.idioms.idioms.iter().enumerate() {
                    if may_match(&idiom.left, node) && self.size() < limit {
                        let rights = self.rewrite(idiom, node, &mut added);
                        equal.extend(
                            rights
                                .into_iter()
                                .filter(|&right| self.find(right) != self.find(*id))
                                .map(|right| (*id, right, index)),
                        );
                    }
                }
            }
            for &(_, right, index) in &equal {
                found.push((self[right].node.clone(), index));
            }
            pending = added.into_iter().map(|id| (id, self[id].node.clone())).collect();
            let grown: FxHashSet<Id> = equal.iter().map(|found| found.0).collect();
            pending.extend(all.iter().filter(|(_, node)| node.args.iter().any(|arg| grown.contains(arg))).cloned());
            for (left, right, _) in equal {
                self.egraph.union(left, right);
            }
            rebuild(&mut self.egraph);
        }
        for (node, index) in found {
            self.found_by.entry(node.map_children(|id| self.egraph.find(id))).or_insert(index);
        }
    }

    /// The classes of the right side, for each way in which the idiom applies. New classes are noted in `added`.
    fn rewrite(&mut self, idiom: &Idiom, node: &Node, added: &mut Vec<Id>) -> SmallVec<[Id; 2]> {
        let mut rights = SmallVec::new();
        for bindings in self.match_node(idiom, &idiom.left, node, smallvec![None; idiom.variables.len()]) {
            let variables: SmallVec<[Id; 4]> = bindings.into_iter().flatten().collect();
            if idiom.conditions.iter().all(|condition| self.holds(condition, &variables)) {
                let right = self.instantiate(&idiom.right, &variables, added);
                if !rights.contains(&right) {
                    rights.push(right);
                }
            }
        }
        rights
    }

    fn instantiate(&mut self, term: &Term, variables: &[Id], added: &mut Vec<Id>) -> Id {
        match term {
            Term::Variable(index) => variables[*index],
            Term::Number(number) => self.constant(*number),
            Term::Apply(head, args) => {
                let args: SmallVec<[Id; 3]> = args.iter().map(|arg| self.instantiate(arg, variables, added)).collect();
                let (size, id) = (self.size(), self.apply(*head, &args));
                if usize::from(id) >= size {
                    added.push(id);
                }
                id
            }
        }
    }

    fn holds(&self, condition: &Condition, variables: &[Id]) -> bool {
        let known: SmallVec<[Interval; 4]> = variables.iter().map(|&id| self[id].range).collect();
        let range = |term: &Term| ranges::of_term(term, &known, &self.idioms.definitions);
        match condition {
            Condition::Fits(term, bits, signed) => range(term).fits(*bits, *signed),
            Condition::Exceeds(term, bits, signed) => !range(term).fits(*bits, *signed),
            Condition::AtMost(a, b) => range(a).high <= range(b).low,
            Condition::Invariant(term) => {
                let known: SmallVec<[bool; 4]> = variables.iter().map(|&id| self[id].is_invariant).collect();
                term.fold(&mut (), &known, &|(), _| true, &|(), _, args| args.iter().all(|&arg| arg))
            }
        }
    }

    fn match_class(&mut self, idiom: &Idiom, pattern: &Term, id: Id, mut bindings: Bindings) -> Matches {
        let is_match = match *pattern {
            Term::Number(number) => self.as_constant(id) == Some(number),
            Term::Variable(index) => {
                let bound = *bindings[index].get_or_insert(id);
                self.find(bound) == self.find(id)
                    && (!is_capital(&idiom.variables[index]) || self.as_constant(id).is_some())
            }
            Term::Apply(..) => {
                let nodes = self.egraph[id].nodes.iter().filter(|node| may_match(pattern, node));
                let mut all = Matches::new();
                for node in nodes.cloned().collect::<SmallVec<[Node; 1]>>() {
                    all.extend(self.match_node(idiom, pattern, &node, bindings.clone()));
                }
                return all;
            }
        };
        if is_match { smallvec![bindings] } else { Matches::new() }
    }

    fn match_each(&mut self, idiom: &Idiom, pairs: &[(&Term, Id)], bindings: Bindings) -> Matches {
        let mut all: Matches = smallvec![bindings];
        for &(pattern, id) in pairs {
            let matches = all.into_iter().flat_map(|bindings| self.match_class(idiom, pattern, id, bindings));
            all = matches.take(MAX_MATCHES).collect();
        }
        all
    }

    /// For a node that [`may_match`].
    fn match_node(&mut self, idiom: &Idiom, pattern: &Term, node: &Node, bindings: Bindings) -> Matches {
        let Term::Apply(head, patterns) = pattern else { return Matches::new() };
        let args = match (head, node.summands()) {
            (Head::Add | Head::Sub, Some(terms)) => return self.match_sum(idiom, pattern, terms, bindings),
            (_, Some(terms)) => smallvec![terms[0].0, self.constant(terms[0].1.into())],
            (_, None) => node.args.clone(),
        };
        let mut pairs: SmallVec<[_; 3]> = patterns.iter().zip(args).collect();
        let mut all = self.match_each(idiom, &pairs, bindings.clone());
        if head.is_commutative() && pairs[0].1 != pairs[1].1 {
            (pairs[0].1, pairs[1].1) = (pairs[1].1, pairs[0].1);
            all.extend(self.match_each(idiom, &pairs, bindings));
        }
        all
    }

    /// A number or a capital takes the sum's constant. Each other part of the pattern takes one term from the end, and
    /// the first variable of each sign takes all terms of that sign that are left.
    fn match_sum(&mut self, idiom: &Idiom, pattern: &Term, mut terms: Summands, bindings: Bindings) -> Matches {
        let mut parts = SmallVec::new();
        signed_parts(pattern, 1, &mut parts);
        let is_constant = |part: &Term| match *part {
            Term::Variable(index) => is_capital(&idiom.variables[index]),
            Term::Number(_) => true,
            Term::Apply(..) => false,
        };
        let mut pairs = SmallVec::<[(&Term, Id); 4]>::new();
        if let Some(at) = parts.iter().position(|part| is_constant(part.0)) {
            let Some((constant, _)) = terms.pop().filter(|last| self.as_constant(last.0).is_some()) else {
                return Matches::new();
            };
            let (part, sign) = parts.remove(at);
            pairs.push((part, self.scaled(constant, sign)));
        }
        if terms.len() < parts.len() || parts.is_empty() {
            return Matches::new();
        }
        parts.sort_by_key(|part| part.0.head().is_some());
        let has_both_signs = parts.iter().any(|part| part.1 != parts[0].1);
        while let Some((part, sign)) = parts.pop() {
            let takes_all = part.head().is_none() && parts.iter().all(|other| other.1 != sign);
            let mut taken = Summands::new();
            for at in (0..terms.len()).rev() {
                let (id, by) = terms[at];
                let is_negative = by < 0 || self.as_constant(id).is_some_and(|number| number < 0);
                let has_its_sign = !has_both_signs || is_negative == (sign < 0);
                let has_its_head = part.head().is_none() || by != sign || may_match(part, &self[id].node);
                if has_its_sign && has_its_head && (takes_all || taken.is_empty()) {
                    taken.push((terms.remove(at).0, by.wrapping_mul(sign)));
                }
            }
            if taken.is_empty() {
                return Matches::new();
            }
            pairs.push((part, self.sum(&taken)));
        }
        if terms.is_empty() { self.match_each(idiom, &pairs, bindings) } else { Matches::new() }
    }
}

/// Whether the node has the pattern's head. A multiple of one term is a product too.
fn may_match(pattern: &Term, node: &Node) -> bool {
    match (pattern.head(), node.head()) {
        (Some(Head::Sub), Some(Head::Add)) => true,
        (Some(Head::Mul), Some(Head::Add)) => node.len() == 1,
        (wanted, head) => wanted == head,
    }
}

fn signed_parts<'a>(pattern: &'a Term, sign: i64, parts: &mut SmallVec<[(&'a Term, i64); 4]>) {
    match pattern {
        Term::Apply(Head::Add, args) => args.iter().for_each(|arg| signed_parts(arg, sign, parts)),
        Term::Apply(Head::Sub, args) => {
            signed_parts(&args[0], sign, parts);
            signed_parts(&args[1], -sign, parts);
        }
        _ => parts.push((pattern, sign)),
    }
}
