//! Saying why members found no room.

use super::plan::Plan;
use crate::cluster::ask::Ask;
use crate::cluster::label::{Allowed, Constraints};
use crate::cluster::pool::{PoolView, Want};
use crate::model::id::PoolId;
use crate::model::obstacle::{Obstacle, ObstacleKind};
use crate::model::refusal::RefusalKind::{NeverFits, NotNow};
use crate::model::refusal::{Refusal, RefusalKind, Shortfall, Subject};
use crate::model::schema::Resource;

/// A refusal looks for its example among this many pools, so that it stays cheap.
const EXAMPLES: u32 = 4096;

impl Plan<'_, '_> {
    fn shortfall(&self, resource: Resource, asked: u64, available: u64) -> Option<Shortfall> {
        (asked > available)
            .then(|| self.scratch.names.shortfall(self.txn.cluster, resource, asked, available))
    }

    /// The refusal after a search has found no room.
    pub(super) fn no_pool_fits(&self) -> Refusal {
        let request = self.order.request;
        let mut wants = request.asks.iter().flat_map(|ask| &ask.demand.wants);
        let too_large = wants.find_map(|&(resource, ref want)| {
            let ceiling = self.txn.cluster.ceiling(resource);
            (self.shortfall(resource, want.units(), ceiling.largest())).or_else(|| {
                self.shortfall(resource, request.total[resource.index()], ceiling.total())
            })
        });
        if too_large.is_some() {
            return Refusal::new(NeverFits, Subject::Cluster(None), too_large);
        }
        self.example().unwrap_or_else(|| {
            let is_gang = request.members > 1 || !self.peers.is_empty();
            Refusal::new(NotNow, Subject::Cluster(None), None)
                .because(request.rule().filter(|_| is_gang))
        })
    }

    /// A refusal with the obstacle on the first pool that the request allows, or else on the first of all.
    fn example(&self) -> Option<Refusal> {
        let ([ask], cluster) = (&self.order.request.asks[..], self.txn.cluster) else {
            return None;
        };
        let end = cluster.places().min(EXAMPLES);
        let allowed = match cluster.labels.allow_all(ask.required()) {
            true => Some(0),
            false => cluster.labels.next_allowed(ask.required(), 0, end, &mut { Allowed::UNKNOWN }),
        };
        let allowed = allowed.filter(|&pool| pool < end);
        (end > 0 && (allowed.is_none() || ask.is_particular())).then_some(())?;
        self.txn.view(allowed.unwrap_or(0), |pool| {
            let obstacle = ask.selector.obstacle(&pool).or_else(|| pool.obstacle(&ask.demand))?;
            let subject = Subject::Cluster(Some(pool.definition.name.clone()));
            Some(Refusal::new(NotNow, subject, None).because(Some(obstacle)))
        })?
    }

    /// The refusal of a pool that was named, and is in the transaction.
    pub(super) fn refusal_on(
        &self,
        pool: PoolId,
        ask: &Ask,
        constraints: Constraints<'_>,
    ) -> Refusal {
        // Members that went there before count as part of what is asked.
        let before = match self.order.request.asks.len() {
            1 => {
                self.txn.placed().iter().filter(|placed| placed.choice.pool == pool).count() as u64
            }
            _ => 0,
        };
        let refusal = self.txn.inspect(pool, |view| {
            let (kind, shortfall, obstacle) = (self.never_on(view, ask, before))
                .unwrap_or_else(|| self.not_now_on(view, ask, before, constraints));
            Refusal::new(kind, view.subject(), shortfall).because(obstacle)
        });
        self.txn.vouch_for(pool.index);
        refusal
    }

    fn never_on(&self, pool: PoolView<'_>, ask: &Ask, before: u64) -> Option<Cause> {
        let too_large = |&(resource, ref want): &(Resource, Want)| {
            self.shortfall(
                resource,
                want.units() * (before + 1),
                pool.definition.capacity(resource),
            )
        };
        if let Some(obstacle) = ask.selector.obstacle(&pool) {
            return Some((NeverFits, None, Some(obstacle)));
        } else if let Some(shortfall) = ask.demand.wants.iter().find_map(too_large) {
            return Some((NeverFits, Some(shortfall), None));
        }
        let obstacle = ask.demand.needs_view().then(|| pool.idle().obstacle(&ask.demand))??;
        (obstacle.kind() != ObstacleKind::Id).then_some((NeverFits, None, Some(obstacle)))
    }

    fn not_now_on(
        &self,
        pool: PoolView<'_>,
        ask: &Ask,
        before: u64,
        constraints: Constraints<'_>,
    ) -> Cause {
        let short = |&(resource, ref want): &(Resource, Want)| {
            let (earlier, available) = (want.units() * before, pool.available(resource, want));
            let shortfall = self.shortfall(
                resource,
                earlier + want.units(),
                earlier.saturating_add(available),
            )?;
            Some((NotNow, Some(shortfall), pool.obstacle_to(resource, want)))
        };
        let obstacle = || {
            if self.txn.is_taken(pool.index) {
                Obstacle::new(ObstacleKind::DistinctPools)
            } else if let Some(key) = &self.order.request.within
                && !constraints.hold_for(&pool.definition.labels)
            {
                Obstacle::named(ObstacleKind::Within, key.text())
            } else {
                pool.obstacle(&ask.demand).unwrap_or(Obstacle::new(ObstacleKind::Excluded))
            }
        };
        if pool.is_cordoned() {
            return (NotNow, None, Some(Obstacle::new(ObstacleKind::Cordon)));
        }
        ask.demand.wants.iter().find_map(short).unwrap_or_else(|| (NotNow, None, Some(obstacle())))
    }

    /// The refusal for want of one resource, of which the lease may hold `besides` more than the
    /// pool has. Labels, taints and cordons stop neither adoption nor resizing.
    #[cold]
    pub(super) fn short_of(
        &self,
        pool: PoolView<'_>,
        resource: Resource,
        want: &Want,
        besides: u64,
    ) -> Refusal {
        let capacity = pool.definition.capacity(resource);
        let (kind, available) = match want.units() > capacity + besides {
            true => (NeverFits, capacity),
            false => (NotNow, pool.available(resource, want)),
        };
        let shortfall = self.shortfall(resource, want.units(), available);
        Refusal::new(kind, pool.subject(), shortfall).because(pool.obstacle_to(resource, want))
    }
}

type Cause = (RefusalKind, Option<Shortfall>, Option<Obstacle>);
