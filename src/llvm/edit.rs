//! Makes and erases instructions. Trusted.

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::decode::{BINARY, CASTS, INTRINSICS, PREDICATES};
use super::ffi::{self, call};
use super::ir::{Block, Ty, Val};
use crate::fragment::Lane;
use crate::term::{Flags, Op, Signature, Word};

impl Ty {
    pub fn zero(self) -> Val {
        self.constant(&[Lane::Int(Word::ZERO)])
    }

    /// An integer constant of this type, from one lane or from all.
    pub fn constant(self, lanes: &[Lane]) -> Val {
        let scalar = self.resized(self.width().expect("an integer type"), false).0;
        let element = |lane: &Lane| match lane {
            Lane::Int(word) => call!(LLVMConstIntOfArbitraryPrecision(scalar, 4, word.as_limbs().as_ptr())),
            Lane::Poison => call!(LLVMGetPoison(scalar)),
            Lane::Undef => call!(LLVMGetUndef(scalar)),
        };
        let mut elements: Vec<LLVMValueRef> = lanes.iter().map(element).collect();
        Val(match (self.lanes(), &elements[..]) {
            (None, _) => elements[0],
            (Some(_), &[splat]) => call!(ffi::uncast_splat(self.0, splat)),
            (Some(_), _) => call!(LLVMConstVector(elements.as_mut_ptr(), elements.len() as u32)),
        })
    }
}

/// New instructions that nothing old uses yet. Dropping the draft erases them again.
#[derive(Default)]
pub struct Draft {
    pub instructions: Vec<Val>,
    declarations: Vec<Val>,
}

impl Draft {
    fn make(&mut self, kind: u32, code: usize, ty: Ty, args: &[Val], before: Val) -> Val {
        let args: SmallVec<[LLVMValueRef; 3]> = args.iter().map(|arg| arg.0).collect();
        self.instructions.push(Val(call!(ffi::uncast_instruction(kind, code as u32, ty.0, args.as_ptr(), before.0))));
        self.instructions[self.instructions.len() - 1]
    }

    /// Puts an instruction before `before`, with the source location of `origin`.
    pub fn instruction(&mut self, (op, flags): (Op, Flags), ty: Ty, args: &[Val], before: Val, origin: Val) -> Val {
        let first = self.instructions.len();
        let position = |table: &[(_, Op)]| table.iter().position(|known| known.1 == op);
        let made = match (position(&CASTS), position(&BINARY), PREDICATES.iter().find(|known| known.1 == op)) {
            (Some(code), ..) => self.make(0, code, ty, args, before),
            (_, Some(code), _) => self.make(1, code, ty, args, before),
            (.., Some(&(predicate, ..))) => self.make(2, predicate as usize, ty, args, before),
            _ if op == Op::Select => self.make(3, 0, ty, args, before),
            _ => self.intrinsic(op, flags, ty, args, before),
        };
        for flag in flags.each() {
            call!(match flag {
                Flags::NUW => LLVMSetNUW(made.0, 1),
                Flags::NSW => LLVMSetNSW(made.0, 1),
                Flags::EXACT => LLVMSetExact(made.0, 1),
                Flags::DISJOINT => LLVMSetIsDisjoint(made.0, 1),
                Flags::NNEG => LLVMSetNNeg(made.0, 1),
                Flags::SAMESIGN => LLVMSetICmpSameSign(made.0, 1),
                _ => {}
            });
        }
        self.instructions[first..].iter().for_each(|fresh| call!(ffi::uncast_inherit(fresh.0, origin.0)));
        made
    }

