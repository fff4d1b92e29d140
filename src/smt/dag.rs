//! Bit-vector terms, shared and with constants folded. A term of one bit is a Boolean.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::exact;
use crate::term::{Algebra, Basic, Concrete, Ieee, Int, MAX_WIDTH, Op, Relation, Unary, Word, mask, meaning, sign_bit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Variable(String),
    Constant(Word),
    /// On one bit, only `And`, `Or` and `Xor`.
    Basic(Basic, Term, Term),
    /// Of operands wider than one bit.
    Relate(Relation, Term, Term),
    Choose(Term, Term, Term),
    /// Of an operand wider than one bit; signed or not.
    Extend(bool, Term),
    /// The bits from this one up.
    Extract(u32, Term),
    /// High part first; both are wider than one bit.
    Concat(Term, Term),
    /// An operation of one operand has it twice. No operand is a Boolean.
    Float(Ieee, Term, Term),
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Term; 3]> {
        match *self {
            Node::Variable(_) | Node::Constant(_) => smallvec![],
            Node::Extend(_, a) | Node::Extract(_, a) => smallvec![a],
            Node::Basic(_, a, b) | Node::Relate(_, a, b) | Node::Concat(a, b) | Node::Float(_, a, b) => smallvec![a, b],
            Node::Choose(c, a, b) => smallvec![c, a, b],
        }
    }
}

pub(super) type Structure = (Vec<(Node, u32)>, Vec<Term>);

/// Operands come before their users.
#[derive(Clone, Default)]
pub struct Dag {
    nodes: Vec<(Node, u32)>,
    shared: FxHashMap<(Node, u32), Term>,
    /// Whether operations on floats stay as they are stated, so that the solver sees all of a claim about them.
    is_literal: bool,
}

impl Dag {
    pub fn literal() -> Dag {
        Dag { is_literal: true, ..Dag::default() }
    }

    pub(super) fn has_floats(&self, roots: &[Term]) -> bool {
        self.reachable(roots).into_iter().any(|term| matches!(self.node(term), Node::Float(..)))
    }

    fn add(&mut self, node: Node, width: u32) -> Term {
        *self.shared.entry((node, width)).or_insert_with_key(|key| {
            self.nodes.push(key.clone());
            Term(self.nodes.len() as u32 - 1)
        })
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.index()].0
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The same name gives the same variable.
    pub fn variable(&mut self, name: &str, width: u32) -> Term {
        self.add(Node::Variable(name.into()), width)
    }

    pub fn fresh(&mut self, stem: &str, width: u32) -> Term {
        self.variable(&format!("{stem}.{}", self.nodes.len()), width)
    }

    pub fn int(&mut self, value: Int) -> Term {
        self.add(Node::Constant(value.word), value.width)
    }

    pub fn constant(&self, term: Term) -> Option<Int> {
        match self.nodes[term.index()] {
            (Node::Constant(word), width) => Some(Int { word, width }),
            _ => None,
        }
    }

    pub fn any(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(self.truth(false), |any, term| self.or(any, term))
    }

