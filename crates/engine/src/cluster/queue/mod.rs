//! A queue's state. One object holds the whole tree, and each queue has an *account* with its
//! headroom. A lease is charged to its queue's account and to those of all its ancestors.
//!
//! # Wallets
//!
//! If every lease wrote those accounts, all threads would contend on the root's. So a queue also has
//! a few *wallets*, of which each thread uses one. An open wallet holds *credit*: headroom that has
//! been charged to the accounts already, but that no lease holds. A lease that its thread's wallet
//! covers commits that cell alone, and a release refunds the releaser's wallet.
//!
//! Every commit keeps these true:
//!
//! 1. A queue's true headroom is its account's, plus the credit of the wallets open at or below it.
//! 2. An account counts those wallets.
//! 3. No credit is negative, and an account that counts any wallets is open and not overdrawn.
//!
//! By 1 and 3, spending credit passes no maximum. By 1 and 2, an account that counts no wallets has
//! the true headroom, and only such an account may refuse. One that is short while it counts some
//! *recalls* them first: it closes them in the same transaction, which needs nothing of their
//! threads. So does an administrator who would break 3.

mod account;
mod quota;
mod tree;
mod view;
pub(crate) mod wallet;

pub(crate) use account::{Accounts, AddedHeadroom, Charge, Usage};
pub use quota::Quota;
pub(crate) use tree::{Maxima, Queue, Tree, ancestry};
pub use view::QueueView;
