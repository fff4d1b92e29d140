//! Turns the roots and the stores of a region into the first goals.

use egg::Id;

use super::super::machine::HALF;
use super::super::plan::{PartId, Size, Step, Way};
use super::super::read::Reader;
use super::{Lane, Selector, Stage};
use crate::fragment::{Fragment, Region};

/// Stored lanes of one width that follow each other in memory.
#[derive(Clone)]
pub struct Run {
    window: u32,
    offset: u32,
    width: u32,
    lanes: Vec<Id>,
}

impl Run {
    fn bytes(&self) -> usize {
        self.lanes.len() * self.width as usize / 8
    }
}

/// The classes that a region must compute.
pub struct Outputs {
    /// The width and the lanes of each root. A scalar one is a total.
    roots: Vec<(u32, Vec<Id>)>,
    runs: Vec<Run>,
}

impl Outputs {
    pub fn read(reader: &mut Reader, fragment: &Fragment, region: &Region) -> Outputs {
        let roots = fragment.root_values().map(|root| (fragment[root].width(), reader.lanes(root))).collect();
        let (mut stores, mut runs) = (region.memory.stores.clone(), Vec::<Run>::new());
        stores.sort_by_key(|store| (store.window, store.offset));
        for store in stores {
            let (width, lanes) = (fragment[store.value].width(), reader.lanes(store.value));
            match runs.last_mut() {
                Some(run)
                    if (run.window, run.offset + run.bytes() as u32, run.width)
                        == (store.window, store.offset, width) =>
                {
                    run.lanes.extend(lanes);
                }
                _ => runs.push(Run { window: store.window, offset: store.offset, width, lanes }),
            }
        }
        Outputs { roots, runs }
    }

    /// Each with how many of its bits count, and whether it is a total. All bits of a mask count.
    pub fn classes(&mut self) -> impl Iterator<Item = (&mut Id, u32, bool)> {
        let roots = self
            .roots
            .iter_mut()
            .map(|(width, lanes)| (if *width == 1 { u32::MAX } else { *width }, lanes.len() == 1, lanes));
        let all = roots.chain(self.runs.iter_mut().map(|run| (run.width, false, &mut run.lanes)));
        all.flat_map(|(bits, is_total, lanes)| lanes.iter_mut().map(move |id| (id, bits, is_total)))
    }
}

impl Selector<'_, '_> {
    /// The part that stands for all of the new code.
    pub(super) fn select(&mut self, outputs: &Outputs, region: &Region) -> Option<PartId> {
        let mut parts = Vec::new();
        for (root, (_, classes)) in outputs.roots.iter().enumerate() {
            let ty = self.fragment[self.fragment.roots[root].value].ty;
            if !ty.lanes.is_vector() {
                parts.push(self.total(root, classes[0], ty.width(), root < region.sums.len())?);
                continue;
            }
            let (lanes, mut ways): (Vec<Lane>, _) = (classes.iter().copied().map(Some).collect(), Vec::new());
            for width in [8, 16, 32, 64] {
                // The lanes of a sum are extended after the loop, and until then each register takes an instruction.
                let (is_sum, signed) = (root < region.sums.len(), self.range(&lanes).signedness(width));
                let serves = width == ty.width() || (is_sum && width < ty.width() && signed.is_some());
                if (serves || (ty.width() == 1 && width <= self.widest)) && self.goes_on(&ways) {
                    let cost = if is_sum { self.live_registers(&lanes, width) } else { 0.0 };
                    let step = Step::Result { root, width, signed: signed == Some(true) };
                    ways.extend(self.output(&lanes, width).map(|part| Way::new(step, cost, [(part, 1.0)])));
                }
            }
            parts.push(self.plan.choice(Size::SCALAR, ways)?);
        }
        for width in [8, 16, 32, 64] {
            let runs = outputs.runs.iter().filter(|run| run.width == width);
            let (short, long): (Vec<&Run>, Vec<&Run>) = runs.partition(|run| run.bytes() < self.machine.register);
            for run in long {
                let rows = self.rows(run);
                let apart = (rows.len() > 1).then(|| self.store_apart(&rows.iter().collect::<Vec<_>>())).flatten();
                let may_gain = apart.is_none() || rows.iter().any(|row| row.bytes() < self.machine.register);
                let together = may_gain.then(|| self.store(&[run])).flatten();
                parts.push(self.plan.any_of(apart.into_iter().chain(together))?);
            }
            if !short.is_empty() {
                let together = self.store(&short);
                let may_stay_apart = short.len() > 1 && short.iter().all(|run| run.lanes.len() >= 4);
                let apart = may_stay_apart.then(|| self.store_apart(&short)).flatten();
                parts.push(self.plan.any_of(together.into_iter().chain(apart))?);
            }
        }
        Some(self.all(parts))
    }

    fn all(&mut self, parts: Vec<PartId>) -> PartId {
        self.plan.part(Size::SCALAR, Way::new(Step::All, 0.0, parts.into_iter().map(|part| (part, 1.0))))
    }

