//! A request in the form that the scheduler compares.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::sync::Arc;

use apportion_engine::{Ask, Claim, Engine, Kind, LeaseInfo, PoolId, Refusal, Request, Resource};
use smallvec::SmallVec;

use crate::cache::cluster::{Cluster, Reach};
use crate::model::filter::SharedFilter;
use crate::model::keys::{ParticularsKey, SelectorKey};
use crate::model::reason::Shortage;
use crate::model::rejection::{Rejection, RejectionKind};
use crate::model::stamp::Stamp;
use crate::model::units::{self, Units, WHOLE_DEVICE};

/// Members that are alike.
pub(crate) struct Part {
    pub(crate) count: usize,
    /// It has no trailing zeros, which change no sum and fail no test of room.
    pub(crate) units: Units,
    pub(crate) selector: SelectorKey,
    /// Of each kind of device: how many, and the units of each.
    pub(crate) devices: Vec<(Resource, usize, u64)>,
    /// Whether amounts and devices leave it open where it fits.
    pub(crate) is_particular: bool,
}

/// The host's filter, as it applies to one request.
struct Filtering {
    filter: SharedFilter,
    /// What the host numbers the request's first ask, which is not 0 for a part of its request.
    first_ask: usize,
    allows: Box<Allows>,
}

type Allows = dyn Fn(usize, PoolId, &[(usize, PoolId)]) -> bool + Send + Sync;

pub(crate) struct Shape {
    pub(crate) id: u64,
    /// `None` for a lease that was adopted without one. Of an elastic gang, it is for the least.
    pub(crate) request: Option<Request>,
    /// The request of an elastic gang, as the host built it.
    elastic: Option<Request>,
    pub(crate) parts: SmallVec<[Part; 1]>,
    pub(crate) members: usize,
    /// With no trailing zeros.
    pub(crate) total: Units,
    /// The least that a pool must have for one member, to take any. It is as long as `total`.
    pub(crate) least: Units,
    /// The resources that are more than an amount: devices and ids.
    pub(crate) itemized: Vec<usize>,
    /// Set if it has one part, which is particular.
    pub(crate) particulars: Option<ParticularsKey>,
    /// Whether it has one part, whose amounts and selector alone decide where it fits.
    pub(crate) is_simple: bool,
    /// Of an elastic gang: one more member, and how many of those it may have.
    pub(crate) growth: Option<(Arc<Shape>, usize)>,
    filtering: Option<Filtering>,
    /// The cluster's outline when this was last known to fit.
    fitted: Stamp,
    /// The outline in which the engine refused it on an idle cluster.
    refused: Stamp,
}

fn trimmed(amounts: &[u64]) -> Units {
    units::copy(&amounts[..units::span(amounts)])
}

impl Part {
    fn new(ask: &Ask, engine: &Engine, cluster: &mut Cluster) -> Self {
        let kinds = cluster.schema().resources().filter(|it| it.kind() == Kind::Devices);
        let devices = kinds.map(|it| (it, ask.devices(it).0, ask.devices(it).1));
        let devices = devices.filter(|&(_, count, _)| count > 0).collect();
        let (count, units, is_particular) =
            (ask.count(), trimmed(ask.units()), ask.is_particular());
        let selector = cluster.add_selector(ask.selector(), engine);
        Self { count, units, selector, devices, is_particular }
    }
}

impl Shape {
    fn new(id: u64, request: Option<Request>, parts: SmallVec<[Part; 1]>, total: &[u64]) -> Self {
        let (total, members) = (trimmed(total), parts.iter().map(|it| it.count).sum());
        let mut least = Units::from_elem(u64::MAX, total.len());
        for part in &parts {
            let mut each = part.units.clone();
            each.resize(total.len(), 0);
            let shares = part.devices.iter().filter(|&&(.., share)| share < WHOLE_DEVICE);
            shares.for_each(|&(resource, _, share)| each[resource.index()] = share);
            units::combine(&mut least, &each, u64::min);
        }
        let (itemized, is_simple, growth, filtering, fitted, refused) = Default::default();
        Self {
            id,
            request,
            elastic: None,
            parts,
            members,
            total,
            least,
            itemized,
            particulars: None,
            is_simple,
            growth,
            filtering,
            fitted,
            refused,
        }
    }

