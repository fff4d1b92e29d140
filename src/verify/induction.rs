//! Proves functions with loops by induction.
//!
//! The two functions are cut at their loop headers, which are paired in the order of the text. Each value that the
//! target carries into a header gets a [`Relation`] to one that the source carries. If, from the entry and from each
//! header, both sides have the same events up to the same next header, and the relations hold again there, then they
//! run in step for ever. The relations are guessed: the strongest that might hold first, and a weaker one for each
//! that fails. The guessing is not trusted, as the last check covers whatever was guessed.

use super::flow::Flow;
use super::graph::{Graph, MayBe};
use super::pair::{Claim, Goal, Pair};
use super::walk::Walk;
use super::{Result, allowed, instruction, unmodelled};
use crate::fragment::{Promise, ValueId};
use crate::llvm::Val;
use crate::smt::{Refinement, Side, UndefModel};
use crate::term::{Type, Word, mask};

/// A loop with a few phis needs some ten guesses.
const MAX_GUESSES: usize = 200;

/// The source's value is poison, or the target's is that value cut or extended to its own width.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Relation {
    /// The index of the source's value.
    partner: usize,
    signed: bool,
    /// The source's value fits in so many bits, as a signed or an unsigned number.
    bits: u32,
}

impl Relation {
    /// From the strongest to the weakest.
    fn candidates(partner: usize, old: Val, new: Val) -> Vec<Relation> {
        let relation = |(signed, bits)| Relation { partner, signed, bits };
        let (Some(from), Some(to)) = (old.ty().width(), new.ty().width()) else {
            return Vec::from_iter((old.ty() == new.ty()).then_some(relation((false, u32::MAX))));
        };
        let narrow = from.min(to);
        let mut forms = vec![(false, narrow - 1), (false, narrow)];
        forms.extend((from != to).then_some((true, narrow)));
        forms.extend((from > to).then_some((false, from)));
        forms.retain(|&(_, bits)| bits > 0 && old.ty().lanes() == new.ty().lanes() && (old.is_phi() || bits >= narrow));
        forms.into_iter().map(relation).collect()
    }

    /// Any two values of these types that are so related. Where the source's is poison, the target's may be
    /// anything, and poison is the worst case.
    fn assume(self, graph: &mut Graph, [old, new]: [Type; 2], may_be: MayBe) -> [ValueId; 2] {
        let core = graph.input(if self.bits < old.width() { old.with_width(self.bits) } else { old }, may_be);
        let source = graph.resize(core, old.width(), self.signed);
        [source, graph.resize(if new.width() <= old.width() { core } else { source }, new.width(), self.signed)]
    }

    /// Two values of which the second refines the first just if `old` and `new` are so related. Each is read once.
    fn conclude(self, graph: &mut Graph, [old, new]: [ValueId; 2]) -> [ValueId; 2] {
        let (from, to) = (graph[old].width(), graph[new].width());
        if self.bits >= from {
            return [graph.resize(old, to, self.signed), new];
        }
        let unsigned = Promise::Range { low: Word::ZERO, high: mask(self.bits) };
        let core = if self.signed { new } else { graph.restricted(new, unsigned) };
        [old, graph.resize(core, from, self.signed)]
    }
}

/// One value that the target carries into a header.
struct Carried {
    value: Val,
    /// The relations that have not failed yet. The first whose partner is still free is the guess.
    candidates: Vec<Relation>,
    may_be_undef: bool,
}

/// A header of each function, with the values that cannot be computed again there.
struct Loop {
    source: Vec<Val>,
    target: Vec<Carried>,
}

impl Loop {
    fn new(flows: &[Flow; 2], number: usize) -> Loop {
        let [source, target] = flows.each_ref().map(|flow| {
            let mut values = flow.available_at(flow.headers[number]);
            values.retain(|&it| !instruction::is_function(it) && !it.is_pair() && it.users().next().is_some());
            values
        });
        let carried = |(at, &value): (usize, &Val)| {
            let mut partners: Vec<usize> = (0..source.len()).collect();
            partners.retain(|&partner| source[partner].is_phi() == value.is_phi());
            let has_other_name = |partner: usize| value.name().is_empty() || source[partner].name() != value.name();
            partners.sort_by_key(|&partner| (has_other_name(partner), partner.abs_diff(at)));
            let candidates =
                partners.into_iter().flat_map(|partner| Relation::candidates(partner, source[partner], value));
            Carried { value, candidates: candidates.collect(), may_be_undef: false }
        };
        Loop { target: target.iter().enumerate().map(carried).collect(), source }
    }

    /// For each value of the target. No two have the same partner.
    fn guess(&self) -> Vec<Option<Relation>> {
        let mut guess: Vec<Option<Relation>> = Vec::new();
        for carried in &self.target {
            let is_free = |relation: &Relation| guess.iter().flatten().all(|other| other.partner != relation.partner);
            guess.push(carried.candidates.iter().copied().find(is_free));
        }
        guess
    }

