//! Builds the terms of rules in code, and recognizes the shorthands among them.

use super::{Bound, Expr, Pattern, Rule, Source, Variable};
use crate::term::{Flags, Op, Signature};

/// In a rule that was built and not read, this is the index of the width of one bit.
pub const BIT: usize = 0;

/// The terms that the rule language has a word for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shorthand {
    Mask,
    Not,
    Neg,
    Negative,
    Nonnegative,
    PowerOfTwo,
    LowMask,
    Subset,
    Disjoint,
}

impl Shorthand {
    /// Each with its name and the paths to its operands within its term. The more specific ones come first.
    const ALL: [(Shorthand, &str, &[&[usize]]); 9] = [
        (Shorthand::Mask, "mask", &[&[0, 1]]),
        (Shorthand::Not, "not", &[&[0]]),
        (Shorthand::Neg, "neg", &[&[1]]),
        (Shorthand::Negative, "negative", &[&[0]]),
        (Shorthand::Nonnegative, "nonnegative", &[&[1]]),
        (Shorthand::PowerOfTwo, "power-of-two", &[&[0, 0]]),
        (Shorthand::LowMask, "low-mask", &[&[0, 0]]),
        (Shorthand::Subset, "subset", &[&[0, 0], &[0, 1, 0]]),
        (Shorthand::Disjoint, "disjoint", &[&[0, 0], &[0, 1]]),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The term that it stands for.
    pub fn of(self, operands: &[&Pattern]) -> Pattern {
        let (x, last) = (operands[0], operands[operands.len() - 1]);
        let (zero, ones) = (x.like(0), x.like(-1));
        match self {
            Shorthand::Mask => ones.with(Op::Shl, x).inverted(),
            Shorthand::Not => x.inverted(),
            Shorthand::Neg => zero.with(Op::Sub, x),
            Shorthand::Negative => x.with(Op::Slt, &zero),
            Shorthand::Nonnegative => ones.with(Op::Slt, x),
            Shorthand::PowerOfTwo => {
                x.with(Op::Ne, &zero).with(Op::And, &Shorthand::Disjoint.of(&[x, &x.with(Op::Add, &ones)]))
            }
            Shorthand::LowMask => Shorthand::Disjoint.of(&[x, &x.with(Op::Add, &x.like(1))]),
            Shorthand::Subset => Shorthand::Disjoint.of(&[x, &last.inverted()]),
            Shorthand::Disjoint => x.with(Op::And, last).with(Op::Eq, &zero),
        }
    }
}

impl Pattern {
    pub fn leaf(expr: Expr, width: usize) -> Pattern {
        Pattern { expr, width, args: Vec::new() }
    }

    pub fn operation(op: Op, width: usize, args: Vec<Pattern>) -> Pattern {
        Pattern { expr: Expr::Op { op, optional: false }, width, args }
    }

    /// A number as wide as this term.
    pub fn like(&self, number: i64) -> Pattern {
        Pattern::leaf(Expr::Number(number), self.width)
    }

    /// `(op self other)`
    pub fn with(&self, op: Op, other: &Pattern) -> Pattern {
        let width = if op.signature() == Signature::Test { BIT } else { self.width };
        Pattern::operation(op, width, vec![self.clone(), other.clone()])
    }

    /// `(not self)`
    pub fn inverted(&self) -> Pattern {
        self.with(Op::Xor, &self.like(-1))
    }

    /// Whether this term is the extension of its low bits, as many as the width `bits`.
    pub fn fits(&self, signed: bool, bits: usize) -> Pattern {
        Pattern { expr: Expr::Fits { signed, bits }, width: BIT, args: vec![self.clone()] }
    }

    pub fn op(&self) -> Option<Op> {
        if let Expr::Op { op, .. } = self.expr { Some(op) } else { None }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.expr, Expr::Op { optional: true, .. })
    }

    pub fn number(&self) -> Option<i64> {
        if let Expr::Number(number) = self.expr { Some(number) } else { None }
    }

    /// Its distinct subterms, operands first and itself last.
    pub fn subterms(&self) -> Vec<&Pattern> {
        let mut all: Vec<&Pattern> = Vec::new();
        for term in self.args.iter().flat_map(Pattern::subterms).chain([self]) {
            if !all.contains(&term) {
                all.push(term);
            }
        }
        all
    }

    /// How often `part` occurs in it.
    pub fn count(&self, part: &Pattern) -> usize {
        if self == part { 1 } else { self.args.iter().map(|arg| arg.count(part)).sum() }
    }

