//! A change that was made, described so that it outlives the IR.

use super::editor::Part;
use super::ir::{Function, Val};
use crate::fragment::Printer;
use crate::optimize::Origin;
use crate::smt::Proved;

/// A proved rewrite with the names that the IR gave its values.
pub struct Named {
    pub proved: Proved,
    pub names: Vec<String>,
    lanes: Option<String>,
}

impl Named {
    pub fn new(proved: Proved, values: &[Option<Val>]) -> Named {
        let is_named = |value: &Val| !value.is_constant() && !value.name().is_empty();
        let names = values.iter().map(|value| value.filter(is_named).map(Val::reference).unwrap_or_default()).collect();
        let lanes = values.iter().flatten().find_map(|value| value.ty().lanes());
        Named { proved, names, lanes: lanes.map(|(count, scales)| format!("{}{count}", if scales { "vscale x " } else { "" })) }
    }

    pub fn printer(&self) -> Printer<'_> {
        Printer::new(self.proved.fragment(), self.proved.rewrite(), &self.names, self.lanes.as_deref())
    }
}

pub struct Change {
    pub function: String,
    /// The file, line and column.
    pub location: Option<(String, u32, u32)>,
    /// One rewrite, or one for each edge of a phi.
    pub parts: Vec<Named>,
    pub origin: Origin,
}

impl Change {
    pub fn new(function: Function, root: Val, parts: &[Part], origin: Origin) -> Change {
        let parts = parts.iter().map(|part| Named::new(part.proved.clone(), &part.values)).collect();
        Change { function: function.0.name(), location: root.location(), parts, origin }
    }
}
