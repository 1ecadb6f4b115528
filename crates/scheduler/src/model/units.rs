//! Arithmetic on vectors of amounts. It saturates, since pools and queues can be over their limits.

/// The units of one whole device.
pub(crate) const WHOLE_DEVICE: u64 = 10_000;
pub(crate) const UNLIMITED: u64 = u64::MAX;

/// The standard resources, and a count of apps.
const INLINE: usize = 6;

pub(crate) type Units = smallvec::SmallVec<[u64; INLINE]>;

/// Adding or subtracting.
pub(crate) type Shift = fn(&mut [u64], &[u64]);

pub(crate) fn zeros(len: usize) -> Units {
    if len <= INLINE { Units::from_buf_and_len([0; INLINE], len) } else { Units::from_elem(0, len) }
}

/// As `clone`, which goes item by item and checks for room each time.
#[inline]
pub(crate) fn copy(amounts: &[u64]) -> Units {
    minus(amounts, &[])
}

pub(crate) fn is_zero(amounts: &[u64]) -> bool {
    amounts.iter().all(|&amount| amount == 0)
}

/// The length without trailing zeros.
pub(crate) fn span(amounts: &[u64]) -> usize {
    amounts.iter().rposition(|&amount| amount > 0).map_or(0, |last| last + 1)
}

#[inline]
pub(crate) fn fits(need: &[u64], room: &[u64]) -> bool {
    need.iter().zip(room).all(|(need, room)| need <= room)
}

#[inline]
pub(crate) fn combine(into: &mut [u64], other: &[u64], with: impl Fn(u64, u64) -> u64) {
    into.iter_mut().zip(other).for_each(|(into, &other)| *into = with(*into, other));
}

#[inline]
pub(crate) fn add(into: &mut [u64], amounts: &[u64]) {
    combine(into, amounts, u64::saturating_add);
}

/// As `add`, with as many more lanes as that takes.
pub(crate) fn accumulate(into: &mut Units, amounts: &[u64]) {
    into.resize(into.len().max(amounts.len()), 0);
    add(into, amounts);
}

#[inline]
pub(crate) fn sub(from: &mut [u64], amounts: &[u64]) {
    combine(from, amounts, u64::saturating_sub);
}

#[inline]
pub(crate) fn minus(from: &[u64], amounts: &[u64]) -> Units {
    let rest = |lane: usize| Some(from.get(lane)?.saturating_sub(*amounts.get(lane).unwrap_or(&0)));
    // Filling the inline buffer directly spares a call to copy a few words.
    match from.len() {
        len @ ..=INLINE => {
            Units::from_buf_and_len(std::array::from_fn(|lane| rest(lane).unwrap_or(0)), len)
        }
        len => (0..len).filter_map(rest).collect(),
    }
}

/// How many times `need` fits in `room`, up to `most`.
pub(crate) fn times(need: &[u64], room: &[u64], most: usize) -> usize {
    let each = need.iter().zip(room).filter_map(|(&need, room)| room.checked_div(need));
    each.fold(most as u64, u64::min) as usize
}
