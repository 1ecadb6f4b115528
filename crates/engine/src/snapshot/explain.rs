//! Working out why a request fits or does not, from a look at every pool.

use std::collections::HashMap;
use std::sync::Arc;

use super::explanation::{Explanation, Survey};
use super::fit::members_held;
use super::view::Snapshot;
use crate::cluster::ask::Ask;
use crate::cluster::label::Label;
use crate::cluster::pool::PoolView;
use crate::model::id::{PoolId, QueueId};
use crate::model::obstacle::{Obstacle, ObstacleKind};
use crate::model::refusal::{Refusal, RefusalKind, Shortfall, Subject};
use crate::model::schema::Resource;
use crate::request::{Request, Spec};

/// The state in which to judge the pools and queues.
#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Now,
    /// With every lease ended, and no pool cordoned.
    Idle,
}

impl Snapshot {
    /// Why `request` fits or does not. This looks at every pool.
    pub fn explain(&self, request: &Request) -> Explanation {
        Question::new(self, request).answer()
    }

    /// [`Explanation::could_ever_fit`] alone, which stops at the first pools that could hold it.
    pub fn could_ever_fit(&self, request: &Request) -> bool {
        let question = Question::new(self, request);
        question.fault().is_none()
            && question.over_quota(When::Idle).is_none()
            && question.unplaceable(When::Idle).is_none()
            && question.short_in_total(When::Idle).is_none()
    }

    pub(crate) fn explain_with(
        &self,
        request: &Spec,
        queue: Option<QueueId>,
        pool: Option<PoolId>,
        only: Option<&(dyn Fn(PoolId) -> bool + Sync)>,
    ) -> Explanation {
        Question { snapshot: self, request, queue, pool, only }.answer()
    }
}

struct Question<'a> {
    snapshot: &'a Snapshot,
    request: &'a Spec,
    queue: Option<QueueId>,
    pool: Option<PoolId>,
    only: Option<&'a (dyn Fn(PoolId) -> bool + Sync)>,
}

impl<'a> Question<'a> {
    fn new(snapshot: &'a Snapshot, request: &'a Request) -> Self {
        Self { snapshot, request: &request.0, queue: request.queue(), pool: None, only: None }
    }

    fn answer(&self) -> Explanation {
        if let Some(refusal) = self.fault() {
            return Explanation {
                refusal: Some(refusal),
                could_ever_fit: false,
                survey: Survey::default(),
            };
        }
        let never = self.lack_of_room(When::Idle).or_else(|| self.over_quota(When::Idle));
        let could_ever_fit = never.is_none();
        let refusal =
            never.or_else(|| self.over_quota(When::Now)).or_else(|| self.lack_of_room(When::Now));
        let ask = self.unplaceable(When::Now).unwrap_or(&self.request.asks[0]);
        Explanation { refusal, could_ever_fit, survey: self.survey(ask, When::Now) }
    }

    fn fault(&self) -> Option<Refusal> {
        if self.request.incarnation != self.snapshot.0.frame.incarnation {
            return Some(Refusal::foreign_request());
        }
        if self
            .queue
            .is_some_and(|id| self.snapshot.queue(id).is_none_or(|queue| queue.is_draining()))
        {
            return Some(Refusal::unknown_queue());
        }
        let mut named =
            self.request.asks.iter().filter_map(|ask| ask.selector.pool).chain(self.pool);
        named.find(|&pool| self.snapshot.pool(pool).is_none()).map(Refusal::unknown_pool)
    }

    /// Each resource that is asked for, with the units that all the members ask.
    fn totals(&self) -> impl Iterator<Item = (Resource, u64)> {
        let Spec { schema, total, .. } = self.request;
        schema.resources().zip(total.iter().copied()).filter(|&(_, units)| units > 0)
    }

