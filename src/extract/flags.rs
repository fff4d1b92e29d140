//! The flags that the facts allow on a new instruction. The proof has the last word on them.

use crate::facts::Facts;
use crate::saturate::{Graph, Id};
use crate::term::{Flags, Int, Op, Word};

/// Showing that a wider product of two unknowns does not overflow takes Z3 too long.
const MAX_FLAGGED_PRODUCT: u32 = 16;

pub fn infer(graph: &Graph, op: Op, width: u32, args: &[Id]) -> Flags {
    let (a, b) = (graph.facts(args[0]), graph.facts(args[args.len() - 1]));
    let never = |test: Op, width| graph.foresee(test, width, args) == Facts::exactly(Int::small(0, width));
    let most = || Int::new(b.umax, width).amount(width);
    let holds = |flag: Flags| {
        let signed = flag == Flags::NSW;
        let bits = || if signed { a.signed_bits() } else { a.unsigned_bits() };
        match op {
            Op::Sub if !signed => never(Op::Ult, 1),
            Op::Mul if width > MAX_FLAGGED_PRODUCT && a.constant().or(b.constant()).is_none() => false,
            Op::Add | Op::Sub | Op::Mul => op.overflow(signed).is_some_and(|test| never(test, 1)),
            Op::Trunc => bits() <= width,
            Op::Shl => bits() + most() <= width,
            Op::LShr | Op::AShr => a.trailing_zeros() >= most(),
            Op::ZExt | Op::UIToFP => a.is_nonnegative(),
            Op::Or => never(Op::And, width),
            Op::Ctlz | Op::Cttz => !a.contains(Word::ZERO),
            Op::Abs => !a.contains(crate::term::sign_bit(width)),
            // LLVM 19 does not have the flag.
            Op::Ult | Op::Ule if cfg!(no_samesign) => false,
            Op::Ult | Op::Ule => (a.is_nonnegative() && b.is_nonnegative()) || (a.is_negative() && b.is_negative()),
            _ => false,
        }
    };
    op.allowed_flags().each().filter(|&flag| holds(flag)).fold(Flags::NONE, |all, flag| all | flag)
}
