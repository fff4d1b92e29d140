//! Casts that are spelled as loads and stores, and arithmetic on addresses.

use super::{IrType, Operand, Writer};
use crate::term::Op;

/// With two, accesses can alias, and most still go through one.
const MAX_POINTERS: usize = 2;
/// Stands for `ptr` among the parameters, and is no type of numbers.
const POINTER: IrType = IrType { width: 0, lanes: 0 };
const ADDRESS: IrType = integer(8);

const fn integer(bytes: u32) -> IrType {
    IrType { width: 8 * bytes, lanes: 0 }
}

impl Writer {
    /// Returns a value of the function's narrow type, or a comparison.
    pub(super) fn through_memory(&mut self) -> Operand {
        let (lanes, scope) = (std::mem::replace(&mut self.lanes, 0), self.scope.len());
        let (base, part, count) = (self.base(), self.pick(&[1, 1, 1, 2, 4]), self.pick(&[2, 2, 2, 3, 4]));
        let count = count.min(8 / part);
        let value = match self.rng.u8(..7) {
            0 | 1 => self.joined_loads(&base, part, count),
            2 => self.field_of_load(&base, part, count),
            3 => self.split_stores(&base, part, count),
            4 => self.replaced_field(&base, part, count),
            _ => self.addresses(&base),
        };
        if !self.one_in(6) {
            self.scope.truncate(scope);
        }
        self.lanes = lanes;
        value
    }

    fn pointer(&mut self) -> String {
        let count = self.parameters.iter().filter(|(parameter, _)| parameter.ty == POINTER).count();
        let name = format!("%m{}", self.rng.usize(..=count.min(MAX_POINTERS - 1)));
        if name == format!("%m{count}") {
            self.parameters.push((Operand { ty: POINTER, text: name.clone() }, format!("ptr noundef {name}")));
        }
        name
    }

    fn base(&mut self) -> String {
        if self.one_in(12) {
            return self.emit_pointer("alloca [16 x i8], align 8");
        }
        let (pointer, bytes) = (self.pointer(), self.pick(&[0, 0, 0, 1, 4]));
        self.at(&pointer, bytes)
    }

    fn emit_pointer(&mut self, instruction: &str) -> String {
        let name = self.name("%a");
        self.line(&format!("{name} = {instruction}"));
        name
    }

    fn step(&mut self, base: &str, element: IrType, index: &str) -> String {
        let flags = self.pick(&["", "", "inbounds ", "inbounds ", "inbounds nuw ", "nusw ", "nuw "]);
        self.emit_pointer(&format!("getelementptr {flags}{element}, ptr {base}, {index}"))
    }

    fn at(&mut self, base: &str, bytes: u32) -> String {
        if bytes == 0 { base.into() } else { self.step(base, integer(1), &format!("i64 {bytes}")) }
    }

    fn alignment(&mut self, ty: IrType) -> u32 {
        if self.one_in(4) { 1 << (ty.width / 8).trailing_zeros() } else { 1 }
    }

    fn load(&mut self, ty: IrType, base: &str, bytes: u32) -> Operand {
        self.interfere(base);
        let (address, alignment) = (self.at(base, bytes), self.alignment(ty));
        self.emit(ty, &format!("load {ty}, ptr {address}, align {alignment}"))
    }

    fn store(&mut self, value: &Operand, base: &str, bytes: u32) {
        self.interfere(base);
        let (address, alignment) = (self.at(base, bytes), self.alignment(value.ty));
        self.line(&format!("store {value}, ptr {address}, align {alignment}"));
    }

    /// Now and then, something that accesses may not be moved across.
    fn interfere(&mut self, base: &str) {
        if !self.one_in(7) {
            return;
        }
        let (other, bytes) = (if self.one_in(3) { base.into() } else { self.pointer() }, self.rng.u32(..4));
        match self.rng.u8(..4) {
            0 => self.observe(&self.splat(integer(1), 0)),
            1 => {
                let seen = self.load(integer(1), &other, bytes);
                self.store(&seen, &other, 12);
            }
            _ => self.store(&self.splat(integer(1), 85), &other, bytes),
        }
    }

    /// Where each part goes: mostly in one of the byte orders or rotated, and sometimes anywhere.
    fn places(&mut self, count: u32) -> Vec<u32> {
        let mut places: Vec<u32> = (0..count).collect();
        match self.rng.u8(..8) {
            0..3 => {}
            3..6 => places.reverse(),
            6 => places.rotate_left(1),
            _ => places[self.rng.usize(..count as usize)] = self.rng.u32(..count + 2),
        }
        places
    }

    fn shifted(&mut self, op: Op, value: Operand, bytes: u32) -> Operand {
        if bytes == 0 { value } else { self.binary(op, &value, &self.splat(value.ty, (8 * bytes).into())) }
    }

