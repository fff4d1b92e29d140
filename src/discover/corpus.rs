//! The distinct fragments of a corpus and the wins among them, as tallies that merge in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ParallelProgressIterator, ProgressBar};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::minimize::{Win, minimize};
use super::{Input, Store, cargo, child};
use crate::fragment::{Fragment, ValueId};
use crate::llvm::Module;
use crate::optimize::{Effort, Optimizer, Searches};
use crate::pass::{Pass, harvest, harvest_slices};

const FORMAT: &str = "uncast shard 1";
/// Memory must not grow with the corpus, so only the first few of each are kept, in sorted order.
const MAX_PROGRAMS: usize = 64;
const MAX_PLACES: usize = 5;
const MAX_LINES: usize = 256;

/// One of several parts of the work, counted from 1: `2/8`.
#[derive(Clone, Copy, Debug)]
pub struct Shard(pub u64, pub u64);

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let shard =
            text.split_once('/').and_then(|(index, count)| Some(Shard(index.parse().ok()?, count.parse().ok()?)));
        shard.filter(|shard| (1..=shard.1).contains(&shard.0)).ok_or("expected a part and their number, such as 2/8")
    }
}

impl Shard {
    pub const WHOLE: Shard = Shard(1, 1);

    pub fn holds(self, number: u64) -> bool {
        number % self.1 + 1 == self.0
    }

    fn holds_fragment(self, fragment: &Fragment) -> bool {
        let hash = || blake3::hash(&serde_json::to_vec(fragment).expect("a fragment is plain data"));
        self.1 == 1 || self.holds(u64::from_le_bytes(std::array::from_fn(|at| hash().as_bytes()[at])))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub program: String,
    pub function: String,
    /// As `file:line:column`, if the module has debug information.
    pub location: Option<String>,
}

/// Where something occurs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sites {
    pub count: u64,
    pub programs: BTreeSet<String>,
    pub places: BTreeSet<Place>,
    /// The distinct source lines, as hashes. The first shards had none.
    #[serde(default)]
    lines: BTreeSet<u64>,
    /// The data layout for a reproducer: that of the module which sorts first, so that the order of merging does not matter.
    pub layout: Option<String>,
    /// The places and lines of a fragment's other instructions, by their index, since its win may be at one of those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inner: BTreeMap<usize, Sites>,
}

fn keep_first<T: Ord + Clone>(set: &mut BTreeSet<T>, more: &BTreeSet<T>, limit: usize) {
    set.extend(more.iter().cloned());
    while set.len() > limit {
        set.pop_last();
    }
}

impl Place {
    /// Identifies the source line. Inlined and unrolled copies of a line have the same hash. Without debug
    /// information the function stands for the line.
    fn line(&self) -> u64 {
        let line = self.location.as_deref().and_then(|location| Some(location.rsplit_once(':')?.0));
        let text = line.map_or_else(|| format!("{}\n{}", self.program, self.function), String::from);
        u64::from_le_bytes(std::array::from_fn(|at| blake3::hash(text.as_bytes()).as_bytes()[at]))
    }
}

impl Sites {
    fn at(place: Place) -> Sites {
        Sites { lines: [place.line()].into(), places: [place].into(), ..Sites::default() }
    }

    /// The sites of one instruction of the fragment.
    fn of(&self, id: ValueId) -> Sites {
        let Sites { places, lines, .. } = self.inner.get(&id.index()).unwrap_or(self).clone();
        Sites { places, lines, inner: BTreeMap::new(), ..self.clone() }
    }

    pub fn source_lines(&self) -> usize {
        self.lines.len().max(self.places.iter().map(Place::line).collect::<BTreeSet<_>>().len())
    }

