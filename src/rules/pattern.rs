//! The terms of rules, and what they mean.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::term::{Algebra, Op, meaning};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    Variable(usize),
    /// Sign-extended or cut to the term's width.
    Number(i64),
    /// One of the rule's widths, as a number cut to the term's width.
    Count(usize),
    SignedMin,
    /// On the left, an optional operator also matches where it would change nothing and is absent.
    Op {
        op: Op,
        optional: bool,
    },
    /// An extension, a truncation or nothing, as the widths require.
    Resize {
        signed: bool,
    },
    /// Whether the operand is the extension of its low bits, as many as one of the rule's widths.
    Fits {
        signed: bool,
        bits: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    pub expr: Expr,
    pub width: usize,
    pub args: Vec<Pattern>,
}

impl Pattern {
    /// Whether its value follows from the widths alone.
    pub fn is_closed(&self) -> bool {
        !matches!(self.expr, Expr::Variable(_)) && self.args.iter().all(Pattern::is_closed)
    }

    pub fn value<A: Algebra>(&self, m: &mut A, widths: &[A::Width], variables: &[A::Value]) -> A::Value {
        if let Expr::Variable(index) = self.expr {
            return variables[index];
        }
        let args: SmallVec<[_; 3]> = self.args.iter().map(|arg| arg.value(m, widths, variables)).collect();
        self.apply(m, widths, &args)
    }

    /// The value of a term that is no variable, from those of its operands.
    pub fn apply<A: Algebra>(&self, m: &mut A, widths: &[A::Width], args: &[A::Value]) -> A::Value {
        let width = widths[self.width];
        match self.expr {
            Expr::Variable(_) => unreachable!("a variable has no operands"),
            Expr::Number(number) => m.small(number, width),
            Expr::Count(count) => m.count(widths[count], width),
            Expr::SignedMin => m.signed_min(width),
            Expr::Op { op, .. } => meaning::value(m, op, width, args),
            Expr::Resize { signed } => m.resize(args[0], width, signed),
            Expr::Fits { signed, bits } => {
                let low = m.resize(args[0], widths[bits], signed);
                let back = m.resize(low, m.width(args[0]), signed);
                m.eq(back, args[0])
            }
        }
    }
}
