//! [`Code`] builds candidate code, and estimates how many machine instructions each piece of it takes.
//!
//! The estimate only ranks the ways to compute one value. The back end decides whether the whole is a gain.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::program::{Def, Id, Input, Line, Program, Region, Shape};
use crate::term::{Flags, Op};

/// The estimate of one plain instruction on one register.
pub const UNIT: u32 = 4;

#[derive(Clone)]
struct Estimate {
    own: u32,
    /// What the machine instructions read. For an idiom that is not the line's operands.
    reads: SmallVec<[Id; 3]>,
    is_invariant: bool,
    /// Whether the line is paid for, because an earlier result needs it.
    is_paid: bool,
    /// The last walk that came by.
    visit: u32,
}

/// All candidate lines, each made once.
pub struct Code<'a> {
    pub region: &'a Region,
    pub register_bits: u32,
    pub program: Program,
    ids: FxHashMap<Line, Id>,
    estimates: Vec<Estimate>,
    visits: u32,
    /// Lines that read an operand more than once where the old code read it once.
    reading_twice: Vec<Id>,
}

impl<'a> Code<'a> {
    pub fn new(region: &'a Region, register_bits: u32) -> Code<'a> {
        let (program, ids, estimates, reading_twice) = Default::default();
        Code { region, register_bits, program, ids, estimates, visits: 0, reading_twice }
    }

    pub fn shape(&self, id: Id) -> Shape {
        self.program[id].shape
    }

    pub fn registers(&self, shape: Shape) -> u32 {
        shape.bits().div_ceil(self.register_bits)
    }

    pub fn line(&mut self, shape: Shape, def: Def, args: &[Id]) -> Id {
        let line = Line { shape, def, args: args.into() };
        if let Some(&id) = self.ids.get(&line) {
            return id;
        }
        let is_invariant = match line.def {
            Def::Input(index) => self.region.inputs[index].is_invariant,
            _ => args.iter().all(|&arg| self.estimates[arg].is_invariant),
        };
        self.estimates.push(Estimate {
            own: self.guess(&line),
            reads: args.into(),
            is_invariant,
            is_paid: false,
            visit: 0,
        });
        self.program.lines.push(line.clone());
        *self.ids.entry(line).or_insert(self.estimates.len() - 1)
    }

    /// Says that the back end computes `id` from `reads` at the estimate `own`. This replaces the line's earlier
    /// estimate, for all of its users.
    pub fn fused(&mut self, id: Id, own: u32, reads: &[Id]) -> Id {
        self.estimates[id] = Estimate { own, reads: reads.into(), ..self.estimates[id] };
        id
    }

    /// Says that `id` reads an operand more than once, so that an undef in it must be frozen.
    pub fn mark_reading_twice(&mut self, id: Id) -> Id {
        self.reading_twice.push(id);
        id
    }

    /// The program for `results`. It also freezes the inputs that reach a bitcast, where one poison lane would poison
    /// its neighbours, and the invariant ones, for which that is free.
    pub fn finish(&self, results: &[Id]) -> Program {
        let (program, needed) = (&self.program, self.program.cone(results.iter().copied()));
        let bitcasts = program.ids().filter(|&id| program[id].def == Def::Bitcast);
        let reaches = program.cone(bitcasts.chain(self.reading_twice.iter().copied()).filter(|&id| needed[id]));
        let frozen = program.ids().filter_map(|id| match program[id].def {
            Def::Input(index) if needed[id] => {
                let Input { is_invariant, is_well_defined, .. } = self.region.inputs[index];
                ((reaches[id] || is_invariant) && !is_well_defined).then_some(index)
            }
            _ => None,
        });
        let program =
            Program { frozen: frozen.chain(self.region.copied_inputs()).collect(), ..program.extract(results) };
        // The back end must see both extensions to choose a widening multiplication.
        let hoisted = self.region.hoisted_in(&program);
        let products = program.ids().filter(|&id| !hoisted[id] && matches!(program[id].def, Def::Op(Op::Mul, _)));
        let factors = products.flat_map(|id| program[id].args.iter().copied());
        let in_loop = factors.filter(|&id| hoisted[id] && matches!(program[id].def, Def::Op(Op::SExt, _))).collect();
        Program { in_loop, ..program }
    }

    fn guess(&self, line: &Line) -> u32 {
        let operand = line.args.last().map_or(line.shape, |&arg| self.shape(arg));
        let (made, read) = (self.registers(line.shape), self.registers(operand));
        let last = line.args.last().map(|&arg| &self.program[arg].def);
        let is_uniform =
            matches!(last, Some(Def::Splat)) || matches!(last, Some(Def::Constant(lanes)) if lanes.len() == 1);
        match line.def {
            Def::Input(_) | Def::Constant(_) | Def::Bitcast => 0,
            Def::Splat => UNIT,
            Def::Gather(_) => 2 * line.shape.lanes * UNIT,
            Def::Shuffle(ref mask) => self.shuffle_estimate(mask, operand),
            // These follow x86, where an instruction that crosses lanes counts a little more than one. An extension
            // is one such with its load, and otherwise an extract and an extension. A truncation masks, packs and
            // permutes.
            Def::Op(Op::ZExt | Op::SExt, _) if matches!(last, Some(Def::Input(_))) => made * UNIT * 5 / 4,
            Def::Op(Op::ZExt | Op::SExt, _) => made * UNIT * 2,
            Def::Op(Op::Trunc, _) => read * UNIT * 9 / 4,
            Def::Op(op, _) => {
                let each = match (op, operand.width) {
                    (Op::Mul, 8 | 64) => 5,
                    (Op::Mul, 32) | (Op::Select | Op::Ult | Op::Ule, _) => 2,
                    (Op::AShr, 8 | 64) if is_uniform => 4,
                    (Op::Shl | Op::LShr, 8) if is_uniform => 2,
                    (_, 8 | 16) if op.is_shift() && !is_uniform => 8,
                    (Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs, 64) => 3,
                    (Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat, 32 | 64) => 4,
                    _ => 1,
                };
                each * read * UNIT
            }
        }
    }

    /// Moving whole registers is free, and halves of them take one instruction. Words take a shuffle for each register
    /// that is read and a permutation for each that is made. Bytes also need blends.
    fn shuffle_estimate(&self, mask: &[Option<u32>], operand: Shape) -> u32 {
        let keeps_runs_of = |bits: u32| {
            let run = (bits / operand.width).max(1);
            let is_run = |lanes: &[Option<u32>]| {
                lanes[0].is_some_and(|first| {
                    first % run == 0 && (first..).zip(lanes).all(|(lane, &from)| from == Some(lane))
                })
            };
            mask.chunks(run as usize).all(is_run)
        };
        let made = self.registers(Shape { lanes: mask.len() as u32, ..operand });
        let read = self.registers(operand).max(made);
        match () {
            () if keeps_runs_of(self.register_bits) => 0,
            () if keeps_runs_of(self.register_bits / 2) => made * UNIT,
            () if keeps_runs_of(32) => (read + made) * UNIT,
            () => (4 * read + made) * UNIT / 2,
        }
    }

    /// The estimate for `ids` and all that they need, apart from what is invariant or paid for.
    pub fn estimate(&mut self, ids: &[Id]) -> u32 {
        self.walk(ids, false)
    }

    pub fn estimate_of_region(mut self) -> u32 {
        let mut copies = Vec::new();
        for line in &self.region.program.lines {
            let args: SmallVec<[Id; 3]> = line.args.iter().map(|&arg| copies[arg]).collect();
            copies.push(self.line(line.shape, line.def.clone(), &args));
        }
        self.estimate(&copies)
    }

    /// Like [`Code::estimate`], and from now on all of that is free.
    pub fn pay(&mut self, ids: &[Id]) -> u32 {
        self.walk(ids, true)
    }

    /// From now on only `ids` and what they need are free.
    pub fn pay_only(&mut self, ids: &[Id]) -> u32 {
        self.estimates.iter_mut().for_each(|estimate| estimate.is_paid = false);
        self.pay(ids)
    }

    pub fn is_paid(&self, id: Id) -> bool {
        self.estimates[id].is_paid
    }

    fn walk(&mut self, ids: &[Id], pays: bool) -> u32 {
        self.visits += 1;
        let (mut pending, mut total) = (SmallVec::<[Id; 32]>::from(ids), 0);
        while let Some(id) = pending.pop() {
            let estimate = &mut self.estimates[id];
            if estimate.visit != self.visits && !estimate.is_invariant && !estimate.is_paid {
                (estimate.visit, estimate.is_paid) = (self.visits, pays);
                total += estimate.own;
                pending.extend_from_slice(&estimate.reads);
            }
        }
        total
    }

    pub fn constants(&mut self, shape: Shape, numbers: &[i128]) -> Id {
        let bits = |&number: &i128| Some(number as u64 & (u64::MAX >> (64 - shape.width)));
        let count =
            if numbers.iter().all(|number| bits(number) == bits(&numbers[0])) { 1 } else { shape.lanes as usize };
        self.line(shape, Def::Constant(numbers.iter().cycle().take(count).map(bits).collect()), &[])
    }

    /// An operator whose result has the shape of its last operand.
    pub fn op(&mut self, op: Op, args: &[Id]) -> Id {
        let shape = self.shape(args[args.len() - 1]);
        let shape = if op.is_comparison() { Shape { width: 1, ..shape } } else { shape };
        self.line(shape, Def::Op(op, Flags::NONE), args)
    }

    pub fn with_constant(&mut self, op: Op, value: Id, number: i128) -> Id {
        if op.neutral().is_some_and(|neutral| number == i128::from(neutral)) {
            return value;
        }
        let constant = self.constants(self.shape(value), &[number]);
        self.op(op, &[value, constant])
    }

    pub fn resize(&mut self, value: Id, width: u32, signed: bool) -> Id {
        let shape = self.shape(value);
        if let Def::Constant(lanes) = &self.program[value].def {
            let unused = 64 - shape.width;
            let read = |bits: u64| if signed { i128::from((bits << unused) as i64 >> unused) } else { bits.into() };
            let numbers: Vec<i128> = lanes.iter().map(|lane| read(lane.unwrap_or(0))).collect();
            return self.constants(Shape { width, ..shape }, &numbers);
        }
        let op = match width.cmp(&shape.width) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => Op::Trunc,
            std::cmp::Ordering::Greater if signed => Op::SExt,
            std::cmp::Ordering::Greater => Op::ZExt,
        };
        self.line(Shape { width, ..shape }, Def::Op(op, Flags::NONE), &[value])
    }

