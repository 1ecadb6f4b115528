//! The engine's sizes, shrunk so that a handful of leases reaches the rare paths.

/// Tables grow by four rows, so that they grow during a race.
pub const SLAB_CHUNK: usize = 4;
/// A third pool makes the columns grow.
pub const CELL_CHUNK: usize = 2;
/// A table that leaks is soon full.
pub const MAX_CHUNKS: usize = 32;
/// More than any test has calls in progress.
pub const MAX_HANDLES: usize = 8;
/// A handle's third spare row sends one to the shared stack.
pub const BATCH: usize = 1;
/// Three pools make an index high enough to remember misses.
pub const FANOUT_BITS: u32 = 1;
/// The second miss evicts the first.
pub const MISSES: usize = 1;
/// Whoever meets a marker helps at once.
pub const SPINS: u32 = 0;
/// Keys are hashed at random, and a model must do the same each time.
pub const SHARDS: usize = 1;
/// One note, left during a round, brings the call to its last.
pub const ROUNDS: usize = 2;
/// Three pools make two leaves of dirty marks.
pub const DIRTY_BITS: u32 = 1;
/// Of four pools at most, the second to bear a label gives it a bitset.
pub const DENSE_ONE_IN: usize = 2;
