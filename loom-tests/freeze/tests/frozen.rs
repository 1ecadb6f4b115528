//! A thread is held at each step of a call, while another goes on using the same pools.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use engine::{Engine, Grant, LeaseId, Ledger, PoolId, Quota, Request, Schema};
use shim::{unheld, while_held};

/// Enough for the tables to reach their size. A leak of one row a round then grows one of them.
const WARM_ROUNDS: usize = 4;
const MEASURED_ROUNDS: usize = 4;

/// Pools with room for two threads' leases at once, so that any refusal is false.
struct Cluster {
    engine: Engine,
    pools: Vec<PoolId>,
    plain: Request,
    gang: Request,
    ports: Request,
}

impl Cluster {
    fn new(pools: usize) -> Self {
        let schema = Schema::builder().scalar("cpu").devices("gpu").ids("ports").build().unwrap();
        let engine = Engine::builder().schema(schema).max_pools(8).max_devices(1).build().unwrap();
        let add = |n| engine.add_pool(&format!("node-{n}"), "cpu:2; gpu:1; ports:[80-81]").unwrap();
        engine.set_queue("root", Quota::new().max("cpu", 2 * pools)).unwrap();
        engine.set_queue("root.ml", Quota::new()).unwrap();
        let cpu = || engine.request().take("cpu", 1);
        Self {
            pools: (0..pools).map(add).collect(),
            plain: cpu().take("gpu", "0.5").build().unwrap(),
            gang: cpu().members(pools).distinct_pools().queue("root.ml").build().unwrap(),
            ports: cpu().any("ports", 1).label_not_in("zone", ["none"]).build().unwrap(),
            engine,
        }
    }

    fn grant(&self, request: &Request) -> Grant {
        self.engine.claim(request).try_grant().unwrap()
    }

    fn audit(&self) -> Ledger {
        let ledger = self.engine.ledger();
        ledger.audit().unwrap();
        assert!(!ledger.snapshot().pools().any(|pool| pool.is_overcommitted()));
        ledger
    }

    /// Takes, sees and releases a lease of each kind, each on the first pool.
    fn round(&self, with_snapshots: bool) {
        for request in [&self.plain, &self.gang, &self.ports] {
            let grant = self.grant(request);
            assert_eq!(grant.pool(), self.pools[0]);
            assert!(!with_snapshots || self.audit().leases().any(|it| it.id() == grant.id()));
            self.engine.release(grant.id()).unwrap();
        }
    }

    /// The rounds without snapshots leave a held scanner's cut unpublished.
    fn keep_working(&self) {
        for with_snapshots in [false, true] {
            let rounds = |count| (0..count).for_each(|_| self.round(with_snapshots));
            rounds(WARM_ROUNDS);
            let growth = allocation_counter::measure(|| rounds(MEASURED_ROUNDS)).bytes_current;
            assert!(growth <= 0, "memory grew by {growth} bytes");
        }
    }

    fn assert_holds_only(&self, lease: Option<LeaseId>) {
        assert!(self.audit().leases().map(|lease| lease.id()).eq(lease));
        lease.into_iter().for_each(|lease| self.engine.release(lease).unwrap());
        self.round(true);
    }
}

/// Holds `call` at each of its steps in turn, each time on a new cluster that `prepare` has had.
/// The call returns the lease that should be left.
fn at_every_step<T: Send>(
    pools: usize,
    prepare: impl Fn(&Cluster) -> T,
    call: impl Fn(&Cluster, T) -> Option<LeaseId> + Sync,
) {
    let run = |step| {
        let cluster = Cluster::new(pools);
        let prepared = prepare(&cluster);
        let left = while_held(step, || call(&cluster, prepared), || cluster.keep_working())?;
        cluster.assert_holds_only(left);
        Some(())
    };
    let steps = (0..).map_while(run).count();
    println!("held at each of {steps} steps");
    assert!(steps > 20, "the call is not going through the shim");
}

