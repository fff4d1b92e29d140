//! Searches each distinct fragment once, several at a time, and within a budget if there is one.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cache::{Cache, Entry};
use super::{Optimizer, Outcome};
use crate::fragment::Fragment;

/// How many searches each thread gets at a time.
const BATCH_PER_THREAD: usize = 64;

pub struct Searches {
    pub optimizer: Arc<Optimizer>,
    /// Without a pool, searches run on the calling thread.
    pub pool: Option<rayon::ThreadPool>,
    /// Told of each finished search, and how many there are in all so far.
    pub progress: Option<Box<dyn Fn(usize) + Sync>>,
    pub cache: Option<Cache>,
    indices: FxHashMap<Arc<Fragment>, usize>,
    fragments: Vec<Arc<Fragment>>,
    outcomes: Vec<Option<Outcome>>,
}

/// Decides which searches take place. Each is requested on behalf of an account.
pub trait Payer {
    fn can_pay(&self, account: usize) -> bool;
    fn pay(&mut self, account: usize, outcome: &Outcome);
}

struct Unlimited;

impl Payer for Unlimited {
    fn can_pay(&self, _: usize) -> bool {
        true
    }

    fn pay(&mut self, _: usize, _: &Outcome) {}
}

impl Searches {
    pub fn new(optimizer: impl Into<Arc<Optimizer>>) -> Searches {
        let (indices, fragments, outcomes) = Default::default();
        Searches { optimizer: optimizer.into(), pool: None, progress: None, cache: None, indices, fragments, outcomes }
    }

    /// The index at which the outcome will be, once the fragment is searched.
    pub fn request(&mut self, fragment: impl Into<Arc<Fragment>>) -> usize {
        *self.indices.entry(fragment.into()).or_insert_with_key(|fragment| {
            self.fragments.push(fragment.clone());
            self.outcomes.push(None);
            self.fragments.len() - 1
        })
    }

    /// Lets a fragment be searched again, unless its search found a rewrite.
    pub fn reopen(&mut self, index: usize) {
        self.outcomes[index].take_if(|outcome| outcome.improvement.is_none());
    }

    /// Searches every fragment that was requested.
    pub fn run(&mut self) {
        let queue: Vec<_> = (0..self.fragments.len()).map(|index| (index, 0)).collect();
        self.run_within(None, &queue, &mut Unlimited);
    }

    /// Goes through `queue`, a list of fragments with their accounts, and searches each one whose account can still
    /// pay. `other` is an optimizer to use in place of the usual one; it has no cache. Returns how many it searched.
    ///
    /// Threads search ahead, but a result counts only if its turn comes in time, and one from the cache costs what its
    /// search did. So neither changes which fragments have an outcome.
    pub fn run_within(
        &mut self,
        other: Option<&Optimizer>,
        mut queue: &[(usize, usize)],
        payer: &mut dyn Payer,
    ) -> usize {
        let mut searched = 0;
        let threads = self.pool.as_ref().map_or(1, rayon::ThreadPool::current_num_threads);
        let batch_size = if threads > 1 || self.cache.is_some() { BATCH_PER_THREAD * threads } else { 1 };
        while !queue.is_empty() {
            let (mut batch, mut turns) = (Vec::new(), Vec::new());
            while batch.len() < batch_size
                && let Some(&(index, account)) = queue.split_off_first()
            {
                if self.outcomes[index].is_none() && payer.can_pay(account) {
                    let position = batch.iter().position(|&other| other == index).unwrap_or(batch.len());
                    batch.extend((position == batch.len()).then_some(index));
                    turns.push((position, account));
                }
            }
            let mut found: Vec<_> = self.search(other, &batch).into_iter().map(Some).collect();
            for (position, account) in turns {
                if let Some(outcome) = found[position].take_if(|_| payer.can_pay(account)) {
                    payer.pay(account, &outcome);
                    self.outcomes[batch[position]] = Some(outcome);
                    searched += 1;
                }
            }
        }
        searched
    }

    fn search(&mut self, other: Option<&Optimizer>, batch: &[usize]) -> Vec<Outcome> {
        let (optimizer, progress) = (other.unwrap_or(&self.optimizer), self.progress.as_deref());
        let (fragments, mut cache) = (&self.fragments, self.cache.as_mut().filter(|_| other.is_none()));
        let keys: Vec<_> = cache.iter().flat_map(|cache| batch.iter().map(|&at| cache.key(&fragments[at]))).collect();
        let mut entries = cache.as_mut().map(|cache| cache.load(&keys)).unwrap_or_default();
        entries.resize_with(batch.len(), || None);
        let cache = cache.map(Mutex::new);
        let search = |(at, entry): (usize, Option<Entry>)| {
            let fragment = &fragments[batch[at]];
            let outcome = entry.and_then(|entry| entry.confirm(optimizer, fragment)).unwrap_or_else(|| {
                let outcome = optimizer.search(fragment);
                cache.iter().flat_map(Mutex::lock).for_each(|mut cache| cache.store(keys[at], &outcome));
                outcome
            });
            progress.inspect(|progress| progress(fragments.len()));
            outcome
        };
        let outcomes = match &self.pool {
            Some(pool) if batch.len() > 1 => {
                pool.install(|| entries.into_par_iter().enumerate().with_max_len(1).map(search).collect())
            }
            _ => entries.into_iter().enumerate().map(search).collect(),
        };
        self.cache.iter_mut().for_each(Cache::flush);
        outcomes
    }

    pub fn fragment(&self, index: usize) -> &Arc<Fragment> {
        &self.fragments[index]
    }

    /// Nothing is found for a fragment that was not searched.
    pub fn outcome(&self, index: usize) -> &Outcome {
        self.outcomes[index].as_ref().unwrap_or(const { &Outcome::NOTHING })
    }

    /// One for each distinct fragment; `None` if it was not searched.
    pub fn outcomes(&self) -> &[Option<Outcome>] {
        &self.outcomes
    }
}

/// With `threads` zero, one for each core.
pub fn thread_pool(threads: usize) -> rayon::ThreadPoolBuilder {
    /// Z3 recurses as deep as its terms are.
    const STACK_BYTES: usize = 16 << 20;
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES)
}
