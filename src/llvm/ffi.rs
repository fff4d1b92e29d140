//! The declarations of `shim/`.

use std::ffi::{c_char, c_int, c_void};

use llvm_sys::prelude::{
    LLVMBasicBlockRef as Block, LLVMContextRef, LLVMModuleRef, LLVMTypeRef, LLVMValueRef as Value,
};

use llvm_sys::LLVMOpcode;

pub type Words = [u64; 4];
pub type Append = unsafe extern "C" fn(*mut c_void, *const c_char, usize);
pub type Opaque = *mut c_void;

#[repr(C)]
#[derive(Default)]
pub struct Known {
    pub zeros: Words,
    pub ones: Words,
    pub low: Words,
    pub high: Words,
    pub may_be_undef: bool,
    pub may_be_poison: bool,
}

#[repr(C)]
#[derive(Default)]
pub struct Attributes {
    pub low: Words,
    pub high: Words,
    pub has_range: bool,
    pub noundef: bool,
    pub has_others: bool,
    pub excluded_classes: u32,
}

#[repr(C)]
#[allow(dead_code, reason = "only the C++ side makes them")]
pub enum Element {
    Number,
    Poison,
    Undef,
    Other,
}

#[repr(C)]
#[derive(Default)]
pub struct LinkData {
    has_summary: bool,
    has_hash: bool,
}

unsafe extern "C" {
    pub fn uncast_parse(
        context: LLVMContextRef,
        data: *const u8,
        size: usize,
        name: *const c_char,
        append: Append,
        message: Opaque,
    ) -> LLVMModuleRef;
    pub fn uncast_producer(data: *const u8, size: usize, append: Append, name: Opaque);
    pub fn uncast_link_data(data: *const u8, size: usize, found: &mut LinkData);
    pub fn uncast_verify_function(function: Value, append: Append, message: Opaque) -> bool;
    pub fn uncast_write(module: LLVMModuleRef, bitcode: bool, link: &LinkData, append: Append, bytes: Opaque);
    pub fn uncast_print_operand(value: Value, append: Append, text: Opaque);

    pub fn uncast_analyses(function: Value) -> Opaque;
    pub fn uncast_dispose_analyses(analyses: Opaque);
    pub fn uncast_forget_facts(analyses: Opaque);
    pub fn uncast_is_in_loop(analyses: Opaque, block: Block) -> bool;
    pub fn uncast_is_remainder_loop(analyses: Opaque, block: Block) -> bool;
    pub fn uncast_may_assume(analyses: Opaque) -> bool;
    pub fn uncast_is_reachable(analyses: Opaque, block: Block) -> bool;
    pub fn uncast_dominates(analyses: Opaque, value: Value, place: Value) -> bool;
    pub fn uncast_edge_dominates(analyses: Opaque, from: Block, to: Block) -> bool;
    pub fn uncast_immediate_dominator(analyses: Opaque, block: Block) -> Block;
    pub fn uncast_common_dominator(analyses: Opaque, a: Value, b: Value) -> Value;
    pub fn uncast_is_deeper(analyses: Opaque, inner: Block, outer: Block) -> bool;
    pub fn uncast_known(analyses: Opaque, value: Value, place: Value, known: &mut Known);
    pub fn uncast_is_well_defined(value: Value) -> bool;

    pub fn uncast_type_kind(ty: LLVMTypeRef) -> llvm_sys::LLVMTypeKind;
    pub fn uncast_element(constant: Value, lane: c_int, number: &mut Words) -> Element;
    pub fn uncast_splat(vector: LLVMTypeRef, element: Value) -> Value;
    pub fn uncast_attributes(owner: Value, index: u32, found: &mut Attributes);
    pub fn uncast_excluded_classes(value: Value) -> u32;
    pub fn uncast_has_plain_floats(instruction: Value) -> bool;
    pub fn uncast_is_approximate(instruction: Value) -> bool;
    pub fn uncast_returns(instruction: Value) -> bool;
    pub fn uncast_may_write(instruction: Value) -> bool;
    pub fn uncast_is_optnone(function: Value) -> bool;
    pub fn uncast_is_for_size(function: Value) -> bool;
    pub fn uncast_first_place(block: Block) -> Value;

    pub fn uncast_cast(opcode: LLVMOpcode, operand: Value, result: LLVMTypeRef) -> Value;
    pub fn uncast_binary(opcode: LLVMOpcode, left: Value, right: Value) -> Value;
    pub fn uncast_compare(predicate: u32, left: Value, right: Value) -> Value;
    pub fn uncast_other(opcode: LLVMOpcode, args: *const Value) -> Value;
    pub fn uncast_overflow_bit(pair: Value) -> Value;
    pub fn uncast_phi(ty: LLVMTypeRef) -> Value;
    pub fn uncast_call(callee: Value, args: *const Value, count: u32) -> Value;
    pub fn uncast_insert(made: Value, before: Value, origin: Value);
    pub fn uncast_retarget(terminator: Value, operand: Value, cases: *const Value);
    pub fn uncast_take_name(fresh: Value, old: Value);
    pub fn uncast_salvage_and_erase(instruction: Value);
    pub fn uncast_is_removable(instruction: Value) -> bool;
    pub fn uncast_erase_together(instructions: *const Value, count: usize, with_declarations: bool);
}

/// The result of `call`, and the bytes that it appended.
pub fn collect<T>(call: impl FnOnce(Append, Opaque) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn append(bytes: Opaque, data: *const c_char, size: usize) {
        // SAFETY: `bytes` is the vector below, and the shim passes `size` readable bytes.
        unsafe { (*bytes.cast::<Vec<u8>>()).extend_from_slice(slice(data, size)) }
    }
    let mut bytes = Vec::new();
    (call(append, (&raw mut bytes).cast()), bytes)
}

/// # Safety
/// `data` points to `size` bytes that outlive the result, or `size` is zero.
pub unsafe fn slice<'a>(data: *const c_char, size: usize) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data.cast(), size) } }
}

/// Calls LLVM with handles.
///
/// This is sound because a handle is only made from a live object of a module that outlives it, because
/// the calling method has checked the object's kind, and because nothing is erased while handles to it are
/// in use: `sweep` erases only between rounds.
macro_rules! call {
    ($call:expr) => {
        // SAFETY: see the macro's documentation.
        unsafe { $call }
    };
}
pub(crate) use call;
