//! Simplifies operands in view of the bits that their user reads, as LLVM's `SimplifyDemandedBits` does.
//!
//! Rules push a mask or a truncation inwards one step at a time. This goes down a whole chain at once,
//! without the nodes in between.

use egg::Id;

use super::Graph;
use crate::facts::FactsIn;
use crate::fragment::ValueId;
use crate::machine::Bits;
use crate::term::{Op, Word};

/// The fragment is walked as a tree, so the depth bounds the work.
const MAX_DEPTH: u32 = 6;

impl Graph<'_> {
    /// Equates each dying value with a form of it whose operands compute only the bits that it reads.
    pub fn drop_unread_bits(&mut self) {
        for id in self.fragment.dying().iter() {
            let width = self.fragment[id].width();
            let simpler = if self.is_narrow {
                self.rebuilt(id, u64::mask(width), 0)
            } else {
                self.rebuilt(id, Word::mask(width), 0)
            };
            self.equate(self.class(id), simpler);
        }
    }

    /// A class that agrees with `id` on the bits `read`.
    fn simplest<W: Bits>(&mut self, id: ValueId, read: W, depth: u32) -> Id {
        let class = self.class(id);
        let facts = self.info(class).facts::<W>();
        if self.info(class).constant.is_some() {
            class
        } else if read & !(facts.zeros | facts.ones) == W::ZERO {
            self.number(facts.ones & read, facts.width)
        } else if depth == MAX_DEPTH || read == W::mask(facts.width) {
            class
        } else {
            self.rebuilt(id, read, depth)
        }
    }

    /// The instruction `id` on the simplest operands that give the same bits `read`.
    fn rebuilt<W: Bits>(&mut self, id: ValueId, read: W, depth: u32) -> Id {
        let value = &self.fragment[id];
        let Some(inst) = value.inst().filter(|inst| inst.op != Op::Freeze && !inst.op.crosses_lanes()) else {
            return self.class(id);
        };
        let (mut op, width) = (inst.op, value.width());
        let [a, b] = [0, inst.args.len().min(2) - 1].map(|at| self.info(self.class(inst.args[at])).facts::<W>());
        // Carries go upwards, so arithmetic reads all the bits up to the highest that is read of it.
        let (all, low) = (W::mask(a.width), W::mask(read.length()));
        let leaves_alone = |other: &FactsIn<W>, own: &FactsIn<W>| match op {
            Op::And => read & !(other.ones | own.zeros) == W::ZERO,
            Op::Or => read & !(other.zeros | own.ones) == W::ZERO,
            Op::Xor => read & !other.zeros == W::ZERO,
            Op::Add | Op::Sub => low & !other.zeros == W::ZERO,
            _ => false,
        };
        if leaves_alone(&b, &a) {
            return self.simplest(inst.args[0], read, depth + 1);
        } else if op != Op::Sub && leaves_alone(&a, &b) {
            return self.simplest(inst.args[1], read, depth + 1);
        }
        let by = b.number().map(|by| by.amount(width)).filter(|&by| by < width);
        let is_second_constant = b.number().is_some();
        let reads: [W; 3] = match (op, by) {
            // Only one operand of `and` and `or` may rely on what is known of the other, which must then stay as it is.
            (Op::And, _) if is_second_constant => [read & !b.zeros, read, read],
            (Op::And, _) => [read, read & !a.zeros, read],
            (Op::Or, _) if is_second_constant => [read & !b.ones, read, read],
            (Op::Or, _) => [read, read & !a.ones, read],
            (Op::Xor | Op::Bitcast | Op::FNeg, _) => [read; 3],
            (Op::FAbs, _) => [read & !W::sign_bit(width); 3],
            (Op::CopySign, _) => [read & !W::sign_bit(width), read & W::sign_bit(width), all],
            (Op::Select, _) => [all, read, read],
            (Op::Mul, _) if is_second_constant => [low.shifted_right(b.trailing_zeros()), low, low],
            (Op::Add | Op::Sub | Op::Mul, _) => [low; 3],
            (Op::Trunc | Op::ZExt, _) => [read & all; 3],
            (Op::SExt, _) if read <= all => {
                op = Op::ZExt;
                [read; 3]
            }
            (Op::SExt, _) => [(read & all) | W::sign_bit(a.width); 3],
            (Op::Shl, Some(by)) => [read.shifted_right(by), all, all],
            (Op::Shl, None) => [low, all, all],
            (Op::AShr, Some(by)) if read > all.shifted_right(by) => {
                [(read.shifted_left(by) & all) | W::sign_bit(width), all, all]
            }
            (Op::LShr | Op::AShr, Some(by)) => {
                op = Op::LShr;
                [read.shifted_left(by) & all, all, all]
            }
            (Op::Bswap | Op::BitReverse, _) => [W::evaluate(op, width, [read; 3], width); 3],
            (Op::Fshl | Op::Fshr, _) if width.is_power_of_two() => [all, all, W::from_u64((width - 1).into())],
            _ => return self.class(id),
        };
        // A value that stays alive is free, and a copy of it is not.
        if value.hints.kept && depth > 0 {
            return self.class(id);
        }
        let mut args = [Id::default(); 3];
        for (at, &arg) in inst.args.iter().enumerate() {
            args[at] = self.simplest(arg, reads[at], depth + 1);
        }
        self.operation(op, width, &args[..inst.args.len()])
    }
}
