//! Makes, connects and erases instructions.

use llvm_sys::LLVMOpcode;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::decode::{BINARY, CASTS, FAST_MATH, FLOAT_PREDICATES, INTRINSICS, OTHERS, PREDICATES};
use super::ffi::{self, call};
use super::ir::{Block, Ty, Val};
use crate::bridge::Permit;
use crate::fragment::Lane;
use crate::term::{Flags, Format, Op, Type, Word};

/// A cycle of unused instructions that is larger than this is left to LLVM.
const MAX_DEAD_CYCLE: usize = 128;

impl Ty {
    /// A constant of this type, from the bits of one lane or of all.
    pub fn constant(self, lanes: &[Lane]) -> Val {
        let ty = self.lifted().expect("a type that fragments hold").lane();
        let [scalar, integer] = [ty, ty.reinterpreted(false)].map(|ty| self.of(ty).0);
        let element = |lane: &Lane| match lane {
            Lane::Int(word) => {
                call!(LLVMConstBitCast(LLVMConstIntOfArbitraryPrecision(integer, 4, word.as_limbs().as_ptr()), scalar))
            }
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

/// The only handle through which IR changes.
pub struct Editor(());

impl Editor {
    pub fn new(_: Permit) -> Editor {
        Editor(())
    }

    /// Puts an instruction before `before`, with the source location of `origin`.
    pub fn instruction(&self, op: Op, flags: Flags, ty: Ty, args: &[Val], before: Val, origin: Val) -> Val {
        assert!(args.len() == op.arity() && before.is_instruction() && origin.is_instruction());
        let insert = |made: LLVMValueRef| {
            call!(ffi::uncast_insert(made, before.0, origin.0));
            made
        };
        let opcode = |table: &[(LLVMOpcode, Op)]| table.iter().find(|known| known.1 == op).map(|known| known.0);
        let of_floats = || FLOAT_PREDICATES.iter().find(|known| known.1 == op).map(|known| known.0 as u32);
        let predicate = PREDICATES.iter().find(|known| known.1 == op).map(|known| known.0 as u32).or_else(of_floats);
        let made = match (opcode(&CASTS), opcode(&BINARY), predicate) {
            (Some(opcode), ..) => insert(call!(ffi::uncast_cast(opcode, args[0].0, ty.0))),
            (_, Some(opcode), _) => insert(call!(ffi::uncast_binary(opcode, args[0].0, args[1].0))),
            (.., Some(predicate)) => insert(call!(ffi::uncast_compare(predicate, args[0].0, args[1].0))),
            _ if let Some(opcode) = opcode(&OTHERS) => {
                let args: SmallVec<[LLVMValueRef; 3]> = args.iter().map(|arg| arg.0).collect();
                insert(call!(ffi::uncast_other(opcode, args.as_ptr())))
            }
            _ if op.is_overflow() => {
                let pair = insert(intrinsic_call(op, flags, ty, args, before));
                insert(call!(ffi::uncast_overflow_bit(pair)))
            }
            _ => insert(intrinsic_call(op, flags, ty, args, before)),
        };
        for flag in flags.each() {
            call!(match flag {
                Flags::NUW => LLVMSetNUW(made, 1),
                Flags::NSW => LLVMSetNSW(made, 1),
                Flags::EXACT => LLVMSetExact(made, 1),
                Flags::DISJOINT => LLVMSetIsDisjoint(made, 1),
                Flags::NNEG => LLVMSetNNeg(made, 1),
                Flags::SAMESIGN => LLVMSetICmpSameSign(made, 1),
                _ => {}
            });
        }
        if flags & Flags::FAST_MATH != Flags::NONE {
            let set = FAST_MATH.iter().filter(|known| flags.contains(known.1)).map(|known| known.0);
            call!(LLVMSetFastMathFlags(made, set.sum()));
        }
        Val(made)
    }

    /// A phi beside `old`, which [`Editor::connect`] must complete.
    pub fn phi(&self, ty: Ty, old: Val) -> Val {
        assert!(old.is_phi());
        let phi = call!(ffi::uncast_phi(ty.0));
        call!(ffi::uncast_insert(phi, old.0, old.0));
        Val(phi)
    }

    /// Gives `phi` the edges of `old`, with the value that `value_from` gives for each predecessor.
    pub fn connect(&self, phi: Val, old: Val, value_from: impl Fn(Block) -> Val) {
        for (_, mut from) in old.incoming() {
            let mut value = value_from(from);
            assert!(phi.is_phi() && value.ty() == phi.ty());
            call!(LLVMAddIncoming(phi.0, &mut value.0, &mut from.0, 1));
        }
    }

    /// Makes a `switch` or a `br` test `operand` against `cases`, which take the places of [`Val::cases`].
    pub fn retarget(&self, branch: Val, operand: Val, cases: &[Word]) {
        assert!(branch.cases().is_some_and(|(_, old)| old.len() == cases.len()));
        let cases: Vec<LLVMValueRef> = cases.iter().map(|&case| operand.ty().constant(&[Lane::Int(case)]).0).collect();
        call!(ffi::uncast_retarget(branch.0, operand.0, cases.as_ptr()));
    }

    /// Gives `new` the name of `old`, unless it has one.
    pub fn take_name(&self, new: Val, old: Val) {
        if new.name().is_empty() {
            call!(ffi::uncast_take_name(new.0, old.0));
        }
    }

    pub fn replace_uses(&self, old: Val, new: Val) {
        assert_eq!(old.ty(), new.ty());
        call!(LLVMReplaceAllUsesWith(old.0, new.0));
    }

    /// Erases instructions that only use each other.
    pub fn erase(&self, instructions: &[Val]) {
        let raw = unused_together(instructions);
        call!(ffi::uncast_erase_together(raw.as_ptr(), raw.len(), false));
    }

    /// Erases new instructions that only use each other, and the declarations that were made for them.
    pub fn take_back(&self, instructions: &[Val]) {
        let raw = unused_together(instructions);
        call!(ffi::uncast_erase_together(raw.as_ptr(), raw.len(), true));
    }

    /// Erases the pure instructions among `candidates`, and below them, whose results nothing can observe. Returns
    /// their handles, which may only be compared.
    pub fn sweep(self, mut candidates: Vec<Val>) -> FxHashSet<Val> {
        let (mut erased, mut phis) = (FxHashSet::default(), Vec::new());
        loop {
            while let Some(value) = candidates.pop() {
                if erased.contains(&value) {
                    continue;
                } else if value.users().next().is_none() && is_pure(value) {
                    candidates.extend(value.operands().filter(|operand| operand.is_instruction()));
                    erased.insert(value);
                    call!(ffi::uncast_salvage_and_erase(value.0));
                } else if value.is_phi() {
                    phis.push(value);
                }
            }
            let Some(phi) = phis.pop() else { return erased };
            if !erased.contains(&phi)
                && let Some(cycle) = dead_cycle(phi)
            {
                call!(LLVMReplaceAllUsesWith(phi.0, LLVMGetPoison(phi.ty().0)));
                candidates.extend(cycle);
            }
        }
    }
}

/// Each of the instructions once. Panics if anything else uses one.
fn unused_together(instructions: &[Val]) -> Vec<LLVMValueRef> {
    let mut all: FxHashSet<Val> = instructions.iter().copied().collect();
    assert!(instructions.iter().all(|it| it.is_instruction() && it.users().all(|user| all.contains(&user))));
    instructions.iter().filter(|it| all.remove(it)).map(|it| it.0).collect()
}

fn is_pure(value: Val) -> bool {
    value.decode_any().is_some() || value.is_pair() || (value.is_phi() && value.ty().width().is_some())
}

/// `phi` and everything that is computed from it, if all of that is pure and so cannot be observed.
fn dead_cycle(phi: Val) -> Option<Vec<Val>> {
    let (mut reached, mut next) = (vec![phi], 0);
    while let Some(&value) = reached.get(next) {
        for user in value.users() {
            if !is_pure(user) || reached.len() >= MAX_DEAD_CYCLE {
                return None;
            }
            if !reached.contains(&user) {
                reached.push(user);
            }
        }
        next += 1;
    }
    is_pure(phi).then_some(reached)
}

/// A call of the intrinsic for `op`, declared in the module of `beside` and not yet inserted.
fn intrinsic_call(op: Op, flags: Flags, ty: Ty, args: &[Val], beside: Val) -> LLVMValueRef {
    let id = INTRINSICS.iter().find(|known| known.1 == op).expect("no rewrite makes a freeze").0;
    let mut types = [ty.0, args[0].ty().0];
    let types = &mut types[usize::from(!op.names_width())..];
    let module = call!(LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(beside.0))));
    let callee = call!(LLVMGetIntrinsicDeclaration(module, id, types.as_mut_ptr(), types.len()));
    let mut args: SmallVec<[LLVMValueRef; 3]> = args.iter().map(|arg| arg.0).collect();
    if op == Op::IsFpClass {
        let mask = Val(args[1]).number().expect("a constant mask") & Word::from(Format::ALL_CLASSES);
        args[1] = ty.of(Type::scalar(32)).constant(&[Lane::Int(mask)]).0;
    } else if op.allowed_flags() == Flags::EDGE_IS_POISON {
        args.push(ty.of(Type::scalar(1)).constant(&[Lane::Int(Word::from(flags == Flags::EDGE_IS_POISON))]).0);
    }
    call!(ffi::uncast_call(callee, args.as_ptr(), args.len() as u32))
}