    pub fn replaced(&self, old: &Pattern, new: &Pattern) -> Pattern {
        if self == old {
            return new.clone();
        }
        let args = self.args.iter().map(|arg| arg.replaced(old, new)).collect();
        Pattern { expr: self.expr.clone(), width: self.width, args }
    }

    /// The shorthand that stands for this term, with its operands.
    pub fn shorthand(&self) -> Option<(Shorthand, Vec<&Pattern>)> {
        // `(disjoint x (mask n))` is also `(subset x (shl -1 n))`, which nobody would write.
        let below = |path: &[usize]| path.iter().try_fold(self, |term, &at| term.args.get(at));
        let is_mask = |term: &Pattern| matches!(term.shorthand(), Some((Shorthand::Mask, _)));
        Shorthand::ALL.into_iter().find_map(|(shorthand, _, paths)| {
            let operands: Vec<&Pattern> = paths.iter().map(|path| below(path)).collect::<Option<_>>()?;
            let is_match = shorthand.of(&operands) == *self;
            (is_match && !(shorthand == Shorthand::Subset && below(&[0, 1]).is_some_and(is_mask)))
                .then_some((shorthand, operands))
        })
    }

    /// The condition under which this operation with `flag` is no more poisonous than without it.
    pub fn promise(&self, flag: Flags) -> Option<Pattern> {
        let (op, a, b, signed) = (self.op()?, &self.args[0], &self.args[self.args.len() - 1], flag == Flags::NSW);
        Some(match op {
            _ if !op.allowed_flags().contains(flag) => return None,
            Op::Sub if !signed => b.with(Op::Ule, a),
            Op::Add | Op::Sub | Op::Mul => a.with(op.overflow(signed)?, b).inverted(),
            Op::Shl => self.with(if signed { Op::AShr } else { Op::LShr }, b).with(Op::Eq, a),
            Op::Trunc => a.fits(signed, self.width),
            Op::LShr | Op::AShr => Shorthand::Disjoint.of(&[a, &Shorthand::Mask.of(&[b])]),
            Op::UDiv => a.with(Op::URem, b).with(Op::Eq, &a.like(0)),
            Op::SDiv => a.with(Op::SRem, b).with(Op::Eq, &a.like(0)),
            Op::Or => Shorthand::Disjoint.of(&[a, b]),
            Op::ZExt => Shorthand::Nonnegative.of(&[a]),
            Op::Ctlz | Op::Cttz => a.with(Op::Ne, &a.like(0)),
            Op::Abs => a.with(Op::Ne, &Pattern::leaf(Expr::SignedMin, a.width)),
            _ => Shorthand::Nonnegative.of(&[&a.with(Op::Xor, b)]),
        })
    }

    /// What its operators ask of the widths. On the left side a cast must change the width unless it is optional.
    pub fn bounds(&self, on_left: bool) -> Vec<Bound> {
        let bound = |term: &Pattern| {
            let (op, gap) = (term.op()?, i32::from(on_left && !term.is_optional()));
            let at_most = |less, gap, more| Some(Bound::AtMost { less: vec![less], gap, more: vec![more] });
            match op.signature() {
                Signature::Widen => at_most(term.args[0].width, gap, term.width),
                Signature::Narrow => at_most(term.width, gap, term.args[0].width),
                Signature::ThreeWay => at_most(BIT, 1, term.width),
                _ => (op == Op::Bswap).then_some(Bound::EvenBytes(term.width)),
            }
        };
        self.subterms().into_iter().filter_map(bound).collect()
    }
}

impl Rule {
    /// A rule without conditions. It has no text until [`Rule::spelled`] gives it one.
    pub fn built(left: Pattern, right: Pattern, variables: Vec<Variable>, widths: Vec<Option<u32>>) -> Rule {
        Rule {
            name: "built".into(),
            text: String::new(),
            bounds: [left.bounds(true), right.bounds(false)].concat(),
            left,
            right,
            conditions: Vec::new(),
            condition_texts: Vec::new(),
            variables,
            widths,
            source: Source::default(),
            span: 0..0,
        }
    }

    pub fn variable(&self, index: usize) -> Pattern {
        Pattern::leaf(Expr::Variable(index), self.variables[index].width)
    }

    /// Whether the term follows from constants and widths alone.
    pub fn is_constant(&self, term: &Pattern) -> bool {
        match term.expr {
            Expr::Variable(index) => self.variables[index].constant,
            _ => term.args.iter().all(|arg| self.is_constant(arg)),
        }
    }
}
