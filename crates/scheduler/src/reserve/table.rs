//! The one table of room that is kept: for whom, where, how much, and when.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::backlog::index::need;
use crate::cache::{Cluster, Shape};
use crate::model::keys::{Arena, ClassKey, EntryKey, JobKey, LimitKey};
use crate::model::reservation::ReservationId;
use crate::model::units::{self, UNLIMITED, Units};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Site {
    Pool(usize),
    Limit(LimitKey),
}

#[derive(PartialEq, Eq)]
pub(crate) enum Owner {
    /// The first job of a class, which waits for room on the pools.
    Holder(ClassKey),
    /// The first job of a class, which waits for room under a limit.
    Waiter(ClassKey),
    Preemptor(JobKey),
    /// With the path of the queue that may use it.
    Advance(ReservationId, Option<Arc<str>>),
}

pub(crate) struct Entry {
    pub(crate) owner: Owner,
    /// A job that ends by then may use the room. `None` if no job may.
    pub(crate) from: Option<Duration>,
    pub(crate) until: Option<Duration>,
    sites: Vec<Site>,
}

/// One entry's part of one site.
pub(crate) struct Kept {
    entry: EntryKey,
    pub(crate) need: Units,
    /// What running jobs there should have given back by the time that it is needed.
    pub(crate) returning: Units,
}

/// What a site will have, and what is wanted of that.
pub(crate) struct Balance {
    pub(crate) supply: Units,
    pub(crate) demand: Units,
}

impl Balance {
    pub(crate) fn room(&self) -> Units {
        units::minus(&self.supply, &self.demand)
    }

    /// Counts what a pool holds beyond its capacity as wanted.
    pub(crate) fn owing(mut self, excess: &[u64]) -> Self {
        units::add(&mut self.demand, excess);
        self
    }
}

impl Entry {
    pub(crate) fn is_advance(&self) -> bool {
        matches!(self.owner, Owner::Advance(..))
    }

    /// Whether a job that ends then would still be running when the room is needed.
    pub(crate) fn is_overrun_by(&self, end: Option<Duration>) -> bool {
        self.from.zip(end).is_none_or(|(from, end)| end > from)
    }

    /// How long a job that starts `now` may run without overrunning it, in microseconds.
    pub(super) fn window(&self, now: Duration) -> Option<u64> {
        self.from?.checked_sub(now).map(need::micros)
    }

    fn is_in_force_at(&self, time: Option<Duration>) -> bool {
        self.from <= time && self.until.is_none_or(|until| time < Some(until))
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = usize> {
        self.sites
            .iter()
            .filter_map(|&site| if let Site::Pool(pool) = site { Some(pool) } else { None })
    }

    fn limits(&self) -> impl Iterator<Item = LimitKey> {
        self.sites
            .iter()
            .filter_map(|&site| if let Site::Limit(limit) = site { Some(limit) } else { None })
    }
}

#[derive(Default)]
pub(crate) struct Table {
    entries: Arena<EntryKey, Entry>,
    by_site: HashMap<Site, SmallVec<[Kept; 1]>>,
    /// Whether room has been given up since this was last asked, and under which limits.
    is_loosened: bool,
    freed_limits: Vec<LimitKey>,
}

impl Table {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_site.is_empty()
    }

