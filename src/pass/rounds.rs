//! Optimizes functions in rounds: lift every site, search the distinct fragments, and splice.
//!
//! A rewrite can expose another, so the pass repeats. To save time, later rounds revisit only the code that is
//! connected to a change. In a small module a closer look can follow.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::{Accounts, priority};
use super::change::Change;
use super::crossings::is_seed;
use super::excerpts::Excerpts;
use super::leeway::{Leeway, may_change};
use super::machine_gain::MachineGain;
use super::prices::{Objective, TargetPrices};
use super::remarks::Survey;
use super::selection::Selection;
use super::sites;
use super::state::{FunctionState, connected};
use super::timing::ConstantTime;
use super::vector_changes;
use crate::bridge::{Site, Splicer};
use crate::llvm::{Function, Val};
use crate::optimize::{Optimizer, Outcome, Reach, Searches};
use crate::target::Target;

/// Every change lowers a cost, so the rounds end by themselves; real code needs fewer than ten.
const MAX_ROUNDS: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Statistics {
    /// Changes that were proved and made.
    pub proved: usize,
    /// Distinct proposals that a counterexample stopped.
    pub refuted: usize,
    /// Distinct proposals that the solver could not decide.
    pub unknown: usize,
    /// Distinct fragments that stay because the target prices their cheaper form higher, or might branch in it.
    pub refused_by_target: usize,
    pub distinct_fragments: usize,
    /// Distinct fragments that were searched less or not at all, because the budget was spent.
    pub over_budget: usize,
}

/// A dearer search with a budget of its own, for code in which the first one has nothing left to do.
struct CloserLook {
    optimizer: Optimizer,
    budget: Accounts,
    /// The fragments that it has asked for.
    requested: FxHashSet<usize>,
}

pub struct Pass {
    pub searches: Searches,
    pub(super) target: Arc<Target>,
    budget: Accounts,
    pub(super) region_budget: Accounts,
    /// A cheaper search with a budget of its own, for the fragments that the first budget does not reach.
    fallback: Option<(Accounts, Optimizer)>,
    closer_look: Option<CloserLook>,
    /// Set where the code will be compiled for a named target.
    timing: Option<ConstantTime>,
    /// No change is made after this many.
    pub max_changes: usize,
    /// If set, each change is described here.
    pub changes: Option<Vec<Change>>,
    /// If set too, it learns what remarks need.
    pub survey: Option<Survey>,
    pub(super) proved: usize,
    /// How many fragments the fallback searched.
    searched_less: usize,
    excerpts: Excerpts,
}

impl Pass {
    /// Lowers the optimizer's own cost, and refuses what `target` prices higher.
    pub fn new(optimizer: impl Into<Arc<Optimizer>>, target: Target) -> Pass {
        let (optimizer, target) = (Arc::unwrap_or_clone(optimizer.into()), Arc::new(target));
        let limit = TargetPrices::as_limit(target.clone());
        Pass::with(if target.is_named() { optimizer.with_limit(limit) } else { optimizer }, target)
    }

    /// For code that will be compiled. `target` must have the objective's measure.
    pub fn lowering(objective: Objective, optimizer: Optimizer, target: Target) -> Pass {
        let target = Arc::new(target);
        if !target.is_named() {
            return Pass::with(optimizer, target);
        }
        let (prices, limit) = (TargetPrices::new(target.clone()), TargetPrices::as_limit(target.clone()));
        let gain = MachineGain::new(target.clone());
        let optimizer = match objective {
            Objective::Instructions => optimizer.with_limit(limit),
            Objective::Latency => optimizer.with_cost_model(prices),
            Objective::Size => optimizer.with_cost_model(prices).with_limit(gain),
            Objective::Throughput => optimizer.with_cost_model(prices).with_limit(limit).with_limit(gain),
        };
        let timing = ConstantTime::new(target.clone());
        Pass { timing: Some(timing.clone()), ..Pass::with(optimizer.with_limit(timing), target) }
    }

    fn with(optimizer: Optimizer, target: Arc<Target>) -> Pass {
        let fallback = optimizer.fallback().map(|fallback| (Accounts::new(fallback.tuning.allowance), fallback));
        let region_budget = Accounts::new(optimizer.tuning.regions.allowance);
        let (budget, searches) = (Accounts::new(optimizer.tuning.allowance), Searches::new(optimizer));
        let (changes, proved, searched_less) = Default::default();
        Pass {
            searches,
            target,
            budget,
            fallback,
            closer_look: None,
            timing: None,
            max_changes: usize::MAX,
            changes,
            survey: None,
            proved,
            searched_less,
            region_budget,
            excerpts: Excerpts::default(),
        }
    }

