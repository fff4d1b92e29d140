//! Simplifies operands for the sake of the bits that a user reads.
//!
//! Rules push a mask or a truncation inwards one step at a time. This goes down a whole chain at once,
//! without the nodes in between.

use egg::Id;
use smallvec::SmallVec;

use super::Graph;
use crate::fragment::ValueId;
use crate::term::{Concrete, Int, Op, Word, mask, meaning, sign_bit};

/// A graph is walked as a tree, so the depth bounds the work.
const MAX_DEPTH: u32 = 6;

impl Graph<'_> {
    pub fn drop_unread_bits(&mut self) {
        for id in self.fragment.dying().iter() {
            let simpler = self.rebuilt(id, mask(self.fragment[id].width()), 0);
            self.equate(self.class(id), simpler);
        }
    }

    /// A class that agrees with `id` on the bits `read`.
    fn simplest(&mut self, id: ValueId, read: Word, depth: u32) -> Id {
        let (value, class) = (&self.fragment[id], self.class(id));
        let facts = *self.facts(class);
        if self.lanes(class).is_none() && read & !(facts.zeros | facts.ones) == Word::ZERO {
            return self.number(Int::new(facts.ones & read, value.width()));
        }
        if depth == MAX_DEPTH || read == mask(value.width()) || self.lanes(class).is_some() {
            return class;
        }
        self.rebuilt(id, read, depth)
    }

    fn rebuilt(&mut self, id: ValueId, read: Word, depth: u32) -> Id {
        let value = &self.fragment[id];
        let Some(inst) = value.inst().filter(|inst| inst.op != Op::Freeze) else { return self.class(id) };
        let (mut op, width) = (inst.op, value.width());
        let [a, b] = [0, inst.args.len().min(2) - 1].map(|at| *self.facts(self.class(inst.args[at])));
        let (all, low) = (mask(a.width), mask(read.bit_len() as u32));
        let unchanging = |other: &crate::facts::Facts, own: &crate::facts::Facts| match op {
            Op::And => read & !(other.ones | own.zeros) == Word::ZERO,
            Op::Or => read & !(other.zeros | own.ones) == Word::ZERO,
            Op::Xor => read & !other.zeros == Word::ZERO,
            Op::Add | Op::Sub => low & !other.zeros == Word::ZERO,
            _ => false,
        };
        if unchanging(&b, &a) {
            return self.simplest(inst.args[0], read, depth + 1);
        } else if op != Op::Sub && unchanging(&a, &b) {
            return self.simplest(inst.args[1], read, depth + 1);
        }
        let by = b.constant().map(|by| by.amount(width)).filter(|&by| by < width);
        let moved = |op| meaning::value(&mut Concrete, op, width, &[Int::new(read, width)]).word;
        // Only one side of `and` and `or` may lean on what is known of the other, which then must stay.
        let (kept, is_second_constant) = (|bits| read & bits, b.constant().is_some());
        let reads: [Word; 3] = match (op, by) {
            (Op::And, _) if is_second_constant => [kept(!b.zeros), read, read],
            (Op::And, _) => [read, kept(!a.zeros), read],
            (Op::Or, _) if is_second_constant => [kept(!b.ones), read, read],
            (Op::Or, _) => [read, kept(!a.ones), read],
            (Op::Xor, _) => [read; 3],
            (Op::Select, _) => [all, read, read],
            (Op::Add | Op::Sub, _) => [low; 3],
            (Op::Mul, _) => [if is_second_constant { low >> b.trailing_zeros() } else { low }, low, low],
            (Op::Trunc | Op::ZExt, _) => [read & all; 3],
            (Op::SExt, _) if read <= all => {
                op = Op::ZExt;
                [read; 3]
            }
            (Op::SExt, _) => [(read & all) | sign_bit(a.width); 3],
            (Op::Shl, Some(by)) => [read >> by, all, all],
            (Op::Shl, None) => [low, all, all],
            (Op::AShr, Some(by)) if read > all >> by => [((read << by) & all) | sign_bit(width), all, all],
            (Op::LShr | Op::AShr, Some(by)) => {
                op = Op::LShr;
                [(read << by) & all, all, all]
            }
            (Op::Bswap | Op::BitReverse, _) => [moved(op); 3],
            (Op::Fshl | Op::Fshr, _) if width.is_power_of_two() => [all, all, Word::from(width - 1)],
            _ => return self.class(id),
        };
        let args: SmallVec<[Id; 3]> =
            inst.args.iter().zip(reads).map(|(&arg, read)| self.simplest(arg, read, depth + 1)).collect();
        // A value that stays alive is free, and a copy of it is not.
        if value.kept && depth > 0 { self.class(id) } else { self.operation(op, width, &args) }
    }
}
