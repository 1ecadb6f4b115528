//! The rules on who may be a victim of whom.
//!
//! [`Rights::may_stop`] has the last word. The quick tests before it must let a new right through, or it is
//! never used: `Queue::may_preempt`, [`Rights::bound`], [`Rights::has_any`], and those in `VictimSearch::nominate`.

use apportion_calc::Ratio;
use foldhash::HashMap;

use super::Displaced;
use super::candidates::{Candidate, Level};
use crate::cache::{Cache, Record};
use crate::config::{Preemption, Reclaim};
use crate::model::keys::{JobKey, QueueKey};
use crate::model::units::{self, Units};

/// Shares closer than this are equal.
const TOLERANCE: f64 = 1e-12;

/// What is to leave each queue, beyond what earlier victims take with them.
pub(super) type Leaving = HashMap<QueueKey, Units>;

/// How a job stands to the guarantee of one resource that it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Unguaranteed,
    Within,
    Over,
}

/// A job's claim against the siblings of one queue above it.
struct Claim {
    queue: QueueKey,
    /// Its priority there, and the part of that which is the queues' own.
    priority: i64,
    offset: i64,
    /// Whether it rests on a guarantee or a share, and not only on priority.
    is_owed: bool,
    /// By the outermost guarantee of each resource.
    standings: Vec<Standing>,
    /// If it might take a fair share: the queue's share with the job, and the fair one, over weight.
    shares: Option<(f64, f64)>,
}

/// For each parent, the total weight of its children that have work, and their highest share over weight.
#[derive(Default)]
pub(super) struct Siblings(HashMap<QueueKey, (f64, f64)>);

impl Siblings {
    pub(super) fn new(cache: &Cache) -> Self {
        let mut all = HashMap::<_, (f64, f64)>::default();
        for (_, queue) in cache.queues.iter().filter(|(_, it)| it.waiting + it.running > 0) {
            if let Some((weight, highest)) =
                queue.parent.map(|parent| all.entry(parent).or_default())
            {
                *weight += queue.spec.weight.to_f64();
                *highest = highest.max(weighted(cache, &queue.used, queue.spec.weight));
            }
        }
        Self(all)
    }
}

fn weighted(cache: &Cache, used: &[u64], weight: Ratio) -> f64 {
    if weight.is_zero() {
        f64::INFINITY
    } else {
        cache.queues.measure().fraction(used) / weight.to_f64()
    }
}

/// What one waiting job is entitled to.
pub(super) struct Rights<'a> {
    cache: &'a Cache,
    /// `None` if it may override the bar.
    displaced: Option<&'a Displaced>,
    job: &'a Record,
    reclaim: Reclaim,
    /// Whether it may stop jobs of lower priority in its own leaf, and in others.
    by_priority: bool,
    across: bool,
    claims: Vec<Claim>,
}

impl<'a> Rights<'a> {
    /// With preemption off, its only right is to the members that elastic gangs have grown by.
    pub(super) fn new(
        cache: &'a Cache,
        displaced: &'a Displaced,
        job: JobKey,
        siblings: &Siblings,
        is_on: bool,
    ) -> Self {
        let is_spent = displaced.has_overridden(job);
        let (job, queues) = (&cache.jobs[job], &cache.queues);
        let (leaf, total, mut claims) = (job.home.leaf, &job.shape.total, Vec::new());
        let (reclaim, mut standings) =
            (queues[leaf].reclaim(), vec![Standing::Unguaranteed; total.len()]);
        let may_have_lower = |queue: QueueKey| {
            !queues[queue].preempts_by_priority()
                || queues[queue]
                    .priorities
                    .keys()
                    .next()
                    .is_some_and(|&it| it < job.details.priority)
        };
        let by_priority = is_on && queues[leaf].preempts_by_priority() && may_have_lower(leaf);
        let across = queues[leaf].preempts_across() && may_have_lower(QueueKey::ROOT);
        for key in queues
            .lineage(leaf)
            .take_while(|&it| is_on && queues[it].spec.preemption != Some(Preemption::Fence))
        {
            let (queue, mut with_job) = (&queues[key], queues[key].used.clone());
            let Some(parent) = queue.parent else { break };
            [&queue.promised, total].into_iter().for_each(|more| units::add(&mut with_job, more));
            for lane in (0..total.len()).filter(|&lane| total[lane].min(queue.guaranteed[lane]) > 0)
            {
                standings[lane] = if with_job[lane] <= queue.guaranteed[lane] {
                    Standing::Within
                } else {
                    Standing::Over
                };
            }
            let shares = siblings.0.get(&parent).filter(|_| reclaim == Reclaim::Share).and_then(
                |&(weight, highest)| {
                    let ours = weighted(cache, &with_job, queue.spec.weight);
                    (ours < highest)
                        .then(|| (ours, queues.measure().fraction(&queues[parent].used) / weight))
                },
            );
            let is_guaranteed = standings.contains(&Standing::Within)
                && (reclaim != Reclaim::Guarantee || !standings.contains(&Standing::Over));
            let is_owed = is_guaranteed || shares.is_some();
            if is_owed || across {
                let [priority, offset] =
                    [job.details.priority, 0].map(|it| queues.priority(leaf, key, it));
                claims.push(Claim {
                    queue: key,
                    priority,
                    offset,
                    is_owed,
                    standings: standings.clone(),
                    shares,
                });
            }
        }
        let rights = Self { cache, displaced: None, job, reclaim, by_priority, across, claims };
        Self { displaced: (is_spent || !rights.is_guaranteed()).then_some(displaced), ..rights }
    }

