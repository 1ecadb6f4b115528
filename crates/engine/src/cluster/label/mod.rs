//! Labels, constraints on them, and the index from a label to its pools.

mod constraint;
mod filter;
mod pool_set;
mod table;

pub use constraint::Constraint;
pub(crate) use filter::Filter;
pub(crate) use table::{Label, Labels};
