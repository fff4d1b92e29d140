//! Bit-vectors whose widths are unknowns, so that one query covers every width up to a cap.
//!
//! A value is a word of the cap's width whose bits above its own width are zero.

use crate::smt::{Dag, Term};
use crate::term::{Algebra, Basic, Ieee, Relation, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// Certainly one bit, which is kept as a Boolean.
    Bit,
    /// A number from 1 to the cap, of [`Symbolic::WIDTH_BITS`] bits.
    Of(Term),
}

#[derive(Clone, Copy, Debug)]
pub struct Masked {
    pub term: Term,
    pub width: Width,
}

pub struct Symbolic {
    pub dag: Dag,
    cap: u32,
}

impl Symbolic {
    /// Holds sums and differences of several widths, with their sign.
    pub const WIDTH_BITS: u32 = 12;

    pub fn new(cap: u32) -> Symbolic {
        Symbolic { dag: Dag::default(), cap }
    }

    pub fn fixed(&mut self, width: u32) -> Width {
        if width == 1 { Width::Bit } else { Width::Of(self.dag.count(width, Self::WIDTH_BITS)) }
    }

    /// The width as a number of [`Self::WIDTH_BITS`] bits.
    pub fn number(&mut self, width: Width) -> Term {
        match width {
            Width::Bit => self.dag.small(1, Self::WIDTH_BITS),
            Width::Of(term) => term,
        }
    }

    /// The bits of the solver's word that holds a value of `width`.
    pub fn storage(&self, width: Width) -> u32 {
        if width == Width::Bit { 1 } else { self.cap }
    }

    pub fn variable(&mut self, name: &str, width: Width) -> Masked {
        let word = self.dag.variable(name, self.storage(width));
        self.cut(word, width)
    }

    /// The low bits of any term, which is sign-extended first if it is too short.
    pub fn cut(&mut self, term: Term, width: Width) -> Masked {
        let (word, mask) = (self.dag.resize(term, self.storage(width), true), self.mask(width));
        Masked { term: self.dag.and(word, mask), width }
    }

    /// The low `width` bits.
    pub fn mask(&mut self, width: Width) -> Term {
        let Width::Of(count) = width else { return self.dag.truth(true) };
        let (ones, count) = (self.dag.small(-1, self.cap), self.dag.resize(count, self.cap, false));
        let high = self.dag.basic(Basic::Shl, ones, count);
        self.dag.not(high)
    }

    /// The value with its sign copied into the rest of the word.
    fn extended(&mut self, a: Masked) -> Term {
        let (negative, mask) = (self.is_negative(a), self.mask(a.width));
        let (high, none) = (self.dag.not(mask), self.dag.like(0, mask));
        let fill = self.dag.choose(negative.term, high, none);
        self.dag.or(a.term, fill)
    }

    /// How many bits of the word lie above the value.
    fn unused(&mut self, width: Width) -> Term {
        let (cap, count) = (self.dag.count(self.cap, Self::WIDTH_BITS), self.number(width));
        let unused = self.dag.basic(Basic::Sub, cap, count);
        self.dag.resize(unused, self.cap, false)
    }
}

fn bit(term: Term) -> Masked {
    Masked { term, width: Width::Bit }
}

impl Algebra for Symbolic {
    type Value = Masked;
    type Width = Width;

    fn bit_width(&self) -> Width {
        Width::Bit
    }

    fn width(&self, value: Masked) -> Width {
        value.width
    }

    fn small(&mut self, value: i64, width: Width) -> Masked {
        let word = self.dag.small(value, self.storage(width));
        if value == 1 { Masked { term: word, width } } else { self.cut(word, width) }
    }

    fn count(&mut self, count: Width, width: Width) -> Masked {
        let number = self.number(count);
        // A width always fits in its own bits.
        if count == width {
            return Masked { term: self.dag.resize(number, self.storage(width), false), width };
        }
        self.cut(number, width)
    }

    fn signed_min(&mut self, width: Width) -> Masked {
        let mask = self.mask(width);
        let one = self.dag.like(1, mask);
        let below = self.dag.basic(Basic::LShr, mask, one);
        Masked { term: self.dag.xor(mask, below), width }
    }

