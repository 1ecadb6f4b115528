//! Labels, constraints on them, and the index from a label to its pools.
//!
//! A pool's definition has the last word on its labels, but reading it is slow. So each label also
//! has the set of its pools, which only the administrator writes. From before a commit that changes
//! a pool's labels until the sets agree with it, the administrator names that pool in one word,
//! with a count of such changes.
//!
//! A reader loads that word, then the sets, then the word again. If it has not moved, the sets were
//! right for every pool but the one that it names, for which the reader asks the definition. Every
//! access is `SeqCst`, so whoever has seen the commit sees the word, or the sets as they became.

mod bearers;
mod constraint;
mod table;

pub use constraint::Constraint;
pub(crate) use constraint::Constraints;
pub(crate) use table::{Allowed, Label, Labels};
