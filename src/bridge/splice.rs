//! Puts proved rewrites into the IR, and erases the code that they leave dead. Trusted.
//!
//! Nothing else can change IR: every call that does takes a [`Permit`], which only this file can make.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lift::Use;
use super::{Placement, Site, Staged};
use crate::fragment::{Def, ValueId};
use crate::llvm::{Analyses, Editor, Val};
use crate::smt::Proved;

/// The right to change IR.
pub struct Permit(());

#[cfg(test)]
impl Permit {
    pub const FOR_TESTS: Permit = Permit(());
}

/// For the files beside this one that stage a change or put one to use.
pub(super) fn editor() -> Editor {
    Editor::new(Permit(()))
}

/// Splices rewrites whose sites were all lifted from the same state of a function.
///
/// They may overlap. Each replaces values by refinements of them and erases nothing, so the proofs of the others
/// still hold.
pub struct Splicer<'a> {
    analyses: &'a Analyses,
    /// The rewrites to splice, and the instructions before which they put something.
    accepted: Vec<Placement<'a>>,
    places: FxHashSet<Val>,
    editor: Editor,
    /// What took over the uses of each root so far.
    successors: FxHashMap<Val, Val>,
    /// Where to start looking for dead code.
    unused: Vec<Val>,
}

impl<'a> Splicer<'a> {
    pub fn new(analyses: &'a Analyses) -> Splicer<'a> {
        let (accepted, places, successors, unused) = Default::default();
        Splicer { analyses, accepted, places, editor: Editor::new(Permit(())), successors, unused }
    }

    /// Takes on the rewrite of `site`, if its code can stand there and `is_wanted` agrees. The IR changes in
    /// [`Splicer::apply`].
    pub fn splice(&mut self, proved: &'a Proved, site: &'a Site, is_wanted: impl FnOnce(&Placement) -> bool) -> bool {
        let placement = Placement::new(self.analyses, proved, site);
        let is_first = |placement: &Placement| placement.tops().all(|top| !self.places.contains(&top));
        let Some(placement) = placement.filter(is_first).filter(is_wanted) else { return false };
        self.places.extend(placement.places());
        self.accepted.push(placement);
        true
    }

    /// Makes the changes, and returns the new instructions.
    pub fn apply(&mut self) -> Vec<Val> {
        std::mem::take(&mut self.accepted).iter().flat_map(|placement| self.build(placement)).collect()
    }

    /// Stages the changes instead, to be priced. They must be discarded, since a branch is not staged faithfully.
    pub fn rehearse(mut self) -> Staged {
        let mut staged = Staged::default();
        for placement in std::mem::take(&mut self.accepted) {
            let (built, made) = self.make(&placement);
            staged
                .added
                .extend(made.iter().flat_map(|new| new.operands().filter(|it| it.is_pair())).chain(made.clone()));
            for (&used, result) in placement.site.uses.iter().zip(&placement.proved.rewrite().results) {
                let old = match used {
                    Use::Replaces(old) => old,
                    Use::Branch(branch) => branch.operands().next().expect("a branch tests a value"),
                    Use::Edge(_) => continue,
                };
                let new = self.current(built[result.index()].expect("a result is placed"));
                if old != new && old.is_instruction() && old.ty() == new.ty() && !self.successors.contains_key(&old) {
                    self.successors.insert(old, new);
                    staged.replaced.push((old, new));
                }
            }
        }
        staged
    }

    fn current(&self, mut value: Val) -> Val {
        while let Some(&successor) = self.successors.get(&value) {
            value = successor;
        }
        value
    }

    /// Puts the new code in place, unused. Returns what each value of the rewrite is, and the new instructions.
    fn make(&self, placement: &Placement) -> (Vec<Option<Val>>, Vec<Val>) {
        let (site, fragment, rewrite) = (placement.site, placement.proved.fragment(), placement.proved.rewrite());
        let old_phi = |index: usize| site.values()[fragment.phis[index].value.index()];
        let (like, mut made) = (site.values()[fragment.roots[0].value.index()].ty(), Vec::new());
        let mut built: Vec<Option<Val>> = site.values().iter().map(|&value| Some(self.current(value))).collect();
        for (index, (value, place)) in rewrite.values.iter().zip(&placement.places).enumerate() {
            let ty = like.of(value.ty);
            built.push(match &value.def {
                Def::Constant(lanes) => Some(ty.constant(lanes)),
                Def::Input { .. } => Some(self.editor.phi(ty, old_phi(index))),
                Def::Inst(inst) => place.map(|place| {
                    let args: SmallVec<[Val; 3]> = inst.args.iter().filter_map(|arg| built[arg.index()]).collect();
                    let origin =
                        if fragment.phis.is_empty() && site.values().contains(&place) { place } else { site.anchor() };
                    self.editor.instruction(inst.op, inst.flags, ty, &args, place, origin)
                }),
            });
            made.extend(built[built.len() - 1].filter(|value| value.is_instruction()));
        }
        let placed = |id: ValueId| built[id.index()].expect("a result is placed");
        for index in placement.new_phis() {
            let result_from = |from| {
                let is_edge = |&root: &usize| matches!(site.uses[root], Use::Edge(block) if block == from);
                placed(rewrite.results[fragment.phis[index].edges.clone().find(is_edge).expect("every edge is a root")])
            };
            self.editor.connect(placed(fragment.new_phi(index)), old_phi(index), result_from);
        }
        (built, made)
    }

    fn build(&mut self, placement: &Placement) -> Vec<Val> {
        let (site, fragment, rewrite) = (placement.site, placement.proved.fragment(), placement.proved.rewrite());
        let (built, made) = self.make(placement);
        let built = |id: ValueId| built[id.index()].expect("a result is placed");
        self.unused.extend(placement.new_phis().map(|index| site.values()[fragment.phis[index].value.index()]));
        for (&used, &result) in site.uses.iter().zip(&rewrite.results) {
            match used {
                Use::Replaces(old) => self.replace(old, built(result), &made),
                Use::Branch(branch) if let Some(cases) = rewrite.cases(fragment) => {
                    self.unused.extend(branch.operands().next());
                    self.editor.retarget(branch, built(result), &cases);
                }
                Use::Branch(_) | Use::Edge(_) => {}
            }
        }
        for index in placement.new_phis() {
            let phi = built(fragment.new_phi(index));
            if let Some(only) = rewrite.merged(fragment, index) {
                self.replace(phi, built(only), &made);
            }
        }
        self.unused.extend(&made);
        made
    }

    fn replace(&mut self, old: Val, new: Val, made: &[Val]) {
        let new = self.current(new);
        if old != new && !self.successors.contains_key(&old) {
            if made.contains(&new) {
                self.editor.take_name(new, old);
            }
            self.editor.replace_uses(old, new);
            self.successors.insert(old, new);
            self.unused.push(old);
        }
    }

    /// Asks to erase `value` at the end, if it is pure and nothing uses it then.
    pub fn discard(&mut self, value: Val) {
        self.unused.push(value);
    }

    /// Erases the dead code. Returns its handles, which may only be compared.
    pub fn finish(self) -> FxHashSet<Val> {
        self.editor.sweep(self.unused)
    }
}
