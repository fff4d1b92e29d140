//! `uncast opt`

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::settings::{Search, Threads, progress_bar};
use super::{Status, files};
use crate::llvm::{Function, Measure, Pass, Target};

/// Optimize a module
#[derive(clap::Args)]
pub struct Opt {
    /// LLVM IR as text or bitcode; `-` for standard input
    input: PathBuf,
    /// Where to write: bitcode if the name ends in `.bc`, otherwise text
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    threads: Threads,
    /// Change only the function of this name
    #[arg(long, value_name = "NAME")]
    only_function: Vec<String>,
    /// Stop after this many changes
    #[arg(long, value_name = "N")]
    max_rewrites: Option<usize>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
}

/// How many casts and instructions there are, and how many are too wide to touch.
fn census(functions: &[Function]) -> [usize; 3] {
    functions.iter().flat_map(|function| function.instructions()).fold([0; 3], |[casts, all, wide], it| {
        let is_too_wide = it.is_cast() && it.decode().is_none();
        [casts + usize::from(it.is_cast()), all + 1, wide + usize::from(is_too_wide)]
    })
}

impl Opt {
    pub fn run(self) -> Result<Status> {
        let optimizer = self.search.optimizer()?;
        let module = files::read_module(&self.input)?;
        let (all, target) = (module.functions(), Target::new(&module.triple(), Measure::Size));
        let names: Vec<&str> = self.only_function.iter().map(|name| name.trim_start_matches('@')).collect();
        let chosen: Vec<Function> =
            all.iter().copied().filter(|function| names.is_empty() || names.contains(&&*function.0.name())).collect();
        if let Some(name) = names.iter().find(|&&name| !chosen.iter().any(|function| function.0.name() == name)) {
            bail!("{} defines no function called `{name}`", self.input.display());
        }
        let (before, pool, bar) = (census(&all), self.threads.pool()?, progress_bar("fragments", 0));
        let progress = |count: usize| {
            bar.set_length(count as u64);
            bar.inc(1);
        };
        let mut pass = Pass::new(&optimizer, &target);
        pass.searches.pool = Some(&pool);
        pass.searches.progress = Some(&progress);
        pass.max_changes = self.max_rewrites.unwrap_or(usize::MAX);
        let changed = pass.run(&chosen);
        bar.finish_and_clear();
        for function in changed {
            let bug = |message| {
                anyhow!("a bug in uncast left @{} invalid, so nothing was written: {message}", function.0.name())
            };
            function.verify().map_err(bug)?;
        }
        files::write(
            &self.output,
            &module.to_bytes(self.output.extension().is_some_and(|extension| extension == "bc")),
        )?;
        if !self.quiet {
            let (after, counts) = (census(&all), pass.statistics());
            let mut summary =
                format!("casts {} -> {}, instructions {} -> {}; ", before[0], after[0], before[1], after[1]);
            summary +=
                &format!("rewrites: {} proved, {} refuted, {} unknown", counts.proved, counts.refuted, counts.unknown);
            for (count, what) in
                [(counts.refused_by_target, "dearer on the target"), (after[2], "casts too wide to touch")]
            {
                summary.extend((count > 0).then(|| format!("; {count} {what}")));
            }
            files::say(summary);
        }
        // Freeing a large module takes a noticeable share of the run.
        std::mem::forget((pass, module));
        Ok(Status::Done)
    }
}
