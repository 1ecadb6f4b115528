//! A place in line.

use std::cmp::Reverse;

use apportion_calc::WeightedShare;

/// The least goes first. Jobs and queues fill in the fields that concern them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// False for a queue under its guarantee.
    pub(crate) satisfied: bool,
    pub(crate) priority: Reverse<i64>,
    /// The past usage of a job's user, where that counts.
    pub(crate) usage: u64,
    pub(crate) share: Option<WeightedShare>,
    /// The tick of an arrival or of the last start, so that equals alternate.
    pub(crate) turn: u64,
    /// The priority, where it counts only after share and turn.
    pub(crate) late_priority: Reverse<i64>,
    pub(crate) arrival: u64,
}

impl Rank {
    /// Behind everything that can start.
    pub(crate) fn last() -> Self {
        Self { satisfied: true, priority: Reverse(i64::MIN), ..Self::default() }
    }

    pub(crate) fn with_priority(self, priority: i64, first: bool) -> Self {
        let (early, late) = if first { (priority, 0) } else { (0, priority) };
        Self { priority: Reverse(early), late_priority: Reverse(late), ..self }
    }

    pub(crate) fn priority(&self) -> i64 {
        self.priority.0.saturating_add(self.late_priority.0)
    }
}
