//! The engine's metrics. `docs/metrics.md` lists them.

use apportion_metrics::{Sink, Source};

use super::engine::Engine;
use crate::allocate::TIMED_ONE_IN;
use crate::snapshot::Snapshot;

/// Each scrape takes a [snapshot](Engine::snapshot) for the gauges.
impl Source for Engine {
    fn collect(&self, sink: &mut Sink) {
        let (cluster, snapshot) = (self.core.cluster(), self.snapshot());
        let grants = cluster.handles.total(|it| &it.grants);
        sink.counter("apportion_grants_total", "Leases begun.", &[], grants);
        let help = "Leases ended: released, evicted, resized or lost.";
        sink.counter(
            "apportion_releases_total",
            help,
            &[],
            cluster.handles.total(|it| &it.endings),
        );
        for (at, reason) in ["never_fits", "not_now", "over_quota", "other"].into_iter().enumerate()
        {
            let count = cluster.handles.total(|it| &it.refusals[at]);
            sink.counter(
                "apportion_refusals_total",
                "Allocations refused.",
                &[("reason", reason)],
                count,
            );
        }
        let help = "Commits retried because of another commit or a snapshot.";
        sink.counter("apportion_conflicts_total", help, &[], cluster.store.conflicts());
        if let Some(timings) = &self.core.allocator.timings {
            let help = format!(
                "Time to grant or refuse. Sampled: one allocation in {TIMED_ONE_IN} is timed."
            );
            sink.histogram(
                "apportion_allocation_duration_seconds",
                &help,
                &[],
                &timings.allocation.snapshot(),
            );
            let help = "Time to take a snapshot.";
            sink.histogram(
                "apportion_snapshot_duration_seconds",
                help,
                &[],
                &timings.snapshot.snapshot(),
            );
        }
        pool_gauges(&snapshot, sink);
        queue_gauges(&snapshot, sink);
    }
}

fn pool_gauges(snapshot: &Snapshot, sink: &mut Sink) {
    let cordoned = snapshot.pools().filter(|pool| pool.is_cordoned()).count();
    for (state, count) in [("open", snapshot.pools().count() - cordoned), ("cordoned", cordoned)] {
        sink.gauge("apportion_pools", "Pools.", &[("state", state)], count as f64);
    }
    let over = snapshot.pools().filter(|pool| pool.is_overcommitted()).count();
    sink.gauge(
        "apportion_overcommitted_pools",
        "Pools whose leases hold more than they have.",
        &[],
        over as f64,
    );
    let members: usize = snapshot.pools().map(|pool| pool.lease_count()).sum();
    sink.gauge(
        "apportion_lease_members",
        "Live leases, counting each member of a gang.",
        &[],
        members as f64,
    );
    for resource in snapshot.schema().resources() {
        let name = snapshot.schema().name(resource);
        let labels = [("resource", name)];
        let help = "What the pools have, in cores, bytes, devices or ids.";
        sink.gauge("apportion_resource_capacity", help, &labels, snapshot.capacity(name).to_f64());
        let help = "What the leases hold, in cores, bytes, devices or ids.";
        sink.gauge("apportion_resource_used", help, &labels, snapshot.used(name).to_f64());
    }
}

fn queue_gauges(snapshot: &Snapshot, sink: &mut Sink) {
    for queue in snapshot.queues() {
        let help = "Live leases of a queue and its descendants.";
        sink.gauge(
            "apportion_queue_leases",
            help,
            &[("queue", queue.path())],
            queue.lease_count() as f64,
        );
        for resource in snapshot.schema().resources() {
            let name = snapshot.schema().name(resource);
            let labels = [("queue", queue.path()), ("resource", name)];
            let help = "What a queue and its descendants hold, in cores, bytes, devices or ids.";
            sink.gauge("apportion_queue_used", help, &labels, queue.used(name).to_f64());
            if let Some(max) = queue.max(name) {
                let help =
                    "A queue's maximum, in cores, bytes, devices or ids; absent if it has none.";
                sink.gauge("apportion_queue_max", help, &labels, max.to_f64());
            }
        }
    }
}
