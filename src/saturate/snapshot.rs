//! The e-graph as the matcher reads it: two plain arrays, with a note of what is new since the last iteration.

use std::ops::Range;

use egg::Id;

use super::Node;
use super::analysis::EGraph;
use super::language::OpFilter;
use super::tables::Novelty;

#[derive(Clone, Copy, Default)]
pub(super) struct Class {
    /// Where its nodes are. A constant has none, and neither has an id that is not canonical.
    start: u32,
    end: u32,
    pub ops: OpFilter,
    pub width: u32,
    pub is_constant: bool,
    /// The number of a constant, as in [`Constant::small`](super::constants::Constant::small).
    pub small: Option<i64>,
    /// What is new to its users.
    novelty: Novelty,
}

impl Class {
    #[inline]
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Default)]
pub(super) struct Snapshot {
    classes: Vec<Class>,
    nodes: Vec<(Node, Novelty)>,
}

impl Snapshot {
    #[inline]
    pub fn class(&self, id: Id) -> &Class {
        &self.classes[usize::from(id)]
    }

    #[inline]
    pub fn nodes(&self, class: &Class) -> &[(Node, Novelty)] {
        &self.nodes[class.range()]
    }

    /// In ascending order of their ids.
    pub fn classes(&self) -> impl Iterator<Item = (Id, &Class)> {
        self.classes.iter().enumerate().map(|(index, class)| (Id::from(index), class))
    }

    /// Takes the state of `egraph`, which must be rebuilt, and compares it with the `previous` snapshot.
    pub fn take(&mut self, egraph: &mut EGraph, previous: &Snapshot) {
        self.nodes.clear();
        self.nodes.reserve(egraph.nodes().len());
        self.classes.clear();
        self.classes.resize(egraph.nodes().len(), Class::default());
        for eclass in egraph.classes() {
            let index = usize::from(eclass.id);
            let (info, class) = (&egraph.analysis.classes[index], &mut self.classes[index]);
            let old = previous.classes.get(index).copied().unwrap_or_default();
            class.width = info.width();
            if let Some(constant) = info.constant {
                (class.is_constant, class.small) = (true, egraph.analysis.constants[constant].small);
                class.novelty = if old.is_constant { Novelty::Unchanged } else { Novelty::Structure };
                continue;
            }
            class.novelty = if info.has_new_facts { Novelty::Facts } else { Novelty::Unchanged };
            class.start = self.nodes.len() as u32;
            // egg keeps the nodes of a class sorted, so one pass over both lists finds the new ones.
            let mut old_nodes = previous.nodes(&old);
            for node in &eclass.nodes {
                // A node that uses its own class, such as `x & x` in the class of `x`, leads to nothing new.
                let Some(op) = node.op().filter(|_| !node.args().contains(&eclass.id)) else { continue };
                while old_nodes.first().is_some_and(|(old, _)| old < node) {
                    old_nodes = &old_nodes[1..];
                }
                let is_old = old_nodes.first().is_some_and(|(old, _)| old == node);
                self.nodes.push((*node, if is_old { Novelty::Unchanged } else { Novelty::Structure }));
                class.ops.insert(op);
            }
            class.end = self.nodes.len() as u32;
        }
        for (node, novelty) in &mut self.nodes {
            *novelty = node.args().iter().fold(*novelty, |most, &arg| most.max(self.classes[usize::from(arg)].novelty));
        }
        egraph.analysis.classes.iter_mut().for_each(|info| info.has_new_facts = false);
    }
}
