//! An exact search for an arrangement of unlike members, when no greedy order has found one.
//!
//! This is bin packing, so the search is depth-first and bounded. Three things keep it small:
//!
//! - A member needs no more candidates than the gang has members: the others cannot use them all.
//! - Like members go on candidates in order, since swapping two of them changes nothing.
//! - Of candidates that have the same room and suit the same members, only the first is tried.

use std::collections::{BTreeMap, HashSet};

use super::member::Cursor;
use super::plan::{Plan, Step};
use crate::cluster::ask::Ask;
use crate::cluster::label::Constraint;
use crate::cluster::policy::Choice;
use crate::cluster::pool::{IdDemand, Pick, PoolView, WHOLE};
use crate::cluster::transaction::MemberIndex;
use crate::model::bits::{bit, ones};
use crate::model::id::PoolId;

/// Larger gangs are placed only greedily.
const MAX_PACKED: usize = 256;

/// Members that are interchangeable, and the pools that each could go on alone.
struct Group {
    members: Vec<MemberIndex>,
    pools: Vec<PoolId>,
}

struct Packing<'a> {
    within: &'a [Constraint],
    groups: Vec<Group>,
    /// For each candidate, the groups that it suits.
    suits: BTreeMap<PoolId, Vec<usize>>,
}

impl Plan<'_, '_> {
    /// Places every member if any arrangement fits, or says that it has not tried them all.
    pub(super) fn pack(&mut self, within: &[Constraint]) -> Step<bool> {
        let request = self.order.request;
        if request.members > MAX_PACKED {
            self.is_certain = false;
            return Ok(false);
        }
        let mut groups = Vec::new();
        for first in self.order.first_members() {
            self.group(first, within, &mut groups)?;
        }
        // Those with the least choice go first, and of those the ones that name ids or devices.
        groups.sort_by_key(|it| (it.pools.len(), !self.ask(it.members[0]).is_particular()));
        let mut suits = BTreeMap::<_, Vec<_>>::new();
        for (number, group) in groups.iter().enumerate() {
            group.pools.iter().for_each(|&pool| suits.entry(pool).or_default().push(number));
        }
        if groups[0].pools.is_empty() || self.is_short_in_total(suits.keys()) {
            return Ok(false);
        }
        let is_placed = self.descend(&Packing { within, groups, suits }, [0, 0], 0);
        self.is_certain &= self.steps > 0 && only_pools_matter(&request.asks);
        Ok(is_placed)
    }

    fn group(
        &mut self,
        first: MemberIndex,
        within: &[Constraint],
        groups: &mut Vec<Group>,
    ) -> Step {
        let (request, ask, required) =
            (self.order.request, self.ask(first), self.ask(first).required());
        let members: Vec<_> = first.and_next(ask.count).collect();
        let named = |member: &MemberIndex| self.order.pool_of(ask, member.number);
        for members in members.chunk_by(|a, b| named(a) == named(b)) {
            let (mut pools, constraints) = (Vec::new(), required.and(within, 0));
            match self.order.pool_of(ask, members[0].number) {
                Some(pool) if self.place_on(members[0], pool, constraints)? => {
                    self.unplace(0);
                    pools.push(pool);
                }
                Some(_) => {}
                None => {
                    _ = self.next_fit(first, constraints, &mut Cursor::default(), |pool| {
                        let has_label = |key: &str| self.label_of(pool.index, key).is_some();
                        if request.spread_over.as_deref().is_none_or(has_label)
                            && !pools.contains(&pool)
                        {
                            pools.push(pool);
                        }
                        pools.len() == request.members
                    })
                }
            }
            groups.push(Group { members: members.to_vec(), pools });
        }
        Ok(())
    }

    fn look_at<R>(&self, pool: PoolId, mut look: impl FnMut(PoolView<'_>) -> R) -> Option<R> {
        self.txn.cluster.view(pool.index, Some(self.txn), |view| view.map(&mut look)).1
    }

    fn is_short_in_total<'p>(&self, pools: impl Iterator<Item = &'p PoolId>) -> bool {
        let (schema, mut wanted) =
            (&self.txn.cluster.frame.schema, self.order.request.total.clone());
        for &pool in pools {
            self.look_at(pool, |pool| {
                for (wanted, resource) in wanted.iter_mut().zip(schema.resources()) {
                    *wanted = wanted.saturating_sub(pool.free_units(resource));
                }
            });
        }
        wanted.iter().any(|&units| units > 0)
    }

    /// Places the members from this one of this group on, the first on no candidate before `from`.
    fn descend(&mut self, packing: &Packing<'_>, [group, number]: [usize; 2], from: usize) -> bool {
        let Some(Group { members, pools }) = packing.groups.get(group) else { return true };
        let Some(&member) = members.get(number) else {
            return self.descend(packing, [group + 1, 0], 0);
        };
        let (placed, required) = (self.txn.placed().len(), self.ask(member).required());
        let mut tried = HashSet::new();
        for (at, &pool) in pools.iter().enumerate().skip(from) {
            let Some(steps) = self.steps.checked_sub(1) else { return false };
            self.steps = steps;
            let seen =
                self.look_at(pool, |view| (view.free_state(), picks(view, self.ask(member))));
            let Some((state, picks)) = seen.filter(|_| !self.txn.is_taken(pool.index)) else {
                continue;
            };
            if !tried.insert((state, &packing.suits[&pool])) {
                continue;
            }
            for pick in picks {
                if self.take(member, Choice { pool, pick }, required.and(packing.within, 0)) {
                    if self.descend(packing, [group, number + 1], at) {
                        return true;
                    }
                    self.unplace(placed);
                }
            }
        }
        false
    }
}

/// The kinds of device of which an ask wants a part.
fn shared_kinds(ask: &Ask) -> impl Iterator<Item = usize> {
    (0..ask.demand.devices.len())
        .filter(|&kind| (1..WHOLE).contains(&ask.demand.devices[kind].share))
}

/// The ways for a member to go on a pool: for a share, one device of each degree of fullness.
fn picks(pool: PoolView<'_>, ask: &Ask) -> Vec<Pick> {
    let Some(kind) = shared_kinds(ask).next() else { return vec![Pick::default()] };
    let devices = pool.room().devices(kind);
    let mut holding: Vec<usize> = ones(devices.holding(ask.demand.devices[kind].share)).collect();
    holding.sort_by_key(|&device| devices.free(device));
    holding.dedup_by_key(|device| devices.free(*device));
    holding.into_iter().map(|device| Pick { preferred: bit(device), fullest: false }).collect()
}

/// Whether the search's choices are all that there are. It does not branch on which ids a member
/// takes, nor on which devices beyond one share.
fn only_pools_matter(asks: &[Ask]) -> bool {
    let ids = || asks.iter().flat_map(|ask| &ask.demand.ids);
    let is_simple = |ask: &Ask| {
        shared_kinds(ask).count() <= 1
            && !ask.demand.shares_several_devices()
            && ask.demand.devices.iter().all(|demand| demand.pinned == 0)
    };
    asks.iter().all(is_simple)
        && (ids().all(|it| it.more == 0) || !ids().any(IdDemand::is_particular))
}
