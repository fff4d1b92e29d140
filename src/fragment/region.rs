//! What a fragment and its rewrite hold beside their values, if they stand for a stretch of a block with its loads and
//! stores. Trusted.
//!
//! Such a *region* first loads, then computes, and then stores. Each load is an input.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Def, Fragment, Inst, Lane, Rewrite, Value, ValueId};
use crate::term::{Class, Flags, LaneCount, Op, Type, Word, mask, sign_bit};

/// A load or a store. Those at constant distances from one pointer share a *window*, which begins at the lowest of
/// their addresses. Loads and stores have separate windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub value: ValueId,
    pub window: u32,
    /// In bytes.
    pub offset: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    /// In the order of their values.
    pub loads: Vec<Access>,
    /// No two of one window overlap. Two windows may, and then the higher one is stored later.
    pub stores: Vec<Access>,
}

/// The vector registers and instructions of a processor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// `x86-64` or `aarch64`.
    pub architecture: String,
    pub register_bits: u32,
    /// By LLVM's names, one a line.
    pub features: String,
}

/// An input that is a byte of a constant table. Loading from outside the table is undefined.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lookup {
    pub value: ValueId,
    /// Of 64 bits.
    pub index: ValueId,
    pub table: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    pub memory: Memory,
    /// In the order of their values.
    pub lookups: Vec<Lookup>,
    /// The first roots are the terms of sums by these operators, or those of one round of a loop. The last instruction of
    /// each result is left until all terms are joined; see [`Rewrite::joins_by`].
    pub sums: Vec<Op>,
    /// The rest only guides the search. This is whether the block is a whole loop.
    pub is_loop: bool,
    /// The inputs that are the same in every round of that loop.
    pub invariants: Vec<ValueId>,
    pub unit: Unit,
}

/// An input of the rewrite that an intrinsic of the target computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub value: ValueId,
    pub name: String,
    pub args: SmallVec<[ValueId; 2]>,
}

/// The new code reads the fragment's inputs frozen, and none of its instructions or loads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NewRegion {
    pub memory: Memory,
    /// In the order of their values.
    pub calls: Vec<Call>,
    /// For reports: the names of the idioms that it uses, the mnemonics of its notable instructions, and the width
    /// of the lanes that each instruction reads.
    pub idioms: Vec<String>,
    pub instructions: Vec<String>,
    #[serde(default)]
    pub widths: Vec<u32>,
}

impl Unit {
    pub fn has(&self, feature: &str) -> bool {
        self.features.lines().any(|line| line == feature)
    }
}

impl Memory {
    pub fn load(&self, id: ValueId) -> Option<Access> {
        self.loads.binary_search_by_key(&id, |load| load.value).ok().map(|at| self.loads[at])
    }
}

impl Region {
    pub fn lookup(&self, id: ValueId) -> Option<&Lookup> {
        self.lookups.binary_search_by_key(&id, |lookup| lookup.value).ok().map(|at| &self.lookups[at])
    }
}

impl NewRegion {
    pub fn call(&self, id: ValueId) -> Option<&Call> {
        self.calls.binary_search_by_key(&id, |call| call.value).ok().map(|at| &self.calls[at])
    }
}

impl Type {
    /// Whether a region can hold a value of it.
    pub fn is_of_regions(self) -> bool {
        /// Vectorizers stay well below this, even for interleaved bytes.
        const MAX_LANES: u32 = 512;
        let has_lanes = matches!(self.lanes, LaneCount::Scalar | LaneCount::Fixed(1..=MAX_LANES));
        has_lanes && if self.is_float() { self.width() == 32 } else { [1, 8, 16, 32, 64].contains(&self.width()) }
    }

    pub fn with_lanes(self, count: usize) -> Type {
        Type { lanes: LaneCount::Fixed(count as u32), ..self }
    }

    pub fn bytes(self) -> u32 {
        self.bits() as u32 / 8
    }
}

impl Op {
    /// Whether a region can hold it. A division also needs a [safe divisor](Value::is_safe_divisor).
    pub(crate) fn is_of_regions(self) -> bool {
        use Op::*;
        match self.class() {
            Class::Cast | Class::Division | Class::Shift | Class::Comparison | Class::Movement => true,
            Class::Reduction(op) => op == Add,
            _ => {
                matches!(self, Add | Sub | Mul | And | Or | Xor | Select | Abs | UMin | UMax | SMin | SMax)
                    || matches!(self, UAddSat | SAddSat | USubSat | SSubSat)
                    || matches!(self, Bitcast | SIToFP | UIToFP | FAdd | FSub | FMul)
            }
        }
    }

