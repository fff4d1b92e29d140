//! Vector code as arithmetic on unbounded integers.
//!
//! No node has a width, so the casts of the original are gone. Where it wraps around and that can matter, a
//! [`Kind::Wrap`] says so.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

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
    /// The number of this type that is congruent to the operand.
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
    pub twos: u32,
    /// Zero if it suits any number of lanes.
    pub lanes: u32,
    /// Whether all lanes are the same.
    pub is_scalar: bool,
    pub is_invariant: bool,
    pub is_shared: bool,
    /// Equal for nodes that do the same to other data.
    pub form: u64,
    /// The first input and lane that it reads. Sums of the same form list their terms in this order.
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

    /// The node as it is given. The constructors below simplify first.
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
            twos: self.twos_of(&kind, args),
            lanes: operands().map(|arg| arg.lanes).max().unwrap_or(0),
            is_scalar: operands().all(|arg| arg.is_scalar),
            is_invariant: operands().all(|arg| arg.is_invariant),
            is_shared: false,
            form: FxBuildHasher.hash_one((&kind, operands().map(|arg| arg.form).collect::<SmallVec<[_; 4]>>())),
            first_read: operands().map(|arg| arg.first_read).min().unwrap_or((usize::MAX, 0)),
            args: args.into(),
            kind,
        };
        match node.kind {
            Kind::Constants(ref lanes) => (node.lanes, node.is_scalar) = (lanes.len() as u32, false),
            Kind::Input(index) => {
                let Input { shape, is_invariant, .. } = self.inputs[index];
                (node.lanes, node.is_scalar, node.is_invariant) = (shape.lanes, shape.lanes == 0, is_invariant);
                node.form = shape.width.into();
                node.first_read = (if is_invariant { usize::MAX } else { index }, 0);
            }
            Kind::Pick(ref lanes) => {
                (node.lanes, node.is_scalar, node.form) = (lanes.len() as u32, false, self[args[0]].form);
                node.first_read.1 = lanes[0];
            }
            Kind::Sized(lanes) => (node.lanes, node.is_scalar) = (lanes, false),
            Kind::Zip => (node.lanes, node.is_scalar, node.form) = (2 * node.lanes, false, self[args[0]].form),
            _ => {}
        }
        node.form = if node.is_invariant { 0 } else { node.form };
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

    fn twos_of(&self, kind: &Kind, args: &[NodeId]) -> u32 {
        let twos = |at: usize| self[args[at]].twos;
        let all = match *kind {
            Kind::Constant(number) => number.trailing_zeros(),
            Kind::Sum(ref coefficients) => {
                (0..args.len()).map(|at| twos(at) + coefficients[at].trailing_zeros()).min().unwrap_or(0)
            }
            Kind::Wrap { .. } | Kind::ShiftLeft => twos(0),
            Kind::Bitwise(Op::And) => twos(0).max(twos(1)),
            Kind::Bitwise(_) => twos(0).min(twos(1)),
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

    pub fn constant(&mut self, number: i128) -> NodeId {
        self.node(Kind::Constant(number), &[])
    }

    pub fn as_constant(&self, id: NodeId) -> Option<i128> {
        if let Kind::Constant(number) = self[id].kind { Some(number) } else { None }
    }

    /// The node as a sum.
    pub fn terms(&self, id: NodeId) -> SmallVec<[Term; 4]> {
        match &self[id].kind {
            Kind::Sum(coefficients) => self[id].args.iter().copied().zip(coefficients.iter().copied()).collect(),
            _ => smallvec![(id, 1)],
        }
    }

    /// Adds up equal terms and constants. A term that is itself a sum of several stays one, since it may be shared.
    pub fn sum(&mut self, given: &[Term]) -> NodeId {
        let (mut terms, mut constant) = (SmallVec::<[Term; 8]>::new(), 0i128);
        for &(id, outer) in given {
            let (id, inner) = if let [only] = self.terms(id)[..] { only } else { (id, 1) };
            let coefficient = inner.wrapping_mul(outer);
            match (self.as_constant(id), terms.iter_mut().find(|term| term.0 == id)) {
                (Some(number), _) => constant = constant.wrapping_add(number.wrapping_mul(coefficient)),
                (None, Some(term)) => term.1 = term.1.wrapping_add(coefficient),
                (None, None) => terms.push((id, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        terms.sort_by_key(|&(id, coefficient)| (self[id].form, coefficient, self[id].first_read, id));
        if constant != 0 || terms.is_empty() {
            terms.push((self.constant(constant), 1));
        }
        if let [(only, 1)] = terms[..] {
            return only;
        }
        let args: SmallVec<[NodeId; 8]> = terms.iter().map(|term| term.0).collect();
        self.node(Kind::Sum(terms.iter().map(|term| term.1).collect()), &args)
    }

    pub fn offset(&mut self, id: NodeId, by: i128) -> NodeId {
        let mut terms = self.terms(id);
        terms.push((self.constant(by), 1));
        self.sum(&terms)
    }

    /// An invariant factor comes second, and takes over the coefficient of the other one.
    pub fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        match (self.as_constant(b), &self.terms(a)[..]) {
            (Some(factor), _) => self.sum(&[(a, factor)]),
            (None, &[(inner, coefficient)]) if self[b].is_invariant && coefficient != 1 => {
                let factor = self.sum(&[(b, coefficient)]);
                self.node(Kind::Product, &[inner, factor])
            }
            _ => self.node(Kind::Product, &[a, b]),
        }
    }

    /// The operands of a commutative operator, with an invariant one last.
    fn ordered(&self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        let mut args = [a, b];
        args.sort_by_key(|&id| {
            (self[id].is_invariant, self.as_constant(id).is_some(), self[id].form, self[id].first_read)
        });
        args
    }

    pub fn floor(&mut self, id: NodeId, shift: u32) -> NodeId {
        let (Range { low, high }, arg) = (self[id].range, self[id].args.first().copied());
        match (self[id].kind.clone(), arg) {
            _ if shift == 0 => id,
            _ if low >> shift == high >> shift => self.constant(low >> shift),
            (Kind::Floor(earlier), Some(inner)) if earlier + shift < 64 => self.floor(inner, earlier + shift),
            (Kind::Sum(coefficients), _) if coefficients.len() == 1 && coefficients[0].trailing_zeros() >= shift => {
                self.sum(&[(self[id].args[0], coefficients[0] >> shift)])
            }
            // A shift up and down again extends the low bits.
            (Kind::Wrap { bits, signed }, Some(inner))
                if let [(term, coefficient)] = self.terms(inner)[..]
                    && coefficient.trailing_zeros() >= shift
                    && bits > shift =>
            {
                let low_bits = self.sum(&[(term, coefficient >> shift)]);
                self.wrap(low_bits, bits - shift, signed)
            }
            _ => self.node(Kind::Floor(shift), &[id]),
        }
    }

    pub fn wrap(&mut self, id: NodeId, bits: u32, signed: bool) -> NodeId {
        let (range, of_type) = (self[id].range, Range::of_type(bits, signed));
        let turns = [range.low, range.high].map(|end| end.saturating_sub(of_type.low) >> bits);
        match self[id].kind {
            _ if range.fits(bits, signed) => id,
            Kind::Wrap { bits: earlier, .. } if earlier >= bits => self.wrap(self[id].args[0], bits, signed),
            _ if turns[0] == turns[1] && turns[0].abs() < 1 << 32 => self.offset(id, -(turns[0] << bits)),
            _ => self.node(Kind::Wrap { bits, signed }, &[id]),
        }
    }

    /// `kind` is `Min` or `Max`. A clamp is the minimum of a maximum.
    pub fn extreme(&mut self, kind: Kind, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        for [lesser, greater] in [[a, b], [b, a]] {
            if self[lesser].range.high <= self[greater].range.low {
                return if kind == Kind::Min { lesser } else { greater };
            }
        }
        match (&kind, &self[a].kind, &self[a].args[..]) {
            (Kind::Max, Kind::Min, &[inner, top]) if self[b].range.high <= self[top].range.low => {
                let raised = self.extreme(Kind::Max, inner, b);
                self.extreme(Kind::Min, raised, top)
            }
            _ => self.node(kind, &[a, b]),
        }
    }

    pub fn clamp(&mut self, id: NodeId, Range { low, high }: Range) -> NodeId {
        let (low, high) = (self.constant(low), self.constant(high));
        let raised = self.extreme(Kind::Max, id, low);
        self.extreme(Kind::Min, raised, high)
    }

    /// A node that gives this one when it is clamped to `bounds`.
    pub fn unclamped(&mut self, id: NodeId, bounds: Range) -> Option<NodeId> {
        if let (Kind::Zip, &[a, b]) = (&self[id].kind, &self[id].args[..]) {
            let (a, b) = (self.unclamped(a, bounds)?, self.unclamped(b, bounds)?);
            return Some(self.zip(a, b));
        }
        let peel = |id: NodeId, kind: Kind, bound: i128| match self[id].args[..] {
            [inner, limit] if self[id].kind == kind && self.as_constant(limit) == Some(bound) => inner,
            _ => id,
        };
        let is_within = self[id].range.hull(bounds) == bounds;
        is_within.then(|| peel(peel(id, Kind::Min, bounds.high), Kind::Max, bounds.low))
    }

    pub fn bitwise(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = self.ordered(a, b);
        let is_below =
            |low: NodeId, high: NodeId| self[low].range.low >= 0 && self[low].range.high >> self[high].twos == 0;
        let all = self[a].range.rounded();
        match (op, self.as_constant(b)) {
            (Op::Or | Op::Xor, _) if is_below(a, b) || is_below(b, a) => self.sum(&[(a, 1), (b, 1)]),
            (Op::And, Some(-1)) => a,
            (Op::And, Some(mask)) if mask > 0 && mask & (mask + 1) == 0 => self.wrap(a, mask.trailing_ones(), false),
            (Op::Xor, Some(mask)) if mask == -1 || (all.low == 0 && mask == all.high) => self.sum(&[(b, 1), (a, -1)]),
            // Flipping the sign bit adds half of the type's range.
            (Op::Xor, Some(mask)) if all.low < 0 && mask == all.low => {
                let moved = self.offset(a, -mask);
                self.wrap(moved, mask.trailing_zeros() + 1, true)
            }
            _ => self.node(Kind::Bitwise(op), &[a, b]),
        }
    }

    /// Looks through a wrap that does not touch the low `bits` bits.
    pub fn low_bits(&self, id: NodeId, bits: u32) -> NodeId {
        match self[id].kind {
            Kind::Wrap { bits: kept, .. } if kept >= bits => self[id].args[0],
            _ => id,
        }
    }
}
