//! Code without branches in which each lane is computed by itself.

use ethnum::I256;

use super::{IrType, Operand, Writer};
use crate::term::{Flags, Op, Signature};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Writer {
    /// A number of the type's width, as LLVM spells it. Most are small or lie at the edge of the narrow type.
    pub(super) fn number(&mut self, ty: IrType) -> I256 {
        let (narrow, any) = (1i128 << self.setting.narrow, self.rng.i128(..));
        let number: I256 = match self.rng.u8(..8) {
            0..3 => self.pick(&[0, 1, 1, 2, 3, -1]).into(),
            3..6 => self.pick(&[narrow - 1, narrow - 1, narrow, narrow / 2, narrow / 2 - 1, -narrow / 2]).into(),
            6 => (I256::ONE << (ty.width - 1)).wrapping_sub(self.rng.i128(0..=1).into()),
            _ => I256::from_words(any.reverse_bits(), any),
        };
        number << (I256::BITS - ty.width) >> (I256::BITS - ty.width)
    }

    /// The least and the greatest number of a range that fits the narrow type, or just fails to.
    pub(super) fn small_range(&mut self, ty: IrType) -> (i128, i128) {
        let half = 1 << (self.setting.narrow.min(ty.width - 1).max(1) - 1);
        let (low, high) = self.pick(&[(0, 2 * half - 1), (-half, half - 1), (-half, half - 1), (0, half)]);
        (low, high + i128::from(self.one_in(8) && (ty.width >= i128::BITS || high + 1 < 1 << (ty.width - 1))))
    }

    pub(super) fn splat(&self, ty: IrType, number: i128) -> Operand {
        let text = if ty.lanes == 0 { number.to_string() } else { format!("splat (i{} {number})", ty.width) };
        Operand { ty, text }
    }

    /// A constant whose lanes may differ, and may be undef or poison.
    pub(super) fn constant(&mut self, ty: IrType) -> Operand {
        let lane = |writer: &mut Writer| match writer.rng.u8(..32) {
            0 => "undef".into(),
            1 => "poison".into(),
            _ => writer.number(ty).to_string(),
        };
        let text = match ty.lanes {
            0 => lane(self),
            _ if self.rng.bool() => format!("splat (i{} {})", ty.width, lane(self)),
            lanes => {
                let lanes: Vec<String> = (0..lanes).map(|_| format!("i{} {}", ty.width, lane(self))).collect();
                format!("<{}>", lanes.join(", "))
            }
        };
        Operand { ty, text }
    }

    /// A constant whose lanes fit the narrow type, whether that is signed or not.
    pub(super) fn small_constant(&mut self, ty: IrType) -> Operand {
        let end = 1 << (self.setting.narrow.min(ty.width) - 1);
        if ty.lanes == 0 {
            return Operand { ty, text: self.rng.i128(0..end).to_string() };
        }
        let lanes: Vec<String> = (0..ty.lanes).map(|_| format!("i{} {}", ty.width, self.rng.i128(0..end))).collect();
        Operand { ty, text: format!("<{}>", lanes.join(", ")) }
    }

    /// A value that is at hand, a cast of one, or a new unknown.
    pub(super) fn leaf(&mut self, ty: IrType) -> Operand {
        let known = self.scope.iter().chain(self.parameters.iter().map(|(parameter, _)| parameter));
        let known: Vec<&Operand> = known.filter(|value| value.ty.lanes == ty.lanes && value.ty.width > 1).collect();
        match self.rng.choice(known).cloned() {
            Some(value) if self.rng.bool() => self.cast(value, ty),
            _ if self.one_in(8) => self.input(ty),
            _ => self.parameter(ty),
        }
    }

    /// A random expression of at most `depth` levels above its leaves. An idiom counts as one level.
    pub(super) fn expression(&mut self, ty: IrType, depth: u32) -> Operand {
        let Some(below) = depth.checked_sub(1) else { return self.leaf(ty) };
        if ty.width == 1 && !self.one_in(3) {
            let compared = self.resized(ty);
            let left = self.expression(compared, below);
            return self.compare(left);
        }
        let from = if self.rng.u8(..5) < 2 { self.resized(ty) } else { ty };
        let operand = self.expression(from, below);
        if from == ty { self.operate(operand, below) } else { self.cast(operand, ty) }
    }

    /// A constant, or an expression.
    fn second_operand(&mut self, ty: IrType, depth: u32) -> Operand {
        if self.rng.bool() { self.constant(ty) } else { self.expression(ty, depth) }
    }

    fn flags(&mut self, op: Op) -> Flags {
        if self.one_in(4) { op.allowed_flags() & Flags(self.rng.u8(..).into()) } else { Flags::NONE }
    }

    /// `value` as `ty`, by whichever cast fits.
    pub(super) fn cast(&mut self, value: Operand, ty: IrType) -> Operand {
        let extension = self.pick(&[Op::ZExt, Op::SExt]);
        self.cast_by(extension, value, ty)
    }

    /// `value` as `ty`, by `extension` if that is wider.
    pub(super) fn cast_by(&mut self, extension: Op, value: Operand, ty: IrType) -> Operand {
        if value.ty == ty {
            return value;
        }
        let op = if value.ty.width > ty.width { Op::Trunc } else { extension };
        let flags = if self.rng.bool() { self.flags(op) } else { Flags::NONE };
        self.emit(ty, &format!("{}{flags} {value} to {ty}", op.name()))
    }

    pub(super) fn binary(&mut self, op: Op, left: &Operand, right: &Operand) -> Operand {
        let flags = self.flags(op);
        self.emit(left.ty, &format!("{}{flags} {left}, {}", op.name(), right.text))
    }

    pub(super) fn compare_by(&mut self, predicate: &str, left: &Operand, right: &Operand) -> Operand {
        let flags = if self.one_in(4) { self.flags(Op::Ult) } else { Flags::NONE };
        self.emit(IrType { width: 1, ..left.ty }, &format!("icmp{flags} {predicate} {left}, {}", right.text))
    }

    pub(super) fn compare(&mut self, left: Operand) -> Operand {
        let right = if self.one_in(3) { self.leaf(left.ty) } else { self.constant(left.ty) };
        let predicate = self.pick(&PREDICATES);
        self.compare_by(predicate, &left, &right)
    }

    /// A value of the same type that is computed from `value`.
    pub(super) fn operate(&mut self, value: Operand, depth: u32) -> Operand {
        use Op::*;
        let ty = value.ty;
        match self.rng.u8(..20) {
            0..10 => {
                let op = self.pick(&[Add, Add, Add, Sub, Mul, And, And, Or, Xor, Shl, LShr, AShr]);
                let op = if self.one_in(12) { self.pick(&[UDiv, SDiv, URem, SRem]) } else { op };
                let amount = self.rng.i128(0..ty.width.into());
                let is_by_constant = op.is_shift() && !self.one_in(4);
                let other = if is_by_constant { self.splat(ty, amount) } else { self.second_operand(ty, depth) };
                if self.one_in(6) { self.binary(op, &other, &value) } else { self.binary(op, &value, &other) }
            }
            10 | 11 => {
                let lanes = if self.one_in(4) { 0 } else { ty.lanes };
                let (condition, other) =
                    (self.expression(IrType { width: 1, lanes }, 1), self.second_operand(ty, depth));
                self.emit(ty, &format!("select {condition}, {value}, {other}"))
            }
            12 | 13 => self.intrinsic(value, depth),
            14 => self.emit(ty, &format!("freeze {value}")),
            15 | 16 if ty.width > 1 => self.clamp(value),
            17 => {
                let (other, predicate) = (self.second_operand(ty, 0), self.pick(&PREDICATES[2..]));
                self.extremum(predicate, &value, &other)
            }
            _ => self.round_trip(value),
        }
    }

    /// A cast to another width and back.
    pub(super) fn round_trip(&mut self, value: Operand) -> Operand {
        let (ty, through) = (value.ty, self.resized(value.ty));
        let there = self.cast(value, through);
        self.cast(there, ty)
    }

    /// A minimum or a maximum, spelled as a comparison and a `select`. It reads `value` twice.
    fn extremum(&mut self, predicate: &str, value: &Operand, other: &Operand) -> Operand {
        let test = self.compare_by(predicate, value, other);
        self.emit(value.ty, &format!("select {test}, {value}, {other}"))
    }

    pub(super) fn clamp(&mut self, value: Operand) -> Operand {
        let (low, high) = self.small_range(value.ty);
        let mut bounds = [("sgt", Op::SMax, low), ("slt", Op::SMin, high)];
        self.rng.shuffle(&mut bounds);
        let is_intrinsic = self.one_in(4);
        bounds.into_iter().fold(value, |value, (predicate, op, bound)| {
            let bound = self.splat(value.ty, bound);
            if is_intrinsic { self.call(op, &[value, bound]) } else { self.extremum(predicate, &value, &bound) }
        })
    }

    fn intrinsic(&mut self, value: Operand, depth: u32) -> Operand {
        let ty = value.ty;
        let suits = |op: &&Op| op.is_call() && (op.is_overflow() || op.accepts(ty.width, &vec![ty.width; op.arity()]));
        let op = *self.pick(&Op::on_integers().iter().filter(suits).collect::<Vec<_>>());
        let mut operands = vec![value];
        operands.extend((1..op.arity()).map(|_| self.second_operand(ty, depth)));
        self.call(op, &operands)
    }

    /// Calls an intrinsic, and gives a result of the operands' type. LLVM's parser declares the intrinsic.
    fn call(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let (ty, name) = (operands[0].ty, op.name().replace(".overflow", ".with.overflow"));
        let mut arguments: Vec<String> = operands.iter().map(Operand::to_string).collect();
        if op.allowed_flags().contains(Flags::EDGE_IS_POISON) {
            arguments.push(format!("i1 {}", self.rng.bool()));
        }
        let overloads = if op.signature() == Signature::ThreeWay { 2 } else { 1 };
        let callee =
            format!("@llvm.{name}{}({})", format!(".{}", ty.mangled()).repeat(overloads), arguments.join(", "));
        if !op.is_overflow() {
            let attributes = if self.one_in(4) { self.attributes(ty) } else { String::new() };
            return self.emit(ty, &format!("call {attributes}{ty} {callee}"));
        }
        let (bit, pair) = (IrType { width: 1, ..ty }, self.name("%v"));
        self.line(&format!("{pair} = call {{ {ty}, {bit} }} {callee}"));
        let field = self.rng.usize(..2);
        let result = self.emit([ty, bit][field], &format!("extractvalue {{ {ty}, {bit} }} {pair}, {field}"));
        self.cast(result, ty)
    }

    /// Something computed from `value`, mostly by way of a cast.
    pub(super) fn consume(&mut self, value: Operand) -> Operand {
        let other = self.resized(value.ty);
        match self.rng.u8(..12) {
            0 | 1 => value,
            2..5 => self.cast(value, other),
            5..8 => self.round_trip(value),
            8 => self.compare(value),
            9 => {
                let cast = self.cast(value, other);
                if self.rng.bool() { self.compare(cast) } else { self.operate(cast, 0) }
            }
            _ => {
                let result = self.operate(value, 0);
                self.cast(result, other)
            }
        }
    }
}
