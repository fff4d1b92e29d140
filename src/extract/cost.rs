//! The price of instructions.

use std::iter::Sum;

use super::canonical::turned_back;
use crate::fragment::{Fragment, Rewrite, ValueId};
use crate::term::{Int, Op};

/// An instruction, as a [`CostModel`] sees it.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub(crate) op: Op,
    pub(crate) width: u32,
    pub(crate) operand_width: u32,
    /// The first lane of each constant operand.
    pub(crate) constants: [Option<Int>; 3],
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
            operand_width: rewrite.get(fragment, args[args.len() - 1]).width(),
            constants,
        })
    }

    /// A `select` of 1 or -1 and 0 is an extension in disguise.
    fn is_cast(&self) -> bool {
        self.op.is_cast()
            || (self.op == Op::Select && self.width > 1 && self.is(2, 0) && (self.is(1, 1) || self.is(1, -1)))
    }

    /// How much dearer than a cast the instruction is to a machine, whatever its price.
    fn bulk(&self) -> u32 {
        match self.op {
            op if op.is_division() => self.width.div_ceil(16),
            Op::Mul => self.width / 128,
            Op::Select => 2 * u32::from(!self.is_cast()),
            Op::AShr => 2,
            _ => 0,
        }
    }

    /// A new instruction also pays for what LLVM would make of it.
    pub(crate) fn cost(&self, model: &dyn CostModel, is_new: bool) -> Cost {
        let price = model.price(self).min(MAX_PRICE);
        let surcharge = if is_new && turned_back(self) { 2 * price.max(1) } else { 0 };
        Cost { price: price + surcharge, instructions: 1, casts: self.is_cast().into(), bulk: self.bulk() }
    }
}

/// Keeps the sum over a fragment far from overflow.
const MAX_PRICE: u32 = 1 << 16;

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
}

/// The default model: every instruction costs one.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionCount;

impl CostModel for InstructionCount {
    fn price(&self, _: &Instruction) -> u32 {
        1
    }
}

/// Ordered by its fields in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub price: u32,
    pub instructions: u32,
    pub casts: u32,
    pub bulk: u32,
}

impl Cost {
    /// Fewer casts alone are a gain only if nothing bulkier stands in for them.
    pub fn beats(self, other: Cost) -> bool {
        if self.ties(other) { self.casts < other.casts && self.bulk <= other.bulk } else { self < other }
    }

    /// Whether they differ in nothing but casts and bulk.
    pub fn ties(self, other: Cost) -> bool {
        (self.price, self.instructions) == (other.price, other.instructions)
    }

    /// Of the instructions that stand only for the sake of the rewrite's results.
    pub fn of(fragment: &Fragment, rewrite: &Rewrite, model: &dyn CostModel) -> Cost {
        Cost::of_values(fragment, rewrite, rewrite.needed(fragment), model)
    }

    pub fn of_values(
        fragment: &Fragment,
        rewrite: &Rewrite,
        ids: impl IntoIterator<Item = ValueId>,
        model: &dyn CostModel,
    ) -> Cost {
        let cost = |id: ValueId| {
            Some(Instruction::of(fragment, rewrite, id)?.cost(model, id.index() >= fragment.values.len()))
        };
        ids.into_iter().filter_map(cost).sum()
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), |a, b| Cost {
            price: a.price + b.price,
            instructions: a.instructions + b.instructions,
            casts: a.casts + b.casts,
            bulk: a.bulk + b.bulk,
        })
    }
}
