//! Fragments and changes, described so that they outlive the IR.

use super::crossings::is_seed;
use super::leeway::Leeway;
use super::sites;
use super::state::{FunctionState, connected};
use crate::bridge::Site;
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite};
use crate::llvm::{Analyses, DebugLocation, Function, Val};
use crate::optimize::{Effort, Improvement, Origin};
use crate::smt::{Proved, lane_obligations, obligations};
use crate::target::Estimate;
use crate::text::Printer;

/// The file, line and column.
pub type Location = (String, u32, u32);

/// A straight-line fragment and a rewrite of it, with the names that the IR gave its values.
pub struct Named {
    pub fragment: Fragment,
    pub rewrite: Rewrite,
    names: Vec<String>,
}

impl Named {
    fn new(fragment: Fragment, rewrite: Rewrite, values: impl Iterator<Item = Option<Val>>) -> Named {
        let is_named = |value: &Val| !value.is_constant() && !value.name().is_empty();
        let names = values.map(|value| value.filter(is_named).map(Val::reference).unwrap_or_default()).collect();
        Named { fragment, rewrite, names }
    }

    /// The fragments of one root in `function`, from its top down, each unchanged.
    pub fn sites(function: Function, effort: Effort) -> Vec<Named> {
        let mut found = Vec::new();
        harvest(function, effort, |fragment, values| {
            found.push(Named::new(fragment.clone(), Rewrite::identity(&fragment), values.iter().copied()))
        });
        found.reverse();
        found
    }

    pub fn printer(&self) -> Printer<'_> {
        Printer::new(&self.fragment, &self.rewrite, &self.names)
    }
}

/// Calls `found` with each straight-line fragment of one root, and the IR that it stands for.
pub fn harvest(function: Function, effort: Effort, mut found: impl FnMut(Fragment, &[Option<Val>])) {
    sites::find(&FunctionState::new(function, 0, Leeway::ALL), effort.tuning().reach, |site| {
        if site.fragment().is_plain() && !site.fragment().crosses_lanes() {
            found((**site.fragment()).clone(), &site.values().iter().copied().map(Some).collect::<Vec<_>>());
        }
    });
}

/// The arithmetic that no fragment holds, because no cast is near.
pub fn far_from_casts(function: Function) -> Vec<Val> {
    let near = connected(function.instructions().filter(|&it| it.is_any_cast() || is_seed(it)).collect());
    function.instructions().filter(|it| !near.contains(it) && it.decode_any().is_some()).collect()
}

pub struct Change {
    pub function: String,
    pub location: Option<Location>,
    pub(super) debug_location: DebugLocation,
    /// The rewrite, or for phis and branches what was proved of each root and each edge.
    pub parts: Vec<Named>,
    pub origin: Origin,
    /// Before and after.
    pub costs: [Cost; 2],
}

impl Change {
    /// Its parts are the distinct lanes, and its prices are in hundredths of a cycle for each iteration.
    pub(super) fn of_region(analyses: &Analyses, site: &Site, proved: &Proved, estimate: Estimate) -> Change {
        let lanes = lane_obligations(proved.fragment(), proved.rewrite(), &crate::lanes::intrinsic).unwrap_or_default();
        Change {
            function: analyses.function.0.name(),
            location: site.anchor().location(),
            debug_location: site.anchor().debug_location(),
            parts: lanes.into_iter().map(|(lane, new)| Named::new(lane, new, std::iter::empty())).collect(),
            origin: Origin::VectorLoop,
            costs: [estimate.before, estimate.after]
                .map(|cycles| Cost { price: (100.0 * cycles).round() as u32, ..Cost::default() }),
        }
    }

    pub fn new(function: Function, site: &Site, improvement: &Improvement) -> Change {
        let (fragment, rewrite, values) = (improvement.proved.fragment(), improvement.proved.rewrite(), site.values());
        let parts = match rewrite.relation.as_ref().and_then(|_| obligations(fragment, rewrite)) {
            None => vec![Named::new(fragment.clone(), rewrite.clone(), values.iter().copied().map(Some))],
            Some(obligations) => {
                let named = obligations.into_iter().map(|it| {
                    let origins = it.origins.iter().map(|origin| values.get((*origin)?.index()).copied());
                    Named::new(it.fragment, it.rewrite, origins)
                });
                named.collect()
            }
        };
        Change {
            function: function.0.name(),
            location: site.anchor().location(),
            debug_location: site.anchor().debug_location(),
            parts,
            origin: improvement.origin,
            costs: [improvement.before, improvement.after],
        }
    }
}
