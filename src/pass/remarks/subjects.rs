//! Groups the blocks of a function by the loop or the straight code of the source that they came from.
//!
//! Vectorizing, unrolling, unswitching and inlining all copy a loop. Copies are known by the loop's start, by the
//! places of their casts, or, without debug information, by how a remainder follows its vector loop.

use std::cmp::Reverse;

use llvm_sys::LLVMOpcode;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Analyses, Block, Val};
use crate::pass::outline::may_have_regions;
use crate::source::{Location, Loop, Place};

/// Straight code that widens fewer lanes than this has nothing to put into a vector.
const MIN_WIDENED_LANES: usize = 4;

/// A block, and the innermost loop around it.
#[derive(Clone, Copy)]
pub struct Member {
    pub block: Block,
    pub around: Option<Loop>,
    /// How many lanes of narrow data it widens.
    pub widened: usize,
}

/// What one remark is about.
pub struct Subject {
    /// The first does most of the work.
    pub members: Vec<Member>,
    pub place: Option<Place>,
    /// Those of its instructions.
    pub places: FxHashSet<Place>,
    /// How deep it is nested, if it is a loop.
    pub depth: Option<u32>,
    /// Whether it has wide arithmetic on narrow data, and so gets a remark even if it stays.
    pub is_wide: bool,
}

/// Whether it extends bytes or shorts, or data of 32 bits. The extension of an index does not count.
pub fn widens(instruction: Val) -> bool {
    use LLVMOpcode::*;
    let Some(opcode @ (LLVMZExt | LLVMSExt | LLVMSIToFP | LLVMUIToFP)) = instruction.opcode() else { return false };
    let operand = instruction.operands().next().expect("a cast has an operand");
    match operand.ty().width() {
        Some(8..=16) => true,
        Some(32) if matches!(opcode, LLVMZExt | LLVMSExt) => {
            let is_own_load = operand.is_load() && operand.block() == instruction.block();
            let is_index = instruction.users().all(|user| user.opcode() == Some(LLVMGetElementPtr));
            !is_index && (is_own_load || operand.ty().lanes().is_some())
        }
        _ => false,
    }
}

impl Member {
    fn new(analyses: &Analyses, block: Block) -> Member {
        let lanes = |cast: Val| cast.ty().lanes().map_or(1, |lanes| lanes.0 as usize);
        let around = Loop::of(analyses, block);
        // Outside innermost loops, casts also prepare the invariants and the counts of other loops.
        let is_innermost = around.is_some_and(|it| !it.has_inner_loops);
        let is_splat = |it: Val| it.moves_lanes() && it.operands().last().and_then(Val::number).is_some();
        let is_preparation = |&cast: &Val| {
            let operand = cast.operands().next().expect("a cast has an operand");
            let is_count = around.is_some() && operand.ty().lanes().is_none() && operand.ty().width() == Some(32);
            let is_loaded = operand.is_load() && operand.block() == Some(block);
            is_count || is_splat(operand) || (cast.users().all(is_splat) && !is_loaded)
        };
        let casts = block.instructions().filter(|it| widens(*it) && (is_innermost || !is_preparation(it)));
        Member { block, around, widened: casts.map(lanes).sum() }
    }

    pub fn is_leftover(&self) -> bool {
        self.around.is_some_and(|it| it.is_leftover)
    }

    /// Whether both are the same block, or in the same loop of the IR.
    pub fn runs_with(&self, other: &Member) -> bool {
        let header = |it: &Member| it.around.map_or(it.block, |around| around.header);
        header(self) == header(other)
    }

    fn is_wide(&self) -> bool {
        match self.around {
            Some(_) => self.widened > 0,
            None => self.widened >= MIN_WIDENED_LANES && may_have_regions(self.block),
        }
    }

    fn cast_places(&self) -> impl Iterator<Item = Place> {
        self.block.instructions().filter(|&it| widens(it)).filter_map(Place::of)
    }
}

