//! All small terms over some operators, at mixed widths, grouped by what they give on test vectors.

use std::hash::BuildHasher;

use fastrand::Rng;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::machine::{Batch, evaluate as evaluate_batch};
use crate::sample::random_int;
use crate::term::{Op, Signature};

/// Three widths stand for any three in this order, beside the one bit of a comparison. They are small, so
/// that the test vectors meet corner cases, and unrelated, so that few terms agree by accident.
const WIDTHS: [u32; 4] = [1, 3, 5, 8];
const VARIABLES: usize = 3;
const VECTORS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// The number of the variable among those of its width.
    Variable(usize),
    Number(i64),
    SignedMin,
    Op(Op),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub head: Head,
    pub width: u32,
    /// Indices of terms, each the first of its behaviour.
    pub args: SmallVec<[usize; 3]>,
    /// A bit for each variable.
    variables: u16,
    /// Constants other than 0 and -1 multiply the terms, and count as an operator.
    size: usize,
}

pub struct Grammar {
    pub all: Vec<Expression>,
    batches: Vec<Batch<VECTORS>>,
    by_behaviour: FxHashMap<u64, usize>,
    ops: Vec<Op>,
}

impl Expression {
    /// Whether it takes the variables of each width in turn. The others are renamings.
    fn is_first_naming(&self) -> bool {
        (0..WIDTHS.len()).map(|at| self.variables >> (at * VARIABLES) & 7).all(|used| used & (used + 1) == 0)
    }
}

impl Grammar {
    pub fn new(ops: &[Op]) -> Grammar {
        let mut terms =
            Grammar { all: Vec::new(), batches: Vec::new(), by_behaviour: FxHashMap::default(), ops: ops.into() };
        let mut rng = Rng::with_seed(0);
        for (at, width) in WIDTHS.into_iter().enumerate() {
            let leaf = |head, variables, size| Expression { head, width, args: SmallVec::new(), variables, size };
            for (number, size) in [(0, 0), (-1, 0), (1, 1)] {
                terms.add(leaf(Head::Number(number), 0, size), Batch::splat(number as u64, width), true);
            }
            terms.add(leaf(Head::SignedMin, 0, 1), Batch::splat(1 << (width - 1), width), true);
            for number in 0..VARIABLES {
                let fresh: Vec<u64> = (0..VECTORS).map(|_| random_int(&mut rng, width).word.to()).collect();
                // Equal values are a corner case too, also across widths.
                let earlier: Vec<_> = (0..VECTORS)
                    .map(|_| rng.choice(&terms.batches).filter(|_| width > 1 && rng.u8(..3) == 0).copied())
                    .collect();
                let batch = Batch::new(width, |lane| earlier[lane].map_or(fresh[lane], |batch| batch.lanes[lane]));
                terms.add(leaf(Head::Variable(number), 1 << (at * VARIABLES + number), 0), batch, true);
            }
        }
        terms
    }

    pub fn size(&self, index: usize) -> usize {
        self.all[index].size
    }

    /// The first term that behaves alike, or else `None`, and the term is that first one from now on.
    fn add(&mut self, term: Expression, batch: Batch<VECTORS>, is_operand: bool) -> Option<usize> {
        let first = *self.by_behaviour.entry(FxBuildHasher.hash_one(batch)).or_insert(self.all.len());
        if first < self.all.len() {
            return Some(first);
        }
        self.all.push(term);
        if is_operand {
            self.batches.push(batch);
        }
        None
    }

    /// Makes the terms of `size` operators. Returns each that behaves like an earlier one, with that one.
    pub fn grow(&mut self, size: usize, is_last: bool) -> Vec<(Expression, usize)> {
        let (mut alike, mut groups) = (Vec::new(), FxHashMap::<(u32, usize), Vec<usize>>::default());
        self.all
            .iter()
            .enumerate()
            .for_each(|(index, term)| groups.entry((term.width, term.size)).or_default().push(index));
        let pairs = WIDTHS.into_iter().flat_map(|width| WIDTHS.map(|operand| (width, operand)));
        for (op, (width, operand)) in
            self.ops.clone().into_iter().flat_map(|op| pairs.clone().map(move |pair| (op, pair)))
        {
            let widths: Vec<u32> = (0..op.arity())
                .map(|at| if op.signature() == Signature::Select && at == 0 { 1 } else { operand })
                .collect();
            if !op.accepts(width, &widths) {
                continue;
            }
            let mut partial: Vec<(SmallVec<[usize; 3]>, usize)> = vec![(SmallVec::new(), size - 1)];
            for (at, &width) in widths.iter().enumerate() {
                let longer = |(args, left): &(SmallVec<[usize; 3]>, usize)| {
                    let sizes = if at + 1 == widths.len() { *left } else { 0 }..=*left;
                    let choices = sizes
                        .flat_map(|own| groups.get(&(width, own)).into_iter().flatten().map(move |&arg| (arg, own)));
                    choices
                        .map(|(arg, own)| (args.iter().copied().chain([arg]).collect(), left - own))
                        .collect::<Vec<_>>()
                };
                partial = partial.iter().flat_map(longer).collect();
            }
            for (args, _) in partial.into_iter().filter(|(args, _)| !op.is_commutative() || args[0] >= args[1]) {
                let variables = args.iter().fold(0, |all, &arg| all | self.all[arg].variables);
                let term = Expression { head: Head::Op(op), width, args, variables, size };
                if variables == 0 || (is_last && !term.is_first_naming()) {
                    continue;
                }
                let batch =
                    evaluate_batch(op, width, &term.args.iter().map(|&arg| self.batches[arg]).collect::<Vec<_>>());
                alike.extend(
                    self.add(term.clone(), batch, !is_last)
                        .filter(|_| term.is_first_naming())
                        .map(|first| (term, first)),
                );
            }
        }
        alike
    }
}
