//! Each distinct label once, with the pools that bear it.

use std::sync::atomic::AtomicUsize;

use smallvec::SmallVec;

use super::bearers::BLOCK;
use super::constraint::{Constraint, Constraints};
use super::interned::{Feature, Label, Space};
use super::slices::Slices;
use crate::model::bits::{below, ones};
use crate::model::error::{Error, check_length, check_name};
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU64, DashMap};

pub(crate) struct Labels {
    /// `changes:32 | pool:32`, where the pool is one more than the one being relabelled, or 0.
    relabelling: AtomicU64,
    /// How many taints each pool has, in unary: bit `n` is set if it has more than `n`.
    taints: Slices,
    max_pools: u32,
    interned: DashMap<Box<str>, Label>,
    /// New labels until those that nothing uses are dropped.
    until_sweep: AtomicUsize,
}

/// What a search has learned of the labels: no pool from `first` to the end of `block` is allowed,
/// other than the `pools` of that block.
#[derive(Clone, Copy)]
pub(crate) struct Allowed {
    first: u32,
    block: u32,
    pools: u64,
}

impl Allowed {
    pub(crate) const UNKNOWN: Self = Self { first: u32::MAX, block: 0, pools: 0 };
}

impl Labels {
    pub(crate) fn new(max_pools: u32) -> Self {
        let (relabelling, taints, interned, until_sweep) = Default::default();
        Self { relabelling, taints, max_pools, interned, until_sweep }
    }

    /// A key alone.
    pub(crate) fn key(&self, space: Space, key: &str) -> Result<Label, Error> {
        check_name(if space == Space::Taint { "a taint's key" } else { "a label's key" }, key)?;
        Ok(self.intern(format!("{space:?} {key}"), || Label::new_key(space, key)))
    }

    /// A `key` with a value.
    pub(crate) fn value(&self, key: &Label, value: &str) -> Result<Label, Error> {
        let (space, text) = (key.space(), key.text());
        check_length(
            if space == Space::Taint { "a taint's value" } else { "a label's value" },
            value,
        )?;
        Ok(self.intern(format!("{space:?}{}:{text}{value}", text.len()), || key.with_value(value)))
    }

    /// The label of the pools that have a feature of this name.
    pub(crate) fn feature(&self, feature: Feature, name: &str) -> Label {
        self.intern(format!("{feature:?} {name}"), || Label::new_key(Space::Feature, name))
    }

