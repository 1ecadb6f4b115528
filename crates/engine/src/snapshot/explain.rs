//! The full account of why a request fits or does not.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use super::fit::{When, members_held};
use super::view::Snapshot;
use crate::cluster::ask::Ask;
use crate::cluster::pool::PoolView;
use crate::model::id::{PoolId, QueueId};
use crate::model::refusal::{Refusal, RefusalKind, Shortfall, Subject};
use crate::model::schema::{Family, Resource};
use crate::request::{Request, Spec};

/// Why a request fits or does not, at one instant, from a look at every pool.
///
/// It is exact for one member, and for a gang of like members. Of unlike members it judges each kind
/// alone, and their total, so it may say that they fit where they get in each other's way.
///
/// ```
/// # let engine = apportion_engine::Engine::builder().build()?;
/// engine.add_pool("a", "cpu:64; gpu:1")?;
/// engine.add_pool("b", "cpu:4; gpu:8")?;
/// let request = engine.request().take("cpu", 16).take("gpu", 2).build()?;
///
/// let explanation = engine.snapshot().explain(&request);
/// assert!(!explanation.could_ever_fit());
/// assert_eq!(
///     explanation.to_string(),
///     "never fits in the cluster: needs 16 cpu, 4 available\n\
///      0 of 2 pools have room\n\
///      1 short of cpu: needs 16 cpu, 4 available\n\
///      1 short of gpu: needs 2 gpu, 1 available"
/// );
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    refusal: Option<Refusal>,
    could_ever_fit: bool,
    survey: Survey,
}

/// How the pools stand for one kind of member.
#[derive(Clone, Debug, Default)]
struct Survey {
    pools: usize,
    cordoned: usize,
    excluded: usize,
    with_room: usize,
    /// By resource: the pools short of it, and the most that any of them has.
    short: BTreeMap<usize, (usize, Shortfall)>,
}

impl Explanation {
    /// The refusal that the request would get, or `None` if it fits. Unlike an allocation's, this
    /// one tells [`NeverFits`](RefusalKind::NeverFits) from [`NotNow`](RefusalKind::NotNow) exactly.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    /// Whether it would fit its pools and its queue's maxima if every lease ended and no pool were
    /// cordoned.
    pub fn could_ever_fit(&self) -> bool {
        self.could_ever_fit
    }

    /// The pools that have room for one member. Of unlike members, this and the other counts are
    /// about the first kind that does not fit.
    pub fn pools_with_room(&self) -> usize {
        self.survey.with_room
    }

    /// The pools that the request's labels, or its naming of a pool, rule out.
    pub fn pools_excluded(&self) -> usize {
        self.survey.excluded
    }

    /// The other pools that are cordoned.
    pub fn pools_cordoned(&self) -> usize {
        self.survey.cordoned
    }

    /// For each resource that any of the remaining pools is short of: the most that one of those
    /// has, and how many they are. A pool may be short of several.
    pub fn shortfalls(&self) -> impl Iterator<Item = (&Shortfall, usize)> {
        self.survey.short.values().map(|(pools, shortfall)| (shortfall, *pools))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Survey { pools, cordoned, excluded, with_room, .. } = self.survey;
        match &self.refusal {
            Some(refusal) => writeln!(f, "{refusal}")?,
            None => writeln!(f, "it fits")?,
        }
        write!(f, "{with_room} of {pools} pools have room")?;
        for (count, why) in [(excluded, "ruled out by the request"), (cordoned, "cordoned")] {
            if count > 0 {
                write!(f, "\n{count} {why}")?;
            }
        }
        self.shortfalls()
            .try_for_each(|(it, pools)| write!(f, "\n{pools} short of {}: {it}", it.name()))
    }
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

    fn resources(&self) -> impl Iterator<Item = Resource> {
        self.snapshot.schema().resources()
    }

    fn shortfall(&self, resource: Resource, asked: u64, available: u64) -> Shortfall {
        Shortfall { resource, name: self.snapshot.schema().name(resource).into(), asked, available }
    }

