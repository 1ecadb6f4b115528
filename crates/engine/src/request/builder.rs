//! Building a request: what each member asks for.

use std::fmt;
use std::sync::Arc;

use apportion_ranges::RangeSet;
use apportion_resources::Value;

use super::draft::{Choosing, Draft};
use super::gang::{Members, check_size};
use super::resolved::{Request, SharedPolicy, Spec};
use crate::cluster::Cluster;
use crate::cluster::ask::{Ask, Selector};
use crate::cluster::label::{Constraint, Feature};
use crate::cluster::policy::Policy;
use crate::cluster::pool::{Demand, IntoResources, Want, flatten};
use crate::model::amount::{self, Amount};
use crate::model::error::Error;
use crate::model::schema::Resource;

/// Builds a [`Request`]. The first fault in any call is reported by [`build`](Self::build).
///
/// ```
/// # let engine = apportion_engine::Engine::builder().build()?;
/// let request = engine
///     .request()
///     .take("cpu", "500m")
///     .take("gpu", "0.25")
///     .any("ports", 2)
///     .label_in("model", ["A100", "H100"])
///     .build()?;
///
/// // A gang: one driver and eight workers, all in one zone.
/// let workers = engine.request().take("gpu", 8).members(8).build()?;
/// let gang = engine.request().take("cpu", 4).with(&workers).within("zone").build()?;
/// assert_eq!(gang.members(), 9);
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[must_use]
pub struct RequestBuilder<'e> {
    pub(super) cluster: &'e Cluster,
    pub(super) fault: Option<Error>,
    pub(super) draft: Draft<'e>,
    pub(super) members: Option<Members>,
    pub(super) selector: Selector,
    pub(super) preferences: Vec<Constraint>,
    pub(super) spec: Spec,
}

impl<'e> RequestBuilder<'e> {
    pub(crate) fn new(cluster: &'e Cluster) -> Self {
        let (fault, members, selector, preferences) = Default::default();
        let (draft, spec) = (Draft::new(cluster), Spec::blank(cluster.latest()));
        Self { cluster, fault, draft, members, selector, preferences, spec }
    }

    pub(super) fn step(mut self, step: impl FnOnce(&mut Self) -> Result<(), Error>) -> Self {
        if self.fault.is_none() {
            self.fault = step(&mut self).err();
        }
        self
    }

    /// Asks for an amount, on top of any asked for already.
    ///
    /// Of devices, an amount below 1 is a share of one device, and any other must be whole. Of ids
    /// or names it is a count, as for [`any`](Self::any).
    pub fn take(self, resource: &str, amount: impl Amount) -> Self {
        self.step(|this| {
            this.draft.add(resource, Value::Scalar(amount::quantity(resource, &amount)?))
        })
    }

    /// Asks for everything in a bag: its amounts, and its very ids and names.
    pub fn take_all(self, bag: impl IntoResources) -> Self {
        self.step(|this| {
            flatten(&bag)?.into_iter().try_for_each(|(name, value)| this.draft.add(&name, value))
        })
    }

    /// Asks for any `count` ids or names. It gets the lowest that are free.
    pub fn any(self, resource: &str, count: u32) -> Self {
        self.step(|this| this.draft.more_ids(resource, count.into(), Choosing::Lowest))
    }

    /// Asks for `count` ids in a row. This does not combine with [`any`](Self::any).
    pub fn run(self, resource: &str, count: u32) -> Self {
        self.step(|this| this.draft.more_ids(resource, count.into(), Choosing::InARow))
    }

    /// As [`any`](Self::any), but the ids go round: each pool gives the next that are free after its
    /// last fresh one. So a port that has just been released rests for as long as it can.
    pub fn fresh(self, resource: &str, count: u32) -> Self {
        self.step(|this| this.draft.more_ids(resource, count.into(), Choosing::Fresh))
    }

    /// Asks for these very ids, such as `443..=443`.
    pub fn exact(self, resource: &str, ids: impl Into<RangeSet>) -> Self {
        self.step(|this| this.draft.add(resource, Value::Ranges(ids.into())))
    }

    /// Asks for these very members of a named set.
    pub fn named(self, resource: &str, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.step(|this| {
            this.draft.add(resource, Value::Set(names.into_iter().map(Into::into).collect()))
        })
    }

    /// Asks for the same share of each of `count` different devices.
    pub fn shares(self, resource: &str, count: usize, each: impl Amount) -> Self {
        self.step(|this| this.draft.shares(resource, count, amount::quantity(resource, &each)?))
    }

