//! The nodes of the e-graph. They carry no flags.

use egg::{Id, Language};

use crate::fragment::ValueId;
use crate::term::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An index into the analysis's constants.
    Constant(u32),
    /// A value of the fragment that the rules cannot see into.
    Leaf(ValueId),
    Op(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub kind: Kind,
    pub width: u32,
    args: [Id; 3],
}

impl Node {
    pub fn new(kind: Kind, width: u32, operands: &[Id]) -> Node {
        let args = std::array::from_fn(|at| operands.get(at).copied().unwrap_or_default());
        Node { kind, width, args }
    }

    pub fn op(&self) -> Option<Op> {
        if let Kind::Op(op) = self.kind { Some(op) } else { None }
    }

    pub fn args(&self) -> &[Id] {
        &self.args[..self.op().map_or(0, Op::arity)]
    }

    /// The same node with its operands exchanged, if that means the same.
    pub fn commuted(&self) -> Option<Node> {
        let [a, b, c] = self.args;
        (a != b && self.op().is_some_and(Op::is_commutative)).then_some(Node { args: [b, a, c], ..*self })
    }
}

impl Language for Node {
    // Rules are indexed by our own matcher, so egg's index is kept to one entry.
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, other: &Node) -> bool {
        (self.kind, self.width) == (other.kind, other.width)
    }

    fn children(&self) -> &[Id] {
        self.args()
    }

    fn children_mut(&mut self) -> &mut [Id] {
        let arity = self.args().len();
        &mut self.args[..arity]
    }
}