    /// `roots` and every term below them, operands first.
    pub fn reachable(&self, roots: &[Term]) -> Vec<Term> {
        let mut needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|root| needed[root.index()] = true);
        for index in (0..needed.len()).rev() {
            if needed[index] {
                self.nodes[index].0.operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        (0..needed.len() as u32).map(Term).filter(|term| needed[term.index()]).collect()
    }

    /// `term`'s operator on other operands.
    pub(super) fn rebuild(&mut self, term: Term, map: impl Fn(Term) -> Term) -> Term {
        self.copy(&self.node(term).clone(), self.width(term), map)
    }

    /// The operator of `node`, which may be of another graph, on other operands.
    pub(super) fn copy(&mut self, node: &Node, width: u32, map: impl Fn(Term) -> Term) -> Term {
        match *node {
            Node::Variable(_) | Node::Constant(_) => self.add(node.clone(), width),
            Node::Basic(op, a, b) => self.basic(op, map(a), map(b)),
            Node::Relate(relation, a, b) => self.relate(relation, map(a), map(b)),
            Node::Choose(c, a, b) => self.choose(map(c), map(a), map(b)),
            Node::Extend(signed, a) => self.resize(map(a), width, signed),
            Node::Extract(low, a) => self.extract(map(a), low, width),
            Node::Concat(a, b) => self.concat(map(a), map(b)),
            Node::Float(op, a, b) => self.ieee(op, width, map(a), map(b)),
        }
    }

    /// About how many gates the arithmetic below `roots` need.
    pub fn gates(&self, roots: &[Term]) -> u64 {
        let gates = |term: Term| {
            let rows = |by: Term| self.constant(by).map_or(self.width(by).into(), |n| n.word.count_ones() as u64);
            u64::from(self.width(term))
                * match *self.node(term) {
                    Node::Basic(Basic::Mul, _, by) => 2 * rows(by),
                    Node::Basic(Basic::Add | Basic::Sub, _, by) => 2 - u64::from(self.constant(by).is_some()),
                    Node::Basic(Basic::Shl | Basic::LShr | Basic::AShr, _, by) if self.constant(by).is_none() => 1,
                    Node::Basic(Basic::UDiv | Basic::URem, _, by) if rows(by) > 1 => 4 * u64::from(self.width(by)),
                    Node::Float(Ieee::Mul, ..) => self.width(term).into(),
                    Node::Float(Ieee::Div | Ieee::Sqrt, ..) => 4 * u64::from(self.width(term)),
                    Node::Float(Ieee::Add | Ieee::Sub | Ieee::Round(_), ..) => 16,
                    Node::Float(Ieee::Convert | Ieee::FromInt { .. } | Ieee::ToInt { .. }, ..) => 8,
                    _ => 0,
                }
        };
        self.reachable(roots).into_iter().map(gates).sum()
    }

    /// The value of each of `terms`, by its index. They must be closed under operands, and ascending.
    pub fn evaluate(&self, terms: &[Term], mut variable: impl FnMut(Term) -> Int) -> Vec<Int> {
        let mut numbers = vec![Int::small(0, 1); self.len()];
        for &term in terms {
            let (width, of) = (self.width(term), |operand: Term| numbers[operand.index()]);
            numbers[term.index()] = match *self.node(term) {
                Node::Variable(_) => variable(term),
                Node::Constant(word) => Int { word, width },
                Node::Basic(op, a, b) => Concrete.basic(op, of(a), of(b)),
                Node::Relate(relation, a, b) => Concrete.relate(relation, of(a), of(b)),
                Node::Choose(c, a, b) => Concrete.choose(of(c), of(a), of(b)),
                Node::Extend(signed, a) => Concrete.resize(of(a), width, signed),
                Node::Extract(low, a) => Int::new(of(a).word >> low, width),
                Node::Concat(a, b) => Int::new((of(a).word << of(b).width) | of(b).word, width),
                Node::Float(op, a, b) => Concrete.ieee(op, width, of(a), of(b)),
            };
        }
        numbers
    }

    /// Equal for two lists of terms only if they differ in nothing but the names of their variables.
    pub(super) fn structure(&self, roots: &[Term]) -> Structure {
        let terms = self.reachable(roots);
        let rank = |term: Term| Term(terms.partition_point(|&other| other < term) as u32);
        let renumbered = |&term: &Term| {
            let node = match *self.node(term) {
                Node::Variable(_) => Node::Variable(String::new()),
                Node::Constant(word) => Node::Constant(word),
                Node::Basic(op, a, b) => Node::Basic(op, rank(a), rank(b)),
                Node::Relate(relation, a, b) => Node::Relate(relation, rank(a), rank(b)),
                Node::Choose(c, a, b) => Node::Choose(rank(c), rank(a), rank(b)),
                Node::Extend(signed, a) => Node::Extend(signed, rank(a)),
                Node::Extract(low, a) => Node::Extract(low, rank(a)),
                Node::Concat(a, b) => Node::Concat(rank(a), rank(b)),
                Node::Float(op, a, b) => Node::Float(op, rank(a), rank(b)),
            };
            (node, self.width(term))
        };
        (terms.iter().map(renumbered).collect(), roots.iter().map(|&root| rank(root)).collect())
    }

    pub fn extract(&mut self, a: Term, low: u32, width: u32) -> Term {
        match *self.node(a) {
            _ if width == self.width(a) => a,
            Node::Constant(word) => self.int(Int::new(word >> low, width)),
            Node::Extend(signed, inner) if low == 0 => self.resize(inner, width, signed),
            _ => self.add(Node::Extract(low, a), width),
        }
    }

    fn concat(&mut self, high: Term, low: Term) -> Term {
        let width = self.width(high) + self.width(low);
        match (self.constant(high), self.constant(low)) {
            (Some(high), Some(low)) => self.int(Int::new((high.word << low.width) | low.word, width)),
            _ => self.add(Node::Concat(high, low), width),
        }
    }

    fn reverse_bits(&mut self, a: Term) -> Term {
        let width = self.width(a);
        (0..width).fold(self.small(0, width), |all, at| {
            let (bit, none) = (self.extract(a, at, 1), self.small(0, width));
            let moved = self.int(Int::new(Word::ONE << (width - 1 - at), width));
            let moved = self.choose(bit, moved, none);
            self.or(all, moved)
        })
    }

    /// Counts in the fewest bits that hold the answer.
    fn count_bits(&mut self, op: Unary, a: Term) -> Term {
        let width = self.width(a);
        let digits = u32::BITS - width.leading_zeros();
        let bits: Vec<Term> = (0..width).map(|at| self.extract(a, at, 1)).collect();
        let count = if op == Unary::Ctpop {
            let mut sums: Vec<Term> = bits.into_iter().map(|bit| self.resize(bit, digits, false)).collect();
            while sums.len() > 1 {
                let add = |pair: &[Term]| pair[1..].iter().fold(pair[0], |x, &y| self.basic(Basic::Add, x, y));
                sums = sums.chunks(2).map(add).collect();
            }
            sums[0]
        } else {
            (0..width).rev().fold(self.count(width, digits), |later, zeros| {
                let (at, here) = (if op == Unary::Ctlz { width - 1 - zeros } else { zeros }, self.count(zeros, digits));
                self.choose(bits[at as usize], here, later)
            })
        };
        self.resize(count, width, false)
    }

    /// Whether a product overflows, without the exact product, which may be wider than any term.
    fn factor_is_too_large(&mut self, a: Term, b: Term, signed: bool) -> Term {
        let width = self.width(a);
        // A constant divisor folds away.
        let (a, b) = if self.constant(a).is_some() { (b, a) } else { (a, b) };
        let [x, y] = [a, b].map(|term| if signed { meaning::value(self, Op::Abs, width, &[term]) } else { term });
        let limits = if signed { [sign_bit(width), mask(width - 1)] } else { [mask(width); 2] };
        let [if_negative, otherwise] = limits.map(|limit| {
            let limit = self.int(Int::new(limit, width));
            let most = self.basic(Basic::UDiv, limit, y);
            self.relate(Relation::Ult, most, x)
        });
        let signs = self.xor(a, b);
        let is_negative = self.is_negative(signs);
        self.choose(is_negative, if_negative, otherwise)
    }

    fn on_one_bit(&mut self, op: Basic, a: Term, b: Term) -> Term {
        let not_b = self.not(b);
        match op {
            Basic::Add | Basic::Sub | Basic::Xor => self.xor(a, b),
            Basic::Mul | Basic::And => self.and(a, b),
            Basic::Or => self.or(a, b),
            Basic::UDiv => self.or(a, not_b),
            Basic::URem | Basic::Shl | Basic::LShr => self.and(a, not_b),
            Basic::AShr => a,
        }
    }
}

impl Algebra for Dag {
    type Value = Term;
    type Width = u32;

