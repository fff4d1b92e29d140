//! Instructions as a cost model sees them, and the default model.

use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::term::{Int, LaneCount, Op};

/// An instruction, as a [`CostModel`] sees it.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub(crate) op: Op,
    pub(crate) width: u32,
    pub(crate) operand_width: u32,
    /// The first lane of each constant operand.
    pub(crate) constants: [Option<Int>; 3],
    pub(crate) lanes: LaneCount,
    /// Whether it is a cast of a load, which many targets do in one instruction.
    pub(crate) reads_load: bool,
    /// See `Fragment::processor`.
    pub(crate) processor: u64,
}

impl Instruction {
    /// The operator.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The width of the result.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The width of the last operand: what a cast casts, or a comparison compares.
    pub fn operand_width(&self) -> u32 {
        self.operand_width
    }

    /// The number of lanes if it works on vectors of a fixed length.
    pub fn lanes(&self) -> Option<u32> {
        if let LaneCount::Fixed(count) = self.lanes { Some(count) } else { None }
    }

    /// Whether the operand at `index` is a constant.
    pub fn is_constant(&self, index: usize) -> bool {
        self.constants.get(index).is_some_and(Option::is_some)
    }

    /// Whether the operand at `index` is the constant `number`.
    pub fn is(&self, index: usize, number: i64) -> bool {
        self.constants.get(index).copied().flatten().is_some_and(|known| known == Int::small(number, known.width))
    }

    pub(crate) fn of(fragment: &Fragment, rewrite: &Rewrite, id: ValueId) -> Option<Instruction> {
        let value = rewrite.get(fragment, id);
        let (op, args) = (value.op()?, value.operands());
        let constant = |at: usize| Some(rewrite.get(fragment, *args.get(at)?)).filter(|arg| arg.is_constant());
        let constants = std::array::from_fn(|at| constant(at).map(|arg| arg.filled(0)));
        Some(Instruction {
            op,
            width: value.width(),
            operand_width: rewrite.get(fragment, args[if op.crosses_lanes() { 0 } else { args.len() - 1 }]).width(),
            constants,
            lanes: value.ty.lanes,
            reads_load: op.is_cast() && rewrite.get(fragment, args[0]).hints.loaded,
            processor: fragment.processor,
        })
    }
}

/// Prices instructions. A rewrite must lower the sum of the prices; at an equal sum, it must have fewer
/// instructions or fewer casts.
///
/// ```
/// use uncast::{CostModel, Effort, Instruction, Op, Optimizer};
///
/// struct SlowMultiplier;
///
/// impl CostModel for SlowMultiplier {
///     fn price(&self, instruction: &Instruction) -> u32 {
///         if instruction.op() == Op::Mul { 10 } else { 1 }
///     }
/// }
///
/// let optimizer = Optimizer::new(Effort::Fast).with_cost_model(SlowMultiplier);
/// let improvement = optimizer.optimize(&"(mul x:32 8)".parse()?).expect("a shift is cheaper");
/// assert_eq!(improvement.to_string(), "(shl x0:32 3)");
/// # Ok::<(), uncast::FragmentError>(())
/// ```
pub trait CostModel: Send + Sync {
    /// The price of one instruction, in any unit, up to 65,536.
    fn price(&self, instruction: &Instruction) -> u32;

    /// The price of a phi. Only fragments lifted from LLVM IR have phis.
    #[doc(hidden)]
    fn phi_price(&self) -> u32 {
        1
    }

    /// Tells the model from others in the keys of a cache.
    #[doc(hidden)]
    fn name_in_cache(&self) -> String {
        String::new()
    }
}

/// The default model: every instruction costs one.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionCount;

impl CostModel for InstructionCount {
    fn price(&self, _: &Instruction) -> u32 {
        1
    }
}
