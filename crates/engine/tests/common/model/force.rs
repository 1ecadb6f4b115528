//! Resizing and adoption, which may go past a pool's capacity.

use apportion_engine::{Kind, RefusalKind, Resource};

use super::Run;
use super::hardware::{confine, is_within};
use super::judge::{When, check_holding, offered};
use super::want::{Bins, WHOLE, Want, filled};
use super::wish::{Part, Wish};
use super::world::{Lease, Pool};

impl Run {
    pub(super) fn resize(&mut self) {
        let Some(id) = self.some_lease() else { return };
        // Its labels and its pool must make no difference.
        let wish = Wish { parts: vec![self.part()], ..Wish::default() };
        let result = self.engine.resize(id, &wish.request(&self.engine));
        self.doing =
            format!("resizing {:?} to {wish:?}, which got {result:?}", self.world.leases.get(&id));
        let Some(old) = self.world.end(id) else {
            return assert_eq!(result.unwrap_err().lease(), Some(id));
        };
        let [before] = &old.members[..] else {
            assert_eq!(result.unwrap_err().kind(), RefusalKind::Invalid);
            return self.world.begin(id, old);
        };
        // What it had is always enough.
        let (part, pool) = (&wish.parts[0], &self.world.pools[&before.pool]);
        let or_held = |room: fn(&Pool, usize) -> Bins| -> Vec<Bins> {
            let best = |at: usize| {
                let (memory, held) = (part.wants[at].memory, &before.held[at]);
                let has_memory = |bin: usize| {
                    memory
                        <= pool.free_memory(at)[bin].max(if held[bin] > 0 {
                            before.memory[at]
                        } else {
                            0
                        })
                };
                let bins = room(pool, at).into_iter().enumerate();
                bins.map(|(bin, units)| if has_memory(bin) { units.max(held[bin]) } else { 0 })
                    .collect()
            };
            (0..part.wants.len()).map(best).collect()
        };
        let growth = wish
            .total()
            .into_iter()
            .zip(0..)
            .map(|(new, at)| if new > old.units(at) { new } else { 0 });
        let (growth, free): (Vec<_>, _) = (growth.collect(), or_held(Pool::free));
        let regions = pool.hardware.regions(part.required_kinds());
        match result {
            Ok(grant) => {
                let members = self.members_of(&self.engine.lease(grant.id()).unwrap());
                assert_eq!(members[0].pool, before.pool);
                check_holding(part, &members[0], &free);
                assert_eq!(members[0].tags, &part.tags | &before.tags);
                let gains = self.resources().iter().any(|it| {
                    let (had, has) = (&before.held[it.index()], &members[0].held[it.index()]);
                    !matches!(it.kind(), Kind::Scalar | Kind::Bytes)
                        && filled(has).iter().any(|&bin| had[bin] == 0)
                });
                assert!(!gains || regions.iter().any(|region| is_within(&members[0].held, region)));
                assert!(
                    old.queue.iter().all(|path| self.world.overdrafts(path, &growth).is_empty())
                );
                for (at, want) in
                    part.wants.iter().enumerate().filter(|(_, it)| !it.in_a_row && it.each > 0)
                {
                    let had = want.chosen(&before.held[at]);
                    let could_keep = had.iter().filter(|&&bin| free[at][bin] >= want.each).count();
                    let kept = had.iter().filter(|&&bin| members[0].held[at][bin] > 0).count();
                    assert!(
                        kept == could_keep.min(want.more) || part.required_kinds().next().is_some()
                    );
                }
                self.lose_track_of_fresh(&wish, &members);
                self.begin(grant.id(), Lease { members, ..old });
                self.note("resized");
            }
            Err(refusal) => {
                let fits_in = |region| {
                    let room = |it: &Resource| match it.kind() {
                        Kind::Scalar | Kind::Bytes => free[it.index()].clone(),
                        _ => {
                            confine(&offered(part, pool, When::Now, it.index()), region, it.index())
                        }
                    };
                    fits(part, &self.resources().iter().map(room).collect::<Vec<_>>())
                };
                let is_true = match refusal.kind() {
                    RefusalKind::NotNow if !part.tags.is_disjoint(&pool.tags) => true,
                    RefusalKind::NotNow if part.required_kinds().next().is_some() => {
                        !regions.iter().any(fits_in)
                    }
                    RefusalKind::NotNow => !fits(part, &free),
                    RefusalKind::NeverFits => !fits(part, &or_held(Pool::capacity)),
                    RefusalKind::OverQuota => {
                        self.is_overdraft(old.queue.as_ref().unwrap(), &growth, &refusal)
                    }
                    _ => false,
                };
                assert!(is_true, "a false refusal on {pool:?}: {refusal}");
                self.world.begin(id, old);
                self.note("not resized");
            }
        }
    }

    pub(super) fn adopt(&mut self) {
        let part = Part { pool: None, ..self.part() };
        let wish = Wish { targets: vec![self.some_pool()], ..self.wish_for(part) };
        let result = wish.claim(&self.engine, &wish.request(&self.engine)).adopt();
        let pool = self.world.pools.get(&wish.targets[0]).cloned();
        self.doing = format!("adopting {wish:?} on {pool:?}, which got {result:?}");
        if self.found_by_key(&wish, &result.clone().map(|grant| vec![grant])) {
            return;
        }
        let room = |pool: Pool| -> Vec<Bins> {
            let room = |(at, want): (usize, &Want)| {
                let most = match self.resources()[at].kind() {
                    Kind::Ids | Kind::Names => 1,
                    Kind::Devices => 2 * WHOLE,
                    _ => return vec![i64::MAX],
                };
                let mut room = vec![0; pool.used[at].len()];
                for bin in filled(&pool.installed[at]).into_iter().chain(want.exact.iter().copied())
                {
                    room[bin] = most - pool.used[at][bin];
                }
                room
            };
            wish.parts[0].wants.iter().enumerate().map(room).collect()
        };
        let has_tag = pool.as_ref().is_some_and(|it| !it.tags.is_disjoint(&wish.parts[0].tags));
        match (result, pool.map(room)) {
            (Ok(grant), room) => {
                let lease = self.lease_of(&wish, &grant, wish.key.as_ref());
                assert_eq!(lease.members[0].pool, wish.targets[0]);
                check_holding(&wish.parts[0], &lease.members[0], &room.unwrap());
                self.lose_track_of_fresh(&wish, &lease.members);
                self.begin(grant.id(), lease);
                self.note("adopted");
            }
            (Err(refusal), Some(room)) if refusal.kind() != RefusalKind::UnknownQueue => {
                assert!(has_tag || !fits(&wish.parts[0], &room), "a false refusal: {refusal}");
                self.note("not adopted");
            }
            (Err(refusal), _) => self.check_refusal(&wish, &refusal),
        }
    }
}

fn fits(part: &Part, free: &[Bins]) -> bool {
    part.wants.iter().zip(free).all(|(want, free)| want.fits(free))
}
