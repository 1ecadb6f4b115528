//! Preemptors whose victims have been asked to stop.
//!
//! A victim's lease outlives the victim. When the last one has stopped, one commit of the engine ends
//! their leases and grants the preemptor's, so that nobody else can take the room in between.

use std::collections::{BTreeMap, BTreeSet};

use apportion_engine::{PoolId, Request};
use foldhash::HashMap;

use super::assignment::{Assignments, Moves, Nominees};
use super::rivals::Rivals;
use crate::cache::{Cache, Pools};
use crate::model::job::End;
use crate::model::keys::{EntryKey, JobKey, Key};
#[cfg(feature = "journal")]
use crate::model::stored::{self, StoredNomination, StoredVictim, Writer};
use crate::model::units;
use crate::model::unrecorded::Unrecorded;
use crate::reserve::{Owner, Site, Table};

pub(crate) struct Nomination {
    pub(crate) preemptor: JobKey,
    /// The pool of each member.
    pub(crate) pools: Pools,
    pub(super) assignments: Assignments,
    pub(crate) victims: Vec<JobKey>,
    /// Whether its limits have room for it only once its victims have gone.
    pub(crate) needs_victims: bool,
}

struct Pending {
    nomination: Nomination,
    entry: EntryKey,
    /// How many victims have yet to stop.
    stopping: usize,
}

#[derive(Default)]
pub(crate) struct Nominations {
    /// In the order that they were made.
    all: BTreeMap<u64, Pending>,
    /// Those whose victims have all stopped.
    ready: BTreeSet<u64>,
    by_preemptor: HashMap<JobKey, u64>,
    /// With the host's answer, once it has given one.
    by_victim: HashMap<JobKey, (u64, Option<End>)>,
    made: u64,
    /// By the key of a preemptor or a victim.
    unrecorded: Unrecorded,
}

impl Nominations {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, preemptor: JobKey) -> Option<&Nomination> {
        let number = if self.is_empty() { None } else { self.by_preemptor.get(&preemptor) };
        Some(&self.all[number?].nomination)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Nomination> {
        self.all.values().map(|it| &it.nomination)
    }

