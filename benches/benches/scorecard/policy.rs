//! What a placement policy takes to decide, learning and commit included.

mod cliffs;
mod exhaustive;
mod packing;

use apportion_benches::card::{Card, Row};
use apportion_benches::timing::interleave;
use apportion_engine::Policy;
use apportion_engine::policy::{BestFit, Fill, FirstFit, Spread};

use self::exhaustive::{ExhaustiveBestFit, ExhaustiveSpread};
use self::packing::pack;

const NODES: usize = 1_213;
const BUDGET_MICROS: f64 = 15.0;

pub(crate) fn rows(card: &mut Card) {
    let fill = |nodes, bound_every| move || pack(Fill::new(), nodes, bound_every).micros;
    card.row("policy/fill", 1.0, || {
        let figures = interleave(5, &mut [&mut fill(NODES, 0), &mut fill(NODES, 3)]);
        Row::cost(figures[0], BUDGET_MICROS, "its budget", "us")
            .note(format!("with a third of the GPU pods bound to models: {:.2}", figures[1]))
            .note(format!("first fit {:.2}", pack(FirstFit::new(), NODES, 0).micros))
    });
    card.row("policy/fill-growth", 0.25, || {
        let figures = interleave(3, &mut [&mut fill(10 * NODES, 0), &mut fill(NODES, 0)]);
        Row::cost(figures[0], figures[1], "our own at a tenth of the nodes", "us")
    });
    card.row("policy/best-fit", 7.0, || against_exhaustive(BestFit::exact(), ExhaustiveBestFit));
    card.row("policy/spread", 10.0, || against_exhaustive(Spread::exact(), ExhaustiveSpread));
    cliffs::rows(card);
}

fn against_exhaustive(
    ours: impl Policy + Copy + 'static,
    peer: impl Policy + Copy + 'static,
) -> Row {
    let [free, bound] = [0, 3].map(|bound_every| {
        let (ours, peer) = (|| pack(ours, NODES, bound_every), || pack(peer, NODES, bound_every));
        assert!(ours().placements == peer().placements, "the placements differ");
        interleave(5, &mut [&mut || ours().micros, &mut || peer().micros])
    });
    Row::cost(free[0], free[1], "scoring every pool that fits", "us").note(format!(
        "with a third of the GPU pods bound to models: {:.2} against {:.2}",
        bound[0], bound[1]
    ))
}
