//! The shapes of requests, each distinct one worked out once.

use std::sync::Arc;

use apportion_engine::{Engine, Request};
use foldhash::HashMap;

use super::shape::Shape;
use crate::cache::cluster::Cluster;
use crate::model::filter::SharedFilter;

/// How many requests are remembered by their amounts alone.
const RECENT: usize = 256;
/// The multiplier of Fibonacci hashing.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
/// So many shapes that no job uses are not worth a sweep.
const SLACK: usize = 4096;

#[derive(Default)]
pub(crate) struct Shapes {
    known: HashMap<(Request, Option<SharedFilter>), Arc<Shape>>,
    /// Hosts reuse requests. Hashing a whole one is slow, and comparing it with its clone is not.
    recent: Vec<Option<(Request, Arc<Shape>)>>,
    made: u64,
    /// How many the last sweep left.
    kept: usize,
}

impl Shapes {
    pub(crate) fn of(
        &mut self,
        request: Request,
        filter: Option<&SharedFilter>,
        engine: &Engine,
        cluster: &mut Cluster,
    ) -> Arc<Shape> {
        if self.known.len() >= 2 * self.kept + SLACK {
            self.sweep(cluster);
        }
        self.recent.resize(RECENT, None);
        let mix =
            |hash: u64, &units: &u64| (hash.rotate_left(29) ^ units).wrapping_mul(GOLDEN_RATIO);
        let hash = request.total_units().iter().fold(0, mix);
        let recent = &mut self.recent[(hash >> (u64::BITS - RECENT.ilog2())) as usize];
        let is_same = |it: &&mut (Request, Arc<Shape>)| it.0 == request && it.1.filter() == filter;
        if let Some((latest, shape)) = recent.as_mut().filter(is_same) {
            *latest = request;
            return Arc::clone(shape);
        }
        let shape = self.known.entry((request.clone(), filter.cloned())).or_insert_with(|| {
            self.made += 1;
            Arc::new(Shape::of_request(
                self.made,
                &request,
                filter.map(|it| (it, 0)),
                engine,
                cluster,
            ))
        });
        *recent = Some((request, Arc::clone(shape)));
        Arc::clone(shape)
    }

    /// Drops the shapes, and then the selectors, that nothing uses.
    pub(crate) fn sweep(&mut self, cluster: &mut Cluster) {
        self.recent.clear();
        self.known.retain(|_, shape| Arc::strong_count(shape) > 1);
        self.known.shrink_to_fit();
        self.kept = self.known.len();
        let parts = self.known.values().flat_map(|shape| &shape.parts);
        cluster.particulars.retain(&self.known.values().filter_map(|it| it.particulars).collect());
        cluster.retain_selectors(&parts.map(|part| part.selector).collect());
    }
}