    /// Asks for these very devices: whole, unless a share is asked for too.
    pub fn devices(self, resource: &str, indices: impl IntoIterator<Item = usize>) -> Self {
        self.step(|this| this.draft.pin(resource, indices.into_iter()))
    }

    /// Asks for bytes of memory on each of its devices of a kind. A device must have both the share
    /// and the memory free, and only pools that [say how much](crate::PoolSpec::device_memory) have
    /// any. A share that asks for no memory takes none.
    ///
    /// With no amount or shares of that kind, it takes the least share of one device, 0.0001. That
    /// keeps the device from being given to anyone whole.
    pub fn device_memory(self, resource: &str, each: impl Amount) -> Self {
        self.step(|this| {
            this.draft.device_memory(resource, amount::device_memory(resource, &each)?)
        })
    }

    /// Keeps each member's devices and ids within one [group](crate::PoolSpec::group) of a kind, such
    /// as `socket`. Pools without such groups are not used. A request can name four kinds.
    ///
    /// Of the groups that fit, it takes one that strands no idle device without ids beside it, if it
    /// can; and then the one with the fewest idle devices left, and the fewest ids.
    ///
    /// A gang may be refused [without certainty](crate::Refusal::is_certain) if it requires two kinds
    /// of group over three resources, or prefers one and asks for a run or for several shares.
    pub fn same_group(self, kind: &str) -> Self {
        self.step(|this| this.draft.group(kind, true))
    }

    /// As [`same_group`](Self::same_group), if any pool has such a group with room. Otherwise it takes
    /// any pool, and the fewest groups there. Preferences for labels outrank this.
    pub fn prefer_group(self, kind: &str) -> Self {
        self.step(|this| this.draft.group(kind, false))
    }

    /// Keeps each member off the pools where a lease, or another member, has this tag. A pool never has
    /// a tag twice, even through adoption. A request can have 64.
    pub fn apart(self, tag: &str) -> Self {
        self.step(|this| this.draft.tag(tag))
    }

    /// Charges this queue. Without one, the lease counts against no quota.
    pub fn queue(self, path: &str) -> Self {
        self.step(|this| {
            this.spec.queue =
                Some(this.cluster.queue_id(path).ok_or_else(|| Error::unknown_queue(path))?);
            Ok(())
        })
    }

    /// Places it by this policy rather than the engine's.
    pub fn policy(mut self, policy: impl Policy + 'static) -> Self {
        self.spec.policy = Some(SharedPolicy(Arc::new(policy)));
        self
    }

    /// Finishes the request.
    ///
    /// # Errors
    /// If a resource or queue is unknown; an amount is malformed, negative, finer than its unit or
    /// too large; or a limit is passed.
    pub fn build(self) -> Result<Request, Error> {
        let Self { cluster, fault, draft, members, mut selector, preferences, mut spec } = self;
        fault.map_or(Ok(()), Err)?;
        let frame = cluster.latest();
        let demand = draft.finish(frame)?;
        if members.is_none() && demand.wants.is_empty() && !spec.asks.is_empty() {
            if selector != Selector::default() || !preferences.is_empty() || demand.needs_view() {
                let cause =
                    "labels, tolerations, pools, groups and tags go on the requests that are added";
                return Err(Error::invalid(cause));
            }
        } else {
            let Members { count, optional } = members.unwrap_or(Members { count: 1, optional: 0 });
            check_size(count)?;
            selector.constraints.sort_by_key(|it| !it.lists_values());
            let (need, features) = (cluster.index.need(&demand), features(cluster, &demand));
            spec.asks
                .insert(0, Ask { count, optional, demand, need, selector, preferences, features });
        }
        spec.finish(frame).map(|spec| Request(Arc::new(spec)))
    }
}

/// What a pool must have for `demand` to fit, that the fit index cannot see.
pub(super) fn features(cluster: &Cluster, demand: &Demand) -> Vec<Constraint> {
    let name = |resource| cluster.schema().name(resource);
    let of_want = |&(resource, ref want): &(Resource, Want)| match want {
        Want::Devices(wanted) if wanted.memory > 0 => Some((Feature::DeviceMemory, name(resource))),
        _ => resource.is_added().then(|| (Feature::Resource, name(resource))),
    };
    let groups =
        demand.groups.iter().filter(|it| it.is_required).map(|it| (Feature::Group, &*it.kind));
    let all = demand.wants.iter().filter_map(of_want).chain(groups);
    all.map(|(feature, name)| Constraint::equal_to(&cluster.labels.feature(feature, name)))
        .collect()
}

impl fmt::Debug for RequestBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestBuilder").field("fault", &self.fault).finish_non_exhaustive()
    }
}
