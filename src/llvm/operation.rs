//! Reads the instructions that a fragment cannot hold: branches, calls, and operations on pointers and memory.

use std::sync::LazyLock;

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMOpcode as Opcode, LLVMTypeKind};

use super::decode::{PREDICATES, lookup};
use super::ffi::{self, Append, Opaque, call};
use super::ir::{Block, Function, Ty, Val};
use crate::fragment::Lane;
use crate::term::{Flags, Op, Word};

unsafe extern "C" {
    fn uncast_properties(owner: LLVMValueRef, append: Append, text: Opaque);
    fn uncast_is_library_function(function: LLVMValueRef) -> bool;
    fn uncast_pointer_width(function: LLVMValueRef) -> u32;
    fn uncast_index_bytes(address: LLVMValueRef, position: u32, bytes: &mut u64, is_field: &mut bool) -> bool;
    fn uncast_access_bytes(access: LLVMValueRef) -> u64;
    fn uncast_access_alignment(access: LLVMValueRef) -> u64;
}

/// An attribute, a piece of metadata, a calling convention or the like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// In words, such as "the call's parameter 2".
    pub place: String,
    /// Equal for two properties of one module exactly if they say the same.
    pub text: String,
}

impl Property {
    /// The text without its arguments, such as `dereferenceable` or `!tbaa`.
    pub fn name(&self) -> &str {
        self.text.split(['(', '=', ' ']).next().unwrap_or_default()
    }

    /// The number in `align 8` or `dereferenceable(8)`.
    pub fn number(&self) -> Option<u64> {
        self.text[self.name().len()..].trim_matches([' ', '(', ')']).parse().ok()
    }

    /// Of an attribute on a value: zero for the result, and the parameters follow.
    pub fn position(&self) -> Option<usize> {
        match self.place.rsplit(' ').next()? {
            "result" => Some(0),
            word => word.parse().ok(),
        }
    }
}

/// What one index of a `getelementptr` adds to the address, in bytes.
pub enum Offset {
    Field(u64),
    Scaled(Val, u64),
}

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Val,
    /// `None` for a load.
    pub stored: Option<Val>,
    pub alignment: u64,
    /// `None` unless the value fills a fixed number of bytes exactly.
    pub bytes: Option<u64>,
}

/// An instruction that [`Val::decode`] does not take.
pub enum Operation {
    Return(Option<Val>),
    Unreachable,
    Jump(Block),
    /// The condition, and where it leads when it is true and when it is false.
    Branch(Val, Block, Block),
    Switch {
        value: Val,
        cases: Vec<(Val, Block)>,
        default: Block,
    },
    Phi,
    /// With what is called: a function, inline assembly or a pointer.
    Call(Val),
    Access(Access),
    Address {
        base: Val,
        offsets: Vec<Offset>,
    },
    PointerToInteger(Val),
    IntegerToPointer(Val),
    ComparePointers(Op, Flags, [Val; 2]),
    /// A call of `llvm.ptrmask`, with the pointer and the mask.
    MaskPointer(Val, Val),
    /// A `select` or a `freeze` that gives a pointer or an aggregate.
    OnFields(Op),
    Alloca,
    ExtractValue,
    InsertValue,
    /// An `extractelement` or an `insertelement`.
    AtLane(Op),
    /// A `bitcast`.
    Reinterpret(Val),
}

impl Ty {
    /// Whether it is `ptr`, and not a vector of pointers or a pointer into another address space.
    pub fn is_plain_pointer(self) -> bool {
        call!(
            ffi::uncast_type_kind(self.0) == LLVMTypeKind::LLVMPointerTypeKind
                && LLVMGetPointerAddressSpace(self.0) == 0
        )
    }
}

impl Function {
    /// Whether LLVM knows what a function of this name does, as it does of `abs` or `strlen`.
    pub(crate) fn is_of_library(self) -> bool {
        call!(uncast_is_library_function(self.0.0))
    }

    /// The width of `ptr`, unless its module's pointers have bits that are not part of the address.
    pub(crate) fn pointer_width(self) -> Option<u32> {
        Some(call!(uncast_pointer_width(self.0.0))).filter(|&width| width != 0)
    }
}

impl Val {
    /// All that a function or an instruction says beside its operator, its operands, the alignment of a plain
    /// access, and the `noundef` and `range` that [`Val::attributes`] reports. A call includes its callee's.
    pub fn properties(self) -> Vec<Property> {
        assert!(self.is_instruction() || !call!(LLVMIsAFunction(self.0)).is_null());
        let ((), bytes) = ffi::collect(|append, text| call!(uncast_properties(self.0, append, text)));
        // Escaping keeps two texts apart even if they are not UTF-8.
        let escaped = |line: &[u8]| line.escape_ascii().to_string().replace("\\\"", "\"").replace("\\'", "'");
        let property = |line: &[u8]| {
            let (place, text) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            Some(Property { place: escaped(place), text: escaped(&text[1..]) })
        };
        bytes.split(|&byte| byte == b'\n').filter_map(property).collect()
    }

