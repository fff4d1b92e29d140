//! The formulas over a rule's constants and widths from which its conditions and new constants are made.
//!
//! Small numbers satisfy many equations by accident. The grammar therefore keeps two kinds of number apart, as a
//! person would: counts of bits, which are added and shifted by, and values, which are masked and shifted.

use super::sketch::{Hole, Sketch, is_plain, literal};
use crate::discover::fold::width_samples;
use crate::rules::{Expr, Pattern, Shorthand};
use crate::term::Op;

/// The plainest so many formulas for a constant are compared.
const MAX_SPELLINGS: usize = 12;
/// The cost of a number that means something at only one width.
pub const LITERAL_COST: u32 = 30;

#[derive(Clone)]
pub struct Formula {
    pub term: Pattern,
    /// How hard it is to read: about twice its operators.
    pub cost: u32,
}

impl Formula {
    fn map(&self, cost: u32, change: impl Fn(&Pattern) -> Pattern) -> Formula {
        Formula { term: change(&self.term), cost: self.cost + cost }
    }

    fn with(&self, op: Op, other: &Formula) -> Formula {
        self.map(other.cost + 2, |term| term.with(op, &other.term))
    }

    fn neighbours(&self) -> [Formula; 4] {
        [
            self.map(1, Pattern::inverted),
            self.map(1, |term| Shorthand::Neg.of(&[term])),
            self.map(2, |term| term.with(Op::Add, &term.like(1))),
            self.map(2, |term| term.with(Op::Sub, &term.like(1))),
        ]
    }
}

/// Each operator on each pair of different formulas, in one order if it is commutative.
fn combinations(ops: &[Op], left: &[Formula], right: &[Formula]) -> Vec<Formula> {
    let mut all: Vec<Formula> = Vec::new();
    for (&op, (at, a), (other, b)) in ops
        .iter()
        .flat_map(|op| left.iter().enumerate().flat_map(move |a| right.iter().enumerate().map(move |b| (op, a, b))))
    {
        let is_repeat = op.is_commutative() && std::ptr::eq(left, right) && other < at;
        all.extend((a.term != b.term && !is_repeat).then(|| a.with(op, b)));
    }
    all
}

pub struct Grammar<'a> {
    sketch: &'a Sketch<'a>,
    /// Combinations of widths that the left side admits.
    widths: Vec<Vec<u32>>,
}

