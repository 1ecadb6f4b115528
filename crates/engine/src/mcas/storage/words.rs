//! One way to read a run of words, whether it is shared or a private copy.

use crate::sync::{AtomicU64, Ordering::Relaxed};

pub(crate) trait Words {
    fn at(&self, index: usize) -> u64;
}

impl Words for [u64] {
    #[inline]
    fn at(&self, index: usize) -> u64 {
        self[index]
    }
}

impl Words for [AtomicU64] {
    // Relaxed: readers validate afterwards against the word that published the run.
    #[inline]
    fn at(&self, index: usize) -> u64 {
        self[index].load(Relaxed)
    }
}

/// Writes to a run that one thread owns, and that others may be reading by mistake.
pub(crate) trait WordsMut: Words {
    fn put(&self, index: usize, value: u64);

    /// Wraps, since the operands may be torn until the commit validates them.
    #[inline]
    fn add(&self, index: usize, delta: u64) {
        self.put(index, self.at(index).wrapping_add(delta));
    }
}

impl WordsMut for [AtomicU64] {
    // Relaxed: the commit that publishes the run releases it.
    #[inline]
    fn put(&self, index: usize, value: u64) {
        self[index].store(value, Relaxed);
    }
}
