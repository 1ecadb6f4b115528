//! The scalars and devices that a pool has free, and whether they hold a demand.

use super::demand::Demand;
use super::devices::{Devices, EMPTY_WORD, Pick};
use crate::cluster::amounts::covers;
use crate::cluster::status::{FLAGS_SHIFT, Status};
use crate::mcas::{Image, Words};
use crate::model::layout::{Content, Layout, MAIN_DEVICE_WORDS, MAIN_SCALARS};
use crate::model::placement::DeviceMasks;

/// In a main line's header: the pool has had devices of the first kind beyond that line.
pub(crate) const MANY_DEVICES: u64 = 1 << FLAGS_SHIFT;
/// In a main line's header: a lease that begins here must list itself among the late leases.
pub(crate) const REMOVING: u64 = MANY_DEVICES << 1;

/// In a main line's header, the rest of the flags: the number of the pool's topology, or 0.
pub(super) const TOPOLOGY_SHIFT: u32 = FLAGS_SHIFT + 2;

/// How many lines of room a pool uses. The others have nothing free and nothing held.
#[inline(always)]
pub(crate) fn room_lines(layout: &Layout, main: &Image) -> usize {
    if layout.is_always_wide || main.header & MANY_DEVICES != 0 { 1 + layout.wide_lines } else { 1 }
}

/// A line of room with nothing free and nothing held.
pub(crate) fn blank_line(layout: &Layout, line: usize) -> Words {
    std::array::from_fn(|word| match layout.content((line, word)) {
        Some(Content::Devices(..)) => EMPTY_WORD,
        _ => 0,
    })
}

/// A pool's main line, alone or with all its wide lines.
#[derive(Clone, Copy)]
pub(crate) struct Room<'a> {
    layout: &'a Layout,
    lines: &'a [Image],
}

impl<'a> Room<'a> {
    /// The room of the pool whose main line is the first of `lines`.
    #[inline(always)]
    pub(crate) fn new(layout: &'a Layout, lines: &'a [Image]) -> Self {
        Self { layout, lines: &lines[..room_lines(layout, &lines[0])] }
    }

    /// As much of a pool's room as is in its main line.
    #[inline(always)]
    pub(crate) fn main(layout: &'a Layout, main: &'a Image) -> Self {
        Self { layout, lines: std::slice::from_ref(main) }
    }

    #[inline]
    pub(crate) fn status(self) -> Status {
        Status::of(&self.lines[0])
    }

    #[inline]
    pub(crate) fn is_wide(self) -> bool {
        self.lines.len() > 1
    }

    /// The free units of a scalar.
    #[inline]
    pub(crate) fn free(self, scalar: usize) -> i64 {
        let (line, word) = self.layout.scalar(scalar);
        self.lines[line].words[word] as i64
    }

    #[inline(always)]
    pub(crate) fn devices(self, kind: usize) -> Devices {
        let words =
            if self.lines.len() == 1 { MAIN_DEVICE_WORDS } else { self.layout.device_words };
        Devices::of_words(words, |word| {
            let (line, word) = self.layout.devices(kind, word);
            self.lines[line].words[word]
        })
    }

    #[inline(always)]
    pub(super) fn main_devices(main: &Image) -> Devices<MAIN_DEVICE_WORDS> {
        Devices::of_words(MAIN_DEVICE_WORDS, |word| main.words[MAIN_SCALARS + word])
    }

    /// The devices for `demand`, if its declared scalars and devices fit.
    #[inline(always)]
    pub(crate) fn fit(self, demand: &Demand, pick: Pick) -> Option<DeviceMasks> {
        match self.lines {
            [main] => Self::fit_main(main, demand, pick, u64::MAX).map(|first| [first, 0, 0, 0]),
            _ => self.fit_wide(demand, pick),
        }
    }

    /// As `fit`, for as much of a demand as is in a `main` line, and `among` some of its devices.
    #[inline(always)]
    pub(crate) fn fit_main(main: &Image, demand: &Demand, pick: Pick, among: u64) -> Option<u64> {
        covers(&main.words[..MAIN_SCALARS], &demand.main[..MAIN_SCALARS]).then_some(())?;
        let devices = Self::main_devices(main);
        devices.choose(&demand.devices[0], devices.holding(demand.devices[0].share) & among, pick)
    }

    #[inline(never)]
    fn fit_wide(self, demand: &Demand, pick: Pick) -> Option<DeviceMasks> {
        let mut lines = self.lines.iter().zip(std::iter::once(&demand.main).chain(&demand.wide));
        lines.all(|(line, units)| covers(&line.words, units)).then_some(())?;
        let mut masks = DeviceMasks::default();
        for (kind, mask) in masks[..self.layout.device_kinds].iter_mut().enumerate() {
            let (devices, wanted) = (self.devices(kind), &demand.devices[kind]);
            *mask = devices.choose(wanted, devices.holding(wanted.share), pick)?;
        }
        Some(masks)
    }
}
