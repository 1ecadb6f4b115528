//! The operations that begin and end leases.

use std::sync::Arc;

use apportion_engine::{
    ErrorKind, Explanation, Grant, Kind, LeaseId, ObstacleKind, Refusal, RefusalKind,
};

use super::Run;
use super::judge::{When, offered, room_for};
use super::want::{ID_BINS, WHOLE, Want, first_id};
use super::wish::{Part, Rule, Wish};
use super::world::{Lease, Member, Pool};

impl Run {
    pub(super) fn allocate(&mut self) {
        let (mut wish, engine) = (self.wish(), self.engine.clone());
        let request = wish.request(&engine);
        // The request is then older than the schema.
        if self.shape.schema.len() < self.world.declared + 4 && self.with_hardware(25) {
            self.add_resource();
            wish.parts.iter_mut().for_each(|part| part.wants.push(Want::default()));
        }
        self.doing = format!("allocating {wish:?}");
        let (keys, fill): (Vec<_>, _) =
            (wish.keys.iter().map(String::as_str).collect(), Arc::clone(&self.fill));
        let claim = wish.claim(&engine, &request).keys(&keys);
        let claim = if wish.rule == Rule::Fill { claim.policy(&fill) } else { claim };
        let explains = wish.victims.is_empty() && wish.peers.is_empty() && wish.targets.len() < 2;
        let explanation = (explains && self.one_in(2)).then(|| claim.explain(&engine.snapshot()));
        let dry_run = self.one_in(3).then(|| claim.dry_run());
        let result = if wish.is_separate {
            claim.try_grant_each()
        } else {
            claim.try_grant().map(|it| vec![it])
        };
        self.doing += &format!(", which got {result:?}");
        if self.found_by_key(&wish, &result) {
            return;
        }
        let is_certain = result.as_ref().err().is_none_or(Refusal::is_certain);
        if let Some(explanation) = explanation.filter(|_| is_certain) {
            self.check_explanation(&wish, &explanation, result.is_ok());
        }
        if let Some(dry_run) = dry_run.filter(|_| wish.rule.is_steady()) {
            let placements =
                |grants: Vec<Grant>| grants.iter().flat_map(Grant::placements).cloned().collect();
            assert_eq!(dry_run, result.clone().map(placements));
        }

        let evicted: Vec<_> =
            wish.victims.iter().filter_map(|&id| Some((id, self.world.end(id)?))).collect();
        match result {
            Ok(grants) => {
                assert_eq!(evicted.len(), wish.victims.len(), "a victim was not there to evict");
                self.check_grants(&wish, &grants);
                self.note(match (wish.parts.len(), request.members(), evicted.len()) {
                    (_, _, 1..) => "evicted",
                    (1, 1, _) => "granted",
                    (1, _, _) => "like gang",
                    _ => "unlike gang",
                });
            }
            Err(refusal) => {
                if refusal.kind() == RefusalKind::UnknownLease {
                    let lease = refusal.lease().unwrap();
                    assert!(
                        wish.victims.contains(&lease) && evicted.iter().all(|it| it.0 != lease)
                    );
                } else {
                    self.check_refusal(&wish, &refusal);
                }
                evicted.into_iter().for_each(|(id, lease)| self.world.begin(id, lease));
                self.note(format!("{:?}", refusal.kind()));
            }
        }
    }

