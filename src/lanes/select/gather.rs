//! Meets a goal by moving lanes from tuples whose lanes are more alike, or which other goals need too.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::super::language::Summands;
use super::super::machine::HALF;
use super::super::plan::{Operand, Way};
use super::shuffles::Byte;
use super::{Lane, Selector, Stage};

/// All classes of one shape are computed together only if a goal needs at least one in so many of them.
const MAX_FAMILY_FACTOR: usize = 8;

/// The tuple that the lanes of one shape are computed in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Each once, in the order of what they read.
    Sorted,
    /// The same for those that the low halves of the goal need, and for the others in the high halves.
    ByHalves,
    /// Where the goal has them.
    InPlace,
    /// With all other classes of their shape, or if it says so, of their local shape.
    Family(bool),
}

impl Selector<'_, '_> {
    /// Unless the lanes are shared, their own order has been tried.
    pub(super) fn gather(&mut self, lanes: &[Lane], width: u32, is_shared: bool, ways: &mut Vec<Way>) {
        let graph = &*self.graph;
        let by = |shape: &dyn Fn(Id) -> u64| {
            let mut groups = Vec::<(u64, Vec<Lane>)>::new();
            for (at, id) in lanes.iter().enumerate().filter_map(|(at, lane)| Some((at, (*lane)?))) {
                let shape = if graph.as_constant(id).is_some() { 0 } else { shape(id) };
                let own = groups.iter().position(|group| group.0 == shape).unwrap_or_else(|| {
                    groups.push((shape, vec![None; lanes.len()]));
                    groups.len() - 1
                });
                groups[own].1[at] = Some(id);
            }
            groups.into_iter().map(|group| group.1).collect::<Vec<_>>()
        };
        let (loose, local) = (by(&|id| graph[id].shape), by(&|id| self.local_shape(id)));
        let planes = by(&|id| graph[id].exact_shape ^ u64::from(graph[id].reads[0].0));
        let mut families = [(&loose, Layout::Family(false)), (&local, Layout::Family(true))];
        let mut own = [
            (&planes, Layout::ByHalves),
            (&planes, Layout::Sorted),
            (&loose, Layout::InPlace),
            (&local, Layout::ByHalves),
            (&loose, Layout::Sorted),
            (&local, Layout::Sorted),
        ];
        if self.keeps_signs_apart {
            families.reverse();
            own.rotate_right(1);
        }
        let candidates = if is_shared { [&families[..], &own[..2]].concat() } else { [&own[..], &families].concat() };
        let mut tried = Vec::new();
        for (groups, layout) in candidates {
            if !self.goes_on(ways) {
                return;
            }
            let sources: Vec<Vec<Lane>> = groups.iter().map(|group| self.laid_out(group, width, layout)).collect();
            let count = |lanes: &[Lane]| lanes.iter().flatten().count();
            // Another order alone is cheapest where the lanes are loaded or stored.
            let is_reordering = !is_shared && sources.len() == 1 && count(&sources[0]) == count(lanes);
            let is_scattered =
                sources.len() > 2 && 2 * sources.len() > count(lanes) && !matches!(layout, Layout::Family(_));
            if !is_reordering && !is_scattered && !tried.contains(&sources) {
                ways.extend(self.moved_from(lanes, width, &sources, Stage::Widened(false)));
                tried.push(sources);
            }
        }
        if !is_shared && self.goes_on(ways) {
            ways.extend(self.joined(lanes, width));
        }
    }

    /// A few invariants are computed as scalars, and then repeated.
    pub(super) fn repeated(&mut self, lanes: &[Lane], width: u32) -> Option<Way> {
        let mut distinct: Vec<Lane> = Vec::new();
        for &lane in lanes.iter().filter(|lane| lane.is_some()) {
            distinct.extend((!distinct.contains(&lane)).then_some(lane));
        }
        let is_few = distinct.len() * width as usize <= 8 * HALF && 2 * distinct.len() <= lanes.len();
        is_few.then(|| self.moved_from(lanes, width, &[distinct], Stage::Assembled))?
    }

    fn sorted(&self, classes: impl Iterator<Item = Id>) -> Vec<Lane> {
        let mut classes: Vec<Id> = classes.collect();
        // The sums and the differences of the same operands come in the same order.
        classes.sort_by_cached_key(|&id| (self.graph[id].reads, self.graph[id].node.args.iter().copied().min(), id));
        classes.dedup();
        // Three channels of pixels that have four keep the gap, so that no lane has to move far.
        let distance =
            |at: usize| self.graph[classes[at]].reads[0].1.wrapping_sub(self.graph[classes[at - 1]].reads[0].1);
        let has_gaps =
            classes.len() > 3 && distance(1) != distance(3) && distance(1) == distance(2) && distance(1) != 0;
        if has_gaps && classes.len().is_multiple_of(3) && (4..classes.len()).all(|at| distance(at) == distance(at - 3))
        {
            return classes.chunks(3).flat_map(|pixel| pixel.iter().copied().map(Some).chain([None])).collect();
        }
        classes.into_iter().map(Some).collect()
    }

