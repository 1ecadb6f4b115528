//! Building a request: its members, and the rules for them as a whole.

use std::iter::repeat_n;

use super::builder::{RequestBuilder, features};
use super::resolved::{Request, Spec};
use crate::cluster::ask::{Ask, Selector};
use crate::cluster::label::Space;
use crate::model::error::Error;
use crate::model::limits::MAX_MEMBERS;
use crate::model::placement::Placement;

#[derive(Clone, Copy)]
pub(super) struct Members {
    pub(super) count: usize,
    pub(super) optional: usize,
}

/// # Gangs
impl RequestBuilder<'_> {
    /// Makes it a gang of `count` like members, which are all placed in one step, or none. A gang has
    /// up to 4,096 members, and one of like members is refused only if it does not fit.
    pub fn members(self, count: usize) -> Self {
        self.members_between(count, count)
    }

    /// Makes it an *elastic* gang: as many like members as there is room and quota for, from `least`
    /// to `most`. Those beyond the least come last in the grant, so only one kind can be elastic.
    pub fn members_between(self, least: usize, most: usize) -> Self {
        self.step(|this| {
            let fault =
                || Error::invalid(format!("a gang cannot have from {least} to {most} members"));
            let optional = most.checked_sub(least).ok_or_else(fault)?;
            this.members = Some(Members { count: least, optional });
            check_size(most)
        })
    }

    /// Adds the members of another request, with their own amounts, labels and pools. Its queue,
    /// policy and rules for the whole gang are not taken over. If nothing else is asked of this
    /// builder, the gang has only the added members.
    ///
    /// Fitting unlike members is bin packing. They are placed greedily, and if that fails, by an exact
    /// search of bounded length that ignores policies, preferences and the evenness of a spread. If
    /// that is cut short, the refusal is not [certain](crate::Refusal::is_certain).
    pub fn with(self, other: &Request) -> Self {
        self.step(|this| {
            if other.0.incarnation != this.spec.incarnation {
                return Err(Error::invalid("the added request was built for another engine"));
            }
            check_size(this.spec.members + other.members())?;
            this.spec.members += other.members();
            this.spec.asks.extend_from_slice(other.asks());
            Ok(())
        })
    }

    /// Makes it a copy of another request that has exactly `counts[i]` members of its `i`th
    /// [ask](Request::asks), under the same rules, queue and policy. This gives the request for a member
    /// that is to [join](crate::Claim::joining) a gang.
    pub fn part_of(self, whole: &Request, counts: &[usize]) -> Self {
        self.step(|this| {
            this.spec.check_may_copy(whole)?;
            if counts.len() != whole.asks().len() || counts.iter().all(|&it| it == 0) {
                return Err(Error::invalid("a part needs a count for each ask, and a member"));
            }
            let members = counts.iter().fold(0, |sum: usize, &count| sum.saturating_add(count));
            check_size(members)?;
            let asks = whole.asks().iter().zip(counts).filter(|(_, count)| **count > 0);
            let asks =
                asks.map(|(ask, &count)| Ask { count, optional: 0, ..ask.clone() }).collect();
            this.spec = Spec { asks, members, ..Spec::clone(&whole.0) };
            Ok(())
        })
    }

    /// Makes it a copy of another request in which each member asks for the very pool, devices and ids of
    /// its entry in `placements`. So what a [dry run](crate::Claim::dry_run) showed is granted as it was
    /// shown, or refused.
    ///
    /// Each member becomes an [ask](Request::asks) of its own, and [fresh](Self::fresh) ids do not move
    /// their pool's rotation on.
    pub fn placed_as(self, whole: &Request, placements: &[Placement]) -> Self {
        self.step(|this| {
            this.spec.check_may_copy(whole)?;
            let least = whole.asks().iter().flat_map(|ask| repeat_n(ask, ask.count));
            let optional = whole.asks().iter().flat_map(|ask| repeat_n(ask, ask.optional));
            let pin = |(ask, placement): (&Ask, &Placement)| {
                let demand = ask.demand.pinned(this.cluster.latest(), placement)?;
                let selector = Selector { pool: Some(placement.pool), ..ask.selector.clone() };
                let need = this.cluster.index.need(&demand);
                (ask.selector.pool.is_none_or(|it| it == placement.pool)).then(|| Ask {
                    count: 1,
                    optional: 0,
                    demand,
                    need,
                    selector,
                    ..ask.clone()
                })
            };
            let members = placements.len();
            let asks = least.chain(optional).zip(placements).map(pin).collect::<Option<_>>();
            let asks = asks
                .filter(|_| (whole.members()..=whole.most_members()).contains(&members))
                .ok_or_else(|| Error::invalid("the placements are not what the members ask for"))?;
            this.spec = Spec { asks, members, ..Spec::clone(&whole.0) };
            Ok(())
        })
    }

    /// Makes it a request for only what is [particular](Ask::is_particular) about a member of one of another's
    /// [asks](Request::asks), on any pool. A pool that refuses it refuses that member too. Asks that differ
    /// only in other amounts, or in their pools, give equal requests.
    pub fn particulars_of(self, whole: &Request, ask: usize) -> Self {
        self.step(|this| {
            this.spec.check_may_copy(whole)?;
            let ask =
                whole.asks().get(ask).ok_or_else(|| Error::invalid("there is no such ask"))?;
            let demand = ask.demand.particulars(this.cluster.latest());
            this.spec.members = 1;
            this.spec.asks.push(Ask {
                count: 1,
                optional: 0,
                need: this.cluster.index.need(&demand),
                features: features(this.cluster, &demand),
                demand,
                selector: Selector { tolerates_all: true, ..Selector::default() },
                preferences: Vec::new(),
            });
            Ok(())
        })
    }

    /// Puts each member on a pool of its own.
    pub fn distinct_pools(mut self) -> Self {
        self.spec.distinct_pools = true;
        self
    }

    /// Spreads the members over the values of a label, such as `rack`, as evenly as room allows.
    /// Pools without the label are not used.
    pub fn spread_over(self, key: &str) -> Self {
        self.step(|this| {
            this.cluster.labels.key(Space::Label, key).map(|it| this.spec.spread_over = Some(it))
        })
    }

    /// Keeps the members within one value of a label, such as `zone`: the first that holds them all,
    /// or for an elastic gang the most. Pools without the label are not used.
    pub fn within(self, key: &str) -> Self {
        self.step(|this| {
            this.cluster.labels.key(Space::Label, key).map(|it| this.spec.within = Some(it))
        })
    }
}

pub(super) fn check_size(members: usize) -> Result<(), Error> {
    match members {
        0 => Err(Error::invalid("a gang needs at least one member")),
        1..=MAX_MEMBERS => Ok(()),
        _ => Err(Error::limit(format!("a gang has at most {MAX_MEMBERS} members, not {members}"))),
    }
}
