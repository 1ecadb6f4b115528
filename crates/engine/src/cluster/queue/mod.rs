//! A queue's state. One object cell holds the whole tree; each queue's own cell holds its account.

mod account;
mod quota;
mod tree;
mod view;

pub(crate) use account::{Account, Usage, account_words, carry_over};
pub use quota::Quota;
pub(crate) use tree::{Maxima, Queue, Tree, ancestry};
pub use view::QueueView;
