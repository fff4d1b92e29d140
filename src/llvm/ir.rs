//! Handles to LLVM's values, blocks and types, and how to read them.

use std::iter::successors;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMOpcode, LLVMTypeKind};

use super::ffi::{self, call};
use crate::fragment::{Lane, Promise};
use crate::term::{Element, LaneCount, MAX_WIDTH, Type, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Val(pub(super) LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty(pub(super) LLVMTypeRef);

/// A constant that spells out more lanes than this is an unknown.
pub(super) const MAX_LANES: u32 = 64;

/// What the attributes on a result or a parameter say.
pub struct Attributes {
    pub range: Option<Promise>,
    pub noundef: bool,
    /// The mask of a `nofpclass`, which also counts among the others.
    pub excluded_classes: u32,
    pub has_others: bool,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Takes over a string that LLVM allocated.
fn message(raw: *mut std::ffi::c_char) -> String {
    let printed = text(call!(std::ffi::CStr::from_ptr(raw)).to_bytes());
    call!(LLVMDisposeMessage(raw));
    printed.trim().into()
}

impl Ty {
    /// The number of lanes and whether it scales, if this is a vector.
    pub fn lanes(self) -> Option<(u32, bool)> {
        match call!(ffi::uncast_type_kind(self.0)) {
            LLVMTypeKind::LLVMVectorTypeKind => Some((call!(LLVMGetVectorSize(self.0)), false)),
            LLVMTypeKind::LLVMScalableVectorTypeKind => Some((call!(LLVMGetVectorSize(self.0)), true)),
            _ => None,
        }
    }

    pub fn lane_count(self) -> LaneCount {
        match self.lanes() {
            None => LaneCount::Scalar,
            Some((count, false)) => LaneCount::Fixed(count),
            Some((count, true)) => LaneCount::Scalable(count),
        }
    }

    /// The same as a fragment holds it, if uncast can reason about it.
    pub fn lifted(self) -> Option<Type> {
        let lanes = self.lane_count();
        let scalar = if lanes.is_vector() { call!(LLVMGetElementType(self.0)) } else { self.0 };
        let element = match call!(ffi::uncast_type_kind(scalar)) {
            LLVMTypeKind::LLVMIntegerTypeKind => Element::Int(call!(LLVMGetIntTypeWidth(scalar))),
            LLVMTypeKind::LLVMHalfTypeKind => Element::Float(16),
            LLVMTypeKind::LLVMFloatTypeKind => Element::Float(32),
            LLVMTypeKind::LLVMDoubleTypeKind => Element::Float(64),
            _ => return None,
        };
        (element.width() <= MAX_WIDTH).then_some(Type { element, lanes })
    }

    pub fn print(self) -> String {
        message(call!(LLVMPrintTypeToString(self.0)))
    }

    /// Of an integer or of each lane, however wide.
    pub fn any_width(self) -> Option<u32> {
        let scalar = if self.lanes().is_some() { call!(LLVMGetElementType(self.0)) } else { self.0 };
        (call!(ffi::uncast_type_kind(scalar)) == LLVMTypeKind::LLVMIntegerTypeKind)
            .then(|| call!(LLVMGetIntTypeWidth(scalar)))
    }

    /// Of an integer or of each lane, if uncast can reason about it.
    pub fn width(self) -> Option<u32> {
        self.any_width().filter(|&width| width <= MAX_WIDTH)
    }

    /// The type that `ty` stands for in a fragment that has a value of this type.
    pub fn of(self, ty: Type) -> Ty {
        let context = call!(LLVMGetTypeContext(self.0));
        let scalar = call!(match ty.element {
            Element::Int(width) => LLVMIntTypeInContext(context, width),
            Element::Float(16) => LLVMHalfTypeInContext(context),
            Element::Float(32) => LLVMFloatTypeInContext(context),
            Element::Float(_) => LLVMDoubleTypeInContext(context),
        });
        Ty(match if ty.lanes == LaneCount::Any { self.lane_count() } else { ty.lanes } {
            LaneCount::Fixed(lanes) => call!(LLVMVectorType(scalar, lanes)),
            LaneCount::Scalable(lanes) => call!(LLVMScalableVectorType(scalar, lanes)),
            LaneCount::Scalar | LaneCount::Any => scalar,
        })
    }
}

impl Block {
    pub(super) fn new(raw: LLVMBasicBlockRef) -> Option<Block> {
        (!raw.is_null()).then_some(Block(raw))
    }

    pub fn instructions(self) -> impl Iterator<Item = Val> {
        successors(Val::new(call!(LLVMGetFirstInstruction(self.0))), |last| {
            Val::new(call!(LLVMGetNextInstruction(last.0)))
        })
    }

    pub fn terminator(self) -> Val {
        Val(call!(LLVMGetBasicBlockTerminator(self.0)))
    }

    pub fn successors(self) -> impl ExactSizeIterator<Item = Block> {
        let end = self.terminator();
        (0..call!(LLVMGetNumSuccessors(end.0))).map(move |index| Block(call!(LLVMGetSuccessor(end.0, index))))
    }

    /// If it ends in a conditional `br`: the condition, and where control goes if that is true and if it is false.
    pub fn branch(self) -> Option<(Val, [Block; 2])> {
        let end = Some(self.terminator()).filter(|end| end.opcode() == Some(LLVMOpcode::LLVMBr))?;
        Some((end.tested()?, [0, 1].map(|index| Block(call!(LLVMGetSuccessor(end.0, index))))))
    }

    /// The first instruction before which other code than a phi may stand.
    pub fn first_place(self) -> Option<Val> {
        Val::new(call!(ffi::uncast_first_place(self.0)))
    }
}

impl Val {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Val> {
        (!raw.is_null()).then_some(Val(raw))
    }

    pub fn ty(self) -> Ty {
        Ty(call!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut size = 0;
        text(call!(ffi::slice(LLVMGetValueName2(self.0, &mut size), size)))
    }

    /// As an operand prints: `%sum`, `%12`, `@f`. For a number, LLVM first numbers the whole module.
    pub fn reference(self) -> String {
        text(&ffi::collect(|append, bytes| call!(ffi::uncast_print_operand(self.0, append, bytes))).1)
    }

    pub fn print(self) -> String {
        message(call!(LLVMPrintValueToString(self.0)))
    }

    /// `None` unless it is an instruction.
    pub fn opcode(self) -> Option<LLVMOpcode> {
        self.is_instruction().then(|| call!(LLVMGetInstructionOpcode(self.0)))
    }

    pub fn is_instruction(self) -> bool {
        !call!(LLVMIsAInstruction(self.0)).is_null()
    }

    pub fn is_constant(self) -> bool {
        call!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_phi(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMPHI)
    }

    pub fn is_cast(self) -> bool {
        matches!(self.opcode(), Some(LLVMOpcode::LLVMZExt | LLVMOpcode::LLVMSExt | LLVMOpcode::LLVMTrunc))
    }

    /// Whether it is a cast of integers, a conversion to or from a float, or a `bitcast` of numbers.
    pub fn is_any_cast(self) -> bool {
        use LLVMOpcode::*;
        match self.opcode() {
            Some(LLVMZExt | LLVMSExt | LLVMTrunc) => true,
            Some(LLVMSIToFP | LLVMUIToFP | LLVMFPToSI | LLVMFPToUI | LLVMFPExt | LLVMFPTrunc | LLVMBitCast) => {
                self.ty().lifted().is_some()
            }
            Some(LLVMCall) => self.is_saturating_conversion(),
            _ => false,
        }
    }

    /// Whether it is a `shufflevector` or an `insertelement`.
    pub fn moves_lanes(self) -> bool {
        matches!(self.opcode(), Some(LLVMOpcode::LLVMShuffleVector | LLVMOpcode::LLVMInsertElement))
    }

    pub fn is_load(self) -> bool {
        self.opcode() == Some(LLVMOpcode::LLVMLoad)
    }

    /// The operand of a `switch` or of a conditional `br`.
    pub fn tested(self) -> Option<Val> {
        match self.opcode()? {
            LLVMOpcode::LLVMSwitch => self.operands().next(),
            LLVMOpcode::LLVMBr if call!(LLVMIsConditional(self.0)) != 0 => Some(Val(call!(LLVMGetCondition(self.0)))),
            _ => None,
        }
    }

    /// That operand, and the values that it is tested for. A `br` tests for `true`.
    pub fn cases(self) -> Option<(Val, Vec<Word>)> {
        let tested = self.tested()?;
        if self.opcode() == Some(LLVMOpcode::LLVMBr) {
            return Some((tested, vec![Word::ONE]));
        }
        let case = |index| Val(call!(LLVMGetSwitchCaseValue(self.0, index))).number();
        Some((tested, (1..call!(LLVMGetNumSuccessors(self.0))).map(case).collect::<Option<_>>()?))
    }

    /// `None` unless it is an instruction.
    pub fn block(self) -> Option<Block> {
        self.is_instruction().then(|| Block(call!(LLVMGetInstructionParent(self.0))))
    }

    /// Of a call, only its arguments. Nothing unless it is an instruction.
    pub fn operands(self) -> impl ExactSizeIterator<Item = Val> {
        let count = match self.opcode() {
            Some(LLVMOpcode::LLVMCall) => call!(LLVMGetNumArgOperands(self.0)),
            Some(_) => call!(LLVMGetNumOperands(self.0)) as u32,
            None => 0,
        };
        (0..count).map(move |index| Val(call!(LLVMGetOperand(self.0, index))))
    }

    /// Once for each use. A constant has none that can be listed.
    pub fn users(self) -> impl Iterator<Item = Val> {
        let first = if self.is_constant() { std::ptr::null_mut() } else { call!(LLVMGetFirstUse(self.0)) };
        let present = |usage: LLVMUseRef| (!usage.is_null()).then_some(usage);
        successors(present(first), move |&usage| present(call!(LLVMGetNextUse(usage))))
            .map(|usage| Val(call!(LLVMGetUser(usage))))
    }

    pub fn only_user(self) -> Option<Val> {
        let mut users = self.users();
        users.next().filter(|_| users.next().is_none())
    }

    /// The value and the block of each edge. Nothing unless it is a phi.
    pub fn incoming(self) -> impl ExactSizeIterator<Item = (Val, Block)> {
        let count = if self.is_phi() { call!(LLVMCountIncoming(self.0)) } else { 0 };
        (0..count)
            .map(move |at| call!((Val(LLVMGetIncomingValue(self.0, at)), Block(LLVMGetIncomingBlock(self.0, at)))))
    }

    /// The function that a direct call calls.
    pub fn callee(self) -> Option<Val> {
        let is_call = self.opcode() == Some(LLVMOpcode::LLVMCall);
        if is_call { Val::new(call!(LLVMIsAFunction(LLVMGetCalledValue(self.0)))) } else { None }
    }

    /// Zero unless it calls an intrinsic.
    pub fn intrinsic(self) -> u32 {
        self.callee().map_or(0, |callee| call!(LLVMGetIntrinsicID(callee.0)))
    }

    /// Of a function or a call: index 0 is the result, and the parameters follow.
    pub fn attributes(self, index: usize) -> Attributes {
        assert!(self.opcode() == Some(LLVMOpcode::LLVMCall) || !call!(LLVMIsAFunction(self.0)).is_null());
        let mut found = ffi::Attributes::default();
        call!(ffi::uncast_attributes(self.0, index as u32, &mut found));
        let range = Promise::Range { low: Word::from_limbs(found.low), high: Word::from_limbs(found.high) };
        let ffi::Attributes { noundef, excluded_classes, has_others, .. } = found;
        Attributes { range: found.has_range.then_some(range), noundef, excluded_classes, has_others }
    }

    /// One lane for a scalar or a splat, otherwise all. `None` unless it is a plain constant. A float is its bits.
    pub fn lanes(self) -> Option<Vec<Lane>> {
        self.lanes_up_to(MAX_LANES)
    }

    /// The same for a vector of any length.
    pub fn long_lanes(self) -> Option<Vec<Lane>> {
        self.lanes_up_to(u32::MAX)
    }

    fn lanes_up_to(self, most: u32) -> Option<Vec<Lane>> {
        let element = |lane: i32| {
            let mut number = ffi::Words::default();
            match call!(ffi::uncast_element(self.0, lane, &mut number)) {
                ffi::Element::Number => Some(Lane::Int(Word::from_limbs(number))),
                ffi::Element::Poison => Some(Lane::Poison),
                ffi::Element::Undef => Some(Lane::Undef),
                ffi::Element::Other => None,
            }
        };
        if !self.is_constant() || self.ty().lifted().is_none() {
            return None;
        }
        element(-1).map(|splat| vec![splat]).or_else(|| match self.ty().lanes()? {
            (lanes, false) if lanes <= most => (0..lanes as i32).map(element).collect(),
            _ => None,
        })
    }

    pub fn number(self) -> Option<Word> {
        if let [Lane::Int(word)] = self.lanes()?[..] { Some(word) } else { None }
    }

    /// The file, line and column that debug information gives an instruction.
    pub fn location(self) -> Option<(String, u32, u32)> {
        let (mut size, line) = (0, self.is_instruction().then(|| call!(LLVMGetDebugLocLine(self.0)))?);
        let file = || text(call!(ffi::slice(LLVMGetDebugLocFilename(self.0, &mut size), size as usize)));
        (line != 0).then(file).map(|file| (file, line, call!(LLVMGetDebugLocColumn(self.0))))
    }

    /// Whether an instruction surely hands control to the next one.
    pub fn returns(self) -> bool {
        self.is_instruction() && call!(ffi::uncast_returns(self.0))
    }

    pub fn has_effects(self) -> bool {
        self.is_instruction() && call!(ffi::uncast_may_write(self.0))
    }

    /// Whether it is an instruction that can be erased if nothing uses it.
    pub fn is_removable(self) -> bool {
        self.is_instruction() && call!(ffi::uncast_is_removable(self.0))
    }

    /// Whether LLVM knows that it is neither undef nor poison.
    pub fn is_well_defined(self) -> bool {
        call!(ffi::uncast_is_well_defined(self.0))
    }
}

/// A function with a body, borrowed from a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function(pub(crate) Val);

impl Function {
    /// # Safety
    /// `raw` is an `llvm::Function` with a body, which nothing else uses while the handle does.
    pub unsafe fn from_raw(raw: *mut std::ffi::c_void) -> Function {
        Function(Val(raw.cast()))
    }
}

#[doc(hidden)]
impl Function {
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        let first = Block::new(call!(LLVMGetFirstBasicBlock(self.0.0)));
        successors(first, |last| Block::new(call!(LLVMGetNextBasicBlock(last.0))))
    }

    pub fn instructions(self) -> impl Iterator<Item = Val> {
        self.blocks().flat_map(Block::instructions)
    }

    pub fn parameters(self) -> impl Iterator<Item = Val> {
        (0..call!(LLVMCountParams(self.0.0))).map(move |index| Val(call!(LLVMGetParam(self.0.0, index))))
    }

    pub fn signature(self) -> Ty {
        Ty(call!(LLVMGlobalGetValueType(self.0.0)))
    }

    pub fn string_attribute(self, name: &str) -> Option<String> {
        let (index, mut size) = (llvm_sys::LLVMAttributeFunctionIndex, 0);
        let found = call!(LLVMGetStringAttributeAtIndex(self.0.0, index, name.as_ptr().cast(), name.len() as u32));
        (!found.is_null())
            .then(|| text(call!(ffi::slice(LLVMGetStringAttributeValue(found, &mut size), size as usize))))
    }

    /// Whether it has an attribute such as `noinline`. False for one that this LLVM does not know.
    pub fn has_attribute(self, name: &str) -> bool {
        let kind = call!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
        kind != 0 && !call!(LLVMGetEnumAttributeAtIndex(self.0.0, llvm_sys::LLVMAttributeFunctionIndex, kind)).is_null()
    }

    pub fn is_for_size(self) -> bool {
        call!(ffi::uncast_is_for_size(self.0.0))
    }

    pub fn is_optnone(self) -> bool {
        call!(ffi::uncast_is_optnone(self.0.0))
    }

    /// Runs LLVM's verifier.
    pub fn verify(self) -> Result<(), String> {
        let (is_valid, message) =
            ffi::collect(|append, bytes| call!(ffi::uncast_verify_function(self.0.0, append, bytes)));
        if is_valid { Ok(()) } else { Err(text(&message)) }
    }
}
