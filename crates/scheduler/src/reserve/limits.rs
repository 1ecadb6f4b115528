//! What the table leaves of the limits, for searches of the backlog.

use super::table::{Entry, Owner, Site};
use super::{Passing, Reservations};
use crate::backlog::{Backlog, KeptUnderLimits, Spares};
use crate::cache::Cache;
use crate::model::keys::{JobKey, LimitKey};

struct Limits<'a> {
    reservations: &'a Reservations,
    passing: Passing,
    holders: Counted,
}

/// Which holders of pools count.
#[derive(Clone, Copy)]
enum Counted {
    All,
    /// Within a leaf only a priority passes a firm one, and that does not change.
    FirmInLeaf,
    None,
}

impl Reservations {
    pub(crate) fn under_limits(&self, passing: Passing) -> impl KeptUnderLimits {
        Limits { reservations: self, passing, holders: Counted::All }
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
        let leaf = |job: JobKey| cache.jobs[job].home.leaf;
        let is_counted = |holder| match self.holders {
            Counted::All => true,
            Counted::FirmInLeaf => {
                self.reservations.is_firm(holder)
                    && backlog.first_of(holder).map(leaf) == Some(leaf(job))
            }
            Counted::None => false,
        };
        for &limit in limits {
            let site = Site::Limit(limit);
            let counts = |entry: &Entry| {
                !matches!(entry.owner, Owner::Holder(it) if !is_counted(it))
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

    fn lasting(&self, is_one_leaf: bool) -> Self {
        Self { holders: if is_one_leaf { Counted::FirmInLeaf } else { Counted::None }, ..*self }
    }

    fn is_unclaimed(&self, limit: LimitKey) -> bool {
        !self.reservations.table.is_kept(Site::Limit(limit))
    }
}