    /// An upper bound on the total of any job of `leaf` that has a right.
    pub(super) fn bound(cache: &Cache, leaf: QueueKey) -> Units {
        let queues = &cache.queues;
        if queues[leaf].reclaim() != Reclaim::Guarantee || queues[leaf].preempts_by_priority() {
            return Units::new();
        }
        let mut most = units::zeros(queues[leaf].used.len());
        for queue in
            queues.lineage(leaf).map(|it| &queues[it]).filter(|it| !units::is_zero(&it.guaranteed))
        {
            let mut unmet = units::minus(&queue.guaranteed, &queue.used);
            units::combine(&mut unmet, &queue.guaranteed, |unmet, least| {
                if least == 0 { u64::MAX } else { unmet }
            });
            units::combine(&mut most, &unmet, u64::max);
        }
        most
    }

    pub(super) fn has_any(&self) -> bool {
        self.by_priority || !self.claims.is_empty()
    }

    /// Whether it has a claim that rests on a guarantee or a share.
    pub(super) fn is_owed(&self) -> bool {
        self.claims.iter().any(|it| it.is_owed)
    }

    /// How far below the root its outermost claim to a share is, if it has one.
    pub(super) fn share_depth(&self) -> Option<usize> {
        let claim = self.claims.iter().rfind(|it| it.shares.is_some())?;
        Some(self.cache.queues.lineage(claim.queue).count())
    }

    /// Whether the whole job is within some guarantee.
    pub(super) fn is_guaranteed(&self) -> bool {
        self.claims.iter().any(|it| {
            it.standings.contains(&Standing::Within) && !it.standings.contains(&Standing::Over)
        })
    }

    /// Whether it claims a fair share, and would still have less than the queue of an `other` job. It then
    /// need stop nobody for the sake of that job's reservation.
    pub(super) fn is_below(&self, other: JobKey) -> bool {
        let (queues, leaf) = (&self.cache.queues, self.cache.jobs[other].home.leaf);
        self.claims.iter().any(|claim| {
            let Some((share, _)) = claim.shares else { return false };
            queues.fork(self.job.home.leaf, leaf).is_some_and(|(ours, theirs)| {
                let queue = &queues[theirs];
                let staying = units::minus(&queue.used, &queue.leaving);
                ours == claim.queue
                    && !queue.is_under_guarantee(&staying)
                    && queues.priority(leaf, theirs, 0) <= claim.offset
                    && share + TOLERANCE < weighted(self.cache, &staying, queue.spec.weight)
            })
        })
    }

