//! The options that several subcommands share.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::files;
use crate::optimize::thread_pool;
use crate::{Effort, Optimizer, Rules};

#[derive(Clone, Copy, clap::ValueEnum)]
enum EffortName {
    /// Rules, and a little synthesis in a small module; fast enough for every build
    Fast,
    /// Larger e-graphs, then synthesis of what no rule says
    Full,
}

#[derive(clap::Args)]
pub struct Search {
    /// How hard to look [default: fast; `simplify` goes on to full if that finds nothing]
    #[arg(long, value_enum)]
    effort: Option<EffortName>,
    /// For benchmarks: apply the rules one step at a time, and only where that gains
    #[arg(long, hide_short_help = true)]
    greedy: bool,
    /// Search a small module only as a large one is searched: near casts, and at the fast effort by rules alone
    #[arg(long, hide_short_help = true)]
    no_closer_look: bool,
    #[command(flatten)]
    rules: RuleChoice,
}

#[derive(clap::Args)]
pub struct RuleChoice {
    /// Also use the rules in this file
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Leave out the rule of this name
    #[arg(long, value_name = "NAME")]
    without_rule: Vec<String>,
}

impl RuleChoice {
    pub fn optimizer(&self, effort: Effort) -> Result<Optimizer> {
        if self.rules.is_empty() && self.without_rule.is_empty() {
            return Ok(Optimizer::new(effort));
        }
        let mut rules = Rules::shipped();
        for path in &self.rules {
            rules.add(&path.to_string_lossy(), &files::read_text(path)?)?;
        }
        for (at, name) in self.without_rule.iter().enumerate() {
            if !rules.remove(name) && !self.without_rule[..at].contains(name) {
                bail!("there is no rule called `{name}`");
            }
        }
        Ok(Optimizer::new(effort).with_rules(rules))
    }
}

impl Search {
    /// The optimizer of the full effort, if the user chose no effort.
    pub fn fallback(&self) -> Option<Result<Optimizer>> {
        (self.effort.is_none() && !self.greedy).then(|| self.rules.optimizer(Effort::Full))
    }

    /// Synthesis would find again what a rule that is left out does.
    pub fn allows_closer_look(&self) -> bool {
        !self.greedy && !self.no_closer_look && self.rules.without_rule.is_empty()
    }

    pub fn rule_files(&self) -> &[PathBuf] {
        &self.rules.rules
    }

    pub fn effort(&self) -> Effort {
        match self.effort {
            Some(EffortName::Fast) | None => Effort::Fast,
            Some(EffortName::Full) => Effort::Full,
        }
    }

    pub fn optimizer(&self) -> Result<Optimizer> {
        let optimizer = self.rules.optimizer(self.effort())?;
        Ok(if self.greedy { optimizer.greedy() } else { optimizer })
    }
}

#[derive(clap::Args)]
pub struct Threads {
    /// The most threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u16>>,
}

impl Threads {
    fn count(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), |jobs| jobs.get().into())
    }

    pub fn pool(&self) -> Result<rayon::ThreadPool> {
        Ok(thread_pool(self.count()).build()?)
    }

    /// A pool for optimizing a module with so many casts. Each thread sets up 16 MiB for Z3, so there are no
    /// more than the module can keep busy, and the calling thread is one of them.
    pub fn pool_for_casts(&self, casts: usize, effort: Effort) -> Result<rayon::ThreadPool> {
        // So many take some tens of milliseconds to search, which pays for setting up a thread.
        let casts_per_thread = if effort == Effort::Fast { 256 } else { 16 };
        let threads = self.count().min(casts.div_ceil(casts_per_thread)).max(1);
        Ok(thread_pool(threads).use_current_thread().build()?)
    }
}

/// Shows only on a terminal, and clears itself when dropped.
pub fn progress_bar(unit: &str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{elapsed}}"));
    ProgressBar::new(length as u64)
        .with_style(style.expect("a valid template"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

/// Moves `bar` on by one, of as many as it is told.
pub fn ticker(bar: &ProgressBar) -> Box<dyn Fn(usize) + Sync> {
    let bar = bar.clone();
    Box::new(move |count| {
        bar.set_length(count as u64);
        bar.inc(1);
    })
}