fn allocating(request: fn(&Cluster) -> &Request) {
    at_every_step(2, |_| (), |cluster, ()| Some(cluster.grant(request(cluster)).id()));
}

fn releasing(request: fn(&Cluster) -> &Request) {
    let prepare = |cluster: &Cluster| cluster.grant(request(cluster)).id();
    at_every_step(2, prepare, |cluster, id| cluster.engine.release(id).map(|()| None).unwrap());
}

#[test]
fn a_frozen_plain_allocation_stops_nobody() {
    allocating(|cluster| &cluster.plain);
}

#[test]
fn a_frozen_gang_with_a_quota_stops_nobody() {
    allocating(|cluster| &cluster.gang);
}

#[test]
fn a_frozen_allocation_of_ports_stops_nobody() {
    allocating(|cluster| &cluster.ports);
}

#[test]
fn a_frozen_plain_release_stops_nobody() {
    releasing(|cluster| &cluster.plain);
}

#[test]
fn a_frozen_release_of_a_gang_stops_nobody() {
    releasing(|cluster| &cluster.gang);
}

#[test]
fn a_frozen_release_of_ports_stops_nobody() {
    releasing(|cluster| &cluster.ports);
}

#[test]
fn a_frozen_eviction_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.grant(&cluster.ports).id();
    at_every_step(2, prepare, |cluster, victim| {
        Some(cluster.engine.claim(&cluster.plain).evicting(&[victim]).try_grant().unwrap().id())
    });
}

#[test]
fn a_frozen_search_that_finds_nothing_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.engine.request().take("cpu", 3).build().unwrap();
    at_every_step(3, prepare, |cluster, too_large| {
        cluster.engine.claim(&too_large).try_grant().ok().map(|grant| grant.id())
    });
}

#[test]
fn a_frozen_snapshot_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.grant(&cluster.gang).id();
    at_every_step(2, prepare, |cluster, held| {
        let snapshot = cluster.engine.snapshot();
        let leases: Vec<_> = snapshot.pools().map(|pool| pool.lease_count()).collect();
        let in_queues = snapshot.queues().next().unwrap().lease_count();
        assert!(leases[0] >= leases[1] && leases[1] == in_queues, "{leases:?}, {in_queues}");
        Some(held)
    });
}

#[test]
fn a_frozen_ledger_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.grant(&cluster.gang).id();
    at_every_step(2, prepare, |cluster, held| {
        assert!(cluster.audit().leases().any(|lease| lease.id() == held));
        Some(held)
    });
}

#[test]
fn a_frozen_administrator_stops_no_allocation() {
    let change = |cluster: &Cluster, ()| {
        cluster.engine.resize_pool(cluster.pools[0], "cpu:3; gpu:1; ports:[80-82]").unwrap();
        cluster.engine.set_queue("root.ml", Quota::new().max("cpu", 4)).unwrap();
        None
    };
    at_every_step(2, |_| (), change);
}

/// The gang's filter changes a pool that the gang has read, in each of its first attempts, until it
/// posts a ticket. The others wait that out once, so this holds it at some steps only.
#[test]
fn a_frozen_gang_with_a_ticket_only_delays_the_others() {
    const POOLS: usize = 7;
    const FAILURES: usize = 4;
    let run = |step| {
        let (cluster, failures) = (Cluster::new(POOLS), AtomicUsize::new(0));
        let starve = |pool| {
            if pool == cluster.pools[POOLS - 1] && failures.load(Relaxed) < FAILURES {
                failures.fetch_add(1, Relaxed);
                unheld(|| drop(cluster.engine.try_allocate(&cluster.plain).unwrap()));
            }
            true
        };
        let claim = cluster.engine.claim(&cluster.gang).on_each(&cluster.pools).only(&starve);
        let grant = while_held(step, || claim.try_grant().unwrap(), || cluster.round(true))?;
        cluster.assert_holds_only(Some(grant.id()));
        Some(failures.into_inner())
    };
    let failures: Vec<_> = (0..).step_by(29).map_while(run).collect();
    assert_eq!(failures.last(), Some(&FAILURES));
}
