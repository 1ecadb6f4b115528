//! Every primitive that threads share, in one place, so that a model checker can swap them all and
//! run the rest of the crate as shipped. A name added here goes in both shims of `loom-tests` too.

pub(crate) use std::sync::OnceLock;
pub(crate) use std::sync::atomic::{AtomicU64, Ordering, fence};
pub(crate) use std::thread::yield_now;
pub(crate) use std::thread_local;
pub(crate) use std::time::Instant;

pub(crate) use arc_swap::ArcSwap;
pub(crate) use crossbeam_utils::Backoff;
pub(crate) use dashmap::DashMap;
pub(crate) use parking_lot::{Mutex, MutexGuard, RwLock};
pub(crate) use try_lock::{Locked, TryLock};

/// Sizes that the protocol does not depend on. Models shrink them to reach the rare paths.
pub(crate) mod tuning {
    /// Slots, objects and lease records are made this many at a time.
    pub(crate) const SLAB_CHUNK: usize = 4096;
    /// The cells of a column are made this many at a time.
    pub(crate) const CELL_CHUNK: usize = 256;
    /// The most chunks in a table.
    pub(crate) const MAX_CHUNKS: usize = 1 << 14;
    /// Calls in progress at once; any more wait for one to finish.
    pub(crate) const MAX_HANDLES: usize = 1 << 12;
    /// Rows that move between a handle and the shared free list at a time.
    pub(crate) const BATCH: usize = 64;
    /// A node of the fit index has 2^this children: two cache lines of bounds.
    pub(crate) const FANOUT_BITS: u32 = 4;
    /// Requests that a node of the fit index remembers: one cache line.
    pub(crate) const MISSES: usize = 8;
    /// Looks at a marked cell before helping. A running owner clears it sooner than a helper can.
    pub(crate) const SPINS: u32 = 24;
    /// Locks over the map of callers' keys, and owners of the engine that leases share.
    pub(crate) const SHARDS: usize = 64;
    /// The rounds that one call runs for waiters, before it leaves the rest to a few of them.
    pub(crate) const ROUNDS: usize = 4;
    /// A word of dirty marks has 2^this bits.
    pub(crate) const DIRTY_BITS: u32 = 4;
    /// A label gets a bitset once it is on one in this many of the most pools, which is 256 bytes
    /// for each pool that bears it.
    pub(crate) const DENSE_ONE_IN: usize = 2048;
}
