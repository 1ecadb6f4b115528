//! Which of a pool's ids, such as ports, are free.
//!
//! A span of up to 1,536 from its lowest id, the *window*, is bits in up to four *pages*. A page is
//! an ordinary cell, so taking ids from it needs no heap. Free ids above the window, and ids that are
//! held but outside the capacity, are sets in the pool's details.
//!
//! Each change to a page is committed with the pool's main line. So a reader that finds the main
//! line unchanged has seen all the pages at one instant, and a commit need include only the pages
//! that it changes.

use std::ops::{ControlFlow, RangeInclusive};

use apportion_ranges::RangeSet;
use smallvec::SmallVec;

use crate::mcas::{Cell, Image, LINE_WORDS, Words};
use crate::model::layout::MAX_PAGES;
use crate::model::limits::low_bits;
use crate::model::placement::no_ids;

const PAGE_IDS: u32 = LINE_WORDS as u32 * u64::BITS;
const MOST_ABOVE: u64 = low_bits(28);

/// The header of a first page: `above:28 | has_strays:1 | pages - 1:2 | base:32`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// The id of the first bit.
    pub(crate) base: u32,
    pub(crate) pages: usize,
    pub(crate) has_strays: bool,
    /// The free ids above the window, or `MOST_ABOVE` if there are more.
    above: u64,
}

impl Window {
    #[inline(always)]
    pub(crate) fn of(first: &Image) -> Self {
        let bits = first.header;
        let (pages, has_strays) = (1 + (bits >> 32 & 3) as usize, bits >> 34 & 1 == 1);
        Self { base: bits as u32, pages, has_strays, above: bits >> 35 }
    }

    /// The window for a pool of this capacity, with as few pages as cover what it can.
    pub(crate) fn over(capacity: &RangeSet) -> Self {
        let base = capacity.first().unwrap_or(0);
        let widest = Self { base, pages: MAX_PAGES, has_strays: false, above: 0 };
        let last = capacity.intersection(&widest.ids().into()).last().unwrap_or(base);
        Self { pages: ((last - base) / PAGE_IDS) as usize + 1, ..widest }
    }

    fn header(self) -> u64 {
        let flags = self.above << 3 | u64::from(self.has_strays) << 2 | (self.pages as u64 - 1);
        flags << 32 | u64::from(self.base)
    }

    #[inline]
    fn ids(self) -> RangeInclusive<u32> {
        self.base..=self.base.saturating_add(self.pages as u32 * PAGE_IDS - 1)
    }

    /// Whether any free ids are above it.
    #[inline]
    pub(crate) fn has_more(self) -> bool {
        self.above != 0
    }

    /// The page that has the bit for `id`.
    #[inline(always)]
    pub(crate) fn page_of(self, id: u32) -> Option<usize> {
        Some((id.checked_sub(self.base)? / PAGE_IDS) as usize).filter(|&page| page < self.pages)
    }

    /// The id of a page's first bit.
    #[inline(always)]
    pub(crate) fn base_of(self, page: usize) -> u32 {
        self.base + page as u32 * PAGE_IDS
    }
}

/// Copies of the pages of one resource of one pool.
pub(crate) struct Pages(pub(crate) SmallVec<[Image; MAX_PAGES]>);

impl Pages {
    pub(crate) fn read(pool: u32, ordinal: usize, read: impl Fn(Cell) -> Image) -> Self {
        let mut pages = SmallVec::new();
        pages.push(read(Cell::page(pool, ordinal, 0)));
        let later = 1..Window::of(&pages[0]).pages;
        pages.extend(later.map(|page| read(Cell::page(pool, ordinal, page))));
        Self(pages)
    }

    /// The number of free ids, unless they are hundreds of millions.
    pub(crate) fn free(&self) -> Option<u64> {
        let above = Window::of(&self.0[0]).above;
        (above < MOST_ABOVE).then(|| above + FreeIds::new(&self.0, no_ids()).len())
    }
}

/// Inverts the bits for `ids`, as far as they are in the page that starts at `base`.
#[inline(always)]
pub(crate) fn flip(page: &mut Words, base: u32, ids: RangeInclusive<u32>) {
    each_mask(base, LINE_WORDS, ids, |word, mask| page[word] ^= mask);
}

/// Sets the bits for `ids`, as far as they are in `bits`, whose first is for `base`.
pub(super) fn set_bits(bits: &mut [u64], base: u32, ids: RangeInclusive<u32>) {
    each_mask(base, bits.len(), ids, |word, mask| bits[word] |= mask);
}

