//! Going on from what an earlier scheduler left in a journal.
//!
//! Only the jobs and what was promised to them are stored. All else is counted again, as after a reload.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use apportion_engine::LeaseInfo;
use apportion_engine::journal::Journal;
use foldhash::HashSet;
use serde::de::DeserializeOwned;

use super::Cycle;
use super::deadlines::Awaited;
use super::save::StoredUsage;
use crate::cache::{Pools, Shape};
use crate::config::ConfigError;
use crate::model::event::Event;
use crate::model::job::{End, Job, JobId};
use crate::model::keys::JobKey;
use crate::model::rejection::Rejection;
use crate::model::stored::{
    self, StoredClocks, StoredHolder, StoredJob, StoredNomination, StoredRun, StoredVictim,
};
use crate::preempt::Nomination;
use crate::reserve::Site;

/// All of the scheduler's values, read before anything is changed.
pub(crate) struct Stored {
    pub(crate) clocks: StoredClocks,
    /// By arrival.
    jobs: Vec<(u64, StoredJob)>,
    advances: stored::StoredAdvances,
    holders: Vec<StoredHolder>,
    nominations: Vec<StoredNomination>,
    usage: StoredUsage,
}

fn fault(key: &str, cause: impl std::fmt::Display) -> ConfigError {
    ConfigError::new(format!("cannot read the journal's {key:.80?}: {cause}"))
}

fn parse<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, ConfigError> {
    serde_json::from_slice(value).map_err(|cause| fault(key, cause))
}

fn get<T: DeserializeOwned + Default>(journal: &Journal, key: &str) -> Result<T, ConfigError> {
    journal.get(key).map_or_else(|| Ok(T::default()), |value| parse(key, value))
}

fn get_each<T: DeserializeOwned>(journal: &Journal, prefix: &str) -> Result<Vec<T>, ConfigError> {
    journal.values(prefix).map(|(key, value)| parse(key, value)).collect()
}

impl Stored {
    pub(crate) fn read(journal: &Journal) -> Result<Self, ConfigError> {
        let version: u32 = get(journal, stored::FORMAT)?;
        if version > stored::VERSION {
            return Err(fault(
                stored::FORMAT,
                format!("it is {version}, and this release reads up to {}", stored::VERSION),
            ));
        }
        let clocks: StoredClocks = get(journal, stored::CLOCKS)?;
        let job = |(key, value): (&str, _)| {
            let number = key[stored::JOBS.len()..].parse().ok().filter(|&it| it < clocks.next_job);
            Ok((
                number.ok_or_else(|| fault(key, "no job has had that number"))?,
                parse(key, value)?,
            ))
        };
        let mut jobs: Vec<(u64, StoredJob)> =
            journal.values(stored::JOBS).map(job).collect::<Result<_, _>>()?;
        jobs.sort_by_key(|(_, it)| it.arrival);

        let mut advances: stored::StoredAdvances = get(journal, stored::ADVANCE_LIST)?;
        advances.all.extend(get_each(journal, stored::ADVANCES)?);
        advances.all.sort_by_key(|it| it.id);
        advances.next = advances.next.max(clocks.next_advance);

        let mut holders: Vec<StoredHolder> = get(journal, stored::HOLDER_LIST)?;
        holders.extend(get_each(journal, stored::HOLDERS)?);
        holders.sort_by_key(|it| it.seniority);

        let (nominations, usage) = (read_nominations(journal)?, get(journal, stored::USAGE)?);
        Ok(Self { clocks, jobs, advances, holders, nominations, usage })
    }
}

fn read_nominations(journal: &Journal) -> Result<Vec<StoredNomination>, ConfigError> {
    let mut all: Vec<StoredNomination> = get(journal, stored::NOMINATION_LIST)?;
    all.extend(get_each(journal, stored::NOMINATIONS)?);
    all.sort_by_key(|it| it.seniority);
    let mut by_job: BTreeMap<_, _> = all.iter_mut().map(|it| (it.job, &mut it.victims)).collect();
    for (key, value) in journal.values(stored::VICTIMS) {
        let victim: StoredVictim = parse(key, value)?;
        let victims = by_job.get_mut(&victim.preemptor);
        victims.ok_or_else(|| fault(key, "its preemptor has no nomination"))?.push(victim);
    }
    Ok(all)
}

