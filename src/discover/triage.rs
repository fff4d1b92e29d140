//! What the user's compiler makes of a win, and what the win does to machine code.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::minimize::Win;
use super::tools::{Tools, body};

/// With the flags for `llc`.
pub const TARGETS: [(&str, &[&str]); 3] = [
    ("x86-64", &["-mtriple=x86_64-linux-gnu"]),
    ("aarch64", &["-mtriple=aarch64-linux-gnu"]),
    ("riscv64", &["-mtriple=riscv64-linux-gnu", "-mattr=+m,+c"]),
];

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triage {
    pub status: Status,
    /// The change in the number of machine instructions, by target.
    pub machine: BTreeMap<String, i64>,
}

/// The pair under the data layout of the win's sites.
pub fn reproducer(win: &Win, layout: &str) -> String {
    format!("{}{}", heading(layout), win.printer().pair())
}

pub fn heading(layout: &str) -> String {
    if layout.is_empty() { String::new() } else { format!("target datalayout = \"{layout}\"\n\n") }
}

fn machine_instructions(assembly: &str, name: &str) -> i64 {
    let lines = assembly
        .lines()
        .skip_while(|line| !line.starts_with(&format!("{name}:")))
        .take_while(|line| !line.starts_with(".Lfunc_end"));
    lines.filter(|line| line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(char::is_alphabetic))).count()
        as i64
}

pub fn triage(tools: &Tools, win: &Win, layout: &str) -> Result<Triage> {
    let pair = reproducer(win, layout);
    let optimized = tools.optimize("default<O2>", &pair)?;
    let size = |module: &str, name| body(module, name).iter().filter(|line| line.starts_with('%')).count();
    let status = match () {
        () if size(&optimized, "tgt") < size(&optimized, "src") => Status::Missed,
        () if size(&optimized, "tgt") > size(&pair, "tgt") => Status::NotCanonical,
        () => Status::PhaseOrder,
    };
    // A call would make both sides save registers, which real uses seldom do.
    let stored = |line: &str| match line.trim().strip_prefix("call void @use.").and_then(|call| call.split_once('(')) {
        Some((_, value)) => format!("store volatile {}, ptr null\n", value.strip_suffix(')').unwrap_or(value)),
        None => format!("{line}\n"),
    };
    let (module, mut machine): (String, _) = (win.printer().pair().lines().map(stored).collect(), BTreeMap::new());
    for (target, flags) in TARGETS {
        // The user's LLVM need not have every back end.
        if let Ok(assembly) = tools.compile(flags, &module) {
            machine
                .insert(target.into(), machine_instructions(&assembly, "tgt") - machine_instructions(&assembly, "src"));
        }
    }
    Ok(Triage { status, machine })
}