    fn laid_out(&self, group: &[Lane], width: u32, layout: Layout) -> Vec<Lane> {
        let (members, each) = (group.iter().flatten().copied(), HALF * 8 / width as usize);
        let first = members.clone().next().expect("a group has a lane");
        match layout {
            _ if self.graph.as_constant(first).is_some() => group.into(),
            Layout::Family(_) if self.graph.as_field(first).is_some() => group.into(),
            Layout::InPlace => group.into(),
            Layout::ByHalves if self.size(group.len(), width).bytes > HALF => {
                let [low, high] = [0, 1]
                    .map(|half| self.sorted(group.chunks(each).skip(half).step_by(2).flatten().flatten().copied()));
                let lane = |at: usize| *[&low, &high][at / each % 2].get(at / (2 * each) * each + at % each)?;
                (0..2 * low.len().max(high.len()).next_multiple_of(each)).map(lane).collect()
            }
            Layout::Family(is_local) => {
                let shape = if is_local { self.local_shape(first) } else { self.graph[first].shape };
                let family = self.families.get(&shape).into_iter().flatten().copied();
                let is_small = family.clone().count() <= MAX_FAMILY_FACTOR * members.clone().count();
                self.sorted(members.chain(family.filter(|_| is_small)))
            }
            _ => self.sorted(members),
        }
    }

    /// Takes each lane from one of the tuples, from the same half of a register if it can.
    pub(super) fn moved_from(&mut self, lanes: &[Lane], width: u32, tuples: &[Vec<Lane>], stage: Stage) -> Option<Way> {
        let (mut places, mut sources) =
            (FxHashMap::<Id, SmallVec<[(usize, usize); 2]>>::default(), Vec::<Operand>::new());
        for (source, tuple) in tuples.iter().enumerate() {
            for (at, id) in tuple.iter().enumerate().filter_map(|(at, lane)| Some((at, (*lane)?))) {
                places.entry(id).or_default().push((source, at));
            }
            let (all, needed) =
                (tuple.iter().flatten(), tuple.iter().flatten().filter(|&&id| lanes.contains(&Some(id))));
            sources.push((self.staged(tuple, width, stage)?, needed.count() as f32 / all.count() as f32));
        }
        let (each, mut wanted) = (HALF * 8 / width as usize, Vec::new());
        for (at, lane) in lanes.iter().enumerate() {
            let first = lane.map(|id| {
                let distance = |place: &&(usize, usize)| (place.1 != at, place.1 / each % 2 != at / each % 2);
                let &(source, lane) = places[&id].iter().min_by_key(distance).expect("each lane has a place");
                self.byte(sources[source].0, width, lane, 0)
            });
            wanted.extend((0..width as u8 / 8).map(|byte| first.map_or(Byte::Any, |first| first.plus(byte))));
        }
        let bytes = self.size(lanes.len(), width).bytes;
        Some(Self::row(wanted.chunks(bytes).map(|register| self.arrange(register)).collect(), sources))
    }

    /// Where the shapes repeat after a few lanes, those are the fields of one wider lane.
    fn joined(&mut self, lanes: &[Lane], width: u32) -> Option<Way> {
        let shape = |lane: &Lane| lane.map(|id| self.graph[id].exact_shape);
        let repeats = |period: &usize| {
            super::trimmed(lanes).iter().enumerate().all(|(at, lane)| shape(lane) == shape(&lanes[at % period]))
        };
        let period = [1, 2, 4, 8].into_iter().find(repeats).filter(|&period| period > 1)?;
        if period as u32 * width > self.widest.max(32) {
            return None;
        }
        let join = |fields: &[Lane]| {
            let (last, mut terms) = (fields.iter().rposition(Option::is_some)?, Summands::new());
            for (at, id) in fields.iter().enumerate().filter_map(|(at, lane)| Some((at, (*lane)?))) {
                terms.push((if at == last { id } else { self.graph.wrap(id, width, false) }, 1 << (at as u32 * width)));
            }
            Some(self.graph.sum_in_order(&terms))
        };
        let wide: Vec<Lane> = lanes.chunks(period).map(join).collect();
        Some(Way::same((self.staged(&wide, period as u32 * width, Stage::Direct)?, 1.0)))
    }
}
