//! The constants of one e-graph, each stored once and named by its index.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::facts::FactsIn;
use crate::machine::{Bits, MACHINE_WIDTH, signed};
use crate::term::Int;

/// One number for a scalar or a splat, otherwise one for each lane.
pub type Lanes = SmallVec<[Int; 1]>;

pub struct Constant {
    pub lanes: Lanes,
    /// The number of a scalar or a splat, sign-extended, if an `i64` holds that.
    pub small: Option<i64>,
    /// The class that its node was given, once it has one.
    pub class: Option<Id>,
}

impl Constant {
    pub fn width(&self) -> u32 {
        self.lanes[0].width
    }

    /// What holds in every lane.
    pub fn facts<W: Bits>(&self) -> FactsIn<W> {
        let first = FactsIn::exactly(self.lanes[0]);
        self.lanes[1..].iter().fold(first, |facts, &lane| facts.join(&FactsIn::exactly(lane)))
    }
}

/// What [`Constant::small`] is for `number` at `width` bits.
#[inline]
pub fn as_small(number: i64, width: u32) -> Option<i64> {
    Some(signed(number as u64, width.min(MACHINE_WIDTH)))
}

pub struct Constants {
    list: Vec<Constant>,
    /// The indices of the small ones by number and width, which are quick to hash, and those of the others.
    small: FxHashMap<(i64, u32), u32>,
    others: FxHashMap<Lanes, u32>,
}

fn small_number<W: Bits>(number: W, width: u32) -> Option<i64> {
    let small = signed(number.low_u64(), width.min(MACHINE_WIDTH));
    (W::SIZE == MACHINE_WIDTH || W::small(small, width) == number).then_some(small)
}

fn splat<W: Bits>(number: W, width: u32) -> Lanes {
    smallvec![Int { word: number.to_word(), width }]
}

impl Constants {
    pub fn with_capacity(count: usize) -> Constants {
        let small = FxHashMap::with_capacity_and_hasher(count, Default::default());
        Constants { list: Vec::with_capacity(count), small, others: FxHashMap::default() }
    }

    /// The index of a scalar or a splat, if it has one yet.
    #[inline]
    pub fn find<W: Bits>(&self, number: W, width: u32) -> Option<u32> {
        match small_number(number, width) {
            Some(small) => self.small.get(&(small, width)).copied(),
            None => self.others.get(&splat(number, width)).copied(),
        }
    }

    pub fn intern<W: Bits>(&mut self, number: W, width: u32) -> u32 {
        let Some(small) = small_number(number, width) else { return self.intern_other(splat(number, width)) };
        *self.small.entry((small, width)).or_insert_with(|| {
            self.list.push(Constant { lanes: splat(number, width), small: Some(small), class: None });
            self.list.len() as u32 - 1
        })
    }

    pub fn intern_lanes(&mut self, lanes: Lanes) -> u32 {
        let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
        if is_splat { self.intern(lanes[0].word, lanes[0].width) } else { self.intern_other(lanes) }
    }

    fn intern_other(&mut self, lanes: Lanes) -> u32 {
        *self.others.entry(lanes).or_insert_with_key(|lanes| {
            self.list.push(Constant { lanes: lanes.clone(), small: None, class: None });
            self.list.len() as u32 - 1
        })
    }

    /// The constant of `width` bits that `operation` gives on the constants `args`, lane by lane.
    pub fn fold<W: Bits>(&mut self, args: &[u32], width: u32, operation: impl Fn([W; 3]) -> W) -> u32 {
        let lane = |at: usize| {
            operation(std::array::from_fn(|operand| {
                let lanes = &self[args[operand.min(args.len() - 1)]].lanes;
                lanes.get(at).unwrap_or(&lanes[0]).word.convert()
            }))
        };
        match args.iter().map(|&arg| self[arg].lanes.len()).max() {
            Some(count @ 2..) => self.intern_lanes((0..count).map(|at| Int::new(lane(at).to_word(), width)).collect()),
            _ => self.intern(lane(0), width),
        }
    }
}

impl std::ops::Index<u32> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, index: u32) -> &Constant {
        &self.list[index as usize]
    }
}

impl std::ops::IndexMut<u32> for Constants {
    fn index_mut(&mut self, index: u32) -> &mut Constant {
        &mut self.list[index as usize]
    }
}
