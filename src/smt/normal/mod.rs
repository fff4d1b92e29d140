//! Decides queries about arithmetic by normal forms, without the solver. Trusted.
//!
//! Narrowing and widening compute the same numbers at other widths, which Z3 can only find out by comparing two
//! circuits bit by bit. Here a term of `w` bits is instead described by an unbounded integer that equals it modulo
//! `2^w`. That integer is a [`Sum`](sum::Sum) of multiples of atoms, such as inputs, products and quotients by powers
//! of two. No atom has a width, so `(a + b + 1) >> 1` on two bytes is the same sum in 16 bits as in 32.
//!
//! Two terms are equal if their sums are congruent, and a comparison is decided if the interval of a difference
//! decides it. What is left is split into cases.

mod cases;
mod floats;
mod integers;
mod interval;
mod operations;
mod residue;
mod sum;
mod terms;
#[cfg(test)]
mod tests;

pub(super) use cases::is_unsat;
