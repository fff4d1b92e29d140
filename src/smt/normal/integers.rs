//! The atoms of one query, and what is known of their values.

use rustc_hash::FxHashMap;

use super::floats::Ratio;
use super::interval::{Interval, Number, narrow};
use super::sum::{AtomId, Sum, Summands};
use crate::smt::dag::Term;
use crate::term::{Basic, Ieee};

/// A function of unbounded integers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// Some integer that is congruent to the term: a variable, or a term too wide to be described.
    Opaque(Term),
    /// The sum divided by a power of two, given by its exponent, and rounded down.
    Floor(Sum, u32),
    /// One if the sum is at least zero, and zero otherwise.
    IsNonnegative(Sum),
    /// The greater of the sum and zero. Minima, maxima and magnitudes are made of this.
    PositivePart(Sum),
    Product(Sum, Sum),
    /// `And`, `Or` or `Xor` in two's complement.
    Bitwise(Basic, Sum, Sum),
    /// Two to the power of a nonnegative sum.
    PowerOfTwo(Sum),
    /// Rounded down. The divisor is not negative, and a division by zero gives -1.
    Quotient(Sum, Sum),
    /// An operation on the bits of floats, with the widths of its operands and of its result.
    Float(Ieee, [u32; 2], Sum, Sum),
    /// The float of this width with these bits, rounded towards zero and clamped at two to the power of
    /// [`MAX_BITS`](super::floats::MAX_BITS). That of a NaN is zero.
    WholePart(Sum, u32),
    /// The bits of the float of this width that is nearest to the ratio.
    Nearest(Ratio, u32),
    /// An [`Atom::Float`] that gives the float nearest to the ratio, but perhaps -0 for zero.
    SignedZeroOr(Box<Atom>, Ratio),
}

/// Everything recorded here holds wherever the assumptions made so far hold.
#[derive(Clone, Default)]
pub struct Integers {
    pub(super) atoms: Vec<(Atom, Interval)>,
    ids: FxHashMap<Atom, AtomId>,
    /// The intervals of sums of several atoms, by their base, where they are tighter than those of the atoms show.
    bounds: FxHashMap<Summands, Interval>,
    /// Atoms that an assumed equation expresses in earlier atoms.
    solved: FxHashMap<AtomId, Sum>,
    /// Remembers the residue of an atom modulo two to the power of a number of bits.
    pub(super) residues: FxHashMap<(AtomId, u32), Sum>,
    /// How deeply calls for residues are nested at the moment.
    pub(super) depth: u32,
    /// The work that grows faster than the number of terms. A step is one summand of a residue.
    pub(super) steps: usize,
    /// Whether products of sums are multiplied out.
    pub(super) distributes: bool,
    /// How many assumptions have told something new.
    pub(super) lessons: usize,
    /// Whether the assumptions contradict each other.
    pub(super) is_contradictory: bool,
}

impl Integers {
    /// The atom as a sum. The caller vouches that its value lies in `interval`.
    pub fn atom(&mut self, atom: Atom, interval: Interval) -> Sum {
        let id = *self.ids.entry(atom).or_insert_with_key(|atom| {
            self.atoms.push((atom.clone(), Interval::ALL));
            self.atoms.len() - 1
        });
        let known = self.atoms[id].1.intersection(interval);
        self.is_contradictory |= known.is_empty();
        self.atoms[id].1 = if known.is_empty() { interval } else { known };
        known.single().map(Sum::from).or_else(|| self.solved.get(&id).cloned()).unwrap_or_else(|| Sum::atom(id))
    }

    /// The interval of the sum that follows from those of its atoms alone.
    fn interval_of_parts(&self, sum: &Sum) -> Interval {
        let in_128_bits = || {
            let start = narrow(sum.constant)?;
            sum.summands.iter().try_fold((start, start), |(low, high), &(atom, coefficient)| {
                let ((least, most), coefficient) = (self.atoms[atom].1.narrow()?, narrow(coefficient)?);
                let (a, b) = (least.checked_mul(coefficient)?, most.checked_mul(coefficient)?);
                low.checked_add(a.min(b)).zip(high.checked_add(a.max(b)))
            })
        };
        if let Some((low, high)) = in_128_bits() {
            return Interval { low: Number::new(low), high: Number::new(high) };
        }
        let parts = sum.summands.iter().map(|&(atom, coefficient)| self.atoms[atom].1.scaled(coefficient));
        parts.fold(Interval::exactly(sum.constant), Interval::plus)
    }