    fn bit_width(&self) -> u32 {
        1
    }

    fn width(&self, term: Term) -> u32 {
        self.nodes[term.index()].1
    }

    fn small(&mut self, value: i64, width: u32) -> Term {
        self.int(Int::small(value, width))
    }

    fn count(&mut self, count: u32, width: u32) -> Term {
        self.small(count.into(), width)
    }

    fn signed_min(&mut self, width: u32) -> Term {
        self.int(Int::new(sign_bit(width), width))
    }

    fn basic(&mut self, op: Basic, a: Term, b: Term) -> Term {
        let width = self.width(a);
        assert_eq!(width, self.width(b), "{op:?} of two widths");
        let commutes = matches!(op, Basic::Add | Basic::Mul | Basic::And | Basic::Or | Basic::Xor);
        let rank = |term| (self.constant(term).is_some(), term);
        let (a, b) = if commutes && rank(a) > rank(b) { (b, a) } else { (a, b) };
        let right = self.constant(b);
        if let (Some(x), Some(y)) = (self.constant(a), right) {
            return self.int(Concrete.basic(op, x, y));
        }
        let (is_zero, is_ones) = (right.is_some_and(|n| !n.is_true()), right.is_some_and(|n| n.word == mask(width)));
        match op {
            Basic::And | Basic::Mul if is_zero => b,
            Basic::Or if is_ones => b,
            Basic::And if is_ones => a,
            Basic::And | Basic::Or if a == b => a,
            Basic::Xor if a == b => self.small(0, width),
            Basic::UDiv if is_zero => self.small(-1, width),
            _ if is_zero => a,
            Basic::And | Basic::Or | Basic::Xor => match *self.node(a) {
                Node::Basic(Basic::Xor, inner, same) if op == Basic::Xor && same == b => inner,
                _ => self.add(Node::Basic(op, a, b), width),
            },
            _ if width == 1 => self.on_one_bit(op, a, b),
            _ => self.add(Node::Basic(op, a, b), width),
        }
    }

