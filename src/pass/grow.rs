//! Chooses the instructions and conditions of a fragment, starting from its roots.

use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;

use super::state::FunctionState;
use crate::bridge::{Guard, Guards, Outline, Site, lift, member};
use crate::fragment::Hints;
use crate::llvm::{Block, Val};
use crate::optimize::Reach;

/// A value with more users seldom has them all in one fragment.
const MAX_USERS_INSIDE: usize = 2;

/// Whether `value` is likely to stay alive whatever becomes of one fragment that it is in.
pub fn is_kept(value: Val) -> bool {
    value.users().enumerate().any(|(count, user)| count == MAX_USERS_INSIDE || member(user).is_none())
}

/// Whether `value` is a truncation to one bit.
pub fn is_bit_test(value: Val) -> bool {
    value.is_cast() && value.ty().width() == Some(1)
}

/// What the fragments of one function have in common during a round.
pub struct Grower<'a> {
    pub state: &'a FunctionState,
    pub reach: Reach,
    guards: Guards<'a>,
}

/// An outline, and the values that it has come to so far.
#[derive(Default)]
pub struct Growth {
    pub outline: Outline,
    /// The roots and what they are computed from, in the order of discovery.
    pub seen: Vec<Val>,
    /// Whether the fragment is worth a search: a cast, or an instruction that an earlier change touched, is near a root.
    pub has_cast: bool,
    /// Whether instructions on floats stay outside, as they do around phis.
    pub is_for_integers: bool,
}

/// Whether an instruction reads or gives a float.
pub fn is_on_floats(value: Val) -> bool {
    value.operands().chain([value]).any(|it| it.ty().lifted().is_some_and(|ty| ty.is_float()))
}

