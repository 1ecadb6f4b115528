//! Reservations that the host makes ahead of time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::PoolId;

use super::access::is_under;
use super::forecast::{Belief, Forecaster, Prospect};
use super::table::{Entry, Owner, Site, Table};
use crate::cache::{Cache, Record, Shape};
use crate::config::path;
use crate::model::keys::EntryKey;
use crate::model::reservation::{Extent, Reservation, ReservationError, ReservationId};
#[cfg(feature = "journal")]
use crate::model::stored::{self, StoredAdvance, StoredAdvances, Writer};
use crate::model::units::{self, UNLIMITED, Units};
use crate::model::unrecorded::Unrecorded;

struct Advance {
    time: Range<Duration>,
    queue: Option<Arc<str>>,
    /// `None` if it is for whole pools.
    shape: Option<Arc<Shape>>,
    /// By pool. It has no amounts where it is for the whole.
    needs: BTreeMap<usize, (PoolId, Option<Units>)>,
    /// Where an amount was placed.
    prospect: Option<Prospect>,
    entry: EntryKey,
}

#[derive(Default)]
pub(super) struct Advances {
    all: BTreeMap<ReservationId, Advance>,
    /// The beginnings and ends that are still to come.
    moments: BTreeSet<(Duration, ReservationId)>,
    /// Every pool may have one for maintenance, so those for queues are listed apart.
    for_queues: BTreeSet<ReservationId>,
    made: u64,
    unrecorded: Unrecorded,
}

impl Advances {
    pub(super) fn next_moment(&self) -> Option<Duration> {
        self.moments.first().map(|&(time, _)| time)
    }

    /// The queues that have reservations, and whether each has begun.
    pub(super) fn queues(&self, now: Duration) -> impl Iterator<Item = (&str, bool)> {
        let all = self.for_queues.iter().map(|id| &self.all[id]);
        all.filter_map(move |it| Some((it.queue.as_deref()?, it.time.start <= now)))
    }

    pub(super) fn add(
        &mut self,
        cache: &mut Cache,
        table: &mut Table,
        reservation: Reservation,
    ) -> Result<ReservationId, ReservationError> {
        let advance = Advance::new(cache, table, reservation).map_err(ReservationError)?;
        let id = ReservationId(self.made);
        self.made += 1;
        self.insert(cache, table, id, advance);
        Ok(id)
    }

    fn insert(
        &mut self,
        cache: &Cache,
        table: &mut Table,
        id: ReservationId,
        mut advance: Advance,
    ) {
        self.moments.extend([(advance.time.start, id), (advance.time.end, id)]);
        advance.enter(cache, table, id);
        self.for_queues.extend(advance.queue.as_ref().map(|_| id));
        self.all.insert(id, advance);
        self.unrecorded.add(id.0);
    }

    pub(super) fn remove(
        &mut self,
        cache: &mut Cache,
        table: &mut Table,
        id: ReservationId,
    ) -> bool {
        let Some(Advance { time, entry, .. }) = self.all.remove(&id) else { return false };
        self.unrecorded.remove(id.0);
        self.for_queues.remove(&id);
        self.moments.remove(&(time.start, id));
        self.moments.remove(&(time.end, id));
        table.remove(entry, &mut cache.cluster);
        true
    }

    /// Begins and ends those whose time has come. Returns whether there were any.
    pub(super) fn advance(&mut self, cache: &mut Cache, table: &mut Table) -> bool {
        let mut any = false;
        while let Some(&(time, id)) = self.moments.first().filter(|it| it.0 <= cache.now()) {
            self.moments.pop_first();
            any = true;
            let advance = &self.all[&id];
            if time == advance.time.end {
                self.remove(cache, table, id);
                continue;
            }
            for &pool in advance.needs.keys() {
                advance.count(cache, table, pool);
                cache.cluster.mark_changed(pool);
            }
        }
        any
    }

    fn on(&self, table: &Table, pool: usize) -> Vec<&Advance> {
        let entries = table.at(Site::Pool(pool)).take_while(|_| !self.all.is_empty());
        let advance = |(entry, _): (&Entry, _)| match &entry.owner {
            Owner::Advance(id, _) => Some(&self.all[id]),
            _ => None,
        };
        entries.filter_map(advance).collect()
    }

    /// Counts the jobs on a pool again.
    pub(super) fn recount(&self, cache: &Cache, table: &mut Table, pool: usize) {
        self.on(table, pool).iter().for_each(|it| it.count(cache, table, pool));
    }

