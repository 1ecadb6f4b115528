//! Checkpoints: the whole engine at one instant, as bytes. `docs/checkpoints.md` has the format.

mod codec;
mod envelope;
mod load;
mod read;
mod write;

pub(crate) use read::Checkpoint;
pub(crate) use write::write;
