//! What a policy is given, and what it gives back.

use std::any::Any;
use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::cluster::ask::Ask;
use crate::cluster::candidates::{Candidates, Narrowed};
use crate::cluster::pool::{First, Pick, PoolView};
use crate::cluster::sample::Sample;
use crate::cluster::watch::Watch;
use crate::model::bits::bit;
use crate::model::id::PoolId;
use crate::model::schema::Schema;

/// Fewer pools than this tend to stay in a core's own cache.
const UNCACHED: usize = 512;

/// Chooses a pool for one member of a request.
///
/// A policy only advises. The engine checks its choice against the pool as it is at the commit, and
/// if the policy has none, or keeps choosing pools that do not fit, takes the first that does. So no
/// policy can over-commit a pool or cause a false refusal.
///
/// Many threads call a policy at once. Allocation is lock-free only if the policy is.
///
/// ```
/// # use apportion_engine as apportion;
/// use apportion::{Choice, Engine, Policy, Search};
///
/// /// Chooses the pool with the fewest leases.
/// struct Quietest;
///
/// impl Policy for Quietest {
///     fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
///         search.min_by_key(|pool| pool.lease_count())
///     }
/// }
///
/// let engine = Engine::builder().policy(Quietest).build()?;
/// let pools = [engine.add_pool("a", "cpu:8")?, engine.add_pool("b", "cpu:8")?];
/// let request = engine.request().take("cpu", 1).build()?;
/// let leases = [engine.try_allocate(&request)?, engine.try_allocate(&request)?];
/// assert_eq!(leases.map(|lease| lease.pool()), pools);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Policy: Send + Sync {
    /// Chooses a pool, or with `None` leaves it to first fit.
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice>;
}

impl<P: Policy + ?Sized> Policy for Arc<P> {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        P::choose(self, search)
    }
}

impl<P: Policy + ?Sized> Policy for Box<P> {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        P::choose(self, search)
    }
}

/// A policy's answer: a pool, and perhaps which of its devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Choice {
    pub(crate) pool: PoolId,
    pub(crate) pick: Pick,
}

impl Choice {
    /// This pool, and the lowest-numbered devices there that have room.
    pub fn new(pool: PoolId) -> Self {
        Self { pool, pick: Pick::default() }
    }

    /// Takes this device before any other, if it has room.
    pub fn device(mut self, index: usize) -> Self {
        self.pick.preferred |= bit(index);
        self
    }

    /// Puts a share on the fullest device that holds it.
    pub fn fullest_device(mut self) -> Self {
        self.pick.first = First::Fullest;
        self
    }

    /// The pool.
    pub fn pool(&self) -> PoolId {
        self.pool
    }
}

/// What one handle keeps for the policies that it calls.
pub(crate) struct PolicyState {
    /// Where `Search::random` has got to.
    draws: u64,
    memory: Vec<Box<dyn Any + Send>>,
}

impl PolicyState {
    pub(super) fn new(handle: usize) -> Self {
        Self { draws: (handle as u64) << 52, memory: Vec::new() }
    }
}

/// What came of asking a policy.
#[derive(Clone, Copy)]
pub(crate) enum Advice {
    Take(Choice),
    FirstFit,
    NothingFits,
}

/// A [`Policy`]'s view of the member to place, and of the pools as they are now.
///
/// "Fits" takes in everything: room, devices, ids, groups, labels, taints, and what earlier members of the same
/// gang have taken. Other threads go on allocating meanwhile.
pub struct Search<'a> {
    cluster: &'a dyn Candidates,
    ask: &'a Ask,
    state: &'a mut PolicyState,
    is_arrival: bool,
    /// Set once a pass over all the pools has found none that fits, which spares another.
    exhausted: bool,
    /// The index of the pool that `first_fit` last returned.
    found: Option<u32>,
}

impl<'a> Search<'a> {
    #[inline]
    pub(crate) fn consult(
        policy: &dyn Policy,
        cluster: &'a dyn Candidates,
        ask: &'a Ask,
        state: &'a mut PolicyState,
        is_arrival: bool,
    ) -> Advice {
        let mut search = Self { cluster, ask, state, is_arrival, exhausted: false, found: None };
        match policy.choose(&mut search) {
            // The commit would take a pool where the groups are split, and pass over a better one.
            Some(choice)
                if ask.demand.prefers_groups()
                    && search.found != Some(choice.pool.index)
                    && !search.fits(choice.pool) =>
            {
                Advice::FirstFit
            }
            Some(choice) => Advice::Take(choice),
            None if search.exhausted => Advice::NothingFits,
            None => Advice::FirstFit,
        }
    }