    pub(crate) fn of_leases(leases: &[LeaseInfo], request: Option<Request>) -> Self {
        let (mut parts, mut total) = (SmallVec::new(), Units::new());
        for lease in leases {
            units::accumulate(&mut total, &lease.total_units());
            parts.extend((0..lease.placements().len()).map(|member| Part {
                count: 1,
                units: trimmed(lease.units(member)),
                selector: SelectorKey::default(),
                devices: Vec::new(),
                is_particular: false,
            }));
        }
        Self::new(0, request, parts, &total)
    }

    pub(super) fn of_request(
        id: u64,
        request: &Request,
        filter: Option<(&SharedFilter, usize)>,
        engine: &Engine,
        cluster: &mut Cluster,
    ) -> Self {
        let asks = request.asks();
        if let Some(elastic) = asks.iter().position(|it| it.most() > it.count()) {
            let mut part = |count: &dyn Fn(usize) -> usize, first_ask| {
                let counts: Vec<_> = (0..asks.len()).map(count).collect();
                let part = engine.request().part_of(request, &counts).build();
                let filter = filter.map(|(it, _)| (it, first_ask));
                Self::of_request(
                    id,
                    &part.expect("it is less than the whole"),
                    filter,
                    engine,
                    cluster,
                )
            };
            let member = Arc::new(part(&|at| usize::from(at == elastic), elastic));
            let growth = Some((member, request.most_members() - request.members()));
            return Self {
                growth,
                elastic: Some(request.clone()),
                ..part(&|at| asks[at].count(), 0)
            };
        }
        let parts = asks.iter().map(|ask| Part::new(ask, engine, cluster)).collect();
        let mut shape = Self::new(id, Some(request.clone()), parts, request.total_units());
        let asked = cluster.schema().resources().zip(&shape.total).filter(|(_, units)| **units > 0);
        let itemized = asked.filter(|(it, _)| !matches!(it.kind(), Kind::Scalar | Kind::Bytes));
        shape.itemized = itemized.map(|(it, _)| it.index()).collect();
        shape.filtering = filter.map(|(filter, first_ask)| {
            let own = Arc::clone(&filter.0);
            let allows: Box<Allows> =
                Box::new(move |ask, pool, earlier| own.allows(first_ask + ask, pool, earlier));
            Filtering { filter: filter.clone(), first_ask, allows }
        });
        shape.particulars = cluster.particulars.add(request, engine);
        shape.is_simple = shape.is_plain() && shape.itemized.is_empty();
        shape
    }

    /// What the job would ask for if it began again.
    pub(crate) fn whole_request(&self) -> Option<&Request> {
        self.elastic.as_ref().or(self.request.as_ref())
    }

    /// Whether it has one part, and fits wherever something that is at least as large does.
    pub(crate) fn is_plain(&self) -> bool {
        !self.is_particular() && self.is_monotonic()
    }

    /// The same, among shapes that have the same particulars.
    pub(crate) fn is_monotonic(&self) -> bool {
        let [part] = &self.parts[..] else { return false };
        self.filtering.is_none()
            && part.is_particular == self.particulars.is_some()
            && part.devices.iter().all(|&(_, count, share)| count == 1 || share == WHOLE_DEVICE)
            && self.request.as_ref().is_some_and(|it| it.within().or(it.spread_over()).is_none())
    }

    /// Whether the two might want the same devices or ids, which their amounts would not show.
    pub(crate) fn may_clash(&self, other: &Self) -> bool {
        self.itemized.iter().any(|lane| other.itemized.contains(lane))
            || self.is_particular() && other.is_particular()
    }

    pub(crate) fn is_particular(&self) -> bool {
        self.parts.iter().any(|part| part.is_particular)
    }

    /// For each of the `pools` that its members go on, a request for those that go there.
    pub(crate) fn split(
        &self,
        pools: &[PoolId],
        engine: &Engine,
    ) -> impl Iterator<Item = (PoolId, Request)> {
        let parts = self.parts.iter().enumerate().flat_map(|(at, part)| repeat_n(at, part.count));
        let mut counts = BTreeMap::new();
        for (&pool, part) in pools.iter().zip(parts) {
            counts.entry(pool).or_insert_with(|| vec![0; self.parts.len()])[part] += 1;
        }
        counts.into_iter().filter_map(|(pool, counts)| Some((pool, self.some(&counts, engine)?)))
    }

