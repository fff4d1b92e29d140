//! Another compiler builds a fragment, optimizes it under its own prices, and reads the proved result.
//!
//! It needs no LLVM: `cargo run --no-default-features --example own_compiler`.

use uncast::{Builder, CostModel, Effort, Flags, FragmentError, Instruction, Op, Optimizer, Step};

/// A machine with 16-bit registers pays for each one that an operation spans.
struct Registers;

impl CostModel for Registers {
    fn price(&self, instruction: &Instruction) -> u32 {
        instruction.width().max(instruction.operand_width()).div_ceil(16)
    }
}

fn main() -> Result<(), FragmentError> {
    // ((uint64_t)a ^ (uint64_t)b) < 100, for two bytes.
    let mut builder = Builder::default();
    let (a, b) = (builder.defined_input(8)?, builder.defined_input(8)?);
    let wide_a = builder.instruction(Op::ZExt, Flags::NONE, 64, &[a])?;
    let wide_b = builder.instruction(Op::ZExt, Flags::NONE, 64, &[b])?;
    let bits = builder.instruction(Op::Xor, Flags::NONE, 64, &[wide_a, wide_b])?;
    let limit = builder.constant(64, 100)?;
    let root = builder.instruction(Op::Ult, Flags::NONE, 1, &[bits, limit])?;

    let optimizer = Optimizer::new(Effort::Full).with_cost_model(Registers);
    let Some(improvement) = optimizer.optimize(&builder.finish(root)?) else {
        println!("nothing cheaper was proved");
        return Ok(());
    };
    for (id, step) in improvement.steps() {
        match step {
            Step::Constant { width, words } => println!("v{} = i{width} {}", id.index(), words[0]),
            Step::Instruction { op, width, operands, .. } => {
                let operands: Vec<String> = operands.iter().map(|operand| format!("v{}", operand.index())).collect();
                println!("v{} = i{width} {} {}", id.index(), op.name(), operands.join(", "));
            }
            _ => unreachable!("scalar fragments give no other steps"),
        }
    }
    let (before, after) = (improvement.cost_before(), improvement.cost_after());
    println!("v{} takes the root's place, and costs {after} instead of {before}", improvement.result().index());
    Ok(())
}
