//! Folds the casts that go through memory or through pointers, once the others are done.
//!
//! Each fold is lifted as an [`Excerpt`], proved, and built beside the old code. It stays if the real instructions are
//! then fewer. Back ends merge and narrow accesses themselves, so for a named target the back end must find it faster.

use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::is_pointer_cast;
use super::change::Change;
use super::leeway::may_get_vector_code;
use super::slice::Slice;
use super::state::{FunctionState, connected};
use crate::bridge::{Excerpt, Staged};
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::llvm::{Analyses, Function, Val};
use crate::optimize::{Effort, Optimizer};
use crate::smt::Proved;
use crate::source::listing;
use crate::target::Target;

/// Searches and proofs in one visit to a function. Real code asks for a few.
const MAX_ATTEMPTS: usize = 512;

/// What a module's searches and proofs came to, since equal code gives equal excerpts.
#[derive(Default)]
pub struct Excerpts {
    searched: FxHashMap<Fragment, Option<Rewrite>>,
    proved: FxHashMap<(Fragment, Rewrite), Option<Proved>>,
    /// If set, the code that each fold replaces is kept here.
    pub(super) slices: Option<Vec<Slice>>,
}

/// One visit to a function.
pub(super) struct Folder<'a> {
    pub analyses: &'a Analyses,
    pub processor: u64,
    known: &'a mut Excerpts,
    optimizer: &'a Optimizer,
    target: &'a Target,
    attempts_left: usize,
    changes_left: usize,
    changes: Option<&'a mut Vec<Change>>,
    erased: FxHashSet<Val>,
    /// The new instructions, and the users of what they replaced.
    touched: FxHashSet<Val>,
}

/// Asking a back end takes milliseconds and nearly always shows that it makes the fold itself.
fn folds_accesses(function: Function, optimizer: &Optimizer, target: &Target) -> bool {
    (!target.is_named() || optimizer.effort() == Effort::Full) && may_get_vector_code(function, target)
}

