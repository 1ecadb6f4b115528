//! Callers' own keys.

use engine::{Engine, LeaseId};
use shim::{explore, race};

use crate::rig::*;

fn keyed(engine: &Engine) -> (LeaseId, bool) {
    let grant = engine.claim(&cpus(engine, 1)).key("job").try_grant().unwrap();
    (grant.id(), grant.is_new())
}

#[test]
fn two_calls_with_one_key_get_one_lease() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, _) = cluster([2]);
        let (a, b) = race(&engine, keyed, keyed);
        assert_eq!(a.0, b.0);
        assert_eq!(settle(&engine), [1]);
        (a.1, b.1)
    });
}

#[test]
fn a_keyed_call_races_the_release_of_the_keys_lease() {
    explore(2, [(true, vec![1]), (false, vec![0])], || {
        let (engine, _) = cluster([2]);
        let (held, _) = keyed(&engine);
        let ((id, is_new), released) = race(&engine, keyed, move |it| release(it, held));
        assert!(released && is_new == (id != held));
        assert_eq!(engine.lease_by_key("job").map(|lease| lease.id()), is_new.then_some(id));
        (is_new, settle(&engine))
    });
}

#[test]
fn a_key_is_never_free_while_its_lease_is_resized() {
    explore(2, [true, false], || {
        let (engine, _) = cluster([3]);
        let (held, _) = keyed(&engine);
        let grow = move |it: &Engine| it.resize(held, &cpus(it, 2)).unwrap().id();
        let ((id, is_new), grown) = race(&engine, keyed, grow);
        assert!(!is_new && [held, grown].contains(&id));
        assert_eq!(settle(&engine), [2]);
        id == held
    });
}

/// The key's own lease is all that could take the room, so a refusal would be false.
#[test]
fn a_keyed_call_is_not_refused_because_of_its_keys_lease() {
    explore(2, [true, false], || {
        let (engine, [pool]) = cluster([1]);
        release(&engine, keyed(&engine).0);
        let named = move |it: &Engine| {
            it.claim(&cpus(it, 1)).on(pool).only(&|_| true).key("job").try_grant()
        };
        let brief = |it: &Engine| Some(keyed(it)).filter(|it| it.1).map(|(id, _)| release(it, id));
        race(&engine, named, brief).0.unwrap().is_new()
    });
}
