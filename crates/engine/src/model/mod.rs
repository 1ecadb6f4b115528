//! The vocabulary: the schema, ids, amounts, errors and limits. Nothing here is shared state.

pub(crate) mod amount;
pub(crate) mod bits;
pub(crate) mod error;
pub(crate) mod frame;
pub(crate) mod id;
pub(crate) mod layout;
pub(crate) mod limits;
pub(crate) mod obstacle;
pub(crate) mod placement;
pub(crate) mod refusal;
pub(crate) mod schema;
