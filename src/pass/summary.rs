//! Says in a few words what a rewrite does.

use crate::fragment::{Fragment, NewRegion, Rewrite, Value, ValueId};
use crate::term::Class;

/// More names than this are no longer read at a glance.
const MAX_NAMES: usize = 4;

/// As in "32-bit lanes to 16, rounding average", or "`zext add trunc` to `add`".
pub fn summary(fragment: &Fragment, rewrite: &Rewrite) -> String {
    match &rewrite.region {
        Some(new) => of_region(fragment, new),
        None => of_operators(fragment, rewrite),
    }
}

fn of_region(fragment: &Fragment, new: &NewRegion) -> String {
    let computes = |value: &&Value| {
        let is_arithmetic = value.op().is_some_and(|op| !matches!(op.class(), Class::Cast | Class::Movement));
        is_arithmetic && value.width() > 1 && !value.hints.kept
    };
    let old = || fragment.values.iter().filter(computes);
    let lanes = |value: &Value| std::iter::repeat_n(value.width(), value.ty.lane_count());
    let widths = (commonest(old().flat_map(lanes).collect()), commonest(new.widths.clone()));
    let change = match widths {
        (_, None) => "other moves of lanes".into(),
        (_, Some(new)) if !old().any(Value::is_vector) => format!("scalars to {new}-bit lanes"),
        (Some(old), Some(new)) if old != new => format!("{old}-bit lanes to {new}"),
        (_, Some(new)) => format!("other code on {new}-bit lanes"),
    };
    let idioms = new.idioms.iter().map(|name| name.replace('-', " "));
    let words: Vec<String> = [change].into_iter().chain(idioms).chain(new.instructions.iter().cloned()).collect();
    words[..words.len().min(MAX_NAMES)].join(", ")
}

fn commonest(mut widths: Vec<u32>) -> Option<u32> {
    widths.sort_unstable();
    widths.chunk_by(u32::eq).max_by_key(|run| run.len()).map(|run| run[0])
}

fn of_operators(fragment: &Fragment, rewrite: &Rewrite) -> String {
    let needed = rewrite.cone(fragment, &rewrite.results);
    let names = |ids: &mut dyn Iterator<Item = ValueId>| {
        let mut names = Vec::new();
        for name in ids.filter_map(|id| rewrite.get(fragment, id).op()).map(|op| op.name()) {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let more = if names.len() > MAX_NAMES { " …" } else { "" };
        format!("{}{more}", names[..names.len().min(MAX_NAMES)].join(" "))
    };
    let old = names(&mut fragment.dying().iter().filter(|id| !needed.contains(id)));
    let new = names(&mut needed.iter().copied().filter(|id| id.index() >= fragment.values.len()));
    match (&*old, &*new) {
        _ if rewrite.relation.is_some() && fragment.phis.is_empty() => "a simpler test for a branch".into(),
        _ if rewrite.relation.is_some() => "phis of other values or widths".into(),
        ("", _) => "a cheaper form".into(),
        (old, new) if old == new => format!("a cheaper `{old}`"),
        (old, "") => format!("`{old}` removed"),
        (old, new) => format!("`{old}` to `{new}`"),
    }
}
