//! Turns chosen instructions into a fragment. Trusted. Any choice gives a true fragment; the pass makes it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Guards;
use super::region::Anchors;
use crate::fragment::{Condition, Fragment, Hints, Lane, MAX_SEARCHED_VALUES, Phi, Root, Value, ValueId};
use crate::llvm::{Analyses, Block, Decoded, Val};
use crate::term::Op;

/// The instruction as a fragment can hold it. A `freeze` is no function, so it is an input unless it does nothing.
pub fn member(value: Val) -> Option<Decoded> {
    value.decode().filter(|decoded| decoded.op != Op::Freeze || decoded.args[0].is_well_defined())
}

/// The instructions that a fragment looks into. Every other value that it needs is an input.
#[derive(Default)]
pub struct Members {
    /// There are few, so a search through them is quicker than a hash table.
    values: SmallVec<[Val; 8]>,
    decoded: Vec<Decoded>,
}

impl Members {
    /// Adds `value` if it can be a member and is wanted, and then returns its operands.
    pub fn insert_if(&mut self, value: Val, is_wanted: impl FnOnce(&Decoded) -> bool) -> Option<SmallVec<[Val; 3]>> {
        let decoded = member(value).filter(is_wanted)?;
        Some(self.add(value, decoded))
    }

    fn add(&mut self, value: Val, decoded: Decoded) -> SmallVec<[Val; 3]> {
        let args = decoded.args.clone();
        if !self.contains(value) {
            self.values.push(value);
            self.decoded.push(decoded);
        }
        args
    }

    fn get(&self, value: Val) -> Option<&Decoded> {
        self.values.iter().position(|&known| known == value).map(|index| &self.decoded[index])
    }

    /// The same for an instruction that may cross lanes.
    pub fn insert_any(&mut self, value: Val) -> Option<SmallVec<[Val; 3]>> {
        let decoded = value.decode_any().filter(|decoded| decoded.op != Op::Freeze)?;
        Some(self.add(value, decoded))
    }

    pub fn contains(&self, value: Val) -> bool {
        self.values.contains(&value)
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}

/// What to lift. All of it must be reachable.
#[derive(Default)]
pub struct Outline {
    pub members: Members,
    /// Instructions whose uses a rewrite takes over.
    pub roots: SmallVec<[Val; 2]>,
    /// Phis that a rewrite may replace.
    pub phis: SmallVec<[Val; 2]>,
    /// In place of roots and phis: a `switch` or a conditional `br` whose operand a rewrite may replace.
    pub branch: Option<Val>,
    /// The guards that a root gets as conditions, if it has them among its `guard_reach` nearest ones.
    pub guards: SmallVec<[Val; 3]>,
    pub guard_reach: usize,
    /// Further values that a rewrite may use.
    pub spare: SmallVec<[Val; 2]>,
}

/// Where the result of a root is needed.
#[derive(Clone, Copy)]
pub(super) enum Use {
    /// By all users of this instruction or phi.
    Replaces(Val),
    /// By a new phi, on the edge from this block.
    Edge(Block),
    /// By this `switch` or `br`.
    Branch(Val),
}

impl Use {
    /// The instruction before which the result must be at hand.
    pub(super) fn place(self) -> Option<Val> {
        match self {
            Use::Replaces(phi) if phi.is_phi() => phi.block()?.first_place(),
            Use::Replaces(place) | Use::Branch(place) => Some(place),
            Use::Edge(block) => Some(block.terminator()),
        }
    }
}

/// A fragment, and the IR that it stands for.
pub struct Site {
    pub(super) fragment: Arc<Fragment>,
    pub(super) values: Vec<Val>,
    /// One for each root.
    pub(super) uses: SmallVec<[Use; 1]>,
    /// Set for a region.
    pub(super) anchors: Option<Box<Anchors>>,
}

impl Site {
    pub fn fragment(&self) -> &Arc<Fragment> {
        &self.fragment
    }

    /// The IR of each of the fragment's values.
    pub fn values(&self) -> &[Val] {
        &self.values
    }

    /// The instruction that a change is reported at, and that new instructions take their source location from.
    pub fn anchor(&self) -> Val {
        if let Some(anchors) = &self.anchors {
            let sums = anchors.sums.iter().map(|sum| sum.steps().next().expect("a sum has a step"));
            if let Some(first) = anchors.stores.iter().copied().chain(sums).next() {
                return first;
            }
        }
        match self.uses[0] {
            Use::Replaces(anchor) | Use::Branch(anchor) => anchor,
            Use::Edge(_) => self.values[self.fragment.phis[0].value.index()],
        }
    }

