//! Builds the new code of a region beside the old. Trusted.

use smallvec::SmallVec;

use super::Staged;
use super::lift::{Site, Use};
use super::placement::means_what_was_proved;
use super::region::Anchors;
use super::splice::editor;
use super::sums::Sum;
use crate::fragment::{Def, Lane, ValueId};
use crate::llvm::{Analyses, Editor, Val};
use crate::smt::Proved;
use crate::term::{Flags, Op, Type, Word};

impl Staged {
    /// `None` if some of the new code cannot stand where it is needed.
    pub fn of_region(analyses: &Analyses, proved: &Proved, site: &Site) -> Option<Staged> {
        assert!(*proved.fragment() == **site.fragment(), "a proof applies only to a site with an equal fragment");
        let (fragment, rewrite, anchors) = (proved.fragment(), proved.rewrite(), site.anchors.as_deref()?);
        let (new, places) = (rewrite.region.as_deref()?, places(analyses, proved, site, anchors)?);
        if !rewrite.values.iter().all(|value| means_what_was_proved(value, site.anchor())) {
            return None;
        }
        let mut builder = Builder { editor: editor(), origin: site.anchor(), staged: Staged::default() };
        let (like, end) = (builder.origin.ty(), anchors.order[anchors.order.len() - 1]);
        let mut built: Vec<Option<Val>> = Vec::new();
        for (index, &place) in places.iter().enumerate() {
            let (id, Some(place)) = (ValueId::new(index), place) else {
                built.push(None);
                continue;
            };
            let args: SmallVec<[Val; 3]> =
                rewrite.reads(fragment, id).iter().filter_map(|it| built[it.index()]).collect();
            let (value, editor, origin) = (rewrite.get(fragment, id), &builder.editor, builder.origin);
            built.push(Some(match &value.def {
                Def::Constant(lanes) => like.of(value.ty).constant(lanes),
                Def::Inst(inst) => {
                    builder.add([editor.instruction(inst.op, Flags::NONE, like.of(value.ty), &args, place, origin)])
                }
                Def::Input { .. } if let Some(call) = new.call(id) => {
                    builder.add(editor.intrinsic(&call.name, like.of(value.ty), &args, place, origin))
                }
                Def::Input { .. } if let Some(load) = new.memory.load(id) => {
                    let window = anchors.loaded[load.window as usize];
                    let distance = i64::from(load.offset) - i64::from(window.offset);
                    // Frozen as one wide lane, a poison byte would spoil its neighbours.
                    let bytes = Type::scalar(8).with_lanes(value.ty.bytes() as usize);
                    let ty = if value.width() == 8 { value.ty } else { bytes };
                    let [address, loaded] = editor.load(like.of(ty), distance, place, window.access);
                    let frozen = builder.add([address, loaded, editor.freeze(loaded, place, window.access)]);
                    if ty == value.ty { frozen } else { builder.instruction(Op::Repack, value.ty, &[frozen], place) }
                }
                Def::Input { may_be_undef: false, may_be_poison: false } => site.values[index],
                Def::Input { .. } => builder.add([editor.freeze(site.values[index], place, origin)]),
            }));
        }
        let built = |id: ValueId| built[id.index()].expect("what is needed is placed");
        for (root, (&used, &result)) in site.uses.iter().zip(&rewrite.results).enumerate() {
            let Use::Replaces(old) = used else { unreachable!("a region has no phis or branches") };
            let successor = match anchors.sums.get(root) {
                Some(sum) => {
                    let (op, last) = (rewrite.joins_by(fragment, sum.op, result), rewrite.get(fragment, result));
                    let op = op.expect("a proved rewrite fits");
                    let round = built(last.operands()[0]);
                    let rounds =
                        if sum.accumulators.is_empty() { round } else { builder.accumulate(sum, op, round, end) };
                    builder.total(sum, op, rounds, last.op().expect("an instruction"))
                }
                None => built(result),
            };
            builder.staged.replaced.push((old, successor));
        }
        let mut stores = new.memory.stores.clone();
        stores.sort_by_key(|store| (store.window, store.offset));
        for store in stores {
            let window = anchors.stored[store.window as usize];
            let distance = i64::from(store.offset) - i64::from(window.offset);
            builder.add(builder.editor.store(built(store.value), distance, end, window.access));
        }
        let conditional = anchors.separation.clone().map(|separation| ([anchors.order[0], end], separation));
        Some(Staged { removed: anchors.stores.clone(), conditional, ..builder.staged })
    }
}

