//! `RangeSet` against the fastest other crate on each row.

mod race;
mod sets;

use std::rc::Rc;

use apportion_benches::card::{Card, Row};
use apportion_benches::intervals::{self, PORTS, Ranges, WIDE};
use fastrand::Rng;

use race::{Contender, Outcome, race};
use sets::{
    Bitset, Blaze, Collections, Croaring, CroaringRuns, Lookup, Ours, OursAsArrays, Rangemap,
    Roaring, RoaringRuns, Set,
};

const INTERVALS: usize = 32_000;

pub(crate) fn rows(card: &mut Card) {
    let (fragments, range) = (intervals::mesos_fragments, || vec![1..=64_000]);
    let fixed =
        |inner, outer, holds| Subsets { groups: vec![(outer, vec![inner])], holds }.row(PORTS);
    card.row("ranges/fragments-in-range", 15.0, || fixed(fragments(), range(), true));
    card.row("ranges/range-in-fragments", 0.8, || fixed(range(), fragments(), false));
    card.row("ranges/equal-fragments", 1.9, || fixed(fragments(), fragments(), true));
    card.row("ranges/tiny", 1.9, || Subsets::tiny().row(PORTS));
    for (name, highest, count, target) in [
        ("ports", PORTS, 16, 0.8),
        ("ports", PORTS, 1_000, 1.8),
        ("wide", WIDE, 16, 4.0),
        ("wide", WIDE, 1_000, 5.5),
        ("wide", WIDE, 16_000, 10.0),
    ] {
        let measure = || Subsets::random(count, INTERVALS, highest).row(highest);
        card.row(&format!("ranges/{name}-subset-{count}"), target, measure);
    }
    card.row("ranges/ports-merge", 0.9, || worst_merge(PORTS));
    card.row("ranges/wide-merge", 5.0, || worst_merge(WIDE));
    card.row("ranges/growth", 0.4, growth);
}

/// A row's work, which any set can be given.
trait Work {
    /// Each way that `S` has to do the work, checked against the right answer.
    fn ways<S: Lookup>(&self) -> Vec<Contender> {
        vec![self.plain::<S>()]
    }

    /// The set's own call.
    fn plain<S: Set>(&self) -> Contender;

    fn race(&self, highest: u32) -> Outcome {
        let mut ours = vec![self.plain::<Ours>()];
        let mut peers = vec![
            self.ways::<Blaze>(),
            self.ways::<Collections>(),
            self.ways::<Rangemap>(),
            self.ways::<RoaringRuns>(),
            self.ways::<CroaringRuns>(),
        ];
        // Without runs, a wide set is hundreds of megabytes of bits.
        if highest <= PORTS {
            ours.push(self.plain::<OursAsArrays>());
            peers.extend([self.ways::<Roaring>(), self.ways::<Croaring>(), self.ways::<Bitset>()]);
        }
        race(ours, peers.into_iter().flatten().collect())
    }
}

/// Subset tests, each with the answer `holds`.
struct Subsets {
    /// An outer set, and the sets to look for in it.
    groups: Vec<(Ranges, Vec<Ranges>)>,
    holds: bool,
}

impl Subsets {
    fn tiny() -> Self {
        let pairs = intervals::tiny_pairs(&mut Rng::with_seed(1), 2_048);
        let groups = pairs.into_iter().map(|(inner, outer)| (outer, vec![inner])).collect();
        Self { groups, holds: true }
    }

    /// Subsets of `count` intervals, enough of them that no branch predictor learns the answers.
    fn random(count: usize, outer_count: usize, highest: u32) -> Self {
        let rng = &mut Rng::with_seed(2);
        let outer = intervals::scattered(rng, outer_count, highest);
        let cases = (16_000 / count).max(4);
        let inners = (0..cases).map(|_| intervals::subset(rng, &outer, count)).collect();
        Self { groups: vec![(outer, inners)], holds: true }
    }

    fn row(&self, highest: u32) -> Row {
        self.race(highest).row()
    }

    fn contender<I: 'static, S: Set>(
        &self,
        name: String,
        build: impl Fn(&Ranges) -> I,
        test: impl Fn(&I, &S) -> bool + 'static,
    ) -> Contender {
        let mut cases = Vec::new();
        for (outer, inners) in &self.groups {
            let outer = Rc::new(S::build(outer));
            cases.extend(inners.iter().map(|inner| (build(inner), Rc::clone(&outer))));
        }
        assert!(cases.iter().all(|(inner, outer)| test(inner, outer) == self.holds), "{name}");
        Contender::new(name, cases, move |(inner, outer)| test(inner, outer))
    }
}

impl Work for Subsets {
    fn ways<S: Lookup>(&self) -> Vec<Contender> {
        let by_range = |inner: &Ranges, outer: &S| inner.iter().all(|range| outer.covers(range));
        let name = format!("{}, range by range", S::NAME);
        vec![self.plain::<S>(), self.contender(name, Ranges::clone, by_range)]
    }

    fn plain<S: Set>(&self) -> Contender {
        self.contender(S::NAME.into(), S::build, S::is_subset)
    }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

impl Operation {
    fn apply<S: Set>(self, a: &S, b: &S) -> S {
        match self {
            Self::Union => a.union(b),
            Self::Intersection => a.intersection(b),
            Self::Difference => a.difference(b),
        }
    }
}

/// One operation on each pair, making a new set and dropping it.
struct Merges<'a> {
    operation: Operation,
    pairs: &'a [[Ranges; 2]],
}

impl Work for Merges<'_> {
    fn plain<S: Set>(&self) -> Contender {
        let operation = self.operation;
        let cases: Vec<_> = self.pairs.iter().map(|pair| pair.each_ref().map(S::build)).collect();
        let [a, b] = self.pairs[0].each_ref().map(Ours::build);
        let expected = S::build(&operation.apply(&a, &b).ranges());
        assert!(operation.apply(&cases[0][0], &cases[0][1]) == expected, "{}", S::NAME);
        Contender::new(S::NAME, cases, move |[a, b]| operation.apply(a, b))
    }
}

fn worst_merge(highest: u32) -> Row {
    let rng = &mut Rng::with_seed(3);
    let pairs = [(); 2].map(|()| [(); 2].map(|()| intervals::scattered(rng, INTERVALS, highest)));
    let outcomes = [Operation::Union, Operation::Intersection, Operation::Difference]
        .map(|operation| (operation, Merges { operation, pairs: &pairs }.race(highest)));
    let worst = outcomes.iter().min_by(|a, b| a.1.ratio().total_cmp(&b.1.ratio()));
    outcomes.iter().fold(worst.expect("there are three").1.row(), |row, (operation, outcome)| {
        row.note(format!("{operation:?}: {}", outcome.summary()))
    })
}

fn growth() -> Row {
    let mut sizes =
        [10 * INTERVALS, INTERVALS].map(|size| Subsets::random(16, size, WIDE).plain::<Ours>());
    let times = race::time(&mut sizes);
    Row::cost(times[0], times[1], "ours, at a tenth of the size", "ns")
}
