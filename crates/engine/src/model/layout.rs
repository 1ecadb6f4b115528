//! Where the declared resources lie in the cache lines of pools and queues.
//!
//! Every schema has the same first line, so the fast path is compiled once, with no loops. A pool's
//! *main* line has four scalars and eight devices of the first kind; an account's has the same
//! scalars, that kind's total, and the count of the first resource of ids. Whatever else there is
//! follows in further lines, which a request that names none of it seldom touches. Resources that are
//! added later have no place in any line, so the layout never changes.

use super::limits::{MAX_DECLARED, MAX_DEVICE_KINDS, MAX_DEVICES, MAX_SCALARS};
use super::schema::{Family, NameHash, Resource, Schema};

/// The words of a line, after the cell's own word and a header.
pub(crate) const LINE_WORDS: usize = 6;
pub(crate) type Words = [u64; LINE_WORDS];

pub(crate) const DEVICES_PER_WORD: usize = 4;
pub(crate) const MAIN_SCALARS: usize = 4;
pub(crate) const MAIN_DEVICE_WORDS: usize = LINE_WORDS - MAIN_SCALARS;
pub(crate) const MAIN_DEVICES: usize = MAIN_DEVICE_WORDS * DEVICES_PER_WORD;

/// A pool's lines after its main one.
pub(crate) const MAX_WIDE_LINES: usize =
    (MAX_SCALARS + MAX_DEVICE_KINDS * MAX_DEVICES / DEVICES_PER_WORD).div_ceil(LINE_WORDS) - 1;
/// Bitmap pages for one resource of ids in one pool.
pub(crate) const MAX_PAGES: usize = 4;
/// For each queue. Threads beyond this many share them.
pub(crate) const WALLETS: usize = 4;

/// A line, and a word in it.
pub(crate) type Position = (usize, usize);

/// One word of a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Scalar(usize),
    /// The kind, and which of its words.
    Devices(usize, usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) scalars: usize,
    pub(crate) id_resources: usize,
    pub(crate) device_kinds: usize,
    pub(crate) max_devices: usize,
    /// For each kind.
    pub(crate) device_words: usize,
    /// At least one, since the first also names the pool's definition.
    pub(crate) wide_lines: usize,
    /// Whether every pool needs its wide lines, and not only those with many devices.
    pub(crate) is_always_wide: bool,
    pub(crate) account_lines: usize,
    /// By kind.
    pub(super) device_hashes: [NameHash; MAX_DEVICE_KINDS],
    /// By resource, counted from the start of an account's first line.
    account_words: [u8; MAX_DECLARED],
}

impl Layout {
    pub(crate) fn new(schema: &Schema, max_devices: usize) -> Self {
        let [scalars, id_resources, device_kinds] =
            [Family::Scalar, Family::Ids, Family::Devices].map(|family| schema.of(family).count());
        let device_words = max_devices.div_ceil(DEVICES_PER_WORD).max(MAIN_DEVICE_WORDS);
        let words =
            scalars.max(MAIN_SCALARS) + (device_kinds * device_words).max(MAIN_DEVICE_WORDS);

        let (mut account_words, mut next) = ([0; MAX_DECLARED], LINE_WORDS);
        for resource in schema.declared() {
            account_words[resource.index()] = match (resource.family(), resource.ordinal()) {
                (Family::Scalar, Some(ordinal @ ..MAIN_SCALARS)) => ordinal,
                (Family::Devices, Some(0)) => MAIN_SCALARS,
                (Family::Ids, Some(0)) => MAIN_SCALARS + 1,
                _ => {
                    next += 1;
                    next - 1
                }
            } as u8;
        }
        let hash = |kind| schema.of(Family::Devices).nth(kind).map(Resource::name_hash);
        Self {
            scalars,
            id_resources,
            device_kinds,
            max_devices,
            device_words,
            wide_lines: words.div_ceil(LINE_WORDS).max(2) - 1,
            is_always_wide: scalars > MAIN_SCALARS || device_kinds > 1,
            account_lines: next.div_ceil(LINE_WORDS),
            device_hashes: std::array::from_fn(|kind| hash(kind).unwrap_or_default()),
            account_words,
        }
    }

