//! Turns the instructions around some roots into a fragment. Trusted.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::guards::{Guard, Guards};
use crate::fragment::{Condition, Fragment, MAX_VALUES, Root, Value, ValueId};
use crate::llvm::Analyses;
use crate::llvm::Decoded;
use crate::llvm::Val;
use crate::optimize::Effort;
use crate::term::Op;

/// The instructions of a fragment, beside those of its conditions. Real folds span fewer than half as many.
pub const MAX_INSTRUCTIONS: usize = 32;
/// How far to look below a value that stays alive anyway. Further down, its facts say enough.
const MAX_DEPTH_BELOW_KEPT: u32 = 3;
/// A value with more users seldom has them all in one fragment.
const MAX_USERS_INSIDE: usize = 2;
/// Each further condition or spare cast makes fewer fragments alike.
const MAX_CONDITIONS: usize = 3;
const MAX_SPARE: usize = 2;
/// How many users of a value, or edges of a phi, are looked at for a cast.
const MAX_SEEN: usize = 8;

/// A fragment, and the IR that it stands for.
pub struct Lifted {
    pub fragment: Fragment,
    /// `None` for the copy of an instruction, which stands nowhere yet.
    pub values: Vec<Option<Val>>,
}

/// A `freeze` is no function, so it is an input unless it does nothing.
pub fn member(value: Val) -> Option<Decoded> {
    value.decode().filter(|decoded| decoded.op != Op::Freeze || decoded.args[0].is_well_defined())
}

/// Whether it is a cast, a phi of one, or what is left of one.
pub fn is_about_casts(analyses: &Analyses, value: Val) -> bool {
    let counts = |value: Val| value.is_cast() || analyses.touched.contains(&value);
    counts(value) || value.incoming().take(MAX_SEEN).any(|(edge, _)| counts(edge))
}

pub struct Lifter<'a> {
    pub analyses: &'a Analyses,
    effort: Effort,
    guards: Guards,
}

impl<'a> Lifter<'a> {
    pub fn new(analyses: &'a Analyses, effort: Effort) -> Lifter<'a> {
        Lifter { analyses, effort, guards: Guards::new(analyses) }
    }

    /// The fragment of `roots`, if it has to do with a cast. Instructions that did not fit go to `cut`.
    pub fn lift(&self, roots: &[Val], cut: &mut Vec<Val>) -> Option<Lifted> {
        // Code that several roots share may rest on the facts of none of them.
        let mut growth = Growth::new(self.analyses, roots, (roots.len() == 1).then_some(roots[0]));
        growth.grow(None, cut);
        let guards = self.guards(&growth);
        // A cast that only feeds code that stays alive is behind one rewrite in sixty, and many more searches.
        let counted = if self.effort == Effort::Fast { &growth.near } else { &growth.seen };
        let mentions = guards.iter().flat_map(|guard| &guard.mentions);
        if !counted.iter().chain(mentions).any(|&value| is_about_casts(self.analyses, value)) {
            return None;
        }
        let spare = growth.spare();
        // A lone cast of an unknown is as simple as can be.
        if growth.members.len() == 1
            && roots[0].is_cast()
            && growth.seen.len() == 2
            && spare.is_empty()
            && guards.is_empty()
        {
            return None;
        }
        growth.members.extend(spare.iter().filter_map(|&value| Some((value, member(value)?))));
        growth.take_in(&guards, None);
        let values: Vec<ValueId> = roots.iter().map(|&root| growth.number(root)).collect();
        let conditions = growth.conditions(&guards);
        spare.into_iter().for_each(|value| _ = growth.number(value));
        growth.mark_kept(|value| !roots.contains(&value));
        growth.finish(values, conditions)
    }

    /// The fragment of a copy of `chain` that stands before the terminator `end` and starts from `value`.
    ///
    /// The chain is a phi and then instructions, each computed from the one before and from constants.
    /// Around a loop, `value` can depend on the chain's last result, which is then an input of its own.
    pub fn lift_edge(&self, chain: &[Val], value: Val, end: Val) -> Option<Lifted> {
        let (roots, last) = ([value], chain.last().copied());
        let mut growth = Growth::new(self.analyses, &roots, Some(end));
        growth.grow(last, &mut Vec::new());
        let guards = self.guards(&growth);
        growth.take_in(&guards, last);
        let mut result = growth.number(value);
        let conditions = growth.conditions(&guards);
        growth.mark_kept(|other| other != value || value.only_user().is_none());
        for step in chain.windows(2) {
            let Decoded { op, flags, args, range, .. } = member(step[1])?;
            let args: SmallVec<[_; 3]> =
                args.iter().map(|&arg| if arg == step[0] { result } else { growth.number(arg) }).collect();
            let copy = Value::instruction(op, flags, step[1].ty().lifted()?, &args);
            result = growth.push(Value { promises: range.into_iter().collect(), ..copy }, None);
        }
        growth.finish(vec![result], conditions)
    }

    fn guards(&self, growth: &Growth) -> SmallVec<[&Guard; MAX_CONDITIONS]> {
        let place = growth.place.filter(|_| growth.roots[0].ty().lanes().is_none());
        let guards = place.into_iter().flat_map(|place| self.guards.at(self.analyses, place));
        guards
            .filter(|guard| guard.mentions.iter().any(|value| growth.seen.contains(value)))
            .take(MAX_CONDITIONS)
            .collect()
    }
}

/// The instructions chosen so far, and then their numbering.
struct Growth<'a> {
    analyses: &'a Analyses,
    roots: &'a [Val],
    /// Where the facts of the inputs are taken.
    place: Option<Val>,
    members: FxHashMap<Val, Decoded>,
    /// The roots and what they are computed from, in the order of discovery.
    seen: Vec<Val>,
    /// Those of them that were reached through no instruction that stays alive.
    near: Vec<Val>,
    lifted: Lifted,
}