/// The instructions among `tops` and below them that `admits` takes, up to `limit`, and the other values that they read.
pub(super) fn below(tops: &[Val], limit: usize, admits: impl Fn(Val) -> bool) -> (Vec<Val>, Vec<Val>) {
    let (mut seen, mut members, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
    let see = |seen: &mut Vec<Val>, value: Val| {
        seen.extend((!value.is_constant() && !seen.contains(&value)).then_some(value))
    };
    tops.iter().for_each(|&top| see(&mut seen, top));
    while let Some(&value) = seen.get(members.len() + leaves.len()) {
        if members.len() < limit && value.is_instruction() && admits(value) {
            members.push(value);
            value.operands().for_each(|operand| see(&mut seen, operand));
        } else {
            leaves.push(value);
        }
    }
    (members, leaves)
}

impl Excerpts {
    /// Whether a function without other casts may have something to fold.
    pub fn are_in(function: Function, optimizer: &Optimizer, target: &Target) -> bool {
        folds_accesses(function, optimizer, target) && function.instructions().any(|it| it.is_load() || it.is_store())
    }

    /// Makes up to `limit` changes, and returns how many. What they touch is left for another round.
    pub fn fold(
        &mut self,
        state: &mut FunctionState,
        (optimizer, target): (&Optimizer, &Target),
        limit: usize,
        changes: Option<&mut Vec<Change>>,
    ) -> usize {
        let (analyses, (erased, touched)) = (&state.analyses, Default::default());
        let mut folder = Folder {
            analyses,
            processor: state.processor,
            known: self,
            optimizer,
            target,
            attempts_left: MAX_ATTEMPTS,
            changes_left: limit,
            changes,
            erased,
            touched,
        };
        let blocks = || {
            analyses.function.blocks().filter(|&block| analyses.is_reachable(block) && !state.skipped.contains(&block))
        };
        folder.addresses(&blocks().flat_map(|block| block.instructions()).collect::<Vec<_>>());
        if folds_accesses(analyses.function, optimizer, target) {
            for block in blocks() {
                folder.accesses(block);
            }
        }
        let Folder { changes_left, erased, touched, .. } = folder;
        analyses.forget_facts();
        for set in [&mut state.touched, &mut state.split] {
            set.retain(|value| !erased.contains(value));
        }
        state.unsettled = Some(connected(touched.iter().copied().collect()));
        state.touched.extend(touched);
        state.has_changed |= changes_left < limit;
        limit - changes_left
    }
}

/// What makes code worse, the most important first.
fn weight(instructions: &[Val]) -> [usize; 4] {
    let accesses = || instructions.iter().filter(|it| it.is_load() || it.is_store());
    let bits = accesses().filter_map(|it| it.accessed().ty().lifted()).map(|ty| ty.bits()).sum();
    [instructions.len(), accesses().count(), bits, instructions.iter().filter(|&&it| is_pointer_cast(it)).count()]
}

impl Folder<'_> {
    /// A new instruction may have the handle of an erased one. It is then passed over until the next visit.
    pub fn is_erased(&self, value: Val) -> bool {
        self.erased.contains(&value)
    }

    pub fn is_for_a_target(&self) -> bool {
        self.target.is_named()
    }

    fn may_try(&mut self) -> bool {
        self.attempts_left = self.attempts_left.saturating_sub(1);
        self.attempts_left > 0 && self.changes_left > 0
    }

    pub fn improved(&mut self, fragment: &Fragment) -> Option<Rewrite> {
        if !self.may_try() {
            return None;
        }
        let search = |fragment: &Fragment| Some(self.optimizer.optimize(fragment)?.proved.rewrite().clone());
        self.known.searched.entry(fragment.clone()).or_insert_with_key(search).clone()
    }

    /// Proves the rewrite, and makes the change if it gains. Returns whether it did.
    pub fn attempt(&mut self, excerpt: &Excerpt, rewrite: &Rewrite, store: Option<(i64, ValueId)>) -> bool {
        if !self.may_try() {
            return false;
        }
        let prove = |(fragment, rewrite): &(Fragment, Rewrite)| self.optimizer.prove(fragment, rewrite);
        let proved = self.known.proved.entry((excerpt.fragment().clone(), rewrite.clone())).or_insert_with_key(prove);
        let Some(proved) = proved.clone() else { return false };
        let Some(staged) = Staged::of_excerpt(self.analyses, &proved, excerpt, store) else { return false };
        let dying = staged.dying();
        let old: Vec<Val> = dying.iter().copied().filter(|it| !staged.added.contains(it)).collect();
        let new: Vec<Val> = staged.added.iter().copied().filter(|it| !dying.contains(it)).collect();
        if !self.gains(excerpt, &staged, [&old, &new]) {
            staged.discard();
            return false;
        }
        if let Some(slices) = &mut self.known.slices {
            slices.push(Slice::cut(self.analyses.function, excerpt, &old));
        }
        let change =
            self.changes.is_some().then(|| Change::of_excerpt(self.analyses.function, excerpt, &proved, [&old, &new]));
        let successors = staged.successors();
        let kept = successors.iter().filter(|(_, successor)| change.is_some() && !new.contains(successor));
        let notes: Vec<String> =
            kept.map(|(root, successor)| format!("; {} is {}", root.reference(), successor.reference())).collect();
        self.changes_left -= 1;
        self.touched.extend(new.iter().copied().chain(successors.iter().flat_map(|(root, _)| root.users())));
        self.analyses.forget_facts();
        for erased in staged.commit() {
            self.touched.remove(&erased);
            self.erased.insert(erased);
        }
        if let (Some(changes), Some(change)) = (&mut self.changes, change) {
            changes.push(change.with_new_code([listing(&new), notes].concat()));
        }
        true
    }

    fn gains(&self, excerpt: &Excerpt, staged: &Staged, [old, new]: [&[Val]; 2]) -> bool {
        let ([before, after], anchor) = ([old, new].map(weight), excerpt.anchor());
        let is_faster = || {
            let estimate =
                anchor.block().and_then(|block| self.target.judge(self.processor, self.analyses, block, staged));
            estimate.is_some_and(|estimate| estimate.is_gain && estimate.is_harmless)
        };
        after < before && after[1] <= before[1] && (before[1] == 0 || !self.is_for_a_target() || is_faster())
    }
}
