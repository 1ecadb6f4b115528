//! A queue's slot: after the header, the next account to charge, and signed headroom per resource.
//!
//! A lease charges its own queue and that queue's capped ancestors. So a capped queue's account
//! covers its whole subtree, and any other covers only the queue's own leases. An uncapped root
//! is then no point of contention, and its usage is worked out in snapshots.

use super::tree::{Queue, Tree};
use crate::mcas::storage::{Words, WordsMut};
use crate::mcas::{HEADER_WORDS, Status};
use crate::model::layout::Layout;
use crate::sync::AtomicU64;

const ABOVE: usize = HEADER_WORDS;
const HEADROOM: usize = ABOVE + 1;

pub(crate) fn account_words(layout: &Layout) -> usize {
    HEADROOM + layout.resources()
}

pub(crate) struct Account<'a, W: ?Sized>(pub(crate) &'a W);

impl<W: Words + ?Sized> Account<'_, W> {
    #[inline]
    pub(crate) fn status(&self) -> Status {
        Status::of(self.0)
    }

    /// The nearest capped ancestor.
    #[inline]
    pub(crate) fn above(&self) -> Option<u32> {
        (self.0.at(ABOVE) as u32).checked_sub(1)
    }

    #[inline]
    pub(crate) fn headroom(&self, resource: usize) -> i64 {
        self.0.at(HEADROOM + resource) as i64
    }

    /// What has been charged to it, while it was the account of `queue`.
    pub(crate) fn usage(&self, queue: &Queue) -> Usage {
        let used = |resource| queue.limit(resource).wrapping_sub(self.0.at(HEADROOM + resource));
        Usage { leases: self.status().leases, units: (0..queue.maxima.len()).map(used).collect() }
    }
}

impl<W: WordsMut + ?Sized> Account<'_, W> {
    /// Charges one lease with a `sign` of 1, and refunds it with -1.
    #[inline]
    pub(crate) fn charge(&self, units: &[u64], sign: i64) {
        Status::count_leases(self.0, sign);
        for (resource, &units) in units.iter().enumerate() {
            self.0.add(HEADROOM + resource, units.wrapping_mul(-sign as u64));
        }
    }

    /// Makes this the account of `queue`. `None` if the headroom would overflow.
    pub(crate) fn rewrite(
        &self,
        tree: &Tree,
        queue: &Queue,
        status: Status,
        used: &[u64],
    ) -> Option<()> {
        status.write(self.0);
        self.0.put(ABOVE, tree.charged_above(queue).map_or(0, |index| u64::from(index) + 1));
        for (resource, &used) in used.iter().enumerate() {
            let headroom = (queue.limit(resource) as i64).checked_sub_unsigned(used)?;
            self.0.put(HEADROOM + resource, headroom as u64);
        }
        Some(())
    }
}

/// Writes the account `from`, charged as by `Account::charge`, `to` its successor; both are without
/// their headers. Returns whether it is a refund or leaves no overdraft, and the account above.
#[inline(always)]
pub(crate) fn carry_over(
    from: &[AtomicU64],
    to: &[AtomicU64],
    units: &[u64],
    sign: i64,
) -> (bool, Option<u32>) {
    let (above, mut signs) = (from.at(0), 0);
    to.put(0, above);
    let (from, to) = (&from[1..][..units.len()], &to[1..][..units.len()]);
    for (resource, &units) in units.iter().enumerate() {
        let before = from.at(resource);
        let after = before.wrapping_sub(units.wrapping_mul(sign as u64));
        to.put(resource, after);
        signs |= before | after;
    }
    (sign < 0 || signs as i64 >= 0, (above as u32).checked_sub(1))
}

/// What some leases hold together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) leases: u32,
    pub(crate) units: Box<[u64]>,
}

impl Usage {
    pub(crate) fn none(resources: usize) -> Self {
        Self { leases: 0, units: vec![0; resources].into() }
    }

    /// Adds `other` with a `sign` of 1, and takes it away with -1. Wraps, since accounts that were
    /// read at different moments need not agree.
    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        self.leases = self.leases.wrapping_add(other.leases.wrapping_mul(sign as u32));
        for (units, &other) in self.units.iter_mut().zip(&other.units) {
            *units = units.wrapping_add(other.wrapping_mul(sign as u64));
        }
    }

    /// Turns what each account has been charged, by index, into the usage of its whole subtree.
    pub(crate) fn sum_subtrees(tree: &Tree, usage: &mut [Self]) {
        Self::pass_up(tree, tree.queues().rev(), usage, 1);
    }

    /// The reverse of `sum_subtrees`.
    pub(crate) fn split_subtrees(tree: &Tree, usage: &mut [Self]) {
        Self::pass_up(tree, tree.queues(), usage, -1);
    }

    fn pass_up<'a>(
        tree: &Tree,
        order: impl Iterator<Item = &'a Queue>,
        usage: &mut [Self],
        sign: i64,
    ) {
        for queue in order {
            let parent = queue.parent.and_then(|index| tree.at(index));
            if let Some(parent) = parent.filter(|parent| !parent.is_capped())
                && let Ok([own, above]) =
                    usage.get_disjoint_mut([queue.id.index(), parent.id.index()])
            {
                above.add(own, sign);
            }
        }
    }
}
