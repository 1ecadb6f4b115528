//! A queue as the scheduler sees it.

/// One queue after the last pass. Its figures include the queues below it.
///
/// Amounts are the engine's units, indexed by [`Resource::index`](apportion_engine::Resource::index).
#[derive(Clone, Copy, Debug)]
pub struct QueueStatus<'a> {
    pub(crate) path: &'a str,
    pub(crate) used: &'a [u64],
    pub(crate) guaranteed: &'a [u64],
    pub(crate) waiting: usize,
    pub(crate) running: usize,
}

impl<'a> QueueStatus<'a> {
    /// The full path, such as `root.ml`.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// What its running jobs hold.
    pub fn used_units(&self) -> &'a [u64] {
        self.used
    }

    /// Its own guarantee; 0 where it has none.
    pub fn guaranteed_units(&self) -> &'a [u64] {
        self.guaranteed
    }

    /// The number of jobs that wait.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// The number of jobs that hold resources.
    pub fn running(&self) -> usize {
        self.running
    }
}
