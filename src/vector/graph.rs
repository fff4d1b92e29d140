//! Vector code as arithmetic on unbounded integers.
//!
//! No node has a width, so the casts of the original are gone. Where it wraps around and that can matter, a
//! [`Kind::Wrap`] says so.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::layout::Half;
use super::program::Input;
use super::range::Range;
use crate::term::Op;

pub type NodeId = usize;
/// A node and its coefficient.
pub type Term = (NodeId, i128);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(i128),
    /// A constant for each lane.
    Constants(Rc<[i128]>),
    /// The region's input of this index, as an unsigned number.
    Input(usize),
    /// These lanes of one operand, or of two that are numbered through.
    Pick(Rc<[u32]>),
    /// So many lanes of an operand that suits any number.
    Sized(u32),
    /// The lanes of two operands in turn.
    Zip,
    /// With the coefficient of each operand. A constant operand is the last, and has the coefficient one.
    Sum(Rc<[i128]>),
    Product,
    /// Divided by two to this power, and rounded down.
    Floor(u32),
    /// The number of this type that has the same low `bits` bits as the operand.
    Wrap {
        bits: u32,
        signed: bool,
    },
    Min,
    Max,
    Abs,
    /// `And`, `Or` or `Xor` in two's complement.
    Bitwise(Op),
    /// Times two to the power of the second operand, which is not negative.
    ShiftLeft,
    /// Divided by that, and rounded down.
    ShiftRight,
    /// The third operand if the first two are related by `Eq`, `Slt` or `Sle`, and otherwise the fourth.
    Select(Op),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub args: SmallVec<[NodeId; 4]>,
    pub range: Range,
    /// So many low bits are zero.
    pub trailing_zeros: u32,
    /// Zero if it suits any number of lanes.
    pub lanes: u32,
    /// Whether all lanes are the same.
    pub is_scalar: bool,
    pub is_invariant: bool,
    pub is_shared: bool,
    /// A hash that is equal for nodes that do the same to other data.
    pub structure: u64,
    /// The first input and lane that it reads. Sums of the same structure list their terms in this order.
    pub first_read: (usize, u32),
}

pub struct Graph<'a> {
    inputs: &'a [Input],
    nodes: Vec<Node>,
    ids: FxHashMap<(Kind, SmallVec<[NodeId; 4]>), NodeId>,
    pub(super) halves: FxHashMap<NodeId, Option<Half>>,
}

