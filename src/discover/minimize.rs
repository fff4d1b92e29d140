//! Cuts a win down to the instructions and the facts that it needs.

use serde::{Deserialize, Serialize};

use crate::extract::{Cost, InstructionCount};
use crate::fragment::{Def, Fragment, Rewrite, Root, Value, ValueId, ValueSet};
use crate::optimize::Optimizer;
use crate::sample::Sampler;
use crate::term::Flags;
use crate::text::Printer;

/// A smaller win is first run at so many points. That refutes most wrong ones without the solver.
const POINTS: usize = 32;

/// A fragment of one root, and a proved rewrite with fewer instructions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Win {
    pub fragment: Fragment,
    pub rewrite: Rewrite,
}

impl Win {
    pub fn printer(&self) -> Printer<'_> {
        Printer::new(&self.fragment, &self.rewrite, &[])
    }

    pub fn root(&self) -> ValueId {
        self.fragment.roots[0].value
    }

    /// The instructions that are there anyway.
    pub fn kept(&self) -> impl Iterator<Item = ValueId> {
        self.fragment.ids().filter(|&id| self.fragment[id].hints.kept)
    }

    /// The instructions that are there anyway and that the new code reuses, though the root does not depend on them.
    pub fn siblings(&self) -> Vec<ValueId> {
        let (left, alive) = (self.fragment.cone([self.root()]), self.fragment.alive());
        let is_sibling = |id: ValueId| alive.contains(id) && !left.contains(id) && self.fragment[id].inst().is_some();
        let reused = self.rewrite.values.iter().flat_map(Value::operands).chain(&self.rewrite.results);
        let reused: ValueSet = reused.copied().filter(|&id| is_sibling(id)).collect();
        reused.iter().collect()
    }

    /// The same win where nothing else needs its siblings.
    pub fn without_siblings(&self) -> Win {
        let (mut win, left) = (self.clone(), self.fragment.cone([self.root()]));
        self.kept().filter(|&id| !left.contains(id)).for_each(|id| win.fragment.values[id.index()].hints.kept = false);
        win
    }

    /// Whether it rests on a range, on known bits or on a dominating condition.
    pub fn has_facts(&self) -> bool {
        !self.fragment.roots[0].conditions.is_empty()
            || self.fragment.values.iter().any(|value| !value.promises.is_empty())
    }

    /// How many instructions it saves.
    pub fn gain(&self) -> i64 {
        let cost = |rewrite: &Rewrite| i64::from(Cost::of(&self.fragment, rewrite, &InstructionCount).instructions);
        cost(&Rewrite::identity(&self.fragment)) - cost(&self.rewrite)
    }

    pub fn is_proved(&self, optimizer: &Optimizer) -> bool {
        let mut sampler = Sampler::new(&self.fragment);
        self.rewrite.fits(&self.fragment)
            && !(0..POINTS).any(|_| self.rewrite.fails_at(&self.fragment, &sampler.steered().0))
            && optimizer.prove(&self.fragment, &self.rewrite).is_some()
    }

    /// The same win without the values that neither side needs, numbered so that equal wins compare equal.
    pub fn tidied(&self) -> Win {
        fn number(old: &Fragment, id: ValueId, moved: &mut [Option<ValueId>], new: &mut Fragment) -> ValueId {
            if moved[id.index()].is_none() {
                let mut value = old[id].clone();
                if let Def::Inst(inst) = &mut value.def {
                    let rank = |arg: &ValueId| {
                        (old[*arg].is_constant(), std::cmp::Reverse(old.cone([*arg]).len()), old[*arg].op())
                    };
                    if inst.op.is_commutative() {
                        inst.args.sort_by_key(rank);
                    }
                }
                let value = value.with_operands(|arg| number(old, arg, moved, new));
                moved[id.index()] = Some(ValueId::new(new.values.len()));
                new.values.push(value);
            }
            moved[id.index()].expect("just numbered")
        }
        let (old, rewrite) = (&self.fragment, self.rewrite.pruned(&self.fragment));
        let (mut fragment, mut moved) = (Fragment::default(), vec![None; old.values.len()]);
        let mut root = Root {
            value: number(old, self.root(), &mut moved, &mut fragment),
            conditions: old.roots[0].conditions.clone(),
        };
        for id in rewrite.cone(old, &rewrite.results).into_iter().filter(|id| id.index() < old.values.len()) {
            number(old, id, &mut moved, &mut fragment);
        }
        root.conditions
            .iter_mut()
            .for_each(|condition| condition.value = number(old, condition.value, &mut moved, &mut fragment));
        fragment.roots.push(root);
        let renumber = |id: ValueId| {
            moved
                .get(id.index())
                .copied()
                .flatten()
                .unwrap_or_else(|| ValueId::new(id.index() - old.values.len() + fragment.values.len()))
        };
        let values = rewrite.values.iter().map(|value| value.with_operands(renumber)).collect();
        Win { rewrite: Rewrite::new(values, vec![renumber(rewrite.results[0])]), fragment }
    }

    /// The same win with an input in the place of the instruction `id`.
    pub fn with_input(&self, id: ValueId, promises: Vec<crate::fragment::Promise>) -> Win {
        let (mut win, old) = (self.clone(), &self.fragment[id]);
        // No operand may turn dead, or alive, because its user is gone.
        let alive = self.fragment.alive();
        old.operands().iter().for_each(|arg| {
            win.fragment.values[arg.index()].hints.kept = alive.contains(*arg) && self.fragment[*arg].inst().is_some()
        });
        let def = Def::Input { may_be_undef: false, may_be_poison: true };
        win.fragment.values[id.index()] = Value { promises, ..Value::new(old.ty, def) };
        win
    }

    /// The variants that lack one thing: a condition, an instruction, a fact, a sibling or a flag. None is proved yet.
    fn smaller(&self) -> Vec<Win> {
        let (fragment, mut all) = (&self.fragment, Vec::new());
        let mut change = |edit: &dyn Fn(&mut Win)| {
            all.push(self.clone());
            all.last_mut().into_iter().for_each(edit);
        };
        let (alive, pattern) = (fragment.alive(), fragment.cone([self.root()]));
        for index in 0..fragment.roots[0].conditions.len() {
            change(&|win| {
                win.fragment.roots[0].conditions.remove(index);
                alive
                    .iter()
                    .filter(|&id| fragment[id].inst().is_some())
                    .for_each(|id| win.fragment.values[id.index()].hints.kept = true);
            });
        }
        for id in fragment.ids().rev().filter(|&id| fragment[id].inst().is_some() && id != self.root()) {
            change(&|win| *win = self.with_input(id, Vec::new()));
        }
        for (at, value) in fragment.values.iter().enumerate() {
            (0..value.promises.len())
                .for_each(|index| change(&|win| _ = win.fragment.values[at].promises.remove(index)));
            // The other uses within the pattern stay, since they are often why the compiler's own fold did not fire.
            if value.hints.kept && !pattern.contains(ValueId::new(at)) {
                change(&|win| win.fragment.values[at].hints.kept = false);
            }
            for (may_be_undef, may_be_poison) in [(true, true), (false, true)] {
                if matches!(value.def, Def::Input { may_be_undef: undef, may_be_poison: poison } if (undef, poison) < (may_be_undef, may_be_poison))
                {
                    change(&|win| win.fragment.values[at].def = Def::Input { may_be_undef, may_be_poison });
                }
            }
            for flag in value.inst().into_iter().flat_map(|inst| inst.flags.each()) {
                change(&|win| {
                    if let Def::Inst(inst) = &mut win.fragment.values[at].def {
                        inst.flags = Flags(inst.flags.0 & !flag.0);
                    }
                });
            }
        }
        all
    }
}

