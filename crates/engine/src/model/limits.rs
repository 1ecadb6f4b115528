//! The limits that the packed words impose. Passing one is an error, never a wrap-around.

pub(crate) const MAX_SCALARS: usize = 16;
pub(crate) const MAX_ID_RESOURCES: usize = 8;
pub(crate) const MAX_DEVICE_KINDS: usize = 4;
/// The resources that an engine is built with.
pub(crate) const MAX_DECLARED: usize = MAX_SCALARS + MAX_ID_RESOURCES + MAX_DEVICE_KINDS;
/// Those, and the ones that are added while it runs.
pub(crate) const MAX_RESOURCES: usize = 1024;
pub(crate) const MAX_DEVICES: usize = 64;
pub(crate) const MAX_MEMBERS: usize = 4096;
pub(crate) const MAX_QUEUES: usize = u16::MAX as usize;
pub(crate) const MAX_QUEUE_DEPTH: usize = 64;
pub(crate) const MAX_LABELS: usize = 1024;
pub(crate) const MAX_TAINTS: usize = 64;
/// For one member.
pub(crate) const MAX_TAGS: usize = 64;
/// The longest name, label, queue path or key, in bytes.
pub(crate) const MAX_TEXT: usize = 4096;
/// Free amounts are signed, so that a pool can be over its capacity.
pub(crate) const MAX_UNITS: u64 = i64::MAX as u64;

pub(crate) const POOL_BITS: u32 = 22;
pub(crate) const GENERATION_BITS: u32 = 22;
pub(crate) const SLOT_BITS: u32 = 26;
pub(crate) const RECORD_BITS: u32 = 26;

pub(crate) const MAX_POOLS: usize = 1 << POOL_BITS;
/// A pool's or queue's place is retired when its generation gets here.
pub(crate) const LAST_GENERATION: u32 = low_bits(GENERATION_BITS) as u32;

/// Every row of a table is in use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Full;

pub(crate) const fn low_bits(count: u32) -> u64 {
    (1 << count) - 1
}
