//! Names what a loop or a block has that regions do not hold.

use std::fmt;

use llvm_sys::LLVMOpcode;
use rustc_hash::FxHashSet;

use super::subjects::{Member, widens};
use crate::bridge::{Stretch, region_member, sums};
use crate::llvm::{Analyses, Block, Val};
use crate::pass::outline::{cut, may_have_regions};
use crate::source::demangle;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    InnerLoop,
    /// With the callee, if it is known.
    Call(Option<String>),
    Branch,
    Ordered,
    Lookup,
    Floats,
    Scalable,
    Recurrence,
    Division,
    Operation(String),
    Overlap,
}

impl Shape {
    /// The first that is found in `blocks`, which are all those of `main`'s loop, or itself alone.
    pub fn find(analyses: &Analyses, main: &Member, blocks: &[Block]) -> Option<Shape> {
        let instructions = || blocks.iter().flat_map(|block| block.instructions());
        let is_call = |it: &Val| {
            matches!(it.opcode(), Some(LLVMOpcode::LLVMCall | LLVMOpcode::LLVMInvoke)) && it.intrinsic() == 0
        };
        let call = || instructions().find(is_call).map(|it| Shape::Call(it.callee().map(|it| demangle(&it.name()))));
        // Control flow and calls keep LLVM from vectorizing a loop. Straight code may stand between them.
        if let Some(around) = main.around.filter(|_| !may_have_regions(main.block)) {
            if around.has_inner_loops {
                return Some(Shape::InnerLoop);
            } else if let Some(call) = call() {
                return Some(call);
            } else if around.has_branches {
                return Some(Shape::Branch);
            }
        }
        if let Some(shape) = end_of_arithmetic(blocks) {
            return Some(shape);
        } else if instructions().any(Val::is_ordered) {
            return Some(Shape::Ordered);
        }
        let is_cut = may_have_regions(main.block) && is_cut_by_an_access(analyses, main.block);
        let is_branchy = main.around.is_some_and(|it| it.has_branches && !it.has_inner_loops);
        if is_cut { Some(Shape::Overlap) } else { call().or(is_branchy.then_some(Shape::Branch)) }
    }

    /// For programs.
    pub fn name(&self) -> &'static str {
        match self {
            Shape::InnerLoop => "inner-loop",
            Shape::Call(_) => "call",
            Shape::Branch => "branch",
            Shape::Ordered => "volatile",
            Shape::Lookup => "lookup",
            Shape::Floats => "floats",
            Shape::Scalable => "scalable",
            Shape::Recurrence => "recurrence",
            Shape::Division | Shape::Operation(_) => "operation",
            Shape::Overlap => "overlap",
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Shape::InnerLoop => f.write_str("an inner loop"),
            Shape::Call(Some(callee)) => write!(f, "a call to `{callee}`"),
            Shape::Call(None) => f.write_str("a call"),
            Shape::Branch => f.write_str("a branch in the loop"),
            Shape::Ordered => f.write_str("a volatile or atomic access"),
            Shape::Lookup => f.write_str("a table lookup"),
            Shape::Floats => f.write_str("arithmetic on floats"),
            Shape::Scalable => f.write_str("scalable vectors"),
            Shape::Recurrence => f.write_str("a value that passes between iterations and is no plain sum"),
            Shape::Division => f.write_str("a division by a variable"),
            Shape::Operation(name) => write!(f, "the operation `{name}`"),
            Shape::Overlap => f.write_str("stores that may overlap its loads"),
        }
    }
}

/// Follows the widened values to the first user that a region can neither hold nor hand its result to.
fn end_of_arithmetic(blocks: &[Block]) -> Option<Shape> {
    let accumulators = blocks.iter().flat_map(|&block| sums(block)).flat_map(|sum| sum.accumulators);
    let mut seen: FxHashSet<Val> = accumulators.map(|it| it.phi).collect();
    let inside: FxHashSet<Block> = blocks.iter().copied().collect();
    let mut pending: Vec<Val> = blocks.iter().flat_map(|block| block.instructions()).filter(|&it| widens(it)).collect();
    let mut recurrence = None;
    while let Some(value) = pending.pop() {
        if !value.block().is_some_and(|block| inside.contains(&block)) || !seen.insert(value) {
            continue;
        }
        match value.opcode()? {
            _ if value.ty().lanes().is_some_and(|(_, scales)| scales) => return Some(Shape::Scalable),
            LLVMOpcode::LLVMSIToFP | LLVMOpcode::LLVMUIToFP => return Some(Shape::Floats),
            _ if region_member(value).is_some() => pending.extend(value.users()),
            LLVMOpcode::LLVMFreeze => pending.extend(value.users()),
            LLVMOpcode::LLVMGetElementPtr => return Some(Shape::Lookup),
            LLVMOpcode::LLVMPHI if value.block().is_some_and(Block::is_loop) => recurrence = Some(Shape::Recurrence),
            LLVMOpcode::LLVMUDiv | LLVMOpcode::LLVMSDiv | LLVMOpcode::LLVMURem | LLVMOpcode::LLVMSRem
                if value.operands().all(|it| !it.is_constant()) =>
            {
                return Some(Shape::Division);
            }
            LLVMOpcode::LLVMCall if value.intrinsic() != 0 && value.users().next().is_some() => {
                return value.callee().map(|callee| Shape::Operation(callee.name()));
            }
            _ => {}
        }
    }
    recurrence
}

/// Whether a stretch ends before a load or a store, because that may touch what an earlier one does.
fn is_cut_by_an_access(analyses: &Analyses, block: Block) -> bool {
    let (stretches, _) = cut(analyses, block);
    let is_cut = |[before, after]: &[Stretch; 2]| {
        let next =
            before.instructions().last().and_then(|&last| block.instructions().skip_while(|&it| it != last).nth(1));
        next.is_some_and(|next| after.instructions().first() == Some(&next) && (next.is_load() || next.is_store()))
    };
    stretches.array_windows().any(is_cut)
}
