use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use apportion_benches::allocator::{Allocator, Caller};
use apportion_benches::cluster::{Cluster, FIRST_PORT, Member, Order, Place, State};
use apportion_benches::load::{Fill, Pace, Reader, Run, Scenario, agree, enter};
use apportion_benches::locks::Global;

use crate::{BRIEF, crowded};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    LeaksOnce,
    LosesALease,
    ReleasesTwice,
    OverstatesPools,
    IgnoresCaps,
    IgnoresLabels,
    ForgetsQueues,
    RepeatsAPort,
    HidesGpus,
    SplitsGangs,
    StallsOnce,
}

const STALL: Duration = Duration::from_millis(60);

struct Faulty {
    sound: Global,
    fault: Fault,
    has_struck: AtomicBool,
}

impl Faulty {
    fn with(fault: Fault, cluster: &Cluster) -> Self {
        let mut cluster = cluster.clone();
        match fault {
            Fault::OverstatesPools => {
                cluster.pools.iter_mut().for_each(|it| *it = it.map(|x| x * 9))
            }
            Fault::IgnoresCaps => cluster.queues.iter_mut().for_each(|it| it.max = [1 << 60; 6]),
            Fault::IgnoresLabels => cluster.labels.fill(<_>::default()),
            _ => {}
        }
        Self { sound: Global::new(&cluster), fault, has_struck: AtomicBool::new(false) }
    }

    fn strikes_once(&self, fault: Fault) -> bool {
        self.fault == fault && !self.has_struck.swap(true, SeqCst)
    }
}

impl Allocator for Faulty {
    const NAME: &'static str = "Faulty";
    type PoolId = ();
    type LeaseId = <Global as Allocator>::LeaseId;
    type Grant = <Global as Allocator>::Grant;
    type Snapshot = <Global as Allocator>::Snapshot;

    fn new(cluster: &Cluster) -> Self {
        Self::with(Fault::None, cluster)
    }

    fn allocate(&self, caller: &mut Caller, order: Order, place: Place) -> Option<Self::Grant> {
        if self.strikes_once(Fault::StallsOnce) {
            std::thread::sleep(STALL);
        }
        let queue = order.queue.filter(|_| self.fault != Fault::ForgetsQueues);
        self.sound.allocate(caller, Order { queue, ..order }, place)
    }

    fn release(&self, id: Self::LeaseId) -> bool {
        self.strikes_once(Fault::LeaksOnce)
            || self.sound.release(id) && !self.strikes_once(Fault::LosesALease)
            || self.fault == Fault::ReleasesTwice
    }

    fn snapshot(&self, into: &mut Self::Snapshot) {
        self.sound.snapshot(into);
    }

    fn id(grant: &Self::Grant) -> Self::LeaseId {
        Global::id(grant)
    }

    fn members(&self, grant: &Self::Grant) -> Vec<Member> {
        let mut members = self.sound.members(grant);
        match self.fault {
            Fault::RepeatsAPort => members[0].ports = [FIRST_PORT; 2],
            Fault::HidesGpus => members[0].devices = 0,
            Fault::SplitsGangs => members.truncate(1),
            _ => {}
        }
        members
    }

    fn state(&self, snapshot: &Self::Snapshot) -> State {
        self.sound.state(snapshot)
    }
}

fn audit_with(fault: Fault, cap: f64) -> Result<(), String> {
    let scenario = Scenario { fill: Fill::Pools(0.0), pools: 8, cap, ..crowded(Place::Any) };
    let workload = scenario.draw();
    let mut contender = enter(Faulty::with(fault, &workload.cluster), &workload);
    contender.trace();
    contender.audit()
}

#[test]
fn the_audit_names_each_kind_of_fault() {
    assert_eq!(audit_with(Fault::None, 1.0), Ok(()));
    for (fault, cap, words) in [
        (Fault::LeaksOnce, 1.0, "but the live leases leave"),
        (Fault::LosesALease, 1.0, "could not be released"),
        (Fault::ReleasesTwice, 1.0, "released twice"),
        (Fault::OverstatesPools, 1.0, "more of a scalar than it has"),
        (Fault::IgnoresCaps, 0.01, "over its quota"),
        (Fault::IgnoresLabels, 1.0, "a label that its lease bars"),
        (Fault::ForgetsQueues, 1.0, "queue 0 shows"),
        (Fault::RepeatsAPort, 1.0, "a port twice"),
        (Fault::HidesGpus, 1.0, "wrong number of GPUs"),
        (Fault::SplitsGangs, 1.0, "4 members were placed as"),
    ] {
        let found = audit_with(fault, cap).unwrap_err();
        assert!(found.contains(words), "{fault:?}: {found}");
    }
}

#[test]
fn contenders_that_answer_differently_are_caught() {
    let workload = crowded(Place::First).draw();
    let entry = |fault| enter(Faulty::with(fault, &workload.cluster), &workload);
    assert_eq!(agree(&mut [Fault::None; 2].map(entry)), Ok(()));
    assert!(agree(&mut [Fault::None, Fault::OverstatesPools].map(entry)).is_err());
}

#[test]
fn at_a_fixed_rate_a_stall_counts_against_the_calls_behind_it() {
    let workload = Scenario { pools: 100, ..Scenario::default() }.draw();
    let mut contender = enter(Faulty::with(Fault::StallsOnce, &workload.cluster), &workload);
    // The stall outlasts the run and its time to catch up.
    let outcome =
        contender.run(Run { pace: Pace::Fixed(10_000.0), reader: Reader::Absent, ..BRIEF });
    let tally = &outcome.tally;
    assert_eq!((tally.calls() + tally.unserved, tally.latency.len()), (200, 200));
    assert!(tally.unserved >= 199);
    assert!(outcome.nanos_at(0.5).unwrap() >= BRIEF.duration.as_nanos() as u64);
}