    /// The resources that are not devices.
    #[inline]
    pub(crate) fn counted(&self) -> usize {
        self.scalars + self.id_resources
    }

    /// The declared resources.
    #[inline]
    pub(crate) fn resources(&self) -> usize {
        self.counted() + self.device_kinds
    }

    /// Where in a pool a scalar is.
    #[inline(always)]
    pub(crate) fn scalar(&self, ordinal: usize) -> Position {
        position(if ordinal < MAIN_SCALARS { ordinal } else { ordinal + MAIN_DEVICE_WORDS })
    }

    /// Where in a pool a word of devices is.
    #[inline(always)]
    pub(crate) fn devices(&self, kind: usize, word: usize) -> Position {
        match (kind, word) {
            (0, ..MAIN_DEVICE_WORDS) => (0, MAIN_SCALARS + word),
            _ => position(self.scalars.max(MAIN_SCALARS) + kind * self.device_words + word),
        }
    }

    /// What is at a position in a pool: the reverse of `scalar` and `devices`.
    pub(crate) fn content(&self, (line, word): Position) -> Option<Content> {
        let (at, first_device) = (line * LINE_WORDS + word, self.scalars.max(MAIN_SCALARS));
        let content = match at {
            ..MAIN_SCALARS => Content::Scalar(at),
            MAIN_SCALARS..LINE_WORDS => Content::Devices(0, at - MAIN_SCALARS),
            _ if at < first_device + MAIN_DEVICE_WORDS => Content::Scalar(at - MAIN_DEVICE_WORDS),
            _ => Content::Devices(
                (at - first_device) / self.device_words,
                (at - first_device) % self.device_words,
            ),
        };
        Some(content).filter(|&content| match content {
            Content::Scalar(ordinal) => ordinal < self.scalars,
            Content::Devices(kind, _) => kind < self.device_kinds,
        })
    }

    /// Where in an account a resource is, if it was declared.
    #[inline]
    pub(crate) fn account(&self, resource: usize) -> Option<Position> {
        self.account_words[..self.resources()].get(resource).map(|&word| position(word.into()))
    }
}

#[inline(always)]
fn position(word: usize) -> Position {
    (word / LINE_WORDS, word % LINE_WORDS)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_resource_has_words_of_its_own() {
        let sizes = (1..=16).flat_map(|scalars| (0..=4).map(move |kinds| (scalars, kinds)));
        for ((scalars, kinds), max_devices) in sizes.zip([1, 8, 9, 16, 33, 64].into_iter().cycle())
        {
            let schema = (0..scalars)
                .fold(Schema::builder().ids("ports"), |it, n| it.scalar(&format!("s{n}")));
            let schema = (0..kinds).fold(schema, |it, n| it.devices(&format!("d{n}")));
            let layout = Layout::new(&schema.build().unwrap(), max_devices);

            let scalars = (0..scalars).map(|it| (layout.scalar(it), Content::Scalar(it)));
            let words =
                (0..kinds).flat_map(|kind| (0..layout.device_words).map(move |it| (kind, it)));
            let devices =
                words.map(|(kind, it)| (layout.devices(kind, it), Content::Devices(kind, it)));
            for (position, content) in scalars.chain(devices) {
                assert!(position.0 <= layout.wide_lines && layout.wide_lines <= MAX_WIDE_LINES);
                assert_eq!(layout.content(position), Some(content));
            }
            let in_accounts: BTreeSet<_> =
                (0..layout.resources()).filter_map(|it| layout.account(it)).collect();
            assert_eq!(in_accounts.len(), layout.resources());
            assert!(in_accounts.iter().all(|&(line, _)| line < layout.account_lines));
        }
    }
}