    fn basic(&mut self, op: Basic, a: Masked, b: Masked) -> Masked {
        let left = if op == Basic::AShr { self.extended(a) } else { a.term };
        let term = self.dag.basic(op, left, b.term);
        match op {
            Basic::And | Basic::Or | Basic::Xor | Basic::LShr | Basic::URem => Masked { term, width: a.width },
            _ => self.cut(term, a.width),
        }
    }

    fn relate(&mut self, relation: Relation, a: Masked, b: Masked) -> Masked {
        if relation != Relation::Slt {
            return bit(self.dag.relate(relation, a.term, b.term));
        }
        let (a_negative, b_negative) = (self.is_negative(a).term, self.is_negative(b).term);
        let (signs_differ, less) =
            (self.dag.xor(a_negative, b_negative), self.dag.relate(Relation::Ult, a.term, b.term));
        bit(self.dag.xor(signs_differ, less))
    }

    fn unary(&mut self, op: Unary, a: Masked) -> Masked {
        let word = if op == Unary::Cttz {
            let mask = self.mask(a.width);
            let high = self.dag.not(mask);
            self.dag.or(a.term, high)
        } else {
            a.term
        };
        let mut term = self.dag.unary(op, word);
        if a.width != Width::Bit && !matches!(op, Unary::Ctpop | Unary::Cttz) {
            let unused = self.unused(a.width);
            term = self.dag.basic(if op == Unary::Ctlz { Basic::Sub } else { Basic::LShr }, term, unused);
        }
        Masked { term, width: a.width }
    }

    fn choose(&mut self, condition: Masked, a: Masked, b: Masked) -> Masked {
        Masked { term: self.dag.choose(condition.term, a.term, b.term), width: a.width }
    }

    fn resize(&mut self, value: Masked, width: Width, signed: bool) -> Masked {
        if width == value.width {
            return value;
        }
        let word = if signed { self.extended(value) } else { value.term };
        let word = self.dag.resize(word, self.storage(width), signed);
        self.cut(word, width)
    }

    fn bits(&self, _: Width) -> u32 {
        unreachable!("a rule about floats is proved format by format")
    }

    fn ieee(&mut self, _: Ieee, _: Width, _: Masked, _: Masked) -> Masked {
        unreachable!("a rule about floats is proved format by format")
    }

    fn product_overflows(&mut self, a: Masked, b: Masked, signed: bool) -> Masked {
        let [x, y] = [a, b].map(|value| if signed { self.extended(value) } else { value.term });
        let (overflows_word, product) = (self.dag.product_overflows(x, y, signed), self.dag.basic(Basic::Mul, x, y));
        let low = self.cut(product, a.width);
        let kept = if signed { self.extended(low) } else { low.term };
        let overflows_width = self.dag.ne(kept, product);
        bit(self.dag.or(overflows_word, overflows_width))
    }

    fn is_negative(&mut self, a: Masked) -> Masked {
        let Width::Of(count) = a.width else { return a };
        let one = self.dag.like(1, count);
        let top = self.dag.basic(Basic::Sub, count, one);
        let top = self.dag.resize(top, self.cap, false);
        let moved = self.dag.basic(Basic::LShr, a.term, top);
        bit(self.dag.extract(moved, 0, 1))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::term::{Concrete, Int, Op, meaning};
    use crate::testing::{random_int, random_signature};

    #[test]
    fn masked_words_give_what_evaluation_gives() {
        let mut rng = Rng::with_seed(3);
        for &op in Op::on_integers().iter().cycle().take(300 * Op::on_integers().len()) {
            let (width, widths) = random_signature(&mut rng, op, &[1, 2, 3, 7, 8, 16, 33, 63, 64]);
            let numbers: Vec<Int> = widths.iter().map(|&width| random_int(&mut rng, width)).collect();
            let mut m = Symbolic::new(64);
            let mut masked = |number: &Int| {
                let (term, width) = (m.dag.int(*number), m.fixed(number.width));
                m.cut(term, width)
            };
            let (args, result): (Vec<_>, _) = (numbers.iter().map(&mut masked).collect(), m.fixed(width));
            let term = meaning::value(&mut m, op, result, &args).term;
            let expected = meaning::value(&mut Concrete, op, width, &numbers);
            assert_eq!(m.dag.constant(term).map(|number| number.word), Some(expected.word), "{op:?} {numbers:?}");
        }
    }
}
