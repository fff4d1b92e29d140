//! Keeps the facts of each class, and folds constants.

use egg::{Analysis, DidMerge, Id};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Kind, Node};
use crate::facts::{Facts, transfer};
use crate::term::{Concrete, Int, meaning};

pub type EGraph = egg::EGraph<Node, Knowledge>;

/// One number for a scalar or a splat, otherwise one for each lane.
pub type Lanes = SmallVec<[Int; 1]>;

/// Around a cycle of classes a range can shrink by one at a time, almost for ever.
const MAX_REFINEMENTS: u32 = 12;

#[derive(Default)]
pub struct Knowledge {
    pub constants: Vec<Lanes>,
    indices: FxHashMap<Lanes, u32>,
    /// Whether the assumptions cannot all hold: the root is never reached, or is always poison.
    pub contradiction: bool,
    pub iteration: u32,
}

#[derive(Clone, Debug)]
pub struct Data {
    pub facts: Facts,
    pub constant: Option<u32>,
    /// The iteration in which the facts last improved.
    pub changed: u32,
    refinements: u32,
}

/// Applies `operation` lane by lane.
pub fn fold(args: &[&[Int]], operation: impl Fn(&[Int]) -> Int) -> Lanes {
    let lane = |at: usize| operation(&args.iter().map(|arg| arg[at % arg.len()]).collect::<SmallVec<[Int; 3]>>());
    let mut lanes: Lanes = (0..args.iter().map(|arg| arg.len()).max().unwrap_or(1)).map(lane).collect();
    if lanes.iter().all(|&lane| lane == lanes[0]) {
        lanes.truncate(1);
    }
    lanes
}

pub fn facts_of(lanes: &[Int]) -> Facts {
    lanes[1..].iter().fold(Facts::exactly(lanes[0]), |facts, &lane| facts.join(&Facts::exactly(lane)))
}

impl Knowledge {
    pub fn intern(&mut self, lanes: Lanes) -> u32 {
        *self.indices.entry(lanes).or_insert_with_key(|lanes| {
            self.constants.push(lanes.clone());
            self.constants.len() as u32 - 1
        })
    }

    pub fn index_of(&self, lanes: &Lanes) -> Option<u32> {
        self.indices.get(lanes).copied()
    }

    pub fn data(&mut self, facts: Facts) -> Data {
        self.contradiction |= facts.is_empty();
        let facts = if facts.is_empty() { Facts::any(facts.width) } else { facts };
        let constant = facts.constant().map(|number| self.intern(smallvec![number]));
        Data { facts, constant, changed: self.iteration, refinements: 0 }
    }

    fn constant_data(&self, index: u32) -> Data {
        let facts = facts_of(&self.constants[index as usize]);
        Data { facts, constant: Some(index), changed: self.iteration, refinements: 0 }
    }
}

impl Analysis<Node> for Knowledge {
    type Data = Data;

    fn make(egraph: &mut EGraph, node: &Node, _: Id) -> Data {
        let op = match node.kind {
            Kind::Constant(index) => return egraph.analysis.constant_data(index),
            Kind::Leaf(_) => return egraph.analysis.data(Facts::any(node.width)),
            Kind::Op(op) => op,
        };
        let args: SmallVec<[&Data; 3]> = node.args().iter().map(|&arg| &egraph[arg].data).collect();
        let lanes = |arg: &&Data| arg.constant.map(|index| &egraph.analysis.constants[index as usize][..]);
        let constants: Option<SmallVec<[&[Int]; 3]>> = args.iter().map(lanes).collect();
        let folded = constants.map(|args| fold(&args, |lane| meaning::value(&mut Concrete, op, node.width, lane)));
        let known = folded
            .ok_or_else(|| transfer(op, node.width, &args.iter().map(|arg| &arg.facts).collect::<SmallVec<[_; 3]>>()));
        drop(args);
        match known {
            Ok(lanes) => {
                let index = egraph.analysis.intern(lanes);
                egraph.analysis.constant_data(index)
            }
            Err(facts) => egraph.analysis.data(facts),
        }
    }

    fn merge(&mut self, kept: &mut Data, other: Data) -> DidMerge {
        let met = kept.facts.meet(&other.facts);
        if met.is_empty() || kept.constant.zip(other.constant).is_some_and(|(a, b)| a != b) {
            self.contradiction = true;
            return DidMerge(false, false);
        }
        let constant =
            kept.constant.or(other.constant).or_else(|| met.constant().map(|number| self.intern(smallvec![number])));
        let improves = constant != kept.constant || (met != kept.facts && kept.refinements < MAX_REFINEMENTS);
        if improves {
            *kept = Data { facts: met, constant, changed: self.iteration, refinements: kept.refinements + 1 };
        }
        DidMerge(improves, constant != other.constant || met != other.facts)
    }

    fn modify(egraph: &mut EGraph, id: Id) {
        let data = &egraph[id].data;
        if let Some(index) = data.constant {
            let constant = egraph.add(Node::new(Kind::Constant(index), data.facts.width, &[]));
            egraph.union(id, constant);
        }
    }
}
