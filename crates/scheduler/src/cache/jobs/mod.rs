//! The jobs, by id, by key, by pool and by expected end.

mod endings;
mod record;
mod shape;
mod shapes;

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::PoolId;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use self::endings::Endings;
pub(crate) use self::endings::{Ending, Schedule};
pub(crate) use self::record::{DeviceUse, Granted, Home, Leases, Pools, Record, Run, pools_of};
pub(crate) use self::shape::{Part, Shape};
pub(super) use self::shapes::Shapes;
use crate::model::job::JobId;
use crate::model::keys::{Arena, JobKey};
use crate::model::unrecorded::Unrecorded;

#[derive(Default)]
pub(crate) struct Jobs {
    records: Arena<JobKey, Record>,
    by_id: HashMap<u64, JobKey>,
    keys: HashSet<Arc<str>>,
    /// The jobs started on each pool, with their ticks. Those that have ended are dropped now and then.
    by_pool: Vec<SmallVec<[(JobKey, u64); 4]>>,
    endings: Endings,
    /// The most that there have been since memory was last given back.
    peak: usize,
    unrecorded: Unrecorded,
}

impl Index<JobKey> for Jobs {
    type Output = Record;

    #[inline]
    fn index(&self, job: JobKey) -> &Record {
        &self.records[job]
    }
}

fn is_same_run(records: &Arena<JobKey, Record>, (job, tick): (JobKey, u64)) -> bool {
    records.get(job).and_then(|it| it.run.as_ref()).is_some_and(|run| run.tick == tick)
}

impl Jobs {
    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn get(&self, job: JobKey) -> Option<&Record> {
        self.records.get(job)
    }

    pub(crate) fn find(&self, id: JobId) -> Option<JobKey> {
        self.by_id.get(&id.number).copied().filter(|&job| self[job].id.scheduler == id.scheduler)
    }

    pub(crate) fn has_key(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (JobKey, &Record)> {
        self.records.iter()
    }

    /// Those that run on a pool, oldest first.
    pub(crate) fn on(&self, pool: usize) -> impl Iterator<Item = JobKey> {
        let started = self.by_pool.get(pool).into_iter().flatten();
        started.filter(|&&it| is_same_run(&self.records, it)).map(|&(job, _)| job)
    }

    /// The endings of all running jobs, if they are in order.
    pub(crate) fn schedule(&self) -> Option<&Schedule> {
        self.endings.sorted()
    }

    pub(crate) fn sort_endings(&mut self) {
        self.endings.sort();
    }

    /// Growing once spares a burst of submissions from moving every record several times.
    pub(crate) fn reserve(&mut self, more: usize) {
        self.records.reserve(more);
        self.by_id.reserve(more);
    }

    /// Gives back memory if most jobs have left, and says whether it did.
    pub(super) fn shrink(&mut self) -> bool {
        let is_sparse = self.peak > 4096 + 8 * self.len();
        if is_sparse {
            self.peak = self.len();
            self.records.shrink();
            self.by_id.shrink_to_fit();
            self.keys.shrink_to_fit();
            self.reorder_endings();
        }
        is_sparse
    }

    /// The numbers of the jobs that have come, gone or changed since the last call, if that is known.
    #[cfg(feature = "journal")]
    pub(crate) fn take_unrecorded(&mut self) -> Option<Vec<u64>> {
        self.unrecorded.take()
    }

    /// Has a job stored again in the next record.
    #[inline]
    pub(crate) fn touch(&mut self, job: JobKey) {
        self.unrecorded.touch(self.records[job].id.number);
    }

    fn edit(&mut self, job: JobKey) -> &mut Record {
        self.touch(job);
        &mut self.records[job]
    }

    pub(super) fn insert(&mut self, record: Record) -> JobKey {
        let job = self.records.insert(record);
        let record = &self.records[job];
        if record.gang.is_none() {
            self.unrecorded.add(record.id.number);
            self.by_id.insert(record.id.number, job);
            self.keys.extend(record.key());
        }
        self.touch(job);
        self.peak = self.peak.max(self.len());
        job
    }

    pub(super) fn remove(&mut self, job: JobKey) -> Record {
        self.touch(job);
        let record = self.records.remove(job);
        if record.gang.is_none() {
            self.unrecorded.remove(record.id.number);
            self.by_id.remove(&record.id.number);
            record.details.key.iter().for_each(|key| _ = self.keys.remove(key));
        }
        record
    }

    #[inline]
    pub(super) fn start(&mut self, job: JobKey, run: Run, since: Duration) {
        let entry = (job, run.tick);
        (self.edit(job).run, self.records[job].since) = (Some(run), since);
        for (pool, _) in self.records[job].holdings() {
            if pool.index() >= self.by_pool.len() {
                self.by_pool.resize_with(pool.index() + 1, SmallVec::new);
            }
            let started = &mut self.by_pool[pool.index()];
            if started.len() == started.capacity() {
                started.retain(|&mut it| is_same_run(&self.records, it));
                started.reserve(started.len());
            }
            if started.last() != Some(&entry) {
                started.push(entry);
            }
        }
        self.endings.insert(Ending::of(job, &self.records[job]));
    }

    pub(super) fn stop(&mut self, job: JobKey, now: Duration) {
        self.endings.remove(&Ending::of(job, &self.records[job]));
        (self.edit(job).run, self.records[job].since) = (None, now);
    }

    pub(crate) fn set_victim(&mut self, job: JobKey, is_victim: bool) {
        self.records[job].run.iter_mut().for_each(|run| run.is_victim = is_victim);
    }

    pub(crate) fn set_protected(&mut self, job: JobKey, is_protected: bool) {
        self.edit(job).is_protected = is_protected;
    }

    #[inline]
    pub(crate) fn set_attempt(&mut self, job: JobKey, attempt: u32) {
        self.edit(job).attempt = attempt;
    }

    /// It counts once the job is given its shape again.
    pub(crate) fn set_avoided(&mut self, job: JobKey, pools: BTreeSet<PoolId>) {
        if self[job].details.avoided != pools {
            Arc::make_mut(&mut self.records[job].details).avoided = pools;
        }
    }

    /// Gives a job that is not yet in line the place of one that it replaces.
    pub(crate) fn backdate(&mut self, job: JobKey, arrival: u64, since: Duration) {
        (self.records[job].arrival, self.records[job].since) = (arrival, since);
    }

    pub(super) fn set_home(&mut self, job: JobKey, home: Home) {
        self.records[job].home = home;
    }

    pub(super) fn set_shape(&mut self, job: JobKey, shape: Arc<Shape>) {
        self.records[job].shape = shape;
    }

    /// Has every job begin at `now`.
    pub(super) fn restart_clocks(&mut self, now: Duration) {
        self.records.iter_mut().for_each(|(_, record)| record.since = now);
        self.unrecorded = Unrecorded::default();
        self.reorder_endings();
    }

    fn reorder_endings(&mut self) {
        self.endings = Endings::default();
        let running = self.records.iter().filter(|(_, record)| record.run.is_some());
        running.for_each(|(job, record)| self.endings.insert(Ending::of(job, record)));
    }
}
