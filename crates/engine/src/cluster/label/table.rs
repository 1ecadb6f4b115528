//! Each distinct label once, with the pools that bear it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::bearers::{Bearers, GROUP};
use super::constraint::Constraints;
use crate::model::error::{Error, check_length, check_name};
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU64, DashMap};

/// A key and a value. Within an engine, equal labels are the same object.
#[derive(Clone)]
pub(crate) struct Label(Arc<Interned>);

struct Interned {
    key: Box<str>,
    value: Box<str>,
    bearers: Bearers,
}

impl Label {
    pub(crate) fn key(&self) -> &str {
        &self.0.key
    }

    pub(crate) fn value(&self) -> &str {
        &self.0.value
    }

    #[inline(always)]
    pub(super) fn bearers(&self) -> &Bearers {
        &self.0.bearers
    }
}

impl PartialEq for Label {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key(), self.value())
    }
}

pub(crate) struct Labels {
    /// `changes:32 | pool:32`, where the pool is one more than the one being relabelled, or 0.
    relabelling: AtomicU64,
    max_pools: u32,
    interned: DashMap<Box<str>, Label>,
    /// New labels until those that nothing uses are dropped.
    until_sweep: AtomicUsize,
}

/// What a search has learned of the labels: no pool from `first` to the end of `group` is allowed,
/// other than the `pools` of that group.
#[derive(Clone, Copy)]
pub(crate) struct Allowed {
    first: u32,
    group: u32,
    pools: u64,
}

impl Allowed {
    pub(crate) const UNKNOWN: Self = Self { first: u32::MAX, group: 0, pools: 0 };
}

impl Labels {
    pub(crate) fn new(max_pools: u32) -> Self {
        let (relabelling, interned, until_sweep) = Default::default();
        Self { relabelling, max_pools, interned, until_sweep }
    }

    pub(crate) fn intern(&self, key: &str, value: &str) -> Result<Label, Error> {
        check_name("a label's key", key)?;
        check_length("a label's value", value)?;
        let name = format!("{}:{key}{value}", key.len());
        if let Some(label) = self.interned.get(name.as_str()) {
            return Ok(label.clone());
        }
        // Relaxed, both: the count only spreads the cost of sweeping.
        if self.until_sweep.fetch_sub(1, Relaxed) == 0 {
            self.interned.retain(|_, label| Arc::strong_count(&label.0) > 1);
            self.until_sweep.store(self.interned.capacity() / 2 + 8, Relaxed);
        }
        let new = || {
            Label(Arc::new(Interned {
                key: key.into(),
                value: value.into(),
                bearers: Bearers::default(),
            }))
        };
        Ok(self.interned.entry(name.into()).or_insert_with(new).clone())
    }

    /// Runs `commit`, which changes a pool's labels unless it fails, and brings the sets up to date.
    /// Only the administrator calls this.
    pub(crate) fn relabel<T, E>(
        &self,
        pool: u32,
        [old, new]: [&[Label]; 2],
        commit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if old == new {
            return commit();
        }
        let changes = self.relabelling.load(SeqCst).wrapping_add(1 << 32);
        self.relabelling.store(changes | u64::from(pool + 1), SeqCst);
        let result = commit();
        if result.is_ok() {
            for (labels, except, is_bearer) in [(old, new, false), (new, old, true)] {
                labels
                    .iter()
                    .filter(|label| !except.contains(label))
                    .for_each(|label| label.bearers().set(pool, is_bearer, self.max_pools));
            }
        }
        self.relabelling.store(changes, SeqCst);
        result
    }

    /// Runs `read` on the sets until a run is undisturbed. They may be wrong about the pool that
    /// comes with its result.
    #[inline(always)]
    fn read<R>(&self, read: impl Fn() -> R) -> (R, Option<u32>) {
        loop {
            let before = self.relabelling.load(SeqCst);
            let result = read();
            if self.relabelling.load(SeqCst) == before {
                return (result, (before as u32).checked_sub(1));
            }
        }
    }

    /// Whether a pool's labels meet `constraints`, unless they are changing.
    #[inline(always)]
    pub(crate) fn allows(&self, constraints: Constraints<'_>, pool: u32) -> Option<bool> {
        let (allows, changing) = self
            .read(|| constraints.all(|it| it.allowed_in(pool / GROUP) >> (pool % GROUP) & 1 == 1));
        (changing != Some(pool)).then_some(allows)
    }

    /// The first pool from `from` that `constraints` may allow, if one is below `end`.
    #[inline]
    pub(crate) fn next_allowed(
        &self,
        constraints: Constraints<'_>,
        from: u32,
        end: u32,
        known: &mut Allowed,
    ) -> Option<u32> {
        if from < known.first || from / GROUP > known.group {
            return self.find_allowed(constraints, from, end, known);
        }
        match known.pools & u64::MAX << from.saturating_sub(known.group * GROUP) {
            0 => self.find_allowed(constraints, (known.group + 1) * GROUP, end, known),
            pools => Some(known.group * GROUP + pools.trailing_zeros()),
        }
    }

    fn find_allowed(
        &self,
        constraints: Constraints<'_>,
        from: u32,
        end: u32,
        known: &mut Allowed,
    ) -> Option<u32> {
        let mut group = from / GROUP;
        while group < end.div_ceil(GROUP) {
            let ((mut pools, mut next), changing) = self.read(|| allowed_in(constraints, group));
            match changing {
                Some(pool) if pool / GROUP == group => pools |= 1 << (pool % GROUP),
                Some(pool) if pool / GROUP > group => next = next.min(pool / GROUP),
                _ => {}
            }
            pools &= u64::MAX << from.saturating_sub(group * GROUP);
            if pools != 0 {
                *known = Allowed { first: from, group, pools };
                return Some(group * GROUP + pools.trailing_zeros());
            }
            group = next;
        }
        *known = Allowed { first: from, group: end / GROUP, pools: 0 };
        None
    }
}

/// The pools of one group that `constraints` allow, and the next group in which they may allow any.
fn allowed_in(constraints: Constraints<'_>, group: u32) -> (u64, u32) {
    let (mut allowed, mut next) = (u64::MAX, group + 1);
    constraints.all(|constraint| {
        let pools = constraint.allowed_in(group);
        if pools == 0 {
            next = constraint.next_group(group);
        }
        allowed &= pools;
        pools != 0
    });
    (allowed, next)
}

#[cfg(test)]
mod tests {
    use super::super::Constraint;
    use super::*;

    #[test]
    fn a_search_stops_at_a_pool_whose_labels_are_changing_wherever_it_is() {
        let labels = Labels::new(1000);
        let new = [labels.intern("zone", "a").unwrap()];
        let wanted = [Constraint::equal_to(&new[0])];
        let first = || {
            labels
                .next_allowed(Constraints::new(&wanted), 0, 1000, &mut { Allowed::UNKNOWN })
                .ok_or(())
        };
        for pool in (0..1000).rev() {
            assert_eq!(labels.relabel(pool, [&[], &new], first), Ok(pool));
        }
    }
}
