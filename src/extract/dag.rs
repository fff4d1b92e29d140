//! Greedy extraction of a graph: a shared term is paid for once, and a value that stays alive is free.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::canonical::uncanonical;
use super::{CostModel, Instruction, flags};
use crate::fragment::{Lane, Rewrite, Value, ValueId, ValueSet};
use crate::saturate::{Graph, Id, Kind, Node};
use crate::term::{Flags, LaneCount, Op, Type};

/// Choices settle in a few passes, since classes are visited roughly operands first.
const MAX_PASSES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pick {
    /// A value of the fragment, as it stands.
    Old(ValueId),
    /// A node, with an index into the choices for each operand.
    New(Node, [u32; 3]),
}

/// A way to compute a class. It never changes once it is made, so it cannot come to contain itself.
struct Choice {
    pick: Pick,
    class: Id,
    weight: u64,
    /// The choices that it needs and that cost something, itself included, in ascending order.
    paid: SmallVec<[u32; 12]>,
    total: u64,
}

pub struct Extractor<'a> {
    graph: &'a Graph<'a>,
    model: &'a dyn CostModel,
    /// Those of the roots. Among vectors, a scalar can only be the condition of a `select`.
    lanes: LaneCount,
    choices: Vec<Choice>,
    indices: FxHashMap<Pick, u32>,
    best: Vec<Option<u32>>,
}

