//! Meets a goal whose lanes are bytes of the inputs, and chooses the loads.

use smallvec::SmallVec;

use super::super::language::{Field, Source};
use super::super::machine::HALF;
use super::super::plan::{PartId, Size, Span, Step, Way};
use super::shuffles::Byte;
use super::{Lane, Selector};
use crate::fragment::{Fragment, Region, ValueId};
use crate::rules::idioms::{Head, Move, Reading};

/// What one byte of a register is to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spot {
    Any,
    Zero,
    At(Source, u32),
}

/// What the old code loads from one window.
pub struct Window {
    /// For each byte.
    is_read: Vec<bool>,
    /// New loads are best made on a grid through this byte: the first, or the end if a header comes before the data.
    origin: u32,
}

impl Window {
    pub fn all(fragment: &Fragment, region: &Region) -> Vec<Window> {
        let window = |number: u32| {
            let own = region.memory.loads.iter().filter(|load| load.window == number);
            let loads = own.map(|load| load.offset..load.offset + fragment[load.value].ty.bytes());
            let size = loads.clone().map(|load| load.end).max()?;
            let mut is_read = vec![false; size as usize];
            loads.clone().for_each(|load| is_read[load.start as usize..load.end as usize].fill(true));
            let straddling = |origin: &u32| {
                let cell = |byte: u32| (i64::from(byte) - i64::from(*origin)).div_euclid(HALF as i64);
                loads.clone().map(|load| cell(load.end - 1) - cell(load.start)).sum::<i64>()
            };
            Some(Window { is_read, origin: [0, size].into_iter().min_by_key(straddling)? })
        };
        (0..).map_while(window).collect()
    }
}

impl Selector<'_, '_> {
    pub(super) fn read_fields(&mut self, lanes: &[Lane], width: u32) -> Option<Way> {
        let fields: Vec<Option<Field>> = lanes.iter().map(|lane| self.graph.as_field((*lane)?)).collect();
        let (bytes, size) = (width / 8, self.size(lanes.len(), width));
        let has_sign =
            |&id: &egg::Id| self.graph.as_field(id).is_some_and(|it| it.bytes < bytes) && self.graph[id].range.low < 0;
        let (signed, first) = (lanes.iter().flatten().any(has_sign), *fields.iter().flatten().next()?);
        let are_alike = fields.iter().flatten().all(|it| (it.bytes, it.signed) == (first.bytes, first.signed));
        if signed && !are_alike {
            return None;
        }
        let spots = |fields: &[Option<Field>], bytes: u32, skipped: u32, size: usize| {
            let spot = |field: Option<Field>, byte: u32| match field.zip(byte.checked_sub(skipped)) {
                Some((field, byte)) if byte < field.bytes => Spot::At(field.source, field.first + byte),
                Some(_) => Spot::Zero,
                None => Spot::Any,
            };
            let mut spots: Vec<Spot> =
                fields.iter().flat_map(|&it| (0..bytes).map(move |byte| spot(it, byte))).collect();
            spots.resize(size, Spot::Any);
            spots
        };
        let extension = match bytes.checked_div(first.bytes).filter(|_| are_alike && first.bytes.is_power_of_two()) {
            Some(2) => self.machine.can(Move::Extend),
            Some(3..) => self.machine.can(Move::ExtendFar),
            _ => None,
        };
        let mut registers = Vec::new();
        for own in fields.chunks(size.bytes / bytes as usize) {
            let skipped = if signed { bytes - first.bytes } else { 0 };
            let mut placed = Some(self.fetch(&spots(own, bytes, skipped, size.bytes)));
            if let Some(high) = placed.filter(|_| signed) {
                placed = self.with_constant(Head::Shr, Reading::Signed, width, (high, 1.0), (8 * skipped).into());
            }
            let extended = extension.map(|cost| {
                let (low, from) = (self.fetch(&spots(own, first.bytes, 0, HALF)), 8 * first.bytes);
                self.plan
                    .part(Size::one(size.bytes), Way::new(Step::Extend { from, to: width, signed }, cost, [(low, 1.0)]))
            });
            registers.push(self.plan.any_of(placed.into_iter().chain(extended))?);
        }
        Some(Self::row(registers, []))
    }

    /// One register, from loads of whole registers or of halves.
    fn fetch(&mut self, spots: &[Spot]) -> PartId {
        let mut ways = SmallVec::<[PartId; 2]>::new();
        for span in [spots.len(), HALF] {
            let (mut wanted, mut is_whole) = (Vec::with_capacity(spots.len()), true);
            for own in spots.chunks(span) {
                let spans = self.spans(own, span as u32);
                is_whole &= spans.iter().all(|it| it.2 as usize == span);
                self.locate(own, &spans, &mut wanted);
            }
            if is_whole || span == HALF {
                ways.push(self.arrange(&wanted));
            }
            if span == HALF {
                break;
            }
        }
        self.plan.any_of(ways).expect("halves can always be loaded")
    }