/// The place of a loop or a block, and not that of a function that was inlined into it.
fn place(member: &Member) -> Option<Place> {
    if let Some(start) = member.around.and_then(|it| it.start) {
        return Some(start.beside(&[]));
    }
    let is_access = |it: &Val| it.is_store() || it.is_load();
    let work: Vec<Place> =
        member.block.instructions().filter(is_access).filter_map(Place::of).chain(member.cast_places()).collect();
    let own = member.around.and_then(|around| Place::of(around.latch.terminator()));
    // The code of a whole function can share a block with a few accesses of its caller, so the casts decide there.
    let others = if own.is_some() { work.clone() } else { member.cast_places().collect() };
    Some(own.or(member.cast_places().next()).or(work.first().copied())?.beside(&others))
}

#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Header(Block),
    Start(Location),
    Cast(Place),
}

/// Each loop, and each other block that may have a region.
pub fn subjects(analyses: &Analyses) -> Vec<Subject> {
    let blocks = analyses.function.blocks().filter(|&block| analyses.is_reachable(block));
    let mut members: Vec<Member> = blocks.map(|block| Member::new(analyses, block)).collect();
    // A loop claims its casts before the copies that were peeled or unrolled out of it come.
    members.sort_by_key(|it| (Reverse(depth(it)), it.is_leftover(), it.widened == 0));
    let (mut groups, mut owners) = (Vec::<Vec<Member>>::new(), FxHashMap::<Mark, usize>::default());
    for member in members {
        let casts = || member.cast_places().map(Mark::Cast);
        let mut own = Vec::new();
        own.extend(member.around.map(|it| Mark::Header(it.main)));
        if member.is_wide() || member.around.is_some_and(|it| it.start.is_some()) {
            own.extend(place(&member).map(|place| Mark::Start(place.location())));
        }
        let copied = casts().find_map(|mark| owners.get(&mark).copied());
        let index = match copied.or_else(|| own.iter().find_map(|mark| owners.get(mark).copied())) {
            Some(index) => index,
            None if member.around.is_some() || may_have_regions(member.block) => groups.len(),
            None => continue,
        };
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(member);
        // The loop around a copy is not the loop that was copied.
        let is_in_another = copied.is_some() && depth(&groups[index][0]) > depth(&member);
        for mark in own.into_iter().filter(|_| !is_in_another).chain(casts()) {
            owners.entry(mark).or_insert(index);
        }
    }
    let order: FxHashMap<Block, usize> = analyses.function.blocks().zip(0..).collect();
    groups.sort_by_key(|members| order[&members[0].block]);
    groups.into_iter().map(subject).collect()
}

fn depth(member: &Member) -> Option<u32> {
    member.around.map(|it| it.depth)
}

fn subject(mut members: Vec<Member>) -> Subject {
    let deepest = depth(&members[0]);
    let has_start = |it: &&Member| depth(it) == deepest && it.around.is_some_and(|around| around.start.is_some());
    let place = place(members.iter().find(has_start).unwrap_or(&members[0]));
    // What is left over of a loop that could not be told is no subject of its own.
    let is_wide = members.iter().any(Member::is_wide) && !(place.is_none() && members.iter().all(Member::is_leftover));
    let has_whole_loop = members.iter().any(|it| depth(it) == deepest && has_vectors(it.block) && !it.is_leftover());
    members.sort_by_key(|it| (it.is_leftover(), has_whole_loop && depth(it) != deepest, Reverse(it.widened)));
    let places = members.iter().flat_map(|it| it.block.instructions()).filter_map(Place::of).chain(place).collect();
    Subject { members, place, places, depth: deepest, is_wide }
}

/// Whether the block loads, stores or casts vectors.
pub fn has_vectors(block: Block) -> bool {
    let is_work = |it: &Val| it.is_load() || it.is_store() || it.is_any_cast();
    block.instructions().filter(is_work).any(|it| it.accessed().ty().lanes().is_some())
}
