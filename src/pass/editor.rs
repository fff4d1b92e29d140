//! Applies the sites of one function for one round, as long as they stay out of each other's way.

use rustc_hash::FxHashSet;

use crate::bridge::splice::build;
use crate::extract::CostModel;
use crate::llvm::Analyses;
use crate::llvm::Prices;
use crate::llvm::Val;
use crate::llvm::{Draft, sweep};
use crate::smt::Proved;

/// A proved rewrite, and the IR that its fragment was lifted from.
pub struct Part<'a> {
    pub proved: Proved,
    pub values: std::borrow::Cow<'a, [Option<Val>]>,
}

impl Part<'_> {
    /// The old instructions that go, and those that the results still need.
    pub fn instructions(&self) -> (Vec<Val>, Vec<Val>) {
        let (fragment, rewrite) = (self.proved.fragment(), self.proved.rewrite());
        let (cone, standing) =
            (rewrite.cone(fragment, &rewrite.results), |id: crate::ValueId| *self.values.get(id.index())?);
        let gone = fragment.dying().iter().filter(|id| !cone.contains(id)).filter_map(standing).collect();
        (gone, cone.iter().copied().filter_map(standing).filter(|value| value.is_instruction()).collect())
    }
}

/// Why a site that could be improved was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// An earlier change of this round touched it, or it gains nothing where it stands.
    Skipped,
    /// The target prices the new code for this root higher.
    Dearer(Val),
}

/// A change that is built but not yet in use.
pub struct Edit<'a> {
    pub parts: Vec<Part<'a>>,
    pub draft: Draft,
    /// Each old value with its successor.
    pub replacements: Vec<(Val, Val)>,
    /// Old instructions that go, beside those of the parts.
    pub gone: Vec<Val>,
}

pub struct Editor<'a> {
    pub analyses: &'a Analyses,
    pub model: &'a dyn CostModel,
    pub prices: Prices<'a>,
    gone: FxHashSet<Val>,
    reused: FxHashSet<Val>,
    /// Where to start looking for dead code.
    dead: Vec<Val>,
    touched: FxHashSet<Val>,
}

impl<'a> Editor<'a> {
    pub fn new(analyses: &'a Analyses, model: &'a dyn CostModel, prices: Prices<'a>) -> Editor<'a> {
        let (gone, reused, dead) = Default::default();
        Editor { analyses, model, prices, gone, reused, dead, touched: FxHashSet::default() }
    }

    /// Whether no earlier change took away one of `values`.
    pub fn is_intact(&self, values: impl IntoIterator<Item = Val>) -> bool {
        values.into_iter().all(|value| !self.gone.contains(&value))
    }

    pub fn roots<'p>(&self, part: Part<'p>) -> Option<Edit<'p>> {
        self.is_intact(part.values.iter().flatten().copied()).then_some(())?;
        let roots: Vec<Val> =
            part.proved.fragment().root_values().map(|root| part.values[root.index()]).collect::<Option<_>>()?;
        let mut draft = Draft::default();
        let results = build(&mut draft, self.analyses, (&part.proved, &part.values), &roots, &roots)?;
        // One root's result may be another root, but then that one must stay.
        let stays = |value: &Val| roots.iter().zip(&results).all(|(root, result)| root != value || result == value);
        results.iter().all(stays).then_some(())?;
        Some(Edit {
            parts: vec![part],
            draft,
            replacements: roots.into_iter().zip(results).collect(),
            gone: Vec::new(),
        })
    }

    /// The old instructions that an edit would free, if it may go ahead.
    pub fn approve(&self, edit: &Edit) -> Result<Vec<Val>, Refusal> {
        let mut gone: Vec<Val> =
            edit.parts.iter().flat_map(|part| part.instructions().0).chain(edit.gone.iter().copied()).collect();
        let mut listed = FxHashSet::default();
        gone.retain(|&value| listed.insert(value));
        if gone.iter().any(|value| self.reused.contains(value)) {
            Err(Refusal::Skipped)
        } else if self.prices.is_dearer(&edit.draft.instructions, &gone) {
            Err(Refusal::Dearer(edit.replacements[0].0))
        } else {
            Ok(gone)
        }
    }

    pub fn commit(&mut self, edit: Edit, gone: Vec<Val>) {
        let reused: Vec<Val> = edit.parts.iter().flat_map(|part| part.instructions().1).collect();
        self.touched.extend(reused.iter().filter(|value| value.is_phi()));
        self.reused.extend(reused);
        self.dead
            .extend(edit.replacements.iter().flat_map(|&(old, new)| [new, old]).filter(|value| value.is_instruction()));
        self.gone.extend(gone);
        self.touched.extend(&edit.draft.instructions);
        self.touched.extend(edit.replacements.iter().filter(|(old, new)| old != new).flat_map(|(old, _)| old.users()));
        edit.draft.replace(&edit.replacements);
    }

    /// Makes a `switch` test the operand of its extension.
    pub fn retarget(&mut self, switch: Val, operand: Val, cases: &[Val]) {
        self.dead.extend(switch.operands().next());
        self.reused.insert(operand);
        switch.set_switch(operand, cases);
    }

    pub fn discard(&mut self, unused: Val) {
        self.dead.push(unused);
    }

    /// Some value of each change of this round, and of each piece of dead code.
    pub fn changed(&self) -> impl Iterator<Item = Val> {
        self.dead.iter().chain(&self.touched).copied()
    }

    /// Erases what the round left dead. Returns what its changes touched, and the handles that are stale.
    pub fn finish(self) -> (FxHashSet<Val>, FxHashSet<Val>) {
        (self.touched, sweep(self.dead))
    }
}