impl<'a> Growth<'a> {
    fn new(analyses: &'a Analyses, roots: &'a [Val], place: Option<Val>) -> Growth<'a> {
        let lifted = Lifted { fragment: Fragment::default(), values: Vec::new() };
        Growth { analyses, roots, place, members: FxHashMap::default(), seen: roots.to_vec(), near: Vec::new(), lifted }
    }

    /// `opaque` stays an input.
    fn grow(&mut self, opaque: Option<Val>, cut: &mut Vec<Val>) {
        let mut queue: VecDeque<(Val, u32)> = self.roots.iter().map(|&root| (root, 0)).collect();
        let is_vector = self.roots[0].ty().lanes().is_some();
        while let Some((value, below_kept)) = queue.pop_front() {
            self.near.extend((below_kept == 0).then_some(value));
            // The scalar condition of a vector `select` is an input.
            let is_open = Some(value) != opaque && value.ty().lanes().is_some() == is_vector;
            let Some(decoded) = member(value).filter(|_| is_open) else { continue };
            let is_used_outside =
                || value.users().enumerate().any(|(count, user)| count == MAX_USERS_INSIDE || member(user).is_none());
            let below_kept =
                below_kept + u32::from(below_kept > 0 || (!self.roots.contains(&value) && is_used_outside()));
            if self.members.len() == MAX_INSTRUCTIONS || below_kept > MAX_DEPTH_BELOW_KEPT {
                cut.extend((below_kept == 0).then_some(value));
                continue;
            }
            for &arg in decoded.args.iter().filter(|arg| !arg.is_constant()) {
                if !self.seen.contains(&arg) {
                    self.seen.push(arg);
                    queue.push_back((arg, below_kept));
                }
            }
            self.members.insert(value, decoded);
        }
    }

    /// Adds the instructions that lead from the fragment's values to each guard.
    fn take_in(&mut self, guards: &[&Guard], opaque: Option<Val>) {
        for guard in guards {
            for &value in
                guard.mentions.iter().rev().filter(|&&value| !self.seen.contains(&value) && Some(value) != opaque)
            {
                let leads = |arg: &Val| self.seen.contains(arg) || self.members.contains_key(arg);
                let decoded = member(value).filter(|decoded| value == guard.value || decoded.args.iter().any(leads));
                self.members.extend(decoded.map(|decoded| (value, decoded)));
            }
        }
    }

    fn conditions(&mut self, guards: &[&Guard]) -> Vec<Condition> {
        guards.iter().map(|guard| Condition { value: self.number(guard.value), holds: guard.holds }).collect()
    }

    /// Casts of the fragment's values that are there anyway, and so free to use.
    fn spare(&self) -> SmallVec<[Val; MAX_SPARE]> {
        let Some(place) = self.place else { return SmallVec::new() };
        let is_spare = |user: &Val| {
            user.is_cast()
                && user.ty().width().is_some()
                && user.ty().lanes() == place.ty().lanes()
                && !self.seen.contains(user)
                && user.users().next().is_some()
                && self.analyses.dominates(*user, place)
        };
        self.seen.iter().flat_map(|value| value.users().take(MAX_SEEN)).filter(is_spare).take(MAX_SPARE).collect()
    }

    fn push(&mut self, lifted: Value, value: Option<Val>) -> ValueId {
        self.lifted.fragment.values.push(lifted);
        self.lifted.values.push(value);
        ValueId::new(self.lifted.values.len() - 1)
    }

    /// Numbers operands first, so that equal code gives equal fragments wherever it stands.
    fn number(&mut self, value: Val) -> ValueId {
        if let Some(index) = self.lifted.values.iter().position(|&known| known == Some(value)) {
            return ValueId::new(index);
        }
        let ty = value.ty().lifted().expect("an integer");
        let lifted = if let Some(&Decoded { op, flags, ref args, range, .. }) = self.members.get(&value) {
            let args: SmallVec<[ValueId; 3]> = args.clone().into_iter().map(|arg| self.number(arg)).collect();
            Value { promises: range.into_iter().collect(), ..Value::instruction(op, flags, ty, &args) }
        } else if let Some(lanes) = value.lanes() {
            Value::constant(ty, lanes)
        } else {
            self.analyses.input(value, self.place)
        };
        self.push(lifted, Some(value))
    }

    /// An instruction is kept if something else uses it, or if its work would move into a loop.
    fn mark_kept(&mut self, counts_uses: impl Fn(Val) -> bool) {
        let is_inside = |user: Val| {
            self.members.contains_key(&user)
                || (user.is_pair() && user.users().all(|reader| self.members.contains_key(&reader)))
        };
        let places = self.place.as_ref().map_or(self.roots, std::slice::from_ref);
        for (lifted, value) in self.lifted.fragment.values.iter_mut().zip(&self.lifted.values) {
            let Some(value) = value.filter(|_| lifted.inst().is_some()) else { continue };
            let moves_deeper = |&place: &Val| {
                !(self.place.is_none() && self.roots.contains(&value)) && self.analyses.is_deeper(place, value)
            };
            lifted.kept = (counts_uses(value) && !value.users().all(is_inside)) || places.iter().any(moves_deeper);
        }
    }

    fn finish(mut self, roots: Vec<ValueId>, conditions: Vec<Condition>) -> Option<Lifted> {
        self.lifted.fragment.roots =
            roots.into_iter().map(|value| Root { value, conditions: conditions.clone() }).collect();
        (self.lifted.values.len() <= MAX_VALUES).then_some(self.lifted)
    }
}
