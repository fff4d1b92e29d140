//! Makes and changes fragments and rewrites. Not trusted: a rewrite is proved as it finally stands.

mod builder;
mod fragment;
mod op;
mod rewrite;

pub use builder::{Builder, FragmentError, check_width};
