//! Reading all that a lease holds, which never changes.

use super::entry::{Entry, Part, TEXT_BYTES};
use crate::cluster::pool::devices::{held_in, units_in};
use crate::cluster::pool::{Counter, Held};
use crate::mcas::Words;
use crate::model::bits::bit;
use crate::model::frame::Frame;
use crate::model::id::PoolId;
use crate::model::layout::{Content, DEVICES_PER_WORD};
use crate::model::placement::Placement;

/// A validated copy of one lease's entries, and a frame that is no older.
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
        String::from_utf8(parts.iter().flat_map(Entry::bytes).collect()).ok()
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
            _ => None,
        })
    }

    fn each_word(self, mut visit: impl FnMut(Content, u64)) {
        for (line, words) in self.lines() {
            for (at, &word) in words.iter().enumerate().filter(|&(_, &word)| word != 0) {
                self.frame.layout.content((line, at)).into_iter().for_each(|it| visit(it, word));
            }
        }
    }

    pub(crate) fn placement(self) -> Placement {
        let Frame { schema, layout, .. } = self.frame;
        let mut placement = Placement::new(layout, self.pool(), Default::default());
        self.each_word(|content, word| {
            if let Content::Devices(kind, number) = content {
                placement.devices[kind] |= held_in(word) << (number * DEVICES_PER_WORD);
            }
        });
        for entry in self.entries {
            match (self.ids_of(entry), entry.part()) {
                (Some(resource), _) => placement.ids_mut(schema.at(resource)).extend(entry.runs()),
                (None, Part::Counts) => entry.counts().for_each(|(counter, _)| {
                    if let Counter::Share(resource, device) = counter {
                        placement.add_devices(schema.at(resource.into()), bit(device.into()));
                    }
                }),
                _ => {}
            }
        }
        placement
    }

    /// The index of the resource whose ids an entry has.
    #[inline]
    fn ids_of(self, entry: &Entry) -> Option<usize> {
        match entry.part() {
            Part::Ids(ordinal) => Some(self.frame.layout.scalars + ordinal),
            Part::AddedIds(resource) => Some(resource),
            _ => None,
        }
    }

    /// What it holds in its pool's details.
    pub(crate) fn held(self) -> Held {
        let (mut held, mut tag) = (Held::default(), Vec::new());
        for entry in self.entries {
            match entry.part() {
                Part::Counts => held.counts.extend(entry.counts()),
                Part::AddedIds(resource) => {
                    held.ids.entry(resource).or_default().extend(entry.runs())
                }
                Part::Tag => {
                    tag.extend(entry.bytes());
                    if entry.length() < TEXT_BYTES {
                        held.tags
                            .extend(String::from_utf8(std::mem::take(&mut tag)).map(Into::into));
                    }
                }
                _ => {}
            }
        }
        held
    }

    /// Shows `visit` the index of each resource that it holds, with some or all of its units.
    #[inline]
    pub(crate) fn each_units(self, mut visit: impl FnMut(usize, u64)) {
        let layout = &self.frame.layout;
        self.each_word(|content, word| match content {
            Content::Scalar(ordinal) => visit(ordinal, word),
            Content::Devices(kind, _) => visit(layout.counted() + kind, units_in(word)),
        });
        for entry in self.entries {
            match (self.ids_of(entry), entry.part()) {
                (Some(resource), _) => visit(resource, entry.id_count()),
                (None, Part::Counts) => entry.counts().for_each(|(counter, units)| match counter {
                    Counter::Units(resource) | Counter::Share(resource, _) => {
                        visit(resource.into(), units)
                    }
                    Counter::Memory(..) => {}
                }),
                _ => {}
            }
        }
    }

    /// What it holds, by resource.
    pub(crate) fn units(self) -> Vec<u64> {
        let mut total = vec![0; self.frame.schema.len()];
        self.each_units(|resource, units| total[resource] += units);
        total
    }
}
