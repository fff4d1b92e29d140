//! Terms of unbounded integers, and what each operator gives.

use super::Definition;

/// A shift takes its amount to be from zero to this, whatever it is given.
pub const MAX_SHIFT: i128 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Head {
    /// Of two operands or more.
    Add,
    Sub,
    Mul,
    /// Rounds towards zero. A division by zero gives zero.
    Div,
    /// Multiplies by a power of two.
    Shl,
    /// Divides by a power of two, and rounds down.
    Shr,
    /// The number of this type that has the same low bits.
    Wrap {
        bits: u32,
        signed: bool,
    },
    Min,
    Max,
    Abs,
    /// These three work on two's complement.
    And,
    Or,
    Xor,
    /// A comparison gives a mask: -1 if it holds, and 0 if not.
    Less,
    Equal,
    /// The second operand if the first is negative, and otherwise the third.
    Select,
    /// The operation that has this index among the definitions.
    Named(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Variable(usize),
    Number(i128),
    Apply(Head, Vec<Term>),
}

impl Head {
    /// The spelling and the number of operands of each head that is no wrap and has no definition.
    pub(in crate::rules) const SPELLINGS: [(&str, Head, usize); 15] = [
        ("+", Head::Add, 2),
        ("-", Head::Sub, 2),
        ("*", Head::Mul, 2),
        ("/", Head::Div, 2),
        ("<<", Head::Shl, 2),
        (">>", Head::Shr, 2),
        ("min", Head::Min, 2),
        ("max", Head::Max, 2),
        ("abs", Head::Abs, 1),
        ("and", Head::And, 2),
        ("or", Head::Or, 2),
        ("xor", Head::Xor, 2),
        ("less", Head::Less, 2),
        ("equal", Head::Equal, 2),
        ("select", Head::Select, 3),
    ];

    pub fn is_commutative(self) -> bool {
        matches!(self, Head::Mul | Head::Min | Head::Max | Head::And | Head::Or | Head::Xor | Head::Equal)
    }

    /// A result that does not fit in 128 bits keeps its low bits.
    pub fn evaluate(self, args: &[i128], definitions: &[Definition]) -> i128 {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        match self {
            Head::Add => args.iter().fold(0, |sum, &arg| sum.wrapping_add(arg)),
            Head::Sub => a.wrapping_sub(b),
            Head::Mul => a.wrapping_mul(b),
            Head::Div => a.checked_div(b).unwrap_or(0),
            Head::Shl => a << b.clamp(0, MAX_SHIFT),
            Head::Shr => a >> b.clamp(0, MAX_SHIFT),
            Head::Wrap { bits, signed: true } => a << (128 - bits) >> (128 - bits),
            Head::Wrap { bits, signed: false } => a & ((1 << bits) - 1),
            Head::Min => a.min(b),
            Head::Max => a.max(b),
            Head::Abs => a.wrapping_abs(),
            Head::And => a & b,
            Head::Or => a | b,
            Head::Xor => a ^ b,
            Head::Less => -i128::from(a < b),
            Head::Equal => -i128::from(a == b),
            Head::Select => args[if a < 0 { 1 } else { 2 }],
            Head::Named(index) => definitions[index].body.evaluate(args, definitions),
        }
    }
}

impl Term {
    /// Works out something of the term from the same of its variables and numbers.
    pub fn fold<T: Clone, C>(
        &self,
        context: &mut C,
        variables: &[T],
        number: &impl Fn(&mut C, i128) -> T,
        apply: &impl Fn(&mut C, Head, &[T]) -> T,
    ) -> T {
        match self {
            Term::Variable(index) => variables[*index].clone(),
            Term::Number(value) => number(context, *value),
            Term::Apply(head, args) => {
                let args: smallvec::SmallVec<[T; 3]> =
                    args.iter().map(|arg| arg.fold(context, variables, number, apply)).collect();
                apply(context, *head, &args)
            }
        }
    }

    pub fn evaluate(&self, variables: &[i128], definitions: &[Definition]) -> i128 {
        self.fold(&mut (), variables, &|(), number| number, &|(), head, args| head.evaluate(args, definitions))
    }

    pub fn head(&self) -> Option<Head> {
        if let Term::Apply(head, _) = self { Some(*head) } else { None }
    }

    /// How many operators it has once every named operation is spelled out, at most.
    pub(super) fn size(&self, definitions: &[Definition]) -> usize {
        match self {
            Term::Variable(_) | Term::Number(_) => 1,
            Term::Apply(head, args) => {
                let operands = args.iter().map(|arg| arg.size(definitions));
                match *head {
                    Head::Named(index) => definitions[index].body.size(definitions) * operands.max().unwrap_or(1),
                    _ => 1 + operands.sum::<usize>(),
                }
            }
        }
    }
}