    pub fn merge(&mut self, other: &Sites) {
        self.count += other.count;
        keep_first(&mut self.programs, &other.programs, MAX_PROGRAMS);
        keep_first(&mut self.places, &other.places, MAX_PLACES);
        keep_first(&mut self.lines, &other.lines, MAX_LINES);
        self.layout = self.layout.take().into_iter().chain(other.layout.clone()).min();
        other.inner.iter().for_each(|(&at, sites)| self.inner.entry(at).or_default().merge(sites));
    }
}

/// The sites of each fragment or of each win, and the inputs that could not be read, with the cause.
pub struct Tally<T> {
    pub sites: FxHashMap<T, Sites>,
    pub skipped: BTreeMap<String, String>,
    /// The file of each module that was read, with its name for the reports.
    pub modules: BTreeMap<String, String>,
    /// The sites of the folds through memory and of pointers, by the text of their code.
    pub slices: Slices,
}

/// The first line of a shard: the format, the number of further lines, and the lists of a [`Tally`]. The first
/// shards had no modules and no slices.
#[derive(Deserialize)]
struct Heading(
    String,
    usize,
    BTreeMap<String, String>,
    #[serde(default)] Option<BTreeMap<String, String>>,
    #[serde(default)] Slices,
);

type Slices = BTreeMap<String, Sites>;

pub type Corpus = Tally<Fragment>;
pub type Wins = Tally<Win>;

impl<T> Default for Tally<T> {
    fn default() -> Tally<T> {
        Tally { sites: FxHashMap::default(), skipped: BTreeMap::new(), modules: BTreeMap::new(), slices: Slices::new() }
    }
}

impl<T: Eq + Hash + Serialize + DeserializeOwned> Tally<T> {
    fn add(&mut self, thing: T, sites: &Sites) {
        self.sites.entry(thing).or_default().merge(sites);
    }

    fn add_slices(&mut self, slices: impl IntoIterator<Item = (String, Sites)>) {
        slices.into_iter().for_each(|(text, sites)| self.slices.entry(text).or_default().merge(&sites));
    }

    /// A line of JSON for the heading, and one for each thing.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut lines = self.sites.iter().map(|entry| serde_json::to_string(&entry)).collect::<Result<Vec<_>, _>>()?;
        lines.sort();
        lines.insert(0, serde_json::to_string(&(FORMAT, lines.len(), &self.skipped, &self.modules, &self.slices))?);
        Ok((lines.join("\n") + "\n").into())
    }

    /// Adds the things of a shard's file that are wanted.
    fn read(&mut self, path: &Path, is_wanted: impl Fn(&T) -> bool) -> Result<()> {
        let mut read = || {
            let mut json = serde_json::Deserializer::from_reader(BufReader::new(std::fs::File::open(path)?));
            let Heading(format, mut left, skipped, modules, slices) = Heading::deserialize(&mut json)?;
            ensure!(format == FORMAT, "it is in the format `{format}`, and this uncast knows `{FORMAT}`");
            let lists_modules = modules.is_some();
            self.skipped.extend(skipped);
            self.add_slices(slices);
            self.modules.extend(modules.into_iter().flatten());
            for entry in json.into_iter() {
                let (thing, sites): (T, Sites) = entry?;
                let modules = sites.programs.iter().filter(|it| !lists_modules && !it.ends_with(".json"));
                self.modules.extend(modules.map(|path| (path.clone(), path.clone())));
                left = left.wrapping_sub(1);
                if is_wanted(&thing) {
                    self.add(thing, &sites);
                }
            }
            ensure!(left == 0, "it is cut off");
            Ok(())
        };
        read().with_context(|| format!("cannot read the shard {}", path.display()))
    }
}

/// The fragments and the slices of a module. Damaged bitcode can crash LLVM's reader, so a process of its own reads it.
fn fragments(program: &Path, bytes: &[u8]) -> Result<(Vec<(Fragment, Sites)>, Slices)> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["discover", "--harvest-module", "--output=-", "--"]).arg(program);
    let output = child::run(&mut command, bytes)?;
    let message = String::from_utf8_lossy(&output.stderr);
    match (output.status.code(), message.lines().find_map(|line| line.strip_prefix("error: "))) {
        (Some(0), _) => Ok(serde_json::from_slice(&output.stdout)?),
        (Some(2), Some(cause)) => bail!("{cause}"),
        _ => bail!("LLVM crashed on it ({}); the file is probably damaged", output.status),
    }
}

