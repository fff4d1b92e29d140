//! What the user's compiler makes of a win, and what the win does to machine code.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::child::Interrupted;
use super::listing::{machine_instructions, opcodes};
use super::minimize::Win;
use super::patch::INSTCOMBINE;
use super::tools::Tools;

/// With the flags for `llc`.
pub const TARGETS: [(&str, &[&str]); 3] = [
    ("x86-64", &["-mtriple=x86_64-linux-gnu"]),
    ("aarch64", &["-mtriple=aarch64-linux-gnu"]),
    ("riscv64", &["-mtriple=riscv64-linux-gnu", "-mattr=+m,+c"]),
];

pub const VECTOR_TARGETS: [(&str, &[&str]); 2] =
    [("x86-64", &["-mtriple=x86_64-linux-gnu", "-mattr=+avx2"]), ("aarch64", &["-mtriple=aarch64-linux-gnu"])];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// The optimized source is longer than the optimized target.
    Missed,
    /// The compiler folds it when it runs once more.
    PhaseOrder,
    /// The compiler makes the target longer again.
    NotCanonical,
}

/// What is measured only for the example of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Effects {
    /// The change in the number of machine instructions, by target.
    pub machine: BTreeMap<String, i64>,
    /// Whether InstCombine makes the old code out of the new, so that it would loop with this fold.
    pub is_turned_back: bool,
}

/// The pair under the data layout of the win's sites.
pub fn reproducer(win: &Win, layout: &str) -> String {
    heading(layout) + &win.printer().pair()
}

pub fn heading(layout: &str) -> String {
    if layout.is_empty() { String::new() } else { format!("target datalayout = \"{layout}\"\n\n") }
}

pub fn status(tools: &Tools, win: &Win, layout: &str) -> Result<Status> {
    let pair = reproducer(win, layout);
    let optimized = tools.optimize("default<O2>", &pair)?;
    let size = |module: &str, name| opcodes(module, name).len();
    Ok(if size(&optimized, "tgt") < size(&optimized, "src") {
        Status::Missed
    } else if size(&optimized, "tgt") > size(&pair, "tgt") {
        Status::NotCanonical
    } else {
        Status::PhaseOrder
    })
}

/// How many machine instructions `@tgt` has more than `@src`, on each of the targets.
pub fn machine_change(tools: &Tools, pair: &str, targets: &[(&str, &[&str])]) -> Result<BTreeMap<String, i64>> {
    let mut changes = BTreeMap::new();
    for &(target, flags) in targets {
        match tools.compile(flags, pair) {
            Ok(code) => {
                let counts = machine_instructions(&code, &["src", "tgt"]);
                let count = |name| counts.get(name).copied().unwrap_or(0);
                changes.insert(target.into(), count("tgt") - count("src"));
            }
            Err(cause) if cause.is::<Interrupted>() => return Err(cause),
            // The user's LLVM need not have every back end.
            Err(_) => {}
        }
    }
    Ok(changes)
}

pub fn effects(tools: &Tools, win: &Win, layout: &str) -> Result<Effects> {
    // A call would make both sides save registers, which real uses seldom do.
    let stored = |line: &str| match line.trim().strip_prefix("call void @use.").and_then(|call| call.split_once('(')) {
        Some((_, value)) => format!("store volatile {}, ptr null\n", value.strip_suffix(')').unwrap_or(value)),
        None => format!("{line}\n"),
    };
    let machine = machine_change(tools, &String::from_iter(win.printer().pair().lines().map(stored)), &TARGETS)?;
    // A peephole would also fire where no sibling exists.
    let pair = reproducer(&win.without_siblings(), layout);
    let combined = tools.optimize(INSTCOMBINE, &pair)?;
    let new = opcodes(&combined, "tgt");
    Ok(Effects {
        machine,
        is_turned_back: new != opcodes(&pair, "tgt")
            && new == opcodes(&combined, "src")
            && new.len() >= opcodes(&pair, "src").len(),
    })
}