impl<'a> Grower<'a> {
    pub fn new(state: &'a FunctionState, reach: Reach) -> Grower<'a> {
        Grower { state, reach, guards: Guards::new(&state.analyses) }
    }

    /// The fragment of `roots`, if it has to do with a cast. Instructions that did not fit go to `cut`.
    pub fn roots(&self, roots: &[Val], cut: &mut Vec<Val>) -> Option<Site> {
        let mut growth = Growth { is_for_integers: !self.state.leeway.floats, ..Growth::default() };
        growth.outline.roots = roots.into();
        self.grow(&mut growth, roots, cut);
        // Code that several roots share may rest on the facts of none of them.
        let &[root] = roots else { return self.lift(growth) };
        // A condition can decide a comparison, but seldom simplifies another single instruction unless it tests its bits.
        let dies_with_root = |it: Val| growth.outline.members.contains(it) && it.users().all(|user| user == root);
        let is_tested = |it: Val| it.users().take(self.reach.users).any(is_bit_test);
        let takes_all = self.reach.takes_unlikely_sites;
        let wants_guards =
            takes_all || root.ty().width() == Some(1) || root.operands().any(|it| dies_with_root(it) || is_tested(it));
        let guards = if wants_guards { self.guards_about(&growth, root, None, |_| true) } else { SmallVec::new() };
        let mut mentions = guards.iter().flat_map(|guard| &guard.mentions);
        growth.has_cast |= mentions.any(|&it| if takes_all { self.state.is_about_casts(it) } else { is_bit_test(it) });
        let spare = if growth.has_cast { self.spare_casts(&growth, root) } else { return None };
        // A single cast of an input cannot be improved, unless a condition or another cast says more about the input.
        let is_lone_cast = growth.outline.members.len() == 1 && root.is_cast() && growth.seen.len() == 2;
        if is_lone_cast && spare.is_empty() && guards.is_empty() {
            return None;
        }
        growth.outline.spare =
            spare.into_iter().filter(|&it| growth.outline.members.insert_if(it, |_| true).is_some()).collect();
        self.add_conditions(&mut growth, &guards);
        self.lift(growth)
    }

    /// The fragment of the value that a `switch` or a `br` tests.
    pub fn branch(&self, branch: Val, tested: Val) -> Option<Site> {
        let mut growth = Growth { has_cast: true, ..Growth::default() };
        growth.outline.branch = Some(branch);
        growth.outline.members.insert_if(tested, |_| !is_on_floats(tested))?;
        self.lift(growth)
    }

    /// Adds `start` and the instructions below it, nearest first.
    pub fn grow(&self, growth: &mut Growth, start: &[Val], cut: &mut Vec<Val>) {
        let Growth { outline: Outline { members, .. }, seen, has_cast, is_for_integers } = growth;
        let mut queue: VecDeque<(Val, u32)> = start.iter().map(|&value| (value, 0)).collect();
        seen.extend(start);
        let is_vector = start[0].ty().lanes().is_some();
        while let Some((value, below_kept)) = queue.pop_front() {
            *has_cast =
                *has_cast || ((below_kept == 0 || self.reach.takes_unlikely_sites) && self.state.is_about_casts(value));
            let (is_full, mut depth) =
                (members.len() >= self.reach.instructions && !members.contains(value), below_kept);
            // The scalar condition of a vector `select` is an input.
            let operands = members.insert_if(value, |_| {
                depth += u32::from(depth > 0 || (!start.contains(&value) && is_kept(value)));
                let is_open = value.ty().lanes().is_some() == is_vector
                    && !(*is_for_integers && is_on_floats(value))
                    && depth <= self.reach.depth_below_kept;
                cut.extend((is_open && is_full && depth == 0).then_some(value));
                is_open && !is_full
            });
            for operand in operands.into_iter().flatten().filter(|operand| !operand.is_constant()) {
                if !seen.contains(&operand) {
                    seen.push(operand);
                    queue.push_back((operand, depth));
                }
            }
        }
    }

    /// The nearest guards at `place` that mention a value of the fragment.
    pub fn guards_about(
        &self,
        growth: &Growth,
        place: Val,
        toward: Option<Block>,
        is_wanted: impl Fn(&Guard) -> bool,
    ) -> SmallVec<[Rc<Guard>; 3]> {
        let reach = if growth.seen[0].ty().lanes().is_none() { self.reach.guards } else { 0 };
        let is_about =
            |guard: &Rc<Guard>| guard.mentions.iter().any(|value| growth.seen.contains(value)) && is_wanted(guard);
        self.guards.at(place, toward).take(reach).filter(is_about).take(self.reach.conditions).collect()
    }

    /// Adds the guards, and the instructions that lead to them from the fragment's values.
    pub fn add_conditions(&self, Growth { outline, seen, is_for_integers, .. }: &mut Growth, guards: &[Rc<Guard>]) {
        outline.guard_reach = self.reach.guards;
        for guard in guards {
            outline.guards.extend((!outline.guards.contains(&guard.value)).then_some(guard.value));
            for &value in guard.mentions.iter().rev().filter(|value| !seen.contains(value)) {
                let leads = |operand: Val| seen.contains(&operand) || outline.members.contains(operand);
                let is_on_the_way = value == guard.value || value.operands().any(leads);
                outline.members.insert_if(value, |_| is_on_the_way && !(*is_for_integers && is_on_floats(value)));
            }
        }
    }

    /// Casts of the fragment's values that are there anyway, and so free to use.
    fn spare_casts(&self, growth: &Growth, root: Val) -> SmallVec<[Val; 2]> {
        let is_spare = |user: &Val| {
            user.is_any_cast()
                && user.ty().lanes() == root.ty().lanes()
                && !growth.seen.contains(user)
                && user.users().next().is_some()
                && self.state.analyses.dominates(*user, root)
        };
        let users = growth.seen.iter().flat_map(|value| value.users().take(self.reach.users));
        users.filter(is_spare).take(self.reach.spare_casts).collect()
    }

    /// Lifts the fragment, and marks the instructions that will stay alive: those that code outside the fragment uses,
    /// and those whose work would move into a loop if they were replaced.
    pub fn lift(&self, growth: Growth) -> Option<Site> {
        let (outline, analyses) = (growth.has_cast.then_some(&growth.outline)?, &self.state.analyses);
        let mut site = lift(analyses, &self.guards, outline)?;
        if !site.fragment().values.iter().all(|value| self.state.leeway.admits(value.ty)) {
            return None;
        }
        let lifted: SmallVec<[Val; 16]> =
            site.values().iter().copied().filter(|&it| outline.members.contains(it)).collect();
        let is_inside = |value: Val, user: Val| {
            let is_member = lifted.contains(&user) || (user.is_pair() && user.users().all(|it| lifted.contains(&it)));
            (is_member && !analyses.is_deeper(user, value))
                || outline.phis.contains(&user)
                || outline.branch == Some(user)
        };
        let is_priced = self.state.processor != 0;
        site.hint(self.state.processor, |value, lifted| Hints {
            kept: lifted.inst().is_some()
                && !outline.roots.contains(&value)
                && !value.users().all(|user| is_inside(value, user)),
            loaded: is_priced && value.is_load() && value.users().take(self.reach.users).any(Val::is_cast),
        });
        Some(site)
    }
}
