//! Meets a goal from the same classes in wider or in narrower lanes.
//!
//! Packing and unpacking work within the halves of a register. So where there are two halves, the lanes stand in another
//! order at each width, and that is only put right where they are loaded or stored.

use egg::Id;

use super::super::language::Kind;
use super::super::machine::HALF;
use super::super::plan::{PartId, Size, Step, Way};
use super::shuffles::Byte;
use super::{Lane, Selector, Stage, trimmed};
use crate::rules::idioms::{Head, Move, Reading};

impl Selector<'_, '_> {
    /// The order that lanes of this width have once they are unpacked, and the reverse: the middle quarters of each
    /// register change places.
    pub(super) fn unpacked_order<T: Copy>(&self, lanes: &[Option<T>], width: u32) -> Vec<Option<T>> {
        let (mut lanes, bytes) = (lanes.to_vec(), self.size(lanes.len(), width).bytes);
        if bytes > HALF {
            let quarter = 2 * bytes / width as usize;
            lanes.resize(lanes.len().next_multiple_of(4 * quarter), None);
            lanes.chunks_mut(4 * quarter).for_each(|register| register[quarter..3 * quarter].rotate_left(quarter));
        }
        lanes
    }

    /// A byte of a lane of a part.
    pub(super) fn byte(&mut self, part: PartId, width: u32, lane: usize, byte: usize) -> Byte {
        let (place, bytes) = (lane * width as usize / 8 + byte, self.plan.parts[part].size.bytes);
        Byte::Of(self.register(part, place / bytes), (place % bytes) as u8)
    }

    /// A register of `bytes` bytes that starts with the low `to` bits of these lanes of a part.
    fn collect(&mut self, (part, from): (PartId, u32), lanes: &[Option<usize>], to: u32, bytes: usize) -> PartId {
        let mut wanted = Vec::with_capacity(bytes);
        for lane in lanes {
            let first = lane.map(|lane| self.byte(part, from, lane, 0));
            wanted.extend((0..to as u8 / 8).map(|at| first.map_or(Byte::Any, |first| first.plus(at))));
        }
        wanted.resize(bytes, Byte::Any);
        self.arrange(&wanted)
    }

    pub(super) fn narrowed(&mut self, lanes: &[Lane], width: u32, gathers: bool) -> Vec<Way> {
        // A right shift of a value that wraps in the wider lanes still has its low bits right.
        let floor = |id: Id| self.graph.as_floor(id).filter(|&(_, by)| by <= width);
        let wraps = |(shifted, _): (Id, u32)| self.graph[shifted].range.signedness(2 * width).is_none();
        let some_wrap = lanes.iter().flatten().any(|&id| floor(id).is_some_and(wraps));
        let amounts: Vec<Option<u32>> =
            lanes.iter().map(|lane| Some(floor((*lane)?).filter(|_| some_wrap)?.1)).collect();
        let wrapped = |(lane, by): (&Lane, Option<u32>)| match (*lane, by) {
            (Some(id), Some(by)) => {
                Some(self.graph.node(Kind::Apply(Head::Wrap { bits: 2 * width - by, signed: false }), &[id]))
            }
            _ => *lane,
        };
        let lanes: Vec<Lane> = lanes.iter().zip(amounts).map(wrapped).collect();
        let range = self.range(&lanes);
        let pack = self.machine.instructions.iter().position(|it| {
            let packs = it.result.width == width && it.operands[0].0.width == 2 * width;
            packs && it.operands[0].0.holds(range) && it.inner.is_some_and(|head| self.keeps(head, range))
        });
        let mut ways = Vec::from_iter(pack.and_then(|index| self.packed(index, &lanes, Stage::Narrowed(gathers))));
        let order = self.unpacked_order(&lanes, width);
        let Some(wide) = self.staged(trimmed(&order), 2 * width, Stage::Narrowed(gathers)) else { return ways };
        let (bytes, places) = (self.size(lanes.len(), width).bytes, self.unpacked_order(&positions(&order), width));
        let registers =
            places.chunks(bytes * 8 / width as usize).map(|own| self.collect((wide, 2 * width), own, width, bytes));
        ways.push(Self::row(registers.collect(), [(wide, 1.0)]));
        ways
    }

