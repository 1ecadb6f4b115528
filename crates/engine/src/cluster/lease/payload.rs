//! Reading all that a lease holds, which never changes.

use super::entry::{Entry, Part};
use crate::cluster::pool::devices::{held_in, units_in};
use crate::mcas::Words;
use crate::model::frame::Frame;
use crate::model::id::PoolId;
use crate::model::layout::{Content, DEVICES_PER_WORD};
use crate::model::placement::{DeviceMasks, Placement, Shares};

/// A validated copy of one lease's entries.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) entries: &'a [Entry],
}

impl<'a> Payload<'a> {
    /// The index of the queue that it charges.
    #[inline]
    pub(crate) fn queue(self) -> Option<u32> {
        self.entries[0].queue()
    }

    #[inline]
    pub(crate) fn members(self) -> impl Iterator<Item = Member<'a>> {
        let members = self.entries.chunk_by(|_, next| next.part() != Part::Member);
        members.map(move |entries| Member { frame: self.frame, entries })
    }

    pub(crate) fn key(self) -> Option<String> {
        let parts = &self.entries[self.entries.iter().position(|it| it.part() == Part::Key)?..];
        String::from_utf8(parts.iter().flat_map(Entry::key_bytes).collect()).ok()
    }
}

/// The entries of one member.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    frame: &'a Frame,
    entries: &'a [Entry],
}

impl<'a> Member<'a> {
    #[inline]
    pub(crate) fn pool(self) -> PoolId {
        self.frame.pool_id(self.entries[0].pool(), self.entries[0].generation())
    }

    #[inline]
    pub(crate) fn entries(self) -> &'a [Entry] {
        self.entries
    }

    /// What it took from each of its pool's lines of room.
    fn lines(self) -> impl Iterator<Item = (usize, &'a Words)> {
        self.entries.iter().filter_map(|entry| match entry.part() {
            Part::Member => Some((0, entry.words())),
            Part::Wide(line) => Some((line, entry.words())),
            Part::Ids(_) | Part::Key => None,
        })
    }

    fn each_word(self, mut visit: impl FnMut(Content, u64)) {
        for (line, words) in self.lines() {
            for (at, &word) in words.iter().enumerate().filter(|&(_, &word)| word != 0) {
                self.frame.layout.content((line, at)).into_iter().for_each(|it| visit(it, word));
            }
        }
    }

    fn ids(self) -> impl Iterator<Item = (usize, &'a Entry)> {
        self.entries.iter().filter_map(|entry| match entry.part() {
            Part::Ids(ordinal) => Some((ordinal, entry)),
            _ => None,
        })
    }

    pub(crate) fn devices(self) -> (DeviceMasks, Shares) {
        let (mut masks, mut shares) = (DeviceMasks::default(), Shares::default());
        self.each_word(|content, word| {
            if let Content::Devices(kind, number) = content {
                let (devices, share) = held_in(word);
                masks[kind] |= devices << (number * DEVICES_PER_WORD);
                shares[kind] = share;
            }
        });
        (masks, shares)
    }

    pub(crate) fn placement(self) -> Placement {
        let mut placement = Placement::new(&self.frame.layout, self.pool(), self.devices().0);
        for (ordinal, entry) in self.ids() {
            entry.runs().for_each(|run| placement.ids_mut(ordinal).insert_range(run));
        }
        placement
    }

    /// Adds what it holds to `total`, which is by resource.
    pub(crate) fn add_units_to(self, total: &mut [u64]) {
        let layout = &self.frame.layout;
        self.each_word(|content, word| match content {
            Content::Scalar(ordinal) => total[ordinal] += word,
            Content::Devices(kind, _) => total[layout.counted() + kind] += units_in(word),
        });
        self.ids().for_each(|(ordinal, entry)| total[layout.scalars + ordinal] += entry.id_count());
    }

    /// What it holds, by resource.
    pub(crate) fn units(self) -> Vec<u64> {
        let mut units = vec![0; self.frame.layout.resources()];
        self.add_units_to(&mut units);
        units
    }
}
