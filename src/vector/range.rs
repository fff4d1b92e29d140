pub use crate::facts::Interval as Range;
