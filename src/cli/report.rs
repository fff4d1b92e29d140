//! What `uncast opt` changed, for programs to read and for other provers to check.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::files;
use crate::optimize::{Optimizer, Origin};
use crate::pass::{Change, Named, Remark, Statistics};
use crate::source::Location;

const FORMAT_VERSION: u32 = 1;

/// Casts and instructions, before and after.
pub type Counts = [[usize; 2]; 2];

fn position((file, line, column): Location) -> Value {
    json!({ "file": file, "line": line, "column": column })
}

fn describe(optimizer: &Optimizer, change: &Change) -> Value {
    let gather = |lines: &dyn Fn(&Named) -> Vec<String>| change.parts.iter().flat_map(lines).collect::<Vec<_>>();
    let mut rules: Vec<&str> = change.idioms.iter().map(String::as_str).collect();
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
        "location": change.location.clone().map(position),
        "summary": change.summary,
        "before": gather(&|part| part.printer().before()),
        "after": gather(&|part| part.printer().after()),
        "origin": change.origin,
        "rules": rules,
        "facts": gather(&|part| part.printer().facts()),
        "cost": { "before": change.costs[0].price, "after": change.costs[1].price },
        "code": change.listings.as_ref().map(|[before, after]| json!({ "before": before, "after": after })),
        "trip_count": change.estimate.and_then(|estimate| estimate.least_trips),
    })
}

fn describe_remark(remark: &Remark) -> Value {
    json!({
        "function": remark.function,
        "location": remark.place.map(|place| position(place.location())),
        "kind": if remark.is_passed { "passed" } else { "missed" },
        "cause": remark.cause,
        "shape": remark.shape,
        "text": remark.text,
    })
}

pub fn report(
    optimizer: &Optimizer,
    changes: &[Change],
    remarks: &[Remark],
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
        "remarks": remarks.iter().map(describe_remark).collect::<Vec<_>>(),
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