    /// Sets what only prices depend on.
    pub fn hint(&mut self, processor: u64, mut hints: impl FnMut(Val, &Value) -> Hints) {
        let fragment = Arc::make_mut(&mut self.fragment);
        fragment.processor = processor;
        fragment.values.iter_mut().zip(&self.values).for_each(|(lifted, &value)| lifted.hints = hints(value, lifted));
    }

    /// Lets equal sites hold one copy of their fragment.
    pub fn share(&mut self, equal: &Arc<Fragment>) {
        assert!(self.fragment == *equal);
        self.fragment = equal.clone();
    }
}

/// `None` if the fragment would be too large.
pub fn lift(analyses: &Analyses, guards: &Guards, outline: &Outline) -> Option<Site> {
    let lone_root = match (&outline.roots[..], outline.branch) {
        (&[root], None) if outline.phis.is_empty() => Some(root),
        _ => None,
    };
    let (fragment, values, uses) = Default::default();
    let mut lifter = Lifter { analyses, guards, outline, place: lone_root, fragment, values, uses };
    if let Some(branch) = outline.branch {
        assert!(outline.roots.is_empty() && outline.phis.is_empty());
        let (operand, cases) = branch.cases().filter(|(_, cases)| !cases.is_empty())?;
        lifter.fragment.cases = cases;
        lifter.root(operand, Use::Branch(branch), None)?;
    }
    for &root in &outline.roots {
        lifter.root(root, Use::Replaces(root), None)?;
    }
    for &phi in &outline.phis {
        lifter.phi(phi)?;
    }
    for &value in &outline.spare {
        lifter.number(value);
    }
    let Lifter { mut fragment, values, uses, .. } = lifter;
    fragment.values.shrink_to_fit();
    (values.len() <= MAX_SEARCHED_VALUES).then(|| Site { fragment: Arc::new(fragment), values, uses, anchors: None })
}

struct Lifter<'a> {
    analyses: &'a Analyses,
    guards: &'a Guards<'a>,
    outline: &'a Outline,
    /// Where the facts of the inputs are taken. With several roots only those count that hold everywhere.
    place: Option<Val>,
    fragment: Fragment,
    values: Vec<Val>,
    uses: SmallVec<[Use; 1]>,
}

impl Lifter<'_> {
    fn root(&mut self, value: Val, used: Use, toward: Option<Block>) -> Option<()> {
        let (value, outline, place) = (self.number(value), self.outline, used.place()?);
        let mut conditions = Vec::new();
        if !outline.guards.is_empty() {
            let guards = self.guards.at(place, toward).take(outline.guard_reach);
            for guard in guards.filter(|guard| outline.guards.contains(&guard.value)).take(outline.guards.len()) {
                conditions.push(Condition { value: self.number(guard.value), holds: guard.holds });
            }
        }
        self.fragment.roots.push(Root { value, conditions });
        self.uses.push(used);
        Some(())
    }

    fn phi(&mut self, phi: Val) -> Option<()> {
        let first = self.uses.len();
        for (value, from) in phi.incoming() {
            let is_known = |used: &Use| matches!(used, Use::Edge(block) if *block == from);
            if !self.uses[first..].iter().any(is_known) {
                // Unreachable code can be anything, even a value that uses itself.
                let value = if self.analyses.is_reachable(from) { value } else { phi.ty().constant(&[Lane::Poison]) };
                self.root(value, Use::Edge(from), phi.block())?;
            }
        }
        if self.uses.len() == first {
            return None;
        }
        let value = self.number(phi);
        self.fragment.phis.push(Phi { value, edges: first..self.uses.len() });
        Some(())
    }

    /// Numbers operands first, so that equal code gives equal fragments wherever it stands.
    fn number(&mut self, value: Val) -> ValueId {
        if let Some(index) = self.values.iter().position(|&known| known == value) {
            return ValueId::new(index);
        }
        let (ty, outline) = (value.ty().lifted().expect("a type that fragments hold"), self.outline);
        let lifted = if let Some(Decoded { op, flags, args, range, .. }) = outline.members.get(value) {
            let args: SmallVec<[ValueId; 3]> = args.iter().map(|&arg| self.number(arg)).collect();
            Value { promises: range.iter().copied().collect(), ..Value::instruction(*op, *flags, ty, &args) }
        } else if let Some(lanes) = value.lanes() {
            Value::constant(ty, lanes)
        } else {
            self.analyses.input(value, self.place)
        };
        self.fragment.values.push(lifted);
        self.values.push(value);
        ValueId::new(self.values.len() - 1)
    }
}