    /// What a sum by this operator is before its first term. `None` if the order of its terms would matter.
    pub fn empty_sum(self, width: u32) -> Option<Word> {
        match self {
            Op::Add | Op::Or | Op::Xor | Op::UMax => Some(Word::ZERO),
            Op::And | Op::UMin => Some(mask(width)),
            Op::SMax => Some(sign_bit(width)),
            Op::SMin => Some(mask(width - 1)),
            _ => None,
        }
    }
}

impl Value {
    /// Whether no division by it is undefined.
    pub fn is_safe_divisor(&self) -> bool {
        self.splat().is_some_and(|number| number.is_true() && !number.is_negative())
    }
}

/// Some bits of a value that is not only moved there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The value and its lane. All lanes of an input count as one, so this lane is zero. `None` stands for poison.
    pub lane: Option<(ValueId, usize)>,
    pub low: u32,
    pub width: u32,
}

pub type Pieces = SmallVec<[Piece; 2]>;

/// Follows `width` bits of a value, from bit `first` of all its lanes together, back through the instructions that only
/// move them. Appends the pieces to `found`, lowest first.
pub fn follow<'a>(get: &impl Fn(ValueId) -> &'a Value, id: ValueId, mut first: u32, width: u32, found: &mut Pieces) {
    let (value, end) = (get(id), first + width);
    if matches!(value.op(), Some(Op::Repack | Op::Bitcast)) {
        return follow(get, value.operands()[0], first, width, found);
    }
    while first < end {
        let (lane, low) = ((first / value.width()) as usize, first % value.width());
        let width = (value.width() - low).min(end - first);
        let piece = match value.crossing(lane, get).filter(|crossing| crossing.op.reduces().is_none()) {
            None if value.is_input() => Some(Piece { lane: Some((id, 0)), low: first, width }),
            None => Some(Piece { lane: Some((id, lane)), low, width }),
            Some(crossing) if let [(position, lane)] = crossing.sources()[..] => {
                follow(get, value.operands()[position], lane as u32 * value.width() + low, width, found);
                None
            }
            Some(_) => Some(Piece { lane: None, low: 0, width }),
        };
        match (found.last_mut(), piece) {
            (Some(last), Some(piece)) if last.lane == piece.lane && last.low + last.width == piece.low => {
                last.width += piece.width;
            }
            _ => found.extend(piece),
        }
        first += width;
    }
}

/// The pieces of one lane.
pub fn pieces<'a>(get: &impl Fn(ValueId) -> &'a Value, id: ValueId, lane: usize) -> Pieces {
    let (mut found, width) = (Pieces::new(), get(id).width());
    follow(get, id, lane as u32 * width, width, &mut found);
    found
}

impl Rewrite {
    /// The operands of an instruction, or the arguments of a call.
    pub fn reads<'a>(&'a self, fragment: &'a Fragment, id: ValueId) -> &'a [ValueId] {
        let call = self.region.as_ref().and_then(|region| region.call(id));
        call.map_or(self.get(fragment, id).operands(), |call| &call.args)
    }

    /// If rounds that give `result` are joined by `op`, the operator that joins the first operand of `result` instead, so
    /// that its own instruction is needed only once.
    pub fn joins_by(&self, fragment: &Fragment, op: Op, result: ValueId) -> Option<Op> {
        let last = self.get(fragment, result);
        let is_zero = |id: ValueId| self.get(fragment, id).splat().is_some_and(|number| !number.is_true());
        match (op, last.op()?) {
            (Op::Add, last) => (last == Op::ReduceAdd).then_some(op),
            (Op::SMin, Op::ZExt) => Some(Op::UMin),
            (Op::SMax, Op::ZExt) => Some(Op::UMax),
            (_, Op::ZExt | Op::SExt) => Some(op),
            (_, Op::Or) | (Op::And | Op::Or | Op::Xor, Op::Slt) if is_zero(last.operands()[1]) => Some(op),
            _ => None,
        }
    }

