//! A thread is held at each step of a call, while another goes on using the same pools.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};

use apportion_metrics::render;
use engine::policy::Spread;
use engine::{
    Engine, Grant, Kind, LeaseId, LeaseStatus, Ledger, PoolId, PoolSpec, Quota, Request, Schema,
    Watch,
};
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
    /// Of a queue that has room enough to give credit.
    on_credit: Request,
    /// Those that only some clusters can serve.
    others: Vec<Request>,
}

impl Cluster {
    fn new(pools: usize) -> Self {
        let schema = Schema::builder().scalar("cpu").devices("gpu").ids("ports").build().unwrap();
        let engine = Engine::builder().schema(schema).max_pools(8).max_devices(1).build().unwrap();
        let add = |n| engine.add_pool(&format!("node-{n}"), "cpu:2; gpu:1; ports:[80-81]").unwrap();
        engine.set_queue("root", Quota::new().max("cpu", 2 * pools)).unwrap();
        engine.set_queue("root.ml", Quota::new()).unwrap();
        engine.set_queue("large", Quota::new().max("cpu", 100)).unwrap();
        let cpu = || engine.request().take("cpu", 1);
        Self {
            pools: (0..pools).map(add).collect(),
            plain: cpu().take("gpu", "0.5").build().unwrap(),
            gang: cpu().members(pools).distinct_pools().queue("root.ml").build().unwrap(),
            ports: cpu().any("ports", 1).label_not_in("zone", ["none"]).build().unwrap(),
            on_credit: cpu().queue("large").build().unwrap(),
            others: Vec::new(),
            engine,
        }
    }

