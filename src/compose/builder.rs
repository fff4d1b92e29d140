//! Builds a well-typed fragment value by value.

use crate::fragment::{Condition, Def, Fragment, Lane, MAX_SEARCHED_VALUES, Promise, Root, Value, ValueId};
use crate::term::{Flags, Int, MAX_WIDTH, Op, Type, Word};

/// Why a fragment cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FragmentError {
    /// A width is zero or above [`MAX_WIDTH`].
    #[error("a width must be from 1 to {MAX_WIDTH}, not {0}")]
    Width(u32),
    /// The operands or flags do not suit the operator.
    #[error("`{}` cannot give i{width} from these operands and flags", op.name())]
    Operands {
        /// The operator.
        op: Op,
        /// The width that was asked of it.
        width: u32,
    },
    /// The fragment has too many values.
    #[error("a fragment holds at most {MAX_SEARCHED_VALUES} inputs, constants and instructions")]
    TooLarge,
    /// A [`ValueId`] is not of this builder, or not of the kind that the call needs.
    #[error("{0}")]
    Value(&'static str),
    /// An expression cannot be read.
    #[error("{0}")]
    Syntax(String),
}

/// Builds a [`Fragment`] of scalars. A float is made from its bits by [`Op::Bitcast`], or by a conversion.
///
/// ```
/// use uncast::{Builder, Flags, Op};
///
/// let mut builder = Builder::default();
/// let byte = builder.input(8)?;
/// let wide = builder.instruction(Op::ZExt, Flags::NONE, 32, &[byte])?;
/// let limit = builder.constant(32, 200)?;
/// let small = builder.instruction(Op::Ult, Flags::NONE, 1, &[wide, limit])?;
/// let fragment = builder.finish(small)?;
/// assert_eq!(fragment.to_string(), "(ult (zext 32 x0:8) 200)");
/// # Ok::<(), uncast::FragmentError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Builder {
    values: Vec<Value>,
    conditions: Vec<Condition>,
}

impl Builder {
    /// An input that may be anything, `undef` and `poison` included.
    pub fn input(&mut self, width: u32) -> Result<ValueId, FragmentError> {
        self.push(Value::new(Type::scalar(width), Def::Input { may_be_undef: true, may_be_poison: true }))
    }

    /// An input that is neither `undef` nor `poison`. A compiler without those wants this one.
    pub fn defined_input(&mut self, width: u32) -> Result<ValueId, FragmentError> {
        self.push(Value::new(Type::scalar(width), Def::Input { may_be_undef: false, may_be_poison: false }))
    }

    /// `value`, sign-extended or cut to `width` bits.
    pub fn constant(&mut self, width: u32, value: i128) -> Result<ValueId, FragmentError> {
        check_width(width)?;
        self.int(Int::new(word(value), width))
    }

    /// An instruction with a result of `width` bits.
    pub fn instruction(
        &mut self,
        op: Op,
        flags: Flags,
        width: u32,
        operands: &[ValueId],
    ) -> Result<ValueId, FragmentError> {
        let reads_float = operands.last().and_then(|id| self.values.get(id.index())).is_some_and(|it| it.ty.is_float());
        let is_float = match op {
            Op::Select | Op::Freeze => reads_float,
            Op::Bitcast => !reads_float,
            _ => op.gives_float(),
        };
        self.push(Value::instruction(op, flags, Type::scalar(width).reinterpreted(is_float), operands))
    }

    /// Says that `value` is poison or lies from `low` up to `high`, wrapping around if `high` is smaller.
    pub fn range(&mut self, value: ValueId, low: i128, high: i128) -> Result<(), FragmentError> {
        let value = self.get(value)?;
        let [low, high] = [low, high].map(|end| Int::new(word(end), value.width()).word);
        value.promises.push(Promise::Range { low, high });
        Ok(())
    }

    /// Says that `value` has a use outside the fragment: it is free to reuse, and will not go away.
    pub fn keep(&mut self, value: ValueId) -> Result<(), FragmentError> {
        self.get(value)?.hints.kept = true;
        Ok(())
    }

    /// Says that the root is reached only when the one-bit `condition` is `holds`.
    pub fn assume(&mut self, condition: ValueId, holds: bool) -> Result<(), FragmentError> {
        if self.get(condition)?.width() != 1 {
            return Err(FragmentError::Value("a condition must have one bit"));
        }
        self.conditions.push(Condition { value: condition, holds });
        Ok(())
    }

    /// The fragment that computes `root`.
    pub fn finish(mut self, root: ValueId) -> Result<Fragment, FragmentError> {
        self.get(root)?.hints.kept = false;
        Ok(Fragment::new(self.values, vec![Root { value: root, conditions: self.conditions }]))
    }

    pub(crate) fn int(&mut self, value: Int) -> Result<ValueId, FragmentError> {
        self.push(Value::constant(Type::scalar(value.width), [Lane::Int(value.word)]))
    }

    #[cfg(test)]
    pub(crate) fn width(&self, id: ValueId) -> u32 {
        self.values[id.index()].width()
    }

    pub(crate) fn ty(&self, id: ValueId) -> Type {
        self.values[id.index()].ty
    }

    /// Adds `value`, unless an equal constant or instruction is there already.
    pub(crate) fn push(&mut self, value: Value) -> Result<ValueId, FragmentError> {
        check_width(value.width())?;
        if let Some(op) = value.op().filter(|_| !value.is_well_typed(&self.values)) {
            return Err(FragmentError::Operands { op, width: value.width() });
        }
        let is_function = !value.is_input() && value.op() != Some(Op::Freeze);
        if let Some(index) = self.values.iter().position(|other| is_function && *other == value) {
            return Ok(ValueId::new(index));
        }
        if self.values.len() == MAX_SEARCHED_VALUES {
            return Err(FragmentError::TooLarge);
        }
        self.values.push(value);
        Ok(ValueId::new(self.values.len() - 1))
    }

    fn get(&mut self, id: ValueId) -> Result<&mut Value, FragmentError> {
        self.values.get_mut(id.index()).ok_or(FragmentError::Value("the value belongs to another builder"))
    }
}

fn word(value: i128) -> Word {
    Int::new(Word::from(value as u128), 128).extended()
}

pub fn check_width(width: u32) -> Result<(), FragmentError> {
    if (1..=MAX_WIDTH).contains(&width) { Ok(()) } else { Err(FragmentError::Width(width)) }
}