    fn check_grants(&mut self, wish: &Wish, grants: &[Grant]) {
        let keys = wish.keys.iter().chain(&wish.key).map(Some).chain(std::iter::repeat(None));
        let leases: Vec<_> =
            grants.iter().zip(keys).map(|(grant, key)| self.lease_of(wish, grant, key)).collect();
        let members: Vec<_> = leases.iter().flat_map(|lease| lease.members.clone()).collect();
        assert_eq!(leases.len(), if wish.is_separate { members.len() } else { 1 });
        assert!((wish.members().count()..=wish.most()).contains(&members.len()));

        let is_overdrawn = |wish: &Wish| {
            leases[0].queue.iter().any(|it| !self.world.overdrafts(it, &wish.total()).is_empty())
        };
        let (sized, resources) = (wish.sized(members.len()), self.resources());
        assert!(!is_overdrawn(&sized));
        if members.len() < wish.most() && wish.parts.iter().all(packs_greedily) {
            let larger = wish.sized(members.len() + 1);
            assert!(
                is_overdrawn(&larger) || !self.world.surely_fits(&larger, When::Now),
                "it could be larger"
            );
            self.note("partly elastic");
        }
        self.world.check_placement(&sized, &members, &resources);
        self.follow_fresh(wish, &members);
        let part = &wish.parts[0];
        let features = [
            (members.len() > 1 && wish.is_separate, "separate"),
            (!wish.peer_pools.is_empty(), "joined"),
            (part.required_kinds().next().is_some(), "in a group"),
            (part.wants.iter().any(|it| it.memory > 0), "with device memory"),
            (
                part.wants[self.world.declared..].iter().any(|it| it.units() > 0),
                "of an added resource",
            ),
            (!self.world.pools[&members[0].pool].hardware.taints.is_empty(), "tolerated"),
        ];
        features.into_iter().filter(|it| it.0).for_each(|(_, feature)| self.note(feature));
        grants.iter().zip(leases).for_each(|(grant, lease)| self.begin(grant.id(), lease));
    }

    /// Checks that one member's fresh ids were the next in turn, where the model knows whose turn it is.
    fn follow_fresh(&mut self, wish: &Wish, members: &[Member]) {
        let ([member], [part @ Part { optional: 0, .. }]) = (members, &wish.parts[..]) else {
            return self.lose_track_of_fresh(wish, members);
        };
        for (at, want) in part.wants.iter().enumerate().filter(|(_, it)| it.is_fresh && it.more > 0)
        {
            let is_ordered = self.resources()[at].kind() == Kind::Ids;
            let pool = self.world.pools.get_mut(&member.pool).unwrap();
            let (free, last) =
                (pool.free(at), pool.last_fresh.entry(at).or_insert(Some(ID_BINS - 1)));
            let Some(known) = last.filter(|_| is_ordered) else { continue };
            let [chosen, free] = [&member.held[at], &free].map(|bins| {
                let mut bins = want.chosen(bins);
                bins.sort_by_key(|bin| (bin + ID_BINS - 1 - known) % ID_BINS);
                bins
            });
            assert!(
                !part.groups.is_empty() || chosen == free[..want.more],
                "{chosen:?} is out of turn"
            );
            *last = chosen.last().copied();
            self.note(if free.iter().min() == chosen.first() { "lowest" } else { "in turn" });
        }
    }

    pub(super) fn lose_track_of_fresh(&mut self, wish: &Wish, members: &[Member]) {
        let wants = wish.parts.iter().flat_map(|part| part.wants.iter().enumerate());
        for (at, _) in wants.filter(|(_, want)| want.is_fresh) {
            members.iter().for_each(|it| {
                _ = self.world.pools.get_mut(&it.pool).unwrap().last_fresh.insert(at, None)
            });
        }
    }

    /// Whether the call was answered by the leases that have its keys, as it must be if there are any.
    pub(super) fn found_by_key(
        &mut self,
        wish: &Wish,
        result: &Result<Vec<Grant>, Refusal>,
    ) -> bool {
        let holder = |key: &String| {
            self.world
                .holder_of(key)
                .filter(|id| !wish.victims.contains(id) && !repeats_a_victim(wish))
        };
        let holders: Vec<_> = wish.keys.iter().chain(&wish.key).map(holder).collect();
        let mut expected: Vec<_> = holders.iter().copied().flatten().collect();
        let least = if wish.is_separate { wish.members().count() } else { 1 };
        if !expected.is_empty()
            && (expected.len() < least || holders[..expected.len()].contains(&None))
        {
            assert_eq!(result.as_ref().unwrap_err().kind(), RefusalKind::Invalid);
            expected.clear();
        }
        assert!(result.iter().flatten().filter(|it| !it.is_new()).map(Grant::id).eq(expected));
        holders.iter().flatten().next().inspect(|_| self.note("found by key")).is_some()
    }

