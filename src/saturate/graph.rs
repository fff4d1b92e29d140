//! A fragment as an e-graph.

use egg::Id;
use smallvec::SmallVec;

use super::analysis::{ClassInfo, EGraph, add_constant, fold, info, transfer_classes};
use super::constants::as_small;
use super::{Kind, Node};
use crate::facts::{Facts, FactsIn};
use crate::fragment::{Def, Fragment, Rewrite, Value, ValueId, ValueSet};
use crate::machine::{Bits, MACHINE_WIDTH};
use crate::term::{Int, Op, Word};

pub struct Graph<'f> {
    pub fragment: &'f Fragment,
    pub(super) egraph: EGraph,
    /// The class that each value had when it was added.
    values: Vec<Option<Id>>,
    /// Whether every value of the fragment fits a machine word.
    pub(super) is_narrow: bool,
    /// How many classes have been visited to restore congruence, and how many matches have been checked.
    pub(super) visits: u64,
    pub(super) matches: u64,
}

impl<'f> Graph<'f> {
    /// Holds `wanted`, a set that is closed under operands, and what may be assumed at the roots.
    pub fn new(fragment: &'f Fragment, wanted: ValueSet) -> Graph<'f> {
        let is_narrow = fragment.values.iter().all(|value| value.width() <= MACHINE_WIDTH);
        let values = vec![None; fragment.values.len()];
        let mut graph = Graph { fragment, egraph: EGraph::default(), values, is_narrow, visits: 0, matches: 0 };
        for id in wanted.iter() {
            let value = &fragment[id];
            let class = match value.inst() {
                Some(inst) if inst.op == Op::Freeze && fragment.is_well_defined(inst.args[0]) => {
                    graph.class(inst.args[0])
                }
                _ if value.is_input() || value.op() == Some(Op::Freeze) || value.crosses_lanes() => {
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

    /// The work done on this graph so far, in units of about 0.1 µs. It is the same on every machine.
    pub fn work(&self) -> u64 {
        // The weights are fitted to CPU times on real programs.
        20 + 5 * self.size() as u64 + self.egraph.analysis.recomputations + self.visits + 2 * self.matches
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
                let lanes = (0..lanes.len()).map(|lane| value.filled(lane)).collect();
                let index = self.egraph.analysis.constants.intern_lanes(lanes);
                add_constant(&mut self.egraph, index)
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

    #[inline]
    pub fn class(&self, id: ValueId) -> Id {
        self.find(self.values[id.index()].expect("the value is in the graph"))
    }

    #[inline]
    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    /// The number of nodes ever added, which is one more than the greatest id.
    #[inline]
    pub fn size(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// The canonical ids, in ascending order.
    pub fn classes(&self) -> impl Iterator<Item = Id> {
        (0..self.size()).map(Id::from).filter(|&id| self.find(id) == id)
    }

    pub fn nodes(&self, class: Id) -> &[Node] {
        &self.egraph[class].nodes
    }

    #[inline]
    pub(super) fn info(&self, class: Id) -> &ClassInfo {
        info(&self.egraph, class)
    }

    #[inline]
    pub fn width(&self, class: Id) -> u32 {
        self.info(class).width()
    }

    #[inline]
    pub fn facts(&self, class: Id) -> Facts {
        self.info(class).facts()
    }

    /// The numbers of a constant class: one for a scalar or a splat, otherwise one for each lane.
    #[inline]
    pub fn lanes(&self, class: Id) -> Option<&[Int]> {
        self.info(class).constant.map(|index| self.lanes_of_constant(index))
    }

    /// The same of a constant node. After a contradiction its class may not know that it holds one.
    #[inline]
    pub fn lanes_of_constant(&self, index: u32) -> &[Int] {
        &self.egraph.analysis.constants[index].lanes
    }

    pub fn is_contradictory(&self) -> bool {
        self.egraph.analysis.contradiction
    }

    /// The class of a scalar or a splat.
    pub(super) fn number<W: Bits>(&mut self, number: W, width: u32) -> Id {
        let index = self.egraph.analysis.constants.intern(number, width);
        add_constant(&mut self.egraph, index)
    }

    /// The class of `op` on `args`. No node is added where the result is a constant or an operand.
    pub fn operation(&mut self, op: Op, width: u32, args: &[Id]) -> Id {
        let (first, last) = (self.info(args[0]), self.info(args[args.len() - 1]));
        let is_neutral = |operand: &ClassInfo| {
            let small = |index| self.egraph.analysis.constants[index].small;
            operand.constant.zip(op.neutral()).is_some_and(|(index, neutral)| small(index) == as_small(neutral, width))
        };
        if (op.resizes() && first.width() == width) || is_neutral(last) {
            return self.find(args[0]);
        } else if first.constant.is_none() {
            return self.egraph.add(Node::new(Kind::Op(op), width, args));
        } else if op.is_commutative() && is_neutral(first) {
            return self.find(args[1]);
        }
        let node = Node::new(Kind::Op(op), width, args);
        match fold::<Word>(&mut self.egraph, op, width, args) {
            Some(index) => add_constant(&mut self.egraph, index),
            // LLVM writes a constant on the right.
            None => self.egraph.add(node.commuted().unwrap_or(node)),
        }
    }

    /// The class of `op` on `args`, if the graph has that node.
    #[inline]
    pub fn lookup(&self, op: Op, width: u32, args: &[Id]) -> Option<Id> {
        let may_exist = args.iter().all(|&arg| self.info(arg).users.may_hold(op));
        may_exist.then(|| self.egraph.lookup(Node::new(Kind::Op(op), width, args)))?
    }

    /// What is known of `op` on `args`, without adding it.
    pub fn foresee(&self, op: Op, width: u32, args: &[Id]) -> Facts {
        match self.lookup(op, width, args) {
            Some(class) => self.facts(class),
            None if width.max(self.width(args[args.len() - 1])) <= MACHINE_WIDTH => {
                transfer_classes::<u64>(&self.egraph, op, width, args).convert()
            }
            None => transfer_classes(&self.egraph, op, width, args),
        }
    }

    /// Merges two classes. Returns whether they were distinct.
    pub fn equate(&mut self, a: Id, b: Id) -> bool {
        self.find(a) != self.find(b) && self.egraph.union(a, b)
    }

    /// Adds `facts` to what is known of `class`. Returns whether that improved it.
    pub(super) fn learn<W: Bits>(&mut self, class: Id, facts: FactsIn<W>) -> bool {
        let class = self.find(class);
        let improved = self.egraph.analysis.refine(class, &facts, None).0;
        if improved {
            // This makes egg pass the news on to the users of the class in the next rebuild.
            self.egraph.set_analysis_data(class, class);
            self.egraph.clean = false;
        }
        improved
    }

    /// Restores congruence, and propagates improved facts.
    pub fn rebuild(&mut self) {
        if !self.egraph.clean {
            rebuild(&mut self.egraph);
            self.visits += self.egraph.number_of_classes() as u64;
        }
    }
}

/// egg times a rebuild for its log, on a clock that spins for up to 0.2 s to calibrate itself in each process. A stopped
/// clock takes its place.
pub fn rebuild<L: egg::Language, N: egg::Analysis<L>>(egraph: &mut egg::EGraph<L, N>) {
    thread_local!(static STOPPED: quanta::Clock = quanta::Clock::mock().0);
    STOPPED.with(|clock| quanta::with_clock(clock, || egraph.rebuild()));
}
