//! Ending a lease on the fast path.

use super::commit::{Payment, commit};
use super::{Miss, persist, require};
use crate::cluster::Cluster;
use crate::cluster::amounts::give_back;
use crate::cluster::handle::Local;
use crate::cluster::lease::{Entry, Part, Stored};
use crate::cluster::pool::{Window, flip};
use crate::cluster::queue::Charge;
use crate::mcas::{Cell, Found};

/// Ends a lease, and returns its pool; or leaves it to a transaction.
#[inline(always)]
pub(in crate::allocate) fn release(
    cluster: &Cluster,
    local: &mut Local,
    lease: &Stored<'_>,
) -> Option<u32> {
    let mut parts = lease.parts();
    match parts.next() {
        None | Some(Part::Key) => persist(|| attempt::<false>(cluster, local, lease)),
        Some(Part::Ids(_)) if matches!(parts.next(), None | Some(Part::Key)) => {
            persist(|| attempt::<true>(cluster, local, lease))
        }
        Some(_) => None,
    }
}

#[inline(never)]
fn attempt<const HAS_IDS: bool>(
    cluster: &Cluster,
    local: &mut Local,
    lease: &Stored<'_>,
) -> Result<u32, Miss> {
    let (first, ids) = (lease.first(), if HAS_IDS { lease.rest().next() } else { None });
    require(lease.seems_live())?;
    let mut main = cluster.store.read(Cell::pool(first.pool()));
    give_back(&mut main.image, first.words());
    let page = match &ids {
        Some(ids) => Some(give_back_ids(cluster, first.pool(), ids).ok_or(Miss::Declined)?),
        None => None,
    };
    // Live after its pool was read, it is in that copy, and stays live while the pool stands.
    require(lease.seems_live())?;
    let charge;
    let payment = match first.queue() {
        Some(queue) => {
            require(ids.is_none_or(|ids| ids.part() == Part::Ids(0)))?;
            charge = Charge::narrow(first.words(), ids.as_ref().map_or(0, Entry::id_count));
            Some((Payment::Refund(queue), &charge))
        }
        None => None,
    };
    let epoch = local.writer.open(&cluster.store);
    commit(cluster, local, payment, &main, page.as_ref(), lease.name.death(epoch), lease.record)?;
    cluster.records().retire(&mut local.records, lease.name.row, lease.record, epoch);
    Ok(first.pool())
}

#[inline(always)]
fn give_back_ids<'a>(cluster: &'a Cluster, pool: u32, ids: &Entry) -> Option<Found<'a>> {
    let Part::Ids(ordinal) = ids.part() else { return None };
    let mut page = cluster.store.read(Cell::page(pool, ordinal, 0));
    let (window, span) = (Window::of(&page.image), ids.span());
    let number = window.page_of(*span.start())?;
    (!window.has_strays && window.page_of(*span.end()) == Some(number)).then_some(())?;
    if number > 0 {
        page = cluster.store.read(Cell::page(pool, ordinal, number));
    }
    ids.runs().for_each(|run| flip(&mut page.image.words, window.base_of(number), run));
    Some(page)
}
