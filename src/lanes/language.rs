//! The nodes of the e-graph: arithmetic on unbounded integers.
//!
//! No node has a width, so the casts of the original are gone. Where a value wraps around and that can matter, a
//! [`Head::Wrap`] says so.

use egg::{Id, Language};
use smallvec::SmallVec;

use crate::fragment::ValueId;
use crate::rules::idioms::Head;
use crate::term::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Window(u32),
    /// One that is no load. Each of its lanes of one bit counts as a byte.
    Input(ValueId),
}

/// Some bytes of memory or of an input, as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    pub source: Source,
    pub first: u32,
    pub bytes: u32,
    pub signed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Constant(i128),
    Field(Field),
    /// With the coefficient of each operand. A constant operand is the last, and has the coefficient one.
    Sum(SmallVec<[i64; 3]>),
    /// Never an addition, a subtraction, or a product or a left shift by a constant: those are sums.
    Apply(Head),
    /// No idiom knows these.
    Opaque(Opaque),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Opaque {
    /// The byte of this table at an index from 0 to 15.
    Lookup([u8; 16]),
    /// The bits of a `float`, from those of others or from a signed integer of 32 bits.
    Float(Op),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub kind: Kind,
    pub args: SmallVec<[Id; 4]>,
}

/// A class and its coefficient.
pub type Summand = (Id, i64);
pub type Summands = SmallVec<[Summand; 4]>;

impl Node {
    /// A sum has the head `Add`.
    pub fn head(&self) -> Option<Head> {
        match self.kind {
            Kind::Sum(_) => Some(Head::Add),
            Kind::Apply(head) => Some(head),
            Kind::Constant(_) | Kind::Field(_) | Kind::Opaque(_) => None,
        }
    }

    pub fn summands(&self) -> Option<Summands> {
        let Kind::Sum(coefficients) = &self.kind else { return None };
        Some(self.args.iter().copied().zip(coefficients.iter().copied()).collect())
    }
}

impl Language for Node {
    type Discriminant = Option<Head>;

    fn discriminant(&self) -> Option<Head> {
        self.head()
    }

    fn matches(&self, other: &Node) -> bool {
        self.kind == other.kind
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}