/// What the process that [`fragments`] starts prints.
pub fn harvest_module(program: &Path, bytes: &[u8]) -> Result<Vec<u8>> {
    let program = program.to_string_lossy().into_owned();
    let module =
        Module::parse(&program, bytes).map_err(|message| anyhow!("{}", message.lines().next().unwrap_or_default()))?;
    let mut corpus = Corpus::default();
    for function in module.functions().into_iter().filter(|&function| Pass::is_for(function)) {
        harvest(function, Effort::Full, |fragment, values| {
            let place = |id: ValueId| {
                // An instruction that the compiler merged from several has no line, but its operands may.
                let below: Vec<ValueId> =
                    fragment.cone([id]).iter().filter(|&it| fragment[it].inst().is_some()).collect();
                let location = below.iter().rev().find_map(|it| values[it.index()]?.location());
                let location = location.map(|(file, line, column)| format!("{file}:{line}:{column}"));
                Place { program: program.clone(), function: function.0.name(), location }
            };
            let root = fragment.roots[0].value;
            let inner = fragment.dying().iter().filter(|&id| id != root).map(|id| (id.index(), place(id)));
            let inner = inner.filter(|(_, place)| place.location.is_some()).map(|(at, place)| (at, Sites::at(place)));
            let sites = Sites {
                count: 1,
                programs: [program.clone()].into(),
                layout: Some(module.layout()),
                inner: inner.collect(),
                ..Sites::at(place(root))
            };
            corpus.add(fragment, &sites);
        });
    }
    // This changes the module, so it comes last.
    for slice in harvest_slices(&module.functions(), &Optimizer::new(Effort::Full)) {
        let location = slice.location.map(|(file, line, column)| format!("{file}:{line}:{column}"));
        let place = Sites::at(Place { program: program.clone(), function: slice.function, location });
        let sites = Sites { count: 1, programs: [program.clone()].into(), layout: Some(module.layout()), ..place };
        corpus.add_slices([(slice.text, sites)]);
    }
    Ok(serde_json::to_vec(&(Vec::from_iter(corpus.sites), corpus.slices))?)
}

/// A module of the corpus.
#[derive(Serialize, Deserialize)]
struct Harvested {
    file: String,
    name: String,
    fragments: Vec<(Fragment, Sites)>,
    slices: Slices,
}

impl Harvested {
    fn new(program: &Path, name: &Path, file: &Path, bytes: &[u8]) -> Result<Harvested> {
        let [file, name] = [file, name].map(|path| path.to_string_lossy().into_owned());
        let (fragments, slices) = fragments(program, bytes)?;
        Ok(Harvested { file, name, fragments, slices })
    }

    /// Each crate is a program of its own.
    fn crates(manifest: &Path, store: &Store) -> Result<Vec<Harvested>> {
        let read = |(name, bitcode): (String, Vec<u8>)| {
            let program = PathBuf::from(format!("{}#{name}", manifest.display()));
            Harvested::new(&program, &program, &store.keep(&bitcode)?, &bitcode)
        };
        cargo::crates(manifest, store.folder())?.into_par_iter().map(read).collect()
    }
}