    /// The nominees among some `preemptors` that have members or victims on a pool.
    pub(super) fn on<'a>(
        &'a self,
        cache: &'a Cache,
        pool: PoolId,
        preemptors: impl Iterator<Item = JobKey>,
    ) -> Nominees<'a> {
        let mut preemptors = preemptors.peekable();
        let leaving = preemptors.peek().map(|_| cache.leases_on(&[pool], |it| !it.is_staying()));
        let all = preemptors.filter_map(|job| Some((job, self.get(job)?.assignments.get(&pool)?)));
        Nominees { cache, pool, all: all.collect(), leaving: leaving.unwrap_or_default() }
    }

    /// The preemptors whose victims have all stopped.
    pub(crate) fn ready(&self) -> Vec<JobKey> {
        self.ready.iter().map(|number| self.all[number].nomination.preemptor).collect()
    }

    /// The other preemptors.
    pub(crate) fn unready(&self) -> impl Iterator<Item = JobKey> {
        self.all.values().filter(|it| it.stopping > 0).map(|it| it.nomination.preemptor)
    }

    pub(crate) fn answer_of(&self, victim: JobKey) -> Option<End> {
        self.by_victim.get(&victim)?.1
    }

    /// The preemptor that waits for a victim to stop.
    pub(crate) fn waiting_for(&self, victim: JobKey) -> Option<JobKey> {
        let (number, _) = self.by_victim.get(&victim).filter(|(_, answer)| answer.is_none())?;
        Some(self.all[number].nomination.preemptor)
    }

    /// Has `change` alter what a job holds. If it is a victim, its preemptor then counts on that.
    pub(crate) fn recount(
        &self,
        cache: &mut Cache,
        table: &mut Table,
        job: JobKey,
        change: impl FnOnce(&mut Cache),
    ) {
        let entry = self.by_victim.get(&job).map(|(number, _)| self.all[number].entry);
        entry.inspect(|&entry| count_victim(cache, table, entry, job, false));
        change(cache);
        entry.inspect(|&entry| count_victim(cache, table, entry, job, true));
    }

    pub(crate) fn add(
        &mut self,
        cache: &mut Cache,
        table: &mut Table,
        nomination: Nomination,
    ) -> &Nomination {
        self.made += 1;
        nomination.victims.iter().chain([&nomination.preemptor]).for_each(|&job| self.touch(job));
        self.by_preemptor.insert(nomination.preemptor, self.made);
        self.by_victim.extend(nomination.victims.iter().map(|&victim| (victim, (self.made, None))));
        let (entry, stopping) = (nomination.enter(cache, table), nomination.victims.len());
        self.ready.extend((stopping == 0).then_some(self.made));
        &self.all.entry(self.made).or_insert(Pending { nomination, entry, stopping }).nomination
    }

    /// Moves the preemptors whose devices or ids a job has just been granted on `pools`. If one has nowhere
    /// to go, it keeps all of those resources there from now on, and this returns true.
    pub(crate) fn check_grant(
        &mut self,
        cache: &Cache,
        table: &mut Table,
        job: JobKey,
        pools: &[PoolId],
    ) -> bool {
        if self.is_empty() {
            return false;
        }
        let moves = Rivals { cache, nominations: self, table, job }.make_way(pools, Vec::new());
        let mut is_spoilt = false;
        for (other, pool) in &moves.stuck {
            let entry = self.all[&self.by_preemptor[other]].entry;
            is_spoilt |= table.keep_from(entry, pool.index(), &cache.jobs[job].shape);
        }
        self.reassign(moves);
        is_spoilt
    }

    pub(crate) fn reassign(&mut self, moves: Moves) {
        for (job, pool, assignment) in moves.assignments {
            let pending = self.all.get_mut(&self.by_preemptor[&job]).expect("it has a number");
            pending.nomination.assignments.insert(pool, assignment);
            self.touch(job);
        }
    }

    /// A preemptor that would lack room on a site even once all victims had gone.
    pub(crate) fn misfit(&mut self, cache: &Cache, table: &Table, site: Site) -> Option<JobKey> {
        let (pool, excess) = match site {
            Site::Pool(pool) => (cache.cluster.at(pool), cache.cluster.excess(pool)),
            Site::Limit(limit) => {
                let cap = cache.accounts.limit(limit);
                let excess = units::minus(&units::minus(&cap.used, &cap.leaving), &cap.max);
                let adds_to_it = |&job: &JobKey| {
                    let charge = cache.accounts.charge_of(&cache.jobs[job]);
                    cache.limits_of(job).contains(&limit)
                        && charge.iter().zip(&excess).any(|(&ours, &over)| ours.min(over) > 0)
                };
                let all = self.iter().rev().take_while(|_| !units::is_zero(&excess));
                return all.map(|it| it.preemptor).find(adds_to_it);
            }
        };
        table.first_short(site, pool.free(), &excess).or_else(|| {
            let (id, mut moves) = (pool.id()?, Moves::default());
            self.on(cache, id, table.preemptors_on(id.index())).rearrange(None, &mut moves);
            let stuck = moves.stuck.pop();
            self.reassign(moves);
            stuck.map(|(job, _)| job)
        })
    }

    /// Enters them all in a new table, after a recount.
    pub(crate) fn enter_all(&mut self, cache: &mut Cache, table: &mut Table) {
        self.all.values_mut().for_each(|it| it.entry = it.nomination.enter(cache, table));
    }

    /// Notes that a victim has stopped. Until its room changes hands, the host may still end it for good.
    pub(crate) fn answer(&mut self, victim: JobKey, end: End) {
        let Some((number, answer)) = self.by_victim.get_mut(&victim) else { return };
        self.unrecorded.touch(victim.index() as u64);
        match answer {
            None => {
                let pending = self.all.get_mut(number).expect("a victim has a nomination");
                pending.stopping -= 1;
                self.ready.extend((pending.stopping == 0).then_some(*number));
                *answer = Some(end);
            }
            Some(End::Requeued) => *answer = Some(end),
            Some(_) => {}
        }
    }

    /// Lets go of a victim whose lease has ended, and returns the host's answer.
    pub(crate) fn lose(
        &mut self,
        cache: &mut Cache,
        table: &mut Table,
        victim: JobKey,
    ) -> Option<End> {
        let answer = self.answer_of(victim);
        self.answer(victim, End::Lost);
        let (number, _) = self.by_victim.remove(&victim)?;
        let Pending { nomination, entry, .. } = self.all.get_mut(&number)?;
        nomination.victims.retain(|&it| it != victim);
        count_victim(cache, table, *entry, victim, false);
        answer
    }

    /// Ends a nomination, and returns its victims with the host's answers.
    pub(crate) fn remove(
        &mut self,
        cache: &mut Cache,
        table: &mut Table,
        preemptor: JobKey,
    ) -> Vec<(JobKey, Option<End>)> {
        let Some(number) = self.by_preemptor.remove(&preemptor) else { return Vec::new() };
        let Pending { nomination, entry, .. } = self.all.remove(&number).expect("it has a number");
        self.ready.remove(&number);
        nomination.victims.iter().chain([&preemptor]).for_each(|&job| self.touch(job));
        table.remove(entry, &mut cache.cluster);
        cache.withdraw_promise(preemptor);
        let release = |victim| {
            cache.set_victim(victim, false);
            (victim, self.by_victim.remove(&victim).and_then(|(_, answer)| answer))
        };
        nomination.victims.into_iter().map(release).collect()
    }

    fn touch(&mut self, job: JobKey) {
        self.unrecorded.touch(job.index() as u64);
    }
}