    pub fn bitcast(&mut self, value: Id, width: u32) -> Id {
        let value = if self.program[value].def == Def::Bitcast { self.program[value].args[0] } else { value };
        let shape = self.shape(value);
        if shape.width == width {
            value
        } else {
            self.line(Shape { lanes: shape.bits() / width, width }, Def::Bitcast, &[value])
        }
    }

    /// Of one operand or of two.
    pub fn shuffle(&mut self, args: &[Id], mask: &[u32]) -> Id {
        let from = self.shape(args[0]);
        let shape = Shape { lanes: mask.len() as u32, ..from };
        let number = |&lane: &u32| match &self.program[args[(lane / from.lanes) as usize]].def {
            Def::Constant(lanes) => lanes[(lane % from.lanes) as usize % lanes.len()].map(i128::from),
            _ => None,
        };
        if mask.iter().copied().eq(0..from.lanes) {
            return args[0];
        } else if let Some(numbers) = mask.iter().map(number).collect::<Option<Vec<_>>>() {
            return self.constants(shape, &numbers);
        }
        let second = args.get(1).copied().unwrap_or_else(|| self.line(from, Def::Constant([None].into()), &[]));
        self.line(shape, Def::Shuffle(mask.iter().copied().map(Some).collect()), &[args[0], second])
    }

    /// The lanes of a number of vectors, which is a power of two, one after the other.
    pub fn concatenate(&mut self, parts: &[Id]) -> Id {
        if let [only] = *parts {
            return only;
        }
        let (front, back) = parts.split_at(parts.len() / 2);
        let halves = [self.concatenate(front), self.concatenate(back)];
        self.shuffle(&halves, &(0..2 * self.shape(halves[0]).lanes).collect::<Vec<_>>())
    }
}
