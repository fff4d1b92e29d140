//! Finds ways to have classes side by side in registers, working back from the results.
//!
//! A *goal* is a tuple of classes and a width: each lane is to hold the low bits of its class. It can be met by an
//! instruction on other goals of that width, from the same tuple at another width, or by moving lanes from tuples
//! that are easier to compute. So a width is only ever chosen because a user needs it or an instruction offers it.
//!
//! There are far too many ways to try them all, so the search goes in rounds. A goal first gets only its likeliest
//! ways. If it is part of the best plan of a round, then it is *opened*, and gets the others in the rounds after.

mod fields;
mod gather;
mod operations;
mod outputs;
mod scalars;
mod shuffles;
mod sums;
mod totals;
mod widths;

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};

pub use outputs::Outputs;

use super::graph::{Graph, mixed};
use super::machine::{HALF, Machine};
use super::plan::{Operand, PartId, Plan, Size, Step, Way};
use crate::facts::Interval;
use crate::fragment::{Fragment, Region};
use crate::rules::idioms::Move;
use fields::Window;
use shuffles::Byte;

/// Keeps the recursion within a small stack. Real code has a fifth of this.
const MAX_DEPTH: usize = 400;
/// Later rounds seldom find anything.
const MAX_ROUNDS: usize = 4;
/// A plan that still costs so many times what would be a gain, after each of the first rounds, is given up.
const HOPELESS: [f32; 2] = [2.5, 1.4];

/// An order of the results that costs so many times the best is not tried again.
const FAR_WORSE: f32 = 1.15;

/// No more than one lane in so many is an exception.
const ONE_IN: usize = 8;

/// `None` may hold anything.
pub type Lane = Option<Id>;

/// Which ways a goal may take. Each stage has those of the one before, so no width goes round in circles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// An instruction at the goal's width.
    Direct,
    /// From wider lanes, and if it says so, from other tuples.
    Narrowed(bool),
    /// From narrower lanes.
    Widened(bool),
    /// Only from scalars.
    Assembled,
}

type Goal = (Vec<Lane>, u32, Stage);

pub struct Selector<'a, 'g> {
    graph: &'a mut Graph<'g>,
    machine: &'a Machine<'a>,
    fragment: &'a Fragment,
    plan: Plan,
    windows: Vec<Window>,
    /// The widest lanes of the old code.
    widest: u32,
    /// How often each class is used, and the classes of each shape and of each local shape.
    uses: Vec<u32>,
    families: FxHashMap<u64, Vec<Id>>,
    /// A hash that is equal for classes that do exactly the same to shared classes of one height.
    local_shapes: FxHashMap<Id, u64>,
    /// Whether the sums of a butterfly are computed apart from its differences. That saves a multiplication by signs,
    /// but needs enough butterflies to fill the registers.
    keeps_signs_apart: bool,
    has_butterflies: bool,
    goals: FxHashMap<Goal, Option<PartId>>,
    opened: FxHashSet<Goal>,
    /// The orders of results that an earlier round found far worse than another.
    dismissed: FxHashSet<Vec<Lane>>,
    /// Whether the goal that is being met was opened. The results and stores always are.
    is_open: bool,
    scalars: FxHashMap<Id, Option<PartId>>,
    arranged: FxHashMap<Vec<Byte>, PartId>,
    /// The lanes of all goals so far.
    pub work: usize,
    budget: usize,
    depth: usize,
}

