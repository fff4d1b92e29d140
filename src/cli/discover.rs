//! `uncast discover`

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::progress::Progress;
use super::settings::{RuleChoice, Threads, ticker};
use super::{Status, files};
use crate::discover::{
    Baseline, Corpus, FINDING_FILES, Findings, Input, Shard, Store, Tools, harvest_module, list_inputs, list_tests,
    render,
};
use crate::optimize::{Cache, Effort, Searches};

/// Find, generalize, prove and rank the folds that a compiler misses in a corpus
#[derive(clap::Args)]
pub struct Discover {
    /// Modules, folders of .ll and .bc files, compile_commands.json, Cargo.toml, or the files of shards
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The folder for the findings. A run that was killed resumes from it
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The compiler to triage against; `llc` is looked for beside it
    #[arg(long, value_name = "PATH", default_value = concat!("opt-", env!("UNCAST_LLVM_VERSION")))]
    opt: PathBuf,
    /// The compiler for the entries of a compile_commands.json, and for --check-patches
    #[arg(long, value_name = "PATH", default_value = concat!("clang-", env!("UNCAST_LLVM_VERSION")))]
    clang: PathBuf,
    /// Leave out the findings of the run in this folder
    #[arg(long, value_name = "OLD_DIR")]
    baseline: Option<PathBuf>,
    /// Build the C++ of the findings into a plugin for `opt`, test each fold, and rank by its effect on the corpus
    #[arg(long, conflicts_with_all = ["harvest_shard", "search_shard"])]
    check_patches: bool,
    /// Also run each fold on InstCombine's tests in this checkout of LLVM, or on the .ll files of this folder. Implies
    /// --check-patches
    #[arg(long, value_name = "DIR", conflicts_with_all = ["harvest_shard", "search_shard"])]
    llvm_tests: Option<PathBuf>,
    /// Only harvest this part of the inputs, into DIR/shards/I-of-N.harvest
    #[arg(long, value_name = "I/N", conflicts_with_all = ["search_shard", "baseline"])]
    harvest_shard: Option<Shard>,
    /// Only search this part of the fragments, into DIR/shards/I-of-N.wins
    #[arg(long, value_name = "I/N", conflicts_with = "baseline")]
    search_shard: Option<Shard>,
    /// Internal: print the fragments of the module on standard input, which INPUT names
    #[arg(long, hide = true)]
    harvest_module: bool,
    #[command(flatten)]
    rules: RuleChoice,
    #[command(flatten)]
    threads: Threads,
}

impl Discover {
    pub fn run(self) -> Result<Status> {
        if self.harvest_module {
            files::print(harvest_module(&self.inputs[0], &files::read("-".as_ref())?)?)?;
            return Ok(Status::Done);
        }
        self.threads.pool()?.install(|| self.discover()).map(|()| Status::Done)
    }

    fn write_shard(&self, Shard(index, count): Shard, extension: &str, bytes: &[u8]) -> Result<()> {
        files::make_folder(&self.output.join("shards"))?;
        files::write(&self.output.join(format!("shards/{index}-of-{count}.{extension}")), bytes)
    }

