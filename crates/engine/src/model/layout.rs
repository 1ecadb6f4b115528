//! How many words the schema's resources take in slots and lease records.

use crate::model::schema::{Family, Schema};

/// Devices packed in a word.
pub(crate) const DEVICES_PER_WORD: usize = 4;

/// The words of a pool's slot after its header: counts, and then the devices of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) counts: usize,
    pub(crate) device_kinds: usize,
    /// For each kind.
    pub(crate) device_words: usize,
}

impl Shape {
    /// The counts of a small schema. With fewer resources than this, the rest are padding.
    const SMALL: usize = 4;

    /// Small schemas, the standard one among them, are padded to a few shapes for which the hot path
    /// is compiled with its loops unrolled. That halves its instructions.
    pub(crate) const fn small(device_words: usize) -> Self {
        Self { counts: Self::SMALL, device_kinds: (device_words > 0) as usize, device_words }
    }

    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        self.counts + self.device_kinds * self.device_words
    }

    /// Where the devices of a kind begin.
    #[inline(always)]
    pub(crate) fn first_device_word(self, kind: usize) -> usize {
        self.counts + kind * self.device_words
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) scalars: usize,
    pub(crate) id_resources: usize,
    pub(crate) device_kinds: usize,
    pub(crate) max_devices: usize,
    pub(crate) shape: Shape,
    /// If the shape is a small one, its device words: 0, 2 or 4.
    pub(crate) small: Option<u8>,
}

impl Layout {
    pub(crate) fn new(schema: &Schema, max_devices: usize) -> Self {
        let [scalars, id_resources, device_kinds] =
            [Family::Scalar, Family::Ids, Family::Devices].map(|family| schema.of(family).count());
        let (counts, device_words) =
            (scalars + id_resources, max_devices.div_ceil(DEVICES_PER_WORD));
        let small = match (counts, device_kinds, device_words) {
            (..=Shape::SMALL, 0, _) => Some(0),
            (..=Shape::SMALL, 1, ..=2) => Some(2),
            (..=Shape::SMALL, 1, ..=4) => Some(4),
            _ => None,
        };
        let shape = small
            .map_or(Shape { counts, device_kinds, device_words }, |it| Shape::small(it.into()));
        Self { scalars, id_resources, device_kinds, max_devices, shape, small }
    }

    /// The resources of which a pool keeps one free count: all but devices.
    #[inline]
    pub(crate) fn counted(&self) -> usize {
        self.scalars + self.id_resources
    }

    #[inline]
    pub(crate) fn resources(&self) -> usize {
        self.counted() + self.device_kinds
    }
}
