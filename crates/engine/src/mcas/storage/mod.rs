//! Memory that grows without moving and is recycled without being freed, so that a stale index is
//! always safe to read through and nothing needs reclaiming.

mod list;
mod slab;
mod table;

pub(crate) use list::List;
pub(crate) use slab::{Link, NO_ROW, Slab, Spares};
pub(crate) use table::Table;
