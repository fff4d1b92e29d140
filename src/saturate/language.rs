//! The nodes of the e-graph. They carry no flags.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use egg::{Id, Language};

use crate::fragment::ValueId;
use crate::term::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An index into the graph's constants.
    Constant(u32),
    /// A value of the fragment that the rules cannot see into.
    Leaf(ValueId),
    Op(Op),
}

/// Two nodes that differ only in the order of the operands of a commutative operator are equal. So egg's congruence
/// closure knows commutativity, and no rule has to state it.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    pub width: u32,
    /// The kind and the width as one number, since egg compares and hashes nodes all the time.
    head: u32,
    arity: u8,
    is_commutative: bool,
    args: [Id; 3],
}

impl Node {
    #[inline]
    pub fn new(kind: Kind, width: u32, operands: &[Id]) -> Node {
        let (tag, number, is_commutative) = match kind {
            Kind::Constant(index) => (0, index, false),
            Kind::Leaf(id) => (1, id.index() as u32, false),
            Kind::Op(op) => (2, op as u32, op.is_commutative()),
        };
        assert!(number >> 21 == 0 && width >> 9 == 0, "the parts of a node's head overlap");
        let args = std::array::from_fn(|at| operands.get(at).copied().unwrap_or_default());
        Node { kind, width, head: tag << 30 | number << 9 | width, arity: operands.len() as u8, is_commutative, args }
    }

    #[inline]
    pub fn op(&self) -> Option<Op> {
        if let Kind::Op(op) = self.kind { Some(op) } else { None }
    }

    #[inline]
    pub fn args(&self) -> &[Id] {
        &self.args[..usize::from(self.arity)]
    }

    /// The same node with its operands exchanged, if they differ and that means the same.
    #[inline]
    pub fn commuted(&self) -> Option<Node> {
        let [a, b, c] = self.args;
        (self.is_commutative && a != b).then_some(Node { args: [b, a, c], ..*self })
    }

    /// The operands, followed by ids that mean nothing.
    #[inline]
    pub(super) fn padded_args(&self) -> [Id; 3] {
        self.args
    }

    #[inline]
    fn key(&self) -> (u64, u64) {
        let [a, b, c] = self.args.map(|id| usize::from(id) as u64);
        let (a, b) = if self.is_commutative & (b < a) { (b, a) } else { (a, b) };
        (u64::from(self.head) << 32 | a, b << 32 | c)
    }
}

impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Node) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Node {}

impl Ord for Node {
    #[inline]
    fn cmp(&self, other: &Node) -> Ordering {
        self.head.cmp(&other.head).then_with(|| self.key().cmp(&other.key()))
    }
}

impl PartialOrd for Node {
    #[inline]
    fn partial_cmp(&self, other: &Node) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Language for Node {
    // Only egg's matcher reads its index of classes by operator, so that index is kept to one entry.
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, other: &Node) -> bool {
        self.head == other.head
    }

    #[inline]
    fn children(&self) -> &[Id] {
        self.args()
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args[..usize::from(self.arity)]
    }
}

/// A set of operators that may hold too many: operators share a bit if there are more than 64.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OpFilter(pub u64);

impl OpFilter {
    #[inline]
    pub fn insert(&mut self, op: Op) {
        self.0 |= 1u64.rotate_left(op as u32);
    }

    #[inline]
    pub fn may_hold(self, op: Op) -> bool {
        self.0.rotate_right(op as u32) & 1 == 1
    }
}
