//! Reads and makes the instructions that move lanes.

use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;

use super::edit::Editor;
use super::ffi::{self, call};
use super::ir::{Ty, Val};
use crate::term::Word;

impl Ty {
    /// The integer of `width` bits in this type's context, in `lanes` lanes unless that is zero.
    pub fn integers(self, lanes: u32, width: u32) -> Ty {
        let scalar = call!(LLVMIntTypeInContext(LLVMGetTypeContext(self.0), width));
        Ty(if lanes == 0 { scalar } else { call!(LLVMVectorType(scalar, lanes)) })
    }
}

impl Val {
    /// The mask, if this is a `shufflevector`. `None` in it is poison.
    pub fn shuffle_mask(self) -> Option<Vec<Option<u32>>> {
        let lane = |lane| call!(LLVMGetMaskValue(self.0, lane)).try_into().ok();
        (self.opcode()? == LLVMOpcode::LLVMShuffleVector)
            .then(|| (0..call!(LLVMGetNumMaskElements(self.0))).map(lane).collect())
    }

    /// The scalar, if this is a `shufflevector` that has it in every lane.
    pub fn splatted(self) -> Option<Val> {
        self.shuffle_mask()?.iter().all(|&lane| lane == Some(0)).then_some(())?;
        let insert = self.operands().next().filter(|first| first.opcode() == Some(LLVMOpcode::LLVMInsertElement))?;
        insert.operands().nth(1).filter(|_| insert.operands().nth(2).and_then(Val::number) == Some(Word::ZERO))
    }

    /// The scalar in each lane, if this is a chain of `insertelement` that sets all lanes in their order.
    pub fn inserted_lanes(self) -> Option<Vec<Val>> {
        let ((count, false), mut vector, mut lanes) = (self.ty().lanes()?, self, Vec::new()) else { return None };
        for lane in (0..count).rev() {
            (vector.opcode()? == LLVMOpcode::LLVMInsertElement).then_some(())?;
            let [rest, scalar, place] = vector.operands().collect::<Vec<_>>().try_into().ok()?;
            (place.number()? == Word::from(lane)).then_some(())?;
            lanes.insert(0, scalar);
            vector = rest;
        }
        Some(lanes)
    }

    /// Whether it is a `shufflevector` or an `insertelement`.
    pub fn moves_lanes(self) -> bool {
        matches!(self.opcode(), Some(LLVMOpcode::LLVMShuffleVector | LLVMOpcode::LLVMInsertElement))
    }

    /// Whether it is a load that is neither volatile nor atomic, and that no sanitizer watches.
    pub fn is_plain_load(self) -> bool {
        self.is_load() && call!(ffi::uncast_is_plain_load(self.0))
    }

    pub fn is_big_endian(self) -> bool {
        assert!(self.is_instruction());
        call!(ffi::uncast_is_big_endian(self.0))
    }
}

/// Each puts its instructions before `before`, with the source location of `origin`.
impl Editor {
    fn insert(&self, made: llvm_sys::prelude::LLVMValueRef, before: Val, origin: Val) -> Val {
        assert!(before.is_instruction() && origin.is_instruction());
        call!(ffi::uncast_insert(made, before.0, origin.0));
        Val(made)
    }

    pub fn shuffle(&self, [a, b]: [Val; 2], mask: &[Option<u32>], before: Val, origin: Val) -> Val {
        assert!(a.ty() == b.ty() && a.ty().lanes().is_some());
        let mask: Vec<i32> = mask.iter().map(|lane| lane.map_or(-1, |lane| lane as i32)).collect();
        self.insert(call!(ffi::uncast_shuffle(a.0, b.0, mask.as_ptr(), mask.len())), before, origin)
    }

    pub fn splat(&self, scalar: Val, lanes: u32, before: Val, origin: Val) -> Val {
        let first = self.insert(call!(ffi::uncast_first_lane(scalar.0, lanes)), before, origin);
        self.shuffle([first, Val(call!(LLVMGetPoison(first.ty().0)))], &vec![Some(0); lanes as usize], before, origin)
    }

    pub fn bitcast(&self, value: Val, ty: Ty, before: Val, origin: Val) -> Val {
        self.insert(call!(ffi::uncast_cast(LLVMOpcode::LLVMBitCast, value.0, ty.0)), before, origin)
    }

    /// Loads a `ty` from so many of its elements past the address of `load`.
    pub fn load_near(&self, load: Val, lanes_past: u32, ty: Ty, before: Val) -> Val {
        assert!(load.is_load());
        let address = self.insert(call!(ffi::uncast_address_near(load.0, lanes_past)), before, before);
        self.insert(call!(ffi::uncast_unaligned_load(ty.0, address.0)), before, before)
    }

    /// Erases an instruction that has no uses and no effects, and all that then has none.
    pub fn erase_if_dead(&self, values: &[Val]) {
        let raw: Vec<_> = values.iter().map(|value| value.0).collect();
        call!(ffi::uncast_erase_dead(raw.as_ptr(), raw.len()));
    }

    pub fn freeze(&self, value: Val, before: Val, origin: Val) -> Val {
        self.insert(call!(ffi::uncast_freeze(value.0)), before, origin)
    }
}