    /// The constants `null`, as the number zero, `poison` and `undef`.
    pub fn pointer_constant(self) -> Option<Lane> {
        if call!(LLVMIsPoison(self.0)) != 0 {
            Some(Lane::Poison)
        } else if call!(LLVMIsUndef(self.0)) != 0 {
            Some(Lane::Undef)
        } else {
            (call!(LLVMIsNull(self.0)) != 0).then_some(Lane::Int(Word::ZERO))
        }
    }

    pub fn is_global(self) -> bool {
        !call!(LLVMIsAGlobalValue(self.0)).is_null()
    }

    pub fn is_inline_assembly(self) -> bool {
        !call!(LLVMIsAInlineAsm(self.0)).is_null()
    }

    /// Whether a `getelementptr` is `inbounds`, `nusw` and `nuw`.
    pub fn address_flags(self) -> [bool; 3] {
        assert!(self.opcode() == Some(Opcode::LLVMGetElementPtr));
        let flags = call!(LLVMGEPGetNoWrapFlags(self.0));
        [llvm_sys::LLVMGEPFlagInBounds, llvm_sys::LLVMGEPFlagNUSW, llvm_sys::LLVMGEPFlagNUW].map(|it| flags & it != 0)
    }

    /// `None` for any other instruction.
    pub fn operation(self) -> Option<Operation> {
        let operands: Vec<Val> = self.operands().collect();
        let successor = |index: u32| Block(call!(LLVMGetSuccessor(self.0, index)));
        let access = |address, stored| {
            let bytes = Some(call!(uncast_access_bytes(self.0))).filter(|&bytes| bytes != 0);
            Operation::Access(Access { address, stored, alignment: call!(uncast_access_alignment(self.0)), bytes })
        };
        static MASK: LazyLock<u32> = LazyLock::new(|| lookup("llvm.ptrmask"));
        let gives_pointer = self.ty().is_plain_pointer();
        let gives_fields = gives_pointer || self.ty().members().is_some();
        Some(match self.opcode()? {
            Opcode::LLVMRet => Operation::Return(operands.first().copied()),
            Opcode::LLVMUnreachable => Operation::Unreachable,
            Opcode::LLVMBr if call!(LLVMIsConditional(self.0)) == 0 => Operation::Jump(successor(0)),
            Opcode::LLVMBr => Operation::Branch(Val(call!(LLVMGetCondition(self.0))), successor(0), successor(1)),
            Opcode::LLVMSwitch => {
                let case = |index| (Val(call!(LLVMGetSwitchCaseValue(self.0, index))), successor(index));
                let cases = (1..call!(LLVMGetNumSuccessors(self.0))).map(case).collect();
                Operation::Switch { value: operands[0], cases, default: successor(0) }
            }
            Opcode::LLVMPHI => Operation::Phi,
            Opcode::LLVMCall if gives_pointer && self.intrinsic() == *MASK => {
                Operation::MaskPointer(operands[0], operands[1])
            }
            Opcode::LLVMCall => Operation::Call(Val(call!(LLVMGetCalledValue(self.0)))),
            Opcode::LLVMLoad => access(operands[0], None),
            Opcode::LLVMStore => access(operands[1], Some(operands[0])),
            Opcode::LLVMGetElementPtr if gives_pointer => {
                let offset = |(position, &index): (usize, &Val)| {
                    let (mut bytes, mut is_field) = (0, false);
                    call!(uncast_index_bytes(self.0, position as u32, &mut bytes, &mut is_field))
                        .then_some(if is_field { Offset::Field(bytes) } else { Offset::Scaled(index, bytes) })
                };
                let offsets = operands[1..].iter().enumerate().map(offset).collect::<Option<_>>()?;
                Operation::Address { base: operands[0], offsets }
            }
            Opcode::LLVMPtrToInt | Opcode::LLVMPtrToAddr if operands[0].ty().is_plain_pointer() => {
                Operation::PointerToInteger(operands[0])
            }
            Opcode::LLVMIntToPtr if gives_pointer => Operation::IntegerToPointer(operands[0]),
            Opcode::LLVMICmp if operands[0].ty().is_plain_pointer() => {
                let predicate = call!(LLVMGetICmpPredicate(self.0));
                let &(_, op, swapped) = PREDICATES.iter().find(|known| known.0 == predicate)?;
                let compared = [operands[usize::from(swapped)], operands[usize::from(!swapped)]];
                Operation::ComparePointers(op, self.flags(op), compared)
            }
            Opcode::LLVMSelect if gives_fields => Operation::OnFields(Op::Select),
            Opcode::LLVMFreeze if gives_fields => Operation::OnFields(Op::Freeze),
            Opcode::LLVMAlloca if gives_pointer => Operation::Alloca,
            Opcode::LLVMExtractValue => Operation::ExtractValue,
            Opcode::LLVMInsertValue => Operation::InsertValue,
            Opcode::LLVMExtractElement => Operation::AtLane(Op::ExtractElement),
            Opcode::LLVMInsertElement => Operation::AtLane(Op::InsertElement),
            Opcode::LLVMBitCast => Operation::Reinterpret(operands[0]),
            _ => return None,
        })
    }
}