    fn relate(&mut self, relation: Relation, a: Term, b: Term) -> Term {
        assert_eq!(self.width(a), self.width(b), "{relation:?} of two widths");
        if let (Some(x), Some(y)) = (self.constant(a), self.constant(b)) {
            return self.int(Concrete.relate(relation, x, y));
        }
        if a == b {
            return self.truth(relation == Relation::Eq);
        }
        if self.width(a) > 1 {
            let (a, b) = if relation == Relation::Eq { (a.min(b), a.max(b)) } else { (a, b) };
            return self.add(Node::Relate(relation, a, b), 1);
        }
        let differ = self.xor(a, b);
        match relation {
            Relation::Eq => self.not(differ),
            Relation::Ult => self.and(differ, b),
            Relation::Slt => self.and(differ, a),
        }
    }

    fn unary(&mut self, op: Unary, a: Term) -> Term {
        match op {
            _ if self.width(a) == 1 && matches!(op, Unary::Ctpop | Unary::BitReverse) => a,
            Unary::BitReverse => self.reverse_bits(a),
            Unary::Bswap => (1..self.width(a) / 8).fold(self.extract(a, 0, 8), |high, byte| {
                let low = self.extract(a, 8 * byte, 8);
                self.concat(high, low)
            }),
            _ => self.count_bits(op, a),
        }
    }

    fn choose(&mut self, condition: Term, a: Term, b: Term) -> Term {
        assert_eq!((self.width(condition), self.width(a)), (1, self.width(b)));
        match self.constant(condition) {
            Some(known) if known.is_true() => a,
            Some(_) => b,
            None if a == b => a,
            None => self.add(Node::Choose(condition, a, b), self.width(a)),
        }
    }

    fn resize(&mut self, a: Term, width: u32, signed: bool) -> Term {
        match self.constant(a) {
            _ if width <= self.width(a) => self.extract(a, 0, width),
            Some(value) if width <= MAX_WIDTH => self.int(Concrete.resize(value, width, signed)),
            _ if self.width(a) == 1 => {
                let (set, clear) = (self.small(if signed { -1 } else { 1 }, width), self.small(0, width));
                self.choose(a, set, clear)
            }
            _ => self.add(Node::Extend(signed, a), width),
        }
    }

    fn bits(&self, width: u32) -> u32 {
        width
    }

    fn ieee(&mut self, op: Ieee, width: u32, a: Term, b: Term) -> Term {
        if let (Some(x), Some(y)) = (self.constant(a), self.constant(b)) {
            return self.int(Concrete.ieee(op, width, x, y));
        } else if !self.is_literal
            && let Some(simpler) = exact::simplified(self, op, width, a, b)
        {
            return simpler;
        }
        let (a, b) = match op {
            Ieee::Add | Ieee::Mul => (a.min(b), a.max(b)),
            Ieee::FromInt { signed } if self.width(a) == 1 => (self.resize(a, 2, signed), self.resize(a, 2, signed)),
            _ => (a, b),
        };
        self.add(Node::Float(op, a, b), width)
    }

    fn product_overflows(&mut self, a: Term, b: Term, signed: bool) -> Term {
        let width = self.width(a);
        if 2 * width > MAX_WIDTH {
            return self.factor_is_too_large(a, b, signed);
        }
        let [a, b] = [a, b].map(|term| self.resize(term, 2 * width, signed));
        let exact = self.basic(Basic::Mul, a, b);
        let low = self.extract(exact, 0, width);
        let kept = self.resize(low, 2 * width, signed);
        self.ne(exact, kept)
    }

    fn is_negative(&mut self, a: Term) -> Term {
        self.extract(a, self.width(a) - 1, 1)
    }
}
