//! What the unit tests share.

use fastrand::Rng;

pub use crate::fragment::random_int;
use crate::term::{Op, Signature};

/// A result width and operand widths from `widths` that suit `op`.
pub fn random_signature(rng: &mut Rng, op: Op, widths: &[u32]) -> (u32, Vec<u32>) {
    loop {
        let [a, b] = [(); 2].map(|()| widths[rng.usize(..widths.len())]);
        let (width, operands) = match op.signature() {
            Signature::Uniform => (a, vec![a; op.arity()]),
            Signature::Test => (1, vec![a; 2]),
            Signature::Select => (a, vec![1, a, a]),
            _ => (a, vec![b; op.arity()]),
        };
        if op.accepts(width, &operands) {
            return (width, operands);
        }
    }
}