    pub(crate) fn entry(&self, key: EntryKey) -> &Entry {
        &self.entries[key]
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    /// In no order.
    pub(crate) fn sites(&self) -> impl ExactSizeIterator<Item = Site> {
        self.by_site.keys().copied()
    }

    pub(crate) fn at(&self, site: Site) -> impl Iterator<Item = (&Entry, &Kept)> + Clone {
        let all = if self.is_empty() { None } else { self.by_site.get(&site) };
        all.map_or(&[][..], |all| all).iter().map(|kept| (&self.entries[kept.entry], kept))
    }

    pub(crate) fn is_kept(&self, site: Site) -> bool {
        self.at(site).next().is_some()
    }

    /// Two holders never share a pool.
    pub(super) fn holder_on(&self, pool: usize) -> Option<ClassKey> {
        self.at(Site::Pool(pool)).find_map(|(entry, _)| match entry.owner {
            Owner::Holder(class) => Some(class),
            _ => None,
        })
    }

    pub(crate) fn preemptors_on(&self, pool: usize) -> impl Iterator<Item = JobKey> {
        self.at(Site::Pool(pool)).filter_map(|(entry, _)| match entry.owner {
            Owner::Preemptor(job) => Some(job),
            _ => None,
        })
    }

    /// The first preemptor for which a pool lacks room, even once the victims there have gone.
    pub(crate) fn first_short(&self, site: Site, free: &[u64], excess: &[u64]) -> Option<JobKey> {
        let is_preemptor = |entry: &Entry| matches!(entry.owner, Owner::Preemptor(_));
        let mut room = self.balance(site, units::copy(free), is_preemptor).supply;
        units::sub(&mut room, excess);
        self.at(site).find_map(|(entry, kept)| {
            let Owner::Preemptor(job) = entry.owner else { return None };
            // Where it keeps all of a resource, it is the very devices or ids that count.
            let need: Units =
                kept.need.iter().map(|&it| if it == UNLIMITED { 0 } else { it }).collect();
            let is_short = !units::fits(&need, &room);
            units::sub(&mut room, &need);
            is_short.then_some(job)
        })
    }

    pub(super) fn waiter_for(&self, limit: LimitKey) -> Option<ClassKey> {
        self.at(Site::Limit(limit)).find_map(|(entry, _)| match entry.owner {
            Owner::Waiter(class) => Some(class),
            _ => None,
        })
    }

    pub(crate) fn insert(
        &mut self,
        owner: Owner,
        from: Option<Duration>,
        until: Option<Duration>,
    ) -> EntryKey {
        self.entries.insert(Entry { owner, from, until, sites: Vec::new() })
    }

    /// An entry's part of a site, which begins as nothing.
    pub(crate) fn keep(&mut self, entry: EntryKey, site: Site) -> &mut Kept {
        let all = self.by_site.entry(site).or_default();
        let at = all.iter().position(|kept| kept.entry == entry).unwrap_or_else(|| {
            self.entries[entry].sites.push(site);
            all.push(Kept { entry, need: Units::new(), returning: Units::new() });
            all.len() - 1
        });
        &mut all[at]
    }

    /// Has an entry keep all of a pool's devices and ids of the kinds that a `shape` takes; or if it takes
    /// none, all of its resources. Returns whether that is more than it kept.
    pub(crate) fn keep_from(&mut self, entry: EntryKey, pool: usize, shape: &Shape) -> bool {
        let need = &mut self.keep(entry, Site::Pool(pool)).need;
        need.resize(need.len().max(shape.total.len()), 0);
        let before = need.clone();
        match &shape.itemized[..] {
            [] => need.fill(UNLIMITED),
            lanes => lanes.iter().for_each(|&lane| need[lane] = UNLIMITED),
        }
        *need != before
    }

    /// Its pools count as changed, since jobs may have been refused for its sake.
    pub(crate) fn remove(&mut self, entry: EntryKey, cluster: &mut Cluster) {
        self.is_loosened = true;
        for site in self.entries.remove(entry).sites {
            let all = self.by_site.get_mut(&site).expect("the entry has a part there");
            all.retain(|kept| kept.entry != entry);
            if all.is_empty() {
                self.by_site.remove(&site);
            }
            match site {
                Site::Pool(pool) => cluster.mark_changed(pool),
                Site::Limit(limit) => self.freed_limits.push(limit),
            }
        }
    }

    /// Has an entry that keeps only limits begin no sooner than `from`, which may be unknown.
    pub(super) fn defer(&mut self, entry: EntryKey, from: Option<Duration>) {
        let entry = &mut self.entries[entry];
        let old = entry.from;
        entry.from = old.zip(from).map(|(old, new)| old.max(new));
        if entry.from > old {
            self.is_loosened = true;
            self.freed_limits.extend(entry.limits());
        }
    }

    /// Has the jobs that were refused on a pool tried again.
    pub(super) fn loosen(&mut self, pool: usize, cluster: &mut Cluster) {
        self.is_loosened = true;
        cluster.mark_changed(pool);
    }

    pub(crate) fn take_loosened(&mut self) -> bool {
        std::mem::take(&mut self.is_loosened)
    }

    pub(super) fn pop_freed_limit(&mut self) -> Option<LimitKey> {
        self.freed_limits.pop()
    }

    /// What may be taken now of what is `free` on a site, leaving enough for each entry that `binds`.
    pub(crate) fn spare(&self, site: Site, free: &[u64], binds: impl Fn(&Entry) -> bool) -> Units {
        let mut spare = self.tally(site, units::copy(free), binds, true).room();
        units::combine(&mut spare, free, u64::min);
        spare
    }

    /// A site's balance once its victims have gone. No other running job is counted on to end.
    pub(crate) fn balance(
        &self,
        site: Site,
        free: Units,
        binds: impl Fn(&Entry) -> bool,
    ) -> Balance {
        self.tally(site, free, binds, false)
    }

    /// The demand is at its peak when some entry begins, so only those instants are looked at.
    pub(super) fn tally(
        &self,
        site: Site,
        mut supply: Units,
        binds: impl Fn(&Entry) -> bool,
        counts_on_ends: bool,
    ) -> Balance {
        let binding: SmallVec<[_; 4]> = self.at(site).filter(|(entry, _)| binds(entry)).collect();
        let (mut demand, mut has_preemptors) = (units::zeros(supply.len()), false);
        for &(entry, kept) in &binding {
            let has_victims = matches!(entry.owner, Owner::Preemptor(_));
            if has_victims {
                units::add(&mut supply, &kept.returning);
                // Preemptors all begin at once, and there may be many.
                if std::mem::replace(&mut has_preemptors, true) {
                    continue;
                }
            }
            let mut peak = units::zeros(supply.len());
            let concurrent = binding.iter().filter(|(other, _)| other.is_in_force_at(entry.from));
            concurrent.for_each(|(_, other)| units::add(&mut peak, &other.need));
            if counts_on_ends && !has_victims {
                units::sub(&mut peak, &kept.returning);
            }
            units::combine(&mut demand, &peak, u64::max);
        }
        Balance { supply, demand }
    }
}
