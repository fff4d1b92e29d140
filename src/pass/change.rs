//! Fragments and changes, described so that they outlive the IR.

use super::editor::Part;
use super::sites::{self, Site};
use crate::fragment::{Fragment, Printer, Rewrite};
use crate::llvm::Analyses;
use crate::llvm::{DebugLocation, Function, Val};
use crate::optimize::{Effort, Origin};

/// The file, line and column.
pub type Location = (String, u32, u32);

/// A fragment and a rewrite of it, with the names that the IR gave its values.
pub struct Named {
    pub fragment: Fragment,
    pub rewrite: Rewrite,
    names: Vec<String>,
}

impl Named {
    fn new(fragment: Fragment, rewrite: Rewrite, values: &[Option<Val>]) -> Named {
        let is_named = |value: &Val| !value.is_constant() && !value.name().is_empty();
        let names = values.iter().map(|value| value.filter(is_named).map(Val::reference).unwrap_or_default()).collect();
        Named { fragment, rewrite, names }
    }

    /// The fragments of one root in `function`, from its top down, each unchanged.
    pub fn sites(function: Function, effort: Effort) -> Vec<Named> {
        let mut found = Vec::new();
        harvest(function, effort, |fragment, values| {
            found.push(Named::new(fragment.clone(), Rewrite::identity(&fragment), values))
        });
        found.reverse();
        found
    }

    pub fn printer(&self) -> Printer<'_> {
        Printer::new(&self.fragment, &self.rewrite, &self.names)
    }
}

/// Calls `found` with each fragment of one root, and the IR that it stands for.
pub fn harvest(function: Function, effort: Effort, mut found: impl FnMut(Fragment, &[Option<Val>])) {
    sites::find(&Analyses::new(function), effort, |site| match site {
        Site::Roots(lifted) if lifted.fragment.roots.len() == 1 => found(lifted.fragment, &lifted.values),
        _ => {}
    });
}

pub struct Change {
    pub function: String,
    pub location: Option<Location>,
    /// The same as LLVM holds it, for as long as the context lives; or null.
    pub(super) debug_location: DebugLocation,
    /// One rewrite, or one for each edge of a phi.
    pub parts: Vec<Named>,
    pub origin: Origin,
}

impl Change {
    pub fn new(function: Function, root: Val, parts: &[Part], origin: Origin) -> Change {
        let named =
            |part: &Part| Named::new(part.proved.fragment().clone(), part.proved.rewrite().clone(), &part.values);
        Change {
            function: function.0.name(),
            location: root.location(),
            debug_location: root.debug_location(),
            parts: parts.iter().map(named).collect(),
            origin,
        }
    }
}
