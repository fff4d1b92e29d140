//! States that two words differ by naming one bit in which they do.
//!
//! Shifts by unknown amounts then become sums of small indices instead of stacked shifters, which
//! turns minutes of solving at 128 bits into a second.

use rustc_hash::FxHashMap;

use crate::smt::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Relation, Word};

/// Holds the sum of two indices.
const INDEX_BITS: u32 = 10;
/// Each pair of reads of a word gets a lemma.
const MAX_READS: usize = 24;

/// Assertions that are satisfiable exactly when `premises` and `a != b` are.
pub fn differ_in_some_bit(dag: &mut Dag, premises: &[Term], a: Term, b: Term) -> Vec<Term> {
    let width = dag.width(a);
    let index = dag.variable("bit", INDEX_BITS);
    let mut reader = Reader { dag, width, known: FxHashMap::default(), reads: Vec::new() };
    let (left, right) = (reader.bit(a, index), reader.bit(b, index));
    let mut assertions = premises.to_vec();
    assertions.extend([reader.is_inside(index), reader.dag.xor(left, right)]);

    // What follows is implied: equal words agree at the indices read, and equal indices read equal bits.
    let mut indices: Vec<Term> = reader.reads.iter().map(|&(_, at, _)| at).collect();
    indices.sort();
    indices.dedup();
    for &premise in premises {
        let Node::Relate(Relation::Eq, x, y) = *reader.dag.node(premise) else { continue };
        for &at in indices.iter().filter(|_| reader.dag.width(x) == width).collect::<Vec<_>>() {
            let (inside, x, y) = (reader.is_inside(at), reader.bit(x, at), reader.bit(y, at));
            let agree = reader.dag.eq(x, y);
            assertions.push(reader.dag.implies(inside, agree));
        }
    }
    reader.reads.truncate(MAX_READS);
    for (count, &(word, at, bit)) in reader.reads.iter().enumerate() {
        for &(_, other_at, other_bit) in reader.reads[..count].iter().filter(|read| read.0 == word) {
            let (same_index, same_bit) = (reader.dag.eq(at, other_at), reader.dag.eq(bit, other_bit));
            assertions.push(reader.dag.implies(same_index, same_bit));
        }
    }
    assertions
}

struct Reader<'a> {
    dag: &'a mut Dag,
    width: u32,
    known: FxHashMap<(Term, Term), Term>,
    /// The word, the index and the bit, for each word that had to be read whole.
    reads: Vec<(Term, Term, Term)>,
}

impl Reader<'_> {
    fn is_inside(&mut self, index: Term) -> Term {
        let end = self.dag.count(self.width, INDEX_BITS);
        self.dag.relate(Relation::Ult, index, end)
    }

    /// A shift amount as an index. All amounts from the width up act alike.
    fn amount(&mut self, by: Term) -> Term {
        let (limit, end) = (self.dag.count(self.width, self.width), self.dag.count(self.width, INDEX_BITS));
        let (small, low) = (self.dag.relate(Relation::Ult, by, limit), self.dag.resize(by, INDEX_BITS, false));
        self.dag.choose(small, low, end)
    }

    /// Bit `at` of `word`. Means nothing unless `at` is inside the word.
    fn bit(&mut self, word: Term, at: Term) -> Term {
        if let Some(&bit) = self.known.get(&(word, at)) {
            return bit;
        }
        let bit = match *self.dag.node(word) {
            Node::Constant(_) if self.dag.constant(word).is_some_and(|n| n.extended() == Word::MAX) => {
                self.dag.truth(true)
            }
            Node::Constant(value) if value.is_zero() => self.dag.truth(false),
            Node::Basic(op @ (Basic::And | Basic::Or | Basic::Xor), a, b) => {
                let (a, b) = (self.bit(a, at), self.bit(b, at));
                self.dag.basic(op, a, b)
            }
            Node::Choose(condition, a, b) => {
                let condition = self.condition(condition);
                let (a, b) = (self.bit(a, at), self.bit(b, at));
                self.dag.choose(condition, a, b)
            }
            Node::Basic(op @ (Basic::Shl | Basic::LShr | Basic::AShr), a, by) => self.shifted_bit(op, a, by, at),
            _ => {
                let by = self.dag.resize(at, self.width, false);
                let moved = self.dag.basic(Basic::LShr, word, by);
                let bit = self.dag.extract(moved, 0, 1);
                self.reads.push((word, at, bit));
                bit
            }
        };
        self.known.insert((word, at), bit);
        bit
    }

    /// A test of a single bit, such as a sign, is read by index too.
    fn condition(&mut self, condition: Term) -> Term {
        match *self.dag.node(condition) {
            Node::Extract(low, word) if self.dag.width(word) == self.width => {
                let at = self.dag.count(low, INDEX_BITS);
                self.bit(word, at)
            }
            _ => condition,
        }
    }

    fn shifted_bit(&mut self, op: Basic, a: Term, by: Term, at: Term) -> Term {
        let by = self.amount(by);
        let from = self.dag.basic(if op == Basic::Shl { Basic::Sub } else { Basic::Add }, at, by);
        let inside = self.is_inside(from);
        if op == Basic::AShr {
            let top = self.dag.count(self.width - 1, INDEX_BITS);
            let from = self.dag.choose(inside, from, top);
            return self.bit(a, from);
        }
        let bit = self.bit(a, from);
        self.dag.and(inside, bit)
    }
}