    /// A new lease, as the engine describes it.
    pub(super) fn lease_of(&self, wish: &Wish, grant: &Grant, key: Option<&String>) -> Lease {
        let info = self.engine.lease(grant.id()).unwrap();
        assert_eq!((info.placements(), info.queue()), (grant.placements(), wish.queue));
        let queue = wish.queue.map(|id| self.world.open_queue(id).expect("the queue is removed"));
        Lease { members: self.members_of(&info), queue, key: key.cloned() }
    }

    pub(super) fn begin(&mut self, id: LeaseId, lease: Lease) {
        assert!(!self.lease_ids.contains(&id), "{id} was issued before");
        self.lease_ids.push(id);
        self.world.begin(id, lease);
    }

    pub(super) fn check_refusal(&self, wish: &Wish, refusal: &Refusal) {
        if let Some(shortfall) = refusal.shortfall() {
            assert!(shortfall.asked() > shortfall.available(), "{refusal}");
        }
        let is_true = match refusal.kind() {
            RefusalKind::NotNow
                if !refusal.is_certain() && !wish.parts.iter().all(packs_greedily) =>
            {
                true
            }
            RefusalKind::NotNow => !self.world.surely_fits(wish, When::Now),
            RefusalKind::NeverFits => !self.world.surely_fits(wish, When::Idle),
            RefusalKind::OverQuota => {
                let path = self.world.open_queue(wish.queue.unwrap()).unwrap();
                self.is_overdraft(&path, &wish.total(), refusal)
            }
            RefusalKind::UnknownPool => {
                let pool = refusal.pool();
                wish.members().any(|(part, bound)| bound == pool || part.pool == pool)
                    && !self.world.pools.contains_key(&pool.unwrap())
            }
            RefusalKind::UnknownQueue => self.world.open_queue(wish.queue.unwrap()).is_none(),
            RefusalKind::Invalid => repeats_a_victim(wish),
            _ => false,
        };
        assert!(is_true && self.has_obstacle(wish, refusal), "a false refusal: {refusal}");
    }

    /// Whether the pool that one member named has the obstacle that its refusal gives.
    fn has_obstacle(&self, wish: &Wish, refusal: &Refusal) -> bool {
        let (Some(obstacle), Some(pool), 1) =
            (refusal.obstacle(), refusal.pool(), wish.members().count())
        else {
            return true;
        };
        let (part, pool, name) = (&wish.parts[0], &self.world.pools[&pool], obstacle.name());
        let resource = || self.shape.schema.resource(name).unwrap();
        let (want, at) = (|| &part.wants[resource().index()], || resource().index());
        match obstacle.kind() {
            ObstacleKind::Cordon => pool.cordoned,
            ObstacleKind::Taint => {
                !part.tolerates(pool)
                    && pool.hardware.taints.contains_key(name.split('=').next().unwrap())
            }
            ObstacleKind::Tag => part.tags.contains(name) && pool.tags.contains(name),
            ObstacleKind::Id => want().exact.iter().any(|&bin| {
                pool.free(at())[bin] < 1
                    && obstacle.id().is_none_or(|id| id == first_id(resource()) + bin as u32)
            }),
            ObstacleKind::DeviceMemory => {
                want().memory > 0 && !want().fits(&offered(part, pool, When::Now, at()))
            }
            ObstacleKind::Group => {
                part.required_kinds().any(|it| it == name)
                    && room_for(part, pool, When::Now, 1) == 0
            }
            _ => {
                !wish.allows(part, refusal.pool(), refusal.pool().unwrap(), pool)
                    || part.pool != wish.members().next().unwrap().1
            }
        }
    }