    fn pools(&self, when: When) -> impl Iterator<Item = PoolView<'_>> {
        self.snapshot.pools().map(move |pool| if when == When::Idle { pool.idle() } else { pool })
    }

    fn shortfall(&self, resource: Resource, asked: u64, available: u64) -> Shortfall {
        Shortfall { resource, name: self.request.schema.shared_name(resource), asked, available }
    }

    fn over_quota(&self, when: When) -> Option<Refusal> {
        let cut = &self.snapshot.0;
        cut.tree.lineage(cut.tree.get(self.queue?)?).find_map(|queue| {
            let shortfall = self.totals().find_map(|(resource, asked)| {
                let (max, usage) = (queue.max(resource.index())?, &cut.usage[queue.id.index()]);
                let used = if when == When::Now { usage.units[resource.index()] } else { 0 };
                let available = max.saturating_sub(used);
                (asked > available).then(|| self.shortfall(resource, asked, available))
            })?;
            Some(Refusal::new(
                RefusalKind::OverQuota,
                Subject::Queue(queue.id, Arc::clone(&queue.path)),
                Some(shortfall),
            ))
        })
    }

    fn lack_of_room(&self, when: When) -> Option<Refusal> {
        let (unplaceable, in_total) = (self.unplaceable(when), self.short_in_total(when));
        if unplaceable.is_none() && in_total.is_none() {
            return None;
        }
        let survey = unplaceable.map(|ask| self.survey(ask, when));
        let is_full = survey.as_ref().is_some_and(|survey| survey.with_room == 0);
        let Survey { short, obstacles, pools, excluded, .. } = survey.unwrap_or_default();
        let commonest = short.into_values().rev().max_by_key(|&(pools, _)| pools);
        let shortfall = commonest.filter(|_| is_full).map(|(_, shortfall)| shortfall).or(in_total);

        // Pools that are ruled out matter only if they all are.
        let rules_out =
            |it: &Obstacle| matches!(it.kind(), ObstacleKind::Label | ObstacleKind::Taint);
        let obstacles = obstacles.into_iter().filter(|(it, _)| excluded == pools || !rules_out(it));
        let rule = self.request.rule().filter(|_| !is_full && shortfall.is_none());
        let (obstacle, example) = match (rule, obstacles.rev().max_by_key(|(_, (pools, _))| *pools))
        {
            (None, Some((obstacle, (_, pool)))) => (Some(obstacle), Some(pool)),
            (rule, _) => (rule, None),
        };
        let named = self
            .pool
            .or(self.request.asks[0].selector.pool)
            .filter(|_| self.request.asks.len() == 1);
        let subject = named.and_then(|pool| self.snapshot.pool(pool)).map(|pool| pool.subject());
        let kind = if when == When::Now { RefusalKind::NotNow } else { RefusalKind::NeverFits };
        Some(
            Refusal::new(kind, subject.unwrap_or(Subject::Cluster(example)), shortfall)
                .because(obstacle),
        )
    }

    /// Whether the call leaves a pool to be judged on its labels and its room.
    fn considers(&self, ask: &Ask, pool: PoolView<'_>) -> bool {
        [self.pool, ask.selector.pool].into_iter().flatten().all(|only| only == pool.id())
            && self.only.is_none_or(|only| only(pool.id()))
    }

    /// The key of a label that the gang's rules need, and that a pool lacks.
    fn missing_label(&self, ask: &Ask, pool: PoolView<'_>) -> Option<&Label> {
        let spread_over =
            self.request.spread_over.as_ref().filter(|_| self.pool.or(ask.selector.pool).is_none());
        self.request.within.iter().chain(spread_over).find(|key| pool.label(key.key()).is_none())
    }

    fn allows(&self, ask: &Ask, pool: PoolView<'_>) -> bool {
        ask.selector.allows(&pool)
            && self.considers(ask, pool)
            && self.missing_label(ask, pool).is_none()
    }

    /// The first kind of member for which there are too few places.
    fn unplaceable(&self, when: When) -> Option<&Ask> {
        // The values of the `within` label that have held every kind so far.
        let mut viable: Option<HashMap<Option<&str>, u64>> = None;
        let within = self.request.within.as_ref().map(Label::key);
        self.request.asks.iter().find(|ask| {
            let (all, mut places) = (ask.count as u64, HashMap::new());
            for pool in
                self.pools(when).filter(|&pool| !pool.is_cordoned() && self.allows(ask, pool))
            {
                let count = places.entry(within.and_then(|key| pool.label(key))).or_default();
                *count += members_held(
                    pool,
                    &ask.demand,
                    if self.request.distinct_pools { 1 } else { all },
                );
                if within.is_none() && *count >= all {
                    break;
                }
            }
            places.retain(|value, &mut count| {
                count >= all && viable.as_ref().is_none_or(|it| it.contains_key(value))
            });
            viable.insert(places).is_empty()
        })
    }

    fn short_in_total(&self, when: When) -> Option<Shortfall> {
        let usable = |pool: &PoolView<'_>| {
            !pool.is_cordoned() && self.request.asks.iter().any(|ask| self.allows(ask, *pool))
        };
        self.totals().filter(|_| self.request.members > 1).find_map(|(resource, asked)| {
            let (mut available, mut pools) = (0, self.pools(when).filter(usable));
            while available < asked {
                let Some(pool) = pools.next() else {
                    return Some(self.shortfall(resource, asked, available));
                };
                available += pool.free_units(resource);
            }
            None
        })
    }

    fn survey(&self, ask: &Ask, when: When) -> Survey {
        let mut survey = Survey::default();
        for pool in self.pools(when) {
            survey.pools += 1;
            let obstacle = if !self.allows(ask, pool) {
                survey.excluded += 1;
                let missing = || {
                    Some(Obstacle::named(
                        ObstacleKind::Label,
                        self.missing_label(ask, pool)?.text(),
                    ))
                };
                self.considers(ask, pool)
                    .then(|| ask.selector.obstacle(&pool).or_else(missing))
                    .flatten()
            } else if pool.is_cordoned() {
                survey.cordoned += 1;
                None
            } else if pool.fits(&ask.demand, false) {
                survey.with_room += 1;
                None
            } else {
                self.note_shortfalls(&mut survey, ask, pool);
                pool.obstacle(&ask.demand)
            };
            if let Some(obstacle) = obstacle {
                survey
                    .obstacles
                    .entry(obstacle)
                    .or_insert_with(|| (0, Arc::clone(&pool.definition.name)))
                    .0 += 1;
            }
        }
        survey
    }

    fn note_shortfalls(&self, survey: &mut Survey, ask: &Ask, pool: PoolView<'_>) {
        for &(resource, ref want) in &ask.demand.wants {
            let available = pool.available(resource, want);
            if available < want.units() {
                let none = || (0, self.shortfall(resource, want.units(), 0));
                let (pools, most) = survey.short.entry(resource.index()).or_insert_with(none);
                *pools += 1;
                most.available = most.available.max(available);
            }
        }
    }
}
