//! The widths and constants at which a fold is shown.

use crate::discover::fold::{Draw, Fold};
use crate::rules::{Instance, Pattern};
use crate::term::{Int, Word};

/// Enough draws to meet a precondition of several equations.
const DRAWS: usize = 1500;

impl Fold {
    /// The fold's widths, in their order, taken from the start of `ladder` and then from further up; last, its own.
    pub(super) fn width_choices(&self, ladder: &[u32]) -> Vec<Vec<u32>> {
        let own = &self.witness.widths;
        let scaled = |steps: &[u32]| [&[1], steps].concat();
        let mut all: Vec<Vec<u32>> =
            ladder.windows((own.len() - 1).max(1)).map(scaled).filter(|it| it.len() == own.len()).collect();
        all.truncate(all.iter().position(|widths| widths == own).unwrap_or(all.len()));
        all.push(own.clone());
        all.retain(|widths| self.rule.admits(widths));
        all
    }

    /// Up to `count` instances with different constants in which all conditions hold but `broken`, which does not.
    /// Those that keep the constants of `like` come first, and those with a 0, 1 or -1 last.
    pub(super) fn instances(
        &self,
        like: &Instance,
        widths: &[u32],
        broken: Option<&Pattern>,
        count: usize,
    ) -> Vec<Instance> {
        let mut rule = self.rule.clone();
        rule.conditions.extend(rule.implied_conditions());
        rule.conditions.iter_mut().filter(|it| Some(&**it) == broken).for_each(|it| *it = it.inverted());
        let constants = |instance: &Instance| -> Vec<Int> {
            rule.variables.iter().zip(&instance.values).filter(|pair| pair.0.constant).map(|pair| *pair.1).collect()
        };
        let mut draw = Draw::new(&rule, like);
        let own = (like.widths == widths).then(|| like.clone());
        let mut found: Vec<Instance> =
            own.into_iter().chain((0..DRAWS).map(|_| draw.readable(widths))).filter(|it| it.satisfies(&rule)).collect();
        let wanted = constants(like);
        found.sort_by_cached_key(|instance| {
            let own = constants(instance);
            let changed =
                || own.iter().zip(&wanted).filter(|(new, old)| new.extended() != old.extended()).map(|pair| pair.0);
            let size = |it: &Int| if it.is_negative() { it.extended().wrapping_neg() } else { it.word };
            let words: Vec<Word> = own.iter().map(|it| it.word).collect();
            (
                changed().filter(|it| size(it) <= Word::ONE).count(),
                changed().count(),
                own.iter().map(|it| size(it).bit_len()).sum::<usize>(),
                words,
            )
        });
        found.dedup_by_key(|instance| constants(instance));
        // Instances next to each other in this order are alike, and tend to fail alike.
        let stride = (found.len() / count.max(1)).clamp(1, 4);
        found.into_iter().step_by(stride).take(count).collect()
    }
}
