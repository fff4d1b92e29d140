//! New values, and which value takes the place of each root.

use serde::{Deserialize, Serialize};

use super::{Def, Fragment, MAX_VALUES, NewRegion, Relation, Value, ValueId};
use crate::term::{LaneCount, Op};

/// A proposal. Nothing is known of it until it is proved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rewrite {
    /// Constants and instructions, numbered on from the fragment's values.
    pub values: Vec<Value>,
    /// One for each root.
    pub results: Vec<ValueId>,
    /// Set if it replaces the fragment's phis, or changes what its branch tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relation: Option<Relation>,
    /// Set if its fragment is a region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<Box<NewRegion>>,
}

impl Rewrite {
    pub fn new(values: Vec<Value>, results: Vec<ValueId>) -> Rewrite {
        Rewrite { values, results, relation: None, region: None }
    }

    pub fn get<'a>(&'a self, fragment: &'a Fragment, id: ValueId) -> &'a Value {
        fragment.values.get(id.index()).unwrap_or_else(|| &self.values[id.index() - fragment.values.len()])
    }

    /// The fragment's values and then the new ones, so that any id is an index.
    pub fn joined(&self, fragment: &Fragment) -> Vec<Value> {
        [&fragment.values[..], &self.values].concat()
    }

    /// `from` and all that they are computed from, operands first.
    pub fn cone(&self, fragment: &Fragment, from: &[ValueId]) -> Vec<ValueId> {
        let mut needed = vec![false; fragment.values.len() + self.values.len()];
        from.iter().for_each(|id| needed[id.index()] = true);
        for index in (0..needed.len()).rev() {
            if needed[index] {
                self.get(fragment, ValueId::new(index)).operands().iter().for_each(|id| needed[id.index()] = true);
            }
        }
        (0..needed.len()).filter(|&index| needed[index]).map(ValueId::new).collect()
    }

    /// Whether it is well-typed and fits the fragment. A rewrite from a cache may be anything.
    pub fn fits(&self, fragment: &Fragment) -> bool {
        match (&fragment.region, &self.region) {
            (None, None) => {}
            (Some(old), Some(new)) => return self.values.len() <= MAX_VALUES && self.fits_region(fragment, old, new),
            _ => return false,
        }
        let all = self.joined(fragment);
        let new_phis = if self.relation.is_some() { fragment.phis.len() } else { 0 };
        let is_sound = |at: usize| {
            let (value, is_new_phi) = (&all[at], at < fragment.values.len() + new_phis);
            value.ty.is_valid()
                && value.promises.is_empty()
                && (value.is_input() || !is_new_phi)
                && match &value.def {
                    Def::Input { .. } => is_new_phi,
                    Def::Constant(lanes) => match value.ty.lanes {
                        LaneCount::Any => [1, fragment.lanes()].contains(&lanes.len()),
                        _ => [1, value.ty.lane_count()].contains(&lanes.len()),
                    },
                    Def::Inst(inst) => inst.op != Op::Freeze && value.is_well_typed(&all[..at]),
                }
        };
        let has_its_type = |(index, result): (usize, &ValueId)| {
            let wanted = match (&self.relation, fragment.phi_of_edge(index)) {
                (Some(_), Some(phi)) => fragment.new_phi(phi),
                (Some(_), None) if fragment.phis.is_empty() => *result,
                _ => fragment.roots[index].value,
            };
            all.get(result.index()).is_some_and(|value| value.ty == all[wanted.index()].ty)
        };
        (new_phis..=MAX_VALUES).contains(&self.values.len())
            && (fragment.values.len()..all.len()).all(is_sound)
            && self.results.len() == fragment.roots.len()
            && self.results.iter().enumerate().all(has_its_type)
            && match &self.relation {
                Some(relation) => self.relation_fits(fragment, relation, &all),
                None => fragment.phis.is_empty() && fragment.cases.is_empty(),
            }
    }
}
