//! An immutable set of pools that is cheap to change by copying, sparse or dense.

use std::sync::Arc;

/// Pools in a group: one bit each in a mask.
pub(super) const GROUP: u32 = 64;
/// Groups in a block, the unit that a change copies.
const BLOCK: u32 = 64;

/// A group's number, and which of its pools are in the set. Never empty.
type Group = (u32, u64);

/// Blocks in order, each holding its groups in order. No block is empty.
#[derive(Clone, Default)]
pub(super) struct PoolSet(Vec<Arc<[Group]>>);

impl PoolSet {
    /// The first group from `from` that has members.
    pub(super) fn next_group(&self, from: u32) -> Option<Group> {
        let block = self.0.partition_point(|groups| groups[groups.len() - 1].0 < from);
        let groups = self.0.get(block)?;
        Some(groups[groups.partition_point(|&(number, _)| number < from)])
    }

    /// This set with `pool` in it or not.
    pub(super) fn with(&self, pool: u32, member: bool) -> Self {
        let (number, bit) = (pool / GROUP, 1 << (pool % GROUP));
        let mut blocks = self.0.clone();
        let place = blocks.binary_search_by_key(&(number / BLOCK), |groups| groups[0].0 / BLOCK);
        let mut groups = place.map_or_else(|_| Vec::new(), |place| blocks.remove(place).to_vec());
        let at = groups.binary_search_by_key(&number, |&(number, _)| number).unwrap_or_else(|at| {
            groups.insert(at, (number, 0));
            at
        });
        groups[at].1 = if member { groups[at].1 | bit } else { groups[at].1 & !bit };
        groups.retain(|&(_, mask)| mask != 0);
        if !groups.is_empty() {
            blocks.insert(place.unwrap_or_else(|place| place), groups.into());
        }
        Self(blocks)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut set, mut model) = (PoolSet::default(), BTreeSet::new());
        for _ in 0..5000 {
            let (pool, member) = (rng.u32(..40) * 509 + rng.u32(..2), rng.u8(..3) == 0);
            set = set.with(pool, member);
            if member {
                model.insert(pool)
            } else {
                model.remove(&pool)
            };

            let from = rng.u32(..400);
            let expected = model.range(from * GROUP..).next().map(|first| {
                let group = first / GROUP;
                let members = model.range(group * GROUP..(group + 1) * GROUP);
                (group, members.map(|pool| 1 << (pool % GROUP)).sum())
            });
            assert_eq!(set.next_group(from), expected);
        }
    }
}
