//! LLVM's analyses of one function. They stay valid until a block is split, which only a test of pointers does.

use std::ffi::c_void;

use super::ffi::{self, call};
use super::ir::{Block, Function, Val};
use crate::fragment::{Def, Promise, Value};
use crate::term::{Word, mask};

pub struct Analyses {
    pub(crate) raw: *mut c_void,
    pub function: Function,
    may_assume: bool,
}

impl Analyses {
    pub fn new(function: Function) -> Analyses {
        let raw = call!(ffi::uncast_analyses(function.0.0));
        Analyses { raw, function, may_assume: call!(ffi::uncast_may_assume(raw)) }
    }

    /// Whether the function calls `llvm.assume`.
    pub fn may_assume(&self) -> bool {
        self.may_assume
    }

    pub fn is_in_loop(&self, instruction: Val) -> bool {
        instruction.block().is_some_and(|block| call!(ffi::uncast_is_in_loop(self.raw, block.0)))
    }

    /// Whether the block is in a loop that only does the last few iterations of a vectorized one.
    pub fn is_remainder_loop(&self, block: Block) -> bool {
        call!(ffi::uncast_is_remainder_loop(self.raw, block.0))
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        call!(ffi::uncast_is_reachable(self.raw, block.0))
    }

    /// Whether `value` can be used by code that stands just before the instruction `place`.
    pub fn dominates(&self, value: Val, place: Val) -> bool {
        place.is_instruction() && (!value.is_instruction() || call!(ffi::uncast_dominates(self.raw, value.0, place.0)))
    }

    /// Whether every way into `to` from outside its own loops takes the one edge from `from`.
    pub fn edge_dominates(&self, from: Block, to: Block) -> bool {
        call!(ffi::uncast_edge_dominates(self.raw, from.0, to.0))
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        if self.is_reachable(block) {
            Block::new(call!(ffi::uncast_immediate_dominator(self.raw, block.0)))
        } else {
            None
        }
    }

    /// The last instruction that is, or comes before, both on every path.
    pub fn common_dominator(&self, a: Val, b: Val) -> Val {
        assert!(a.is_instruction() && b.is_instruction());
        Val(call!(ffi::uncast_common_dominator(self.raw, a.0, b.0)))
    }

    /// Whether the instruction `inner` lies in a loop that the instruction `outer` is not in.
    pub fn is_deeper(&self, inner: Val, outer: Val) -> bool {
        let blocks = inner.block().zip(outer.block());
        blocks.is_some_and(|(inner, outer)| inner != outer && call!(ffi::uncast_is_deeper(self.raw, inner.0, outer.0)))
    }

    /// A value as an input, with what is known of it at `place`, or else wherever it can be used.
    pub fn input(&self, value: Val, place: Option<Val>) -> Value {
        let ty = value.ty().lifted().expect("a type that fragments hold");
        let (width, mut known) = (ty.width(), ffi::Known::default());
        let place = place.filter(|place| place.is_instruction()).map_or(std::ptr::null_mut(), |place| place.0);
        call!(ffi::uncast_known(self.raw, value.0, place, &mut known));
        let def = Def::Input { may_be_undef: known.may_be_undef, may_be_poison: known.may_be_poison };
        let mut input = Value::new(ty, def);
        if ty.is_float() {
            input.promises = Promise::no_class(call!(ffi::uncast_excluded_classes(value.0)), width);
            return input;
        }
        let [zeros, ones, low, high] = [known.zeros, known.ones, known.low, known.high].map(Word::from_limbs);
        if high.wrapping_sub(low) & mask(width) != mask(width) {
            input.promises.push(Promise::Range { low, high });
        }
        // The range already says what the leading bits are in which its ends agree.
        let leading = if low <= high { !mask((low ^ high).bit_len() as u32) } else { Word::ZERO };
        if (zeros & !(leading & !low)) | (ones & !(leading & low)) != Word::ZERO {
            input.promises.push(Promise::Bits { zeros, ones });
        }
        input
    }

    /// Drops what was cached about values, which the next changes will outdate.
    pub fn forget_facts(&self) {
        call!(ffi::uncast_forget_facts(self.raw));
    }
}

impl Drop for Analyses {
    fn drop(&mut self) {
        call!(ffi::uncast_dispose_analyses(self.raw));
    }
}
