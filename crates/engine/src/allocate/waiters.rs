//! Callers who are waiting for room.
//!
//! A waiter registers, and then tries to allocate. Whoever adds room does so, and then looks for
//! waiters. With all four steps `SeqCst`, one of the two sees the other, so no wake-up is lost.
//!
//! Whoever finds waiters runs a *round*: it places their requests one on top of another, oldest
//! first, in a transaction that it never commits, and wakes those that fit. Room stays set aside
//! for a woken waiter until it has tried. If it then leaves the room unused, it runs another round.
//!
//! A round passes over waiters who have registered since room was last added, for their own attempt
//! sees that room. So each addition wakes a waiter at most once, and the rounds come to an end.
//!
//! Those who add room never wait for the list's lock. They leave a note that a round is due, which
//! each holder of the lock looks for after it lets go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::Allocator;
use super::order::{Order, Target};
use super::plan::{Hint, Plan};
use crate::cluster::handle::Scratch;
use crate::cluster::transaction::Transaction;
use crate::model::id::{PoolId, QueueId};
use crate::request::Request;
use crate::sync::Ordering::SeqCst;
use crate::sync::tuning::ROUNDS;
use crate::sync::{AtomicU64, Mutex, fence};

/// Why a round is due.
const ROOM_ADDED: u64 = 1;
const ROOM_UNUSED: u64 = 2;
const ATTEMPT_FAILED: u64 = 4;
/// The waiters who are woken to carry on, when a call has run all its rounds.
const SUCCESSORS: usize = 8;
/// When this many waiters have failed to use the same room, all that might use it are woken at once.
const FAILURES: u32 = 4;
/// Each round places every woken waiter again, so while they are more, a success starts none.
const FEW_WOKEN: usize = 64;

#[derive(Default)]
pub(super) struct Waiters {
    /// The number of classes that are asleep, readable without the lock.
    asleep: CachePadded<AtomicU64>,
    due: AtomicU64,
    list: Mutex<List>,
}

/// What a waiter wants, less its policy and filter, which are callers' code.
#[derive(PartialEq, Eq, Hash)]
struct Class {
    request: Request,
    /// None, one for all members, or one for each.
    pools: Box<[PoolId]>,
    queue: Option<QueueId>,
    key: Option<Box<str>>,
    /// Whether it has victims or peers, which a round does not look up.
    has_leases: bool,
}

/// Waiters have numbers, which grow.
#[derive(Default)]
struct List {
    asleep: HashMap<Arc<Class>, BTreeMap<u64, Waker>>,
    woken: BTreeMap<u64, Arc<Class>>,
    next: u64,
    /// Waiters from this number on have had their chance at the room that was last added.
    first_up_to_date: u64,
    failures: u32,
}

/// What a round makes of a waiter.
#[derive(PartialEq, Eq)]
enum Prospect {
    None,
    /// Its call would return.
    Good,
    /// Only trying will tell, and one of its class can try for all.
    Unclear,
}

impl Allocator {
    /// Wakes the waiters that new room may satisfy. If there are none, this is one load.
    #[inline]
    pub(crate) fn notify_waiters(&self) {
        if self.waiters.asleep.load(SeqCst) != 0 {
            self.run_rounds(ROOM_ADDED);
        }
    }

    /// Runs the rounds that are due, unless another thread has the lock and so is going to.
    #[cold]
    fn run_rounds(&self, cause: u64) {
        let Waiters { asleep, due, list } = &self.waiters;
        due.fetch_or(cause, SeqCst);
        for round in 1..=ROUNDS {
            // SeqCst: a thread that leaves a note and then tries the lock, and one that unlocks and
            // then looks for notes, cannot both miss the other.
            fence(SeqCst);
            let Some(mut list) = (due.load(SeqCst) != 0).then(|| list.try_lock()).flatten() else {
                return;
            };
            match due.swap(0, SeqCst) {
                causes if causes & ROOM_ADDED != 0 => {
                    (list.first_up_to_date, list.failures) = (list.next, 0)
                }
                causes => {
                    list.failures =
                        list.failures.saturating_add((causes & ATTEMPT_FAILED != 0).into())
                }
            }
            let mut wakers = self.round(&mut list);
            if round == ROUNDS {
                let oldest: BTreeMap<_, _> = list.heads().collect();
                wakers
                    .extend(oldest.values().take(SUCCESSORS).map(|class| list.wake_first(class).0));
            }
            asleep.store(list.asleep.len() as u64, SeqCst);
            drop(list);
            // A waker's panic is its own task's affair, and has been reported by the panic hook.
            wakers
                .into_iter()
                .for_each(|waker| drop(catch_unwind(AssertUnwindSafe(|| waker.wake()))));
        }
    }

    fn round(&self, list: &mut List) -> Vec<Waker> {
        if list.first_up_to_date == 0 {
            return Vec::new();
        }
        let heads: Vec<_> =
            list.heads().filter(|&(number, _)| number < list.first_up_to_date).collect();
        let (local, keeps_room) = (&mut *self.cluster.handle().0, list.failures < FAILURES);
        let (mut txn, scratch) = Transaction::new(&self.cluster, local);
        if keeps_room && !heads.is_empty() {
            list.woken.values().for_each(|class| _ = self.set_aside(&mut txn, scratch, class));
        }

        let mut oldest: BinaryHeap<_> =
            heads.iter().enumerate().map(|(at, it)| Reverse((it.0, at))).collect();
        let mut wakers = Vec::new();
        while let Some(Reverse((_, at))) = oldest.pop() {
            let prospect = self.set_aside(&mut txn, scratch, &heads[at].1);
            if !keeps_room {
                txn.clear();
            }
            if prospect != Prospect::None {
                let (waker, next) = list.wake_first(&heads[at].1);
                let next = next.filter(|&next| {
                    next < list.first_up_to_date && (prospect == Prospect::Good || !keeps_room)
                });
                wakers.push(waker);
                oldest.extend(next.map(|number| Reverse((number, at))));
            }
        }
        if heads.is_empty() || !keeps_room {
            list.first_up_to_date = 0;
        }
        wakers
    }