/// For each value that the new code needs, the instruction before which it stands: as late as can be, or before all the
/// loops in whose rounds it stays the same. A region holds nothing that is undefined where the old code did not run.
fn places(analyses: &Analyses, proved: &Proved, site: &Site, anchors: &Anchors) -> Option<Vec<Option<Val>>> {
    let (fragment, rewrite) = (proved.fragment(), proved.rewrite());
    let (new, count) = (rewrite.region.as_deref()?, fragment.values.len() + rewrite.values.len());
    let mut latest: Vec<Option<usize>> = vec![None; count];
    let need = |latest: &mut [Option<usize>], id: ValueId, at: usize| {
        latest[id.index()] = Some(latest[id.index()].map_or(at, |earlier| earlier.min(at)));
    };
    for (root, (&result, &at)) in rewrite.results.iter().zip(&anchors.needs).enumerate() {
        need(&mut latest, if root < anchors.sums.len() { rewrite.reads(fragment, result)[0] } else { result }, at);
    }
    new.memory.stores.iter().for_each(|store| need(&mut latest, store.value, anchors.order.len() - 1));
    for index in (0..count).rev() {
        if let Some(at) = latest[index] {
            rewrite.reads(fragment, ValueId::new(index)).iter().for_each(|&operand| need(&mut latest, operand, at));
        }
    }
    let mut places: Vec<Option<Val>> = vec![None; count];
    for (index, at) in latest.into_iter().enumerate().filter_map(|(index, at)| Some((index, at?))) {
        let (id, place) = (ValueId::new(index), anchors.order[at]);
        let load = new.memory.load(id).map(|load| anchors.loaded[load.window as usize].access.pointer());
        let old = site.values.get(index).copied().or(load);
        let is_at_hand = |place: Val| old.is_none_or(|old| analyses.dominates(old, place));
        let is_invariant = |&level: &usize| {
            let outside = &anchors.before_loops[..=level];
            let is_outside = |operand: &ValueId| places[operand.index()].is_some_and(|it| outside.contains(&it));
            load.is_none() && is_at_hand(outside[level]) && rewrite.reads(fragment, id).iter().all(is_outside)
        };
        places[index] = match (0..anchors.before_loops.len()).find(is_invariant) {
            Some(level) => Some(anchors.before_loops[level]),
            None if is_at_hand(place) => Some(place),
            None => return None,
        };
    }
    Some(places)
}

struct Builder {
    editor: Editor,
    origin: Val,
    staged: Staged,
}

impl Builder {
    /// Returns the last.
    fn add(&mut self, made: impl IntoIterator<Item = Val>) -> Val {
        self.staged.added.extend(made);
        self.staged.added[self.staged.added.len() - 1]
    }

    fn instruction(&mut self, op: Op, ty: Type, args: &[Val], before: Val) -> Val {
        self.add([self.editor.instruction(op, Flags::NONE, self.origin.ty().of(ty), args, before, self.origin)])
    }

    /// Joins `round` to a new phi by `op`, and returns the result.
    fn accumulate(&mut self, sum: &Sum, op: Op, round: Val, end: Val) -> Val {
        let (old, ty) = (sum.accumulators[0].phi, type_of(round));
        let empty = round.ty().constant(&[Lane::Int(op.empty_sum(ty.width()).expect("a sum's operator"))]);
        let phi = self.add([self.editor.phi(round.ty(), old)]);
        let next = self.instruction(op, ty, &[phi, round], end);
        self.editor.connect(phi, old, |from| if Some(from) == end.block() { next } else { empty });
        next
    }

    /// Joins the lanes of `rounds` by `op` until they are as many as those of the old total. Then applies the instruction
    /// that was left out, and joins what the sum started with.
    fn total(&mut self, sum: &Sum, op: Op, mut rounds: Val, left_out: Op) -> Val {
        let (ty, place) = (type_of(sum.total), sum.place());
        while ty.lanes.is_vector() && type_of(rounds).lane_count() > ty.lane_count() {
            let count = type_of(rounds).lane_count() / 2;
            let half = type_of(rounds).with_lanes(count);
            let halves = [0, count].map(|first| {
                let lanes: Vec<Lane> = (first..first + count).map(|lane| Lane::Int(Word::from(lane))).collect();
                let mask = rounds.ty().of(half.with_width(32)).constant(&lanes);
                self.instruction(Op::ShuffleVector, half, &[rounds, rounds, mask], place)
            });
            rounds = self.instruction(op, half, &halves, place);
        }
        if !ty.lanes.is_vector() && op != Op::Add {
            let reduce = Op::EVERY.iter().find(|it| it.reduces() == Some(op)).expect("each sum has its reduction");
            rounds = self.instruction(*reduce, type_of(rounds).lane(), &[rounds], place);
        }
        let args = [rounds, rounds.ty().constant(&[Lane::Int(Word::ZERO)])];
        let mut total = self.instruction(left_out, ty, &args[..left_out.arity()], place);
        let empty = sum.op.empty_sum(ty.width());
        for mut start in sum.starts.iter().copied().filter(|start| start.number() != empty) {
            if start.ty() != total.ty() {
                start = self.instruction(Op::ReduceAdd, ty, &[start], place);
            }
            total = self.instruction(sum.op, ty, &[total, start], place);
        }
        total
    }
}

fn type_of(value: Val) -> Type {
    value.ty().lifted().expect("a type that regions hold")
}