impl std::ops::Index<NodeId> for Graph<'_> {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl<'a> Graph<'a> {
    pub fn new(inputs: &'a [Input]) -> Graph<'a> {
        Graph { inputs, nodes: Vec::new(), ids: FxHashMap::default(), halves: FxHashMap::default() }
    }

    /// The node as it is given. The constructors in `arithmetic.rs` and `layout.rs` simplify first.
    pub fn node(&mut self, kind: Kind, args: &[NodeId]) -> NodeId {
        let key = (kind, SmallVec::from(args));
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        self.nodes.push(self.describe(key.0.clone(), args));
        *self.ids.entry(key).or_insert(self.nodes.len() - 1)
    }

    fn describe(&self, kind: Kind, args: &[NodeId]) -> Node {
        let operands = || args.iter().map(|&arg| &self[arg]);
        let mut node = Node {
            range: self.range_of(&kind, args),
            trailing_zeros: self.trailing_zeros_of(&kind, args),
            lanes: operands().map(|arg| arg.lanes).max().unwrap_or(0),
            is_scalar: operands().all(|arg| arg.is_scalar),
            is_invariant: operands().all(|arg| arg.is_invariant),
            is_shared: false,
            structure: FxBuildHasher
                .hash_one((&kind, operands().map(|arg| arg.structure).collect::<SmallVec<[_; 4]>>())),
            first_read: operands().map(|arg| arg.first_read).min().unwrap_or((usize::MAX, 0)),
            args: args.into(),
            kind,
        };
        match node.kind {
            Kind::Constants(ref lanes) => (node.lanes, node.is_scalar) = (lanes.len() as u32, false),
            Kind::Input(index) => {
                let Input { shape, is_invariant, .. } = self.inputs[index];
                (node.lanes, node.is_scalar, node.is_invariant) = (shape.lanes, shape.lanes == 0, is_invariant);
                node.structure = shape.width.into();
                node.first_read = (if is_invariant { usize::MAX } else { index }, 0);
            }
            Kind::Pick(ref lanes) => {
                (node.lanes, node.is_scalar, node.structure) = (lanes.len() as u32, false, self[args[0]].structure);
                node.first_read.1 = lanes[0];
            }
            Kind::Sized(lanes) => (node.lanes, node.is_scalar) = (lanes, false),
            Kind::Zip => {
                (node.lanes, node.is_scalar, node.structure) = (2 * node.lanes, false, self[args[0]].structure)
            }
            _ => {}
        }
        node.structure = if node.is_invariant { 0 } else { node.structure };
        node
    }

    fn range_of(&self, kind: &Kind, args: &[NodeId]) -> Range {
        let range = |at: usize| self[args[at]].range;
        let hull = |ranges: &mut dyn Iterator<Item = Range>| ranges.reduce(Range::hull).expect("an operand");
        match *kind {
            Kind::Constant(number) => Range::exactly(number),
            Kind::Constants(ref lanes) => hull(&mut lanes.iter().copied().map(Range::exactly)),
            Kind::Input(index) => Range::of_type(self.inputs[index].shape.width, false),
            Kind::Pick(_) | Kind::Sized(_) | Kind::Zip => hull(&mut (0..args.len()).map(range)),
            Kind::Sum(ref coefficients) => (0..args.len()).fold(Range::exactly(0), |sum, at| {
                sum.combine(range(at), |sum, term| sum.saturating_add(term.saturating_mul(coefficients[at])))
            }),
            Kind::Product if args[0] == args[1] => {
                let square = range(0).combine(range(1), i128::saturating_mul);
                Range { low: square.low.max(0), ..square }
            }
            Kind::Product => range(0).combine(range(1), i128::saturating_mul),
            Kind::Floor(shift) => Range { low: range(0).low >> shift, high: range(0).high >> shift },
            Kind::Wrap { bits, signed } => Range::of_type(bits, signed),
            Kind::Min => range(0).combine(range(1), i128::min),
            Kind::Max => range(0).combine(range(1), i128::max),
            Kind::Abs => Range { low: 0, high: range(0).high.max(range(0).low.saturating_neg()) },
            Kind::Bitwise(Op::And) if range(0).low >= 0 || range(1).low >= 0 => {
                let highs = [range(0), range(1)].map(|range| if range.low >= 0 { range.high } else { i128::MAX });
                Range { low: 0, high: highs[0].min(highs[1]) }
            }
            Kind::Bitwise(_) => range(0).hull(range(1)).rounded(),
            Kind::ShiftLeft => range(0).combine(range(1), |value, by| value.saturating_mul(1 << by.clamp(0, 64))),
            Kind::ShiftRight => range(0).combine(range(1), |value, by| value >> by.clamp(0, 64)),
            Kind::Select(_) => range(2).hull(range(3)),
        }
    }

    fn trailing_zeros_of(&self, kind: &Kind, args: &[NodeId]) -> u32 {
        let zeros = |at: usize| self[args[at]].trailing_zeros;
        let all = match *kind {
            Kind::Constant(number) => number.trailing_zeros(),
            Kind::Sum(ref coefficients) => {
                (0..args.len()).map(|at| zeros(at) + coefficients[at].trailing_zeros()).min().unwrap_or(0)
            }
            Kind::Wrap { .. } | Kind::ShiftLeft => zeros(0),
            Kind::Bitwise(Op::And) => zeros(0).max(zeros(1)),
            Kind::Bitwise(_) => zeros(0).min(zeros(1)),
            _ => 0,
        };
        all.min(64)
    }

    /// Finds the nodes that have several users among what `roots` need.
    pub fn mark_shared(&mut self, roots: &[NodeId]) {
        let mut uses = vec![0; self.nodes.len()];
        roots.iter().for_each(|&root| uses[root] += 1);
        for (id, node) in self.nodes.iter_mut().enumerate().rev() {
            node.is_shared = uses[id] > 1;
            // A wrap that costs nothing is looked through, so its users are those of its operand.
            let passed = if matches!(node.kind, Kind::Wrap { .. }) { uses[id] } else { uses[id].min(1) };
            node.args.iter().for_each(|&arg| uses[arg] += passed);
        }
    }

    /// The zip of an operand of one node with the same operand of another. It is shared if both are.
    pub fn zip_operands(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let zip = self.zip(a, b);
        self.nodes[zip].is_shared |= self[a].is_shared && self[b].is_shared;
        zip
    }

    /// Says that `id` takes the place of `original`, whose range holds for it too.
    pub fn standing_for(&mut self, id: NodeId, original: NodeId) -> NodeId {
        self.nodes[id].range = self[id].range.intersection(self[original].range);
        self.nodes[id].is_shared |= self[original].is_shared;
        id
    }
}