    pub(super) fn is_overdraft(&self, path: &str, asked: &[i64], refusal: &Refusal) -> bool {
        let shortfall = refusal.shortfall().unwrap();
        let (resource, at) = (shortfall.resource(), shortfall.resource().index());
        let left = resource.units(shortfall.available()).unwrap() as i64;
        let queue = refusal.queue().unwrap();
        let is_the_maximum =
            self.world.queues.values().any(|it| it.id == queue && it.maxima[at] == Some(left));
        let agrees =
            |it: &(_, _, _)| (it.0, it.1) == (queue, at) && (it.2 == left || is_the_maximum);
        shortfall.asked() == resource.quantity(asked[at] as u64)
            && shortfall.asked() > shortfall.available()
            && self.world.overdrafts(path, asked).iter().any(agrees)
    }

    fn check_explanation(&self, wish: &Wish, explanation: &Explanation, was_granted: bool) {
        explanation.refusal().inspect(|refusal| self.check_refusal(wish, refusal));
        let kind = explanation.refusal().map(Refusal::kind);
        assert!(!was_granted || (kind.is_none() && explanation.could_ever_fit()), "{explanation}");
        let [part] = &wish.parts[..] else { return };
        if part.count > 1 && !packs_greedily(part) {
            return;
        }
        assert_eq!(kind.is_none(), was_granted, "{explanation}");
        if matches!(kind, Some(RefusalKind::UnknownPool | RefusalKind::UnknownQueue)) {
            return;
        }
        assert_eq!(kind == Some(RefusalKind::NeverFits), !self.world.surely_fits(wish, When::Idle));

        let bound = wish.members().next().unwrap().1;
        let pools =
            self.world.pools.iter().filter(|(id, pool)| wish.allows(part, bound, **id, pool));
        let pools: Vec<&Pool> = pools.map(|(_, pool)| pool).collect();
        let with_room = pools.iter().filter(|pool| room_for(part, pool, When::Now, 1) == 1);
        assert_eq!(explanation.pools_with_room(), with_room.count());
        assert_eq!(explanation.pools_excluded(), self.world.pools.len() - pools.len());
        assert_eq!(explanation.pools_cordoned(), pools.iter().filter(|it| it.cordoned).count());
        let short_of = |at: usize| {
            pools.iter().filter(move |it| !it.cordoned && !part.wants[at].fits(&it.free(at)))
        };
        let short = (0..part.wants.len()).map(|at| (at, short_of(at).count()));
        let said = explanation.shortfalls().map(|(it, pools)| (it.resource().index(), pools));
        assert!(said.eq(short.filter(|&(_, pools)| pools > 0)), "{explanation}");
    }

    pub(super) fn release(&mut self) {
        let Some(id) = self.some_lease() else { return };
        self.doing = format!("releasing {id}");
        assert_eq!(self.engine.is_live(id), self.world.leases.contains_key(&id));
        let expected = self.world.end(id).map(drop).ok_or(ErrorKind::UnknownLease);
        assert_eq!(self.engine.release(id).map_err(|error| error.kind()), expected);
    }
}

/// False for the demands on groups whose gangs may be refused without certainty.
fn packs_greedily(part: &Part) -> bool {
    let is_choosy =
        |it: &Want| it.in_a_row || (it.units() > it.each && (2..WHOLE).contains(&it.each.max(2)));
    let prefers = part.groups.iter().any(|it| !it.1);
    part.required_kinds().count() < 2 && !(prefers && part.wants.iter().any(is_choosy))
}

fn repeats_a_victim(wish: &Wish) -> bool {
    (0..wish.victims.len()).any(|at| wish.victims[..at].contains(&wish.victims[at]))
}
