//! Gangs of separate leases, and gangs that grow.

use apportion_engine::{Engine, Grant, LeaseId, PoolId, PoolSpec, Quota, RefusalKind};

use super::engine_of;
use crate::support::assert_idle;

/// Two pools in rack a, three in b, and one in c.
fn racks() -> (Engine, [PoolId; 6]) {
    engine_of(["a", "a", "b", "b", "b", "c"].map(|rack| PoolSpec::new("gpu:8").label("rack", rack)))
}

fn pools(grants: &[Grant]) -> Vec<usize> {
    grants.iter().map(|it| it.pool().index()).collect()
}

fn ids(grants: &[Grant]) -> Vec<LeaseId> {
    grants.iter().map(Grant::id).collect()
}

#[test]
fn members_begin_together_and_end_one_by_one() {
    let (engine, nodes) = racks();
    let queue = engine.set_queue("ml", Quota::new()).unwrap();
    let gang =
        |members| engine.request().take("gpu", 8).members(members).queue("ml").build().unwrap();
    assert!(engine.claim(&gang(7)).try_grant_each().is_err());
    let members = engine.claim(&gang(4)).try_grant_each().unwrap();

    assert_eq!(engine.remove_pool(nodes[0]).unwrap().len(), 1);
    engine.release(members[1].id()).unwrap();
    drop(engine.claim(&gang(1)).evicting(&[members[2].id()]).try_allocate().unwrap());
    assert!(engine.is_live(members[3].id()));
    assert_eq!(engine.snapshot().queue(queue).unwrap().lease_count(), 1);
    engine.release(members[3].id()).unwrap();
    assert_idle(&engine);
}

#[test]
fn an_elastic_gang_takes_the_rack_that_holds_most_and_stops_at_its_quota() {
    let (engine, _) = racks();
    let queue = engine.set_queue("ml", Quota::new().max("gpu", 20)).unwrap();
    let gang =
        engine.request().take("gpu", 8).members_between(2, 5).within("rack").build().unwrap();
    assert_eq!((gang.members(), gang.most_members()), (2, 5));
    assert_eq!(engine.claim(&gang).queue(queue).try_allocate().unwrap().placements().len(), 2);
    assert_eq!(pools(&engine.claim(&gang).try_grant_each().unwrap()), [2, 3, 4]);
    assert_eq!(pools(&engine.claim(&gang).try_grant_each().unwrap()), [0, 1]);
    assert!(engine.claim(&gang).try_grant_each().is_err());
}

#[test]
fn later_members_keep_the_rules_and_move_nobody() {
    let (engine, nodes) = racks();
    let member = || engine.request().take("gpu", 1).distinct_pools().within("rack");
    let first = engine
        .claim(&member().members(2).build().unwrap())
        .on_each(&nodes[3..5])
        .try_grant_each()
        .unwrap();
    let (more, mut peers) = (member().members_between(1, 4).build().unwrap(), ids(&first));
    let later = engine.claim(&more).joining(&peers).try_grant_each().unwrap();
    assert_eq!(pools(&later), [2]);

    peers.extend(ids(&later));
    assert!(engine.claim(&more).joining(&peers).try_grant_each().is_err());
    engine.release(first[0].id()).unwrap();
    assert_eq!(pools(&engine.claim(&more).joining(&peers).try_grant_each().unwrap()), [3]);
}

#[test]
fn each_member_has_its_own_key() {
    let (engine, _) = racks();
    let gang = engine.request().take("gpu", 1).members(3).build().unwrap();
    let claim = engine.claim(&gang).keys(&["a", "b", "c"]);
    let (first, again) = (claim.try_grant_each().unwrap(), claim.try_grant_each().unwrap());
    assert!(ids(&first) == ids(&again) && !again.iter().any(Grant::is_new));
    assert_eq!(engine.lease_by_key("b").unwrap().id(), first[1].id());

    engine.release(first[1].id()).unwrap();
    let plain = engine.claim(&gang);
    for wrong in [claim, plain.keys(&["x", "y"]), plain.keys(&["x", "y", "x"]), plain.key("x")] {
        assert_eq!(wrong.try_grant_each().unwrap_err().kind(), RefusalKind::Invalid);
    }
    assert_eq!(plain.keys(&["x", "y", "z"]).try_grant().unwrap_err().kind(), RefusalKind::Invalid);
    assert_eq!(engine.ledger().leases().len(), 2);
}

#[test]
fn a_part_of_a_gang_keeps_its_rules() {
    let (engine, _) = racks();
    let whole =
        engine.request().take("gpu", 1).members_between(1, 9).distinct_pools().within("rack");
    let whole = whole.build().unwrap();
    let part = |counts: &[usize]| engine.request().part_of(&whole, counts).build();
    assert_eq!((whole.asks()[0].most(), part(&[3]).unwrap().most_members()), (9, 3));
    assert_eq!(pools(&engine.claim(&part(&[3]).unwrap()).try_grant_each().unwrap()), [2, 3, 4]);
    for counts in [&[][..], &[0], &[1, 1], &[usize::MAX]] {
        assert!(part(counts).is_err(), "{counts:?}");
    }
}

#[test]
fn a_selectors_pools_are_listed_whatever_their_room() {
    let (engine, all) = racks();
    engine.cordon(all[2]).unwrap();
    engine.taint(all[3], "reserved", "").unwrap();
    engine.remove_pool(all[0]).unwrap();
    let ask = || engine.request().take("cpu", 99);
    for (request, expected) in [
        (ask(), &[1, 2, 4, 5][..]),
        (ask().label("rack", "b").tolerate_all(), &[2, 3, 4]),
        (ask().pool(all[4]), &[4]),
        (ask().pool(all[0]), &[]),
    ] {
        let found = engine.pools_allowed(request.build().unwrap().asks()[0].selector());
        assert_eq!(found, Vec::from_iter(expected.iter().map(|&at| all[at])));
    }
}