    /// Gives the first pool a group, device memory and an added resource, and taints the last.
    fn with_hardware(mut self) -> Self {
        let engine = &self.engine;
        engine.add_resource("fpga", Kind::Scalar).unwrap();
        engine.update_pool(self.pools[0], hardware()).unwrap();
        engine.taint(engine.add_pool("tainted", "cpu:1").unwrap(), "broken", "").unwrap();
        let share = || engine.request().take("gpu", "0.5");
        let in_details =
            share().device_memory("gpu", 40).fresh("ports", 1).take("fpga", 1).queue("large");
        let others = [share().any("ports", 1).same_group("socket").tolerate("spot"), in_details];
        self.others = others.map(|it| it.build().unwrap()).into();
        self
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
        for request in
            [&self.plain, &self.gang, &self.ports, &self.on_credit].into_iter().chain(&self.others)
        {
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

fn hardware() -> PoolSpec {
    let node = PoolSpec::new("cpu:2; gpu:1; ports:[80-81]; fpga:2").device_memory("gpu", 80);
    node.group("socket", "gpu:[0]; ports:[80-81]")
}

/// Holds `call` at each of its steps in turn, each time on a new cluster that `prepare` has had.
/// The call returns the lease that should be left.
fn at_every_step<T: Send>(
    new: impl Fn() -> Cluster,
    prepare: impl Fn(&Cluster) -> T,
    call: impl Fn(&Cluster, T) -> Option<LeaseId> + Sync,
) {
    let run = |step| {
        let cluster = new();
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
    at_every_step(
        || Cluster::new(2),
        |_| (),
        |cluster, ()| Some(cluster.grant(request(cluster)).id()),
    );
}

fn releasing(request: fn(&Cluster) -> &Request) {
    let prepare = |cluster: &Cluster| cluster.grant(request(cluster)).id();
    at_every_step(
        || Cluster::new(2),
        prepare,
        |cluster, id| cluster.engine.release(id).map(|()| None).unwrap(),
    );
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
    at_every_step(
        || Cluster::new(2),
        prepare,
        |cluster, victim| {
            Some(cluster.engine.claim(&cluster.plain).evicting(&[victim]).try_grant().unwrap().id())
        },
    );
}

#[test]
fn a_frozen_search_that_finds_nothing_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.engine.request().take("cpu", 3).build().unwrap();
    at_every_step(
        || Cluster::new(3),
        prepare,
        |cluster, too_large| {
            cluster.engine.claim(&too_large).try_grant().ok().map(|grant| grant.id())
        },
    );
}

#[test]
fn a_frozen_snapshot_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.grant(&cluster.gang).id();
    at_every_step(
        || Cluster::new(2),
        prepare,
        |cluster, held| {
            let snapshot = cluster.engine.snapshot();
            let leases: Vec<_> = snapshot.pools().map(|pool| pool.lease_count()).collect();
            let in_queues = snapshot.queues().last().unwrap().lease_count();
            assert!(leases[0] >= leases[1] && leases[1] == in_queues, "{leases:?}, {in_queues}");
            Some(held)
        },
    );
}

#[test]
fn a_frozen_ledger_stops_nobody() {
    let prepare = |cluster: &Cluster| cluster.grant(&cluster.gang).id();
    at_every_step(
        || Cluster::new(2),
        prepare,
        |cluster, held| {
            assert!(cluster.audit().leases().any(|lease| lease.id() == held));
            Some(held)
        },
    );
}

#[test]
fn a_frozen_record_stops_nobody_and_misses_nothing() {
    let prepare = |cluster: &Cluster| {
        let mut journal = cluster.engine.journal();
        assert!(journal.record().is_some());
        (journal, cluster.grant(&cluster.gang).id())
    };
    at_every_step(
        || Cluster::new(2),
        prepare,
        |_, (mut journal, held)| {
            let record = journal.record().unwrap();
            record.ledger().audit().unwrap();
            assert!(record.begun().any(|lease| lease.id() == held));
            Some(held)
        },
    );
}

/// The other thread's ledgers now rest on the marks, which it must set for the commit that it finishes.
#[test]
fn a_frozen_allocation_hides_from_no_journal() {
    let run = |step| {
        let cluster = Cluster::new(2);
        let mut journal = cluster.engine.journal();
        // A new block of records is read whether or not it is marked.
        cluster.round(false);
        let mut begun = Vec::new();
        // Nothing else allocates, since a lease beside the frozen one would leave the same mark.
        let mut record = || {
            cluster.audit();
            begun.extend(journal.record().iter().flat_map(|it| it.begun()).map(|lease| lease.id()));
        };
        record();
        let lease = while_held(step, || cluster.grant(&cluster.gang).id(), &mut record)?;
        record();
        assert_eq!(begun, [lease]);
        Some(())
    };
    assert!((0..).map_while(run).count() > 20, "the call is not going through the shim");
}

#[test]
fn a_frozen_administrator_stops_no_allocation() {
    let change = |cluster: &Cluster, ()| {
        cluster.engine.resize_pool(cluster.pools[0], "cpu:3; gpu:1; ports:[80-82]").unwrap();
        cluster.engine.relabel_pool(cluster.pools[0], [("zone", "a")]).unwrap();
        cluster.engine.set_queue("root.ml", Quota::new().max("cpu", 4)).unwrap();
        cluster.engine.set_queue("large", Quota::new().max("cpu", 2)).unwrap();
        None
    };
    at_every_step(|| Cluster::new(2), |_| (), change);
}

fn two_with_hardware() -> Cluster {
    Cluster::new(2).with_hardware()
}

#[test]
fn a_frozen_choice_of_group_stops_nobody() {
    at_every_step(two_with_hardware, |_| (), |it, ()| Some(it.grant(&it.others[0]).id()));
}

#[test]
fn a_frozen_change_to_a_pools_details_stops_nobody() {
    let tagged = |it: &Cluster| {
        let request = it.engine.request().take("fpga", 1).device_memory("gpu", 40).apart("db");
        request.queue("large").build().unwrap()
    };
    at_every_step(two_with_hardware, tagged, |it, request| {
        it.engine.release(it.grant(&request).id()).map(|()| None).unwrap()
    });
}

#[test]
fn frozen_separate_leases_stop_nobody() {
    at_every_step(
        || Cluster::new(2),
        |_| (),
        |Cluster { engine, gang, .. }, ()| {
            let members = engine.claim(gang).try_grant_each().unwrap();
            engine.release(members[0].id()).map(|()| Some(members[1].id())).unwrap()
        },
    );
}

#[test]
fn a_frozen_description_of_hardware_stops_no_allocation() {
    at_every_step(
        || Cluster::new(2),
        |_| (),
        |Cluster { engine, pools, .. }, ()| {
            engine.add_resource("fpga", Kind::Scalar).unwrap();
            engine.update_pool(pools[0], hardware().label("gen", "3")).unwrap();
            engine
                .add_pool("tainted", PoolSpec::new("cpu:1").taint("broken", ""))
                .map(|_| None)
                .unwrap()
        },
    );
}

#[test]
fn a_frozen_loan_stops_nobody() {
    allocating(|cluster| &cluster.on_credit);
}

#[test]
fn a_frozen_refund_to_a_wallet_stops_nobody() {
    releasing(|cluster| &cluster.on_credit);
}

#[test]
fn a_frozen_threads_credit_can_be_recalled() {
    let run = |step| {
        let cluster = Cluster::new(1);
        let Cluster { engine, on_credit, .. } = &cluster;
        engine.resize_pool(cluster.pools[0], "cpu:100").unwrap();
        let rest = engine.request().take("cpu", 99).queue("large").build().unwrap();
        let spend = || (drop(engine.try_allocate(on_credit).unwrap()), cluster.grant(on_credit));
        while_held(step, spend, || _ = cluster.grant(&rest))
            .map(|_| assert_eq!(cluster.audit().leases().len(), 2))
    };
    assert!((0..).map_while(run).count() > 100);
}

#[test]
fn a_frozen_watch_hides_no_change_from_a_snapshot() {
    at_every_step(
        || Cluster::new(3),
        |cluster| cluster.round(false),
        |cluster, ()| {
            cluster.engine.changed(&mut Watch::new(), |_, _| {});
            None
        },
    );
}

#[test]
fn a_frozen_removal_stops_no_allocation_even_on_its_pool() {
    let run = |step| {
        let (cluster, mut late) = (Cluster::new(1), None);
        let (engine, early) = (&cluster.engine, cluster.grant(&cluster.ports).id());
        let take = || {
            late = engine.claim(&cluster.plain).try_grant().ok().or_else(|| {
                assert_eq!(cluster.audit().snapshot().pools().count(), 0);
                None
            })
        };
        let lost = while_held(step, || engine.remove_pool(cluster.pools[0]).unwrap(), take)?;
        let expected = [early].into_iter().chain(late.map(|grant| grant.id()));
        assert_eq!(lost.iter().map(|it| it.id()).collect::<BTreeSet<_>>(), expected.collect());
        Some(())
    };
    assert!((0..).map_while(run).count() > 100);
}

/// Once the writer has marked its cell, it has won, whoever finishes the commit.
#[test]
fn a_reader_finishes_a_frozen_commit_rather_than_failing_it() {
    let is_seen_at = |step| {
        let (cluster, mut is_seen) = (Cluster::new(1), false);
        let look = || {
            cluster
                .engine
                .changed(&mut Watch::new(), |_, pool| is_seen = pool.unwrap().lease_count() == 1)
        };
        let _ = while_held(step, || cluster.grant(&cluster.plain), look)?;
        let metrics = render(&[&cluster.engine]).unwrap();
        assert!(metrics.contains("apportion_conflicts_total 0"), "at step {step}");
        Some(is_seen)
    };
    let seen: Vec<_> = (0..).map_while(is_seen_at).collect();
    assert!(seen.is_sorted() && seen.contains(&true) && seen.contains(&false));
}

/// Each call that `docs/guarantees.md` lists as lock-free.
fn make_every_lock_free_call(cluster: &Cluster) {
    let Cluster { engine, plain, ports, pools, .. } = cluster;
    cluster.round(true);
    let adopted = engine.claim(ports).on(pools[0]).adopt().unwrap().id();
    let resized = engine.resize(adopted, plain).unwrap().id();
    assert!(engine.is_live(resized) && engine.lease(resized).is_some());
    let victims = [engine.attach(resized).unwrap().detach()];
    engine.claim(plain).evicting(&victims).dry_run().unwrap();
    let lease = engine.claim(plain).evicting(&victims).try_allocate().unwrap();
    assert!(lease.status() == LeaseStatus::Live && engine.queue_id("root").is_some());
    assert!(
        engine.revision() > 0 && engine.evictions() == 2 && engine.last_snapshot().sequence() > 0
    );
    engine.changed(&mut Watch::new(), |_, _| {});
    engine.claim(ports).policy(&Spread::sampled(1)).dry_run().unwrap();
    assert_eq!(engine.pools_allowed(ports.asks()[0].selector()), *pools);
    assert!(engine.pool_name(pools[0]).is_some() && engine.schema().resource("cpu").is_some());
    let members = engine.claim(plain).joining(&[lease.id()]).try_grant_each().unwrap();
    engine.release(members[0].id()).unwrap();
}

/// `call` takes a lock, and has it at some of its steps.
fn lock_free_calls_pass(call: impl Fn(&Cluster) + Sync) {
    let run = |step| {
        let cluster = Cluster::new(2);
        while_held(step, || call(&cluster), || make_every_lock_free_call(&cluster))
    };
    assert!((0..).map_while(run).count() > 20);
}

#[test]
fn lock_free_calls_pass_a_frozen_waiter() {
    lock_free_calls_pass(|Cluster { engine, .. }| {
        let request = engine.request().take("cpu", 1).label("zone", "none").build().unwrap();
        let future = std::pin::pin!(engine.claim(&request).allocate());
        assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
    });
}

#[test]
fn lock_free_calls_pass_a_frozen_keyed_call() {
    lock_free_calls_pass(|it| drop(it.engine.claim(&it.plain).key("job").try_allocate().unwrap()));
}

#[test]
fn lock_free_calls_pass_a_frozen_administrator() {
    lock_free_calls_pass(|it| it.engine.relabel_pool(it.pools[0], [("zone", "a")]).unwrap());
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