/// Finds the smallest part of the fragment that can be improved alone, and drops whatever its win does not need.
/// Also returns the root of that part, as the whole fragment numbers it.
pub fn minimize(optimizer: &Optimizer, whole: Win) -> (ValueId, Win) {
    let mut inner: Vec<Fragment> =
        whole.fragment.dying().iter().filter(|&id| id != whole.root()).map(|id| whole.fragment.cut(id)).collect();
    inner.sort_by_key(|inner| inner.dying().len());
    let own_win = |fragment: Fragment| {
        Some(Win { rewrite: optimizer.optimize(&fragment)?.proved.rewrite().clone(), fragment })
            .filter(|win| win.gain() > 0)
    };
    let mut win = inner.into_iter().find_map(own_win).unwrap_or(whole);
    let root = win.root();
    let plain = Win { rewrite: win.rewrite.without_flags(&win.fragment), ..win.clone() };
    win = if plain.is_proved(optimizer) { plain } else { win }.tidied();
    let mut refused = Vec::new();
    loop {
        let is_win = |smaller: &Win| {
            let is_good = smaller.gain() > 0 && !refused.contains(smaller) && smaller.is_proved(optimizer);
            refused.extend((!is_good).then(|| smaller.clone()));
            is_good
        };
        match win.smaller().iter().map(Win::tidied).find(is_win) {
            Some(smaller) => win = smaller,
            None => return (root, win),
        }
    }
}