#[inline(always)]
fn each_mask(base: u32, words: usize, ids: RangeInclusive<u32>, mut visit: impl FnMut(usize, u64)) {
    let Some(last) = ids.end().checked_sub(base) else { return };
    let (mut first, last) =
        (ids.start().saturating_sub(base), last.min(words as u32 * u64::BITS - 1));
    while first <= last {
        let end = last.min(first | 63);
        visit(first as usize / 64, u64::MAX >> (63 - (end - first)) << (first % 64));
        first = end + 1;
    }
}

/// Some free ids: those in pages that follow each other from `base`, and a set of higher ones.
#[derive(Clone, Copy)]
pub(crate) struct FreeIds<'a> {
    pub(crate) base: u32,
    pub(crate) pages: &'a [Image],
    pub(crate) above: &'a RangeSet,
}

impl<'a> From<&'a RangeSet> for FreeIds<'a> {
    fn from(above: &'a RangeSet) -> Self {
        Self { base: 0, pages: &[], above }
    }
}

impl<'a> FreeIds<'a> {
    /// All of a pool's, given all its pages.
    #[inline]
    pub(crate) fn new(pages: &'a [Image], above: &'a RangeSet) -> Self {
        Self { base: Window::of(&pages[0]).base, pages, above }
    }

    pub(crate) fn len(self) -> u64 {
        let words = self.pages.iter().flat_map(|page| &page.words);
        words.map(|word| u64::from(word.count_ones())).sum::<u64>() + self.above.len()
    }

    /// Visits runs of them in order, until one gives a result. Two runs may touch.
    #[inline(always)]
    pub(super) fn each_run<R>(
        self,
        mut visit: impl FnMut(u32, u32) -> ControlFlow<R>,
    ) -> ControlFlow<R> {
        let mut base = self.base;
        for page in self.pages {
            for mut word in page.words {
                while word != 0 {
                    let (start, after) =
                        (word.trailing_zeros(), word.wrapping_add(word & word.wrapping_neg()));
                    // Saturating, since pages that were read at different moments need not agree.
                    visit(
                        base.saturating_add(start),
                        base.saturating_add(after.trailing_zeros() - 1),
                    )?;
                    word &= after;
                }
                base = base.saturating_add(u64::BITS);
            }
        }
        if self.above.is_empty() {
            return ControlFlow::Continue(());
        }
        self.above.ranges().try_for_each(|run| visit(*run.start(), *run.end()))
    }

    pub(crate) fn to_set(self) -> RangeSet {
        let mut paged = RangeSet::new();
        let _ = Self { above: no_ids(), ..self }.each_run::<()>(|start, end| {
            paged.insert_range(start..=end);
            ControlFlow::Continue(())
        });
        paged.union(self.above)
    }

    /// Sets the bit for each of them in `bits`, whose first is for `base`.
    #[inline]
    pub(super) fn copy_to(self, base: u32, bits: &mut [u64]) {
        if let ([page], true) = (self.pages, self.base == base && self.above.is_empty()) {
            return bits.iter_mut().zip(page.words).for_each(|(bits, word)| *bits = word);
        }
        let _ = self.each_run::<()>(|start, end| {
            set_bits(bits, base, start..=end);
            ControlFlow::Continue(())
        });
    }

