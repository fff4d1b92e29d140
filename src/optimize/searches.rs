//! Searches each distinct fragment once, several at a time.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cache::{Cache, Entry};
use super::{Optimizer, Outcome};
use crate::fragment::Fragment;

/// So many outcomes go to the cache at a time, and a killed run loses no more.
const BATCH: usize = 1024;

pub struct Searches {
    pub optimizer: Arc<Optimizer>,
    /// Without a pool, searches run on the calling thread.
    pub pool: Option<rayon::ThreadPool>,
    /// Told of each finished search, and how many there are in all so far.
    pub progress: Option<Box<dyn Fn(usize) + Sync>>,
    pub cache: Option<Cache>,
    indices: FxHashMap<Arc<Fragment>, usize>,
    fragments: Vec<Arc<Fragment>>,
    outcomes: Vec<Outcome>,
}

impl Searches {
    pub fn new(optimizer: impl Into<Arc<Optimizer>>) -> Searches {
        let (indices, fragments, outcomes) = Default::default();
        Searches { optimizer: optimizer.into(), pool: None, progress: None, cache: None, indices, fragments, outcomes }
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
        while self.outcomes.len() < self.len() {
            let (done, optimizer, progress, count) =
                (self.outcomes.len(), &*self.optimizer, self.progress.as_deref(), self.len());
            let pending = &self.fragments[done..if self.cache.is_some() { count.min(done + BATCH) } else { count }];
            let keys: Vec<_> =
                self.cache.iter().flat_map(|cache| pending.iter().map(|fragment| cache.key(fragment))).collect();
            let mut entries = self.cache.as_mut().map(|cache| cache.load(&keys)).unwrap_or_default();
            entries.resize_with(pending.len(), || None);
            let search = |(fragment, entry): (&Arc<Fragment>, Option<Entry>)| {
                let cached = entry.and_then(|entry| entry.confirm(optimizer, fragment));
                let (is_new, outcome) = (cached.is_none(), cached.unwrap_or_else(|| optimizer.search(fragment)));
                progress.inspect(|progress| progress(count));
                (is_new, outcome)
            };
            let outcomes: Vec<(bool, Outcome)> = match &self.pool {
                Some(pool) => pool.install(|| pending.par_iter().zip(entries).with_max_len(1).map(search).collect()),
                None => pending.iter().zip(entries).map(search).collect(),
            };
            let new: Vec<_> = keys
                .into_iter()
                .zip(&outcomes)
                .filter(|(_, (is_new, _))| *is_new)
                .map(|(key, (_, outcome))| (key, outcome))
                .collect();
            self.cache.iter_mut().for_each(|cache| cache.store(&new));
            self.outcomes.extend(outcomes.into_iter().map(|(_, outcome)| outcome));
        }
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

/// With `threads` zero, one for each core.
pub fn thread_pool(threads: usize) -> rayon::ThreadPoolBuilder {
    /// Z3 recurses as deep as its terms are.
    const STACK_BYTES: usize = 16 << 20;
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES)
}
