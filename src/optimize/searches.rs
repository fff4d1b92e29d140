//! Searches each distinct fragment once, several at a time.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Optimizer, Outcome};
use crate::fragment::Fragment;

pub struct Searches<'a> {
    pub optimizer: &'a Optimizer,
    /// Without a pool, searches run on the calling thread.
    pub pool: Option<&'a rayon::ThreadPool>,
    /// Told of each finished search, and how many there are in all so far.
    pub progress: Option<&'a (dyn Fn(usize) + Sync)>,
    indices: FxHashMap<Arc<Fragment>, usize>,
    fragments: Vec<Arc<Fragment>>,
    outcomes: Vec<Outcome>,
}

impl<'a> Searches<'a> {
    pub fn new(optimizer: &'a Optimizer) -> Searches<'a> {
        let (indices, fragments, outcomes) = Default::default();
        Searches { optimizer, pool: None, progress: None, indices, fragments, outcomes }
    }

    /// The index at which the outcome will be after the next [`Searches::run`].
    pub fn request(&mut self, mut fragment: Fragment) -> usize {
        self.indices.get(&fragment).copied().unwrap_or_else(|| {
            fragment.values.shrink_to_fit();
            self.fragments.push(Arc::new(fragment));
            self.indices.insert(self.fragments[self.len() - 1].clone(), self.len() - 1);
            self.len() - 1
        })
    }

    pub fn run(&mut self) {
        let (pending, optimizer, progress, count) =
            (&self.fragments[self.outcomes.len()..], self.optimizer, self.progress, self.len());
        let search = |fragment: &Arc<Fragment>| {
            let outcome = optimizer.search(fragment);
            progress.inspect(|progress| progress(count));
            outcome
        };
        let outcomes: Vec<Outcome> = match self.pool {
            Some(pool) => pool.install(|| pending.par_iter().with_max_len(1).map(search).collect()),
            None => pending.iter().map(search).collect(),
        };
        self.outcomes.extend(outcomes);
    }

    pub fn len(&self) -> usize {
        self.fragments.len()
    }

    pub fn fragment(&self, index: usize) -> &Fragment {
        &self.fragments[index]
    }

    pub fn outcome(&self, index: usize) -> &Outcome {
        &self.outcomes[index]
    }

    /// How many proposals were refuted, and how many undecided.
    pub fn failures(&self) -> (usize, usize) {
        self.outcomes
            .iter()
            .fold((0, 0), |(refuted, unknown), outcome| (refuted + outcome.refuted, unknown + outcome.unknown))
    }
}
