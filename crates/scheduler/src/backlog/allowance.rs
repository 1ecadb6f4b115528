//! What some limits allow, as a test of needs.

use smallvec::SmallVec;

use super::Backlog;
use super::index::need;
use crate::cache::Cache;
use crate::model::keys::{JobKey, LimitKey};
use crate::model::units::{self, Units};

/// What is kept under the limits.
pub(crate) trait KeptUnderLimits {
    /// What is left of some limits by the reservations that a job must respect.
    fn left_to(&self, cache: &Cache, backlog: &Backlog, job: JobKey, limits: &[LimitKey])
    -> Spares;
    /// The same without the holders of pools that a job may pass in one search and not in the next.
    /// `is_one_leaf` says that the jobs in question are all of one leaf.
    fn lasting(&self, is_one_leaf: bool) -> Self;
    /// Whether nothing at all is kept under a limit.
    fn is_unclaimed(&self, limit: LimitKey) -> bool;
}

/// What each of some reservations leaves of a limit. It does not bind the jobs that end within its time,
/// in microseconds.
#[derive(Default)]
pub(crate) struct Spares(pub(crate) SmallVec<[(Units, Option<u64>); 2]>);

impl Spares {
    pub(super) fn suffice(&self, need: &[u64]) -> bool {
        let (charge, estimate) = (need::charge(need), Some(need[need::ESTIMATE]));
        self.0.iter().all(|(spare, window)| estimate <= *window || units::fits(charge, spare))
    }

    /// A holder may pass what binds those around it, so it is judged by itself.
    fn admit(&self, need: &[u64]) -> bool {
        need[need::FLAGS] & need::HOLDS != 0 || self.suffice(need)
    }
}

/// Bounds on the charge of a job in one branch.
pub(super) struct Allowance<'a> {
    /// The room under each of its limits, and whether that is unclaimed.
    rooms: SmallVec<[(Units, bool); 2]>,
    spares: Spares,
    above: Option<&'a Self>,
}

impl<'a> Allowance<'a> {
    /// All the room that some limits have, within what the branches `above` allow.
    pub(super) fn new(
        cache: &Cache,
        kept: &impl KeptUnderLimits,
        limits: &[LimitKey],
        above: Option<&'a Self>,
    ) -> Self {
        let room = |&limit: &_| (cache.accounts.limit(limit).room(), kept.is_unclaimed(limit));
        Self { rooms: limits.iter().map(room).collect(), spares: Spares::default(), above }
    }

    /// Narrows it to `spares`, if they keep out `need`. Returns whether they do.
    pub(super) fn exclude(&mut self, need: &[u64], spares: Spares) -> bool {
        let is_kept_out = !spares.admit(need);
        self.spares.0.extend(spares.0.into_iter().filter(|_| is_kept_out));
        is_kept_out
    }

    /// Whether a need may be within it. With `may_claim`, so is one that could wait for an unclaimed limit.
    #[inline]
    pub(super) fn admits(&self, need: &[u64], may_claim: bool) -> bool {
        let may_claim = may_claim && need[need::FLAGS] & need::RESERVABLE != 0;
        let has_room = |(room, is_unclaimed): &(Units, bool)| {
            may_claim && *is_unclaimed || units::fits(need::charge(need), room)
        };
        std::iter::successors(Some(self), |it| it.above)
            .all(|it| it.rooms.iter().all(has_room) && it.spares.admit(need))
    }
}
