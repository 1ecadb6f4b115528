//! The best few groups for one shape, kept from one of its arrivals to the next.

use super::goal::{Goals, Outcome};
use super::groups::{Group, Groups};
use super::shape::Shape;

/// The most groups on a list. When all have died, every group is scored again.
const LENGTH: usize = 16;

/// The least is the best: the cost, and then the birth.
pub(super) type Rank = (i32, u64);

pub(super) fn rank(group: &Group, outcome: Outcome) -> Rank {
    (outcome.cost, group.birth)
}

struct Entry {
    rank: Rank,
    slot: usize,
    outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Shortlist {
    /// Every group that has been scored and ranks before `cutoff`, the best first.
    entries: Vec<Entry>,
    /// The best rank that has been left off.
    cutoff: Option<Rank>,
    /// The groups of this many births have been scored.
    births: u64,
}

impl Shortlist {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        (self.cutoff, self.births) = (None, 0);
    }

    /// Drops the groups that have died, and scores those that have been born.
    pub(super) fn update(&mut self, shape: &Shape, groups: &Groups, goals: &Goals) {
        self.entries.retain(|entry| groups.get(entry.slot, entry.rank.1).is_some());
        self.score_births(shape, groups, goals);
        if self.entries.is_empty() && self.cutoff.is_some() {
            self.clear();
            self.score_births(shape, groups, goals);
        }
    }

    /// The groups' slots, the best first. After an update, none only if the shape fits nowhere.
    pub(super) fn best(&self) -> impl Iterator<Item = (usize, Outcome)> {
        self.entries.iter().map(|entry| (entry.slot, entry.outcome))
    }

    fn score_births(&mut self, shape: &Shape, groups: &Groups, goals: &Goals) {
        groups.each_since(std::mem::replace(&mut self.births, groups.births()), |slot, group| {
            if let Some(outcome) = group.outcome(shape, goals) {
                self.offer(Entry { rank: rank(group, outcome), slot, outcome });
            }
        });
    }

    #[inline]
    fn offer(&mut self, entry: Entry) {
        if self.cutoff.is_some_and(|cutoff| entry.rank > cutoff) {
            return;
        }
        let place = self.entries.partition_point(|it| it.rank < entry.rank);
        self.entries.insert(place, entry);
        if self.entries.len() > LENGTH {
            self.cutoff = self.entries.pop().map(|worst| worst.rank);
        }
    }
}