impl<'a, 'g> Selector<'a, 'g> {
    pub fn new(
        graph: &'a mut Graph<'g>,
        machine: &'a Machine<'a>,
        (fragment, region): (&'a Fragment, &Region),
        roots: &[Id],
        budget: usize,
    ) -> Selector<'a, 'g> {
        let ((classes, uses), mut families) = (graph.reachable(roots), FxHashMap::<u64, Vec<Id>>::default());
        let mut local_shapes = FxHashMap::default();
        for id in classes {
            let node = &graph[id].node;
            let of_operand = |&arg: &Id| match graph.as_constant(arg) {
                Some(_) if node.summands().is_some() => None,
                _ if uses[usize::from(graph.find(arg))] > 1 && !graph[arg].is_invariant => {
                    Some(mixed((graph[arg].height, graph[arg].node.head())))
                }
                _ => local_shapes.get(&graph.find(arg)).copied(),
            };
            let factors = node.summands().into_iter().flatten().map(|term| term.1).chain(std::iter::repeat(1));
            let operands = factors.zip(&node.args).filter_map(|(by, arg)| Some((by, of_operand(arg)?)));
            let own = if node.args.is_empty() {
                graph[id].exact_shape
            } else {
                mixed((node.head(), operands.collect::<Vec<_>>()))
            };
            local_shapes.insert(id, own);
            families.entry(own).or_default().push(id);
            families.entry(graph[id].shape).or_default().push(id);
        }
        let computing = fragment.values.iter().filter(|value| value.inst().is_some() && !value.crosses_lanes());
        Selector {
            graph,
            machine,
            fragment,
            plan: Plan::new(region.is_loop, &region.invariants),
            windows: Window::all(fragment, region),
            widest: computing.map(|value| value.width()).fold(16, u32::max),
            uses,
            families,
            local_shapes,
            keeps_signs_apart: false,
            has_butterflies: false,
            goals: FxHashMap::default(),
            opened: FxHashSet::default(),
            dismissed: FxHashSet::default(),
            is_open: true,
            scalars: FxHashMap::default(),
            arranged: FxHashMap::default(),
            work: 0,
            budget,
            depth: 0,
        }
    }
}

impl Selector<'_, '_> {
    /// The cheapest plan that is found, its part that stands for all, and its cost. It is of use below `wanted`.
    pub fn search(&mut self, outputs: &Outputs, region: &Region, wanted: f32) -> Option<(Plan, PartId, f32)> {
        let mut best = self.round(outputs, region, None)?;
        if self.has_butterflies {
            let first = (std::mem::take(&mut self.opened), std::mem::take(&mut self.dismissed));
            self.keeps_signs_apart = true;
            match self.round(outputs, region, Some(best.2)) {
                Some(better) => best = better,
                None => ((self.opened, self.dismissed), self.keeps_signs_apart) = (first, false),
            }
        }
        let mut opened = 0;
        for round in 0..MAX_ROUNDS {
            let is_hopeless = HOPELESS.get(round).is_some_and(|factor| best.2 > factor * wanted);
            if is_hopeless || self.opened.len() == opened || self.work > self.budget / 2 {
                break;
            }
            opened = self.opened.len();
            let Some(better) = self.round(outputs, region, Some(best.2)) else { break };
            best = better;
        }
        Some(best)
    }

    /// Makes a plan anew, and opens its wasteful goals. `None` unless it costs less than `limit`.
    fn round(&mut self, outputs: &Outputs, region: &Region, limit: Option<f32>) -> Option<(Plan, PartId, f32)> {
        let all = self.select(outputs, region);
        let mut plan = std::mem::replace(&mut self.plan, Plan::new(region.is_loop, &region.invariants));
        let cost = all.map_or(f32::MAX, |all| {
            plan.settle(all);
            self.fill_gaps(&mut plan);
            plan.improve(all)
        });
        let has_gained = limit.is_none_or(|limit| cost < limit);
        let is_wasteful = |part: PartId| plan.is_used(part) && plan.is_wasteful(&plan.parts[part].ways[0]);
        self.opened.extend(self.goals.drain().filter(|goal| goal.1.is_some_and(is_wasteful)).map(|goal| goal.0));
        self.scalars.clear();
        self.arranged.clear();
        Some((plan, all.filter(|_| has_gained)?, cost))
    }

    /// Lets each goal with gaps that the plan does not use be met by a goal that it does use, and that fills the gaps.
    fn fill_gaps(&self, plan: &mut Plan) {
        let whole = self.goals.iter().filter(|goal| goal.0.2 == Stage::Widened(true));
        let mut goals: Vec<(PartId, &Goal)> = whole.filter_map(|(goal, &part)| Some((part?, goal))).collect();
        goals.sort_unstable_by_key(|goal| (goal.0, &goal.1.0, goal.1.1));
        let (used, unused): (Vec<_>, Vec<_>) = goals.into_iter().partition(|goal| plan.is_used(goal.0));
        for (part, (lanes, width, _)) in unused.into_iter().filter(|goal| goal.1.0.contains(&None)) {
            let fills = |(_, (own, own_width, _)): &&(PartId, &Goal)| {
                (own.len(), own_width) == (lanes.len(), width)
                    && lanes.iter().zip(own).all(|(lane, own)| lane.is_none() || lane == own)
            };
            if let Some(&(full, _)) = used.iter().find(fills) {
                plan.make_same(part, full);
            }
        }
    }

    fn goal(&mut self, lanes: &[Lane], width: u32) -> Option<PartId> {
        self.staged(lanes, width, Stage::Widened(true))
    }

    /// The goal, and the share of it that one user of each lane bears.
    fn operand(&mut self, lanes: &[Lane], width: u32) -> Option<Operand> {
        let mut classes: Vec<Id> = lanes.iter().flatten().map(|&id| self.graph.find(id)).collect();
        classes.sort_unstable();
        let uses = |id: Id| self.uses.get(usize::from(id)).map_or(1, |&uses| uses.max(1)) as f32;
        let shares = classes.chunk_by(Id::eq).map(|same| (same.len() as f32 / uses(same[0])).min(1.0));
        let (count, sum) = shares.fold((0.0f32, 0.0), |(count, sum), share| (count + 1.0, sum + share));
        Some((self.goal(lanes, width)?, sum / count.max(1.0)))
    }