    /// What the member asks for.
    pub fn ask(&self) -> &'a Ask {
        self.ask
    }

    /// The index of that among the request's [asks](crate::Request::asks).
    pub fn ask_index(&self) -> usize {
        self.cluster.ask_index()
    }

    /// The engine's schema as it was when the request was built, which the ask's units follow.
    pub fn schema(&self) -> &'a Schema {
        self.cluster.schema(self.ask.units().len())
    }

    /// The resources that the engine was built with.
    pub(crate) fn declared(&self) -> &'a Schema {
        self.cluster.schema(0)
    }

    /// A number that tells this engine from the process's others, for a policy that keeps state and
    /// may serve several. It differs from run to run.
    pub fn engine_id(&self) -> u64 {
        self.cluster.incarnation().into()
    }

    /// One more than the greatest [`PoolId::index`] so far.
    pub fn places(&self) -> usize {
        self.cluster.places() as usize
    }

    /// False when the policy is asked again about a member after a conflict, or about a dry run. A
    /// policy that learns from its requests should count only arrivals.
    pub fn is_arrival(&self) -> bool {
        self.is_arrival
    }

    /// A pseudo-random number below `bound`, or 0 if that is 0. Threads share no state for it, and
    /// with one thread the same calls and `seed` give the same numbers.
    pub fn random(&mut self, seed: u64, bound: usize) -> usize {
        self.state.draws = self.state.draws.wrapping_add(1);
        draw(seed, self.state.draws, bound)
    }

    /// Starts to fetch the pools that the next `N` random numbers below `places` will name.
    pub(crate) fn prefetch_random<const N: usize>(&self, seed: u64) {
        let places = self.places();
        let pool =
            |next: usize| draw(seed, self.state.draws.wrapping_add(next as u64 + 1), places) as u32;
        if places >= UNCACHED {
            self.cluster.prefetch(&std::array::from_fn::<_, N, _>(pool));
        }
    }

    pub(crate) fn sample(&self, pool: PoolId) -> Sample<'a> {
        self.cluster.sample(pool)
    }

    /// The first pool that fits, from index `start` and wrapping round. Full pools are skipped in
    /// bulk.
    #[inline]
    pub fn first_fit(&mut self, start: usize) -> Option<Choice> {
        // The second pass goes to the end again, so that the index can rule out the whole cluster.
        let [rest, before] = self.lap(start);
        let all = if before.is_empty() { before } else { 0..rest.end };
        let found = self.cluster.first_fit(rest).or_else(|| self.cluster.first_fit(all));
        self.exhausted |= found.is_none();
        self.found = found.map(|pool| pool.index);
        found.map(Choice::new)
    }

    /// Visits the pools that fit, from index `start` and wrapping round, until `visit` breaks.
    pub fn each_fit(
        &mut self,
        start: usize,
        mut visit: impl FnMut(PoolView<'_>) -> ControlFlow<()>,
    ) {
        let mut any = false;
        let mut visit = |pool: PoolView<'_>| {
            any = true;
            visit(pool).is_break()
        };
        let [first, second] = self.lap(start);
        if !self.cluster.each_fit(first, &mut visit) {
            self.cluster.each_fit(second, &mut visit);
        }
        self.exhausted |= !any;
    }

    /// Of all the pools that fit, the first with the least key.
    pub fn min_by_key<K: Ord>(&mut self, mut key: impl FnMut(PoolView<'_>) -> K) -> Option<Choice> {
        let mut best: Option<(K, PoolId)> = None;
        self.each_fit(0, |pool| {
            let key = key(pool);
            if best.as_ref().is_none_or(|(least, _)| key < *least) {
                best = Some((key, pool.id()));
            }
            ControlFlow::Continue(())
        });
        best.map(|(_, pool)| Choice::new(pool))
    }

    /// What another policy would choose, if only the pools that `accept` wants did fit. So a policy can
    /// have the first word, and leave the ties to another.
    pub fn delegate(
        &mut self,
        policy: &dyn Policy,
        accept: impl Fn(PoolView<'_>) -> bool,
    ) -> Option<Choice> {
        let cluster = &Narrowed { all: self.cluster, accept: &accept };
        // A policy that is asked twice should learn of the request once.
        let is_arrival = std::mem::take(&mut self.is_arrival);
        let (ask, state) = (self.ask, &mut *self.state);
        let mut search = Search { cluster, ask, state, is_arrival, exhausted: false, found: None };
        match policy.choose(&mut search) {
            Some(choice) if search.fits(choice.pool) => Some(choice),
            _ if search.exhausted => None,
            _ => search.first_fit(0),
        }
    }

    /// Whether the member fits on this pool.
    pub fn fits(&self, pool: PoolId) -> bool {
        self.cluster.fits(pool)
    }

    /// Reports each pool that has changed since `watch` last saw it, whether or not it fits, by
    /// [index](PoolId::index); `None` if it is gone. For a policy that keeps its own index of pools.
    pub fn changed(&self, watch: &mut Watch, mut visit: impl FnMut(usize, Option<PoolView<'_>>)) {
        self.cluster.changed(watch, &mut visit);
    }

    /// As `changed`, but a pool that an earlier member of a gang on distinct pools has taken is
    /// reported as gone, until the gang is over.
    pub(crate) fn changed_candidates(
        &self,
        watch: &mut Watch,
        mut visit: impl FnMut(usize, Option<PoolView<'_>>),
    ) {
        self.changed(watch, |pool, view| {
            visit(pool, view.filter(|_| !self.cluster.is_taken(pool as u32)));
        });
    }

    /// Lends `work` a value that this handle keeps from call to call. A panic discards it.
    pub(crate) fn with_memory<T: Default + Send + 'static, R>(
        &mut self,
        work: impl FnOnce(&mut T, &mut Self) -> R,
    ) -> R {
        let mut value = match self.state.memory.iter().position(|it| it.is::<T>()) {
            Some(at) => self.state.memory.swap_remove(at),
            None => Box::new(T::default()),
        };
        let result = work(value.downcast_mut().expect("it was found by its type"), self);
        self.state.memory.push(value);
        result
    }

    fn lap(&self, start: usize) -> [Range<u32>; 2] {
        let places = self.cluster.places();
        let start = start.min(places as usize) as u32;
        [start..places, 0..start]
    }
}

fn draw(seed: u64, draws: u64, bound: usize) -> usize {
    ((u128::from(scramble(scramble(seed) ^ draws)) * bound as u128) >> 64) as usize
}

/// The finaliser of SplitMix64.
fn scramble(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("ask", self.ask).finish_non_exhaustive()
    }
}
