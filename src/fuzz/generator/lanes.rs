//! What a vectorizer leaves: shuffles that split interleaved data and join it again, and bitcasts.

use super::{IrType, Operand, Writer};
use crate::term::{MAX_WIDTH, Op};

impl Writer {
    /// Splits a vector into parts, works on them, and mostly joins them again.
    pub(super) fn across_lanes(&mut self) -> Operand {
        let (stride, lanes) = (self.pick(&[2, 2, 2, 3, 4]), self.pick(&[1, 2, 2]));
        let whole =
            IrType { width: self.pick(&[self.narrow(), self.narrow(), self.wide()]).width, lanes: stride * lanes };
        let packed = IrType { width: whole.width * stride, lanes };
        let can_pack = packed.width <= MAX_WIDTH;
        let source = if can_pack && self.one_in(4) {
            let packed = self.expression(packed, 1);
            self.bitcast(&packed, whole)
        } else {
            let depth = self.rng.u32(..2);
            self.expression(whole, depth)
        };

        // All parts are usually treated alike, which a copy of the random state brings about.
        let (shared, is_alike) = (self.rng.fork(), !self.one_in(4));
        let part_count = if self.one_in(3) { self.rng.u32(1..=stride) } else { stride };
        let (first, is_halved) = (self.rng.u32(..=stride - part_count), self.one_in(8));
        let mut parts = Vec::new();
        for offset in first..first + part_count {
            let index = |lane| if is_halved { offset * lanes + lane } else { lane * stride + offset };
            let part = self.shuffle(&source, None, (0..lanes).map(index));
            let rng = if is_alike { shared.clone() } else { self.rng.fork() };
            let own = std::mem::replace(&mut self.rng, rng);
            parts.push(self.work_on_part(part, if can_pack { packed } else { IrType { lanes, ..whole } }));
            self.rng = own;
        }

        let ty = parts[0].ty;
        let parts: Vec<Operand> = parts.into_iter().map(|part| self.cast(part, ty)).collect();
        let joined = if self.one_in(4) { self.combine(parts, whole.width) } else { self.interleave(parts) };
        match joined.ty {
            IrType { width: ..=64, lanes } if lanes % 2 == 0 && self.one_in(4) => {
                let lanes = if lanes == 2 && self.rng.bool() { 0 } else { lanes / 2 };
                self.bitcast(&joined, IrType { width: 2 * joined.ty.width, lanes })
            }
            IrType { width, lanes } if width % 2 == 0 && self.one_in(6) => {
                self.bitcast(&joined, IrType { width: width / 2, lanes: 2 * lanes })
            }
            _ => joined,
        }
    }

    /// Reads single lanes of a vector, writes them, reduces them, or packs their tests into a mask.
    pub(super) fn single_lanes(&mut self) -> Operand {
        let ty = IrType { width: self.setting.narrow.min(MAX_WIDTH / 4), lanes: self.pick(&[2, 2, 4]) };
        let (lane, whole) = (IrType { lanes: 0, ..ty }, IrType { width: ty.width * ty.lanes, lanes: 0 });
        let source = if self.rng.bool() { whole } else { ty };
        let vector = self.leaf(source);
        let mut vector = if source == ty { vector } else { self.bitcast(&vector, ty) };
        for _ in 0..self.rng.u32(..3) {
            vector = match self.rng.u8(..3) {
                0 => self.operate(vector, 0),
                _ => {
                    let (scalar, index) = (self.leaf(lane), self.index(ty));
                    self.emit(ty, &format!("insertelement {vector}, {scalar}, i64 {index}"))
                }
            };
        }
        if self.one_in(3) {
            vector = self.compare(vector);
        }
        if self.one_in(3) {
            let wider = self.resized(vector.ty);
            vector = self.cast(vector, wider);
        }
        let (lane, bits) = (IrType { lanes: 0, ..vector.ty }, vector.ty.width * vector.ty.lanes);
        match self.rng.u8(..3) {
            0 if bits <= MAX_WIDTH => self.bitcast(&vector, IrType { width: bits, lanes: 0 }),
            1 => {
                let op = self.pick(&["add", "and", "or", "xor", "umin", "umax", "smin", "smax", "mul"]);
                self.emit(lane, &format!("call {lane} @llvm.vector.reduce.{op}.{}({vector})", vector.ty.mangled()))
            }
            _ => {
                let index = self.index(vector.ty);
                self.emit(lane, &format!("extractelement {vector}, i64 {index}"))
            }
        }
    }

    /// Now and then it is out of range.
    fn index(&mut self, vector: IrType) -> u32 {
        if self.one_in(24) { vector.lanes } else { self.rng.u32(..vector.lanes) }
    }

    fn bitcast(&mut self, value: &Operand, ty: IrType) -> Operand {
        self.emit(ty, &format!("bitcast {value} to {ty}"))
    }

    /// Now and then a lane of the mask is poison or out of step, which a pattern for strides must notice.
    fn shuffle(&mut self, left: &Operand, right: Option<&Operand>, mask: impl Iterator<Item = u32>) -> Operand {
        let spell = |index| match self.rng.u8(..48) {
            0 => "i32 poison".into(),
            1 => format!("i32 {}", self.rng.u32(..2 * left.ty.lanes)),
            _ => format!("i32 {index}"),
        };
        let mask: Vec<String> = mask.map(spell).collect();
        let ty = IrType { lanes: mask.len() as u32, ..left.ty };
        let unused = format!("{} {}", left.ty, self.pick(&["poison", "poison", "poison", "undef"]));
        let right = right.map_or(unused, Operand::to_string);
        self.emit(ty, &format!("shufflevector {left}, {right}, {} <{}>", IrType { width: 32, ..ty }, mask.join(", ")))
    }

    /// Mostly extends the part, operates on it and truncates it again. `packed` has room for one lane of each part.
    fn work_on_part(&mut self, part: Operand, packed: IrType) -> Operand {
        let (ty, other) = (part.ty, if self.rng.bool() { packed } else { self.resized(part.ty) });
        let cast = self.cast(part, other);
        let result = if self.rng.bool() { self.operate(cast, 0) } else { cast };
        if self.rng.bool() { self.cast(result, ty) } else { result }
    }

    /// Adds the parts up, or shifts them by multiples of `width` and packs them into one lane.
    fn combine(&mut self, parts: Vec<Operand>, width: u32) -> Operand {
        let is_packed = self.rng.bool() && width * (parts.len() as u32 - 1) < parts[0].ty.width;
        let mut parts = parts.into_iter();
        let first = parts.next().expect("at least one part");
        parts.zip(1..).fold(first, |all, (part, index)| {
            if !is_packed {
                return self.binary(Op::Add, &all, &part);
            }
            let shifted = self.binary(Op::Shl, &part, &self.splat(part.ty, (index * width).into()));
            self.binary(Op::Or, &all, &shifted)
        })
    }

    /// As the loop vectorizer does it: concatenates the parts in pairs, and then interleaves them in one shuffle.
    fn interleave(&mut self, mut parts: Vec<Operand>) -> Operand {
        if parts.len() == 1 {
            parts.push(self.constant(parts[0].ty));
        }
        let (count, lanes) = (parts.len() as u32, parts[0].ty.lanes);
        if count > 2 {
            parts = parts.chunks(2).map(|pair| self.shuffle(&pair[0], pair.get(1), 0..2 * lanes)).collect();
        }
        self.shuffle(&parts[0], Some(&parts[1]), (0..count * lanes).map(|at| at % count * lanes + at / count))
    }
}