    /// As `recount`, for a pool that has changed. Those that kept all its devices or ids keep amounts again.
    pub(super) fn reopen(&self, cache: &mut Cache, table: &mut Table, pool: usize) {
        for advance in self.on(table, pool) {
            let before = std::mem::take(&mut table.keep(advance.entry, Site::Pool(pool)).need);
            advance.count(cache, table, pool);
            if advance.shape.is_some() && before.contains(&UNLIMITED) {
                table.loosen(pool, &mut cache.cluster);
            }
        }
    }

    /// The entries on a pool whose devices or ids have just been granted to something of the `other` shape.
    pub(super) fn spoilt(
        &self,
        cache: &Cache,
        table: &Table,
        pool: usize,
        other: &Shape,
    ) -> Vec<EntryKey> {
        let is_spoilt = |it: &&Advance| {
            it.shape.as_ref().zip(it.prospect.as_ref()).is_some_and(|(shape, prospect)| {
                !prospect.still_holds(cache, shape, other, |job| it.is_for(cache, job))
            })
        };
        self.on(table, pool).into_iter().filter(is_spoilt).map(|it| it.entry).collect()
    }

    /// Drops the pools that have gone, and moves an amount that was on one if it can.
    pub(super) fn repair(&mut self, cache: &mut Cache, table: &mut Table) {
        for (&id, advance) in &mut self.all {
            let count = advance.needs.len();
            advance.needs.retain(|_, (pool, _)| cache.cluster.pool(*pool).is_some());
            if advance.needs.len() < count {
                table.remove(advance.entry, &mut cache.cluster);
                self.unrecorded.touch(id.0);
                advance.prospect = None;
                advance.place(cache, table, None);
                advance.enter(cache, table, id);
            }
        }
    }

    pub(super) fn enter_all(&mut self, cache: &Cache, table: &mut Table) {
        self.all.iter_mut().for_each(|(&id, advance)| advance.enter(cache, table, id));
    }
}

#[cfg(feature = "journal")]
impl Advances {
    pub(super) fn next_id(&self) -> u64 {
        self.made
    }

    pub(super) fn save(&mut self, cache: &Cache, writer: &mut Writer<'_>) {
        let all = self.all.keys().map(|id| id.0);
        writer.put_each(stored::ADVANCES, self.unrecorded.take().as_deref(), all, |id| {
            let Advance { time, queue, shape, needs, .. } = self.all.get(&ReservationId(id))?;
            let request =
                shape.as_ref().and_then(|it| cache.engine.terms_of(it.whole_request()?).ok());
            // An amount that has lost the one pool that it names keeps nothing.
            let pools = needs.keys().copied().filter(|_| shape.is_some() == request.is_some());
            let (pools, queue) = (cache.pool_names(pools), queue.clone());
            Some(StoredAdvance { id, from: time.start, until: time.end, queue, request, pools })
        });
    }

    pub(super) fn resume(&mut self, cache: &mut Cache, table: &mut Table, stored: StoredAdvances) {
        self.made = stored.next;
        for StoredAdvance { id, from, until, queue, request, pools } in stored.all {
            let (pools, needs, entry) =
                (cache.pools_named(&pools), BTreeMap::new(), EntryKey::default());
            let mut advance =
                Advance { time: from..until, queue, shape: None, needs, prospect: None, entry };
            match request.map(|terms| cache.engine.request().terms(&terms).build()) {
                None => advance.needs.extend(
                    pools.iter().filter_map(|&it| Some((it, (cache.cluster.at(it).id()?, None)))),
                ),
                Some(request) => {
                    advance.shape = request.ok().map(|it| cache.shape(it, None));
                    _ = advance.place(cache, table, Some(&pools))
                        || advance.place(cache, table, None);
                }
            }
            self.insert(cache, table, ReservationId(id), advance);
        }
    }
}