    fn staged(&mut self, lanes: &[Lane], width: u32, stage: Stage) -> Option<PartId> {
        let size = self.size(lanes.len(), width);
        let mut lanes: Vec<Lane> = lanes.iter().map(|lane| lane.map(|id| self.graph.find(id))).collect();
        lanes.resize(size.registers * size.bytes * 8 / width as usize, None);
        if let Some(numbers) = self.as_constants(&lanes) {
            return Some(self.constant(&numbers, width, size));
        }
        let first = *lanes.iter().flatten().next()?;
        if lanes.iter().flatten().all(|&id| id == first) {
            return self.splat(first, width, size);
        }
        let key = (lanes, width, stage);
        if let Some(&known) = self.goals.get(&key) {
            return known;
        }
        self.work += key.0.len();
        if self.work > 2 * self.budget || self.depth == MAX_DEPTH {
            return None;
        }
        // Until it is met, a goal cannot serve itself.
        self.goals.insert(key.clone(), None);
        self.depth += 1;
        let outer = std::mem::replace(&mut self.is_open, self.opened.contains(&key));
        let ways = self.ways(&key.0, width, stage);
        self.is_open = outer;
        self.depth -= 1;
        let part = self.plan.choice(size, ways);
        self.goals.insert(key, part);
        part
    }

    fn ways(&mut self, lanes: &[Lane], width: u32, stage: Stage) -> Vec<Way> {
        let are_fields = lanes.iter().flatten().all(|&id| self.graph.as_field(id).is_some());
        let is_invariant = lanes.iter().flatten().all(|&id| self.graph[id].is_invariant);
        let mut ways = Vec::new();
        match stage {
            Stage::Direct if are_fields => ways.extend(self.read_fields(lanes, width)),
            Stage::Direct => ways = self.operations(lanes, width),
            Stage::Narrowed(gathers) => {
                let is_shared = gathers && self.is_shared_mix(lanes);
                self.has_butterflies |= is_shared;
                let gathers_first = is_shared || (gathers && !are_fields && self.is_mix(lanes));
                if gathers_first {
                    self.gather(lanes, width, is_shared, &mut ways);
                }
                if ways.is_empty() || (!is_shared && self.goes_on(&ways)) {
                    ways.extend(self.staged(lanes, width, Stage::Direct).map(|part| Way::same((part, 1.0))));
                }
                let may_gain = !are_fields && !is_shared && width < self.widest && self.goes_on(&ways);
                if width < 64 && (may_gain || (ways.is_empty() && !are_fields)) {
                    ways.extend(self.narrowed(lanes, width, gathers));
                }
                if gathers && !gathers_first {
                    self.gather(lanes, width, false, &mut ways);
                }
            }
            Stage::Assembled => ways.extend(self.assembled(lanes, width)),
            Stage::Widened(_) if is_invariant && let Some(way) = self.repeated(lanes, width) => ways.push(way),
            Stage::Widened(gathers) => {
                ways.extend(self.staged(lanes, width, Stage::Narrowed(gathers)).map(|part| Way::same((part, 1.0))));
                if width > 8 {
                    ways.extend(self.widened(lanes, width, gathers));
                }
                if self.goes_on(&ways) || lanes.iter().flatten().any(|&id| self.graph.as_constant(id).is_some()) {
                    ways.extend(self.assembled(lanes, width));
                }
            }
        }
        ways
    }

    /// Whether to look for less likely ways than these.
    fn goes_on(&self, ways: &[Way]) -> bool {
        let best = ways.iter().min_by(|a, b| self.plan.flow(a).total_cmp(&self.plan.flow(b)));
        best.is_none_or(|best| self.is_open && self.work < self.budget && self.plan.is_wasteful(best))
    }

    /// The part that can be made in any of these ways, each of which computes these lanes.
    fn best_order(&mut self, size: Size, ways: Vec<(Vec<Lane>, Way)>) -> Option<PartId> {
        let least = ways.iter().map(|way| self.plan.flow(&way.1)).reduce(f32::min)?;
        let (orders, ways): (Vec<_>, Vec<_>) = ways.into_iter().unzip();
        let far_worse = orders.into_iter().zip(&ways).filter(|(_, way)| self.plan.flow(way) > FAR_WORSE * least);
        self.dismissed.extend(far_worse.map(|(order, _)| order));
        self.plan.choice(size, ways)
    }

    fn local_shape(&self, id: Id) -> u64 {
        self.local_shapes.get(&id).copied().unwrap_or(self.graph[id].exact_shape)
    }