    fn joined_loads(&mut self, base: &str, part: u32, count: u32) -> Operand {
        let (whole, join) =
            (integer((part * count).next_power_of_two()), self.pick(&[Op::Or, Op::Or, Op::Add, Op::Xor]));
        let mut all = None;
        for (at, place) in (0..).zip(self.places(count)) {
            let (loaded, extension) =
                (self.load(integer(part), base, part * place), if self.one_in(12) { Op::SExt } else { Op::ZExt });
            let wide = self.cast_by(extension, loaded, whole);
            let moved = self.shifted(Op::Shl, wide, part * at);
            all = Some(all.map_or(moved.clone(), |all| self.binary(join, &all, &moved)));
        }
        all.expect("there are parts")
    }

    fn field_of_load(&mut self, base: &str, part: u32, count: u32) -> Operand {
        let (loaded, op) = (self.load(integer(part * count), base, 0), self.pick(&[Op::LShr, Op::LShr, Op::AShr]));
        let bytes = self.rng.u32(..part * count);
        let moved = self.shifted(op, loaded, bytes);
        if self.one_in(3) {
            return self.binary(Op::And, &moved, &self.splat(moved.ty, (1 << (8 * part)) - 1));
        }
        self.cast(moved, integer(part))
    }

    fn split_stores(&mut self, base: &str, part: u32, count: u32) -> Operand {
        let whole = integer((part * count).next_power_of_two());
        let value = if self.one_in(4) { self.load(whole, base, 8) } else { self.leaf(whole) };
        for (at, place) in (0..).zip(self.places(count)) {
            let moved = self.shifted(Op::LShr, value.clone(), part * at);
            let piece = self.cast(moved, integer(part));
            self.store(&piece, base, part * place);
        }
        if self.one_in(3) { self.load(integer(part), base, 1) } else { value }
    }

    fn replaced_field(&mut self, base: &str, part: u32, count: u32) -> Operand {
        let (whole, bytes, new) = (integer(part * count), part * self.rng.u32(..count), self.leaf(integer(part)));
        let hole = !(((1i64 << (8 * part)) - 1) << (8 * bytes)) << (64 - whole.width) >> (64 - whole.width);
        let old = self.load(whole, base, 0);
        let kept = self.binary(Op::And, &old, &self.splat(whole, hole.into()));
        let wide = self.cast_by(Op::ZExt, new.clone(), whole);
        let moved = self.shifted(Op::Shl, wide, bytes);
        let (changed, to) = (self.binary(Op::Or, &kept, &moved), u32::from(self.one_in(8)));
        self.store(&changed, base, to);
        new
    }

    /// A pointer that is some steps from `base`, by offsets, masks or arithmetic on its address.
    fn nearby(&mut self, base: &str) -> String {
        let mut pointer = if self.one_in(8) { self.pointer() } else { base.into() };
        for _ in 0..self.pick(&[0, 1, 1, 2]) {
            let (narrow, element) = (self.narrow(), integer(self.pick(&[1, 1, 2, 4])));
            let index = if self.one_in(3) { self.splat(ADDRESS, 3) } else { self.leaf(narrow) };
            let index = self.cast(index, ADDRESS);
            pointer = match self.rng.u8(..8) {
                0 => self.emit_pointer(&format!("call ptr @llvm.ptrmask.p0.i64(ptr {pointer}, i64 -4)")),
                1 => {
                    let address = self.emit(ADDRESS, &format!("ptrtoint ptr {pointer} to i64"));
                    let sum = self.binary(Op::Add, &address, &index);
                    self.emit_pointer(&format!("inttoptr {sum} to ptr"))
                }
                _ => self.step(&pointer, element, &index.to_string()),
            };
        }
        pointer
    }

    fn addresses(&mut self, base: &str) -> Operand {
        // The interpreter gives an alloca just one of the addresses that it may have.
        let base = &if base.starts_with("%m") { base.into() } else { self.pointer() };
        let (a, b, ty) = (self.nearby(base), self.nearby(base), self.pick(&[ADDRESS, ADDRESS, ADDRESS, integer(4)]));
        let predicate = self.pick(&["eq", "ne", "ult", "uge", "slt"]);
        if self.one_in(4) {
            // That shows its provenance.
            let slot = self.pointer();
            self.line(&format!("store ptr {a}, ptr {slot}, align 1"));
        }
        if self.one_in(4) {
            return self.emit(IrType { width: 1, lanes: 0 }, &format!("icmp {predicate} ptr {a}, {b}"));
        }
        let [a, b] = [a, b].map(|pointer| self.emit(ty, &format!("ptrtoint ptr {pointer} to {ty}")));
        match self.rng.u8(..4) {
            0 => self.compare_by(predicate, &a, &b),
            1 => self.binary(Op::And, &a, &self.splat(ty, 3)),
            _ => self.binary(Op::Sub, &a, &b),
        }
    }
}