    /// A request for so many members of each part.
    pub(crate) fn some(&self, counts: &[usize], engine: &Engine) -> Option<Request> {
        engine.request().part_of(self.request.as_ref()?, counts).build().ok()
    }

    pub(crate) fn filter(&self) -> Option<&SharedFilter> {
        Some(&self.filtering.as_ref()?.filter)
    }

    /// Whether its filter, if any, lets a member of a part go on a pool.
    #[inline]
    pub(crate) fn allows(&self, part: usize, pool: PoolId, earlier: &[(usize, PoolId)]) -> bool {
        self.filtering.as_ref().is_none_or(|it| (it.allows)(part, pool, earlier))
    }

    #[inline]
    pub(crate) fn filtered<'a>(&'a self, claim: Claim<'a>) -> Claim<'a> {
        self.filtering.as_ref().map_or(claim, |it| claim.only_each(&*it.allows))
    }

    /// Tells its filter where the members have started.
    #[inline]
    pub(crate) fn report_start(&self, pools: &[PoolId]) {
        if let Some(Filtering { filter, first_ask, .. }) = &self.filtering {
            let asks =
                (*first_ask..).zip(&self.parts).flat_map(|(ask, it)| repeat_n(ask, it.count));
            filter.0.started(&asks.zip(pools.iter().copied()).collect::<Vec<_>>());
        }
    }

    /// Whether members may share a pool.
    pub(crate) fn may_pack(&self) -> bool {
        self.members > 1 && !self.request.as_ref().is_some_and(Request::has_distinct_pools)
    }

    /// The most members of a part that one pool could have.
    pub(crate) fn most_on_a_pool(&self, part: &Part) -> usize {
        if self.may_pack() { part.count } else { 1 }
    }

    pub(crate) fn reach(&self, cluster: &Cluster) -> Reach {
        self.parts
            .iter()
            .map(|it| cluster.selectors().reach(it.selector))
            .fold(Reach::NONE, Reach::join)
    }

    /// Whether a member could go on a pool, were it idle.
    pub(crate) fn could_use(&self, cluster: &Cluster, pool: usize) -> bool {
        let suits = |it: &Part| {
            cluster.admits(it.selector, pool) && units::fits(&it.units, cluster.at(pool).capacity())
        };
        // What a filter allows of a gang depends on where its other members go.
        let is_allowed = || cluster.at(pool).id().is_some_and(|id| self.allows(0, id, &[]));
        self.parts.iter().any(suits)
            && (self.filtering.is_none() || self.members > 1 || is_allowed())
    }