impl Cycle {
    /// `id` gives this scheduler's id for a number, and `revive` gives a job back what was not stored.
    pub(crate) fn resume(
        &mut self,
        Stored { clocks, jobs, advances, holders, nominations, usage }: Stored,
        id: impl Fn(u64) -> JobId,
        revive: &mut dyn FnMut(JobId, Job) -> Job,
    ) -> Result<(), ConfigError> {
        self.ranked_at = clocks.time;
        self.cache.advance(clocks.time.unwrap_or_default());
        self.cache.skip_to(clocks.ticks);
        self.cache.look();
        let now = self.cache.now();
        usage
            .queues
            .into_iter()
            .for_each(|(path, past)| self.cache.queues.remember(path, past, now));
        usage.users.into_iter().for_each(|user| self.cache.accounts.remember(user, now));

        let mut runs = Vec::new();
        for (number, stored) in jobs {
            let job = self.add_again(id(number), &stored, revive)?;
            runs.extend(job.zip(stored.run));
        }
        runs.sort_by_key(|(_, run)| run.tick);
        // A victim that has stopped must not be launched again.
        let victims =
            nominations.iter().flat_map(|it| &it.victims).filter(|it| it.answer.is_some());
        let stopped: HashSet<_> =
            victims.filter(|it| it.member.is_none()).map(|it| it.job).collect();
        for (job, run) in &runs {
            let before = self.events.len();
            self.run_again(*job, run)?;
            if self.cache.jobs.get(*job).is_some_and(|it| stopped.contains(&it.id.number)) {
                self.events.truncate(before);
            }
        }
        nominations.iter().for_each(|it| self.nominate_again(it, &id));
        self.reservations.resume_advances(&mut self.cache, advances);
        holders.iter().for_each(|it| self.reservations.resume_holder(&self.cache, id(it.job), it));
        self.rebuild();
        Ok(())
    }

    /// Adds a job as one that waits, unless it must be rejected.
    fn add_again(
        &mut self,
        id: JobId,
        stored: &StoredJob,
        revive: &mut dyn FnMut(JobId, Job) -> Job,
    ) -> Result<Option<JobKey>, ConfigError> {
        let built =
            (!stored.lacks_request).then(|| Job::from_spec(&self.cache.engine, &stored.job));
        let job = match built.map(|it| it.map(|job| revive(id, job))) {
            Some(Ok(job)) if stored.job.has_filter && job.details.filter.is_none() => {
                return Err(ConfigError::new(format!(
                    "{id} had a filter, and `revive` has not given it one"
                )));
            }
            Some(Ok(job)) => self.add(id, job, true),
            _ if stored.run.is_some() => {
                let shape = Arc::new(Shape::of_leases(&[], None));
                Some(
                    self.cache
                        .add(id, stored.job.details(), shape, true)
                        .map_err(ConfigError::new)?,
                )
            }
            built => {
                let cause = built.and_then(Result::err).map(|it| it.to_string());
                let reason = Rejection::invalid(
                    cause.as_deref().unwrap_or("the pool that it names was removed"),
                );
                self.report_rejection(id, stored.job.key.clone(), reason);
                None
            }
        };
        Ok(job.inspect(|&job| {
            self.cache.jobs.backdate(job, stored.arrival, stored.since);
            self.cache.jobs.set_attempt(job, stored.attempt);
            self.cache.jobs.set_protected(job, stored.protected);
        }))
    }

    /// Parts a job's leases into those that are live, and the events for the others.
    fn find_leases(
        &self,
        job: JobKey,
        ids: &[String],
    ) -> Result<(Vec<LeaseInfo>, Vec<Event>), ConfigError> {
        let (record, mut live, mut lost) = (&self.cache.jobs[job], Vec::new(), Vec::new());
        for id in ids {
            let member = id
                .parse()
                .map_err(|cause| fault(&format!("{}{}", stored::JOBS, record.id.number), cause))?;
            match self.cache.engine.lease(member) {
                Some(lease) => live.push(lease),
                None => lost.push(Event::MemberLost { job: record.id, key: record.key(), member }),
            }
        }
        Ok((live, lost))
    }