    fn over_quota(&self, when: When) -> Option<Refusal> {
        let cut = &self.snapshot.0;
        cut.tree.lineage(cut.tree.get(self.queue?)?).find_map(|queue| {
            let shortfall = self.resources().find_map(|resource| {
                let (at, asked) = (resource.index(), self.request.total[resource.index()]);
                let used =
                    if when == When::Now { cut.usage[queue.id.index()].units[at] } else { 0 };
                let available = queue.maxima[at]?.saturating_sub(used);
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
        let shortfall = match (self.unplaceable(when), self.short_in_total(when)) {
            (None, None) => return None,
            (Some(ask), in_total) => {
                let Survey { with_room, short, .. } = self.survey(ask, when);
                let commonest = short.into_values().rev().max_by_key(|&(pools, _)| pools);
                commonest.filter(|_| with_room == 0).map(|(_, shortfall)| shortfall).or(in_total)
            }
            (None, in_total) => in_total,
        };
        let kind = if when == When::Now { RefusalKind::NotNow } else { RefusalKind::NeverFits };
        let named = self
            .pool
            .or(self.request.asks[0].selector.pool)
            .filter(|_| self.request.asks.len() == 1);
        Some(Refusal::new(kind, named.map_or(Subject::Cluster, Subject::Pool), shortfall))
    }

    fn allows(&self, ask: &Ask, pool: PoolView<'_>) -> bool {
        let spread_over =
            self.request.spread_over.as_ref().filter(|_| self.pool.or(ask.selector.pool).is_none());
        ask.selector.allows(&pool)
            && self.pool.is_none_or(|only| only == pool.id())
            && self.only.is_none_or(|only| only(pool.id()))
            && self.request.within.iter().chain(spread_over).all(|key| pool.label(key).is_some())
    }

    fn candidates(&self, ask: &Ask, when: When) -> impl Iterator<Item = PoolView<'_>> {
        self.snapshot.pools().filter(move |&pool| {
            self.allows(ask, pool) && (when == When::Idle || !pool.is_cordoned())
        })
    }

    /// The first kind of member for which there are too few places.
    fn unplaceable(&self, when: When) -> Option<&Ask> {
        // The values of the `within` label that have held every kind so far.
        let mut viable: Option<HashMap<Option<&str>, u64>> = None;
        let most = if self.request.distinct_pools { 1 } else { u64::MAX };
        self.request.asks.iter().find(|ask| {
            let mut places = HashMap::new();
            for pool in self.candidates(ask, when) {
                let held = self
                    .resources()
                    .map(|it| members_held(pool, ask, it, when))
                    .fold(most, u64::min);
                let count = places
                    .entry(self.request.within.as_ref().and_then(|key| pool.label(key)))
                    .or_default();
                *count += held;
                if self.request.within.is_none() && *count >= ask.count as u64 {
                    break;
                }
            }
            places.retain(|value, &mut count| {
                count >= ask.count as u64 && viable.as_ref().is_none_or(|it| it.contains_key(value))
            });
            viable.insert(places).is_empty()
        })
    }

    fn short_in_total(&self, when: When) -> Option<Shortfall> {
        let usable = |pool: &PoolView<'_>| {
            (when == When::Idle || !pool.is_cordoned())
                && self.request.asks.iter().any(|ask| self.allows(ask, *pool))
        };
        self.resources().filter(|_| self.request.members > 1).find_map(|resource| {
            let asked = self.request.total[resource.index()];
            let mut available = 0;
            let mut pools = self.snapshot.pools().filter(usable);
            while available < asked {
                let Some(pool) = pools.next() else {
                    return Some(self.shortfall(resource, asked, available));
                };
                available += if when == When::Now {
                    pool.free_units(resource)
                } else {
                    pool.capacity_units(resource)
                };
            }
            None
        })
    }

    fn survey(&self, ask: &Ask, when: When) -> Survey {
        let mut survey = Survey::default();
        for pool in self.snapshot.pools() {
            survey.pools += 1;
            if !self.allows(ask, pool) {
                survey.excluded += 1;
            } else if when == When::Now && pool.is_cordoned() {
                survey.cordoned += 1;
            } else {
                let mut has_room = true;
                for resource in
                    self.resources().filter(|&it| members_held(pool, ask, it, when) == 0)
                {
                    let none = || (0, self.shortfall(resource, ask.units()[resource.index()], 0));
                    let (pools, most) = survey.short.entry(resource.index()).or_insert_with(none);
                    *pools += 1;
                    most.available = most.available.max(available(pool, ask, resource, when));
                    has_room = false;
                }
                survey.with_room += usize::from(has_room);
            }
        }
        survey
    }
}

/// How much of a resource the pool could give, in the form that `ask` wants it.
fn available(pool: PoolView<'_>, ask: &Ask, resource: Resource, when: When) -> u64 {
    match (resource.among(Family::Ids), when) {
        (Some(ordinal), When::Now) => ask.demand.ids[ordinal].available(pool.free_of(ordinal)),
        (Some(ordinal), When::Idle) => {
            ask.demand.ids[ordinal].available(pool.capacity_ids(resource).into())
        }
        (None, When::Now) => pool.room().available(&ask.demand, resource.index()),
        (None, When::Idle) => match resource.among(Family::Devices) {
            Some(kind) => ask.demand.devices[kind].available(pool.definition.working(kind)),
            None => pool.capacity_units(resource),
        },
    }
}
