//! Sets of up to 64 small numbers, as masks.

/// The members of a mask, lowest first.
#[inline]
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The mask of one number; empty if it is 64 or more.
#[inline]
pub(crate) fn bit(number: usize) -> u64 {
    if number < 64 { 1 << number } else { 0 }
}

/// The mask of the numbers below `count`.
pub(crate) fn below(count: usize) -> u64 {
    bit(count).wrapping_sub(1)
}

/// The `count` lowest members of a mask, if it has that many.
#[inline]
pub(crate) fn lowest(mask: u64, count: u8) -> Option<u64> {
    let mut rest = mask;
    for _ in 0..count {
        rest &= rest.checked_sub(1)?;
    }
    Some(mask ^ rest)
}
