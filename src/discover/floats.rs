//! The findings among the wins with floats.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;

use super::corpus::Sites;
use super::example::Example;
use super::finding::{FIXED_WIDTHS, Finding, LONGER, TURNED_BACK, UNPROVED, missing};
use super::generalize::FloatFold;
use super::minimize::Win;
use super::patch::Patch;
use super::{Store, Tools};
use crate::optimize::Optimizer;

/// The wins of one rule, and the fold of each.
type Group = (Vec<FloatFold>, Vec<(Win, Sites)>);

/// Takes the wins for which a rule about floats is proved out of `wins`, and makes a finding of each rule.
pub fn take_findings(
    wins: &mut Vec<(Win, Sites)>,
    optimizer: &Optimizer,
    tools: &Tools,
    store: &Store,
    bar: &dyn Fn(&str, usize) -> ProgressBar,
) -> Result<Vec<Finding>> {
    let folds = wins.par_iter().with_max_len(1).progress_with(bar("wins tried as folds of floats", wins.len()));
    let folds: Vec<_> = folds.map(|(win, _)| FloatFold::of(win, optimizer, store)).collect::<Result<_>>()?;
    let mut groups = BTreeMap::<String, Group>::new();
    for (member, fold) in std::mem::take(wins).into_iter().zip(folds) {
        match fold {
            Some(fold) => {
                let (folds, members) = groups.entry(fold.rule.text.clone()).or_default();
                folds.push(fold);
                members.push(member);
            }
            None => wins.push(member),
        }
    }
    let of_group = |(_, (folds, members)): (String, Group)| {
        let example = Example::new(&members, tools, store)?;
        let at =
            members.iter().position(|member| Some(&member.0) == example.win.as_ref()).expect("the example is a member");
        finding(&folds[at], example, tools, store)
    };
    groups.into_par_iter().map(of_group).collect()
}

fn finding(fold: &FloatFold, example: Example, tools: &Tools, store: &Store) -> Result<Finding> {
    let key = (&fold.rule.text, &fold.instances, &tools.identity);
    let patch: Patch = store.remember("float-patch", &key, || Patch::of_floats(fold, tools))?;
    let (before, after) = (fold.before(), fold.after());
    let general_in_width = fold.rule.widths.iter().flatten().all(|&width| width == 1);
    let drawbacks = [
        (example.is_turned_back, TURNED_BACK),
        (example.machine_instructions.values().filter(|&&change| change > 0).count() > 1, LONGER),
        (patch.proof.is_none(), UNPROVED),
        (!general_in_width, FIXED_WIDTHS),
    ];
    // Building an instruction weighs more than matching one, as in a fold of integers.
    let length = 4 + 2 * fold.matched().len() + 4 * fold.created().len();
    Ok(Finding {
        id: fold.rule.id(),
        rule: fold.rule.text.clone(),
        general_in_width,
        title: format!("[InstCombine] Fold `{before}` to `{after}`"),
        fold: format!("{before} --> {after}"),
        preconditions: fold.preconditions(),
        flags: Vec::new(),
        proved_up_to: None,
        pass: if fold.created().is_empty() { "InstSimplify" } else { "InstCombine" },
        missing: missing(&example, &patch),
        neighbours: patch.neighbours.clone(),
        vector_instructions: patch.vector_instructions.clone(),
        drawbacks: drawbacks.into_iter().filter(|it| it.0).map(|it| it.1).collect(),
        score: 4 * example.worth() / length as u64,
        no_code: patch.code.as_ref().err().map(ToString::to_string),
        patch_check: None,
        effect: None,
        llvm_tests: None,
        example,
        patch,
    })
}
