//! Rows in chunks under a fixed directory.

use std::ops::Range;

use crate::sync::OnceLock;
use crate::sync::tuning::MAX_CHUNKS;

/// A chunk's length is part of its type, so finding a row takes one check of bounds.
pub(crate) struct Table<T, const CHUNK: usize> {
    chunks: Box<[OnceLock<Box<[T; CHUNK]>>]>,
}

impl<T: Default, const CHUNK: usize> Table<T, CHUNK> {
    pub(crate) fn new(max_rows: usize) -> Self {
        let chunks = max_rows.div_ceil(CHUNK).min(MAX_CHUNKS);
        Self { chunks: (0..chunks).map(|_| OnceLock::new()).collect() }
    }

    /// Makes a row's chunk and returns its rows, unless it exists or is past the end. Only the one
    /// thread that has claimed the chunk may call this, so that nobody waits for another's work.
    pub(crate) fn make_chunk_of(&self, row: u32) -> Option<Range<u32>> {
        let number = row as usize / CHUNK;
        let entry = self.chunks.get(number).filter(|entry| entry.get().is_none())?;
        let rows: Box<[T]> = (0..CHUNK).map(|_| T::default()).collect();
        entry.set(rows.try_into().ok()?).ok()?;
        Some(Self::rows_of(number))
    }

    /// A row, if its chunk exists. For indices that may be stale or forged.
    #[inline(always)]
    pub(crate) fn get(&self, row: u32) -> Option<&T> {
        Some(&self.chunks.get(row as usize / CHUNK)?.get()?[row as usize % CHUNK])
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: u32) -> &T {
        self.get(row).expect("a row is published after its chunk")
    }

    /// Every row that exists, with its index.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (u32, &T)> {
        let made = self.chunks.iter().enumerate().filter_map(|(n, entry)| Some((n, entry.get()?)));
        made.flat_map(|(number, chunk)| Self::rows_of(number).zip(chunk.iter()))
    }

    fn rows_of(chunk: usize) -> Range<u32> {
        (chunk * CHUNK) as u32..((chunk + 1) * CHUNK) as u32
    }
}
