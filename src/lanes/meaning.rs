//! Turns the term of an instruction into LLVM's operators on one lane.
//!
//! An instruction without an intrinsic is written as that code, and the proof checks it. For one with an intrinsic the
//! proof takes this code as its meaning, so the tests run each such instruction against it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::machine::HALF;
use super::ranges;
use crate::facts::Interval;
use crate::fragment::{Def, Lane, Value, ValueId};
use crate::rules::idioms::{Definition, Head, Idioms, Instruction, Reading};
use crate::smt::Meaning;
use crate::term::{Flags, Int, Op, Type};

/// The meaning of an intrinsic of the shipped tables, on registers of so many bits.
pub fn intrinsic(name: &str, bits: usize) -> Option<&'static Meaning> {
    static ALL: LazyLock<FxHashMap<&str, (usize, Meaning)>> = LazyLock::new(|| {
        let (base, mut all) = (Idioms::base(), FxHashMap::default());
        for instruction in &base.instructions {
            for (halves, name) in (1..).zip(instruction.intrinsic.iter().flatten()) {
                all.extend(instruction.meaning(&base.definitions).map(|it| (name.as_str(), (8 * HALF * halves, it))));
            }
        }
        for (halves, name) in base.moves.iter().flat_map(|lookup| (1..).zip(&lookup.intrinsic)) {
            all.insert(name, (8 * HALF * halves, Meaning { values: Vec::new(), operands: 2, group: 1 }));
        }
        all
    });
    ALL.get(name).filter(|known| known.0 == bits).map(|known| &known.1)
}

impl Instruction {
    /// In the narrowest lanes that hold the numbers on the way. `None` if 64 bits do not.
    pub fn meaning(&self, definitions: &[Definition]) -> Option<Meaning> {
        let least = self.operands.iter().map(|operand| operand.0.width).fold(self.result.width, u32::max);
        [8, 16, 32, 64].into_iter().filter(|&width| width >= least).find_map(|width| {
            let mut code = Code { values: Vec::new(), width, definitions };
            code.instruction(self)?;
            Some(Meaning { values: code.values, operands: self.operands.len(), group: self.group as usize })
        })
    }
}

/// A value that has the low bits of a number in this range.
#[derive(Clone, Copy)]
struct Number(ValueId, Interval);

struct Code<'a> {
    values: Vec<Value>,
    width: u32,
    definitions: &'a [Definition],
}

