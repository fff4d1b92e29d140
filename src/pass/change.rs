//! Fragments and changes, described so that they outlive the IR.

use rustc_hash::FxHashSet;

use super::crossings::is_seed;
use super::leeway::Leeway;
use super::sites;
use super::state::{FunctionState, connected};
use super::summary::summary;
use crate::bridge::{Excerpt, Site, Staged};
use crate::extract::Cost;
use crate::fragment::{Fragment, Rewrite};
use crate::llvm::{Block, Function, Val};
use crate::optimize::{Effort, Improvement, Origin};
use crate::smt::{Obligation, Proved, lane_obligations, obligations};
use crate::source::{Location, Place, listing};
use crate::target::Estimate;
use crate::text::Printer;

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
    let near = connected(
        function.instructions().filter(|&it| it.is_any_cast() || it.converts_pointer() || is_seed(it)).collect(),
    );
    function.instructions().filter(|it| !near.contains(it) && it.decode_any().is_some()).collect()
}

pub struct Change {
    pub function: String,
    pub location: Option<Location>,
    pub(super) place: Option<Place>,
    pub(super) block: Block,
    /// What it does, in a few words.
    pub summary: String,
    /// The rewrite, or what was proved of each root and each edge of phis and branches, or of each distinct lane of a
    /// region.
    pub parts: Vec<Named>,
    pub origin: Origin,
    /// Before and after. Those of a region are in hundredths of a cycle for each run of its block.
    pub costs: [Cost; 2],
    /// These two are only of a region.
    pub estimate: Option<Estimate>,
    pub idioms: Vec<String>,
    /// The instructions that went and those that came: of an excerpt, and of a region if they were asked for.
    pub listings: Option<[Vec<String>; 2]>,
}

impl Change {
    /// Its parts are the stored bytes, or its one root. [`Change::with_new_code`] must complete it.
    pub(super) fn of_excerpt(
        function: Function,
        excerpt: &Excerpt,
        proved: &Proved,
        [old, new]: [&[Val]; 2],
    ) -> Change {
        let (values, anchor): (Vec<_>, _) = (excerpt.values().collect(), excerpt.anchor());
        let named = |it: Obligation| {
            let origins = it.origins.iter().map(|origin| *values.get((*origin)?.index())?);
            Named::new(it.fragment, it.rewrite, origins)
        };
        let has_accesses = old.iter().any(|it| it.is_load() || it.is_store());
        let in_order: Vec<Val> = function.instructions().filter(|it| old.contains(it)).collect();
        Change {
            function: function.0.name(),
            location: anchor.location(),
            place: Place::of(anchor),
            block: anchor.block().expect("an anchor is an instruction"),
            summary: if has_accesses { "merged or narrowed accesses to memory" } else { "simplified addresses" }.into(),
            parts: obligations(proved.fragment(), proved.rewrite()).into_iter().flatten().map(named).collect(),
            origin: Origin::Memory,
            costs: [old, new].map(|code| Cost { price: code.len() as u32, ..Cost::default() }),
            estimate: None,
            idioms: Vec::new(),
            listings: Some([listing(&in_order), Vec::new()]),
        }
    }

    pub(super) fn with_new_code(self, lines: Vec<String>) -> Change {
        Change { listings: self.listings.map(|[old, _]| [old, lines]), ..self }
    }

    /// Lists the code if it is given `staged`.
    pub(super) fn of_region(
        function: Function,
        site: &Site,
        improvement: &Improvement,
        estimate: Estimate,
        staged: Option<&Staged>,
    ) -> Change {
        let (fragment, rewrite) = (improvement.proved.fragment(), improvement.proved.rewrite());
        let lanes = lane_obligations(fragment, rewrite, &crate::lanes::intrinsic).unwrap_or_default();
        let parts = lanes.into_iter().map(|(lane, new)| Named::new(lane, new, std::iter::empty())).collect();
        let list = |staged: &Staged| {
            let [dying, added] =
                [&staged.dying(), &staged.added].map(|it| it.iter().copied().collect::<FxHashSet<_>>());
            let only = |these: &FxHashSet<Val>, those: &FxHashSet<Val>| {
                listing(
                    &function.instructions().filter(|it| these.contains(it) && !those.contains(it)).collect::<Vec<_>>(),
                )
            };
            [only(&dying, &added), only(&added, &dying)]
        };
        Change {
            costs: [estimate.before, estimate.after]
                .map(|cycles| Cost { price: (100.0 * cycles).round() as u32, ..Cost::default() }),
            estimate: Some(estimate),
            idioms: rewrite.region.iter().flat_map(|new| new.idioms.clone()).collect(),
            listings: staged.map(list),
            ..Change::with_parts(function, site, improvement, parts)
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
        Change::with_parts(function, site, improvement, parts)
    }

    fn with_parts(function: Function, site: &Site, improvement: &Improvement, parts: Vec<Named>) -> Change {
        let anchor = site.anchor();
        Change {
            function: function.0.name(),
            location: anchor.location(),
            place: Place::of(anchor),
            block: anchor.block().expect("an anchor is an instruction"),
            summary: summary(improvement.proved.fragment(), improvement.proved.rewrite()),
            parts,
            origin: improvement.origin,
            costs: [improvement.before, improvement.after],
            estimate: None,
            idioms: Vec::new(),
            listings: None,
        }
    }

    /// The IR before the change for version 0, and after it for version 1.
    pub fn code(&self, version: usize) -> Vec<String> {
        let of_part = |part: &Named| if version == 0 { part.printer().before() } else { part.printer().after() };
        match &self.listings {
            Some(listings) => listings[version].clone(),
            None => self.parts.iter().flat_map(of_part).collect(),
        }
    }
}