impl<'a> Extractor<'a> {
    /// `free` are the values that cost nothing to reuse, and `gone` those that cannot be reused. No `banned`
    /// node is used anew.
    pub fn new(
        graph: &'a Graph,
        model: &'a dyn CostModel,
        free: ValueSet,
        gone: ValueSet,
        banned: &[Node],
    ) -> Extractor<'a> {
        let lanes = graph.fragment.root_values().map(|root| graph.fragment[root].ty.lanes).max().unwrap_or_default();
        let (choices, indices, best) = (Vec::new(), FxHashMap::default(), vec![None; graph.size()]);
        let mut extractor = Extractor { graph, model, lanes, choices, indices, best };
        extractor.offer_old_values(free, gone);
        let classes: Vec<(Id, &[Node])> = graph.classes().map(|class| (class, graph.nodes(class))).collect();
        for _ in 0..MAX_PASSES {
            let count = extractor.choices.len();
            for &(class, nodes) in &classes {
                for node in nodes.iter().filter(|node| !banned.contains(node)) {
                    extractor.offer_node(class, *node);
                }
            }
            if extractor.choices.len() == count {
                break;
            }
        }
        extractor
    }

    fn offer_old_values(&mut self, free: ValueSet, gone: ValueSet) {
        let (fragment, identity) = (self.graph.fragment, Rewrite::identity(self.graph.fragment));
        for (id, class) in self.graph.values().filter(|&(id, _)| !gone.contains(id)) {
            let priced = Instruction::of(fragment, &identity, id).filter(|_| !free.contains(id));
            let operands = priced.map_or(&[][..], |_| fragment[id].operands());
            let operands: SmallVec<[u32; 3]> =
                operands.iter().map(|&operand| self.indices[&Pick::Old(operand)]).collect();
            let weight = priced.map_or(0, |instruction| instruction.cost(self.model, false).packed(0));
            let choice = self.push(Pick::Old(id), class, weight, &operands);
            // A constant is made anew: the old one may have poison lanes.
            if self.graph.lanes(class).is_none()
                && self.total(class).is_none_or(|best| self.choices[choice as usize].total < best)
            {
                self.best[usize::from(class)] = Some(choice);
            }
        }
    }

    fn total(&self, class: Id) -> Option<u64> {
        self.best[usize::from(class)].map(|choice| self.choices[choice as usize].total)
    }

    fn is_stray_scalar(&self, choice: u32) -> bool {
        self.lanes.is_vector()
            && matches!(self.choices[choice as usize].pick, Pick::Old(id) if !self.graph.fragment[id].is_vector())
    }

    fn offer_node(&mut self, class: Id, node: Node) {
        let current = self.best[usize::from(class)].map(|choice| &self.choices[choice as usize]);
        let mut operands = [0; 3];
        for (at, &arg) in node.args().iter().enumerate() {
            match self.best[usize::from(arg)] {
                Some(choice) if current.is_some_and(|current| self.choices[choice as usize].total > current.total) => {
                    return;
                }
                Some(choice) if !self.is_stray_scalar(choice) || (at == 0 && node.op() == Some(Op::Select)) => {
                    operands[at] = choice
                }
                _ => return,
            }
        }
        let pick = Pick::New(node, operands);
        if matches!(node.kind, Kind::Leaf(_)) || self.indices.contains_key(&pick) {
            return;
        }
        let weight = node.op().map_or(0, |op| {
            let constants = std::array::from_fn(|at| Some(self.graph.lanes(*node.args().get(at)?)?[0]));
            let operand_width = self.graph.width(node.args()[node.args().len() - 1]);
            let fragment = self.graph.fragment;
            let is_load = |pick| matches!(pick, Pick::Old(id) if fragment[id].hints.loaded);
            let reads_load = op.is_cast() && is_load(self.choices[operands[0] as usize].pick);
            let (width, lanes, processor) = (node.width, self.lanes, fragment.processor);
            let instruction = Instruction { op, width, operand_width, constants, lanes, reads_load, processor };
            instruction.cost(self.model, true).packed(1 + uncanonical(&instruction))
        });
        // If an operand has a newer choice of the same cost, this node moves to it too. Otherwise the old and the new
        // choice could both end up in the result, and be paid for twice.
        let follows = current.is_some_and(|current| matches!(current.pick, Pick::New(same, _) if same == node));
        let limit = current.map_or(u64::MAX, |current| current.total + u64::from(follows));
        let choice = self.push(pick, class, weight, &operands[..node.args().len()]);
        if self.choices[choice as usize].total < limit {
            self.best[usize::from(class)] = Some(choice);
        }
    }

    fn push(&mut self, pick: Pick, class: Id, weight: u64, operands: &[u32]) -> u32 {
        let index = self.choices.len() as u32;
        let mut paid: SmallVec<[u32; 12]> =
            operands.iter().flat_map(|&choice| &self.choices[choice as usize].paid).copied().collect();
        paid.sort_unstable();
        paid.dedup();
        let total = weight + paid.iter().map(|&choice| self.choices[choice as usize].weight).sum::<u64>();
        paid.extend((weight > 0).then_some(index));
        self.choices.push(Choice { pick, class, weight, paid, total });
        self.indices.insert(pick, index);
        index
    }

    /// The best choice of each class as a rewrite, and its new nodes, operands first.
    pub fn rewrite(&self, classes: &[Id]) -> Option<(Rewrite, Vec<Node>)> {
        let mut made = Made::default();
        for &class in classes {
            let result = self.emit(self.best[usize::from(class)]?, &mut made);
            made.rewrite.results.push(result);
        }
        Some((made.rewrite, made.nodes))
    }

    /// How many instructions the best choice of `class` needs.
    pub fn instructions(&self, class: Id) -> Option<usize> {
        self.best[usize::from(class)].map(|choice| self.choices[choice as usize].paid.len())
    }

    fn emit(&self, choice: u32, made: &mut Made) -> ValueId {
        let (Choice { pick, class, .. }, fragment) = (&self.choices[choice as usize], self.graph.fragment);
        let (node, operands) = match *pick {
            Pick::Old(id) => return id,
            Pick::New(..) if made.ids.contains_key(&choice) => return made.ids[&choice],
            Pick::New(node, operands) => (node, operands),
        };
        let value = if let Some(op) = node.op() {
            let mut args: SmallVec<[ValueId; 3]> =
                operands[..op.arity()].iter().map(|&operand| self.emit(operand, made)).collect();
            // Operands stand in the order of their definitions, and a constant stands last.
            let rank = |at: usize| (self.graph.lanes(node.args()[at]).is_some(), args[at]);
            if op.is_commutative() && rank(0) > rank(1) {
                args.swap(0, 1);
            }
            made.nodes.push(node);
            let flags = flags::infer(self.graph, op, node.width, node.args()) | self.old_flags(*class, node);
            Value::instruction(op, flags, Type::int(node.width, self.lanes), &args)
        } else {
            let Kind::Constant(index) = node.kind else { unreachable!("an input is never new") };
            let lanes = self.graph.lanes_of_constant(index);
            Value::constant(Type::int(node.width, self.lanes), lanes.iter().map(|lane| Lane::Int(lane.word)))
        };
        let id = made.rewrite.push(fragment, value);
        made.ids.insert(choice, id);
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
