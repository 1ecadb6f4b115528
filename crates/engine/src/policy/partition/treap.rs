//! Disjoint ordered sets of pool indices, as treaps that share one table of nodes.
//!
//! A pool is its own node, so moving it between sets allocates nothing.

/// The root of an empty set.
pub(super) const EMPTY: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Treaps {
    /// The left and right child of each pool.
    children: Vec<[u32; 2]>,
}

impl Treaps {
    pub(super) fn grow(&mut self, pools: usize) {
        self.children.resize(pools, [EMPTY; 2]);
    }

    /// Adds a pool that is in no set, and returns the new root.
    pub(super) fn insert(&mut self, root: u32, pool: u32) -> u32 {
        if root == EMPTY || priority(pool) > priority(root) {
            self.children[pool as usize] = self.split(root, pool);
            return pool;
        }
        let (at, side) = (root as usize, usize::from(pool > root));
        self.children[at][side] = self.insert(self.children[at][side], pool);
        root
    }

    /// Removes a pool that is in this set, and returns the new root.
    pub(super) fn remove(&mut self, root: u32, pool: u32) -> u32 {
        let (at, side) = (root as usize, usize::from(pool > root));
        if root == pool {
            return self.merge(self.children[at]);
        }
        self.children[at][side] = self.remove(self.children[at][side], pool);
        root
    }

    /// The least pool in the set that is not below `from`.
    #[inline]
    pub(super) fn next(&self, mut root: u32, from: u32) -> Option<u32> {
        let mut least = None;
        while root != EMPTY {
            least = if root >= from { Some(root) } else { least };
            root = self.children[root as usize][usize::from(root < from)];
        }
        least
    }

    /// The roots of the pools below `pivot`, and of those above.
    fn split(&mut self, root: u32, pivot: u32) -> [u32; 2] {
        if root == EMPTY {
            return [EMPTY; 2];
        }
        let (at, side) = (root as usize, usize::from(pivot > root));
        let mut halves = self.split(self.children[at][side], pivot);
        self.children[at][side] = std::mem::replace(&mut halves[1 - side], root);
        halves
    }

    /// Undoes a split.
    fn merge(&mut self, [low, high]: [u32; 2]) -> u32 {
        if low == EMPTY || high == EMPTY {
            low.min(high)
        } else if priority(low) > priority(high) {
            self.children[low as usize][1] = self.merge([self.children[low as usize][1], high]);
            low
        } else {
            self.children[high as usize][0] = self.merge([low, self.children[high as usize][0]]);
            high
        }
    }
}

/// Mixed twice, so that evenly spaced pools make a shallow tree too.
fn priority(pool: u32) -> u32 {
    let bits = pool.wrapping_mul(0x9e37_79b9);
    (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b)
}