    /// Leases may have ended between the earlier scheduler's last look and its record.
    fn run_again(&mut self, job: JobKey, run: &StoredRun) -> Result<(), ConfigError> {
        let (mut leases, mut lost) = self.find_leases(job, &run.leases)?;
        let (members, lost_members) = self.find_leases(job, &run.members)?;
        let record = &self.cache.jobs[job];
        if leases.is_empty() {
            // The host may have resized it.
            leases.extend(record.key().and_then(|key| self.cache.engine.lease_by_key(&key)));
            lost.clear();
        }
        let (id, key, attempt, shape) =
            (record.id, record.key(), record.attempt, Arc::clone(&record.shape));
        if leases.is_empty() {
            members.iter().for_each(|lease| _ = self.cache.engine.release(lease.id()));
            let record = self.forget(job);
            self.report_end(&record, End::Lost);
            return Ok(());
        }
        self.cache.adopt(job, &leases, shape.whole_request().cloned());
        self.agenda.suspects.push((job, id));
        self.elastic.add_gang(&self.cache, job);
        for lease in &members {
            let (one, most) = shape.growth.clone().unwrap_or_else(|| (Arc::clone(&shape), 0));
            let member = self.cache.add_member(job, one);
            self.cache.adopt(member, slice::from_ref(lease), None);
            self.elastic.add_member(job, lease.id(), member, most);
            self.agenda.suspects.push((member, id));
        }
        if run.unconfirmed {
            self.deadlines.set(job, Awaited::Confirmation, None);
        }
        let recovered =
            |lease| Event::Recovered { job: id, key: key.clone(), lease: Box::new(lease), attempt };
        self.events.extend(
            leases.into_iter().chain(members).map(recovered).chain(lost).chain(lost_members),
        );
        Ok(())
    }

    /// The host is asked again about each victim that had not answered.
    fn nominate_again(&mut self, stored: &StoredNomination, id: impl Fn(u64) -> JobId) {
        let find = |StoredVictim { job, member, answer, .. }: &StoredVictim| {
            let job = self.cache.jobs.find(id(*job))?;
            let victim = member
                .as_ref()
                .map_or(Some(job), |it| self.elastic.member(job, it.parse().ok()?))?;
            self.cache.jobs[victim].is_staying().then_some((victim, *answer))
        };
        let victims: BTreeMap<_, _> = stored.victims.iter().filter_map(find).collect();
        let pools: Pools =
            stored.pools.iter().filter_map(|name| self.cache.engine.pool_id(name)).collect();
        let can_go_on = |&job: &JobKey| {
            let record = &self.cache.jobs[job];
            record.run.is_none()
                && record.shape.members == pools.len()
                && self.nominations.get(job).is_none()
        };
        if let Some(job) = self.cache.jobs.find(id(stored.job)).filter(can_go_on) {
            let nomination = Nomination::resumed(
                &self.cache,
                job,
                pools,
                &stored.assigned,
                victims.keys().copied().collect(),
                stored.needs_victims,
            );
            let silent: Vec<_> =
                victims.iter().filter(|it| it.1.is_none()).map(|it| *it.0).collect();
            self.ask_to_stop(&nomination, &silent);
            silent.into_iter().for_each(|victim| self.deadlines.set(victim, Awaited::Answer, None));
            self.agenda.doubted.extend(nomination.pools.iter().map(|it| Site::Pool(it.index())));
            let added =
                self.nominations.add(&mut self.cache, self.reservations.table_mut(), nomination);
            self.displaced.record(&self.cache, added);
        }
        for (victim, answer) in victims {
            match (self.cache.jobs.get(victim), answer) {
                (Some(_), Some(end)) => self.end(victim, end),
                (Some(record), None) if record.is_staying() && record.gang.is_none() => {
                    self.events.push(Event::Reprieved { job: record.id, key: record.key() });
                }
                _ => {}
            }
        }
    }
}
