//! Optimizes functions in rounds: lift every site, search the distinct fragments, splice, and again.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::change::Change;
use super::editor::{Edit, Editor, Part, Refusal};
use super::sites::{self, Site};
use crate::fragment::{Fragment, Rewrite};
use crate::llvm::Analyses;
use crate::llvm::Target;
use crate::llvm::{Function, Val};
use crate::optimize::{Optimizer, Origin, Searches};
use crate::smt::Proved;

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
    /// Proved changes that the target prices higher.
    pub refused_by_target: usize,
    pub distinct_fragments: usize,
}

/// A fragment's index among the searches, and the IR that it stands for.
type Handle = (usize, Vec<Option<Val>>);

pub struct Pass {
    pub searches: Searches,
    target: Rc<Target>,
    /// No change is made after this many.
    pub max_changes: usize,
    /// If set, each change is described here.
    pub changes: Option<Vec<Change>>,
    proved: usize,
    changed: FxHashSet<Val>,
    /// The roots whose latest proposal the target priced higher.
    refused: FxHashSet<Val>,
    given: FxHashMap<(Fragment, Rewrite), Option<Proved>>,
}

impl Pass {
    pub fn new(optimizer: impl Into<Arc<Optimizer>>, target: Target) -> Pass {
        let (changed, refused, given) = Default::default();
        Pass {
            searches: Searches::new(optimizer),
            target: target.into(),
            max_changes: usize::MAX,
            changes: None,
            proved: 0,
            changed,
            refused,
            given,
        }
    }

    pub fn statistics(&self) -> Statistics {
        let (refuted, unknown) = self.searches.failures();
        let (refused_by_target, distinct_fragments) = (self.refused.len(), self.searches.len());
        Statistics { proved: self.proved, refuted, unknown, refused_by_target, distinct_fragments }
    }

    /// `optnone` functions and those without a cast never change.
    pub fn is_for(function: Function) -> bool {
        !function.is_optnone() && function.instructions().any(Val::is_cast)
    }

    /// Returns the functions that changed.
    pub fn run(&mut self, functions: &[Function]) -> Vec<Function> {
        let mut open: Vec<Analyses> = functions
            .iter()
            .filter(|&&function| self.proved < self.max_changes && Pass::is_for(function))
            .map(|&function| Analyses::new(function))
            .collect();
        for _ in 0..MAX_ROUNDS {
            let mut lift = |analyses: &Analyses| {
                let (mut found, prices) = (Vec::new(), self.target.prices(analyses.function));
                sites::find(analyses, self.searches.optimizer.effort(), |mut site| {
                    if let Site::Roots(lifted) = &mut site {
                        prices.mark_free(lifted);
                    }
                    found.push(site.map(|lifted| (self.searches.request(lifted.fragment), lifted.values)))
                });
                found
            };
            let mut sites = open.iter().map(&mut lift).collect::<Vec<_>>().into_iter();
            self.searches.run();
            open.retain_mut(|analyses| self.apply(analyses, &sites.next().expect("sites for each function")));
            if open.is_empty() {
                break;
            }
        }
        let changed = std::mem::take(&mut self.changed);
        functions.iter().copied().filter(|function| changed.contains(&function.0)).collect()
    }

    /// Returns whether the function needs another round.
    fn apply(&mut self, analyses: &mut Analyses, sites: &[Site<Handle>]) -> bool {
        let (optimizer, function) = (self.searches.optimizer.clone(), analyses.function);
        let target = self.target.clone();
        let mut editor = Editor::new(analyses, optimizer.model(), target.prices(function));
        let (mut changed, mut split) = (false, Vec::new());
        for site in sites {
            if let Site::Roots((index, values)) = site
                && self.searches.outcome(*index).is_undecided()
            {
                let fragment = self.searches.fragment(*index);
                let operands = fragment.root_values().flat_map(|root| fragment[root].operands());
                split.extend(operands.filter(|&&id| fragment.dying().contains(id)).filter_map(|id| values[id.index()]));
            }
            match self.apply_site(&mut editor, site) {
                Ok(()) => changed = true,
                Err(Refusal::Dearer(root)) => _ = self.refused.insert(root),
                Err(Refusal::Skipped) => {}
            }
        }
        self.changed.extend(changed.then_some(function.0));
        split.retain(|value| !editor.analyses.split.contains(value));
        let unsettled = sites::connected(editor.changed().chain(split.iter().copied()).collect());
        let (touched, erased) = editor.finish();
        analyses.split.extend(split);
        analyses.touched.extend(touched);
        for erased in erased {
            analyses.touched.remove(&erased);
            analyses.split.remove(&erased);
        }
        unsettled.iter().for_each(|value| _ = self.refused.remove(value));
        !analyses.unsettled.insert(unsettled).is_empty()
    }

    fn apply_site(&mut self, editor: &mut Editor, site: &Site<Handle>) -> Result<(), Refusal> {
        if self.proved >= self.max_changes {
            return Err(Refusal::Skipped);
        }
        let (optimizer, searches, given) = (&self.searches.optimizer, &self.searches, &mut self.given);
        let mut prove = |fragment, rewrite| {
            given
                .entry((fragment, rewrite))
                .or_insert_with_key(|(fragment, rewrite)| optimizer.prove(fragment, rewrite))
                .clone()
        };
        let found = |index: usize| searches.outcome(index).improvement.as_ref();
        let (edit, origin) = match site {
            Site::Roots((index, values)) => {
                let root = |root: &crate::ValueId| values[root.index()].filter(|root| root.users().next().is_none());
                if let Some(unused) = searches.fragment(*index).root_values().find_map(|id| root(&id)) {
                    editor.discard(unused);
                    return Ok(());
                }
                let improvement = found(*index).ok_or(Refusal::Skipped)?;
                (
                    editor.roots(Part { proved: improvement.proved.clone(), values: Cow::Borrowed(values) }),
                    improvement.origin,
                )
            }
            Site::IntoPhi { chain, edges } => {
                let origin =
                    edges.iter().filter_map(|edge| Some(found(edge.0)?.origin)).max().ok_or(Refusal::Skipped)?;
                let part = |(index, values): &'_ Handle| {
                    let unchanged =
                        || prove(searches.fragment(*index).clone(), Rewrite::identity(searches.fragment(*index)));
                    let proved = found(*index).map(|improvement| improvement.proved.clone()).or_else(unchanged)?;
                    Some(Part { proved, values: Cow::Owned(values.clone()) })
                };
                (
                    edges.iter().map(part).collect::<Option<_>>().and_then(|parts| editor.push_into_phi(chain, parts)),
                    origin,
                )
            }
            Site::OutOfPhi(phi) => (
                editor.same_on_all_edges(*phi, &mut prove).or_else(|| editor.out_of_phi(*phi, &mut prove)),
                Origin::ControlFlow,
            ),
            Site::Switch(switch) => {
                let (part, operand, cases) = editor.narrow_switch(*switch, &mut prove).ok_or(Refusal::Skipped)?;
                self.record(editor, *switch, &[part], Origin::ControlFlow);
                editor.retarget(*switch, operand, &cases);
                return Ok(());
            }
        };
        let edit: Edit = edit.ok_or(Refusal::Skipped)?;
        let gone = editor.approve(&edit)?;
        self.record(editor, edit.replacements[0].0, &edit.parts, origin);
        editor.commit(edit, gone);
        Ok(())
    }

    fn record(&mut self, editor: &Editor, root: Val, parts: &[Part], origin: Origin) {
        self.proved += 1;
        if let Some(changes) = &mut self.changes {
            changes.push(Change::new(editor.analyses.function, root, parts, origin));
        }
    }
}
