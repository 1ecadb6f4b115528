//! What a lease holds, as words. A payload never changes.
//!
//! Each member is a head; its footprint; and if it holds ids, for each resource of them a count of
//! ranges and the ranges. After the last member may come the length of the caller's key, and its
//! bytes.

use apportion_ranges::RangeSet;

use crate::cluster::pool::{Frame, footprint};
use crate::model::id::PoolId;
use crate::model::layout::Layout;
use crate::model::limits::{GENERATION_BITS, POOL_BITS, low_bits};
use crate::model::placement::{Holding, Placement, Shares};

const QUEUE_SHIFT: u32 = POOL_BITS + GENERATION_BITS;
const HAS_NEXT: u64 = 1 << 60;
const HAS_IDS: u64 = 1 << 61;
const HAS_KEY: u64 = 1 << 62;

/// `flags | queue:16 | generation:22 | pool:22`, where the queue is one more than its index, or 0.
#[derive(Clone, Copy)]
pub(crate) struct Head(pub(crate) u64);

impl Head {
    #[inline]
    pub(crate) fn of(pool: PoolId, queue: Option<u32>, has_ids: bool) -> Self {
        let queue = queue.map_or(0, |index| u64::from(index) + 1);
        Self(queue << QUEUE_SHIFT | u64::from(pool.generation) << POOL_BITS | u64::from(pool.index))
            .with(HAS_IDS, has_ids)
    }

    #[inline]
    fn with(self, flag: u64, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 })
    }

    #[inline]
    fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }

    #[inline]
    pub(crate) fn pool(self) -> u32 {
        (self.0 & low_bits(POOL_BITS)) as u32
    }

    #[inline]
    pub(crate) fn queue(self) -> Option<u32> {
        u32::from((self.0 >> QUEUE_SHIFT) as u16).checked_sub(1)
    }

    /// Of a lease's first member, whether it is the only one.
    #[inline]
    pub(crate) fn is_alone(self) -> bool {
        !self.has(HAS_NEXT)
    }

    #[inline]
    pub(crate) fn has_ids(self) -> bool {
        self.has(HAS_IDS)
    }
}

/// The words of a member that holds no ids.
#[inline]
pub(super) fn member_words(layout: &Layout) -> usize {
    1 + layout.shape.words()
}

/// Replaces `out` by the payload of a lease.
#[inline]
pub(crate) fn encode<'a>(
    layout: &Layout,
    members: impl Iterator<Item = Holding<'a>>,
    queue: Option<u32>,
    key: Option<&str>,
    out: &mut Vec<u64>,
) {
    out.clear();
    let mut last = 0;
    for holding @ Holding { placement, .. } in members {
        last = out.len();
        let head = Head::of(placement.pool, queue, !placement.ids.is_empty());
        out.push(head.with(HAS_KEY, key.is_some()).0 | HAS_NEXT);
        footprint::encode(layout, holding, out);
        placement.ids.iter().for_each(|ids| encode_ids(ids, out));
    }
    out[last] &= !HAS_NEXT;
    if let Some(key) = key {
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        out.push(key.len() as u64);
        out.extend(key.as_bytes().chunks(8).map(word));
    }
}

#[inline]
pub(crate) fn encode_ids(ids: &RangeSet, out: &mut Vec<u64>) {
    out.push(ids.range_count() as u64);
    out.extend(ids.ranges().map(|run| u64::from(*run.start()) << 32 | u64::from(*run.end())));
}

/// One member, decoded.
pub(crate) struct Member<'a> {
    scalars: &'a [u64],
    shares: Shares,
    pub(crate) placement: Placement,
}

impl Member<'_> {
    #[inline]
    pub(crate) fn holding(&self) -> Holding<'_> {
        Holding { scalars: self.scalars, shares: self.shares, placement: &self.placement }
    }
}

/// A validated copy of a payload, perhaps with padding after it.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) words: &'a [u64],
}

impl<'a> Payload<'a> {
    #[inline]
    fn head(self) -> Head {
        Head(self.words[0])
    }

    /// The index of the queue that it charges.
    #[inline]
    pub(crate) fn queue(self) -> Option<u32> {
        self.head().queue()
    }

    #[inline]
    pub(crate) fn members(self) -> impl Iterator<Item = Member<'a>> {
        let mut next = Some(self);
        std::iter::from_fn(move || {
            let this = next.take()?;
            let (member, rest) = this.split_member();
            next = this.head().has(HAS_NEXT).then_some(rest);
            Some(member)
        })
    }

    /// The first set of ids of the first member, which must have ids.
    #[inline]
    pub(crate) fn first_ids(self) -> RangeSet {
        split_ids(&mut &self.words[member_words(&self.frame.layout)..])
    }

    pub(crate) fn key(self) -> Option<String> {
        if !self.head().has(HAS_KEY) {
            return None;
        }
        let words = self.members().fold(self, |rest, _| rest.split_member().1).words;
        let bytes = words[1..].iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8(bytes.take(words[0] as usize).collect()).ok()
    }

    #[inline]
    fn split_member(self) -> (Member<'a>, Self) {
        let (layout, head) = (&self.frame.layout, self.head());
        let (held, mut rest) = self.words[1..].split_at(layout.shape.words());
        let (devices, shares) = footprint::devices(layout.shape, held);
        let ids = match head.has(HAS_IDS) {
            true => (0..layout.id_resources).map(|_| split_ids(&mut rest)).collect(),
            false => Box::default(),
        };
        let generation = (head.0 >> POOL_BITS & low_bits(GENERATION_BITS)) as u32;
        let placement =
            Placement { pool: self.frame.pool_id(head.pool(), generation), devices, ids };
        (
            Member { scalars: &held[..layout.scalars], shares, placement },
            Self { words: rest, ..self },
        )
    }
}

fn split_ids(words: &mut &[u64]) -> RangeSet {
    let (ranges, rest) = words[1..].split_at(words[0] as usize);
    *words = rest;
    let range = |&word: &u64| (word >> 32) as u32..=word as u32;
    match ranges {
        [only] => range(only).into(),
        _ => ranges.iter().map(range).collect(),
    }
}