    /// Where the first search takes little work, goes on to all code of the functions with a cast, and to synthesis.
    pub fn allow_closer_look(&mut self) {
        let optimizer = self.searches.optimizer.closer();
        let budget = Accounts::new(optimizer.tuning.allowance);
        self.closer_look = Some(CloserLook { optimizer, budget, requested: FxHashSet::default() });
    }

    pub fn statistics(&self) -> Statistics {
        let outcomes = self.searches.outcomes();
        let sum = |count: fn(&Outcome) -> usize| outcomes.iter().flatten().map(count).sum();
        Statistics {
            proved: self.proved,
            refuted: sum(|outcome| outcome.refuted),
            unknown: sum(|outcome| outcome.unknown),
            refused_by_target: sum(|outcome| usize::from(outcome.refused && outcome.improvement.is_none())),
            distinct_fragments: outcomes.len(),
            over_budget: self.searched_less + outcomes.iter().filter(|outcome| outcome.is_none()).count(),
        }
    }

    /// A function that neither casts nor reads or writes single lanes has nothing to change.
    pub fn is_for(function: Function) -> bool {
        may_change(function)
            && function.instructions().any(|it| it.is_any_cast() || it.converts_pointer() || is_seed(it))
    }

    /// Returns the functions that changed.
    pub fn run(&mut self, functions: &[Function]) -> Vec<Function> {
        let sizes: Vec<usize> = functions.iter().map(|function| function.instructions().count()).collect();
        self.budget.open(&sizes);
        self.region_budget.open(&sizes);
        self.fallback.iter_mut().for_each(|(budget, _)| budget.open(&sizes));
        let (mut open, mut changed) = (Vec::new(), FxHashSet::default());
        for (account, &function) in functions.iter().enumerate() {
            let (skipped, has_changed) = self.rewrite_regions(function, account);
            changed.extend(has_changed.then_some(function.0));
            let had_casts = Pass::is_for(function);
            let has_work = had_casts || Excerpts::are_in(function, &self.searches.optimizer, &self.target);
            if self.proved < self.max_changes && has_work {
                let mut state =
                    FunctionState::new(function, self.target.processor(function), Leeway::of(function, &self.target));
                (state.skipped, state.had_casts) = (skipped, had_casts);
                open.push((account, state));
            }
        }
        let mut settled = self.settle(open, None, &mut changed);
        if let Some(mut look) = self.closer_look.take() {
            look.budget.open(&sizes);
            look.budget.deduct(self.searches.outcomes().iter().flatten().map(|outcome| outcome.work).sum());
            if !look.budget.is_spent() {
                settled.retain(|(_, state)| state.had_casts);
                for (_, state) in &mut settled {
                    state.start_over(look.optimizer.tuning.reach.takes_whole_functions);
                }
                self.settle(settled, Some(&mut look), &mut changed);
            }
            self.closer_look = Some(look);
        }
        functions.iter().copied().filter(|function| changed.contains(&function.0)).collect()
    }

    /// Repeats the rounds until nothing changes. Each function comes with its account. Returns them again if a closer
    /// look may follow.
    fn settle(
        &mut self,
        mut open: Vec<(usize, FunctionState)>,
        mut look: Option<&mut CloserLook>,
        changed: &mut FxHashSet<Val>,
    ) -> Vec<(usize, FunctionState)> {
        let (mut settled, keeps_states) = (Vec::new(), self.closer_look.is_some());
        for _ in 0..MAX_ROUNDS {
            let reach = look.as_ref().map_or(&*self.searches.optimizer, |look| &look.optimizer).tuning.reach;
            let sites: Vec<_> = open.iter().map(|(_, state)| self.lift(state, reach)).collect();
            let requests =
                open.iter().zip(&sites).flat_map(|(&(account, _), own)| own.iter().map(move |it| (it.1, account)));
            self.search(requests, look.as_deref_mut());
            let mut sites = sites.into_iter();
            let done = open.extract_if(.., |(account, state)| {
                let before = self.proved;
                let has_changed = self.apply(state, &sites.next().expect("sites for each function"));
                self.budget.reward(*account, self.proved - before);
                self.fallback.iter_mut().for_each(|(budget, _)| budget.reward(*account, self.proved - before));
                look.iter_mut().for_each(|look| look.budget.reward(*account, self.proved - before));
                let goes_on = state.next_round();
                let has_folded = !goes_on && self.fold_excerpts(state);
                changed.extend((has_changed || has_folded).then_some(state.analyses.function.0));
                !goes_on && !has_folded
            });
            settled.extend(done.filter(|_| keeps_states));
            if open.is_empty() {
                break;
            }
        }
        settled.sort_by_key(|&(account, _)| account);
        settled
    }

