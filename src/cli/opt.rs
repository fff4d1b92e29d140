//! `uncast opt`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::settings::{Search, Threads, progress_bar, ticker};
use super::{Status, files, report};
use crate::llvm::{Function, Module};
use crate::optimize::Cache;
use crate::pass::{Interest, Objective, Pass, Statistics, Survey};
use crate::target::Target;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    Text,
    Bitcode,
}

/// Optimize a module
#[derive(clap::Args)]
pub struct Opt {
    /// LLVM IR as text or bitcode; `-` for standard input
    input: PathBuf,
    /// Where to write: bitcode if the name ends in `.bc` or `.o`, otherwise text
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Write this format, whatever the output's name
    #[arg(long, value_enum, value_name = "FORMAT")]
    emit: Option<Emit>,
    #[command(flatten)]
    search: Search,
    /// What to minimize
    #[arg(long, value_enum, default_value = "instructions")]
    cost: Objective,
    /// Take prices from this target instead of the module's: a triple, or x86-64, aarch64, riscv64, amdgpu
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    threads: Threads,
    /// Keep the results of searches in this file, for later runs
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// Describe each change in this JSON file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write each change into this folder, as SMT-LIB queries and as a @src/@tgt pair
    #[arg(long, value_name = "DIR")]
    proofs: Option<PathBuf>,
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

/// How many casts and instructions there are, and how many casts are too wide to touch.
fn census(functions: &[Function]) -> [usize; 3] {
    functions.iter().flat_map(|function| function.instructions()).fold([0; 3], |[casts, all, wide], it| {
        [casts + usize::from(it.is_any_cast()), all + 1, wide + usize::from(it.is_cast() && it.decode().is_none())]
    })
}

fn summary([casts, instructions]: report::Counts, counts: Statistics, too_wide: usize) -> String {
    let mut summary =
        format!("casts {} -> {}, instructions {} -> {}; ", casts[0], casts[1], instructions[0], instructions[1]);
    summary += &format!("rewrites: {} proved, {} refuted, {} unknown", counts.proved, counts.refuted, counts.unknown);
    for (count, what) in [
        (counts.refused_by_target, "dearer on the target"),
        (too_wide, "casts too wide to touch"),
        (counts.over_budget, "fragments past the budget"),
    ] {
        summary.extend((count > 0).then(|| format!("; {count} {what}")));
    }
    summary
}

impl Opt {
    fn target(&self, module: &Module) -> Result<Target> {
        let triple = self.target.clone().unwrap_or_else(|| module.triple());
        let target = Target::new(&triple, self.cost.measure());
        if self.target.is_some() || self.cost != Objective::Instructions {
            ensure!(!triple.is_empty(), "{} names no target; choose one with --target", self.input.display());
            ensure!(target.is_known(), "LLVM has no target `{triple}`; try x86-64, aarch64, riscv64 or amdgpu");
        }
        Ok(target)
    }

    fn chosen(&self, all: &[Function]) -> Result<Vec<Function>> {
        let names: Vec<&str> = self.only_function.iter().map(|name| name.trim_start_matches('@')).collect();
        let chosen: Vec<Function> =
            all.iter().copied().filter(|function| names.is_empty() || names.contains(&&*function.0.name())).collect();
        if let Some(name) = names.iter().find(|&&name| !chosen.iter().any(|function| function.0.name() == name)) {
            bail!("{} defines no function called `{name}`", self.input.display());
        }
        Ok(chosen)
    }

    fn writes_bitcode(&self) -> bool {
        let is_named_so = self.output.extension().is_some_and(|extension| extension == "bc" || extension == "o");
        self.emit.map_or(is_named_so, |emit| emit == Emit::Bitcode)
    }

    /// Only the output may take the place of another file, and only that of the input.
    fn check_files_differ(&self) -> Result<()> {
        let mut named = vec![("the output", &self.output)];
        named.extend(self.report.iter().map(|path| ("the report", path)));
        named.extend(self.cache.iter().map(|path| ("the cache", path)));
        let written = named.len();
        named.extend(self.search.rule_files().iter().map(|path| ("rules", path)).filter(|it| it.1 != "-"));
        for (at, (role, path)) in named.iter().enumerate().take(written) {
            let input = Some(("the input", &self.input)).filter(|_| at > 0 && self.input != Path::new("-"));
            if let Some((other, _)) = named[at + 1..].iter().chain(&input).find(|it| files::is_same(path, it.1)) {
                bail!("{} cannot hold both {role} and {other}", path.display());
            }
        }
        Ok(())
    }

    pub fn run(self) -> Result<Status> {
        self.check_files_differ()?;
        let optimizer = self.search.optimizer()?;
        let module = files::read_module(&self.input)?;
        let (all, target) = (module.functions(), self.target(&module)?);
        let mut pass = Pass::lowering(self.cost, optimizer, target);
        if self.search.allows_closer_look() && self.cost != Objective::Throughput {
            pass.allow_closer_look();
        }
        let (before, bar, optimizer) = (census(&all), progress_bar("fragments", 0), pass.searches.optimizer.clone());
        pass.searches.pool = Some(self.threads.pool_for_casts(before[0], self.search.effort())?);
        pass.searches.progress = Some(ticker(&bar));
        pass.searches.cache = self.cache.as_ref().map(|path| Cache::open(path, &optimizer));
        pass.max_changes = self.max_rewrites.unwrap_or(usize::MAX);
        pass.changes = (self.report.is_some() || self.proofs.is_some()).then(Vec::new);
        pass.survey = self.report.as_ref().map(|_| Survey::new(Interest { misses: true, code: true }));
        let changed = pass.run(&self.chosen(&all)?);
        bar.finish_and_clear();
        pass.searches
            .cache
            .take()
            .and_then(|mut cache| cache.take_warning())
            .iter()
            .for_each(|warning| files::say(format_args!("warning: {warning}")));
        for function in changed {
            let bug = |message| {
                anyhow!("a bug in uncast left @{} invalid, so nothing was written: {message}", function.0.name())
            };
            function.verify().map_err(bug)?;
        }
        let (after, changes) = (census(&all), pass.changes.as_deref().unwrap_or_default());
        let counts = [0, 1].map(|at| [before[at], after[at]]);
        if let Some(folder) = &self.proofs {
            report::write_proofs(&optimizer, changes, folder)?;
        }
        if let Some(path) = &self.report {
            let remarks = pass.survey.as_mut().map(|survey| survey.take_remarks(changes)).unwrap_or_default();
            files::write(path, report::report(&optimizer, changes, &remarks, pass.statistics(), counts).as_bytes())?;
        }
        files::write(&self.output, &module.to_bytes(self.writes_bitcode()))?;
        if !self.quiet {
            files::say(summary(counts, pass.statistics(), after[2]));
        }
        // Freeing a large module takes a noticeable share of the run.
        std::mem::forget((pass, module));
        Ok(Status::Done)
    }
}
