//! The commit protocol: a compare-and-swap over many cells, which other threads can finish.
//!
//! # Cells and slots
//!
//! Every pool and queue is a *cell*: one atomic word that names a version and a *slot*, the run of
//! words that holds its state. A published slot never changes. To read a cell, load its word, copy
//! the slot, and check that the word is unchanged. Slots are recycled, never freed, so a late
//! reader sees nonsense at worst, and its check then fails.
//!
//! # The easy path
//!
//! 1. The writer opens its descriptor under a new sequence number, and reads the clock.
//! 2. It copies each cell that it needs into a spare slot, and edits the copy.
//! 3. It lists the cells, each with its old and new word, in the descriptor.
//! 4. It swaps each old word for a *marker* that names the descriptor, in one global order.
//! 5. If all the markers went in and the clock has not moved, it sets the descriptor's status to
//!    committed, and otherwise to failed. The commit takes effect at that reading of the clock,
//!    while it has every cell marked.
//! 6. If committed, it applies the *effects*: the words of the leases that begin or end.
//! 7. It swaps each marker for the new word, or if failed for the old one with its version bumped.
//!
//! A lease's word changes only in a commit that includes the lease's pools, and before their
//! markers go. Whoever has read one of those cells therefore knows whether the lease is live, and
//! that it stays so for as long as the cell does. That is why lease words need no markers.
//!
//! # Conflicts
//!
//! Nobody reads through a marker, so nobody sees half a commit or a doomed one. A reader who meets
//! one runs steps 4 to 7 for its owner, who may be frozen. The global order makes this lock-free:
//! of the commits that collide, the one that has come furthest meets no marker.
//!
//! A helper may wake long after the commit is over, and must do no harm. It marks cells in order
//! and stops at the first that has neither the old word nor the marker. Each cell that the commit
//! marked has a new version, even after a failure, and the cell at which it failed never returns to
//! its old word; so the helper stops at once. Nobody may fail a commit for any other reason.
//!
//! # Snapshots
//!
//! A scanner advances the clock, which fails every commit that has not yet marked all its cells.
//! A slot carries the clock of its commit, its *epoch*, and names the last slot from an earlier
//! epoch, which the cell keeps. So the state as of the advance stays readable while writers go on.
//! The clock cannot advance again until that snapshot is published.
//!
//! # Wrap-around
//!
//! Versions have 39 bits, and only a thread frozen across an exact multiple of 2^39 commits to one
//! cell could be misled. Sequences have 51 bits and epochs 54: years at ten million a second.
//!
//! # Orderings
//!
//! Cells, statuses and the clock are `SeqCst`. A writer marks cells and then reads the clock, while
//! a scanner writes the clock and then reads cells; with less, each could miss the other. Slots,
//! descriptors and lease records are `Relaxed` data in the manner of a seqlock: a `Release` fence
//! between retiring and rewriting them, and an `Acquire` fence between reading and validating them.

mod descriptor;
mod protocol;
mod short;
mod slot;
pub(crate) mod storage;
mod store;
#[cfg(not(apportion_shim))]
pub(crate) mod sync;
pub(crate) mod tally;
mod ticket;
mod txn;
mod word;
mod writer;

pub(crate) use descriptor::Entry;
pub(crate) use slot::{HEADER_WORDS, State, Status};
pub(crate) use store::{LEASE_WORD, Store, Widths};
pub(crate) use txn::{Stop, Txn};
pub(crate) use word::{Cell, NEVER_SEEN, Space};
pub(crate) use writer::{Draft, SHORT_CELLS, Writer};