impl Corpus {
    /// The fragments of `inputs` that belong to `shard`.
    pub fn harvest(inputs: &[Input], shard: Shard, clang: &Path, store: &Store, bar: ProgressBar) -> Result<Corpus> {
        let corpus = Mutex::new(Corpus::default());
        let corpus_now = || corpus.lock().expect("no thread panics");
        inputs.par_iter().with_max_len(1).progress_with(bar).try_for_each(|input| {
            let (name, found) = match input {
                Input::Wins(_) => return Ok(()),
                Input::Harvest(path) => {
                    return corpus_now().read(path, |fragment| fragment.is_sound() && shard.holds_fragment(fragment));
                }
                Input::Unreadable(path, cause) => (path.clone(), Err(anyhow!("{cause}"))),
                // Reading a module again costs no more than reading what was kept of it.
                Input::Module(path) => {
                    let read = || Ok(vec![Harvested::new(path, path, path, &std::fs::read(path)?)?]);
                    (path.clone(), read())
                }
                Input::Cargo(manifest) => (manifest.clone(), Harvested::crates(manifest, store)),
                Input::Compilation(list, entry) => {
                    let changed = std::fs::metadata(entry.source()).and_then(|file| file.modified()).ok();
                    let paths = [list, clang, store.folder()].map(Path::to_string_lossy);
                    let compile = || {
                        let bitcode = entry.run(clang, store.folder())?;
                        Ok(vec![Harvested::new(list, &entry.source(), &store.keep(&bitcode)?, &bitcode)?])
                    };
                    (entry.source(), store.remember("harvest", &(format!("{entry:?}"), paths, changed), compile))
                }
            };
            let mut corpus = corpus_now();
            match found {
                Ok(modules) => {
                    for Harvested { file, name, fragments, slices } in modules {
                        corpus.add_slices(slices);
                        // Two commands can compile to the same module, and either may end first.
                        let known = corpus.modules.entry(file).or_insert(name.clone());
                        *known = name.min(known.clone());
                        let own = fragments.into_iter().filter(|(fragment, _)| shard.holds_fragment(fragment));
                        own.for_each(|(fragment, sites)| corpus.add(fragment, &sites));
                    }
                }
                Err(cause) if cause.is::<child::Interrupted>() => return Err(cause),
                Err(cause) => _ = corpus.skipped.insert(name.to_string_lossy().into(), format!("{cause:#}")),
            }
            Ok(())
        })?;
        let mut corpus = corpus.into_inner().expect("no thread panics");
        // Slices need no search, so the first shard carries them all.
        corpus.slices.retain(|_, _| shard.holds(0));
        Ok(corpus)
    }

    /// The wins among the fragments, and those that earlier shards among `inputs` found.
    pub fn search(
        self,
        inputs: &[Input],
        searches: &mut Searches,
        store: &Store,
        bar: &dyn Fn(usize) -> ProgressBar,
    ) -> Result<Wins> {
        let mut wins = Wins { skipped: self.skipped, modules: self.modules, slices: self.slices, ..Wins::default() };
        let sites: Vec<(usize, Sites)> =
            self.sites.into_iter().map(|(fragment, sites)| (searches.request(fragment), sites)).collect();
        searches.run();
        searches.progress = None;
        let gains = |found: &&crate::Improvement| found.after.instructions < found.before.instructions;
        let found =
            |(index, sites)| Some((searches.outcome(index).improvement.as_ref().filter(gains)?.proved.clone(), sites));
        let (found, optimizer): (Vec<_>, _) = (sites.into_iter().filter_map(found).collect(), &*searches.optimizer);
        let minimal = |(proved, sites): &(crate::smt::Proved, Sites)| {
            let win = Win { fragment: proved.fragment().clone(), rewrite: proved.rewrite().clone() };
            let (root, smallest) = store.remember("minimal", &win, || Ok(minimize(optimizer, win.clone())))?;
            Ok((smallest, sites.of(root)))
        };
        let minimal: Vec<_> =
            found.par_iter().with_max_len(1).progress_with(bar(found.len())).map(minimal).collect::<Result<_>>()?;
        minimal.into_iter().for_each(|(win, sites)| wins.add(win, &sites));
        for input in inputs {
            if let Input::Wins(path) = input {
                wins.read(path, |win| win.fragment.is_sound() && win.rewrite.fits(&win.fragment))?;
            }
        }
        Ok(wins)
    }
}