impl Code<'_> {
    fn push(&mut self, value: Value) -> ValueId {
        self.values.push(value);
        ValueId::new(self.values.len() - 1)
    }

    fn op(&mut self, op: Op, width: u32, args: &[ValueId]) -> ValueId {
        self.push(Value::instruction(op, Flags::NONE, Type::scalar(width), args))
    }

    fn number(&mut self, number: i128) -> Number {
        let lane = Lane::Int(Int::small(number as i64, self.width).word);
        Number(self.push(Value::constant(Type::scalar(self.width), [lane])), Interval::exactly(number))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<()> {
        let types: Vec<_> = (0..instruction.group).flat_map(|_| &instruction.operands).map(|it| it.0).collect();
        let input = Def::Input { may_be_undef: false, may_be_poison: false };
        let inputs: Vec<ValueId> =
            types.iter().map(|ty| self.push(Value::new(Type::scalar(ty.width), input.clone()))).collect();
        if let Some(op) = instruction.op {
            self.op(op, instruction.result.width, &inputs);
            return Some(());
        }
        let mut operands = Vec::new();
        for (ty, mut id) in types.into_iter().zip(inputs) {
            if ty.width < self.width {
                id = self.op(if ty.reading == Reading::Signed { Op::SExt } else { Op::ZExt }, self.width, &[id]);
            }
            operands.push(Number(id, ty.range().unwrap_or(Interval::of_type(100, true))));
        }
        let lane = |args: &[Number]| instruction.inner.map_or(Some(args[0]), |head| self.apply(head, args));
        let lanes: Vec<Number> = operands.chunks(instruction.operands.len()).map(lane).collect::<Option<_>>()?;
        let sum = self.apply(Head::Add, &lanes)?;
        let Number(result, _) = instruction.outer.map_or(Some(sum), |head| self.apply(head, &[sum]))?;
        if self.width > instruction.result.width {
            self.op(Op::Trunc, instruction.result.width, &[result]);
        } else if result.index() + 1 != self.values.len() {
            let Number(zero, _) = self.number(0);
            self.op(Op::Or, self.width, &[result, zero]);
        }
        Some(())
    }

    fn apply(&mut self, head: Head, args: &[Number]) -> Option<Number> {
        let (width, definitions) = (self.width, self.definitions);
        let (ids, known): (SmallVec<[ValueId; 3]>, SmallVec<[Interval; 3]>) =
            args.iter().map(|it| (it.0, it.1)).unzip();
        let (a, b, range): (Interval, Interval, _) =
            (known[0], known[known.len().min(2) - 1], ranges::of_head(head, &known, definitions));
        let by_sign = |range: Interval, ops: [Op; 2]| range.signedness(width).map(|signed| ops[usize::from(signed)]);
        let id = match head {
            Head::Named(index) => {
                let apply = |code: &mut Self, head: Head, args: &[Option<Number>]| {
                    code.apply(head, &args.iter().copied().collect::<Option<Vec<_>>>()?)
                };
                let args: Vec<Option<Number>> = args.iter().copied().map(Some).collect();
                return definitions[index].body.fold(self, &args, &|code, number| Some(code.number(number)), &apply);
            }
            Head::Add => ids[1..].iter().fold(ids[0], |sum, &next| self.op(Op::Add, width, &[sum, next])),
            Head::Sub => self.op(Op::Sub, width, &ids),
            Head::Mul => self.op(Op::Mul, width, &ids),
            Head::And => self.op(Op::And, width, &ids),
            Head::Or => self.op(Op::Or, width, &ids),
            Head::Xor => self.op(Op::Xor, width, &ids),
            Head::Shl | Head::Shr if b.low < 0 || b.high >= i128::from(width) => return None,
            Head::Shl => self.op(Op::Shl, width, &ids),
            Head::Shr => self.op(by_sign(a, [Op::LShr, Op::AShr])?, width, &ids),
            Head::Div => self.op(by_sign(a.hull(b), [Op::UDiv, Op::SDiv])?, width, &ids),
            Head::Min if a.high <= b.low => ids[0],
            Head::Max if a.low >= b.high => ids[0],
            Head::Min => self.op(by_sign(a.hull(b), [Op::UMin, Op::SMin])?, width, &ids),
            Head::Max => self.op(by_sign(a.hull(b), [Op::UMax, Op::SMax])?, width, &ids),
            Head::Abs | Head::Select if !a.fits(width, true) => return None,
            Head::Abs => self.op(Op::Abs, width, &ids),
            Head::Less | Head::Equal => {
                let op = by_sign(a.hull(b), if head == Head::Less { [Op::Ult, Op::Slt] } else { [Op::Eq; 2] })?;
                let holds = self.op(op, 1, &ids);
                self.op(Op::SExt, width, &[holds])
            }
            Head::Select => {
                let Number(zero, _) = self.number(0);
                let holds = self.op(Op::Slt, 1, &[ids[0], zero]);
                self.op(Op::Select, width, &[holds, ids[1], ids[2]])
            }
            Head::Wrap { bits, signed } => {
                let Number(spare, _) = self.number(width.checked_sub(bits)?.into());
                let high = self.op(Op::Shl, width, &[ids[0], spare]);
                self.op(if signed { Op::AShr } else { Op::LShr }, width, &[high, spare])
            }
        };
        Some(Number(id, range))
    }
}