    fn intern(&self, name: String, new: impl FnOnce() -> Label) -> Label {
        if let Some(label) = self.interned.get(name.as_str()) {
            return label.clone();
        }
        // Relaxed, both: the count only spreads the cost of sweeping.
        if self.until_sweep.fetch_sub(1, Relaxed) == 0 {
            self.interned.retain(|_, label| label.is_in_use());
            self.until_sweep.store(self.interned.capacity() / 2 + 8, Relaxed);
        }
        self.interned.entry(name.into()).or_insert_with(new).clone()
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
        let [had, has] =
            [old, new].map(|all| below(all.iter().filter(|it| it.space() == Space::Taint).count()));
        // Before the commit, so that whoever has seen that knows to look for taints.
        self.taints.announce(has);
        let result = commit();
        if result.is_ok() {
            for (labels, except, is_bearer) in [(old, new, false), (new, old, true)] {
                let changed = labels.iter().filter(|label| !except.contains(label));
                changed.for_each(|label| label.set(pool, is_bearer, self.max_pools));
            }
            self.taints.set(pool, had ^ has, has > had, self.max_pools);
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

    /// Whether `constraints` allow every pool. For a caller that has read a pool's main line first,
    /// that holds of the pool for as long as the line stands.
    #[inline(always)]
    pub(crate) fn allow_all(&self, constraints: Constraints<'_>) -> bool {
        constraints.is_empty() && self.taints.used() == 0
    }

    /// Whether a pool's labels meet `constraints`, unless they are changing.
    #[inline(always)]
    pub(crate) fn allows(&self, constraints: Constraints<'_>, pool: u32) -> Option<bool> {
        let (block, is_in) = (pool / BLOCK, |pools: u64| pools >> (pool % BLOCK) & 1 == 1);
        let (allows, changing) = self.read(|| {
            constraints.failing(|it| is_in(it.allowed_in(block))).is_none()
                && is_in(self.tolerated_in(constraints, block))
        });
        (changing != Some(pool)).then_some(allows)
    }

    /// The pools of one block that have no taint which `constraints` do not tolerate.
    #[inline(always)]
    fn tolerated_in(&self, constraints: Constraints<'_>, block: u32) -> u64 {
        match (self.taints.used(), constraints.tolerations) {
            (0, _) | (_, None) => u64::MAX,
            (used, Some(tolerations)) => !self.barred_in(used, tolerations, block),
        }
    }

    /// A pool has one taint under a key, and a request one toleration. So a pool is barred if it has
    /// more taints than it has tolerated ones, which are counted in unary too.
    #[inline(never)]
    fn barred_in(&self, used: u64, tolerations: &[Constraint], block: u32) -> u64 {
        let mut tolerated = SmallVec::<[u64; 4]>::from_elem(0, used.trailing_ones() as usize);
        for mut carry in tolerations.iter().map(|it| it.allowed_in(block)) {
            tolerated
                .iter_mut()
                .for_each(|pools| (*pools, carry) = (*pools | carry, *pools & carry));
        }
        ones(used).fold(0, |barred, bit| barred | self.taints.block(bit, block) & !tolerated[bit])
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
        if from < known.first || from / BLOCK > known.block {
            return self.find_allowed(constraints, from, end, known);
        }
        match known.pools & u64::MAX << from.saturating_sub(known.block * BLOCK) {
            0 => self.find_allowed(constraints, (known.block + 1) * BLOCK, end, known),
            pools => Some(known.block * BLOCK + pools.trailing_zeros()),
        }
    }

    fn find_allowed(
        &self,
        constraints: Constraints<'_>,
        from: u32,
        end: u32,
        known: &mut Allowed,
    ) -> Option<u32> {
        let mut block = from / BLOCK;
        while block < end.div_ceil(BLOCK) {
            let ((mut pools, mut next), changing) =
                self.read(|| self.allowed_in(constraints, block));
            match changing {
                Some(pool) if pool / BLOCK == block => pools |= 1 << (pool % BLOCK),
                Some(pool) if pool / BLOCK > block => next = next.min(pool / BLOCK),
                _ => {}
            }
            pools &= u64::MAX << from.saturating_sub(block * BLOCK);
            if pools != 0 {
                *known = Allowed { first: from, block, pools };
                return Some(block * BLOCK + pools.trailing_zeros());
            }
            block = next;
        }
        *known = Allowed { first: from, block: end / BLOCK, pools: 0 };
        None
    }

    /// The pools of one block that `constraints` allow, and the next block in which they may allow any.
    fn allowed_in(&self, constraints: Constraints<'_>, block: u32) -> (u64, u32) {
        let mut allowed = u64::MAX;
        let unmet = constraints.failing(|constraint| {
            let pools = constraint.allowed_in(block);
            allowed &= pools;
            pools != 0
        });
        match unmet {
            Some(constraint) => (0, constraint.next_block(block)),
            None => (allowed & self.tolerated_in(constraints, block), block + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_stops_at_a_pool_whose_labels_are_changing_wherever_it_is() {
        let labels = Labels::new(1000);
        let new = [labels.value(&labels.key(Space::Label, "zone").unwrap(), "a").unwrap()];
        let wanted = [Constraint::equal_to(&new[0])];
        let first = || {
            labels
                .next_allowed(Constraints::new(&wanted, None), 0, 1000, &mut { Allowed::UNKNOWN })
                .ok_or(())
        };
        for pool in (0..1000).rev() {
            assert_eq!(labels.relabel(pool, [&[], &new], first), Ok(pool));
        }
    }
}