    /// Returns whether the function changed.
    fn fold_excerpts(&mut self, state: &mut FunctionState) -> bool {
        let (setting, limit) = ((&*self.searches.optimizer, &*self.target), self.max_changes - self.proved);
        let count = self.excerpts.fold(state, setting, limit, self.changes.as_mut());
        self.proved += count;
        count > 0
    }

    /// The sites of a function, each with the index of its search.
    fn lift(&mut self, state: &FunctionState, reach: Reach) -> Vec<(Site, usize)> {
        let mut found = Vec::new();
        sites::find(state, reach, |mut site| {
            if self.timing.as_ref().is_some_and(|timing| timing.is_condition(&site)) {
                return;
            }
            let index = self.searches.request(site.fragment().clone());
            site.share(self.searches.fragment(index));
            found.push((site, index));
        });
        found
    }

    /// Each request is the index of a search and the account of the function that wants it.
    fn search(&mut self, requests: impl Iterator<Item = (usize, usize)>, mut look: Option<&mut CloserLook>) {
        let (mut queue, has_synthesized) = (Vec::new(), self.searches.optimizer.tuning.synthesis.is_some());
        for (index, account) in requests {
            if !has_synthesized && look.as_mut().is_some_and(|look| look.requested.insert(index)) {
                self.searches.reopen(index);
            }
            if self.searches.outcomes()[index].is_none() {
                queue.push((index, account));
            }
        }
        let mut priorities = FxHashMap::default();
        queue.iter().for_each(|&(index, _)| *priorities.entry(index).or_insert(0) += 1);
        priorities.iter_mut().for_each(|(&index, sites)| *sites = priority(self.searches.fragment(index), *sites));
        queue.sort_by_cached_key(|(index, _)| Reverse(priorities[index]));
        if let Some(look) = look {
            self.searches.run_within(Some(&look.optimizer), &queue, &mut look.budget);
        }
        // What a closer look cannot pay for still gets the usual search.
        self.searches.run_within(None, &queue, &mut self.budget);
        if let Some((budget, optimizer)) = &mut self.fallback {
            self.searched_less += self.searches.run_within(Some(optimizer), &queue, budget);
        }
    }

    /// Returns whether the function changed.
    fn apply(&mut self, state: &mut FunctionState, sites: &[(Site, usize)]) -> bool {
        let (mut selection, mut splicer) = (Selection::new(&state.analyses), Splicer::new(&state.analyses));
        let [mut split, mut changed, mut touched, mut postponed] = [const { Vec::new() }; 4];
        let held_back = vector_changes::held_back(state, &self.target, &self.searches, sites);
        for (position, (site, index)) in sites.iter().enumerate() {
            let (fragment, outcome, anchor) = (site.fragment(), self.searches.outcome(*index), site.anchor());
            if self.proved == self.max_changes {
                break;
            } else if fragment.cases.is_empty() && anchor.users().next().is_none() {
                splicer.discard(anchor);
                changed.push(anchor);
            } else if outcome.is_undecided() && fragment.phis.is_empty() {
                let (operands, dying) =
                    (fragment.root_values().flat_map(|root| fragment[root].operands()), fragment.dying());
                let operands = operands.filter(|&&id| dying.contains(id)).map(|id| site.values()[id.index()]);
                split.extend(operands.filter(|value| !state.split.contains(value)));
            } else if let Some(improvement) = &outcome.improvement {
                let proved = &improvement.proved;
                if held_back.contains(&position)
                    || !splicer.splice(proved, site, |placement| selection.choose(proved, site, placement))
                {
                    postponed.push(anchor);
                    continue;
                }
                self.proved += 1;
                let describe = || Change::new(state.analyses.function, site, improvement);
                self.changes.iter_mut().for_each(|changes| changes.push(describe()));
                let users = fragment.root_values().flat_map(|root| site.values()[root.index()].users());
                touched.extend(users.chain(site.values().iter().copied().filter(|value| value.is_phi())));
                changed.extend(site.values().iter().copied().chain([anchor]));
            }
        }
        let has_changed = !changed.is_empty();
        // A rewrite that could not be spliced gets another chance only if another one may have been in its way.
        changed.extend(postponed.into_iter().filter(|_| has_changed));
        touched.extend(splicer.apply());
        let mut unsettled = connected([&changed[..], &touched, &split].concat());
        state.touched.extend(touched);
        state.split.extend(split);
        for erased in splicer.finish() {
            for set in [&mut state.touched, &mut state.split, &mut unsettled] {
                set.remove(&erased);
            }
        }
        state.unsettled = Some(unsettled);
        state.has_changed |= has_changed;
        state.is_past_budget |= sites.iter().any(|&(_, index)| self.searches.outcomes()[index].is_none());
        has_changed
    }
}
