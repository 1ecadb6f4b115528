//! Building a request.

use std::fmt;
use std::sync::Arc;

use apportion_ranges::RangeSet;
use apportion_resources::Value;

use super::draft::{Draft, add_up};
use super::resolved::{Request, SharedPolicy, Spec};
use crate::cluster::Cluster;
use crate::cluster::ask::{Ask, Selector};
use crate::cluster::label::Constraint;
use crate::cluster::policy::Policy;
use crate::cluster::pool::{IntoResources, flatten};
use crate::cluster::queue::Charge;
use crate::model::amount::{self, Amount};
use crate::model::error::{Error, check_name};
use crate::model::id::PoolId;
use crate::model::limits::MAX_MEMBERS;

/// A gang's progress through them is kept in a mask.
const MAX_PREFERENCES: usize = 64;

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
    cluster: &'e Cluster,
    fault: Option<Error>,
    draft: Draft<'e>,
    count: Option<usize>,
    constraints: Vec<Constraint>,
    preferences: Vec<Constraint>,
    pool: Option<PoolId>,
    spec: Spec,
}

impl<'e> RequestBuilder<'e> {
    pub(crate) fn new(cluster: &'e Cluster) -> Self {
        let spec = Spec {
            incarnation: cluster.frame.incarnation,
            asks: Vec::new(),
            members: 0,
            total: vec![0; cluster.frame.schema.len()].into(),
            queue: None,
            policy: None,
            distinct_pools: false,
            spread_over: None,
            within: None,
            charge: Charge::default(),
            names_high_device: false,
            is_fast: false,
        };
        let (constraints, preferences) = Default::default();
        Self {
            cluster,
            fault: None,
            draft: Draft::new(cluster),
            count: None,
            constraints,
            preferences,
            pool: None,
            spec,
        }
    }

    fn step(mut self, step: impl FnOnce(&mut Self) -> Result<(), Error>) -> Self {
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
        self.step(|this| this.draft.more_ids(resource, count.into(), false))
    }

    /// Asks for `count` ids in a row. This does not combine with [`any`](Self::any).
    pub fn run(self, resource: &str, count: u32) -> Self {
        self.step(|this| this.draft.more_ids(resource, count.into(), true))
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

    fn constraint(
        &self,
        key: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
        negated: bool,
    ) -> Result<Constraint, Error> {
        let labels =
            values.into_iter().map(|value| self.cluster.labels.intern(key, value.as_ref()));
        Ok(Constraint::new(key, labels.collect::<Result<_, _>>()?, negated))
    }

    fn require(
        self,
        key: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
        negated: bool,
    ) -> Self {
        self.step(|this| this.constraint(key, values, negated).map(|it| this.constraints.push(it)))
    }

    /// Allows only pools with this label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.require(key, [value], false)
    }

    /// Allows only pools whose label has one of these values.
    pub fn label_in(self, key: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.require(key, values, false)
    }

    /// Allows only pools whose label has none of these values, or that lack the label.
    pub fn label_not_in(
        self,
        key: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.require(key, values, true)
    }

    /// Prefers pools with this label, if any has room. Of up to 64 preferences, each outranks all
    /// the later ones. The policy chooses among the pools that they leave.
    pub fn prefer(self, key: &str, value: &str) -> Self {
        self.step(|this| {
            if this.preferences.len() == MAX_PREFERENCES {
                return Err(Error::limit(format!(
                    "a request has at most {MAX_PREFERENCES} preferences"
                )));
            }
            this.constraint(key, [value], false).map(|it| this.preferences.push(it))
        })
    }

    /// Allows only this pool. To choose one call by call, see [`Claim::on`](crate::Claim::on).
    pub fn pool(mut self, pool: PoolId) -> Self {
        self.pool = Some(pool);
        self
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
        self.spec.policy = Some(SharedPolicy(Box::new(policy)));
        self
    }

    /// Makes it a gang of `count` like members, which get one lease in one step, or nothing. A gang
    /// has up to 4,096 members, and one of like members is refused only if it does not fit.
    pub fn members(mut self, count: usize) -> Self {
        self.count = Some(count);
        self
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

    /// Puts each member on a pool of its own.
    pub fn distinct_pools(mut self) -> Self {
        self.spec.distinct_pools = true;
        self
    }

    /// Spreads the members over the values of a label, such as `rack`, as evenly as room allows.
    /// Pools without the label are not used.
    pub fn spread_over(mut self, key: &str) -> Self {
        self.spec.spread_over = Some(key.into());
        self.step(|_| check_name("a label's key", key))
    }

    /// Keeps the members within one value of a label, such as `zone`: the first that holds them all.
    /// Pools without the label are not used.
    pub fn within(mut self, key: &str) -> Self {
        self.spec.within = Some(key.into());
        self.step(|_| check_name("a label's key", key))
    }

    /// Finishes the request.
    ///
    /// # Errors
    /// If a resource or queue is unknown; an amount is malformed, negative, finer than its unit or
    /// too large; or a limit is passed.
    pub fn build(self) -> Result<Request, Error> {
        let Self { cluster, fault, draft, count, constraints, preferences, pool, mut spec } = self;
        fault.map_or(Ok(()), Err)?;
        let demand = draft.finish()?;
        let asks_nothing = count.is_none() && demand.units.iter().all(|&units| units == 0);
        if asks_nothing && !spec.asks.is_empty() {
            if pool.is_some() || !constraints.is_empty() || !preferences.is_empty() {
                return Err(Error::invalid("labels and pools go on the requests that are added"));
            }
        } else {
            let count = count.unwrap_or(1);
            check_size(count)?;
            spec.members += count;
            let need = cluster.index.need(&demand);
            spec.asks.insert(
                0,
                Ask {
                    count,
                    demand,
                    need,
                    selector: Selector { constraints, pool },
                    preferences,
                    tags: cluster.layout().tags,
                },
            );
        }
        check_size(spec.members)?;
        for ask in &spec.asks {
            add_up(&mut spec.total, ask.units(), ask.count)
                .ok_or_else(|| Error::invalid("the gang's total is too large"))?;
        }
        let first = &spec.asks[0];
        spec.charge = Charge::new(cluster.layout(), &spec.total);
        spec.names_high_device = spec.asks.iter().any(|ask| ask.demand.names_high_device());
        spec.is_fast = spec.members == 1
            && first.demand.is_narrow()
            && !first.demand.shares_several_devices()
            && first.preferences.is_empty()
            && spec.spread_over.is_none()
            && spec.within.is_none();
        Ok(Request(Arc::new(spec)))
    }
}

fn check_size(members: usize) -> Result<(), Error> {
    match members {
        0 => Err(Error::invalid("a gang needs at least one member")),
        1..=MAX_MEMBERS => Ok(()),
        _ => Err(Error::limit(format!("a gang has at most {MAX_MEMBERS} members, not {members}"))),
    }
}

impl fmt::Debug for RequestBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestBuilder").field("fault", &self.fault).finish_non_exhaustive()
    }
}