    /// Runs `read` on the ids whose `bits` are set, where the first is for `base`.
    #[inline]
    pub(super) fn of_bits<R>(
        base: u32,
        bits: impl Iterator<Item = u64>,
        read: impl FnOnce(FreeIds<'_>) -> R,
    ) -> R {
        let mut pages = SmallVec::<[Image; 1]>::from_buf([Image::default()]);
        for (at, word) in bits.enumerate() {
            if at == pages.len() * LINE_WORDS {
                pages.push(Image::default());
            }
            pages[at / LINE_WORDS].words[at % LINE_WORDS] = word;
        }
        read(FreeIds { base, pages: &pages, above: no_ids() })
    }

    pub(super) fn contains(self, ids: &RangeSet) -> bool {
        match self.count_in_pages(ids) {
            0 => ids.is_subset(self.above),
            found => found == ids.len() || self.count_of(ids) == ids.len(),
        }
    }

    /// The lowest of `ids` that is not among them.
    pub(super) fn first_missing(self, ids: &RangeSet) -> Option<u32> {
        let mut runs = ids.ranges().map(RangeInclusive::into_inner);
        let (mut next, mut last) = runs.next()?;
        let found = self.each_run(|start, end| {
            while (start..=end).contains(&next) {
                let after = if end < last { Some((end + 1, last)) } else { runs.next() };
                let Some(after) = after else { return ControlFlow::Break(None) };
                (next, last) = after;
            }
            if next < start { ControlFlow::Break(Some(next)) } else { ControlFlow::Continue(()) }
        });
        found.break_value().unwrap_or(Some(next))
    }

    /// How many of `ids` are among them.
    pub(super) fn count_of(self, ids: &RangeSet) -> u64 {
        self.count_in_pages(ids) + ids.intersection(self.above).len()
    }

    fn count_in_pages(self, ids: &RangeSet) -> u64 {
        let mut found = 0;
        for (page, base) in self.pages.iter().zip((self.base..=u32::MAX).step_by(PAGE_IDS as usize))
        {
            for run in ids.ranges().take_while(|run| run.start().saturating_sub(base) < PAGE_IDS) {
                each_mask(base, LINE_WORDS, run, |word, mask| {
                    found += u64::from((page.words[word] & mask).count_ones())
                });
            }
        }
        found
    }
}

/// One resource's ids as sets: all of them while they are worked on, and in a pool's details those
/// that the pages lack.
#[derive(Clone, Debug, Default)]
pub(crate) struct IdSets {
    pub(crate) free: RangeSet,
    /// Held, but outside the capacity, through shrinking or adoption. Kept apart so that they do
    /// not become free when they are released.
    pub(crate) strays: RangeSet,
}

impl IdSets {
    /// These, which are from a pool's details, together with its `pages`.
    pub(crate) fn with_pages(&self, pages: &[Image]) -> Self {
        Self { free: FreeIds::new(pages, &self.free).to_set(), strays: self.strays.clone() }
    }

    /// The reverse of `with_pages`.
    pub(crate) fn take_pages(&mut self, window: Window) -> Pages {
        let mut pages: SmallVec<[Image; MAX_PAGES]> =
            (0..window.pages).map(|_| Image::default()).collect();
        for run in self.free.intersection(&window.ids().into()).ranges() {
            for (number, page) in pages.iter_mut().enumerate() {
                flip(&mut page.words, window.base_of(number), run.clone());
            }
        }
        self.free.remove_range(window.ids());
        let (has_strays, above) = (!self.strays.is_empty(), self.free.len().min(MOST_ABOVE));
        pages[0].header = Window { has_strays, above, ..window }.header();
        Pages(pages)
    }

    pub(crate) fn held(&self, capacity: &RangeSet) -> RangeSet {
        capacity.difference(&self.free).union(&self.strays)
    }

    /// Marks `ids` as held, whether or not the pool has them.
    pub(crate) fn hold(&mut self, ids: &RangeSet) {
        self.strays |= &ids.difference(&self.free);
        self.free -= ids;
    }

    pub(crate) fn release(&mut self, ids: &RangeSet) {
        self.free |= &ids.difference(&self.strays);
        self.strays -= ids;
    }

    pub(crate) fn resize(&mut self, old: &RangeSet, new: &RangeSet) {
        let held = self.held(old);
        *self = Self { free: new.difference(&held), strays: held.difference(new) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::pool::IdDemand;

    #[test]
    fn pages_agree_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(4);
        for round in 0..2000 {
            let (base, span) = ([0, 31_000, u32::MAX - 2000][round % 3], rng.u32(1..=2000));
            let mut draw = |runs: usize, longest: u32| -> RangeSet {
                let starts = (0..rng.usize(..=runs))
                    .map(|_| (base + 2000 - rng.u32(..span), rng.u32(..longest)));
                starts.map(|(start, more)| start..=start.saturating_add(more)).collect()
            };
            let (capacity, held, exact) = (draw(12, 400), draw(30, 20), draw(1, 3));
            let all = capacity.difference(&held);
            let mut sets = IdSets { free: all.clone(), strays: RangeSet::new() };
            let pages = sets.take_pages(Window::over(&capacity));
            let free = FreeIds::new(&pages.0, &sets.free);
            assert_eq!(
                (free.to_set(), free.len(), pages.free()),
                (all.clone(), all.len(), Some(all.len()))
            );

            assert_eq!(free.first_missing(&exact), exact.difference(&all).first());
            assert_eq!(free.first_missing(&capacity), capacity.difference(&all).first());

            let demand = IdDemand {
                exact,
                more: rng.u32(..5).pow(4),
                in_a_row: rng.bool(),
                is_fresh: false,
            };
            let mut rest = all.difference(&demand.exact);
            let more = if demand.in_a_row {
                rest.take_run(demand.more)
            } else {
                rest.take_lowest(demand.more)
            };
            let expected =
                more.filter(|_| demand.exact.is_subset(&all)).map(|it| it.union(&demand.exact));
            assert_eq!(demand.choose(free), expected);
        }
    }
}
