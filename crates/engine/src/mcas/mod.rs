//! The commit protocol: a multi-word compare-and-swap (MCAS) that other threads can finish. It
//! follows Harris, Fraser and Pratt, "A Practical Multi-Word Compare-and-Swap Operation" (2002),
//! with descriptors that are reused rather than reclaimed.
//!
//! # Cells
//!
//! A *cell* is one cache line: a word with a version, and seven words of state, its *image*. To read
//! a cell, load its word, copy the image, and check that the word is unchanged.
//!
//! # The easy path
//!
//! The writer reads the cells and works out their new images, for as long as it likes. Then:
//!
//! 1. It opens its descriptor under a new sequence number, and reads the clock.
//! 2. It lists the cells there, each with its old word and its new image.
//! 3. It swaps each old word for a *marker* that names the descriptor, in one global order, and
//!    sets the [dirty marks](dirty) of the pools among them.
//! 4. If all the markers went in and the clock has not moved, it sets the descriptor's status to
//!    committed, and otherwise to failed. The commit takes effect at that reading of the clock,
//!    while it has every cell marked.
//! 5. If committed, it applies the *effects*: the words of the leases that begin or end.
//! 6. If committed, it writes each image and swaps the marker for the next version. If failed, it
//!    swaps each marker for the old word with its version bumped.
//!
//! A lease's word changes only in a commit that includes the lease's pools, and before their
//! markers go. Whoever has read one of those cells therefore knows whether the lease is live, and
//! that it stays so for as long as the cell does. That is why lease words need no markers.
//!
//! # Helping
//!
//! Nobody reads through a marker, so nobody sees half a commit or a doomed one. A reader who meets
//! one runs steps 3 to 6 for its owner, who may be frozen. The global order makes this lock-free:
//! of the commits that collide, the one that has come furthest meets no marker.
//!
//! A helper may wake long after the commit is over, and must do no harm. It marks cells in order
//! and stops at the first that has neither the old word nor the marker. Each cell that the commit
//! marked has a new version, even after a failure, and the cell at which it failed never returns to
//! its old word; so the helper stops at once. Nobody may fail a commit for any other reason.
//!
//! # Home and away
//!
//! Step 6 writes an image with plain stores, which a late thread would make over newer ones. So only
//! the owner writes the cell's own line, its *home*. A helper copies the image to a spare line, a
//! *slot*, and swaps in a word that says that the cell is *away* there.
//!
//! The owner may still be writing the home, but nobody now reads it. When its swap fails, it leaves
//! `VACANT` there as its last store. The owner of a commit from an away word goes home only if it
//! takes that sign down, and otherwise uses a slot too. So a home has one writer at a time.
//!
//! Slots are recycled, never freed, so a late reader sees nonsense at worst, and its check fails.
//!
//! # Snapshots
//!
//! A scanner advances the clock to begin a *cut*, which fails every commit that has not yet marked
//! all its cells. Until the cut is published, the first commit to each cell copies the old image to
//! a slot, stamped with the cut, which the cell *keeps*. So the state as of the advance stays
//! readable while writers go on. The clock cannot advance again until the cut is published.
//!
//! # Wrap-around
//!
//! Versions have 36 bits, and only a thread frozen across an exact multiple of 2^36 commits to one
//! cell could be misled. Sequences have 51 bits: years at ten million a second.
//!
//! # Orderings
//!
//! Cells' words, statuses and the clock are `SeqCst`. A writer marks cells and then reads the clock,
//! while a scanner writes the clock and then reads cells; with less, each could miss the other.
//! Images, descriptors and lease records are `Relaxed` data in the manner of a seqlock: a `Release`
//! fence between retiring and rewriting them, and an `Acquire` fence between reading and validating.

mod cell;
mod descriptor;
pub(crate) mod dirty;
mod limbo;
mod objects;
mod protocol;
pub(crate) mod storage;
mod store;
#[cfg(not(apportion_shim))]
pub(crate) mod sync;
pub(crate) mod tally;
mod ticket;
mod transaction;
mod writer;

pub(crate) use cell::{Cell, Image, LINE_WORDS, Version, Words};
pub(crate) use descriptor::Effect;
pub(crate) use limbo::Limbo;
pub(crate) use store::{Found, Record, Store};
pub(crate) use transaction::{Edits, Txn};
pub(crate) use writer::Writer;