    /// Each member's amounts, beside its entry of `pools`.
    pub(crate) fn on<'a>(
        &'a self,
        pools: &'a [PoolId],
    ) -> impl Iterator<Item = (PoolId, &'a [u64])> {
        let (mut parts, mut left, mut units) = (self.parts.iter(), 0, &[][..]);
        pools.iter().map_while(move |&pool| {
            while left == 0 {
                (left, units) = parts.next().map(|part| (part.count, &part.units[..]))?;
            }
            left -= 1;
            Some((pool, units))
        })
    }

    /// Notes a refusal, and says whether it shows that the shape never fits. Unlike members can get
    /// in each other's way, which no explanation foresees.
    pub(crate) fn is_refused_for_good(&self, cluster: &Cluster) -> bool {
        let for_good = self.parts.len() > 1 && self.filtering.is_none() && cluster.is_idle();
        if for_good {
            self.refused.set(cluster.outline());
        }
        for_good
    }

    /// Fails if even an idle cluster, with everything in service, has no room.
    #[inline]
    pub(crate) fn could_fit(
        &self,
        engine: &Engine,
        cluster: &mut Cluster,
    ) -> Result<(), Rejection> {
        if self.refused.is(cluster.outline()) {
            return Err(never("its members find no arrangement even on an idle cluster"));
        }
        if let Some(request) = self.request.as_ref().filter(|_| !self.fitted.is(cluster.outline()))
        {
            self.judge(request, engine, cluster)?;
            self.fitted.set(cluster.outline());
        }
        Ok(())
    }

    /// The usual ways to fit, or not to, are told without a look at every pool.
    fn judge(
        &self,
        request: &Request,
        engine: &Engine,
        cluster: &mut Cluster,
    ) -> Result<(), Rejection> {
        let mut is_sure = self.is_plain() && self.members == 1;
        for part in &self.parts {
            let largest = cluster.largest(part.selector);
            if largest.holding(&part.units).next().is_none() {
                return Err(match largest.shortfall(&part.units) {
                    Some((lane, most)) => too_large(cluster, part, lane, part.units[lane], most),
                    None => ruled_out(request, engine, cluster, part),
                });
            }
            is_sure &= largest.is_exact();
        }
        let over = (0..self.total.len()).find(|&lane| self.total[lane] > cluster.capacity()[lane]);
        if let Some(lane) = over.filter(|_| !cluster.is_impaired()) {
            let part = &self.parts[0];
            if cluster.selectors().count(part.selector) == cluster.len() {
                return Err(too_large(
                    cluster,
                    part,
                    lane,
                    self.total[lane],
                    cluster.capacity()[lane],
                ));
            }
        }
        if is_sure || self.is_simple && self.has_places(cluster) {
            return Ok(());
        }
        let snapshot = cluster.snapshot(engine);
        if snapshot.could_ever_fit(request) || self.awaits_repair(cluster) {
            return Ok(());
        }
        let explanation = snapshot.explain(request);
        let message = explanation.refusal().map(Refusal::to_string).unwrap_or_default();
        let shortage = explanation.refusal().and_then(Refusal::shortfall).map(Shortage::from);
        Err(never(message + &excluding(explanation.pools_excluded())).short_of(shortage))
    }

    /// Whether, by amounts, each part has enough places among the pools as they were installed.
    fn has_places(&self, cluster: &Cluster) -> bool {
        self.parts.iter().all(|part| {
            let (mut places, most) = (0, self.most_on_a_pool(part));
            cluster.selectors().pools(part.selector).any(|pool| {
                places += units::times(&part.units, &cluster.at(pool).installed(), most);
                places >= part.count
            })
        })
    }

    /// Whether it might fit once the devices that are out of service are back.
    fn awaits_repair(&self, cluster: &Cluster) -> bool {
        let lacks_devices = |part: &Part| {
            let is_short =
                |pool| part.devices.iter().any(|it| cluster.at(pool).disabled(it.0.index()) != 0);
            cluster.selectors().pools(part.selector).any(is_short)
        };
        cluster.is_impaired() && self.parts.iter().any(lacks_devices) && self.has_places(cluster)
    }
}

fn never(message: impl std::fmt::Display) -> Rejection {
    Rejection::new(RejectionKind::NeverFits, message)
}

fn excluding(pools: usize) -> String {
    if pools == 0 {
        String::new()
    } else {
        format!(" (its constraints rule out {pools} of the pools)")
    }
}

fn too_large(cluster: &Cluster, part: &Part, lane: usize, asked: u64, available: u64) -> Rejection {
    let resource = cluster.schema().resources().nth(lane).expect("a lane is a resource");
    let shortage = Shortage::of(cluster.schema(), resource, asked, available);
    let excluded = excluding(cluster.len() - cluster.selectors().count(part.selector));
    never(format!("never fits in the cluster: {shortage}{excluded}")).short_of(Some(shortage))
}

/// For a part whose selector allows no pool. Any one of them shows why.
fn ruled_out(request: &Request, engine: &Engine, cluster: &Cluster, part: &Part) -> Rejection {
    let pool = (0..cluster.places()).find_map(|pool| cluster.at(pool).id());
    let example = pool.and_then(|pool| {
        let obstacle = engine.claim(request).on(pool).dry_run().err()?.obstacle()?.clone();
        Some(format!("; pool {:?}, for one, {obstacle}", engine.pool_name(pool)?))
    });
    let excluded = excluding(cluster.len() - cluster.selectors().count(part.selector));
    never(format!("never fits in the cluster{}{excluded}", example.unwrap_or_default()))
}