    /// Whether the new code is well-typed, makes no poison and has no undefined behaviour, loads only within the spans
    /// that the region loaded, and stores just the bytes that it stored.
    pub(super) fn fits_region(&self, fragment: &Fragment, old: &Region, new: &NewRegion) -> bool {
        let (all, count) = (self.joined(fragment), fragment.values.len());
        let is_usable = |id: ValueId, before: usize| {
            id.index() < before
                && (id.index() >= count
                    || (fragment[id].is_input() && old.memory.load(id).is_none() && old.lookup(id).is_none()))
        };
        let is_sound = |id: ValueId| {
            let value = &all[id.index()];
            let is_defined = || match &value.def {
                Def::Input { .. } => new.memory.load(id).is_some() != new.call(id).is_some(),
                Def::Constant(lanes) => {
                    [1, value.ty.lane_count()].contains(&lanes.len())
                        && lanes.iter().all(|it| matches!(it, Lane::Int(_)))
                }
                Def::Inst(inst) => new.call(id).is_none() && value.is_well_typed(&all) && is_total(value, inst, &all),
            };
            value.ty.is_of_regions()
                && value.promises.is_empty()
                && self.reads(fragment, id).iter().all(|&arg| is_usable(arg, id.index()))
                && is_defined()
        };
        let is_in_bytes = |access: &Access| is_usable(access.value, all.len()) && all[access.value.index()].width() > 1;
        let end = |access: &Access| u64::from(access.offset) + u64::from(all[access.value.index()].ty.bytes());
        let is_within_span =
            |load: &Access| old.memory.loads.iter().any(|old| old.window == load.window && end(load) <= end(old));
        let stored_bytes = |memory: &Memory| {
            let bytes = memory.stores.iter().flat_map(|it| (it.offset.into()..end(it)).map(|byte| (it.window, byte)));
            let mut bytes: Vec<(u32, u64)> = bytes.collect();
            bytes.sort_unstable();
            bytes
        };
        let serves = |(root, &result): (usize, &ValueId)| {
            is_usable(result, all.len())
                && all[result.index()].ty == fragment[fragment.roots[root].value].ty
                && old.sums.get(root).is_none_or(|&op| self.joins_by(fragment, op, result).is_some())
        };
        let is_new_input = |id: ValueId| id.index() >= count && all.get(id.index()).is_some_and(Value::is_input);
        self.relation.is_none()
            && new.memory.loads.is_sorted_by(|a, b| a.value < b.value)
            && new.calls.is_sorted_by(|a, b| a.value < b.value)
            && new.calls.iter().all(|call| is_new_input(call.value))
            && (count..all.len()).map(ValueId::new).all(is_sound)
            && new.memory.loads.iter().all(|load| is_new_input(load.value) && is_in_bytes(load) && is_within_span(load))
            && new.memory.loads.iter().all(|load| !all[load.value.index()].ty.is_float())
            && new.memory.stores.iter().all(is_in_bytes)
            && stored_bytes(&new.memory) == stored_bytes(&old.memory)
            && self.results.len() == fragment.roots.len()
            && self.results.iter().enumerate().all(serves)
    }
}

/// Whether the instruction gives no poison in any lane. The proof does not follow poison from one lane into another.
fn is_total(value: &Value, Inst { op, flags, args }: &Inst, all: &[Value]) -> bool {
    let get = |id: ValueId| &all[id.index()];
    let mut lanes = 0..value.ty.lane_count();
    let is_near = |id: ValueId, lane| matches!(get(id).lane(lane), Some(Lane::Int(n)) if n < Word::from(value.width()));
    let is_small_amount = |lane: usize| {
        let [Piece { lane: Some((mut id, lane)), low: 0, .. }] = pieces(&get, args[1], lane)[..] else { return false };
        if get(id).op() == Some(Op::Trunc) {
            id = get(id).operands()[0];
        }
        is_near(id, lane) || (get(id).op() == Some(Op::And) && is_near(get(id).operands()[1], lane))
    };
    let has_source = |lane: usize| value.crossing(lane, get).is_none_or(|crossing| !crossing.sources().is_empty());
    op.is_of_regions()
        && *flags == Flags::NONE
        && match op.class() {
            Class::Division => get(args[1]).is_safe_divisor(),
            Class::Shift => lanes.all(is_small_amount),
            Class::Movement if *op == Op::Repack => value.width() > 1 && get(args[0]).width() > 1,
            Class::Movement => lanes.all(has_source),
            _ => true,
        }
}
