//! Greedy extraction of a graph: a shared term is paid for once, and a value that stays alive is free.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::canonical::distaste;
use super::{Cost, CostModel, Instruction, flags};
use crate::fragment::{Lane, Rewrite, Value, ValueId, ValueSet};
use crate::saturate::{Graph, Id, Kind, Node};
use crate::term::{Flags, LaneCount, Op, Type};

/// Choices settle in a few passes, since classes are visited roughly operands first.
const MAX_PASSES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    /// A value of the fragment, as it stands.
    Old(ValueId),
    /// A node, with an index into the terms for each operand.
    New(Node, [u32; 3]),
}

/// A way to compute a class. Terms never change, so none can contain itself.
struct Term {
    shape: Shape,
    class: Id,
    weight: u64,
    /// The terms that it needs and that cost something, itself included, in ascending order.
    paid: SmallVec<[u32; 12]>,
    total: u64,
}

pub struct Extractor<'a> {
    graph: &'a Graph<'a>,
    model: &'a dyn CostModel,
    /// Those of the roots. Among vectors, a scalar can only be the condition of a `select`.
    lanes: LaneCount,
    terms: Vec<Term>,
    indices: FxHashMap<Shape, u32>,
    best: Vec<Option<u32>>,
}

impl<'a> Extractor<'a> {
    /// `free` are the values that cost nothing to reuse. No `banned` node is used anew.
    pub fn new(graph: &'a Graph, model: &'a dyn CostModel, free: ValueSet, banned: &[Node]) -> Extractor<'a> {
        let lanes = graph.fragment.root_values().map(|root| graph.fragment[root].ty.lanes).max().unwrap_or_default();
        let (terms, indices, best) = (Vec::new(), FxHashMap::default(), vec![None; graph.size()]);
        let mut extractor = Extractor { graph, model, lanes, terms, indices, best };
        extractor.offer_old_values(free);
        let classes: Vec<(Id, &[Node])> = graph.classes().map(|class| (class, graph.nodes(class))).collect();
        for _ in 0..MAX_PASSES {
            let count = extractor.terms.len();
            for &(class, nodes) in &classes {
                for node in nodes.iter().filter(|node| !banned.contains(node)) {
                    extractor.offer_node(class, *node);
                }
            }
            if extractor.terms.len() == count {
                break;
            }
        }
        extractor
    }

    fn offer_old_values(&mut self, free: ValueSet) {
        let (fragment, identity) = (self.graph.fragment, Rewrite::identity(self.graph.fragment));
        for (id, class) in self.graph.values() {
            let priced = Instruction::of(fragment, &identity, id).filter(|_| !free.contains(id));
            let operands = priced.map_or(&[][..], |_| fragment[id].operands());
            let operands: SmallVec<[u32; 3]> =
                operands.iter().map(|&operand| self.indices[&Shape::Old(operand)]).collect();
            let weight = priced.map_or(0, |instruction| weigh(instruction.cost(self.model, false), 0));
            let term = self.push(Shape::Old(id), class, weight, &operands);
            // A constant is made anew: the old one may have poison lanes.
            if self.graph.lanes(class).is_none()
                && self.total(class).is_none_or(|best| self.terms[term as usize].total < best)
            {
                self.best[usize::from(class)] = Some(term);
            }
        }
    }

    fn total(&self, class: Id) -> Option<u64> {
        self.best[usize::from(class)].map(|term| self.terms[term as usize].total)
    }

    fn is_stray_scalar(&self, term: u32) -> bool {
        self.lanes.is_vector()
            && matches!(self.terms[term as usize].shape, Shape::Old(id) if !self.graph.fragment[id].is_vector())
    }

    fn offer_node(&mut self, class: Id, node: Node) {
        let current = self.best[usize::from(class)].map(|term| &self.terms[term as usize]);
        let mut operands = [0; 3];
        for (at, &arg) in node.args().iter().enumerate() {
            match self.best[usize::from(arg)] {
                Some(term) if current.is_some_and(|current| self.terms[term as usize].total > current.total) => return,
                Some(term) if !self.is_stray_scalar(term) || (at == 0 && node.op() == Some(Op::Select)) => {
                    operands[at] = term
                }
                _ => return,
            }
        }
        let shape = Shape::New(node, operands);
        if matches!(node.kind, Kind::Leaf(_)) || self.indices.contains_key(&shape) {
            return;
        }
        let weight = node.op().map_or(0, |op| {
            let constants = std::array::from_fn(|at| Some(self.graph.lanes(*node.args().get(at)?)?[0]));
            let operand_width = self.graph.facts(node.args()[node.args().len() - 1]).width;
            let instruction = Instruction { op, width: node.width, operand_width, constants };
            weigh(instruction.cost(self.model, true), 1 + distaste(&instruction))
        });
        // Following an operand's newer choice at the same total keeps terms shared.
        let follows = current.is_some_and(|current| matches!(current.shape, Shape::New(same, _) if same == node));
        let limit = current.map_or(u64::MAX, |current| current.total + u64::from(follows));
        let term = self.push(shape, class, weight, &operands[..node.args().len()]);
        if self.terms[term as usize].total < limit {
            self.best[usize::from(class)] = Some(term);
        }
    }

    fn push(&mut self, shape: Shape, class: Id, weight: u64, operands: &[u32]) -> u32 {
        let index = self.terms.len() as u32;
        let mut paid: SmallVec<[u32; 12]> =
            operands.iter().flat_map(|&term| &self.terms[term as usize].paid).copied().collect();
        paid.sort_unstable();
        paid.dedup();
        let total = weight + paid.iter().map(|&term| self.terms[term as usize].weight).sum::<u64>();
        paid.extend((weight > 0).then_some(index));
        self.terms.push(Term { shape, class, weight, paid, total });
        self.indices.insert(shape, index);
        index
    }

    /// The best term of each class as a rewrite, and its new nodes, operands first.
    pub fn rewrite(&self, classes: &[Id]) -> Option<(Rewrite, Vec<Node>)> {
        let mut made = Made { rewrite: Rewrite { values: Vec::new(), results: Vec::new() }, ..Made::default() };
        for &class in classes {
            let result = self.emit(self.best[usize::from(class)]?, &mut made);
            made.rewrite.results.push(result);
        }
        Some((made.rewrite, made.nodes))
    }

    /// How many instructions the best term of `class` needs.
    pub fn instructions(&self, class: Id) -> Option<usize> {
        self.best[usize::from(class)].map(|term| self.terms[term as usize].paid.len())
    }

    fn emit(&self, term: u32, made: &mut Made) -> ValueId {
        let (Term { shape, class, .. }, fragment) = (&self.terms[term as usize], self.graph.fragment);
        let (node, operands) = match *shape {
            Shape::Old(id) => return id,
            Shape::New(..) if made.ids.contains_key(&term) => return made.ids[&term],
            Shape::New(node, operands) => (node, operands),
        };
        let value = if let Some(op) = node.op() {
            let mut args: SmallVec<[ValueId; 3]> =
                operands[..op.arity()].iter().map(|&operand| self.emit(operand, made)).collect();
            if op.is_commutative() && self.graph.lanes(node.args()[0]).is_some() {
                args.swap(0, 1);
            }
            made.nodes.push(node);
            let flags = flags::infer(self.graph, op, node.width, node.args()) | self.old_flags(*class, node);
            Value::instruction(op, flags, Type::int(node.width, self.lanes), &args)
        } else {
            let lanes = self.graph.lanes(*class).expect("a new leaf is a constant");
            Value::constant(Type::int(node.width, self.lanes), lanes.iter().map(|lane| Lane::Int(lane.word)))
        };
        let id = made.rewrite.push(fragment, value);
        made.ids.insert(term, id);
        id
    }

    /// The flags of an old instruction that is the same node.
    fn old_flags(&self, class: Id, node: Node) -> Flags {
        let old = self
            .graph
            .values()
            .filter(|&(_, other)| other == class)
            .filter_map(|(id, _)| self.graph.fragment[id].inst());
        let is_same = |inst: &&crate::fragment::Inst| {
            let args: SmallVec<[Id; 3]> = inst.args.iter().map(|&arg| self.graph.class(arg)).collect();
            let same = Node::new(Kind::Op(inst.op), node.width, &args);
            same == node || same.commuted() == Some(node)
        };
        old.filter(is_same).map(|inst| inst.flags).next().unwrap_or(Flags::NONE)
    }
}

#[derive(Default)]
struct Made {
    rewrite: Rewrite,
    nodes: Vec<Node>,
    ids: FxHashMap<u32, ValueId>,
}

/// A cost and a tie-breaker as one number that orders the same way.
fn weigh(cost: Cost, tie_breaker: u32) -> u64 {
    [cost.price, cost.instructions, cost.casts + cost.bulk, tie_breaker]
        .into_iter()
        .fold(0, |weight, part| (weight << 10) + u64::from(part))
}
