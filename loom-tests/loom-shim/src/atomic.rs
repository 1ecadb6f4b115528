//! An atomic word that makes up for two gaps in loom, both by loading with an exchange that fails.
//!
//! Loom takes `SeqCst` accesses for `AcqRel`, so such a load could be stale. An exchange reads the
//! newest value, as the load must when the stores are `SeqCst` too. Putting `SeqCst` fences around
//! the accesses would also do, but they would order the `Relaxed` data as well, and so hide the
//! loss of any of the engine's own fences.
//!
//! Loom also remembers only the last access to a word. If one thread loads it, and another loads it
//! and then stores, it sees no conflict and never tries the other order. An exchange conflicts with
//! loads, so a load that follows another thread's is made as one, if it is the first since a
//! `SeqCst` load. A read of a slot is thus preempted at its start, and torn by stale values.
//!
//! So is every load once an execution has had its allowance of stale values.
//!
//! Most words of a line keep one value throughout a model, and would only multiply the schedules.
//! So until the race has touched a word in some other way, loom is not told of a relaxed store that
//! leaves it as it is, nor of a relaxed load in the middle of a run.

use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64 as Plain, AtomicUsize};

use crate::stage::{Proxy, Stage};

const UNBOUND: usize = usize::MAX;
/// An offset that no word reaches.
const NEVER: u64 = 0x5bd1_e995_9e37_79b9;

/// As the standard library's.
#[derive(Debug)]
pub struct AtomicU64 {
    // Both are atomic only to be `Sync`: there is one real thread.
    newest: Plain,
    proxy: AtomicUsize,
}

impl Default for AtomicU64 {
    fn default() -> Self {
        Self::new(0)
    }
}

impl AtomicU64 {
    /// Runs `access` on the proxy, with its base. `None` outside a race.
    fn race<R>(&self, is_load: bool, access: impl FnOnce(&Proxy, u64) -> R) -> Option<R> {
        let stage = Stage::current()?;
        let proxy = self.proxy(&stage);
        let result = stage.step(|| access(proxy, proxy.base.get()));
        proxy.reader.set(is_load.then(|| stage.racer()));
        Some(result)
    }

    fn proxy<'a>(&self, stage: &'a Stage) -> &'a Proxy {
        if self.proxy.load(Relaxed) == UNBOUND {
            self.proxy.store(stage.bind(self.newest()), Relaxed);
        }
        &stage.proxies[self.proxy.load(Relaxed)]
    }

    fn is_untouched(&self) -> bool {
        self.proxy.load(Relaxed) == UNBOUND
    }

    fn newest(&self) -> u64 {
        self.newest.load(Relaxed)
    }

    fn may_be_stale(&self, stage: &Stage) -> bool {
        let follows_another = self.proxy(stage).reader.get().is_some_and(|it| it != stage.racer());
        stage.stale_loads.get() > 0 && (stage.is_in_run.get() || !follows_another)
    }

    fn always_update(&self, order: Ordering, update: impl Fn(u64) -> u64) -> u64 {
        let mut old = self.newest();
        while let Err(newer) = self.compare_exchange(old, update(old), order, Relaxed) {
            old = newer;
        }
        old
    }
}

#[allow(missing_docs, clippy::missing_errors_doc, reason = "as in the original")]
impl AtomicU64 {
    pub const fn new(value: u64) -> Self {
        Self { newest: Plain::new(value), proxy: AtomicUsize::new(UNBOUND) }
    }

    pub fn load(&self, order: Ordering) -> u64 {
        let Some(stage) = Stage::current() else { return self.newest() };
        if order == Relaxed && stage.is_in_run.get() && self.is_untouched() {
            return self.newest();
        }
        let is_plain = order != SeqCst && self.may_be_stale(&stage);
        let loaded = self.race(is_plain, |Proxy { offset, .. }, base| {
            base.wrapping_add(match is_plain {
                true => offset.load(order),
                false => offset.compare_exchange(NEVER, NEVER, order, order).unwrap_err(),
            })
        });
        stage.is_in_run.set(order != SeqCst);
        if loaded != Some(self.newest()) {
            stage.stale_loads.set(stage.stale_loads.get().saturating_sub(1));
        }
        loaded.expect("the race is on")
    }

    pub fn store(&self, value: u64, order: Ordering) {
        if order == Relaxed && value == self.newest() && self.is_untouched() {
            return;
        }
        self.race(false, |proxy, base| proxy.offset.store(value.wrapping_sub(base), order));
        self.newest.store(value, Relaxed);
    }

    pub fn swap(&self, value: u64, order: Ordering) -> u64 {
        let old = self.race(false, |proxy, base| {
            proxy.offset.swap(value.wrapping_sub(base), order).wrapping_add(base)
        });
        old.unwrap_or(self.newest.swap(value, Relaxed))
    }

    pub fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        let found = self.race(false, |proxy, base| {
            let (old, new) = (old.wrapping_sub(base), new.wrapping_sub(base));
            let (Ok(found) | Err(found)) =
                proxy.offset.compare_exchange(old, new, success, failure);
            found.wrapping_add(base)
        });
        match found.unwrap_or_else(|| self.newest()) {
            found if found == old => {
                self.newest.store(new, Relaxed);
                Ok(old)
            }
            found => Err(found),
        }
    }

    pub fn fetch_add(&self, delta: u64, order: Ordering) -> u64 {
        let old =
            self.race(false, |proxy, base| proxy.offset.fetch_add(delta, order).wrapping_add(base));
        old.unwrap_or(self.newest.fetch_add(delta, Relaxed))
    }

    pub fn fetch_sub(&self, delta: u64, order: Ordering) -> u64 {
        self.fetch_add(delta.wrapping_neg(), order)
    }

    pub fn fetch_or(&self, bits: u64, order: Ordering) -> u64 {
        self.always_update(order, |old| old | bits)
    }

    pub fn fetch_max(&self, value: u64, order: Ordering) -> u64 {
        self.always_update(order, |old| old.max(value))
    }

    pub fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut update: impl FnMut(u64) -> Option<u64>,
    ) -> Result<u64, u64> {
        let mut old = self.load(fetch);
        while let Some(new) = update(old) {
            match self.compare_exchange(old, new, set, fetch) {
                Ok(_) => return Ok(old),
                Err(newer) => old = newer,
            }
        }
        Err(old)
    }
}

/// As the standard library's.
pub fn fence(order: Ordering) {
    if Stage::current().is_some() {
        loom::sync::atomic::fence(order);
    }
}
