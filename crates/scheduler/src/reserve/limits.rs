//! What the table leaves of the limits, for searches of the backlog.

use super::table::{Entry, Owner, Site};
use super::{Passing, Reservations};
use crate::backlog::{Backlog, KeptUnderLimits, Spares};
use crate::cache::Cache;
use crate::model::keys::{JobKey, LimitKey};

struct Limits<'a> {
    reservations: &'a Reservations,
    passing: Passing,
    is_for_waiters_only: bool,
}

impl Reservations {
    pub(crate) fn under_limits(&self, passing: Passing) -> impl KeptUnderLimits {
        Limits { reservations: self, passing, is_for_waiters_only: false }
    }
}

impl KeptUnderLimits for Limits<'_> {
    fn left_to(
        &self,
        cache: &Cache,
        backlog: &Backlog,
        job: JobKey,
        limits: &[LimitKey],
    ) -> Spares {
        let (table, mut spares) = (&self.reservations.table, Spares::default());
        let access = self.reservations.access(cache, backlog, job, self.passing);
        for &limit in limits {
            let site = Site::Limit(limit);
            let counts = |entry: &Entry| {
                (!self.is_for_waiters_only || matches!(entry.owner, Owner::Waiter(_)))
                    && access.respects(entry, site)
            };
            for (entry, _) in table.at(site).filter(|it| counts(it.0)) {
                // A job that overruns one entry overruns the earlier ones too.
                let binds = |other: &Entry| other.from <= entry.from && counts(other);
                let spare = table.spare(site, &cache.accounts.limit(limit).room(), binds);
                spares.0.push((spare, entry.window(cache.now())));
            }
        }
        spares
    }

    fn waiters_only(&self) -> Self {
        Self { is_for_waiters_only: true, ..*self }
    }

    fn is_unclaimed(&self, limit: LimitKey) -> bool {
        !self.reservations.table.is_kept(Site::Limit(limit))
    }
}
