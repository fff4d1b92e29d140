//! Runs the built folds over a whole module, each on copies of its own of the functions where it fires.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::plugin::Plugin;
use crate::discover::listing::{function, ir_instructions};

/// What one fold does to one function.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// The number of the fold in the plugin.
    pub fold: usize,
    pub function: String,
    pub fires: usize,
    /// Whether it went on firing after InstCombine had run again several times.
    pub loops: bool,
    /// The names of the copies without the fold and with it, in [`Survey::module`].
    pub copies: [String; 2],
}

pub struct Survey {
    pub changes: Vec<Change>,
    /// Only the copies have bodies.
    pub module: String,
}

impl Change {
    /// Reads a line that the pass `survey` of the plugin wrote.
    fn parse(line: &str) -> Option<Change> {
        let words: Vec<&str> = line.strip_prefix("changed ")?.splitn(6, ' ').collect();
        let [fold, fires, loops, before, after, function] = words[..] else { return None };
        Some(Change {
            fold: fold.parse().ok()?,
            function: function.into(),
            fires: fires.parse().ok()?,
            loops: loops == "1",
            copies: [before, after].map(String::from),
        })
    }
}

impl Survey {
    /// InstCombine runs before and after each fold, and then the function passes of `clean_up`.
    pub fn of(path: &Path, plugin: &Plugin, clean_up: &str) -> Result<Survey> {
        let folds = Vec::from_iter(plugin.passing.iter().map(usize::to_string)).join(";");
        let passes = format!("survey<{folds}>,globaldce,function({clean_up})");
        let (module, log) = plugin.tools.optimize_file(&plugin.path(), &passes, path)?;
        Ok(Survey { changes: log.lines().filter_map(Change::parse).collect(), module })
    }

    /// Below zero if the fold saves some.
    pub fn instructions(&self, change: &Change) -> i64 {
        let [before, after] = change.copies.each_ref().map(|name| ir_instructions(&self.module, name));
        after - before
    }

    /// The hunks of a unified diff, without metadata and comments. Empty if the two copies ended up alike.
    pub fn diff(&self, change: &Change) -> String {
        /// The lines around a change, as in `diff -U2`.
        const CONTEXT: usize = 2;
        let bare = |line: &&str| {
            let end = [", !", "  ; preds"].into_iter().filter_map(|start| line.find(start)).min();
            format!("{}\n", line[..end.unwrap_or(line.len())].trim_end())
        };
        let [before, after]: [String; 2] =
            change.copies.each_ref().map(|name| function(&self.module, name).iter().skip(1).map(bare).collect());
        similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(CONTEXT).to_string()
    }
}
