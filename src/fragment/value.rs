//! One value of a fragment: an input, a constant or an instruction.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::term::lanes::{self, Crossing};
use crate::term::{Flags, Format, Int, LaneCount, Op, Type, Word};

/// Names a value of a [`Fragment`](crate::Fragment), or a new one of its rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ValueId(u32);

impl ValueId {
    pub(crate) fn new(index: usize) -> ValueId {
        ValueId(index as u32)
    }

    /// Values are numbered from zero in the order in which they were made.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One element of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    Int(Word),
    Poison,
    Undef,
}

/// What an attribute or an analysis says of a value: it is poison, or this holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Promise {
    /// From `low` up to `high`, both included, wrapping around if `high` is smaller.
    Range {
        low: Word,
        high: Word,
    },
    Bits {
        zeros: Word,
        ones: Word,
    },
}

impl Promise {
    /// The promises that a float is in none of the classes in the mask of a `nofpclass`.
    pub fn no_class(mask: u32, width: u32) -> Vec<Promise> {
        let classes = Format::of(width).classes().into_iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        let mut runs: Vec<(u64, u64)> = classes.flat_map(|(_, (_, runs))| runs).collect();
        runs.sort_unstable();
        let joined = runs.chunk_by(|a, b| a.1 + 1 == b.0).map(|runs| (runs[0].0, runs[runs.len() - 1].1));
        let word = |bits: u64| Int::new(Word::from(bits), width).word;
        joined
            .map(|(first, last)| Promise::Range { low: word(last.wrapping_add(1)), high: word(first.wrapping_sub(1)) })
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inst {
    pub op: Op,
    pub flags: Flags,
    pub args: SmallVec<[ValueId; 3]>,
}

impl Inst {
    pub fn chooses(&self) -> bool {
        self.op.chooses(self.flags)
    }

    /// The operands whose poison makes the result poison.
    pub fn poison_operands(&self) -> &[ValueId] {
        match self.op {
            Op::Freeze => &[],
            Op::Select => &self.args[..1],
            _ => &self.args,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Def {
    Input {
        may_be_undef: bool,
        may_be_poison: bool,
    },
    /// One lane for a scalar or a splat, otherwise all of them.
    Constant(SmallVec<[Lane; 1]>),
    Inst(Inst),
}

/// What the price of a rewrite depends on, but not its proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hints {
    /// Whether something outside the fragment keeps the instruction alive.
    pub kept: bool,
    /// Whether it is a load, into which a target may fold an extension.
    #[serde(default)]
    pub loaded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Value {
    #[serde(flatten)]
    pub ty: Type,
    #[serde(flatten)]
    pub hints: Hints,
    pub def: Def,
    pub promises: Vec<Promise>,
}

impl Value {
    pub fn new(ty: Type, def: Def) -> Value {
        Value { ty, hints: Hints::default(), def, promises: Vec::new() }
    }

    pub fn instruction(op: Op, flags: Flags, ty: Type, args: &[ValueId]) -> Value {
        Value::new(ty, Def::Inst(Inst { op, flags, args: args.into() }))
    }

    pub fn constant(ty: Type, lanes: impl IntoIterator<Item = Lane>) -> Value {
        let mut lanes: SmallVec<[Lane; 1]> = lanes.into_iter().collect();
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            lanes.truncate(1);
        }
        Value::new(ty, Def::Constant(lanes))
    }

    /// Of the scalar, or of each lane.
    pub fn width(&self) -> u32 {
        self.ty.width()
    }

    pub fn is_vector(&self) -> bool {
        self.ty.lanes.is_vector()
    }

    pub fn inst(&self) -> Option<&Inst> {
        match &self.def {
            Def::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    pub fn op(&self) -> Option<Op> {
        self.inst().map(|inst| inst.op)
    }

    pub fn is_input(&self) -> bool {
        matches!(self.def, Def::Input { .. })
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.def, Def::Constant(_))
    }

    pub fn is_cast(&self) -> bool {
        self.op().is_some_and(Op::is_cast)
    }

    pub fn chooses(&self) -> bool {
        self.inst().is_some_and(Inst::chooses)
    }

    pub fn crosses_lanes(&self) -> bool {
        self.op().is_some_and(Op::crosses_lanes)
    }

    /// The lane of this value that is read where a question is about `lane`.
    pub fn own_lane(&self, lane: usize) -> usize {
        if let LaneCount::Scalar | LaneCount::Fixed(_) = self.ty.lanes { lane % self.ty.lane_count() } else { lane }
    }

    /// One lane of an instruction that crosses lanes. `get` gives its operands.
    pub fn crossing<'a>(&self, lane: usize, get: impl Fn(ValueId) -> &'a Value) -> Option<Crossing> {
        let Inst { op, args, .. } = self.inst().filter(|inst| inst.op.crosses_lanes())?;
        let place = match get(args[args.len() - 1]).lane(lane) {
            Some(Lane::Int(word)) => Some(word.saturating_to()),
            _ => None,
        };
        Some(Crossing { op: *op, ty: self.ty, from: get(args[0]).ty, lane, place })
    }

    /// The number, if this is a scalar constant or a splat.
    pub fn splat(&self) -> Option<Int> {
        match &self.def {
            Def::Constant(lanes) => match lanes[..] {
                [Lane::Int(word)] => Some(Int::new(word, self.width())),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn lane(&self, lane: usize) -> Option<Lane> {
        match &self.def {
            Def::Constant(lanes) => Some(lanes[lane % lanes.len()]),
            _ => None,
        }
    }

    /// The number in a constant's lane. An undef or poison lane takes that of the first lane that has one.
    pub fn filled(&self, lane: usize) -> Int {
        let lanes = if let Def::Constant(lanes) = &self.def { &lanes[..] } else { &[] };
        let number = |lane: &Lane| if let Lane::Int(word) = *lane { Some(word) } else { None };
        Int::new(self.lane(lane).iter().chain(lanes).find_map(number).unwrap_or_default(), self.width())
    }

    pub fn operands(&self) -> &[ValueId] {
        self.inst().map_or(&[], |inst| &inst.args)
    }

    pub fn with_operands(&self, mut map: impl FnMut(ValueId) -> ValueId) -> Value {
        let mut value = self.clone();
        if let Def::Inst(inst) = &mut value.def {
            inst.args.iter_mut().for_each(|arg| *arg = map(*arg));
        }
        value
    }

    /// Whether the instruction can stand after `earlier`, its possible operands.
    pub fn is_well_typed(&self, earlier: &[Value]) -> bool {
        let Some(inst) = self.inst() else { return true };
        let Some(args) = inst.args.iter().map(|arg| earlier.get(arg.index())).collect::<Option<SmallVec<[_; 3]>>>()
        else {
            return false;
        };
        if inst.op.crosses_lanes() {
            let is_place = |arg: &Value| matches!(&arg.def, Def::Constant(lanes) if !lanes.contains(&Lane::Undef));
            return lanes::accepts(inst.op, self.ty, &args.iter().map(|arg| arg.ty).collect::<SmallVec<[_; 3]>>())
                && (args.len() == 1 || is_place(args[args.len() - 1]))
                && inst.flags == Flags::NONE;
        }
        let (widths, is_float): (SmallVec<[u32; 3]>, _) =
            (args.iter().map(|arg| arg.width()).collect(), self.ty.is_float());
        let scalar_condition = |at: usize| inst.op == Op::Select && at == 0 && !args[0].is_vector();
        inst.op.accepts(self.width(), &widths)
            && inst.op.flags_for(is_float).contains(inst.flags)
            && inst.op.can_give(is_float)
            && (inst.op != Op::IsFpClass || args[1].splat().is_some())
            && args.iter().enumerate().all(|(at, arg)| arg.ty.is_float() == inst.op.reads_float_at(at, is_float))
            && args.iter().enumerate().all(|(at, arg)| arg.ty.lanes == self.ty.lanes || scalar_condition(at))
    }
}

pub fn lanes(values: &[Value]) -> usize {
    let spelled = |value: &Value| if let Def::Constant(lanes) = &value.def { lanes.len() } else { 1 };
    values.iter().map(spelled).max().unwrap_or(1)
}

/// One lane of each set of lanes in which all constants agree.
pub fn distinct_lanes(values: &[Value]) -> Vec<usize> {
    let alike = |a: usize, b: usize| values.iter().all(|value| value.lane(a) == value.lane(b));
    (0..lanes(values)).filter(|&lane| !(0..lane).any(|earlier| alike(earlier, lane))).collect()
}
