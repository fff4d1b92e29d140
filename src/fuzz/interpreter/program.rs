//! A function in the form that the interpreter runs.

use smallvec::SmallVec;

use super::{IrType, Lane};
use crate::term::{Flags, Op, Word};

/// The lanes of a vector, or the one lane of a scalar.
pub type Lanes = SmallVec<[Lane; 2]>;

/// The index of a parameter, an instruction's result or a constant.
pub type Register = usize;

/// The index of a block. The entry block has index zero.
pub type Label = usize;

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub noundef: bool,
    /// A number outside this half-open range, which may wrap, becomes poison.
    pub range: Option<(Word, Word)>,
}

/// A load or a store that is not volatile.
#[derive(Clone, Copy)]
pub struct Access {
    pub alignment: u64,
    pub is_of_pointer: bool,
}

/// What the index of a `getelementptr` counts, and its flags.
#[derive(Clone, Copy)]
pub struct Step {
    pub bytes: u64,
    pub inbounds: bool,
    pub nusw: bool,
    pub nuw: bool,
}

pub enum Action {
    Compute(Op, Flags),
    /// A `with.overflow` intrinsic. Its result holds the lanes of the value and then those of the overflow bit.
    WithOverflow(Op, Op),
    /// Picks lanes from those of all operands, or poison for `None`.
    Shuffle(Vec<Option<usize>>),
    Bitcast,
    /// Joins all lanes by this operator.
    Reduce(Op),
    Assume,
    /// A call of an unknown function, or an exception pad. It shows its operands to the outside.
    Call,
    /// A volatile load.
    Input,
    Load(Access),
    Store(Access),
    Offset(Step),
    /// An `alloca` of so many bytes.
    Allocate(usize),
    DebugRecord,
    Return,
    /// Goes to the first of the block's successors, or leaves the function if there is none.
    Jump,
    /// Goes to the successor after the first whose case equals the condition, or else to the first.
    Switch(Vec<Word>),
    /// Ends an `invoke` by going to either successor.
    MayUnwind,
}

pub struct Instruction {
    pub action: Action,
    pub operands: SmallVec<[Register; 3]>,
    pub result: Option<Register>,
    /// Those of the result.
    pub attributes: Attributes,
}

#[derive(Default)]
pub struct Block {
    /// The result of each phi, and its value for each predecessor.
    pub phis: Vec<(Register, Vec<(Label, Register)>)>,
    pub instructions: Vec<Instruction>,
    pub successors: Vec<Label>,
}

#[derive(Default)]
pub struct Program {
    pub parameters: Vec<(Register, Attributes)>,
    /// The parameters that are pointers.
    pub pointers: Vec<Register>,
    /// Those of the returned value.
    pub attributes: Attributes,
    pub blocks: Vec<Block>,
    /// The type of each register, and its value if it is a constant.
    pub registers: Vec<(IrType, Lanes)>,
}

impl Program {
    /// Whether some debug record can be reached before the definition of a value that it names. LLVM's verifier
    /// does not check this.
    pub fn has_early_debug_record(&self) -> bool {
        let records = self.blocks.iter().flat_map(|block| &block.instructions);
        let records = records.filter(|instruction| matches!(instruction.action, Action::DebugRecord));
        let is_instruction = |&&named: &&Register| {
            self.registers[named].1.is_empty() && self.parameters.iter().all(|&(parameter, _)| parameter != named)
        };
        records.flat_map(|record| &record.operands).filter(is_instruction).any(|&named| self.is_named_early(named))
    }

    /// Follows each path from the entry until it defines `named`.
    fn is_named_early(&self, named: Register) -> bool {
        let (mut pending, mut seen) = (vec![0], vec![false; self.blocks.len()]);
        while let Some(label) = pending.pop() {
            let block = &self.blocks[label];
            if std::mem::replace(&mut seen[label], true) || block.phis.iter().any(|&(phi, _)| phi == named) {
                continue;
            }
            let names = |it: &Instruction| matches!(it.action, Action::DebugRecord) && it.operands.contains(&named);
            match block.instructions.iter().find(|&it| it.result == Some(named) || names(it)) {
                Some(first) if names(first) => return true,
                Some(_) => {}
                None => pending.extend(&block.successors),
            }
        }
        false
    }
}
