//! What a built fold does to the corpus, after the usual clean-up passes and the back end.
//!
//! An example cannot tell. A fold that saves one instruction there may open the way for many more, or may take a
//! pattern away from the back end.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::plugin::Plugin;
use super::survey::Survey;
use crate::discover::listing::machine_instructions;
use crate::discover::triage::TARGETS;
use crate::source::demangle;

/// The passes that follow InstCombine in `-O2` and tidy up after it. The loop passes would work on their own output.
const CLEAN_UP: &str = "early-cse,correlated-propagation,simplifycfg,adce,instcombine<no-verify-fixpoint>";
/// A person reads no more diffs than this.
const MAX_CHANGES: usize = 20;

/// A function of the corpus that a fold changes. Below zero is better.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub function: String,
    pub module: String,
    pub ir_instructions: i64,
    pub machine_instructions: i64,
    pub diff: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effect {
    pub fires: usize,
    /// The functions that differ after the clean-up, and those among them whose machine code grows.
    pub functions: usize,
    pub functions_that_grow: usize,
    pub ir_instructions: i64,
    pub machine_instructions: i64,
    pub loops: bool,
    /// The functions that change most, for better or worse.
    pub changes: Vec<Changed>,
}

impl Effect {
    pub fn add(&mut self, other: Effect) {
        self.fires += other.fires;
        self.functions += other.functions;
        self.functions_that_grow += other.functions_that_grow;
        self.ir_instructions += other.ir_instructions;
        self.machine_instructions += other.machine_instructions;
        self.loops |= other.loops;
        self.changes.extend(other.changes);
        self.changes.sort_by_key(|it| Reverse((it.machine_instructions.abs(), it.ir_instructions.abs())));
        self.changes.truncate(MAX_CHANGES);
    }

    /// The instructions that it saves, of both kinds together.
    pub fn score(&self) -> u64 {
        (-self.ir_instructions - self.machine_instructions).max(0) as u64
    }

    pub fn drawbacks(&self) -> impl Iterator<Item = &'static str> + use<> {
        let idle = "The C++ does not fire in the corpus: InstCombine cannot see the facts there, or a guard stops it.";
        let is_futile = self.fires > 0 && self.ir_instructions >= 0 && self.machine_instructions >= 0;
        let all = [
            (self.fires == 0, idle),
            (self.loops, "In the corpus InstCombine turns the new code back, so the two would loop."),
            (is_futile, "After the clean-up passes it saves nothing in the corpus."),
            (self.machine_instructions > 0, "The corpus compiles to more machine instructions with it."),
        ];
        all.into_iter().filter(|it| it.0).map(|it| it.1)
    }

    /// The effect on each function of the module in `path`, with the number of its fold. `name` is for the reports.
    pub fn on_module(path: &Path, name: &str, plugin: &Plugin) -> Result<Vec<(usize, Effect)>> {
        let survey = Survey::of(path, plugin, CLEAN_UP)?;
        if survey.changes.is_empty() {
            return Ok(Vec::new());
        }
        let has_target = survey.module.lines().any(|line| line.starts_with("target triple"));
        let assembly = plugin.tools.compile(if has_target { &[] } else { TARGETS[0].1 }, &survey.module)?;
        let copies: Vec<&str> = survey.changes.iter().flat_map(|it| &it.copies).map(String::as_str).collect();
        let (counts, mut all) = (machine_instructions(&assembly, &copies), Vec::new());
        for change in &survey.changes {
            let mut effect = Effect { fires: change.fires, loops: change.loops, ..Effect::default() };
            let diff = survey.diff(change);
            if !diff.is_empty() {
                let [before, after] = change.copies.each_ref().map(|name| counts.get(&**name).copied().unwrap_or(0));
                (effect.ir_instructions, effect.machine_instructions) = (survey.instructions(change), after - before);
                (effect.functions, effect.functions_that_grow) = (1, usize::from(after > before));
                effect.changes.push(Changed {
                    function: demangle(&change.function),
                    module: name.into(),
                    ir_instructions: effect.ir_instructions,
                    machine_instructions: effect.machine_instructions,
                    diff,
                });
            }
            all.push((change.fold, effect));
        }
        Ok(all)
    }
}