    /// The values of both sides at the header, as unknowns for which the guess holds.
    fn assume(&self, pair: &mut Pair) -> Result<[Vec<(Val, ValueId)>; 2]> {
        let (mut source, mut target) = (vec![None; self.source.len()], Vec::new());
        for (carried, relation) in self.target.iter().zip(self.guess()) {
            let (ty, may_be) =
                (pair.type_of(carried.value)?, if carried.may_be_undef { MayBe::PoisonOrUndef } else { MayBe::Poison });
            let Some(relation) = relation else {
                target.push((carried.value, pair.graph.input(ty, may_be)));
                continue;
            };
            let types = [pair.type_of(self.source[relation.partner])?, ty];
            let [old, new] = relation.assume(&mut pair.graph, types, may_be);
            source[relation.partner] = Some(old);
            target.push((carried.value, new));
        }
        // Of a value without a relation, the source is given one number that it could have.
        let known = |(&value, id): (&Val, Option<ValueId>)| {
            let ty = pair.type_of(value)?;
            Ok((value, id.unwrap_or_else(|| pair.graph.input(ty, MayBe::Nothing))))
        };
        Ok([self.source.iter().zip(source).map(known).collect::<Result<_>>()?, target])
    }
}

/// Runs both sides from the header of loop `start`, or from the entry, and claims the guess wherever they arrive.
/// `None` if a value turned out to be possibly undef, which is now noted in `loops`.
fn segment(flows: &[Flow; 2], goal: Goal, loops: &mut [Loop], start: Option<usize>) -> Result<Option<Pair>> {
    let mut pair = Pair::new(flows, goal)?;
    let carried = start.map(|number| loops[number].assume(&mut pair)).transpose()?.unwrap_or_default();
    let mut arrivals = Vec::new();
    for (flow, carried) in flows.iter().zip(&carried) {
        let block = start.map_or(flow.blocks[0], |number| flow.headers[number]);
        arrivals.push(Walk::new(&mut pair, flow).segment(block, carried)?);
    }
    for (number, next) in loops.iter_mut().enumerate() {
        let (Some(source), Some(target)) = (&arrivals[0][number], &arrivals[1][number]) else { continue };
        let value = |side: usize, value: Val| {
            let id = flows[side].slot(value).and_then(|slot| [source, target][side].values[slot]);
            id.map_or_else(|| unmodelled(format!("`{}`", value.print())), Ok)
        };
        for (index, relation) in next.guess().into_iter().enumerate() {
            let (new, carried) = (value(1, next.target[index].value)?, &mut next.target[index]);
            if pair.graph.varies(new) && !std::mem::replace(&mut carried.may_be_undef, true) {
                return Ok(None);
            } else if let Some(relation) = relation {
                let values = relation.conclude(&mut pair.graph, [value(0, next.source[relation.partner])?, new]);
                pair.claim_if(source.reach, Claim::Related(number, index), values);
            }
        }
    }
    Ok(Some(pair))
}

/// An endless loop that must make progress is undefined, so the target may promise that only if the source does.
fn check_progress(flows: &[Flow; 2]) -> Result<()> {
    let has = |owner: Val, name: &str| owner.properties().iter().any(|property| property.name() == name);
    let promises =
        |side: usize| flows[side].back_edges().map(|(from, _)| has(from.terminator(), allowed::LOOP_MUST_PROGRESS));
    let target_promises = flows[1].instructions().any(|it| has(it, allowed::LOOP_MUST_PROGRESS));
    if target_promises && !has(flows[0].function.0, "mustprogress") && !promises(0).all(|promised| promised) {
        return unmodelled(format!("`{}` where a loop of the source lacks it", allowed::LOOP_MUST_PROGRESS));
    }
    Ok(())
}

/// Weakens the guess until it is an invariant. Returns each segment with the claims that it is.
fn find_invariant(flows: &[Flow; 2], goal: Goal, loops: &mut [Loop]) -> Result<Vec<Pair>> {
    'guesses: for _ in 0..MAX_GUESSES {
        let mut pairs = Vec::new();
        for start in [None].into_iter().chain((0..loops.len()).map(Some)) {
            let Some(mut pair) = segment(flows, goal, loops, start)? else { continue 'guesses };
            // The target's undefined behaviour would not tell which relation to weaken, so it waits for the last check.
            let results = pair.runs[1].side.results.clone();
            let whole = std::mem::replace(&mut pair.runs[1].side, Side { results, ..Side::default() });
            match pair.check(UndefModel::Partial) {
                Refinement::Holds(_) => pair.runs[1].side = whole,
                Refinement::Unknown(reason) => return Err(reason.into()),
                Refinement::Fails(found) => {
                    let Some(Claim::Related(number, index)) = found.wrong_result.map(|at| pair.claims[at]) else {
                        break 'guesses;
                    };
                    let failed = loops[number].guess()[index];
                    loops[number].target[index].candidates.retain(|&relation| Some(relation) != failed);
                    continue 'guesses;
                }
            }
            pairs.push(pair);
        }
        return Ok(pairs);
    }
    Err(NO_INVARIANT.into())
}

const NO_INVARIANT: &str = "no relation between the phis of the two sides was found that proves the loops alike";

/// An error says why there is no proof; the target may still refine the source.
pub fn prove(flows: &[Flow; 2], goal: Goal) -> Result<()> {
    if flows[0].headers.len() != flows[1].headers.len() {
        return Err("the two sides have different numbers of loops".into());
    }
    check_progress(flows)?;
    let mut loops: Vec<Loop> = (0..flows[0].headers.len()).map(|number| Loop::new(flows, number)).collect();
    for mut pair in find_invariant(flows, goal, &mut loops)? {
        pair.finish()?;
        // A carried value can be undef in only some of its bits, even if no argument is.
        match pair.check(UndefModel::Partial) {
            Refinement::Holds(_) => {}
            Refinement::Fails(found) => return Err(pair.doubt(&found).unwrap_or(NO_INVARIANT.into())),
            Refinement::Unknown(reason) => return Err(reason.into()),
        }
    }
    Ok(())
}
