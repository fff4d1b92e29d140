//! Addresses and aliases of loads and stores, and the instructions that a region's new code needs beside operators.

use std::ffi::c_void;

use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};

use super::analyses::Analyses;
use super::decode::lookup;
use super::edit::Editor;
use super::ffi::{self, Opaque, call};
use super::ir::{Block, Function, Ty, Val};

unsafe extern "C" {
    fn uncast_aliases(analyses: Opaque, function: LLVMValueRef) -> Opaque;
    fn uncast_dispose_aliases(aliases: Opaque);
    fn uncast_may_touch(aliases: Opaque, other: LLVMValueRef, access: LLVMValueRef) -> bool;
    fn uncast_may_read(instruction: LLVMValueRef) -> bool;
    fn uncast_may_claim(instruction: LLVMValueRef) -> bool;
    fn uncast_is_ordered(instruction: LLVMValueRef) -> bool;
    fn uncast_address(analyses: Opaque, access: LLVMValueRef, offset: &mut i32) -> *const c_void;
    fn uncast_lookup(load: LLVMValueRef, bytes: *mut u8, size: &mut usize) -> LLVMValueRef;
    fn uncast_address_near(access: LLVMValueRef, bytes: i64) -> LLVMValueRef;
    fn uncast_offset(base: LLVMValueRef, bytes: LLVMValueRef, is_in_bounds: bool) -> LLVMValueRef;
    fn uncast_known_alignment(pointer: LLVMValueRef, function: LLVMValueRef) -> u64;
    fn uncast_load(ty: LLVMTypeRef, address: LLVMValueRef) -> LLVMValueRef;
    fn uncast_store(value: LLVMValueRef, address: LLVMValueRef) -> LLVMValueRef;
    fn uncast_freeze(value: LLVMValueRef) -> LLVMValueRef;
    fn uncast_is_big_endian(instruction: LLVMValueRef) -> bool;
    fn uncast_only_predecessor(block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
}

/// Two addresses with one base lie in one allocation, as far apart as their offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Means nothing once [`Analyses::forget_facts`] was called.
    pub base: usize,
    pub offset: i64,
}

impl Analyses {
    /// Of a load or a store.
    pub fn address(&self, access: Val) -> Option<Address> {
        assert!(access.is_load() || access.is_store());
        let mut offset = 0;
        let base = call!(uncast_address(self.raw, access.0, &mut offset));
        (!base.is_null()).then(|| Address { base: base.addr(), offset: offset.into() })
    }
}

/// LLVM's alias analysis. It must be dropped before the function changes.
pub struct Aliases(Opaque);

impl Aliases {
    pub fn new(analyses: &Analyses) -> Aliases {
        Aliases(call!(uncast_aliases(analyses.raw, analyses.function.0.0)))
    }

    /// Whether the instruction `other` may read or write what the load or store `access` does.
    pub fn may_touch(&self, other: Val, access: Val) -> bool {
        assert!(other.is_instruction() && (access.is_load() || access.is_store()));
        call!(uncast_may_touch(self.0, other.0, access.0))
    }
}

impl Drop for Aliases {
    fn drop(&mut self) {
        call!(uncast_dispose_aliases(self.0));
    }
}

impl Block {
    /// If just one edge leads to it.
    pub fn only_predecessor(self) -> Option<Block> {
        Block::new(call!(uncast_only_predecessor(self.0)))
    }

    /// Whether it is its own successor.
    pub fn is_loop(self) -> bool {
        self.successors().any(|next| next == self)
    }
}

impl Ty {
    /// `null`, in this type's context.
    pub fn null_pointer(self) -> Val {
        Val(call!(LLVMConstNull(LLVMPointerTypeInContext(LLVMGetTypeContext(self.0), 0))))
    }
}

impl Val {
    pub fn is_store(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMStore)
    }

    /// The value that a store writes, or a load itself.
    pub fn accessed(self) -> Val {
        self.operands().next().filter(|_| self.is_store()).unwrap_or(self)
    }

    /// Of a load or a store.
    pub fn pointer(self) -> Val {
        self.operands().last().expect("an access has an address")
    }

    /// The index of 64 bits and the whole table, if this loads a byte from a small constant one.
    pub fn lookup(self) -> Option<(Val, Vec<u8>)> {
        /// Two registers' worth, and the end of a string.
        const MAX_BYTES: usize = 33;
        let (mut bytes, mut size) = ([0; MAX_BYTES], MAX_BYTES);
        if !self.is_load() {
            return None;
        }
        let index = Val::new(call!(uncast_lookup(self.0, bytes.as_mut_ptr(), &mut size)))?;
        Some((index, bytes[..size].into()))
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Val> {
        assert!(self.is_instruction());
        Val::new(call!(LLVMGetNextInstruction(self.0)))
    }

    /// Whether it is a `ptrtoint`, a `ptrtoaddr` or an `inttoptr`.
    pub fn converts_pointer(self) -> bool {
        matches!(self.opcode(), Some(LLVMOpcode::LLVMPtrToInt | LLVMOpcode::LLVMPtrToAddr | LLVMOpcode::LLVMIntToPtr))
    }

    /// Whether it is a `ptrtoint`, after which an `inttoptr` may give the pointer's provenance.
    pub fn exposes(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMPtrToInt)
    }

    /// What a pointer that `function` uses is a multiple of, unless it is poison.
    pub fn known_alignment(self, function: Function) -> u64 {
        assert!(self.ty().is_plain_pointer());
        call!(uncast_known_alignment(self.0, function.0.0))
    }

    pub fn may_read(self) -> bool {
        self.is_instruction() && call!(uncast_may_read(self.0))
    }

    /// Whether its metadata makes it poison for some results.
    pub fn may_claim(self) -> bool {
        self.is_instruction() && call!(uncast_may_claim(self.0))
    }

    /// Whether no access may move past it: it is volatile or atomic, or a call that must come last.
    pub fn is_ordered(self) -> bool {
        self.is_instruction() && call!(uncast_is_ordered(self.0))
    }

    pub fn is_big_endian(self) -> bool {
        assert!(self.is_instruction());
        call!(uncast_is_big_endian(self.0))
    }
}

