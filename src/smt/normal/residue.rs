//! Arithmetic modulo a power of two, which is what truncation leaves of an integer.

use super::integers::{Atom, Integers};
use super::interval::{Interval, Number, power_of_two};
use super::sum::{AtomId, Sum};

/// Keeps the recursion within a small stack. Atoms nested more deeply stay as they are.
const MAX_DEPTH: u32 = 160;

impl Integers {
    /// A sum that is congruent modulo `2^bits`, without whatever cannot affect those bits.
    pub fn residue(&mut self, sum: &Sum, bits: u32) -> Option<Sum> {
        let sum = sum.centred(bits)?;
        let parts = sum.summands.iter().map(|&(atom, coefficient)| {
            let part = self.residue_of_atom(atom, bits - coefficient.trailing_zeros());
            self.steps += 1 + part.summands.len();
            (coefficient, part)
        });
        Sum::from(sum.constant).plus_multiples(parts)?.centred(bits)
    }

    fn residue_of_atom(&mut self, atom: AtomId, bits: u32) -> Sum {
        if let Some(known) = self.residues.get(&(atom, bits)) {
            return known.clone();
        }
        let mut residue = Sum::atom(atom);
        if self.depth < MAX_DEPTH {
            // The atom is its own residue until a simpler one is found, so the recursion cannot go round in circles.
            self.residues.insert((atom, bits), residue.clone());
            self.depth += 1;
            residue = self.on_residues(atom, bits).and_then(|simpler| self.residue(&simpler, bits)).unwrap_or(residue);
            self.depth -= 1;
            self.residues.insert((atom, bits), residue.clone());
        }
        residue
    }

    /// The atom's operation on the residues of its operands, if its low `bits` bits depend on nothing else and that
    /// changes an operand.
    fn on_residues(&mut self, atom: AtomId, bits: u32) -> Option<Sum> {
        match self.atoms[atom].0.clone() {
            Atom::Floor(sum, shift) => {
                let simpler = self.residue(&sum, bits + shift).filter(|simpler| *simpler != sum)?;
                self.floor(&simpler, shift)
            }
            ref operation @ (Atom::Product(ref a, ref b) | Atom::Bitwise(_, ref a, ref b)) => {
                let (x, y) = (self.residue(a, bits)?, self.residue(b, bits)?);
                match *operation {
                    _ if (&x, &y) == (a, b) => None,
                    Atom::Bitwise(op, ..) => self.bitwise(op, &x, &y),
                    _ => self.multiply(&x, &y),
                }
            }
            _ => None,
        }
    }

    /// The value of the low `bits` bits of the sum, as a signed or an unsigned number.
    pub fn wrap(&mut self, sum: &Sum, bits: u32, signed: bool) -> Option<Sum> {
        let (window, modulus) = (Interval::of_type(bits, signed)?, power_of_two(bits)?);
        let moved_into_window = |this: &Integers, sum: &Sum| {
            let interval = this.interval(sum);
            if window.hull(interval) == window {
                return Some(sum.clone());
            }
            let turns = interval.minus(Interval::exactly(window.low)).shifted_right(bits).single()?;
            sum.plus_multiple(-modulus, &turns.into())
        };
        if let Some(exact) = moved_into_window(self, sum) {
            return Some(exact);
        } else if bits == 1 && self.interval(sum) == window.scaled(Number::MINUS_ONE) {
            // A truth value is 1 or -1, as it is read.
            return sum.scaled(Number::MINUS_ONE);
        }
        let residue = self.residue(sum, bits)?;
        let exact = moved_into_window(self, &residue)
            .or_else(|| moved_into_window(self, &residue.map(|number: Number| number & (modulus - 1))));
        if exact.is_some() {
            return exact;
        }
        // Only the top bit can be set, so the value is a multiple of one bit, however it is read.
        let top = bits - 1;
        if (top > 0 || signed) && residue.common_twos().min(residue.constant.trailing_zeros()) >= top {
            let halved = residue.map(|number: Number| number >> top);
            let mut bit = self.wrap(&Sum { constant: Number::ZERO, ..halved.clone() }, 1, false)?;
            if halved.constant & 1 != 0 {
                bit = self.add(&Sum::small(1), Number::MINUS_ONE, &bit)?;
            }
            return self.add(&Sum::default(), if signed { window.low } else { modulus >> 1u32 }, &bit);
        }
        let turns = self.floor(&residue.offset(-window.low)?, bits)?;
        Some(self.bounded(residue.plus_multiple(-modulus, &turns)?, window))
    }
}