    /// Whether the lanes have several shapes, or take turns in reading several windows.
    fn is_mix(&self, lanes: &[Lane]) -> bool {
        let own = |&id: &Id| match self.graph[id].node.summands().as_deref() {
            _ if self.keeps_signs_apart
                && let Some(&local) = self.local_shapes.get(&id) =>
            {
                local
            }
            Some(&[(only, _)]) => self.graph[only].shape,
            _ => self.graph[id].shape,
        };
        let (classes, last) = (lanes.iter().flatten(), lanes.iter().flatten().next_back());
        let Some(&last) = last else { return false };
        let window = |id: &Id| self.graph[*id].reads[0].0;
        let odd = classes.clone().filter(|id| own(id) != own(&last));
        // A value that is carried over from the round before makes the first few lanes differ, but only far down.
        let is_alike = |id: &Id| self.graph[*id].node.head() == self.graph[last].node.head();
        let few_differ = odd.clone().count() * ONE_IN <= classes.clone().count() && odd.clone().all(is_alike);
        let changes = classes.clone().zip(classes.clone().skip(1)).filter(|(a, b)| window(a) != window(b)).count();
        let are_planes = self.graph[last].height > 3 && changes + 1 == classes.count() && lanes.len() > ONE_IN;
        !few_differ || are_planes
    }

    /// Whether other goals need these lanes too, and they are a mix or repeat, as the operands of a butterfly do. To
    /// compute them as they stand would do work twice, and lead to new mixes at each step.
    fn is_shared_mix(&self, lanes: &[Lane]) -> bool {
        let mut classes: Vec<Id> = lanes.iter().flatten().copied().filter(|&id| self.graph[id].height > 1).collect();
        let is_shared = |&id: &Id| self.uses.get(usize::from(id)).is_some_and(|&uses| uses > 1);
        classes.sort_unstable();
        classes.iter().all(is_shared)
            && classes
                .windows(2)
                .any(|two| two[0] == two[1] || self.graph[two[0]].exact_shape != self.graph[two[1]].exact_shape)
    }

    /// The registers that so many lanes take.
    fn size(&self, lanes: usize, width: u32) -> Size {
        let all = lanes * width as usize / 8;
        let bytes = if all <= HALF { HALF } else { self.machine.register };
        Size { registers: all.div_ceil(bytes).max(1), bytes }
    }

    /// How many of those hold anything.
    fn live_registers(&self, lanes: &[Lane], width: u32) -> f32 {
        let each = self.size(lanes.len(), width).bytes * 8 / width as usize;
        lanes.chunks(each).filter(|register| register.iter().any(Option::is_some)).count() as f32
    }

    fn range(&self, lanes: &[Lane]) -> Interval {
        lanes.iter().flatten().map(|&id| self.graph[id].range).reduce(Interval::hull).unwrap_or(Interval::exactly(0))
    }

    /// A lane that may hold anything repeats the one a half before it, or else the first.
    fn as_constants(&self, lanes: &[Lane]) -> Option<Vec<i128>> {
        let first = lanes.iter().flatten().next().map_or(Some(0), |&id| self.graph.as_constant(id))?;
        lanes.iter().map(|lane| lane.map_or(Some(first), |id| self.graph.as_constant(id))).collect()
    }

    /// The numbers repeat until they fill the registers.
    fn constant(&mut self, numbers: &[i128], width: u32, size: Size) -> PartId {
        let bytes = numbers.iter().cycle().flat_map(|number| number.to_le_bytes().into_iter().take(width as usize / 8));
        let bytes: Vec<u8> = bytes.take((size.registers * size.bytes).max(8)).collect();
        let is_free = size == Size::SCALAR || bytes.iter().all(|&byte| byte == 0);
        let cost = if is_free { 0.0 } else { self.machine.cost(Move::Load) };
        self.plan.part(size, Way::new(Step::Constant(bytes), cost, []))
    }

    /// One register of a part. Whoever takes it must also pay for the whole part.
    fn register(&mut self, part: PartId, index: usize) -> PartId {
        let size = Size::one(self.plan.parts[part].size.bytes);
        self.plan.part(size, Way::new(Step::Register(index), 0.0, [(part, 0.0)]))
    }

    /// The way that puts these registers in a row, and pays for the parts that they come from.
    fn row(registers: Vec<PartId>, sources: impl IntoIterator<Item = Operand>) -> Way {
        Way::new(Step::Row, 0.0, registers.into_iter().map(|register| (register, 1.0)).chain(sources))
    }
}

/// The lanes without those at the end that may hold anything.
fn trimmed(lanes: &[Lane]) -> &[Lane] {
    &lanes[..lanes.iter().rposition(Option::is_some).map_or(0, |last| last + 1)]
}