    pub fn interval(&self, sum: &Sum) -> Interval {
        let recorded = || {
            let (factor, base) = sum.factored()?;
            Some(self.bounds.get(&base.summands)?.scaled(factor).plus(Interval::exactly(sum.constant)))
        };
        match sum.summands[..] {
            [] => Interval::exactly(sum.constant),
            [_] => self.interval_of_parts(sum),
            _ if self.bounds.is_empty() => self.interval_of_parts(sum),
            _ => self.interval_of_parts(sum).intersection(recorded().unwrap_or(Interval::ALL)),
        }
    }

    /// Records that the sum lies in `interval`. Returns all that is now known of it, and whether that is news.
    fn record(&mut self, sum: &Sum, interval: Interval) -> (Interval, bool) {
        let before = self.interval(sum);
        let after = before.intersection(interval);
        self.is_contradictory |= after.is_empty();
        if after == before || after.is_empty() {
            return (before, false);
        }
        let Some((factor, base)) = sum.factored() else { return (after, false) };
        let of_base = if sum.constant == 0 { after } else { after.minus(Interval::exactly(sum.constant)) };
        let of_base = if factor == 1 { of_base } else { of_base.unscaled(factor) };
        let known = match base.summands[..] {
            [(atom, Number::ONE)] => &mut self.atoms[atom].1,
            _ => self.bounds.entry(base.summands).or_insert(Interval::ALL),
        };
        let tighter = known.intersection(of_base);
        if tighter.is_empty() {
            self.is_contradictory = true;
            return (before, false);
        }
        let is_news = std::mem::replace(known, tighter) != tighter;
        (after.intersection(self.interval(sum)), is_news)
    }

    /// The sum, or its value if it has only one. The caller vouches that it lies in `interval`.
    pub fn bounded(&mut self, sum: Sum, interval: Interval) -> Sum {
        self.record(&sum, interval).0.single().map_or(sum, Sum::from)
    }

    /// Assumes that the sum lies in `interval`, and draws the consequences for its atoms.
    pub fn assume(&mut self, sum: &Sum, interval: Interval) {
        let (interval, true) = self.record(sum, interval) else { return };
        self.lessons += 1;
        if let Some((atom, value)) = interval.single().and_then(|value| solve_for_last_atom(sum, value)) {
            self.solved.insert(atom, value);
        }
        for (at, &(atom, coefficient)) in sum.summands.iter().enumerate().rev() {
            if coefficient.unsigned_abs().is_power_of_two() {
                let mut rest = sum.clone();
                rest.summands.remove(at);
                let share = interval.minus(self.interval(&rest)).unscaled(coefficient);
                let (_, is_news) = self.record(&Sum::atom(atom), share);
                if is_news || rest.summands.is_empty() {
                    self.assume_of_operands(atom);
                }
                // Once this atom is settled, the interval tells more of the others together than of each alone.
                if self.atoms[atom].1.single().is_some() && !rest.summands.is_empty() {
                    return self.assume(&rest, interval.minus(self.atoms[atom].1.scaled(coefficient)));
                }
            }
        }
    }

    /// Passes the interval of an atom on to its operands.
    fn assume_of_operands(&mut self, id: AtomId) {
        let (atom, Interval { low, high }) = self.atoms[id].clone();
        match atom {
            Atom::IsNonnegative(sum) if low == high => {
                self.assume(&sum, if low == 1 { Interval::NONNEGATIVE } else { Interval::NEGATIVE });
            }
            Atom::PositivePart(sum) => {
                self.assume(&sum, Interval { low: if low > 0 { low } else { Number::MIN }, high });
            }
            Atom::Floor(sum, shift) => {
                let divisor = Number::ONE << shift;
                let rest = Interval { low: Number::ZERO, high: divisor - 1 };
                self.assume(&sum, Interval { low, high }.scaled(divisor).plus(rest));
            }
            // Of nonnegative operands, a conjunction is at most each, and a disjunction is at least each.
            Atom::Bitwise(op @ (Basic::And | Basic::Or), a, b)
                if self.interval(&a).low >= 0 && self.interval(&b).low >= 0 =>
            {
                let each = if op == Basic::And {
                    Interval { low, ..Interval::ALL }
                } else {
                    Interval { high, ..Interval::ALL }
                };
                self.assume(&a, each);
                self.assume(&b, each);
            }
            _ => {}
        }
    }
}

/// Solves `sum = value` for the last atom of the sum, if that takes no fractions.
fn solve_for_last_atom(sum: &Sum, value: Number) -> Option<(AtomId, Sum)> {
    let (factor, mut rest) = sum.factored()?;
    let (atom, coefficient) = rest.summands.pop().filter(|last| last.1 == 1 || last.1 == -1)?;
    let of_base = Interval::exactly(value.checked_sub(sum.constant)?).unscaled(factor).single()?;
    Some((atom, Sum::from(of_base).minus(&rest)?.scaled(coefficient)?))
}