    fn intrinsic(&mut self, op: Op, flags: Flags, ty: Ty, args: &[Val], before: Val) -> Val {
        let id = INTRINSICS.iter().find(|known| known.1 == op).expect("no rewrite makes a freeze").0;
        let mut types = [ty.0, args[0].ty().0];
        let types = &mut types[usize::from(op.signature() != Signature::ThreeWay)..];
        let module = call!(LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(before.0))));
        let last = call!(LLVMGetLastFunction(module));
        let callee = call!(LLVMGetIntrinsicDeclaration(module, id, types.as_mut_ptr(), types.len()));
        self.declarations.extend((call!(LLVMGetLastFunction(module)) != last).then_some(Val(callee)));
        let mut args: SmallVec<[LLVMValueRef; 3]> = args.iter().map(|arg| arg.0).collect();
        if op.allowed_flags() == Flags::EDGE_IS_POISON {
            args.push(ty.resized(1, false).constant(&[Lane::Int(Word::from(flags == Flags::EDGE_IS_POISON))]).0);
        }
        let made = Val(call!(ffi::uncast_call(callee, args.as_ptr(), args.len() as u32, before.0)));
        self.instructions.push(made);
        if op.is_overflow() { self.make(4, 1, ty, &[made], before) } else { made }
    }

    /// A phi beside `old`, with one value for each of its edges.
    pub fn phi(&mut self, old: Val, values: &[Val]) -> Val {
        assert_eq!(old.incoming().len(), values.len());
        let phi = self.make(5, values.len(), values[0].ty(), &[], old);
        for (&(mut value), (_, Block(mut block))) in values.iter().zip(old.incoming()) {
            call!(LLVMAddIncoming(phi.0, &mut value.0, &mut block, 1));
        }
        call!(ffi::uncast_inherit(phi.0, old.0));
        phi
    }

    /// Keeps the new instructions, and lets each second value take the place of each first.
    pub fn replace(mut self, replacements: &[(Val, Val)]) {
        for &(old, new) in replacements.iter().filter(|(old, new)| old != new) {
            assert_eq!(old.ty(), new.ty());
            if self.instructions.contains(&new) && new.name().is_empty() {
                call!(ffi::uncast_take_name(new.0, old.0));
            }
            call!(LLVMReplaceAllUsesWith(old.0, new.0));
        }
        self.instructions.clear();
        self.declarations.clear();
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.instructions.iter().rev().for_each(|fresh| call!(LLVMInstructionEraseFromParent(fresh.0)));
        self.declarations.iter().for_each(|unused| call!(LLVMDeleteFunction(unused.0)));
    }
}

impl Val {
    /// The value of each case. Nothing unless it is a `switch`.
    pub fn cases(self) -> impl Iterator<Item = Val> {
        let is_switch = self.opcode() == Some(llvm_sys::LLVMOpcode::LLVMSwitch);
        let count = if is_switch { call!(LLVMGetNumSuccessors(self.0)) } else { 0 };
        (1..count).map(move |index| Val(call!(LLVMGetSwitchCaseValue(self.0, index))))
    }

    /// Makes a `switch` test `condition` against `cases`, one for each that it has.
    pub fn set_switch(self, condition: Val, cases: &[Val]) {
        assert!(self.cases().count() == cases.len() && cases.iter().all(|case| case.ty() == condition.ty()));
        call!(LLVMSetOperand(self.0, 0, condition.0));
        (1..).zip(cases).for_each(|(index, case)| call!(LLVMSetSwitchCaseValue(self.0, index, case.0)));
    }
}

/// Erases the pure integer instructions among `candidates`, and below them, that have no use.
/// Returns their handles, which may only be compared.
pub fn sweep(mut candidates: Vec<Val>) -> FxHashSet<Val> {
    let mut erased = FxHashSet::default();
    while let Some(value) = candidates.pop() {
        let is_pure =
            || value.decode().is_some() || value.is_pair() || (value.is_phi() && value.ty().width().is_some());
        if !erased.contains(&value) && value.users().next().is_none() && is_pure() {
            candidates.extend(value.operands().filter(|operand| operand.is_instruction()));
            erased.insert(value);
            call!(ffi::uncast_salvage_and_erase(value.0));
        }
    }
    erased
}
