//! Dirty marks, between writers and the readers that share them.

use engine::{Engine, Watch};
use shim::{explore, race, race3};

use crate::rig::*;

/// A watch, and the leases that it has seen on each pool.
#[derive(Clone, Default)]
struct Mirror(Watch, [usize; 3]);

impl Mirror {
    fn updated(mut self, engine: &Engine) -> Self {
        engine.changed(&mut self.0, |at, pool| self.1[at] = pool.map_or(0, |it| it.lease_count()));
        self
    }
}

#[test]
fn a_change_that_one_look_misses_is_shown_by_the_next() {
    explore(2, [[0, 0, 0], [0, 0, 1]], || {
        let (engine, [.., c]) = cluster([1, 1, 1]);
        let mirror = Mirror::default().updated(&engine);
        let (mirror, _) = race(&engine, |it| mirror.updated(it), move |it| take(it, 1, c).unwrap());
        assert_eq!(mirror.clone().updated(&engine).1, [0, 0, 1]);
        mirror.1
    });
}

/// The other writer may be frozen between the leaf's mark and the branch's.
#[test]
fn a_thread_sees_its_own_change_beside_another_in_the_same_leaf() {
    explore(2, [[0, 1, 0], [1, 1, 0]], || {
        let (engine, [a, b, _]) = cluster([1, 1, 1]);
        let mirror = Mirror::default().updated(&engine);
        let take_and_look =
            move |it: &Engine| take(it, 1, b).map(|_| mirror.updated(it).1).unwrap();
        race(&engine, take_and_look, move |it| take(it, 1, a).unwrap()).0
    });
}

#[test]
fn two_readers_both_see_a_change_that_only_one_can_clear() {
    explore(3, [([1, 0, 0], vec![1, 0, 0])], || {
        let (engine, [a, ..]) = cluster([1, 1, 1]);
        let (_, mirror) = (engine.snapshot(), Mirror::default().updated(&engine));
        take(&engine, 1, a).unwrap();
        race(&engine, |it| mirror.updated(it).1, |it| used(&it.snapshot()))
    });
}

#[test]
fn a_watch_a_snapshot_and_a_writer_race() {
    explore(1, [(0, 0), (0, 1), (1, 0), (1, 1)], || {
        let (engine, [a, ..]) = cluster([1, 1, 1]);
        let (_, mirror) = (engine.snapshot(), Mirror::default().updated(&engine));
        let (mirror, seen, _) =
            race3(&engine, |it| mirror.updated(it), Engine::snapshot, move |it| take(it, 1, a));
        assert_eq!((used(&engine.snapshot())[0], mirror.clone().updated(&engine).1[0]), (1, 1));
        (mirror.1[0], used(&seen)[0])
    });
}

/// The scan clears the mark of a change that came after its cut.
#[test]
fn a_change_that_is_too_late_for_one_snapshot_is_in_the_next() {
    explore(2, [vec![0, 0, 0], vec![0, 0, 1]], || {
        let (engine, [.., c]) = cluster([1, 1, 1]);
        engine.snapshot();
        let (seen, _) = race(&engine, Engine::snapshot, move |it| take(it, 1, c).unwrap());
        assert_eq!(used(&engine.snapshot()), [0, 0, 1]);
        used(&seen)
    });
}

#[test]
fn a_new_pool_is_missed_by_no_later_look() {
    explore(1, [0, 1], || {
        let (engine, _) = cluster([1, 1]);
        let mirror = Mirror::default().updated(&engine);
        let add = |it: &Engine| take(it, 1, it.add_pool("new", "cpu:1").unwrap()).unwrap();
        let (mirror, _) = race(&engine, |it| (it.snapshot(), mirror.updated(it)).1, add);
        assert_eq!(
            (used(&engine.snapshot()), mirror.clone().updated(&engine).1),
            (vec![0, 0, 1], [0, 0, 1])
        );
        mirror.1[2]
    });
}

#[test]
fn a_pool_that_fills_a_place_while_it_is_seen_empty_is_shown_by_the_next_look() {
    explore(1, [false, true], || {
        let (engine, [pool]) = cluster([1]);
        let look = |it: &Engine, (mut watch, mut is_there): (Watch, bool)| {
            it.changed(&mut watch, |_, pool| is_there = pool.is_some());
            (watch, is_there)
        };
        let before = look(&engine, Default::default());
        engine.remove_pool(pool).unwrap();
        let (during, _) =
            race(&engine, move |it| look(it, before), |it| it.add_pool("new", "cpu:1").unwrap());
        assert!(look(&engine, during.clone()).1);
        during.1
    });
}
