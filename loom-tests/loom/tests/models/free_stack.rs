//! The stack through which handles share their spare rows.

use std::sync::Arc;

use shim::{AtomicU64, explore, race};

use crate::storage::{Slab, Spares};

const ROWS: u32 = 8;

type Shared = Arc<Slab<AtomicU64>>;

/// Takes `count` rows, and gives the first `back` of them to the shared stack.
fn shuffle(slab: &Shared, count: usize, back: usize) -> Vec<u32> {
    let mut spares = Spares::default();
    let mut rows: Vec<_> = (0..count).map_while(|_| slab.take(&mut spares).ok()).collect();
    if back > 0 {
        // A handle keeps two spares, and passes on the oldest.
        rows.drain(..back + 2).for_each(|row| slab.give(&mut spares, row));
        rows.extend([(); 2].map(|()| slab.take(&mut spares).unwrap()));
    }
    rows
}

/// Checks that each row has one owner, or is on the stack once.
fn account_for(slab: &Shared, owned: [Vec<u32>; 3]) {
    let mut rows = owned.concat();
    rows.extend(shuffle(slab, ROWS as usize + 1, 0));
    rows.sort_unstable();
    assert_eq!(rows, Vec::from_iter(0..ROWS));
}

#[test]
fn two_threads_grow_the_table() {
    explore(4, [true, false], || {
        let slab = Arc::new(Slab::new(ROWS as usize));
        let (a, b) = race(&slab, |it| shuffle(it, 1, 0), |it| shuffle(it, 2, 0));
        let first = a == [0];
        account_for(&slab, [a, b, vec![]]);
        first
    });
}

/// The top row leaves and comes back, with another row below it.
#[test]
fn a_pop_races_the_return_of_the_same_row() {
    explore(3, [true, false], || {
        let slab = Arc::new(Slab::new(ROWS as usize));
        let first = shuffle(&slab, 1, 0);
        let (a, b) = race(&slab, |it| shuffle(it, 1, 0), |it| shuffle(it, 3, 1));
        let got_the_top = a == [1];
        account_for(&slab, [first, a, b]);
        got_the_top
    });
}