    /// Whether `candidate` may be stopped to make up for what is `lacking`.
    pub(super) fn may_stop(
        &self,
        candidate: &Candidate,
        lacking: &[u64],
        leaving: &Leaving,
    ) -> bool {
        let Level::Job { has_opted_out, priority } = candidate.harm.level else { return true };
        let victim = &self.cache.jobs[candidate.job];
        let is_lower = !has_opted_out && victim.details.priority < self.job.details.priority;
        let Some((ours, theirs)) = candidate.fork else { return self.by_priority && is_lower };
        let Some(claim) = self.claims.iter().find(|claim| claim.queue == ours) else {
            return false;
        };
        let loss = Loss { cache: self.cache, victim, top: theirs, lacking, leaving, claim };
        let is_spare =
            || priority <= claim.priority && loss.spares(|_, after, least| after >= least, true);
        if self.across && is_lower && is_spare() {
            return true;
        } else if !claim.is_owed
            || self
                .displaced
                .is_some_and(|it| it.bars(self.cache, self.job.home.leaf, candidate.job))
        {
            return false;
        } else if self.reclaim == Reclaim::Guarantee {
            return !has_opted_out && is_spare();
        }
        let is_over =
            |(standing, &lacks): (&Standing, &u64)| *standing == Standing::Over && lacks > 0;
        let is_guaranteed = claim.standings.contains(&Standing::Within)
            && !claim.standings.iter().zip(lacking).any(is_over);
        (is_guaranteed || loss.is_fair())
            && loss.spares(|before, _, least| before > least, false)
            && !(has_opted_out && loss.may_opt_out())
    }
}

/// What stopping one victim would do to its queues, from its leaf to `top`.
struct Loss<'a> {
    cache: &'a Cache,
    victim: &'a Record,
    top: QueueKey,
    lacking: &'a [u64],
    leaving: &'a Leaving,
    claim: &'a Claim,
}

impl Loss<'_> {
    /// The resources that the victim would be stopped for.
    fn contested(&self) -> impl Iterator<Item = usize> + Clone {
        let lanes = self.lacking.iter().zip(&self.victim.shape.total).enumerate();
        lanes.filter(|(_, (lacks, holds))| **lacks > 0 && **holds > 0).map(|(lane, _)| lane)
    }

    /// What a queue uses before and after.
    fn usage(&self, key: QueueKey) -> [Units; 2] {
        let queue = &self.cache.queues[key];
        let mut before = units::minus(&queue.used, &queue.leaving);
        units::sub(&mut before, self.leaving.get(&key).map_or(&[], |it| it));
        let after = units::minus(&before, &self.victim.shape.total);
        [before, after]
    }

    /// Whether each queue can spare it. `test` is given the use before and after, and the guarantee, of a
    /// contested resource; and must hold of `every` one that is guaranteed, or else of any.
    fn spares(&self, test: impl Fn(u64, u64, u64) -> bool, every: bool) -> bool {
        self.cache.queues.up_to(self.victim.home.leaf, self.top).all(|key| {
            let queue = &self.cache.queues[key];
            if units::is_zero(&queue.guaranteed) {
                return true;
            }
            let [before, after] = self.usage(key);
            let mut guaranteed =
                self.contested().filter(|&lane| queue.guaranteed[lane] > 0).peekable();
            let passes = |lane: usize| test(before[lane], after[lane], queue.guaranteed[lane]);
            match guaranteed.peek() {
                Some(_) if every => guaranteed.all(passes),
                Some(_) => guaranteed.any(passes),
                // Its guarantee is of other things, and yields only to a guarantee of this one.
                None => {
                    !queue.is_under_guarantee(&after)
                        || self
                            .contested()
                            .any(|lane| self.claim.standings.get(lane) == Some(&Standing::Within))
                }
            }
        })
    }

    /// Whether the work that has opted out is within the guarantee nearest to the victim.
    fn may_opt_out(&self) -> bool {
        let mut queues = self
            .cache
            .queues
            .up_to(self.victim.home.leaf, self.top)
            .map(|it| &self.cache.queues[it]);
        queues.find(|queue| self.contested().any(|lane| queue.guaranteed[lane] > 0)).is_some_and(
            |queue| {
                self.contested().all(|lane| {
                    queue.guaranteed[lane] == 0 || queue.opted_out[lane] <= queue.guaranteed[lane]
                })
            },
        )
    }

    /// Whether the preemptor's queue stays below the victim's, or within the fair share that the
    /// victim's is over. Either way the higher of the two falls, so this comes to rest.
    fn is_fair(&self) -> bool {
        let (queues, Some((ours, fair))) = (&self.cache.queues, self.claim.shares) else {
            return false;
        };
        let [before, after] = self
            .usage(self.top)
            .map(|used| weighted(self.cache, &used, queues[self.top].spec.weight));
        queues.priority(self.victim.home.leaf, self.top, 0) <= self.claim.offset
            && (ours <= after + TOLERANCE || ours <= fair + TOLERANCE && before > fair + TOLERANCE)
    }
}
