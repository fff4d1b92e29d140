//! The examples among the folds through memory and of pointers. No rule can speak of those.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use regex::Regex;

use super::corpus::Sites;
use super::example::{Example, Ungeneralized};
use super::listing::{function, ir_instructions, opcodes};
use super::patch::verify;
use super::triage::{Status, TARGETS, heading, machine_change};
use super::{Store, Tools};
use crate::llvm::Module;
use crate::optimize::Optimizer;
use crate::pass::Pass;
use crate::target::{Measure, Target};

/// The slice with what the pass makes of it as `@tgt`. `None` unless that is shorter and `verify` proves it.
fn proved_pair(slice: &str, layout: &str, optimizer: &Optimizer) -> Option<String> {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"!\d+").expect("a valid pattern"));
    let module = Module::parse("the slice", (heading(layout) + slice).as_bytes()).ok()?;
    Pass::new(optimizer.clone(), Target::new("", Measure::Size)).run(&module.functions());
    let folded = function(&String::from_utf8_lossy(&module.to_bytes(false)), "src").join("\n");
    // The only metadata of a slice is the empty node of `!noundef`.
    let target = NUMBERED.replace_all(&folded, "!{}").replacen("@src(", "@tgt(", 1);
    let pair = format!("{}{slice}\n{target}\n}}\n", heading(layout));
    (gain(&pair) > 0 && verify(&pair).is_ok()).then_some(pair)
}

fn gain(pair: &str) -> i64 {
    ir_instructions(pair, "src") - ir_instructions(pair, "tgt")
}

/// The commonest of some pairs with the same opcodes stands for all.
fn example(group: &[(String, &Sites)], tools: &Tools, store: &Store) -> Result<Example> {
    let (pair, _) = group.iter().min_by_key(|(pair, sites)| (Reverse(sites.count), pair)).expect("a group has a pair");
    let mut all = Sites::default();
    group.iter().for_each(|(_, sites)| all.merge(sites));
    let code = |name| Vec::from_iter(function(pair, name).into_iter().skip(1).map(|line| line.trim().to_string()));
    let portable = pair.lines().filter(|line| !line.starts_with("target")).collect::<Vec<_>>().join("\n");
    let machine = || machine_change(tools, &portable, &TARGETS);
    Ok(Example {
        status: Status::Missed,
        sites: all.count,
        source_lines: all.source_lines(),
        programs: all.programs,
        places: all.places,
        instructions_saved: gain(pair),
        machine_instructions: store.remember("slice-effects", &(pair, &tools.identity), machine)?,
        before: code("src"),
        after: code("tgt"),
        facts: Vec::new(),
        siblings: Vec::new(),
        win: None,
        pair: pair.clone(),
        is_turned_back: false,
    })
}

/// The proved folds of `slices` that `opt -O2` misses.
pub fn examples(
    slices: &BTreeMap<String, Sites>,
    optimizer: &Optimizer,
    tools: &Tools,
    store: &Store,
    bar: ProgressBar,
) -> Result<Vec<Ungeneralized>> {
    let missed = |(slice, sites): (&String, &Sites)| {
        let layout = sites.layout.as_deref().unwrap_or_default();
        store.remember("slice", &(slice, layout, &tools.identity), || {
            let Some(pair) = proved_pair(slice, layout, optimizer) else { return Ok(None) };
            Ok((gain(&tools.optimize("default<O2>", &pair)?) > 0).then_some(pair))
        })
    };
    let pairs = Vec::from_iter(slices).into_par_iter().with_max_len(1).progress_with(bar).map(missed);
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for (pair, sites) in pairs.collect::<Result<Vec<Option<String>>>>()?.into_iter().zip(slices.values()) {
        let Some(pair) = pair else { continue };
        let outline = ["src", "tgt"].map(|side| (opcodes(&pair, side), ir_instructions(&pair, side)));
        let id = blake3::hash(&serde_json::to_vec(&outline)?).to_hex()[..12].into();
        groups.entry(id).or_default().push((pair, sites));
    }
    groups
        .into_par_iter()
        .map(|(id, group)| Ok(Ungeneralized { id, example: example(&group, tools, store)? }))
        .collect()
}