#[cfg(feature = "journal")]
impl Nominations {
    pub(crate) fn save(&mut self, cache: &Cache, writer: &mut Writer<'_>) {
        let (marked, key) = (self.unrecorded.take(), |number| JobKey::new(number as usize));
        let preemptors = self.by_preemptor.keys().map(|job| job.index() as u64);
        writer.put_each(stored::NOMINATIONS, marked.as_deref(), preemptors, |job| {
            let &seniority = self.by_preemptor.get(&key(job))?;
            let nomination = &self.all[&seniority].nomination;
            let pools = nomination.pools.iter().filter_map(|&it| cache.engine.pool_name(it));
            let assigned = nomination.as_assigned(cache).and_then(|it| cache.terms_of(&it));
            Some(StoredNomination {
                job: cache.jobs[key(job)].id.number,
                seniority,
                pools: pools.collect(),
                assigned: assigned.unwrap_or_default(),
                needs_victims: nomination.needs_victims,
                victims: Vec::new(),
            })
        });
        let victims = self.by_victim.keys().map(|job| job.index() as u64);
        writer.put_each(stored::VICTIMS, marked.as_deref(), victims, |job| {
            let (number, answer) = self.by_victim.get(&key(job))?;
            let record = &cache.jobs[key(job)];
            Some(StoredVictim {
                job: record.id.number,
                member: record.gang.and(record.leases().first()).map(ToString::to_string),
                preemptor: cache.jobs[self.all[number].nomination.preemptor].id.number,
                answer: *answer,
            })
        });
    }
}

impl Nomination {
    /// One that an earlier scheduler made. If it cannot have the devices and ids that it was `assigned`, others
    /// are chosen in the search for a [misfit](Nominations::misfit).
    #[cfg(feature = "journal")]
    pub(crate) fn resumed(
        cache: &Cache,
        preemptor: JobKey,
        pools: Pools,
        assigned: &[apportion_engine::Term],
        victims: Vec<JobKey>,
        needs_victims: bool,
    ) -> Self {
        let (engine, shape) = (&cache.engine, &cache.jobs[preemptor].shape);
        let assign = || {
            // The request leaves no choice, so a dry run on emptied pools only turns it into placements.
            let leases = cache.leases_on(&pools, |_| true);
            let request = engine.request().terms(assigned).build().ok();
            let shown = request.and_then(|it| engine.claim(&it).evicting(&leases).dry_run().ok());
            let shown =
                shown.filter(|all| all.iter().map(|it| it.pool()).eq(pools.iter().copied()));
            super::assignment::Assignment::all(engine, shape, &pools, shown.unwrap_or_default())
        };
        let assignments = if shape.is_simple { Assignments::new() } else { assign() };
        Self { preemptor, pools, assignments, victims, needs_victims }
    }

    /// A request for the very devices and ids that it has been assigned.
    pub(crate) fn as_assigned(&self, cache: &Cache) -> Option<Request> {
        let mut by_pool: BTreeMap<_, _> =
            self.assignments.iter().map(|(pool, it)| (pool, it.placements.iter())).collect();
        let placements = self.pools.iter().map(|pool| by_pool.get_mut(pool)?.next().cloned());
        let request = cache.jobs[self.preemptor].shape.request.as_ref()?;
        cache
            .engine
            .request()
            .placed_as(request, &placements.collect::<Option<Vec<_>>>()?)
            .build()
            .ok()
    }

    fn enter(&self, cache: &mut Cache, table: &mut Table) -> EntryKey {
        let entry = table.insert(Owner::Preemptor(self.preemptor), None, None);
        for (pool, amounts) in cache.jobs[self.preemptor].shape.on(&self.pools) {
            units::accumulate(&mut table.keep(entry, Site::Pool(pool.index())).need, amounts);
        }
        self.victims.iter().for_each(|&victim| count_victim(cache, table, entry, victim, true));
        cache.promise(self.preemptor);
        entry
    }
}

/// Counts what a job holds as leaving, and as returning to a nomination's entry; or no longer.
fn count_victim(
    cache: &mut Cache,
    table: &mut Table,
    entry: EntryKey,
    job: JobKey,
    is_victim: bool,
) {
    for (pool, held) in cache.footprints(job) {
        let returning = &mut table.keep(entry, Site::Pool(pool)).returning;
        if is_victim { units::accumulate(returning, &held) } else { units::sub(returning, &held) }
    }
    cache.set_victim(job, is_victim);
}
