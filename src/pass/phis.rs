//! Chooses the fragment around a phi: the code that feeds its edges, and the code that reads it.

use super::grow::{Grower, Growth, is_on_floats};
use crate::bridge::{Site, member};
use crate::llvm::Val;

impl Grower<'_> {
    /// The fragments of `phi`, if it has to do with a cast: with the phis that it feeds, and alone.
    pub fn phis(&self, phi: Val) -> impl Iterator<Item = Site> {
        let together = self.readers(phi, self.reach.phis);
        let alone = together.iter().filter(|value| value.is_phi()).nth(1).map(|_| self.readers(phi, 1));
        let is_wanted = |readers: &Vec<Val>| self.reach.takes_unlikely_sites || self.is_next_to_casts(readers);
        [Some(together), alone].into_iter().flatten().filter(is_wanted).filter_map(|readers| self.phi_site(&readers))
    }

    /// Whether a new phi could make a cast unnecessary: one that reads the phi, or one that feeds only its edges or,
    /// in a loop, its readers. If the old phi is still needed it takes a cast to restore it, so two must go.
    fn is_next_to_casts(&self, readers: &[Val]) -> bool {
        let (phi, mut casts) = (readers[0], 0);
        let is_cyclic = phi.incoming().any(|(value, _)| readers.contains(&value));
        for &reader in readers {
            let fed = reader.operands().filter(|it| (reader.is_phi() || is_cyclic) && !readers.contains(it));
            for value in fed.chain([reader]) {
                if self.state.touched.contains(&value) {
                    return true;
                }
                casts +=
                    usize::from(value.is_cast() && (value == reader || value.users().all(|it| readers.contains(&it))));
            }
        }
        casts > usize::from(readers.len() == 1)
    }

    /// `phi` and the code that is computed from it. The users of a value join only if all of them can, since
    /// otherwise the value has to stay.
    fn readers(&self, phi: Val, max_phis: usize) -> Vec<Val> {
        let (mut readers, mut next) = (vec![phi], 0);
        while let Some(&value) = readers.get(next) {
            let can_join = |user: &Val| {
                let is_alike = if user.is_phi() {
                    user.ty() == phi.ty() && self.can_replace(*user)
                } else {
                    member(*user).is_some() && !is_on_floats(*user)
                };
                is_alike && user.ty().lanes() == phi.ty().lanes() && self.state.is_reachable(*user)
            };
            let (mut joined, users) = (readers.clone(), || value.users().take(self.reach.users + 1));
            users().for_each(|user| joined.extend((!joined.contains(&user)).then_some(user)));
            let has_room = joined.len() <= self.reach.instructions / 2
                && joined.iter().filter(|value| value.is_phi()).count() <= max_phis;
            if has_room && users().count() <= self.reach.users && joined[readers.len()..].iter().all(can_join) {
                readers = joined;
            }
            next += 1;
        }
        readers
    }

    pub fn can_replace(&self, phi: Val) -> bool {
        phi.ty().width().is_some() && phi.incoming().len() <= self.reach.edges
    }

    fn phi_site(&self, readers: &[Val]) -> Option<Site> {
        let (analyses, mut growth, mut start) =
            (&self.state.analyses, Growth { is_for_integers: true, ..Growth::default() }, readers.to_vec());
        let phis = || readers.iter().copied().filter(|value| value.is_phi());
        let edges = || phis().flat_map(|phi| phi.incoming().map(move |edge| (phi, edge)));
        let edges = || edges().filter(|(_, (_, from))| analyses.is_reachable(*from));
        for (_, (value, _)) in edges().filter(|(_, (value, _))| !value.is_constant()) {
            start.extend((!start.contains(&value)).then_some(value));
        }
        self.grow(&mut growth, &start, &mut Vec::new());
        if !growth.has_cast {
            return None;
        }
        // Whatever is computed from a phi and is needed outside is a root.
        let (mut dependents, mut next): (Vec<Val>, _) = (phis().collect(), 0);
        while let Some(&value) = dependents.get(next) {
            let is_user =
                |user: &&Val| growth.outline.members.contains(**user) && user.operands().any(|it| it == value);
            for &user in growth.seen.iter().filter(is_user) {
                dependents.extend((!dependents.contains(&user)).then_some(user));
            }
            next += 1;
        }
        let is_needed_outside = |value: &&Val| value.users().any(|user| !dependents.contains(&user));
        growth.outline.roots = dependents.iter().filter(is_needed_outside).copied().collect();
        growth.outline.phis = phis().collect();
        // A condition that reads a phi would keep the old one alive.
        let is_independent = |guard: &crate::bridge::Guard| !guard.mentions.iter().any(|it| dependents.contains(it));
        let guards = edges()
            .flat_map(|(phi, (_, from))| self.guards_about(&growth, from.terminator(), phi.block(), is_independent));
        let guards: Vec<_> = guards.take(2 * self.reach.conditions).collect();
        self.add_conditions(&mut growth, &guards);
        self.lift(growth)
    }
}
