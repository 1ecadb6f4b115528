//! Rows of equal width, in chunks under a fixed directory.

use std::ops::Range;

use crate::sync::OnceLock;
use crate::sync::tuning::{CHUNK_BITS, MAX_CHUNKS};

const CHUNK_ROWS: usize = 1 << CHUNK_BITS;
const CACHE_LINE: usize = 64;

pub(crate) struct Table<T> {
    chunks: Box<[OnceLock<Chunk<T>>]>,
    width: usize,
}

struct Chunk<T> {
    items: Box<[T]>,
    /// Items skipped so that a row of 64 bytes is one cache line and not two.
    start: u8,
}

impl<T: Default> Table<T> {
    pub(crate) fn new(max_rows: usize, width: usize) -> Self {
        let chunks = max_rows.div_ceil(CHUNK_ROWS).min(MAX_CHUNKS);
        Self { chunks: (0..chunks).map(|_| OnceLock::new()).collect(), width }
    }

    pub(crate) fn chunk_of(row: u32) -> usize {
        (row >> CHUNK_BITS) as usize
    }

    pub(crate) fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// Makes a chunk and returns its rows, unless it exists. Only the one thread that has claimed
    /// the chunk may call this, so that nobody waits for another's initialisation.
    pub(crate) fn make_chunk(&self, chunk: usize) -> Option<Range<u32>> {
        let entry = self.chunks.get(chunk).filter(|entry| entry.get().is_none())?;
        let padding = CACHE_LINE / size_of::<T>();
        let items: Box<[T]> =
            (0..CHUNK_ROWS * self.width + padding).map(|_| T::default()).collect();
        let start = Some(items.as_ptr().align_offset(CACHE_LINE)).filter(|&it| it <= padding);
        entry.set(Chunk { items, start: start.unwrap_or(0) as u8 }).ok()?;
        Some(rows_of(chunk))
    }

    /// A row, if its chunk exists. For indices that may be stale or forged.
    #[inline(always)]
    pub(crate) fn get(&self, row: u32) -> Option<&[T]> {
        self.sized(row, self.width)
    }

    /// As `get`, for a caller that knows the table's width, perhaps as a constant.
    #[inline(always)]
    pub(crate) fn sized(&self, row: u32, width: usize) -> Option<&[T]> {
        debug_assert_eq!(width, self.width);
        let chunk = self.chunks.get(Self::chunk_of(row))?.get()?;
        let first = usize::from(chunk.start) + (row as usize % CHUNK_ROWS) * width;
        chunk.items.get(first..first + width)
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: u32) -> &[T] {
        self.get(row).expect("a row is published after its chunk")
    }

    /// Every row that exists, with its index.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (u32, &[T])> {
        let made = self.chunks.iter().enumerate().filter_map(|(n, entry)| Some((n, entry.get()?)));
        made.flat_map(|(n, chunk)| {
            rows_of(n).zip(chunk.items[chunk.start.into()..].chunks(self.width))
        })
    }
}

fn rows_of(chunk: usize) -> Range<u32> {
    (chunk * CHUNK_ROWS) as u32..((chunk + 1) * CHUNK_ROWS) as u32
}