impl Advance {
    fn new(
        cache: &mut Cache,
        table: &Table,
        Reservation { room, time, queue }: Reservation,
    ) -> Result<Self, String> {
        let queue: Option<Arc<str>> = queue.map(|queue| path::normalize(&queue).into());
        if time.is_empty() || time.end <= cache.now() {
            return Err(format!(
                "the time from {:?} to {:?} is empty or past",
                time.start, time.end
            ));
        }
        if let Some(path) = queue.as_deref().filter(|it| cache.queues.status(it).is_none()) {
            path::check(path)?;
            if !cache.queues.may_create(&cache.engine, path) {
                return Err(format!("there is no queue {path:?}"));
            }
        }
        let mut advance = Self {
            time,
            queue,
            shape: None,
            needs: BTreeMap::new(),
            prospect: None,
            entry: EntryKey::default(),
        };
        match room {
            Extent::Pools(pools) if pools.is_empty() => return Err("it names no pool".to_owned()),
            Extent::Pools(pools) => {
                pools.into_iter().try_for_each(|pool| advance.add_pool(cache, table, pool))?
            }
            Extent::Amount(request) if !cache.engine.owns(&request) => {
                return Err("its request is another engine's".to_owned());
            }
            Extent::Amount(request) => {
                let shape = advance.shape.insert(cache.shape(request, None));
                shape.could_fit(&cache.engine, &mut cache.cluster).map_err(|it| it.to_string())?;
                if !advance.place(cache, table, None) {
                    return Err("other reservations, cordons or other users' leases leave no room"
                        .to_owned());
                }
            }
        }
        Ok(advance)
    }

    fn add_pool(&mut self, cache: &Cache, table: &Table, pool: PoolId) -> Result<(), String> {
        cache
            .cluster
            .pool(pool)
            .ok_or_else(|| format!("{pool} was removed, or belongs to another engine"))?;
        // Maintenance takes precedence, but two queues cannot both have a pool.
        let mut others = table.at(Site::Pool(pool.index())).filter(|_| self.queue.is_some());
        if let Some((Entry { owner: Owner::Advance(other, _), .. }, _)) =
            others.find(|it| self.meets(it.0))
        {
            return Err(format!("{pool} is in {other} for some of that time"));
        }
        self.needs.insert(pool.index(), (pool, None));
        Ok(())
    }

    /// Whether `entry` is another advance reservation, for some of the same time.
    fn meets(&self, entry: &Entry) -> bool {
        entry.is_advance()
            && entry.from < Some(self.time.end)
            && entry.until > Some(self.time.start)
    }

    /// Finds an amount its pools, out of `only` some or out of all.
    fn place(&mut self, cache: &Cache, table: &Table, only: Option<&[usize]>) -> bool {
        let Some(shape) = &self.shape else { return false };
        let balance = |pool| {
            let free = units::copy(cache.cluster.at(pool).free());
            let balance = table.balance(Site::Pool(pool), free, |it| self.meets(it));
            Some(balance.owing(&cache.cluster.excess(pool)))
        };
        let forecaster = Forecaster { cache, shape, balance: &balance };
        let in_time = forecaster.run(Belief::Until(self.time.start), only);
        let Some(prospect) = in_time.or_else(|| forecaster.run(Belief::Doubting, only)) else {
            return false;
        };
        let needs = prospect.needs.iter().cloned();
        self.needs = needs
            .filter_map(|(pool, need, _)| Some((pool, (cache.cluster.at(pool).id()?, Some(need)))))
            .collect();
        self.prospect = Some(Prospect { due: Some(self.time.start), ..prospect });
        true
    }

    fn is_for(&self, cache: &Cache, job: &Record) -> bool {
        self.queue.as_ref().is_some_and(|it| is_under(&cache.queues[job.home.leaf].path, it))
    }

    fn enter(&mut self, cache: &Cache, table: &mut Table, id: ReservationId) {
        let owner = Owner::Advance(id, self.queue.clone());
        self.entry = table.insert(owner, Some(self.time.start), Some(self.time.end));
        self.needs.keys().for_each(|&pool| self.count(cache, table, pool));
    }

    /// Its queue's jobs use up an amount, and those that end in time give theirs back.
    fn count(&self, cache: &Cache, table: &mut Table, pool: usize) {
        let (kept, (id, amount)) = (table.keep(self.entry, Site::Pool(pool)), &self.needs[&pool]);
        let Some(amount) = amount else {
            kept.need = Units::from_elem(UNLIMITED, cache.cluster.capacity().len());
            return;
        };
        let before = std::mem::replace(&mut kept.need, amount.clone());
        kept.returning = units::zeros(cache.cluster.capacity().len());
        for job in cache.jobs.on(pool).map(|job| &cache.jobs[job]) {
            let is_in_time =
                job.end().is_some_and(|end| cache.now() < end && end <= self.time.start);
            let is_its_own = self.is_for(cache, job);
            for (_, amounts) in job.holdings().filter(|(it, _)| it == id) {
                if is_in_time {
                    units::add(&mut kept.returning, amounts);
                } else if is_its_own {
                    units::sub(&mut kept.need, amounts);
                }
            }
        }
        units::combine(
            &mut kept.need,
            &before,
            |need, old| if old == UNLIMITED { old } else { need },
        );
    }
}