    /// Cuts a run where its lanes begin to do something else, as the rows of a transform's second pass do. Nothing unless
    /// each row fills half of a register.
    fn rows(&self, run: &Run) -> Vec<Run> {
        let (mut rows, mut offset) = (Vec::new(), run.offset);
        for lanes in run.lanes.chunk_by(|&a, &b| self.graph[a].exact_shape == self.graph[b].exact_shape) {
            let row = Run { offset, lanes: lanes.into(), ..*run };
            if !row.bytes().is_multiple_of(HALF) {
                return Vec::new();
            }
            offset += row.bytes() as u32;
            rows.push(row);
        }
        rows
    }

    fn store_apart(&mut self, runs: &[&Run]) -> Option<PartId> {
        let parts = runs.iter().map(|&run| self.store(&[run])).collect::<Option<_>>()?;
        Some(self.all(parts))
    }

    /// Computes runs of one width as one tuple, and stores each in as few pieces as there can be.
    fn store(&mut self, runs: &[&Run]) -> Option<PartId> {
        let (width, mut pieces) = (runs[0].width, Vec::new());
        let lane_bytes = width as usize / 8;
        for run in runs {
            let mut done = 0;
            while done < run.bytes() {
                let bytes = (1 << (run.bytes() - done).ilog2()).min(self.machine.register);
                pieces.push((
                    run.window,
                    run.offset + done as u32,
                    &run.lanes[done / lane_bytes..][..bytes / lane_bytes],
                ));
                done += bytes;
            }
        }
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.2.len()));
        let lanes: Vec<Lane> = pieces.iter().flat_map(|piece| piece.2).copied().map(Some).collect();
        let whole = self.output(&lanes, width)?;
        let (size, mut place, mut parts) = (self.plan.parts[whole].size.bytes, 0, vec![]);
        for (window, offset, lanes) in pieces {
            let (first, bytes) = ((place % size) as u32, (lanes.len() * lane_bytes) as u32);
            let (step, register) = (Step::Store { window, offset, first, bytes }, self.register(whole, place / size));
            parts.push(
                self.plan.part(Size::SCALAR, Way::new(step, if first == 0 { 1.0 } else { 2.0 }, [(register, 1.0)])),
            );
            place += bytes as usize;
        }
        let way = Way::new(Step::All, 0.0, parts.into_iter().chain([whole]).map(|part| (part, 1.0)));
        Some(self.plan.part(Size::SCALAR, way))
    }

    /// A goal whose order is given. If its lanes read more bytes than they have, or fewer, it may be cheaper to compute
    /// them in the order that packing or unpacking leaves, and to put that right at the end.
    fn output(&mut self, lanes: &[Lane], width: u32) -> Option<PartId> {
        let size = self.size(lanes.len(), width);
        let mut lanes: Vec<Lane> = lanes.iter().map(|lane| lane.map(|id| self.graph.find(id))).collect();
        let [least, most] = self.bytes_read_for_each(&lanes).map(|read| read * 8.0 / width as f32);
        lanes.resize(size.registers * size.bytes * 8 / width as usize, None);
        let mut orders = vec![lanes.clone()];
        if most > 1.4 && width < 64 {
            orders.push(self.unpacked_order(&lanes, width));
            if most > 2.4 && width < 32 {
                orders.push(self.unpacked_order(&self.unpacked_order(&lanes, 2 * width), width));
            }
        }
        if size.bytes > HALF && least < 0.8 {
            let each = HALF * 8 / width as usize;
            for count in [4, 3, 2].into_iter().filter(|&count| size.registers.is_multiple_of(count)) {
                let halves = |group: usize| (0..2 * count).map(move |at| 2 * count * group + at / 2 + at % 2 * count);
                let order = (0..size.registers / count).flat_map(halves).flat_map(|half| &lanes[half * each..][..each]);
                orders.push(order.copied().collect());
            }
        }
        orders.dedup();
        orders.retain(|order| !self.dismissed.contains(order));
        let mut ways = Vec::<(Vec<Lane>, Way)>::new();
        for order in orders {
            if self.goes_on(ways.last().map(|last| std::slice::from_ref(&last.1)).unwrap_or_default()) {
                let way = self.moved_from(&lanes, width, std::slice::from_ref(&order), Stage::Widened(true));
                ways.extend(way.map(|way| (order, way)));
            }
        }
        self.best_order(size, ways)
    }

    /// How far the reads of the lanes move on from one lane to the next, at the least and at the most.
    fn bytes_read_for_each(&self, lanes: &[Lane]) -> [f32; 2] {
        let stride = |end: usize| {
            let mut places =
                lanes.iter().flatten().map(|&id| self.graph[id].reads).filter(|it| it[0] <= it[1]).map(|it| it[end]);
            let (first, last) = (places.next()?, places.next_back()?);
            (first.0 == last.0).then(|| first.1.abs_diff(last.1) as f32 / (lanes.len() - 1) as f32)
        };
        let [a, b] = [0, 1].map(|end| stride(end).unwrap_or(1.0));
        [a.min(b), a.max(b)]
    }
}
