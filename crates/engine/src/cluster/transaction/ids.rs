//! Taking ids from a pool, and giving them back.

use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use super::Transaction;
use crate::cluster::pool::{FreeIds, IdDemand, IdSets, Pages, Window, flip};
use crate::mcas::Cell;
use crate::model::placement::no_ids;
use crate::model::schema::Resource;

impl Transaction<'_> {
    /// Runs `read` on a pool's free ids of one resource.
    pub(super) fn with_free_ids<R>(
        &self,
        pool: u32,
        ordinal: usize,
        read: impl FnOnce(FreeIds<'_>) -> R,
    ) -> R {
        let Pages(pages) = Pages::read(pool, ordinal, |cell| self.txn.peek(cell));
        match Window::of(&pages[0]).has_more() {
            true => {
                self.with_details(pool, |it| read(FreeIds::new(&pages, &it.unpaged[ordinal].free)))
            }
            false => read(FreeIds::new(&pages, no_ids())),
        }
    }

    /// Changes a pool's ids of one resource as sets, and writes them back under a new `window`, or
    /// the same one.
    pub(super) fn edit_ids<R>(
        &mut self,
        pool: u32,
        ordinal: usize,
        window: Option<Window>,
        edit: impl FnOnce(&mut IdSets) -> R,
    ) -> R {
        let Pages(pages) = Pages::read(pool, ordinal, |cell| self.txn.peek(cell));
        let unpaged = &mut self.details_mut(pool).unpaged[ordinal];
        *unpaged = unpaged.with_pages(&pages);
        let result = edit(unpaged);
        let Pages(pages) = unpaged.take_pages(window.unwrap_or(Window::of(&pages[0])));
        for (number, page) in pages.into_iter().enumerate() {
            *self.txn.edit(Cell::page(pool, ordinal, number)) = page;
        }
        result
    }

    /// Marks held ids as free, or free ones as held, as `edit` would. Where the pages say it all,
    /// that is a matter of inverting bits.
    pub(super) fn flip_ids(
        &mut self,
        pool: u32,
        ordinal: usize,
        runs: impl Iterator<Item = RangeInclusive<u32>> + Clone,
        edit: fn(&mut IdSets, &RangeSet),
    ) {
        let window = Window::of(&self.txn.peek(Cell::page(pool, ordinal, 0)));
        let pages = |run: &RangeInclusive<u32>| {
            Some(window.page_of(*run.start())?..=window.page_of(*run.end())?)
        };
        if window.has_strays || runs.clone().any(|run| pages(&run).is_none()) {
            return self.edit_ids(pool, ordinal, None, |sets| edit(sets, &runs.collect()));
        }
        for run in runs {
            for page in pages(&run).into_iter().flatten() {
                let words = &mut self.txn.edit(Cell::page(pool, ordinal, page)).words;
                flip(words, window.base_of(page), run.clone());
            }
        }
    }

    /// Notes that the ids which were `chosen` for `wanted` have had their turn, if they are fresh.
    pub(crate) fn rotate(
        &mut self,
        pool: u32,
        resource: Resource,
        wanted: &IdDemand,
        chosen: &RangeSet,
    ) {
        if wanted.is_fresh {
            let turns = &mut self.details_mut(pool).last_fresh;
            let last = wanted.last_fresh(turns.get(resource).copied(), chosen);
            last.into_iter().for_each(|last| turns.set(resource, last));
        }
    }
}
