//! The classes that can go on one pool only, by that pool.
//!
//! A queue's jobs may be pinned all over the cluster, so that its range of pools rules out none, and a
//! search for one pool would look into every queue. So these classes are listed here, and their rows in
//! the indexes fit no pool.

use crate::model::keys::ClassKey;

/// A pool's list is scanned whenever it changes, so any further classes stay with the indexes. Tests have
/// few jobs, and should meet both kinds.
const MOST: usize = if cfg!(test) { 3 } else { 64 };

#[derive(Default)]
pub(super) struct Pinned(Vec<Vec<ClassKey>>);

impl Pinned {
    pub(super) fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn to(&self, pool: usize) -> &[ClassKey] {
        self.0.get(pool).map_or(&[], |all| all)
    }

    /// Moves a class from the list that it is `on` to that of another `pool`, if there is room.
    #[inline]
    pub(super) fn put(&mut self, class: ClassKey, on: &mut Option<usize>, pool: Option<usize>) {
        if *on == pool {
            return;
        }
        on.inspect(|&old| self.0[old].retain(|&it| it != class));
        *on = pool.filter(|&it| self.to(it).len() < MOST);
        if let Some(pool) = *on {
            self.0.resize_with(self.0.len().max(pool + 1), Vec::new);
            self.0[pool].push(class);
        }
    }
}
