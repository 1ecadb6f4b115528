//! A pool's state. Its cell holds the room that is free; beside it, object cells hold its
//! definition and its sets of ids. Whatever changes one of those also rewrites the pool's own cell,
//! whose version therefore stands for them all.

pub(crate) mod capacity;
mod definition;
mod demand;
mod devices;
pub(crate) mod footprint;
mod ids;
pub(crate) mod members;
mod room;
mod spec;
mod view;

pub(crate) use definition::Definition;
pub(crate) use demand::{Demand, DeviceDemand, IdDemand};
pub(crate) use devices::{Pick, WHOLE};
pub(crate) use ids::IdSets;
pub(crate) use room::{MAX_ROOM_WORDS, Room, room_words};
pub use spec::{IntoResources, PoolSpec};
pub(crate) use spec::{fault_in, flatten};
pub use view::PoolView;
pub(crate) use view::{Frame, IdSource};
