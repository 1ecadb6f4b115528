//! All the lines of one pool, in the order that copies keep them: its room, and then the pages of
//! each resource of ids.

use smallvec::SmallVec;

use super::ids::Window;
use super::room::{Room, room_lines};
use crate::mcas::{Cell, Image};
use crate::model::layout::{Layout, MAX_PAGES, MAX_WIDE_LINES};
use crate::model::limits::MAX_ID_RESOURCES;

pub(crate) const MAX_POOL_LINES: usize = 1 + MAX_WIDE_LINES + MAX_ID_RESOURCES * MAX_PAGES;

/// The cells of a pool that has this many `pages` for each resource of ids.
pub(crate) fn pool_cells(
    layout: &Layout,
    pool: u32,
    pages: usize,
) -> impl Iterator<Item = Cell> + use<> {
    let wide = (1..=layout.wide_lines).map(move |line| Cell::wide(pool, line));
    let of_resource = move |ordinal| (0..pages).map(move |page| Cell::page(pool, ordinal, page));
    [Cell::pool(pool)].into_iter().chain(wide).chain((0..layout.id_resources).flat_map(of_resource))
}

/// Runs `work` on the room of the pool whose main line is `main`, with its wide lines as `read` finds them.
#[inline(always)]
pub(crate) fn with_room<R>(
    layout: &Layout,
    pool: u32,
    main: &Image,
    read: impl Fn(Cell) -> Image,
    work: impl FnOnce(Room<'_>) -> R,
) -> R {
    let count = room_lines(layout, main);
    if count == 1 {
        return work(Room::main(layout, main));
    }
    let mut lines = SmallVec::<[Image; 1 + MAX_WIDE_LINES]>::new();
    lines.push(*main);
    lines.extend((1..count).map(|line| read(Cell::wide(pool, line))));
    work(Room::new(layout, &lines))
}

/// Passes `main` to `push`, and then each companion that is in use, as `read` finds it.
#[inline(always)]
pub(crate) fn copy_pool(
    layout: &Layout,
    pool: u32,
    main: Image,
    read: impl Fn(Cell) -> Image,
    mut push: impl FnMut(Image),
) {
    push(main);
    (1..room_lines(layout, &main)).for_each(|line| push(read(Cell::wide(pool, line))));
    for ordinal in 0..layout.id_resources {
        let first = read(Cell::page(pool, ordinal, 0));
        push(first);
        (1..Window::of(&first).pages).for_each(|page| push(read(Cell::page(pool, ordinal, page))));
    }
}

/// The pages of one resource, among the `lines` that `copy_pool` gave.
pub(super) fn pages_in<'a>(layout: &Layout, lines: &'a [Image], ordinal: usize) -> &'a [Image] {
    let count = |rest: &[Image]| Window::of(&rest[0]).pages;
    let rest =
        (0..ordinal).fold(&lines[room_lines(layout, &lines[0])..], |rest, _| &rest[count(rest)..]);
    &rest[..count(rest)]
}
