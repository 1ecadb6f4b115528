//! The last step of the fast path: settling with the queue, and committing.

use smallvec::SmallVec;

use super::{Miss, require};
use crate::cluster::Cluster;
use crate::cluster::amounts::{covers, give_back};
use crate::cluster::handle::Local;
use crate::cluster::queue::{Accounts, wallet};
use crate::cluster::status::Status;
use crate::mcas::{Cell, Effect, Found, Record, Words};
use crate::model::id::QueueId;

/// The deepest queue whose accounts are charged here.
const DEPTH: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Payment {
    Charge(QueueId),
    Refund(u32),
}

/// Makes the commit that the handle's writer has opened. Each common set of cells gets code of its
/// own, with no loops in it.
#[inline(always)]
pub(super) fn commit(
    cluster: &Cluster,
    local: &mut Local,
    payment: Option<(Payment, &Words)>,
    main: &Found<'_>,
    page: Option<&Found<'_>>,
    effect: Effect,
    record: &Record,
) -> Result<(), Miss> {
    let is_committed = match (payment, page) {
        (None, None) => local.writer.commit(&cluster.store, &[main], effect, record),
        (None, Some(page)) => local.writer.commit(&cluster.store, &[main, page], effect, record),
        (Some(payment), None) => {
            pay_and_commit(cluster, local, payment, [&{ *main }], effect, record)?
        }
        (Some(payment), Some(page)) => {
            pay_and_commit(cluster, local, payment, [&{ *main }, &{ *page }], effect, record)?
        }
    };
    if is_committed { Ok(()) } else { Err(Miss::Conflict) }
}

/// Its callers pass copies, so that the originals can stay in registers.
#[inline(never)]
fn pay_and_commit<const CELLS: usize>(
    cluster: &Cluster,
    Local { id, writer, .. }: &mut Local,
    (payment, units): (Payment, &Words),
    pool: [&Found<'_>; CELLS],
    effect: Effect,
    record: &Record,
) -> Result<bool, Miss> {
    let queue = match payment {
        Payment::Charge(queue) => {
            require(queue.incarnation == cluster.frame.incarnation).map(|()| queue.index)?
        }
        Payment::Refund(queue) => queue,
    };
    let mut own = cluster.store.read(Cell::wallet(*id, queue));
    if wallet::is_open(&own.image) {
        require(match payment {
            Payment::Charge(queue) => wallet::pay(&mut own.image, queue.generation, units),
            Payment::Refund(_) => wallet::refund(&mut own.image, units),
        })?;
        return Ok(writer.commit(
            &cluster.store,
            &[&own, pool[0], pool[CELLS - 1]][..=CELLS],
            effect,
            record,
        ));
    }

    let mut accounts = SmallVec::<[Found<'_>; DEPTH]>::new();
    for above in cluster.accounts.chain(queue) {
        require(accounts.len() < DEPTH)?;
        accounts.push(cluster.store.read(Accounts::account(cluster.layout(), above, 0)));
    }
    if let Payment::Charge(queue) = payment {
        let images = || accounts.iter().map(|it| &it.image);
        require(Status::of(&accounts[0].image).is_open(queue.generation))?;
        require(
            images().all(|it| covers(&it.words, units)) && wallet::loan(images(), units).is_none(),
        )?;
        accounts.iter_mut().for_each(|it| wallet::charge_directly(&mut it.image, units));
    } else {
        accounts.iter_mut().for_each(|it| give_back(&mut it.image, units));
    }
    let mut cells = [pool[0]; DEPTH + 2];
    cells.iter_mut().zip(accounts.iter().rev().chain(pool)).for_each(|(cell, found)| *cell = found);
    cells[..accounts.len()].sort_unstable_by_key(|it| it.cell());
    Ok(writer.commit(&cluster.store, &cells[..accounts.len() + CELLS], effect, record))
}
