//! One fragment, from the search to the proof.

mod arms;
#[cfg(feature = "llvm")]
mod cache;
mod draw;
mod effort;
mod explain;
mod improvement;
mod judge;
mod phis;
mod regions;
mod relations;
mod repair;
mod retype;
mod search;
#[cfg(feature = "llvm")]
mod searches;
mod synthesis;
mod typed;

#[cfg(feature = "llvm")]
pub use cache::Cache;
pub use effort::{Allowance, Effort, Reach, Tuning};
pub use improvement::{Improvement, Step};
#[cfg(feature = "llvm")]
pub use searches::{Payer, Searches, thread_pool};

use std::sync::{Arc, OnceLock};

use crate::extract::{CostModel, InstructionCount};
use crate::fragment::{Fragment, Rewrite};
use crate::rules::Rules;
use crate::rules::idioms::Idioms;
use crate::saturate::Matcher;
use crate::smt::{self, Budget, Proved, Verdict};

/// What proposed a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A change of phis, or of what a branch tests.
    ControlFlow,
    Rules,
    Synthesis,
    /// New vector code for a region: the body of a loop, or a stretch of any other block.
    VectorLoop,
    /// A fold of loads, stores or addresses.
    Memory,
}

/// What the search of one fragment came to.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub improvement: Option<Improvement>,
    /// Proposals that a counterexample stopped, and that the solver could not decide.
    pub refuted: usize,
    pub unknown: usize,
    /// Whether a proposal was cheaper, but a [`Limit`] refused it.
    pub refused: bool,
    /// An estimate of the time taken, in tenths of a microsecond, that is the same in every run.
    pub work: u64,
}

impl Outcome {
    const NOTHING: Outcome = Outcome { improvement: None, refuted: 0, unknown: 0, refused: false, work: 0 };

    pub fn is_undecided(&self) -> bool {
        self.improvement.is_none() && self.unknown > 0
    }
}

/// A condition that each rewrite must meet, beside being cheaper and proved.
pub(crate) trait Limit: Send + Sync {
    fn admits(&self, fragment: &Fragment, rewrite: &Rewrite) -> bool;

    /// Whether the limit plainly admits no rewrite of the fragment, which spares its search.
    fn rules_out(&self, _: &Fragment) -> bool {
        false
    }

    /// Tells the limit from others in the keys of a cache.
    fn name_in_cache(&self) -> String;
}

/// Finds cheaper code for fragments, and proves it. The result depends on nothing but the fragment and
/// the optimizer's settings.
#[derive(Clone)]
pub struct Optimizer {
    effort: Effort,
    pub(crate) tuning: Tuning,
    /// Whether fewer casts or bits are a gain where the price and the number of instructions stay the same.
    breaks_ties: bool,
    model: Arc<dyn CostModel>,
    limits: Vec<Arc<dyn Limit>>,
    /// The shipped rules are read only if someone asks for their names or text.
    rules: Arc<OnceLock<Rules>>,
    matcher: Arc<OnceLock<Matcher>>,
}

impl Optimizer {
    /// With the shipped rules, counting instructions.
    pub fn new(effort: Effort) -> Optimizer {
        let (model, (rules, matcher)) = (Arc::new(InstructionCount), Default::default());
        Optimizer { effort, tuning: effort.tuning(), breaks_ties: true, model, limits: Vec::new(), rules, matcher }
    }

    /// Uses `rules` in place of the shipped ones.
    pub fn with_rules(self, rules: Rules) -> Optimizer {
        Optimizer { rules: Arc::new(rules.into()), matcher: Arc::default(), ..self }
    }

    /// Prices instructions by `model`.
    pub fn with_cost_model(self, model: impl CostModel + 'static) -> Optimizer {
        Optimizer { model: Arc::new(model), ..self }
    }

    /// `None` if nothing cheaper was found and proved.
    pub fn optimize(&self, fragment: &Fragment) -> Option<Improvement> {
        self.search(fragment).improvement
    }

    /// Takes one step of the rules at a time, and only if it gains. It shows what the e-graph is worth.
    pub(crate) fn greedy(mut self) -> Optimizer {
        let tuning = &mut self.tuning;
        for limits in [&mut tuning.egraph, &mut tuning.egraph_beside_kept, &mut tuning.egraph_of_arm] {
            limits.iterations = 1;
        }
        self
    }

    /// For a pass that is one of a compiler's many. The fast effort then takes a few percent of the compile.
    pub(crate) fn within_a_compile(self) -> Optimizer {
        if self.effort == Effort::Fast { Optimizer { tuning: effort::IN_A_COMPILE, ..self } } else { self }
    }

    pub(crate) fn with_limit(mut self, limit: impl Limit + 'static) -> Optimizer {
        self.limits.push(Arc::new(limit));
        self
    }

    /// What to search with once the budget of this effort is spent, if anything.
    pub(crate) fn fallback(&self) -> Option<Optimizer> {
        (self.effort == Effort::Full).then(|| Optimizer {
            effort: Effort::Fast,
            tuning: effort::FALLBACK,
            ..self.clone()
        })
    }

    /// What to search with afterwards, in a module that has taken little work.
    pub(crate) fn closer(&self) -> Optimizer {
        Optimizer { tuning: self.effort.closer_tuning(), ..self.clone() }
    }

    /// All that an outcome depends on, beside the fragment and the rules.
    pub(crate) fn settings(&self) -> String {
        let limits: Vec<String> = self.limits.iter().map(|limit| limit.name_in_cache()).collect();
        format!("{:?}", (self.tuning, self.breaks_ties, self.model.name_in_cache(), limits))
    }

    /// For code that InstCombine has been over, which has its own choice among equally long forms.
    pub(crate) fn leaving_ties(self) -> Optimizer {
        Optimizer { breaks_ties: false, ..self }
    }

    pub(crate) fn effort(&self) -> Effort {
        self.effort
    }

    pub(crate) fn model(&self) -> &dyn CostModel {
        &*self.model
    }

    pub(crate) fn rules(&self) -> &Rules {
        self.rules.get_or_init(Rules::shipped)
    }

    fn idioms(&self) -> &Idioms {
        self.rules.get().map_or_else(|| Idioms::shipped(), |rules| &rules.1)
    }

    fn matcher(&self) -> &Matcher {
        self.matcher.get_or_init(|| self.rules.get().map_or_else(Matcher::shipped, |rules| Matcher::new(&rules.0)))
    }

    /// The proof of a rewrite as an SMT-LIB script.
    pub(crate) fn queries(&self, fragment: &Fragment, rewrite: &Rewrite) -> Option<String> {
        smt::queries(fragment, rewrite, self.tuning.proof)
            .or_else(|| smt::queries(fragment, rewrite, Budget::units(u32::MAX)))
    }

    pub(crate) fn prove(&self, fragment: &Fragment, rewrite: &Rewrite) -> Option<Proved> {
        if let Verdict::Valid(proved) = smt::prove(fragment, rewrite, self.tuning.proof) { Some(proved) } else { None }
    }
}
