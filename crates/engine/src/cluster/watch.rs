//! A reader's memory of the pools, for finding the ones that have changed.

use std::fmt;

use crate::mcas::NEVER_SEEN;

/// Remembers each pool as it was last reported, for [`Engine::changed`](crate::Engine::changed) and
/// [`Search::changed`](crate::Search::changed). A new one has seen nothing.
///
/// It serves one engine at a time. Used with another, it first reports every pool as gone.
#[derive(Clone, Default)]
pub struct Watch {
    incarnation: u32,
    versions: Vec<u64>,
}

impl Watch {
    /// A watch that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The versions seen of this engine's `pools`. Those of any other engine go to `forget`.
    pub(crate) fn versions(
        &mut self,
        incarnation: u32,
        pools: u32,
        forget: impl FnMut(usize),
    ) -> &mut [u64] {
        if std::mem::replace(&mut self.incarnation, incarnation) != incarnation {
            (0..std::mem::take(&mut self.versions).len()).for_each(forget);
        }
        self.versions.resize(pools as usize, NEVER_SEEN);
        &mut self.versions
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("pools", &self.versions.len()).finish()
    }
}
