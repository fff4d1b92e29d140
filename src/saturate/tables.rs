//! Rules in the form in which they are matched and applied: plain arrays without pointers.

use std::borrow::Cow;
use std::ops::Range;

use crate::term::Op;

/// A set of rules, ready to match.
///
/// The left sides with the same operator at the root share one decision tree, so that what they have in common is
/// tested once. While a tree is walked, the class that each term of the left side matches is held in a numbered *slot*.
/// Slot 0 is the root, and its operands follow.
#[derive(Clone, Debug, Default)]
pub struct Matcher {
    /// The tree for each operator, in preorder.
    pub(super) trees: Vec<Cow<'static, [Branch]>>,
    pub(super) rules: Cow<'static, [CompiledRule]>,
    pub(super) widths: Cow<'static, [Width]>,
    pub(super) code: Cow<'static, [Computation]>,
}

impl Matcher {
    /// The matcher as a Rust expression whose arrays are constants.
    #[allow(dead_code, reason = "`build.rs` calls it")]
    pub fn to_source(&self) -> String {
        let Matcher { trees, rules, widths, code } = self;
        let trees: Vec<String> = trees.iter().map(|tree| format!("Borrowed(&{tree:?})")).collect();
        let arrays = format!("rules: Borrowed(&{rules:?}), widths: Borrowed(&{widths:?}), code: Borrowed(&{code:?})");
        format!("Matcher {{ trees: vec![{}], {arrays} }}", trees.join(", "))
    }
}

/// What has changed about a node or a match since the rules last looked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Novelty {
    #[default]
    Unchanged,
    /// More is known of some operand, so a condition may have come to hold.
    Facts,
    /// Some node is new to its class, or some operand has become a constant.
    Structure,
}

/// One node of a decision tree. The branches below it follow it, and are skipped if its test fails.
#[derive(Clone, Copy, Debug)]
pub(super) struct Branch {
    pub test: Test,
    /// How many branches there are below it.
    pub size: u32,
    /// The least change that is of interest to some rule below it.
    pub needs: Novelty,
    /// Whether some branch below it looks at another node.
    pub descends: bool,
}

/// A test of the classes in some slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    /// Tries each node with operator `op` in the class in slot `from`, with its operands in the slots from `to` on.
    /// An `optional` operator is also tried as absent.
    Descend {
        from: u8,
        to: u8,
        op: Op,
        optional: bool,
    },
    Same(u8, u8),
    Constant(u8),
    Number(u8, i64),
    HasWidth(u8, u32),
    SameWidth(u8, u8),
    /// The widths of these slots, each times its factor, add up to at most the number.
    WidthsAtMost([(u8, i8); 6], i16),
    /// The width is a multiple of 16.
    EvenBytes(u8),
    /// The width is that of a float.
    HasFormat(u8),
    /// The whole left side of the rule with this index has matched.
    Accept(u32),
}

/// A part of one of the matcher's arrays, from the first index up to the second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span(pub u32, pub u32);

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct CompiledRule {
    /// The rule's index among those that the matcher was given.
    pub index: usize,
    /// Whether the right side is the smaller.
    pub shrinks: bool,
    /// How many slots a match fills.
    pub slots: usize,
    /// The commutative nodes whose operands the rule treats alike, so that only one order needs to be tried. Each is
    /// the bit of the slot of its first operand.
    pub symmetric: u32,
    pub widths: Span,
    /// The code that checks the conditions, and the code that builds the right side.
    pub conditions: Span,
    pub right: Span,
}

/// Where one of a rule's widths comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Width {
    Fixed(u32),
    OfSlot(u8),
}

/// Computes one term of a rule from earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Computation {
    pub action: Action,
    /// The widths of the result and of the last operand, as indices into the rule's.
    pub width: u8,
    pub operand_width: u8,
    pub arity: u8,
    /// The positions of the computations that give the operands. The last one is repeated to fill the array.
    pub args: [u16; 3],
}

/// Most of these stand for the [`Expr`](crate::rules::Expr) of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Slot(u8),
    Literal(i64),
    Count(u8),
    SignedMin,
    Float(u64),
    Apply(Op),
    Resize {
        signed: bool,
    },
    Fits {
        signed: bool,
        bits: u8,
    },
    Exact {
        signed: bool,
        format: u8,
    },
    /// Rejects the match unless the operand is known to be true. It is the rule's condition with this index, or else
    /// it compares a matched constant with one that the left side spells in terms of widths.
    Require(Option<u8>),
}
