//! Where the new instructions of a proved rewrite can stand. Trusted.
//!
//! A round places all of its rewrites before it splices any. LLVM renumbers a whole block to answer the first question
//! of order after an insertion, so mixing the two would take quadratic time.

use smallvec::SmallVec;

use super::lift::{Site, Use};
use crate::fragment::{Value, ValueId};
use crate::llvm::{Analyses, Val};
use crate::smt::Proved;
use crate::term::Op;

pub struct Placement<'a> {
    pub(super) proved: &'a Proved,
    pub(super) site: &'a Site,
    /// For each new value, the instruction before which it stands; `None` for a constant, a phi or an unused value.
    pub(super) places: Vec<Option<Val>>,
}

/// A proof may pick the NaN or the zero that a dying instruction gives. So nothing else may use that instruction, and
/// no loop may use it more than once.
fn keeps_choices_inside(analyses: &Analyses, site: &Site) -> bool {
    let (fragment, values) = (site.fragment(), site.values());
    if !fragment.values.iter().any(Value::chooses) {
        return true;
    }
    let (dying, is_root) = (fragment.dying(), |id| fragment.root_values().any(|root| root == id));
    let shows_choice = |id: &ValueId| {
        !is_root(*id) && fragment.cone([*id]).iter().any(|id| dying.contains(id) && fragment[id].chooses())
    };
    dying.iter().filter(shows_choice).map(|id| values[id.index()]).all(|value| {
        let is_inside = |user: Val| dying.iter().any(|id| values[id.index()] == user);
        value.users().all(|user| is_inside(user) && !analyses.is_deeper(user, value))
    })
}

/// A proof knows only little-endian bitcasts and IEEE floats, whatever the function has.
pub(super) fn means_what_was_proved(value: &Value, place: Val) -> bool {
    value.op().is_none_or(|op| {
        !(op == Op::Repack && place.is_big_endian())
            && (!(op.is_on_floats() || value.ty.is_float()) || place.has_plain_floats())
    })
}

impl<'a> Placement<'a> {
    /// New code stands at its root, and code that several roots share stands where their paths part. `None` if
    /// something cannot stand where it is needed.
    pub(super) fn new(analyses: &Analyses, proved: &'a Proved, site: &'a Site) -> Option<Placement<'a>> {
        let (fragment, rewrite) = (proved.fragment(), proved.rewrite());
        assert!(*fragment == **site.fragment(), "a proof applies only to a site with an equal fragment");
        if !keeps_choices_inside(analyses, site)
            || !rewrite.values.iter().all(|value| means_what_was_proved(value, site.anchor()))
        {
            return None;
        }
        let mut placement = Placement { proved, site, places: vec![None; rewrite.values.len()] };
        let needs: Vec<Val> = site.uses.iter().map(|used| used.place()).collect::<Option<_>>()?;
        let cones: Vec<_> = rewrite.results.iter().map(|&result| rewrite.cone(fragment, &[result])).collect();
        for (index, value) in rewrite.values.iter().enumerate() {
            let id = ValueId::new(fragment.values.len() + index);
            let roots: SmallVec<[usize; 2]> = (0..needs.len()).filter(|&root| cones[root].contains(&id)).collect();
            let (Some(inst), false) = (value.inst(), roots.is_empty()) else { continue };
            let is_reached = |&root: &usize| needs[root].block().is_some_and(|block| analyses.is_reachable(block));
            if !roots.iter().all(is_reached) {
                return None;
            }
            let place = roots.iter().map(|&root| needs[root]).reduce(|a, b| analyses.common_dominator(a, b))?;
            // A division is proved to be defined only where its root is computed.
            let is_at_root = |&root: &usize| matches!(site.uses[root], Use::Replaces(old) if old == place);
            let may_stand = place.block()?.first_place().is_some()
                && (!inst.op.is_division() || roots.iter().all(is_at_root))
                && inst.args.iter().all(|&arg| placement.is_at_hand(analyses, arg, place));
            if !may_stand {
                return None;
            }
            placement.places[index] = Some(place);
        }
        let is_served = |root: usize| {
            let result = rewrite.results[root];
            let stays = result == fragment.roots[root].value;
            // An exception pad can use a phi, and nothing can stand between the two.
            let is_before = |user: Val| user.is_phi() || user == needs[root] || analyses.dominates(needs[root], user);
            stays
                || (placement.is_at_hand(analyses, result, needs[root])
                    && !matches!(site.uses[root], Use::Replaces(old) if old.is_phi() && !old.users().all(is_before)))
        };
        // The value that stands in for a phi must be at hand on every way into the phi's block.
        let can_merge = |index: usize| {
            let phi = site.values()[fragment.phis[index].value.index()];
            rewrite.merged(fragment, index).is_none_or(|only| match placement.position(only) {
                Some(position) => position.block() != phi.block() && analyses.dominates(position, phi),
                None => true,
            })
        };
        ((0..needs.len()).all(is_served) && placement.new_phis().all(can_merge)).then_some(placement)
    }

    /// The indexes of the fragment's phis that get a successor.
    pub(super) fn new_phis(&self) -> std::ops::Range<usize> {
        0..if self.proved.rewrite().relation.is_some() { self.proved.fragment().phis.len() } else { 0 }
    }

    /// The instruction that a value is, or stands just before. `None` for what is at hand everywhere.
    fn position(&self, id: ValueId) -> Option<Val> {
        let (fragment, values) = (self.proved.fragment(), self.site.values());
        match id.index().checked_sub(values.len()) {
            None => Some(values[id.index()]).filter(|value| value.is_instruction()),
            Some(new) if self.proved.rewrite().values[new].is_input() => Some(values[fragment.phis[new].value.index()]),
            Some(new) => self.places[new],
        }
    }

    fn is_at_hand(&self, analyses: &Analyses, id: ValueId, place: Val) -> bool {
        let is_new = id.index() >= self.site.values().len();
        self.position(id).is_none_or(|position| (is_new && position == place) || analyses.dominates(position, place))
    }

    /// The instructions before which the successor of a phi stands. Code of another rewrite may use that phi, so it
    /// must not be put there first.
    pub(super) fn tops(&self) -> impl Iterator<Item = Val> {
        let results = self.site.uses.iter().zip(&self.proved.rewrite().results);
        let of_phis = results.filter(|(used, _)| matches!(used, Use::Replaces(old) if old.is_phi()));
        of_phis.filter_map(|(_, result)| *self.places.get(result.index().checked_sub(self.site.values().len())?)?)
    }

    /// The instruction before which each new instruction stands.
    pub fn places(&self) -> impl Iterator<Item = Val> {
        self.places.iter().flatten().copied()
    }
}
