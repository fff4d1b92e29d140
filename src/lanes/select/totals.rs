//! Spreads the terms of one long sum over the lanes of a register.

use egg::Id;

use super::super::language::{Summand, Summands};
use super::super::machine::HALF;
use super::super::plan::{PartId, Size, Step, Way};
use super::shuffles::Byte;
use super::{Lane, Selector};
use crate::rules::idioms::{Head, Reading};

/// Fewer terms of one shape are added as scalars.
const MIN_TERMS: usize = 4;

impl Selector<'_, '_> {
    /// For a root that is the sum `id`. `is_deferred` says that its lanes are only added up after the loop.
    pub(super) fn total(&mut self, root: usize, id: Id, width: u32, is_deferred: bool) -> Option<PartId> {
        let mut groups = Vec::<Vec<Summand>>::new();
        for term in self.graph.summands(id) {
            match groups.iter_mut().find(|group| self.graph[group[0].0].shape == self.graph[term.0].shape) {
                Some(group) => group.push(term),
                None => groups.push(vec![term]),
            }
        }
        let (mut partitions, mut ways) = (vec![groups.clone()], Vec::new());
        if groups.len() > 1 {
            let (long, short): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.len() >= MIN_TERMS);
            partitions[0] = long.iter().cloned().chain([short.concat()]).filter(|group| !group.is_empty()).collect();
            partitions.push([long.concat(), short.concat()].into_iter().filter(|group| !group.is_empty()).collect());
            partitions.dedup();
        }
        let count = self.graph.summands(id).len();
        let sizes = [2 * HALF, HALF].into_iter().filter(|&bytes| bytes <= self.machine.register);
        // Wide registers take a step more to add up, and a few terms do not fill them.
        for bytes in sizes.filter(|&bytes| bytes == self.machine.register || count <= 2 * HALF).collect::<Vec<_>>() {
            for partition in &partitions {
                if !self.goes_on(&ways) {
                    break;
                }
                let parts: Option<Vec<PartId>> =
                    partition.iter().map(|group| self.spread(group, width, bytes)).collect();
                let Some(whole) = parts.and_then(|parts| self.add_all(&parts, width)) else { continue };
                let cost = if is_deferred { 1.0 } else { 1.0 + 2.0 * (bytes as f32 * 8.0 / width as f32).log2() };
                ways.push(Way::new(Step::Total(root), cost, [(whole, 1.0)]));
            }
        }
        self.plan.choice(Size::SCALAR, ways)
    }

    fn add_all(&mut self, parts: &[PartId], width: u32) -> Option<PartId> {
        let add = |sum, &next: &PartId| self.on_parts(Head::Add, Reading::Bits, width, &[(sum, 1.0), (next, 1.0)]);
        parts[1..].iter().try_fold(parts[0], add)
    }

    /// A register of so many bytes whose lanes add up to the terms.
    fn spread(&mut self, terms: &[Summand], width: u32, bytes: usize) -> Option<PartId> {
        let graph = &*self.graph;
        let first_of = |key: &dyn Fn(Id) -> u64, id: Id| terms.iter().position(|term| key(term.0) == key(id));
        let mut orders = vec![terms.to_vec(); 4];
        orders[1].sort_by_key(|term| graph[term.0].reads[1]);
        orders[2].sort_by_cached_key(|term| first_of(&|id| self.local_shape(id), term.0));
        orders[3].sort_by_key(|term| term.0);
        let (mut ways, mut tried, mut met) = (Vec::new(), Vec::new(), Vec::new());
        // The width of the lanes that the terms are added in, and how many neighbours go into each.
        let layouts: &[(u32, usize)] = match width {
            _ if terms.len() < MIN_TERMS => &[(width, MIN_TERMS)],
            8 | 16 => &[(64, 8), (width, 2), (width, 1)],
            32 => &[(64, 8), (32, 4), (32, 2), (32, 1)],
            _ => &[(64, 8), (32, 4), (32, 2), (64, 1)],
        };
        for (order, &(lane_width, group)) in orders.iter().flat_map(|order| layouts.iter().map(move |it| (order, it))) {
            let count = bytes * 8 / lane_width as usize;
            let mut sums = vec![Summands::new(); count];
            order.iter().enumerate().for_each(|(at, &term)| sums[at / group % count].push(term));
            let lanes: Vec<Lane> = sums.iter().map(|terms| Some(self.graph.sum_in_order(terms))).collect();
            let is_sparse = terms.len() >= MIN_TERMS
                && group > 1
                && terms.len() < count * group
                && (bytes > HALF || 2 * terms.len() < count * group);
            let needs_bytes = group == 8 && !terms.iter().all(|&term| self.graph.range_of_sum(&[term]).fits(8, false));
            let overflows = lane_width > width && !self.range(&lanes).fits(width, false);
            if is_sparse
                || needs_bytes
                || overflows
                || tried.contains(&lanes)
                || self.dismissed.contains(&lanes)
                || !self.goes_on(&ways)
            {
                continue;
            }
            let part = self.goal(&lanes, lane_width.max(width));
            if let Some(way) = part.and_then(|part| self.folded(part, width, bytes)) {
                ways.push(way);
                met.push(lanes.clone());
            }
            tried.push(lanes);
        }
        self.best_order(Size::one(bytes), met.into_iter().zip(ways).collect())
    }

    /// Adds up the registers of a part, or their halves.
    fn folded(&mut self, part: PartId, width: u32, bytes: usize) -> Option<Way> {
        let size = self.plan.parts[part].size;
        let piece = |first: usize| {
            let register = self.register(part, first / size.bytes);
            self.arrange(
                &(first..first + bytes).map(|at| Byte::Of(register, (at % size.bytes) as u8)).collect::<Vec<_>>(),
            )
        };
        let pieces: Vec<PartId> = (0..size.registers * size.bytes).step_by(bytes).map(piece).collect();
        Some(Way::new(Step::Same, 0.0, [(self.add_all(&pieces, width)?, 1.0), (part, 1.0)]))
    }
}