/// Each puts its instructions before `before`, with the source location of `origin`, and returns all of them.
impl Editor {
    fn insert(&self, made: LLVMValueRef, before: Val, origin: Val) -> Val {
        assert!(before.is_instruction() && origin.is_instruction());
        call!(ffi::uncast_insert(made, before.0, origin.0));
        Val(made)
    }

    /// Loads from so many bytes past the address of the load `origin`.
    pub fn load(&self, ty: Ty, bytes: i64, before: Val, origin: Val) -> [Val; 2] {
        assert!(origin.is_load());
        let address = self.insert(call!(uncast_address_near(origin.0, bytes)), before, origin);
        [address, self.insert(call!(uncast_load(ty.0, address.0)), before, origin)]
    }

    /// Stores so many bytes past the address of the store `origin`.
    pub fn store(&self, value: Val, bytes: i64, before: Val, origin: Val) -> [Val; 2] {
        assert!(origin.is_store());
        let address = self.insert(call!(uncast_address_near(origin.0, bytes)), before, origin);
        [address, self.insert(call!(uncast_store(value.0, address.0)), before, origin)]
    }

    pub fn load_from(&self, ty: Ty, pointer: Val, alignment: u32, before: Val) -> Val {
        let load = self.insert(call!(uncast_load(ty.0, pointer.0)), before, before);
        call!(LLVMSetAlignment(load.0, alignment));
        load
    }

    pub fn store_to(&self, value: Val, pointer: Val, alignment: u32, before: Val) -> Val {
        let store = self.insert(call!(uncast_store(value.0, pointer.0)), before, before);
        call!(LLVMSetAlignment(store.0, alignment));
        store
    }

    /// A `getelementptr` that counts bytes.
    pub fn offset(&self, base: Val, bytes: Val, is_in_bounds: bool, before: Val) -> Val {
        self.insert(call!(uncast_offset(base.0, bytes.0, is_in_bounds)), before, before)
    }

    /// A call of `llvm.ptrmask`.
    pub fn mask(&self, pointer: Val, mask: Val, before: Val) -> Val {
        let (mut types, args) = ([pointer.ty().0, mask.ty().0], [pointer.0, mask.0]);
        let module = call!(LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(before.0))));
        let callee =
            call!(LLVMGetIntrinsicDeclaration(module, lookup("llvm.ptrmask"), types.as_mut_ptr(), types.len()));
        self.insert(call!(ffi::uncast_call(callee, args.as_ptr(), args.len() as u32)), before, before)
    }

    /// A `ptrtoint`.
    pub fn address_of(&self, pointer: Val, ty: Ty, before: Val) -> Val {
        self.insert(call!(ffi::uncast_cast(LLVMOpcode::LLVMPtrToInt, pointer.0, ty.0)), before, before)
    }

    pub fn freeze(&self, value: Val, before: Val, origin: Val) -> Val {
        self.insert(call!(uncast_freeze(value.0)), before, origin)
    }

    /// Calls an intrinsic on vectors, and returns the call last. One that takes an argument more adds its result to the
    /// first, which is zero. Versions of LLVM differ in the lanes of some parameters, so arguments are cast to those.
    pub fn intrinsic(&self, name: &str, ty: Ty, args: &[Val], before: Val, origin: Val) -> Vec<Val> {
        let id = call!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0 && before.is_instruction(), "LLVM has no intrinsic {name}");
        let mut types = [ty.0, args[0].ty().0];
        let overloads =
            if call!(LLVMIntrinsicIsOverloaded(id)) != 0 { name.matches(".v").count().min(types.len()) } else { 0 };
        let module = call!(LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(before.0))));
        let callee = call!(LLVMGetIntrinsicDeclaration(module, id, types.as_mut_ptr(), overloads));
        let (mut made, mut passed) = (Vec::new(), Vec::new());
        if call!(LLVMCountParams(callee)) as usize > args.len() {
            passed.push(call!(LLVMConstNull(ty.0)));
        }
        for &arg in args {
            let wanted = call!(LLVMTypeOf(LLVMGetParam(callee, passed.len() as u32)));
            if wanted == arg.ty().0 {
                passed.push(arg.0);
            } else {
                made.push(self.insert(call!(ffi::uncast_cast(LLVMOpcode::LLVMBitCast, arg.0, wanted)), before, origin));
                passed.push(made[made.len() - 1].0);
            }
        }
        made.push(self.insert(call!(ffi::uncast_call(callee, passed.as_ptr(), passed.len() as u32)), before, origin));
        made
    }
}