    fn discover(&self) -> Result<()> {
        let optimizer = Arc::new(self.rules.optimizer(Effort::Full)?);
        let known = self.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
        let tools = self.harvest_shard.or(self.search_shard).is_none().then(|| Tools::new(&self.opt)).transpose()?;
        let llvm_tests = self.llvm_tests.as_deref().map(list_tests).transpose()?.unwrap_or_default();
        let checks_patches = self.check_patches || self.llvm_tests.is_some();
        if let Some(tools) = tools.as_ref().filter(|_| checks_patches) {
            tools.compiler_flags()?;
        }
        let inputs = list_inputs(&self.inputs, &self.output);
        ensure!(!inputs.is_empty(), "the inputs hold no .ll or .bc file; for a cargo project, name its Cargo.toml");
        let is_own = |(number, _): &(u64, Input)| self.harvest_shard.is_none_or(|shard| shard.holds(*number));
        let inputs: Vec<Input> = (0..).zip(inputs).filter(is_own).map(|(_, input)| input).collect();
        let (store, part) = (Store::open(&self.output)?, self.search_shard.unwrap_or(Shard::WHOLE));
        let progress = Progress::start();
        let corpus = Corpus::harvest(&inputs, part, &self.clang, &store, progress.bar("inputs", inputs.len()))?;
        if let Some(shard) = self.harvest_shard {
            return self.write_shard(shard, "harvest", &corpus.to_bytes()?);
        }
        let is_nothing_read = corpus.skipped.len() == inputs.len()
            && !inputs.iter().any(|input| matches!(input, Input::Harvest(_) | Input::Wins(_)));
        let mut searches = Searches::new(optimizer.clone());
        searches.pool = Some(self.threads.pool()?);
        searches.progress = Some(ticker(&progress.bar("fragments", 0)));
        searches.cache = Some(Cache::open(&store.cache_path(&format!("{}-of-{}", part.0, part.1)), &optimizer));
        let wins = corpus.search(&inputs, &mut searches, &store, &|count| progress.bar("wins cut down", count))?;
        searches
            .cache
            .iter_mut()
            .filter_map(Cache::take_warning)
            .for_each(|warning| files::say(format_args!("warning: {warning}")));
        let Some(tools) = tools else { return self.write_shard(part, "wins", &wins.to_bytes()?) };
        wins.skipped.iter().for_each(|(input, cause)| files::say(format_args!("warning: skipped {input}: {cause}")));
        ensure!(!is_nothing_read, "none of the inputs could be read");
        let bar = |unit: &str, count| progress.bar(unit, count);
        let mut all = Findings::new(wins, &optimizer, &tools, &store, &bar)?;
        known.remove_from(&mut all);
        if checks_patches {
            all.check_patches(&llvm_tests, &tools, &self.clang, &store, &bar)?;
            for failed in &all.unmeasured {
                files::say(format_args!("warning: the folds could not run on {}: {}", failed.input, failed.cause));
            }
            let checks = || all.findings.iter().filter_map(|finding| finding.patch_check.as_ref());
            files::say(format_args!(
                "{} of {} patches pass their tests",
                checks().filter(|it| it.passed).count(),
                checks().count()
            ));
        }
        self.publish(&all, &render(&all, &tools)?)
    }

    fn publish(&self, all: &Findings, texts: &[(PathBuf, String)]) -> Result<()> {
        let earlier = Baseline::read(&self.output).unwrap_or_default();
        for (name, text) in texts {
            let path = self.output.join(name);
            files::make_folder(path.parent().context("a file has a folder")?)?;
            files::write(&path, text.as_bytes())?;
        }
        // Only what an earlier run wrote goes, and a folder with anything else in it stays.
        let written: HashSet<&PathBuf> = texts.iter().map(|text| &text.0).collect();
        for id in earlier.ids().filter(|id| id.chars().all(|c| c.is_ascii_hexdigit())) {
            let folder = PathBuf::from("findings").join(id);
            let stale = FINDING_FILES.map(|name| folder.join(name)).into_iter().filter(|path| !written.contains(path));
            stale.for_each(|path| _ = std::fs::remove_file(self.output.join(path)));
            let _ = std::fs::remove_dir(self.output.join(folder));
        }
        let (count, page) = (all.findings.len(), self.output.join("index.html"));
        let new = if self.baseline.is_some() { "new " } else { "" };
        if !all.examples.is_empty() {
            files::say(format_args!(
                "{} {new}missed folds have no rule, and are listed as examples",
                all.examples.len()
            ));
        }
        files::say(format_args!(
            "{count} {new}findings from {} sites, {} inputs skipped; see {}",
            all.sites,
            all.skipped.len(),
            page.display()
        ));
        Ok(())
    }
}
