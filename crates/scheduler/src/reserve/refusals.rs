//! What the refusals of one round say about the jobs that have yet to be tried.

use std::time::Duration;

use foldhash::HashMap;

use super::rooms::Census;
use super::table::Table;
use crate::backlog::index::need::{self, Need};
use crate::model::keys::ParticularsKey;
use crate::model::units;

const REFUSALS: usize = 32;

/// Needs that were refused in this round. Room only shrinks in a round, so anything that needs at least
/// as much of the same pools would be refused too.
#[derive(Default)]
pub(crate) struct Refusals {
    /// By the bit of their selector, and their particulars.
    needs: HashMap<(u64, Option<ParticularsKey>), Vec<Need>>,
    /// Refused gangs say little about each other, so once they have cost enough the pools are counted.
    pub(crate) census: Option<Census>,
}

impl Refusals {
    /// `need` is that of a [monotonic](crate::cache::Shape::is_monotonic) shape.
    pub(crate) fn add(&mut self, mut need: Need, table: &Table, now: Duration) {
        // A shorter job that overruns the same reservations fares no better. That is only worth
        // working out while they are few.
        if table.entries().nth(REFUSALS).is_none() {
            let windows = table.entries().filter_map(|it| it.window(now));
            let estimate = need[need::ESTIMATE];
            let last = windows.filter(|&window| window <= estimate).max();
            need[need::ESTIMATE] = last.map_or(0, |window| estimate.min(window + 1));
        }
        // A bit stands for one selector, but a first and last pool may not.
        if let bit @ 1.. = need::reach(&need).bits {
            let needs = self.needs.entry((bit, need::particulars(&need))).or_default();
            needs.retain(|other| !Self::implies(&need, other));
            needs.truncate(REFUSALS - 1);
            needs.push(need);
        }
    }

    #[inline]
    pub(crate) fn cover(&self, need: &[u64]) -> bool {
        let is_covered = |particulars| {
            let alike = self.needs.get(&(need::reach(need).bits, particulars));
            alike.is_some_and(|all| all.iter().any(|refused| Self::implies(refused, need)))
        };
        is_covered(None)
            || need::particulars(need).is_some_and(|it| is_covered(Some(it)))
            || need[need::MEMBERS] > 1 && self.census.as_ref().is_some_and(|it| !it.admits(need))
    }

    fn implies(refused: &[u64], need: &[u64]) -> bool {
        let (less, more) = (need::member(refused), need::member(need));
        // Either sort of gang may fit where the other does not.
        let layout = |need: &[u64]| need[need::FLAGS] & (need::PACKS | need::SPREADS);
        need::reach(refused) == need::reach(need)
            && refused[need::MEMBERS] <= need[need::MEMBERS]
            && refused[need::ESTIMATE] <= need[need::ESTIMATE]
            && units::fits(less, more)
            && (refused[need::MEMBERS] == 1 || layout(refused) == layout(need))
            && units::span(less) <= more.len()
    }
}
