//! What `uncast opt` changed, for programs to read and for other provers to check.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::files;
use crate::optimize::{Optimizer, Origin};
use crate::pass::{Change, Named, Statistics};

const FORMAT_VERSION: u32 = 1;

/// Casts and instructions, before and after.
pub type Counts = [[usize; 2]; 2];

fn describe(optimizer: &Optimizer, change: &Change) -> Value {
    let gather = |lines: &dyn Fn(&Named) -> Vec<String>| change.parts.iter().flat_map(lines).collect::<Vec<_>>();
    let mut rules = Vec::new();
    for rule in change
        .parts
        .iter()
        .filter(|_| change.origin == Origin::Rules)
        .flat_map(|part| optimizer.rules_used(&part.fragment))
    {
        rules.extend((!rules.contains(&rule)).then_some(rule));
    }
    json!({
        "function": change.function,
        "location": change.location.as_ref().map(|(file, line, column)| json!({ "file": file, "line": line, "column": column })),
        "before": gather(&|part| part.printer().before()),
        "after": gather(&|part| part.printer().after()),
        "origin": change.origin,
        "rules": rules,
        "facts": gather(&|part| part.printer().facts()),
        "cost": { "before": change.costs[0].price, "after": change.costs[1].price },
    })
}

pub fn report(
    optimizer: &Optimizer,
    changes: &[Change],
    statistics: Statistics,
    [casts, instructions]: Counts,
) -> String {
    let pair = |[before, after]: [usize; 2]| json!({ "before": before, "after": after });
    let changes: Vec<Value> = changes.iter().map(|change| describe(optimizer, change)).collect();
    let report = json!({
        "format_version": FORMAT_VERSION,
        "casts": pair(casts),
        "instructions": pair(instructions),
        "rewrites": statistics,
        "changes": changes,
    });
    format!("{report:#}\n")
}

/// Files are numbered as the changes of the report are, from 1. Each edge of a phi has its own.
pub fn write_proofs(optimizer: &Optimizer, changes: &[Change], folder: &Path) -> Result<()> {
    files::make_folder(folder)?;
    for (number, change) in (1..).zip(changes) {
        for (edge, part) in (1..).zip(&change.parts) {
            let stem = if change.parts.len() == 1 { format!("{number:05}") } else { format!("{number:05}-{edge}") };
            let heading = format!("; in {:?}\n", change.function);
            let queries =
                optimizer.queries(&part.fragment, &part.rewrite).context("the solver could not repeat a proof")?;
            files::write(&folder.join(format!("{stem}.smt2")), (heading.clone() + &queries).as_bytes())?;
            files::write(&folder.join(format!("{stem}.ll")), (heading + &part.printer().pair()).as_bytes())?;
        }
    }
    Ok(())
}
