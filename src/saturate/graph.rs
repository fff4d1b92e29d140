//! A fragment as an e-graph.

use egg::{Analysis, Id};
use smallvec::{SmallVec, smallvec};

use super::analysis::{EGraph, Knowledge, Lanes, fold};
use super::{Kind, Node};
use crate::facts::{Facts, transfer};
use crate::fragment::{Def, Fragment, Rewrite, Value, ValueId, ValueSet};
use crate::term::{Concrete, Int, Op, meaning};

pub struct Graph<'f> {
    pub fragment: &'f Fragment,
    pub(super) egraph: EGraph,
    /// The class that each value had when it was added.
    values: Vec<Option<Id>>,
}

impl<'f> Graph<'f> {
    /// Holds `wanted`, a set that is closed under operands, and what may be assumed at the roots.
    pub fn new(fragment: &'f Fragment, wanted: ValueSet) -> Graph<'f> {
        let mut graph = Graph { fragment, egraph: EGraph::default(), values: vec![None; fragment.values.len()] };
        for id in wanted.iter() {
            let value = &fragment[id];
            let class = match value.inst() {
                Some(inst) if inst.op == Op::Freeze && fragment.is_well_defined(inst.args[0]) => {
                    graph.class(inst.args[0])
                }
                _ if value.is_input() || value.op() == Some(Op::Freeze) => {
                    graph.egraph.add(Node::new(Kind::Leaf(id), value.width(), &[]))
                }
                _ => graph.add(value, |graph, operand| graph.class(operand)),
            };
            graph.values[id.index()] = Some(class);
            if !value.promises.is_empty() {
                graph.learn(class, value.promised());
            }
        }
        graph.assume();
        graph
    }

    /// Adds a rewrite's values, and returns the class of each result.
    pub fn insert(&mut self, rewrite: &Rewrite) -> Vec<Id> {
        let mut added: Vec<Id> = Vec::new();
        let class = |graph: &Graph, added: &[Id], id: ValueId| match id.index().checked_sub(graph.values.len()) {
            Some(new) => added[new],
            None => graph.class(id),
        };
        for value in &rewrite.values {
            added.push(self.add(value, |graph, operand| class(graph, &added, operand)));
        }
        rewrite.results.iter().map(|&result| class(self, &added, result)).collect()
    }

    fn add(&mut self, value: &Value, class: impl Fn(&Graph, ValueId) -> Id) -> Id {
        match &value.def {
            Def::Constant(lanes) => {
                let numbers: Lanes = (0..lanes.len()).map(|lane| value.filled(lane)).collect();
                self.constant(fold(&[&numbers], |lane| lane[0]))
            }
            Def::Inst(inst) => {
                let args: SmallVec<[Id; 3]> = inst.args.iter().map(|&arg| class(self, arg)).collect();
                self.operation(inst.op, value.width(), &args)
            }
            Def::Input { .. } => unreachable!("inputs are leaves"),
        }
    }

    /// The fragment's values that the graph holds, with their classes.
    pub fn values(&self) -> impl Iterator<Item = (ValueId, Id)> {
        self.fragment.ids().zip(&self.values).filter_map(|(id, class)| Some((id, self.find((*class)?))))
    }

    pub fn class(&self, id: ValueId) -> Id {
        self.find(self.values[id.index()].expect("the value is in the graph"))
    }

    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    /// One more than the greatest id, and the number of nodes ever added.
    pub fn size(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// In ascending order.
    pub fn classes(&self) -> impl Iterator<Item = Id> {
        (0..self.size()).map(Id::from).filter(|&id| self.find(id) == id)
    }

    pub fn nodes(&self, class: Id) -> &[Node] {
        &self.egraph[class].nodes
    }

    pub fn facts(&self, class: Id) -> &Facts {
        &self.egraph[class].data.facts
    }

    pub fn lanes(&self, class: Id) -> Option<&[Int]> {
        self.egraph[class].data.constant.map(|index| &self.egraph.analysis.constants[index as usize][..])
    }

    pub fn is_contradictory(&self) -> bool {
        self.egraph.analysis.contradiction
    }

    pub(super) fn constant(&mut self, lanes: Lanes) -> Id {
        let (width, index) = (lanes[0].width, self.egraph.analysis.intern(lanes));
        self.egraph.add(Node::new(Kind::Constant(index), width, &[]))
    }

    pub fn number(&mut self, number: Int) -> Id {
        self.constant(smallvec![number])
    }

    /// The class of `op` on `args`. No node is added where the result is a constant or an operand.
    pub fn operation(&mut self, op: Op, width: u32, args: &[Id]) -> Id {
        let constants: SmallVec<[Option<&[Int]>; 3]> = args.iter().map(|&arg| self.lanes(arg)).collect();
        let neutral = |at: usize| op.neutral().is_some_and(|n| constants[at] == Some(&[Int::small(n, width)]));
        let folded = constants.iter().copied().collect::<Option<SmallVec<[_; 3]>>>();
        let folded = folded.map(|args| fold(&args, |lane| meaning::value(&mut Concrete, op, width, lane)));
        let swap = op.is_commutative() && constants[0].is_some();
        if (op.is_cast() && self.facts(args[0]).width == width) || neutral(args.len() - 1) {
            return self.find(args[0]);
        } else if swap && neutral(0) {
            return self.find(args[1]);
        }
        drop(constants);
        if let Some(lanes) = folded {
            return self.constant(lanes);
        }
        let node = Node::new(Kind::Op(op), width, args);
        match node.commuted() {
            Some(commuted) => {
                self.egraph.lookup(commuted).unwrap_or_else(|| self.egraph.add(if swap { commuted } else { node }))
            }
            None => self.egraph.add(node),
        }
    }

    pub fn lookup(&self, op: Op, width: u32, args: &[Id]) -> Option<Id> {
        let node = Node::new(Kind::Op(op), width, args);
        self.egraph.lookup(node).or_else(|| self.egraph.lookup(node.commuted()?))
    }

    /// What is known of `op` on `args`, without adding it.
    pub fn foresee(&self, op: Op, width: u32, args: &[Id]) -> Facts {
        let operands = || args.iter().map(|&arg| self.facts(arg)).collect::<SmallVec<[_; 3]>>();
        self.lookup(op, width, args).map_or_else(|| transfer(op, width, &operands()), |class| *self.facts(class))
    }

    /// Returns whether the classes were distinct.
    pub fn equate(&mut self, a: Id, b: Id) -> bool {
        self.egraph.union(a, b)
    }

    /// Returns whether the facts were news.
    pub(super) fn learn(&mut self, class: Id, facts: Facts) -> bool {
        let (mut data, learned) = (self.egraph[class].data.clone(), self.egraph.analysis.data(facts));
        let improved = Knowledge::merge(&mut self.egraph.analysis, &mut data, learned).0;
        if improved {
            self.egraph.set_analysis_data(class, data);
        }
        improved
    }

    /// egg times this for its log, on a clock that spins for up to 0.2 s to calibrate itself in each process.
    /// A stopped clock takes its place.
    pub(super) fn restore_congruence(&mut self) {
        thread_local!(static STOPPED: quanta::Clock = quanta::Clock::mock().0);
        STOPPED.with(|clock| quanta::with_clock(clock, || self.egraph.rebuild()));
    }

    /// Restores congruence, also between nodes whose operands stand in opposite orders.
    pub fn rebuild(&mut self) {
        loop {
            self.restore_congruence();
            let twins = self.classes().flat_map(|class| {
                let commuted = self.nodes(class).iter().filter_map(|node| self.egraph.lookup(node.commuted()?));
                commuted.filter(move |&twin| twin != class).map(move |twin| (class, twin))
            });
            let twins: Vec<(Id, Id)> = twins.collect();
            if twins.is_empty() {
                return;
            }
            twins.into_iter().for_each(|(a, b)| _ = self.equate(a, b));
        }
    }
}
