//! Finds vectors that are put together from scalar loads of nearby addresses. Trusted.
//!
//! The vectorizer writes that where it finds shuffles too dear. Such a vector is some lanes of a *window*: the memory
//! from the lowest of the addresses to the highest. The window can be loaded in their place, because
//!
//! - the addresses differ by constants from one pointer value, so they lie in one allocation, as does all between them;
//! - nothing between the first load and the last writes memory or can leave the block;
//! - the loads are neither volatile nor atomic, and a race on a byte between them only makes that byte undef.

use rustc_hash::FxHashMap;

use crate::llvm::{Analyses, Block, Val};

/// A window with more lanes than this for each lane of a gather is mostly gaps.
const MAX_STRIDE: i64 = 16;
/// Each load is compared with one of every window, and loops have few streams.
const MAX_WINDOWS: usize = 16;

pub struct Window {
    /// The load of the lowest address.
    pub lowest: Val,
    /// The load that comes last in the block. The window is loaded just before it.
    pub last: Val,
    /// Whether some gather reads each lane. The first and the last are read.
    pub is_read: Vec<bool>,
}

#[derive(Default)]
pub struct Gathers {
    pub windows: Vec<Window>,
    /// For each gathered vector, the index of its window and its lanes there.
    pub vectors: FxHashMap<Val, (usize, Vec<u32>)>,
}

/// A vector, and each of its loads with its distance in lanes from the first load of the group.
type Gather = (Val, Vec<(Val, i64)>);

impl Gathers {
    pub fn find(analyses: &Analyses, block: Block) -> Gathers {
        let mut groups: Vec<(Val, Vec<Gather>)> = Vec::new();
        for vector in block.instructions() {
            let is_plain = |load: &Val| load.is_plain_load() && load.block() == Some(block);
            let Some(loads) = vector.inserted_lanes().filter(|loads| loads.iter().all(is_plain)) else { continue };
            let Some(bytes) = vector.ty().width().filter(|width| width % 8 == 0).map(|width| i64::from(width / 8))
            else {
                continue;
            };
            let from = |first: Val| {
                let place = |&load: &Val| {
                    Some((load, analyses.bytes_between(first, load).filter(|it| it % bytes == 0)? / bytes))
                };
                (first.ty() == loads[0].ty()).then(|| loads.iter().map(place).collect::<Option<Vec<_>>>())?
            };
            let is_near = |lanes: &Vec<(Val, i64)>| {
                lanes.iter().all(|lane| lane.1.unsigned_abs() <= (MAX_STRIDE as u64) * lanes.len() as u64)
            };
            let joined = groups.iter_mut().find_map(|(first, gathers)| Some((from(*first).filter(is_near)?, gathers)));
            if let Some((lanes, gathers)) = joined {
                gathers.push((vector, lanes));
            } else if let Some(lanes) = from(loads[0]).filter(is_near).filter(|_| groups.len() < MAX_WINDOWS) {
                groups.push((loads[0], vec![(vector, lanes)]));
            }
        }
        let mut found = Gathers::default();
        groups.into_iter().for_each(|(_, gathers)| _ = found.add(block, gathers));
        found
    }

    fn add(&mut self, block: Block, gathers: Vec<Gather>) -> Option<()> {
        let places: FxHashMap<Val, i64> = gathers.iter().flat_map(|gather| gather.1.iter().copied()).collect();
        let (mut loads, mut from_first) = (Vec::new(), block.instructions().skip_while(|it| !places.contains_key(it)));
        while loads.len() < places.len() {
            let instruction = from_first.next().filter(|it| !it.has_effects() && it.returns())?;
            loads.extend(places.contains_key(&instruction).then_some(instruction));
        }
        let lowest = loads.iter().copied().min_by_key(|load| places[load])?;
        let lane = |place: i64| (place - places[&lowest]) as u32;
        let mut is_read = vec![false; lane(*places.values().max()?) as usize + 1];
        places.values().for_each(|&place| is_read[lane(place) as usize] = true);
        for (vector, lanes) in gathers {
            self.vectors.insert(vector, (self.windows.len(), lanes.iter().map(|it| lane(it.1)).collect()));
        }
        self.windows.push(Window { lowest, last: *loads.last()?, is_read });
        Some(())
    }
}
