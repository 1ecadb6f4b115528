//! The fit index: a tree of upper bounds on free room, which lets a search skip full pools.
//!
//! Each pool has a bound, and each node above has one for its children. Allocating never touches
//! the index, so bounds go stale on the high side, which is harmless. Two things change them:
//!
//! - A commit that adds room then *raises* its pool's bound and every one above, from the bottom.
//! - A search that a bound has misled *lowers* it: it marks the word, reads the truth again, and
//!   swaps it in if its mark is still there. Raising clears marks even where the bound is high
//!   enough, so a lowering either sees the new room or fails.
//!
//! Bounds alone cannot tell that one pool has the CPUs and another the memory. So the higher nodes
//! also remember a few *misses*, requests that no pool below can hold. A miss goes in marked, is
//! checked, and is unmarked; raising removes each miss that the pool can now hold, marked or not.
//! Where the lanes cannot see the reason, such as a port that is taken or a label, the miss is the
//! request's serial number instead, and any raise removes it.
//!
//! Every access is `SeqCst`: a raiser writes a cell and then reads the index, while a lowerer
//! writes the index and then reads the cell, and one of them must see the other.

mod lanes;
mod tree;
mod walk;

pub(crate) use tree::{Index, Need};
pub(crate) use walk::{Probe, Visit};
