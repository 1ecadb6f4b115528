//! A pool's state. Its main line holds the room that is free. Its *companions* hold the rest: wide
//! lines for room that does not fit there, bitmap pages for its ids, and on the heap its details.
//! Whatever changes a companion also rewrites the main line, whose version stands for them all.

pub(crate) mod capacity;
mod choose;
mod definition;
mod demand;
pub(crate) mod devices;
mod groups;
mod held;
mod id_demand;
mod ids;
mod lines;
pub(crate) mod members;
mod room;
mod spec;
mod topology;
mod view;

pub(crate) use definition::{Capacity, Definition, Details, Installed};
pub(crate) use demand::{Demand, DeviceDemand, GroupRule, PagedIds, Want};
pub(crate) use devices::{First, Pick, WHOLE};
pub(crate) use groups::{Free, MainLine, Supply};
pub(crate) use held::{Counter, Held};
pub(crate) use id_demand::IdDemand;
pub(crate) use ids::{FreeIds, IdSets, Pages, Window, flip};
pub(crate) use lines::{MAX_POOL_LINES, copy_pool, pool_cells, with_room};
pub(crate) use room::{MANY_DEVICES, REMOVING, Room, blank_line, room_lines};
pub use spec::{IntoResources, PoolSpec};
pub(crate) use spec::{fault_in, flatten};
pub use topology::Group;
pub(crate) use topology::{Topologies, Topology};
pub use view::PoolView;
