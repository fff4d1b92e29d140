//! Numbers for the widths and the variables of a rule.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::{Bound, Pattern, Rule};
use crate::sample::{random_float, random_int};
use crate::term::{Concrete, Format, Int, Word};

/// It also fits another rule with the same sides, whose conditions add only fixed widths.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Instance {
    pub widths: Vec<u32>,
    pub values: Vec<Int>,
}

/// The widths, and each value with its width.
type Stored = (Vec<u32>, Vec<(Word, u32)>);

impl From<Instance> for Stored {
    fn from(instance: Instance) -> Stored {
        (instance.widths, instance.values.iter().map(|value| (value.word, value.width)).collect())
    }
}

impl From<Stored> for Instance {
    fn from((widths, values): Stored) -> Instance {
        Instance { widths, values: values.into_iter().map(|(word, width)| Int { word, width }).collect() }
    }
}

impl Instance {
    pub fn random(rule: &Rule, widths: &[u32], rng: &mut Rng) -> Instance {
        let value = |variable: &super::Variable| match widths[variable.width] {
            width if rule.bounds.contains(&Bound::Float(variable.width)) && rng.u8(..4) > 0 => {
                Int::small(random_float(rng, Format::of(width)) as i64, width)
            }
            width => random_int(rng, width),
        };
        Instance { widths: widths.into(), values: rule.variables.iter().map(value).collect() }
    }

    fn widths_for(&self, rule: &Rule) -> smallvec::SmallVec<[u32; 8]> {
        rule.widths.iter().enumerate().map(|(index, fixed)| fixed.unwrap_or_else(|| self.widths[index])).collect()
    }

    pub fn value(&self, rule: &Rule, pattern: &Pattern) -> Int {
        pattern.value(&mut Concrete, &self.widths_for(rule), &self.values)
    }

    /// Whether the bounds and the conditions hold.
    pub fn satisfies(&self, rule: &Rule) -> bool {
        rule.admits(&self.widths_for(rule))
            && rule.conditions.iter().all(|condition| self.value(rule, condition).is_true())
    }

    pub fn sides_agree(&self, rule: &Rule) -> bool {
        let [left, right] = [&rule.left, &rule.right].map(|side| self.value(rule, side));
        rule.agree(&mut Concrete, left, right).is_true()
    }

    pub(super) fn describe(&self, rule: &Rule) -> String {
        let named = rule
            .variables
            .iter()
            .zip(&self.values)
            .map(|(variable, value)| format!("{} = i{} {value}", variable.name, value.width));
        let [left, right] = [&rule.left, &rule.right].map(|side| self.value(rule, side));
        let inputs = named.collect::<Vec<_>>().join(", ");
        format!("{inputs}: the left side is i{} {left}, the right side is i{} {right}", left.width, right.width)
    }
}

impl Rule {
    /// Whether some random instances at small widths fail to refute it.
    pub fn survives_sampling(&self) -> bool {
        const SAMPLES: usize = 256;
        let (mut rng, tuples) = (Rng::with_seed(0), self.width_tuples(5));
        let mut instances = tuples.iter().cycle().take(SAMPLES).map(|widths| Instance::random(self, widths, &mut rng));
        instances.all(|instance| !instance.satisfies(self) || instance.sides_agree(self))
    }
}
