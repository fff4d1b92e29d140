//! Code that turns integers into floats, computes with them, and turns them back.

use super::{IrType, Operand, Writer};
use crate::term::{Format, MAX_CONVERTED_WIDTH, Op};

const PREDICATES: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

/// A float or a vector of floats, with the type of its bits. It prints with its own type.
#[derive(Clone)]
struct Float(Operand);

fn type_name(bits: IrType) -> String {
    let element = Format::of(bits.width).name();
    if bits.lanes == 0 { element.into() } else { format!("<{} x {element}>", bits.lanes) }
}

fn mangled(bits: IrType) -> String {
    bits.mangled().replace('i', "f")
}

impl std::fmt::Display for Float {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", type_name(self.0.ty), self.0.text)
    }
}

impl Writer {
    /// An integer that is computed by way of floats.
    pub(super) fn through_floats(&mut self) -> Operand {
        let (bits, depth) = (self.format(), self.rng.u32(..3));
        let value = self.float(bits, depth);
        let ty = if self.rng.bool() { self.narrow() } else { self.wide() };
        let ty = IrType { width: ty.width.min(MAX_CONVERTED_WIDTH), ..ty };
        match self.rng.u8(..8) {
            0 | 1 => self.compare_floats(&value),
            2 => self.emit(bits, &format!("bitcast {value} to {bits}")),
            3 => {
                let name = self.pick(&["fptosi", "fptoui"]);
                self.emit(ty, &format!("call {ty} @llvm.{name}.sat.{}.{}({value})", ty.mangled(), mangled(bits)))
            }
            _ => {
                let name = self.pick(&["fptosi", "fptosi", "fptoui"]);
                self.emit(ty, &format!("{name} {value} to {ty}"))
            }
        }
    }

    /// The narrow formats are the quick ones to prove.
    fn format(&mut self) -> IrType {
        IrType { width: self.pick(&[16, 16, 16, 32, 32, 64]), lanes: self.lanes }
    }

    /// Writes an instruction, and now and then shows its result to the outside too.
    fn emit_float(&mut self, bits: IrType, instruction: &str) -> Float {
        let result = Float(Operand { ty: bits, text: self.name("%f") });
        self.line(&format!("{} = {instruction}", result.0.text));
        if self.one_in(8) {
            self.declarations.push("declare void @observe(...)".into());
            self.line(&format!("call void (...) @observe({result})"));
        }
        result
    }

    fn fast_math(&mut self) -> &'static str {
        if self.one_in(5) { self.pick(&[" nnan", " ninf", " nsz", " nnan nsz", " nnan ninf nsz"]) } else { "" }
    }

    fn float_constant(&mut self, bits: IrType) -> Float {
        let special = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 0.25, 3.0, f64::INFINITY, f64::NAN];
        let whole = self.number(IrType { width: self.setting.wide.min(11), lanes: 0 }).as_f64();
        let value = if self.rng.bool() { self.pick(&special) } else { whole + self.pick(&[0.0, 0.0, 0.0, 0.5]) };
        let (format, text) = (Format::of(bits.width), format!("0x{:016X}", value.to_bits()));
        Float(Operand {
            ty: bits,
            text: if bits.lanes == 0 { text } else { format!("splat ({} {text})", format.name()) },
        })
    }

    fn second_float(&mut self, bits: IrType) -> Float {
        if self.rng.bool() { self.float_constant(bits) } else { self.float(bits, 0) }
    }

    fn compare_floats(&mut self, left: &Float) -> Operand {
        if self.one_in(8) {
            let (ty, mask) = (IrType { width: 1, ..left.0.ty }, self.rng.u64(..=Format::ALL_CLASSES));
            return self.emit(ty, &format!("call {ty} @llvm.is.fpclass.{}({left}, i32 {mask})", mangled(left.0.ty)));
        }
        let (right, predicate, flags) = (self.second_float(left.0.ty), self.pick(&PREDICATES), self.fast_math());
        self.emit(IrType { width: 1, ..left.0.ty }, &format!("fcmp{flags} {predicate} {left}, {}", right.0.text))
    }

    fn reformat(&mut self, value: Float, bits: IrType) -> Float {
        if value.0.ty == bits {
            return value;
        }
        let name = if value.0.ty.width < bits.width { "fpext" } else { "fptrunc" };
        self.emit_float(bits, &format!("{name} {value} to {}", type_name(bits)))
    }

    fn float(&mut self, bits: IrType, depth: u32) -> Float {
        let ty = type_name(bits);
        let Some(below) = depth.checked_sub(1) else {
            if self.one_in(3) {
                let (narrower, depth) = (IrType { width: self.pick(&[16, bits.width]), ..bits }, self.rng.u32(..2));
                let source = self.expression(narrower, depth);
                let value = self.emit_float(narrower, &format!("bitcast {source} to {}", type_name(narrower)));
                return self.reformat(value, bits);
            }
            let width =
                self.pick(&[self.setting.narrow, self.setting.narrow, self.setting.wide, 1]).min(MAX_CONVERTED_WIDTH);
            let (source, name) = (self.leaf(IrType { width, ..bits }), self.pick(&["sitofp", "uitofp", "uitofp nneg"]));
            return self.emit_float(bits, &format!("{name} {source} to {ty}"));
        };
        if self.one_in(4) {
            let other = self.format();
            let value = self.float(other, below);
            return self.reformat(value, bits);
        }
        let (value, flags) = (self.float(bits, below), self.fast_math());
        let instruction = match self.rng.u8(..10) {
            0..4 => format!(
                "{}{flags} {value}, {}",
                self.pick(&["fadd", "fadd", "fsub", "fmul"]),
                self.second_float(bits).0.text
            ),
            4 => format!("fdiv{flags} {value}, {}", self.float_constant(bits).0.text),
            5 => format!("fneg{flags} {value}"),
            6 => {
                let (test, other) = (self.compare_floats(&value), self.float_constant(bits));
                format!("select{flags} {test}, {other}, {value}")
            }
            _ => {
                let calls = Op::on_floats().iter().filter(|op| op.gives_float() && op.intrinsic_name().is_some());
                let op = *self.pick(&calls.collect::<Vec<_>>());
                let second = if op.arity() == 2 { format!(", {}", self.second_float(bits)) } else { String::new() };
                let name = op.intrinsic_name().unwrap_or_default();
                format!("call{flags} {ty} @llvm.{name}.{}({value}{second})", mangled(bits))
            }
        };
        self.emit_float(bits, &instruction)
    }
}