    /// For an instruction whose one operand has lanes of twice the width.
    pub(super) fn packed(&mut self, index: usize, lanes: &[Lane], stage: Stage) -> Option<Way> {
        let instruction = self.machine.instructions[index];
        let (width, cost) = (instruction.result.width, instruction.cost);
        let (order, size) = (self.unpacked_order(lanes, width), self.size(lanes.len(), width));
        let (wide, each) = (self.staged(trimmed(&order), 2 * width, stage)?, size.bytes * 4 / width as usize);
        let mut registers = Vec::new();
        for pair in positions(&order).chunks(2 * each) {
            let operands = [0, each]
                .map(|first| (self.collect((wide, 2 * width), &pair[first..][..each], 2 * width, size.bytes), 1.0));
            let way = Way { waste: cost, ..Way::new(Step::Instruction(index), cost, operands) };
            let is_live = pair.iter().any(Option::is_some);
            registers.push(if is_live { self.plan.part(Size::one(size.bytes), way) } else { operands[0].0 });
        }
        Some(Self::row(registers, [(wide, 1.0)]))
    }

    /// For an instruction whose operands have lanes of half the width, at the start of their registers.
    pub(super) fn long(&mut self, index: usize, operands: &[Vec<Lane>]) -> Option<Way> {
        let instruction = self.machine.instructions[index];
        let (width, size) = (instruction.result.width / 2, self.size(operands[0].len(), instruction.result.width));
        let sources = operands.iter().map(|lanes| self.operand(lanes, width)).collect::<Option<Vec<_>>>()?;
        let (each, mut registers) = (size.bytes * 4 / width as usize, Vec::new());
        for first in (0..size.registers).map(|register| register * each) {
            let lanes: Vec<_> = (first..first + each).map(Some).collect();
            // Such an instruction reads the high half of a register as well as the low one.
            let halves = sources.iter().map(|source| (self.collect((source.0, width), &lanes, width, size.bytes), 0.0));
            let way = Way::new(Step::Instruction(index), instruction.cost, halves.collect::<Vec<_>>());
            registers.push(self.plan.part(Size::one(size.bytes), way));
        }
        Some(Self::row(registers, sources))
    }

    pub(super) fn widened(&mut self, lanes: &[Lane], width: u32, gathers: bool) -> Vec<Way> {
        let (narrow, size, stage) = (width / 2, self.size(lanes.len(), width), Stage::Widened(gathers));
        let (range, mut ways) = (self.range(lanes), Vec::new());
        let Some(signed) = range.signedness(narrow) else { return ways };
        let each = size.bytes * 8 / width as usize;
        let reads = || lanes.iter().flatten().map(|&id| self.graph[id].reads[0]);
        let keeps_order = size.registers == 1 || size.bytes == HALF || reads().is_sorted();
        if let Some(cost) = self.machine.can(Move::Extend).filter(|_| keeps_order)
            && let Some(source) = self.staged(trimmed(lanes), narrow, stage)
        {
            let extend = |own: &[Option<usize>]| {
                let low = self.collect((source, narrow), own, narrow, HALF);
                let way = Way::new(Step::Extend { from: narrow, to: width, signed }, cost, [(low, 1.0)]);
                self.plan.part(Size::one(size.bytes), way)
            };
            ways.push(Self::row(positions(lanes).chunks(each).map(extend).collect(), [(source, 1.0)]));
        }
        let order = self.unpacked_order(lanes, narrow);
        if (size.registers > 1 || ways.is_empty())
            && let Some(source) = self.staged(trimmed(&order), narrow, stage)
        {
            let (places, bytes) = (self.unpacked_order(&positions(&order), narrow), narrow as u8 / 8);
            let is_mask = signed && range.fits(1, true);
            let unpack = |own: &[Option<usize>]| {
                let mut wanted = Vec::new();
                for first in own.iter().map(|lane| lane.map(|lane| self.byte(source, narrow, lane, 0))) {
                    let value = (0..bytes).map(|at| first.map_or(Byte::Any, |first| first.plus(at)));
                    let rest = (0..bytes).map(|_| if signed || first.is_none() { Byte::Any } else { Byte::Zero });
                    match signed {
                        _ if is_mask => wanted.extend(value.clone().chain(value)),
                        true => wanted.extend(rest.chain(value)),
                        false => wanted.extend(value.chain(rest)),
                    }
                }
                let placed = self.arrange(&wanted);
                if !signed || is_mask {
                    return Some(placed);
                }
                self.with_constant(Head::Shr, Reading::Signed, width, (placed, 1.0), narrow.into())
            };
            let registers: Option<Vec<PartId>> = places[..lanes.len()].chunks(each).map(unpack).collect();
            ways.extend(registers.map(|registers| Self::row(registers, [(source, 1.0)])));
        }
        ways
    }
}

/// The index of each lane that holds something.
fn positions(lanes: &[Lane]) -> Vec<Option<usize>> {
    lanes.iter().enumerate().map(|(at, lane)| lane.map(|_| at)).collect()
}
