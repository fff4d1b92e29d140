//! Finds one fact that would get a block new code, by stating it and then searching, proving and pricing again.
//!
//! These searches bypass the budget, the cache and the statistics, and their code is always discarded.

use std::fmt;
use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use crate::bridge::{Site, Staged, lift_region, region_member};
use crate::fragment::Unit;
use crate::llvm::{Analyses, Block, Function, Val};
use crate::pass::Pass;
use crate::pass::outline::{cut, may_have_regions, outline};
use crate::source::{Place, Supposition, demangle};
use crate::target::Estimate;

/// The bounds that are tried, each with a type that has it. The last implies the others.
static BOUNDS: [(RangeInclusive<i16>, &str); 2] = [(i16::MIN..=i16::MAX, "int16_t"), (0..=255, "uint8_t")];
/// Bounds on more inputs than this are not one fact any more.
const MAX_BOUNDED_INPUTS: usize = 4;
/// How many instructions lie between a parameter and the vector that repeats some function of it.
const MAX_DEPTH_OF_INPUT: usize = 8;
/// Of the regions that a fact changes, so many are searched.
const MAX_REGIONS: usize = 2;

enum Fact {
    NoAliases,
    /// The inputs in words, and an index into [`BOUNDS`].
    Bound(Vec<String>, usize),
}

pub struct Unlock {
    fact: Fact,
    /// The function whose parameters are meant.
    function: String,
    estimate: Estimate,
}

impl Unlock {
    pub fn is_about_aliases(&self) -> bool {
        matches!(self.fact, Fact::NoAliases)
    }
}

impl fmt::Display for Unlock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Unlock { fact, function, estimate: Estimate { before, after, .. } } = self;
        match fact {
            Fact::NoAliases => write!(f, "with `restrict` on the pointer parameters of `{function}`")?,
            Fact::Bound(inputs, bound) => {
                let ((range, ty), inputs) = (&BOUNDS[*bound], inputs.join(" and "));
                write!(f, "with {inputs} of `{function}` from {} to {}, as in `{ty}`", range.start(), range.end())?;
            }
        }
        write!(f, ", it would change (proved; estimated {after:.1} cycles instead of {before:.1})")
    }
}

fn sites(analyses: &Analyses, block: Block, unit: &Unit) -> Vec<Site> {
    let (stretches, mut sums) = cut(analyses, block);
    stretches.into_iter().filter_map(|stretch| lift_region(analyses, outline(stretch, &mut sums)?, unit)).collect()
}

/// The parameters, and the loads before the block, that the inputs of its regions are computed from.
fn wide_inputs(function: Function, block: Block, sites: &[Site]) -> Vec<Val> {
    let lifted = sites.iter().flat_map(|site| site.values().iter().zip(&site.fragment().values));
    let mut level: Vec<Val> = lifted.filter(|(_, lifted)| lifted.is_input()).map(|(&value, _)| value).collect();
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    for _ in 0..MAX_DEPTH_OF_INPUT {
        level.retain(|&value| seen.insert(value));
        found.extend(level.iter().filter(|&&it| it.block() != Some(block) && Supposition::can_bound(function, it)));
        level = level.iter().filter_map(|&value| region_member(value)).flat_map(|decoded| decoded.args).collect();
    }
    found
}

fn describe(function: Function, input: Val) -> String {
    match function.parameters().position(|parameter| parameter == input) {
        Some(index) if input.name().is_empty() => format!("parameter {}", index + 1),
        Some(_) => format!("the parameter `{}`", input.name()),
        None if let Some(place) = Place::of(input) => {
            let (_, line, column) = place.location();
            format!("the value loaded at {line}:{column}")
        }
        None if input.name().is_empty() => "a loaded invariant".into(),
        None => format!("the loaded `{}`", input.name()),
    }
}

impl Pass {
    pub(super) fn unlock(&self, function: Function, block: Block) -> Option<Unlock> {
        let processor = self.target.processor(function);
        let unit = self.target.vector_unit(processor).filter(|_| may_have_regions(block))?;
        let old = sites(&Analyses::new(function), block, &unit);
        let gain = |_supposed: Supposition| {
            let analyses = Analyses::new(function);
            let mut new = sites(&analyses, block, &unit);
            new.retain(|site| old.iter().all(|old| old.fragment() != site.fragment()));
            new.sort_by_key(|site| std::cmp::Reverse(site.values().len()));
            new.iter().take(MAX_REGIONS).find_map(|site| {
                let improvement = self.searches.optimizer.optimize(site.fragment())?;
                let staged = Staged::of_region(&analyses, &improvement.proved, site)?;
                let estimate = self.target.judge(processor, &analyses, block, &staged);
                staged.discard();
                estimate.filter(|estimate| estimate.is_gain)
            })
        };
        let unlock = |fact, estimate| Unlock { fact, function: demangle(&function.0.name()), estimate };
        if let Some(estimate) = gain(Supposition::no_aliases(function)) {
            return Some(unlock(Fact::NoAliases, estimate));
        }
        let inputs = wide_inputs(function, block, &old);
        if !(1..=MAX_BOUNDED_INPUTS).contains(&inputs.len()) {
            return None;
        }
        let bounded = |inputs: &[Val], bound: usize| {
            let estimate = gain(Supposition::range(function, inputs, &BOUNDS[bound].0))?;
            Some(unlock(Fact::Bound(inputs.iter().map(|&it| describe(function, it)).collect(), bound), estimate))
        };
        // If the strongest claim gains nothing, no weaker one does.
        let strongest = bounded(&inputs, BOUNDS.len() - 1)?;
        let singles = inputs.chunks(1).filter(|_| inputs.len() > 1);
        let weaker = singles.chain([&inputs[..]]).flat_map(|some| (0..BOUNDS.len()).map(move |bound| (some, bound)));
        let is_weaker = |&(some, bound): &(&[Val], usize)| some.len() < inputs.len() || bound + 1 < BOUNDS.len();
        weaker.filter(is_weaker).find_map(|(some, bound)| bounded(some, bound)).or(Some(strongest))
    }
}
