//! The terms of rules, and what they mean.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::term::{Algebra, Basic, Format, Op, Relation, meaning};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expr {
    Variable(usize),
    /// Sign-extended or cut to the term's width.
    Number(i64),
    /// One of the rule's widths, as a number cut to the term's width.
    Count(usize),
    SignedMin,
    /// The float that is nearest to the `f64` with these bits.
    Float(u64),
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
    /// Whether the operand is a value of the float whose width is one of the rule's.
    Exact {
        signed: bool,
        format: usize,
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

    /// Whether it or a term below it passes the test.
    pub fn has(&self, test: &dyn Fn(&Pattern) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.has(test))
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
            Expr::Float(bits) => m.small(Format::of(m.bits(width)).bits(f64::from_bits(bits)) as i64, width),
            Expr::Exact { signed, format } => is_exact(m, args[0], signed, Format::of(m.bits(widths[format]))),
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

/// Whether the magnitude of `number` is finite in the format, and has no bit far above its lowest.
fn is_exact<A: Algebra>(m: &mut A, number: A::Value, signed: bool, format: Format) -> A::Value {
    let width = m.width(number);
    let size = if signed { meaning::value(m, Op::Abs, width, &[number]) } else { number };
    let [above_precision, above_range] = [format.precision, format.integer_bits()].map(|bits| {
        let by = m.like(bits.min(m.bits(width)).into(), size);
        m.basic(Basic::LShr, size, by)
    });
    let (zero, one) = (m.like(0, size), m.like(1, size));
    let negated = m.basic(Basic::Sub, zero, size);
    let lowest = m.and(size, negated);
    let lowest = meaning::value(m, Op::UMax, width, &[lowest, one]);
    let (is_short, is_finite) = (m.relate(Relation::Ult, above_precision, lowest), m.is(above_range, 0));
    m.and(is_short, is_finite)
}