    /// Takes room in `txn` for one waiter of a class, if there is any.
    fn set_aside(
        &self,
        txn: &mut Transaction<'_>,
        scratch: &mut Scratch,
        class: &Class,
    ) -> Prospect {
        let may_be_held =
            |key| self.keys.try_lock(key).is_none_or(|it| it.holder(&self.cluster).is_some());
        if class.has_leases || class.key.as_deref().is_some_and(may_be_held) {
            return Prospect::Good;
        }
        let target = match &*class.pools {
            [] => Target::Any,
            &[pool] => Target::One(pool),
            pools => Target::Each(pools),
        };
        let order = Order { target, queue: class.queue, ..Order::new(&class.request.0) };
        let mut plan = Plan::new(txn, scratch, &order, None, Hint::None);
        (plan.steps, plan.optional) = (0, 0);
        let placed = plan.place().inspect_err(|_| plan.undo());
        txn.forget_placed();
        match (placed, txn.take_stale()) {
            (Err(refusal), false) if refusal.is_temporary() && refusal.is_certain() => {
                Prospect::None
            }
            (Err(refusal), _) if refusal.is_temporary() => Prospect::Unclear,
            _ => Prospect::Good,
        }
    }

    /// Changes the list, and then runs any round that fell due meanwhile, or that `change` asks for.
    /// Dropping a waker runs callers' code, so one that is done with leaves through the result.
    fn update_waiters(&self, change: impl FnOnce(&mut List) -> (Option<Waker>, u64)) {
        let mut list = self.waiters.list.lock();
        let (_waker, cause) = change(&mut list);
        self.waiters.asleep.store(list.asleep.len() as u64, SeqCst);
        drop(list);
        self.run_rounds(cause);
    }
}

impl List {
    /// The oldest waiter of each class that is asleep.
    fn heads(&self) -> impl Iterator<Item = (u64, Arc<Class>)> {
        self.asleep.iter().filter_map(|(class, all)| Some((*all.keys().next()?, Arc::clone(class))))
    }

    /// The waker of a class's oldest waiter, who now counts as woken, and the next one's number.
    fn wake_first(&mut self, class: &Arc<Class>) -> (Waker, Option<u64>) {
        let mut numbers = self.asleep[class].keys().copied();
        let (first, next) = (numbers.next().expect("an empty class is removed"), numbers.next());
        self.woken.insert(first, Arc::clone(class));
        (self.remove_sleeper(class, first).expect("it was listed"), next)
    }

    fn remove_sleeper(&mut self, class: &Class, number: u64) -> Option<Waker> {
        let all = self.asleep.get_mut(class)?;
        let waker = all.remove(&number);
        if all.is_empty() {
            self.asleep.remove(class);
        }
        waker
    }
}

/// One caller's place among the waiters, given up on drop.
pub(crate) struct Waiter<'a> {
    allocator: &'a Allocator,
    class: Arc<Class>,
    number: Option<u64>,
    /// Whether room was set aside for the attempt in progress.
    was_woken: bool,
    is_granted: bool,
}

impl<'a> Waiter<'a> {
    pub(crate) fn new(allocator: &'a Allocator, request: &Request, order: &Order<'_>) -> Self {
        let pools = match order.target {
            Target::Any => [].into(),
            Target::One(pool) => [pool].into(),
            Target::Each(pools) => pools.into(),
        };
        let key = order.key.map(Box::from);
        let has_leases = !(order.victims.is_empty() && order.peers.is_empty());
        let class = Class { request: request.clone(), pools, queue: order.queue, key, has_leases };
        Self { allocator, class: class.into(), number: None, was_woken: false, is_granted: false }
    }

    /// Makes an `attempt`. If that fails, `waker` is woken when another may succeed.
    pub(crate) fn attempt<T, E>(
        &mut self,
        waker: &Waker,
        attempt: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let waker = waker.clone();
        self.allocator.update_waiters(|list| {
            self.was_woken = self.number.is_some_and(|number| list.woken.remove(&number).is_some());
            if self.was_woken || self.number.is_none() {
                self.number = Some(list.next);
                list.next += 1;
            }
            let all = list.asleep.entry(Arc::clone(&self.class)).or_default();
            (self.number.and_then(|number| all.insert(number, waker)), 0)
        });
        let result = attempt();
        self.is_granted = result.is_ok();
        if !self.is_granted && std::mem::take(&mut self.was_woken) {
            self.allocator.run_rounds(ATTEMPT_FAILED);
        }
        result
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        self.allocator.update_waiters(|list| {
            // Waiters need not go where the round put them, so even a grant may leave room.
            let leaves_room = list.woken.remove(&number).is_some()
                || (self.was_woken && (!self.is_granted || list.woken.len() <= FEW_WOKEN));
            (list.remove_sleeper(&self.class, number), if leaves_room { ROOM_UNUSED } else { 0 })
        });
    }
}
