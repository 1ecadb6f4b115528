//! The peers of exact best fit and spread: the same rankings, by scoring every pool that fits.

use std::ops::ControlFlow;

use apportion_engine::{Choice, Kind, Policy, PoolView, Resource, Search};

type Key = (u64, u64);

#[derive(Clone, Copy)]
pub(super) struct ExhaustiveBestFit;

impl Policy for ExhaustiveBestFit {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let kinds = search.schema().resources().filter(|it| it.kind() == Kind::Devices);
        let (kinds, mut scalars) = (kinds.collect::<Vec<_>>(), asked(search));
        scalars.retain(|(it, _)| matches!(it.kind(), Kind::Scalar | Kind::Bytes));
        let choice = least(search, |pool, best| {
            let devices = kinds.iter().map(|&kind| pool.free_units(kind)).sum();
            let each = scalars.iter().map(|&(it, asked)| pool.free_units(it) as f64 / asked as f64);
            (devices <= best.0).then(|| (devices, each.fold(0.0, |sum, it| sum + it).to_bits()))
        });
        choice.map(Choice::fullest_device)
    }
}

#[derive(Clone, Copy)]
pub(super) struct ExhaustiveSpread;

impl Policy for ExhaustiveSpread {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let asked = asked(search);
        least(search, |pool, best| {
            let mut most = 0;
            for &(resource, asked) in &asked {
                let capacity = pool.capacity_units(resource);
                let used = capacity.saturating_sub(pool.free_units(resource));
                most = most.max(((used + asked) as f64 / capacity as f64).to_bits());
                if most > best.0 {
                    return None;
                }
            }
            Some((most, pool.lease_count() as u64))
        })
    }
}

fn asked(search: &Search<'_>) -> Vec<(Resource, u64)> {
    let each = search.schema().resources().zip(search.ask().units().iter().copied());
    each.filter(|&(_, units)| units > 0).collect()
}

/// The first pool with the least key. `key` may give up on a pool that cannot beat the best so far.
fn least(
    search: &mut Search<'_>,
    key: impl Fn(PoolView<'_>, Key) -> Option<Key>,
) -> Option<Choice> {
    let (mut least, mut best) = ((u64::MAX, u64::MAX), None);
    search.each_fit(0, |pool| {
        if let Some(key) = key(pool, least).filter(|&key| key < least) {
            (least, best) = (key, Some(pool.id()));
        }
        ControlFlow::Continue(())
    });
    best.map(Choice::new)
}
