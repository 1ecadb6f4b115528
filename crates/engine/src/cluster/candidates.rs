//! The pools that a policy may choose from.

use std::ops::Range;

use crate::cluster::pool::PoolView;
use crate::cluster::sample::Sample;
use crate::cluster::watch::Watch;
use crate::model::id::PoolId;
use crate::model::schema::Schema;

/// The pools as the attempt in progress sees them: live, less what its earlier members took.
pub(crate) trait Candidates {
    /// The schema as it was when it had this many resources, or else the declared ones.
    fn schema(&self, resources: usize) -> &Schema;
    fn incarnation(&self) -> u32;
    fn ask_index(&self) -> usize;
    fn places(&self) -> u32;
    fn first_fit(&self, pools: Range<u32>) -> Option<PoolId>;
    /// Returns whether `visit` broke off.
    fn each_fit(&self, pools: Range<u32>, visit: &mut dyn FnMut(PoolView<'_>) -> bool) -> bool;
    /// Notes that some places are about to be sampled.
    fn prefetch(&self, pools: &[u32]);
    fn sample(&self, pool: PoolId) -> Sample<'_>;
    fn fits(&self, pool: PoolId) -> bool;
    fn changed(&self, watch: &mut Watch, visit: &mut dyn FnMut(usize, Option<PoolView<'_>>));
    /// Whether an earlier member of a gang on distinct pools has it.
    fn is_taken(&self, pool: u32) -> bool;
}

/// Those of `all` that pass a further test.
pub(super) struct Narrowed<'a> {
    pub(super) all: &'a dyn Candidates,
    pub(super) accept: &'a dyn Fn(PoolView<'_>) -> bool,
}

impl Candidates for Narrowed<'_> {
    fn schema(&self, resources: usize) -> &Schema {
        self.all.schema(resources)
    }

    fn incarnation(&self) -> u32 {
        self.all.incarnation()
    }

    fn ask_index(&self) -> usize {
        self.all.ask_index()
    }

    fn places(&self) -> u32 {
        self.all.places()
    }

    fn first_fit(&self, pools: Range<u32>) -> Option<PoolId> {
        let mut found = None;
        self.each_fit(pools, &mut |pool| found.replace(pool.id()).is_none());
        found
    }

    fn each_fit(&self, pools: Range<u32>, visit: &mut dyn FnMut(PoolView<'_>) -> bool) -> bool {
        self.all.each_fit(pools, &mut |pool| (self.accept)(pool) && visit(pool))
    }

    fn prefetch(&self, pools: &[u32]) {
        self.all.prefetch(pools);
    }

    fn sample(&self, pool: PoolId) -> Sample<'_> {
        self.all.sample(pool)
    }

    fn fits(&self, pool: PoolId) -> bool {
        self.all.fits(pool) && self.first_fit(pool.index..pool.index + 1) == Some(pool)
    }

    fn changed(&self, watch: &mut Watch, visit: &mut dyn FnMut(usize, Option<PoolView<'_>>)) {
        self.all.changed(watch, visit);
    }

    fn is_taken(&self, pool: u32) -> bool {
        self.all.is_taken(pool)
    }
}
