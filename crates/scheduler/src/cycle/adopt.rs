//! Recording what the host says is running, whether or not there is room for it.

use std::collections::BTreeMap;

use apportion_engine::{Ask, LeaseId, LeaseInfo, PoolId, Request};

use super::Cycle;
use crate::model::event::Event;
use crate::model::job::{End, Job, JobId};
use crate::model::keys::JobKey;
use crate::model::rejection::Rejection;
use crate::model::units;

/// What is to go under one lease.
struct Portion<'a> {
    request: Request,
    pools: &'a [PoolId],
}

impl Cycle {
    pub(super) fn adopt(&mut self, id: JobId, job: Job, pools: &[PoolId]) {
        let request = job.request.clone();
        let Some(job) = self.add(id, job, true) else { return };
        self.cache.jobs.set_attempt(job, 1);
        let mut leases = Vec::new();
        let adopted = self.portions(job, &request, pools).and_then(|portions| {
            portions.iter().try_for_each(|it| self.replace(job, None, it).map(|it| leases.push(it)))
        });
        match adopted {
            Ok(()) => self.run_under(job, &leases, Some(request)),
            Err(reason) => {
                // An error means that its pool has just been removed, which ends it as well.
                leases.into_iter().for_each(|lease| _ = self.cache.engine.release(lease));
                self.reject(job, reason);
            }
        }
    }

    pub(super) fn resize(&mut self, job: JobKey, request: Request, pools: &[PoolId]) {
        if self.cache.jobs[job].run.is_none() {
            return;
        }
        self.take_in_resources();
        let vetted = self.vet(&request, &mut self.cache.jobs[job].details.clone());
        let fault =
            match vetted.map_err(Rejection::invalid).and(self.portions(job, &request, pools)) {
                Ok(portions) => {
                    let (leases, fault) = self.exchange(job, &portions);
                    let old = self.cache.jobs[job].shape.whole_request().cloned();
                    self.run_under(job, &leases, if fault.is_none() { Some(request) } else { old });
                    fault
                }
                Err(fault) => Some(fault),
            };
        let Some((reason, record)) = fault.zip(self.cache.jobs.get(job)) else { return };
        self.events.push(Event::ResizeRefused { job: record.id, key: record.key(), reason });
    }

    fn portions<'a>(
        &self,
        job: JobKey,
        request: &Request,
        pools: &'a [PoolId],
    ) -> Result<Vec<Portion<'a>>, Rejection> {
        if pools.len() != request.members() {
            return Err(Rejection::invalid("there must be as many pools as members"));
        } else if pools.len() == 1 || !self.cache.jobs[job].details.is_separate {
            return Ok(vec![Portion { request: request.clone(), pools }]);
        }
        let (mut portions, mut pools) = (Vec::new(), pools.chunks(1));
        for (at, count) in request.asks().iter().map(Ask::count).enumerate() {
            let counts: Vec<_> =
                (0..request.asks().len()).map(|it| usize::from(it == at)).collect();
            let member = self.cache.engine.request().part_of(request, &counts).build();
            let member = member.map_err(Rejection::invalid)?;
            let each = pools.by_ref().take(count);
            portions.extend(each.map(|pools| Portion { request: member.clone(), pools }));
        }
        Ok(portions)
    }

    /// Turns a job's leases into one for each portion, and returns those with the last refusal.
    fn exchange(
        &mut self,
        job: JobKey,
        portions: &[Portion<'_>],
    ) -> (Vec<LeaseId>, Option<Rejection>) {
        let (record, mut old) = (&self.cache.jobs[job], BTreeMap::<_, Vec<LeaseInfo>>::new());
        // A gang's one lease is replaced wherever it is.
        let is_separate = record.details.is_separate;
        let place = |pool: PoolId| is_separate.then_some(pool);
        for lease in record.leases().iter().filter_map(|&it| self.cache.engine.lease(it)) {
            old.entry(place(lease.pool())).or_default().push(lease);
        }
        let mut take = |portion: &Portion<'_>, is_wanted: &dyn Fn(&LeaseInfo) -> bool| {
            let there = old.get_mut(&place(portion.pools[0]))?;
            Some(there.remove(there.iter().position(is_wanted)?).id())
        };
        let kept: Vec<_> =
            portions.iter().map(|it| take(it, &|lease| it.is_held_by(lease))).collect();
        let (mut leases, mut fault) = (Vec::new(), None);
        for (portion, kept) in portions.iter().zip(kept) {
            leases.extend(kept.or_else(|| {
                let old = take(portion, &|_| true);
                self.replace(job, old, portion).map_err(|it| fault = Some(it)).ok().or(old)
            }));
        }
        old.values().flatten().for_each(|lease| _ = self.cache.engine.release(lease.id()));
        (leases, fault)
    }

    /// Begins a lease for a portion, in place of any `old` one.
    fn replace(
        &mut self,
        job: JobKey,
        old: Option<LeaseId>,
        Portion { request, pools }: &Portion<'_>,
    ) -> Result<LeaseId, Rejection> {
        let engine = &self.cache.engine;
        let stays = |&old: &LeaseId| engine.lease(old).is_some_and(|it| **pools == [it.pool()]);
        let grant = match old.filter(stays).and_then(|old| engine.resize(old, request).ok()) {
            Some(grant) => grant,
            None => {
                let claim = self.cache.claim_for(job, request).evicting(old.as_slice());
                claim.on_each(pools).adopt().map_err(Rejection::invalid)?
            }
        };
        self.cache.cluster.count_evictions(old.iter().len());
        grant
            .is_new()
            .then(|| grant.id())
            .ok_or_else(|| Rejection::invalid("another lease has its key"))
    }

    /// Has a job run under these leases, in place of any that it had. `request` is for a requeue.
    pub(super) fn run_under(&mut self, job: JobKey, leases: &[LeaseId], request: Option<Request>) {
        let live: Vec<_> = leases.iter().filter_map(|&it| self.cache.engine.lease(it)).collect();
        if live.is_empty() && self.cache.jobs[job].run.is_none() {
            let record = self.forget(job);
            return self.report_end(&record, End::Lost);
        }
        self.note_freed(job);
        if !live.is_empty() {
            let (cache, table) = (&mut self.cache, self.reservations.table_mut());
            self.nominations.recount(cache, table, job, |cache| cache.adopt(job, &live, request));
            self.backlog.touch(&self.cache, self.cache.jobs[job].home);
            // It may hold what a preemptor counts on.
            if !self.nominations.is_empty() {
                self.doubt(job);
            }
        }
        // They may all have ended, or be on a pool that is being removed.
        self.agenda.suspects.push((job, self.cache.jobs[job].id));
    }
}

impl Portion<'_> {
    /// Whether a lease holds just this. A request that may name its ids or devices never counts.
    fn is_held_by(&self, lease: &LeaseInfo) -> bool {
        let ([ask], [pool], [placement]) = (self.request.asks(), self.pools, lease.placements())
        else {
            return false;
        };
        let [asked, held] = [ask.units(), lease.units(0)].map(|it| &it[..units::span(it)]);
        *pool == placement.pool() && asked == held && !ask.is_particular()
    }
}