    /// Few loads of at most `most` bytes that hold all the spots.
    fn spans(&self, spots: &[Spot], most: u32) -> Vec<Span> {
        let in_window =
            |spot: &Spot| if let Spot::At(Source::Window(window), byte) = *spot { Some((window, byte)) } else { None };
        let mut needed: Vec<(u32, u32)> = spots.iter().filter_map(in_window).collect();
        let is_run = needed.len().is_power_of_two()
            && (0..)
                .zip(spots)
                .take(needed.len())
                .all(|(at, spot)| in_window(spot) == Some((needed[0].0, needed[0].1 + at)));
        if is_run {
            return vec![(needed[0].0, needed[0].1, needed.len() as u32)];
        }
        needed.sort_unstable();
        let mut spans = Vec::new();
        for own in needed.chunk_by(|a, b| a.0 == b.0) {
            let [on_grid, greedy] = [true, false].map(|is_on_grid| {
                let (mut found, mut rest) = (Vec::new(), own);
                while let Some(&(window, first)) = rest.first() {
                    let past_grid = first.wrapping_sub(self.windows[window as usize].origin) % most;
                    let start = if is_on_grid { first.saturating_sub(past_grid) } else { first };
                    let last = rest.iter().rfind(|byte| byte.1 < start + most).map_or(first, |byte| byte.1);
                    let (start, bytes) = self.span(window, start, [first, last], most);
                    found.push((window, start, bytes));
                    rest = &rest[rest.partition_point(|byte| byte.1 < start + bytes)..];
                }
                found
            });
            // Loads on a grid serve other goals too.
            spans.extend(if on_grid.len() <= greedy.len() { on_grid } else { greedy });
        }
        spans
    }

    /// The offset and the size of a load within the window that has `first`, and if it can, `last`. It covers no wide gap
    /// between what the old code loads, since a store that is still under way there would stall it.
    fn span(&self, window: u32, start: u32, [first, last]: [u32; 2], most: u32) -> (u32, u32) {
        let is_read = &self.windows[window as usize].is_read;
        let (size, fitting) = (is_read.len() as u32, 1 << is_read.len().ilog2());
        let read = is_read.iter().skip(start as usize).take(most as usize).filter(|&&is_read| is_read).count() as u32;
        let within = |start: u32, bytes: u32| (start.min(size - bytes), bytes);
        if most <= size && (2 * read > most || 2 * (last - first) >= most) {
            return within(start, most);
        }
        let run_start = is_read[..first as usize].iter().rposition(|&is_read| !is_read).map_or(0, |gap| gap as u32 + 1);
        let run = is_read[run_start as usize..].iter().take_while(|&&is_read| is_read).count() as u32;
        if run.is_power_of_two() && run <= most && last < run_start + run {
            return (run_start, run);
        }
        within(first, (last - first + 1).next_power_of_two().min(fitting))
    }

    pub(super) fn load(&mut self, (window, offset, bytes): Span) -> PartId {
        let size = if bytes as usize >= HALF { Size::one(bytes as usize) } else { Size::SCALAR };
        self.plan.part(size, Way::new(Step::Load { window, offset, bytes }, self.machine.cost(Move::Load), []))
    }

    /// The register of an input that has this byte, and its place there.
    pub(super) fn input_register(&mut self, input: ValueId, byte: u32) -> (PartId, u32) {
        let ty = self.fragment[input].ty;
        let bytes = self.size(ty.lane_count(), ty.width().max(8)).bytes as u32;
        let cost = if ty.lanes.is_vector() && ty.width() > 1 { 0.0 } else { 1.0 };
        let way = Way::new(Step::Input(input, byte - byte % bytes), cost, []);
        (self.plan.part(Size::one(bytes as usize), way), byte % bytes)
    }

    /// Makes the loads, and says where each spot then is. Small loads of one size share a register, in the order in
    /// which they are needed.
    fn locate(&mut self, spots: &[Spot], spans: &[Span], wanted: &mut Vec<Byte>) {
        let span_of = |spot: &Spot| {
            let Spot::At(Source::Window(window), byte) = *spot else { return None };
            spans.iter().position(|it| it.0 == window && (it.1..it.1 + it.2).contains(&byte))
        };
        let mut order = SmallVec::<[usize; 8]>::new();
        for at in spots.iter().filter_map(span_of) {
            if !order.contains(&at) {
                order.push(at);
            }
        }
        order.sort_by_key(|&at| spans[at].2);
        let mut starts = vec![(0, 0); spans.len()];
        for alike in order.chunk_by(|&a, &b| spans[a].2 == spans[b].2) {
            let bytes = spans[alike[0]].2;
            for together in alike.chunks((HALF / bytes as usize).max(1)) {
                let loads: Vec<PartId> = together.iter().map(|&at| self.load(spans[at])).collect();
                let mut register = loads[0];
                if (bytes as usize) < HALF {
                    let step = Step::Insert { width: 8 * bytes, lanes: (0..loads.len()).collect() };
                    let each = self.machine.cost(Move::Insert) - self.machine.cost(Move::Load);
                    let (cost, zeros) = (each * (loads.len() - usize::from(bytes >= 4)) as f32, self.zeros(HALF));
                    let operands = [zeros].into_iter().chain(loads).map(|part| (part, 1.0));
                    register = self.plan.part(Size::one(HALF), Way::new(step, cost, operands));
                }
                (0..).zip(together).for_each(|(lane, &at)| starts[at] = (register, lane * bytes));
            }
        }
        for spot in spots {
            wanted.push(match (*spot, span_of(spot)) {
                (Spot::At(_, byte), Some(at)) => Byte::Of(starts[at].0, (starts[at].1 + byte - spans[at].1) as u8),
                (Spot::At(Source::Input(input), byte), _) => {
                    let (register, place) = self.input_register(input, byte);
                    Byte::Of(register, place as u8)
                }
                (Spot::Zero, _) => Byte::Zero,
                _ => Byte::Any,
            });
        }
    }
}
