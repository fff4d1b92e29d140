//! Reads what lies in memory and what has fields: allocas, globals, copies and aggregates.

use std::sync::LazyLock;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMOpcode, LLVMTypeKind};

use super::decode::lookup;
use super::ffi::{self, call};
use super::ir::{Function, Ty, Val};
use crate::term::Word;

unsafe extern "C" {
    fn uncast_object(value: LLVMValueRef, found: &mut Object) -> bool;
    fn uncast_constant_byte(global: LLVMValueRef, offset: u64) -> LLVMValueRef;
    fn uncast_offset_in_global(address: LLVMValueRef, offset: &mut u64) -> LLVMValueRef;
}

/// An `alloca` or a global variable.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Object {
    pub bytes: u64,
    pub alignment: u64,
    /// Whether it has just that size, and not at least that.
    pub is_exact: bool,
    pub is_constant: bool,
    /// Whether no other global can have its address.
    pub is_distinct: bool,
}

/// A call of `llvm.memcpy`, `llvm.memmove` or `llvm.memset`. Its first two arguments are where to, and from what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Copy,
    Move,
    Fill,
}

impl Ty {
    /// The members of a structure or an array. `None` for any other type.
    pub fn members(self) -> Option<impl Iterator<Item = Ty>> {
        let (count, is_array) = match call!(ffi::uncast_type_kind(self.0)) {
            LLVMTypeKind::LLVMStructTypeKind => (call!(LLVMCountStructElementTypes(self.0)).into(), false),
            LLVMTypeKind::LLVMArrayTypeKind => (call!(LLVMGetArrayLength2(self.0)), true),
            _ => return None,
        };
        let member = move |at: u64| {
            Ty(call!(if is_array { LLVMGetElementType(self.0) } else { LLVMStructGetTypeAtIndex(self.0, at as u32) }))
        };
        Some((0..count).map(member))
    }
}

impl Function {
    pub(crate) fn is_big_endian(self) -> bool {
        self.instructions().next().is_some_and(Val::is_big_endian)
    }
}

impl Val {
    /// `None` for any other value, and where the size or the address is not fixed.
    pub fn object(self) -> Option<Object> {
        let mut found = Object::default();
        call!(uncast_object(self.0, &mut found)).then_some(found)
    }

    /// One byte of a constant global, as an `i8`, if that is known and no part of an address.
    pub fn constant_byte(self, offset: u64) -> Option<Val> {
        Val::new(call!(uncast_constant_byte(self.0, offset))).filter(|byte| byte.lanes().is_some())
    }

    /// For a global that is an [`Object`], or a constant address within one: the global and the offset.
    pub fn place_in_global(self) -> Option<(Val, u64)> {
        let mut offset = 0;
        let global = Val::new(call!(uncast_offset_in_global(self.0, &mut offset)))?;
        (offset <= global.object()?.bytes).then_some((global, offset))
    }

    /// With the number of bytes, if that is a constant and the call is not volatile.
    pub fn transfer(self) -> Option<(Transfer, u64)> {
        static IDS: LazyLock<[u32; 3]> = LazyLock::new(|| ["llvm.memcpy", "llvm.memmove", "llvm.memset"].map(lookup));
        let kind =
            [Transfer::Copy, Transfer::Move, Transfer::Fill][IDS.iter().position(|&id| id == self.intrinsic())?];
        let [bytes, is_volatile] = [2, 3].map(|at| self.operands().nth(at).and_then(Val::number));
        (is_volatile? == Word::ZERO).then_some((kind, bytes?.saturating_to()))
    }

    pub fn is_lifetime_marker(self) -> bool {
        static IDS: LazyLock<[u32; 2]> = LazyLock::new(|| ["llvm.lifetime.start", "llvm.lifetime.end"].map(lookup));
        IDS.contains(&self.intrinsic())
    }

    pub fn is_tail_call(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMCall) && call!(LLVMIsTailCall(self.0)) != 0
    }

    /// The numbers in an instruction's metadata of this kind.
    pub fn metadata_numbers(self, kind: &str) -> Option<Vec<Word>> {
        assert!(self.is_instruction());
        let context = call!(LLVMGetTypeContext(self.ty().0));
        let kind = call!(LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32));
        let node = Val::new(call!(LLVMGetMetadata(self.0, kind)))?;
        let mut operands = vec![std::ptr::null_mut(); call!(LLVMGetMDNodeNumOperands(node.0)) as usize];
        call!(LLVMGetMDNodeOperands(node.0, operands.as_mut_ptr()));
        operands.into_iter().map(|operand| Val::new(operand)?.number()).collect()
    }

    /// A member of a constant structure or array.
    pub fn member(self, index: usize) -> Option<Val> {
        assert!(self.is_constant());
        Val::new(call!(LLVMGetAggregateElement(self.0, index as u32)))
    }

    /// The indices of an `extractvalue` or an `insertvalue`.
    pub fn member_path(self) -> Vec<u32> {
        assert!(matches!(self.opcode(), Some(LLVMOpcode::LLVMExtractValue | LLVMOpcode::LLVMInsertValue)));
        call!(std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize)).into()
    }
}
