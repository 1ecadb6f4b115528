//! The running jobs that one leaf's jobs might stop, by pool.

use std::cmp::Reverse;
use std::time::Duration;

use apportion_calc::dominant_share;
use foldhash::HashMap;

use crate::cache::{Cache, Record};
use crate::model::keys::{JobKey, QueueKey};
use crate::model::units::{self, Units};
use crate::reserve::Site;

/// The whole cluster, as the size of a harm.
const WHOLE: u64 = 1 << 40;

/// What sort of work is stopped, from the least harm to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    Nothing,
    /// A member that an elastic gang has grown by.
    Spare,
    Job {
        has_opted_out: bool,
        priority: i64,
    },
}

/// The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    pub(super) level: Level,
    pub(super) members: u64,
    pub(super) size: u64,
    /// The tick of the oldest start, since the newest work has the least to lose.
    pub(super) oldest: Reverse<u64>,
}

impl Harm {
    pub(super) const NONE: Self =
        Self { level: Level::Nothing, members: 0, size: 0, oldest: Reverse(u64::MAX) };

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            level: self.level.max(other.level),
            members: self.members + other.members,
            size: self.size.saturating_add(other.size),
            oldest: self.oldest.max(other.oldest),
        }
    }
}

pub(super) struct Candidate {
    pub(super) job: JobKey,
    /// The siblings that the leaf and this job are under; `None` if it is in the leaf.
    pub(super) fork: Option<(QueueKey, QueueKey)>,
    pub(super) harm: Harm,
    /// What stopping it frees on each site, in order. Under a limit, the apps come after the resources.
    pub(super) frees: Vec<(Site, Units)>,
}

impl Candidate {
    pub(super) fn frees(&self, site: Site) -> &[u64] {
        self.frees.binary_search_by_key(&site, |it| it.0).map_or(&[], |at| &self.frees[at].1)
    }
}

/// Pools are read only as they are asked for.
pub(super) struct Candidates {
    leaf: QueueKey,
    pub(super) all: Vec<Candidate>,
    by_job: HashMap<JobKey, Option<usize>>,
    by_site: HashMap<Site, Vec<usize>>,
    forks: HashMap<QueueKey, Option<(QueueKey, QueueKey)>>,
    /// When the first job that is too young to be a victim will be old enough.
    pub(super) matures: Option<Duration>,
}

impl Candidates {
    pub(super) fn new(leaf: QueueKey) -> Self {
        let (all, by_job, by_site, forks, matures) = Default::default();
        Self { leaf, all, by_job, by_site, forks, matures }
    }

    /// On a pool they are in order of harm. Those under a limit are complete once every pool is read.
    pub(super) fn at(&self, site: Site) -> &[usize] {
        self.by_site.get(&site).map_or(&[], |it| it)
    }

    pub(super) fn of(&self, job: JobKey) -> Option<&Candidate> {
        Some(&self.all[(*self.by_job.get(&job)?)?])
    }

    /// Leaves out the jobs that `is_eligible` rules out for every job of the leaf.
    pub(super) fn read(
        &mut self,
        cache: &Cache,
        pool: usize,
        is_eligible: &impl Fn(JobKey) -> bool,
    ) {
        if self.by_site.contains_key(&Site::Pool(pool)) {
            return;
        }
        let mut here = Vec::new();
        for job in cache.jobs.on(pool) {
            let known = self.by_job.get(&job).copied();
            let at = known.unwrap_or_else(|| {
                let record = &cache.jobs[job];
                let at = (is_eligible(job)
                    && (record.gang.is_some() || self.is_old_enough(cache, record)))
                .then(|| self.add(cache, job));
                *self.by_job.entry(job).or_insert(at)
            });
            here.extend(at);
        }
        here.sort_by_key(|&at| self.all[at].harm);
        self.by_site.insert(Site::Pool(pool), here);
    }

    fn is_old_enough(&mut self, cache: &Cache, job: &Record) -> bool {
        let from = job
            .since
            .saturating_add(cache.queues[job.home.leaf].spec.min_runtime.unwrap_or_default());
        self.matures = self.matures.into_iter().chain((from > cache.now()).then_some(from)).min();
        from <= cache.now()
    }

    fn add(&mut self, cache: &Cache, job: JobKey) -> usize {
        let (record, lanes) = (&cache.jobs[job], cache.cluster.capacity().len());
        let leaf = record.home.leaf;
        let fork = *self.forks.entry(leaf).or_insert_with(|| cache.queues.fork(self.leaf, leaf));
        let priority =
            cache.queues.priority(leaf, fork.map_or(leaf, |it| it.1), record.details.priority);
        let level = match record.gang {
            Some(_) => Level::Spare,
            None => Level::Job { has_opted_out: record.details.unpreemptible, priority },
        };
        let mut charge = units::zeros(lanes);
        units::add(&mut charge, &record.shape.total);
        let size = dominant_share(&charge, cache.cluster.capacity())
            .ok()
            .and_then(|it| it.mul_floor(WHOLE));
        let oldest = Reverse(record.run.as_ref().map_or(0, |run| run.tick));
        let harm = Harm {
            level,
            members: record.shape.members as u64,
            size: size.unwrap_or(WHOLE),
            oldest,
        };

        // Another queue's jobs are not stopped for the sake of a limit on a user, a group or apps.
        let ends_app = record.gang.is_none()
            && record.home.app.is_none_or(|it| cache.accounts.app(it).active == 1);
        charge.push((ends_app && fork.is_none()).into());
        let limits = cache
            .limits_of(job)
            .iter()
            .filter(|&&it| fork.is_none() || cache.accounts.limit(it).is_a_queues());
        let mut frees: Vec<_> = limits.map(|&limit| (Site::Limit(limit), charge.clone())).collect();
        frees
            .iter()
            .for_each(|(site, _)| self.by_site.entry(*site).or_default().push(self.all.len()));
        frees
            .extend(cache.footprints(job).into_iter().map(|(pool, held)| (Site::Pool(pool), held)));
        frees.sort_by_key(|it| it.0);
        self.all.push(Candidate { job, fork, harm, frees });
        self.all.len() - 1
    }
}