impl<'a> Grammar<'a> {
    pub fn new(sketch: &'a Sketch<'a>) -> Grammar<'a> {
        Grammar { sketch, widths: width_samples(&sketch.rule, &sketch.widths) }
    }

    /// Whether the left side's casts make one width at most the other.
    pub fn is_at_most(&self, less: usize, more: usize) -> bool {
        self.widths.iter().all(|widths| widths[less] <= widths[more])
    }

    /// The constants that are counts, or else those that are values, each cast to `width`.
    pub fn symbols(&self, width: usize, counts: bool) -> Vec<Formula> {
        self.cast_symbols(width, counts, |at| self.sketch.is_count(at) == counts)
    }

    /// The constants to shift by: the counts, and the values that are added to a count.
    fn amounts(&self, width: usize) -> Vec<Formula> {
        self.cast_symbols(width, true, |at| self.sketch.is_count(at) || self.sketch.is_offset(at))
    }

    fn cast_symbols(&self, width: usize, counts: bool, is_wanted: impl Fn(usize) -> bool) -> Vec<Formula> {
        let (rule, mut all) = (&self.sketch.rule, Vec::new());
        for index in (0..rule.variables.len()).filter(|&at| rule.variables[at].constant && is_wanted(at)) {
            let (term, own) = (rule.variable(index), rule.variables[index].width);
            let cast = |op, cost| Formula { term: Pattern::operation(op, width, vec![term.clone()]), cost };
            if own == width {
                all.push(Formula { term, cost: 0 });
            } else if self.is_at_most(width, own) {
                all.push(cast(Op::Trunc, 1));
            } else if self.is_at_most(own, width) {
                all.push(cast(Op::ZExt, 1));
                all.extend((!counts).then(|| cast(Op::SExt, 1)));
            }
        }
        all
    }

    /// The widths that are sure to fit into a number of `width` bits.
    fn widths_in(&self, width: usize) -> Vec<Formula> {
        let widths = (1..self.sketch.widths.len()).filter(|&other| self.is_at_most(other, width));
        widths.map(|other| Formula { term: Pattern::leaf(Expr::Count(other), width), cost: 0 }).collect()
    }

    fn highest_bit(width: usize) -> Formula {
        let bits = Pattern::leaf(Expr::Count(width), width);
        Formula { term: bits.with(Op::Sub, &bits.like(1)), cost: 1 }
    }

    pub fn counts(&self, width: usize) -> Vec<Formula> {
        let (symbols, widths) = (self.symbols(width, true), self.widths_in(width));
        let narrower: Vec<Formula> = widths.iter().filter(|it| it.term.expr != Expr::Count(width)).cloned().collect();
        let own = [Formula { term: Pattern::leaf(Expr::Count(width), width), cost: 0 }];
        let composed = [
            vec![Self::highest_bit(width)],
            combinations(&[Op::Sub], &own, &narrower),
            combinations(&[Op::Sub], &widths, &symbols),
            combinations(&[Op::Sub], &symbols, &widths),
            combinations(&[Op::Add, Op::Sub], &symbols, &symbols),
        ];
        [symbols, widths, composed.concat()].concat()
    }

    pub fn values(&self, width: usize) -> Vec<Formula> {
        let (symbols, amounts, least) =
            (self.symbols(width, false), self.amounts(width), Pattern::leaf(Expr::SignedMin, width));
        let mut all = symbols.clone();
        all.extend([least.inverted(), least].map(|term| Formula { term, cost: 1 }));
        all.extend(symbols.iter().flat_map(Formula::neighbours));
        for count in self.counts(width).iter().filter(|count| count.term.expr != Expr::Count(width)) {
            all.push(count.map(1, |count| Shorthand::Mask.of(&[count])));
            let is_highest = count.term == Self::highest_bit(width).term;
            let shifted = |bits, op, by: &Pattern| match op {
                Op::LShr if is_highest => by.like(1),
                _ => by.like(bits).with(op, by),
            };
            all.extend(
                [(1, Op::Shl), (-1, Op::Shl), (-1, Op::LShr)]
                    .map(|(bits, op)| count.map(2, |it| shifted(bits, op, it))),
            );
        }
        all.extend(combinations(&[Op::Add, Op::Sub, Op::And, Op::Or, Op::Xor], &symbols, &symbols));
        all.extend(combinations(&[Op::Shl, Op::LShr, Op::AShr], &symbols, &amounts));
        // A funnel shift reads only the bits of its amount that are below the width.
        if self
            .sketch
            .rule
            .left
            .subterms()
            .iter()
            .any(|term| matches!(term.op(), Some(Op::Fshl | Op::Fshr)) && term.width == width)
        {
            all.extend(combinations(&[Op::LShr], &[Self::highest_bit(width)], &amounts));
        }
        all
    }

    /// Formulas with the value of a constant of the right side, the plainest first.
    pub fn spellings(&self, hole: Hole) -> Vec<Formula> {
        let (sketch, width) = (self.sketch, hole.width);
        let (symbols, plain) = (self.symbols(width, hole.is_count), is_plain(hole.value));
        let mut all = if hole.value.width == 1 {
            Vec::new()
        } else if plain {
            // Nearly any formula gives a plain number by accident.
            symbols.iter().cloned().chain(symbols.iter().flat_map(Formula::neighbours)).collect()
        } else if hole.is_count {
            let logarithm = |it: &Formula| it.map(2, |term| Pattern::operation(Op::Cttz, width, vec![term.clone()]));
            self.counts(width).into_iter().chain(self.symbols(width, false).iter().map(logarithm)).collect()
        } else {
            let values = self.values(width);
            let composed = &values[symbols.len()..];
            let neighbours = composed.iter().flat_map(Formula::neighbours).collect();
            let mut sums = combinations(&[Op::Add, Op::Sub], &symbols, composed);
            // Twice a constant is `C + C`, and not `C - -C`.
            sums.retain(|sum| sum.term.args[1] != Shorthand::Neg.of(&[&sum.term.args[0]]));
            sums.extend(symbols.iter().map(|it| it.map(3, |term| term.with(Op::Add, term))));
            let counts = self.counts(width).iter().map(|count| count.map(3, Pattern::clone)).collect();
            [values.clone(), neighbours, sums, counts].concat()
        };
        all.retain(|formula| sketch.value(&formula.term) == hole.value);
        all.sort_by_key(|formula| formula.cost);
        all.truncate(MAX_SPELLINGS);
        if let Some(term) = literal(hole.value, width).filter(|_| plain || sketch.fixed.widths) {
            match plain || sketch.fixed.all_constants {
                true => all.insert(0, Formula { term, cost: 0 }),
                false => all.push(Formula { term, cost: LITERAL_COST }),
            }
        }
        all
    }
}
