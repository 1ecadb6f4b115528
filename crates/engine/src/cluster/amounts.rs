//! The arithmetic of a line, which is the same for a pool, an account and a wallet.
//!
//! A line holds what is free, not what is used, so neither taking nor giving back needs a capacity.
//! What a lease holds has the same form, so giving it back is one addition a word.

use super::status::count_leases;
use crate::mcas::{Image, LINE_WORDS, Words};

/// Whether signed `free` amounts cover `units`. Asking for none always fits, even over a limit.
#[inline(always)]
pub(crate) fn covers(free: &[u64], units: &[u64]) -> bool {
    let left = |(&free, &units): (&u64, &u64)| (free as i64).max(0) - units as i64;
    free.iter().zip(units).map(left).fold(0, |signs, left| signs | left) >= 0
}

// Both wrap, since lines that were read at different moments need not agree until they commit.

#[inline(always)]
pub(crate) fn subtract(from: &mut Words, units: &Words) {
    (0..LINE_WORDS).for_each(|at| from[at] = from[at].wrapping_sub(units[at]));
}

#[inline(always)]
pub(crate) fn add(to: &mut Words, units: &Words) {
    (0..LINE_WORDS).for_each(|at| to[at] = to[at].wrapping_add(units[at]));
}

/// Takes one lease's `units` from a first line.
#[inline(always)]
pub(crate) fn take(line: &mut Image, units: &Words) {
    subtract(&mut line.words, units);
    count_leases(line, 1);
}

/// The reverse of `take`.
#[inline(always)]
pub(crate) fn give_back(line: &mut Image, units: &Words) {
    add(&mut line.words, units);
    count_leases(line, -1);
}
