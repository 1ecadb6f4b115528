//! Checking a snapshot against the grants that callers were told of.

use crate::cluster::{
    Cluster, FIRST_PORT, GPUS, Member, Order, PORTS, PoolState, Shape, State, WHOLE,
};

/// A live lease: what was asked for, and where its caller was told that it went.
#[derive(Clone, Debug)]
pub(super) struct Held {
    pub(super) order: Order,
    pub(super) members: Vec<Member>,
}

/// Checks that `held` fits the cluster, and that `state` shows exactly that.
pub(super) fn check<'a>(
    cluster: &Cluster,
    held: impl IntoIterator<Item = &'a Held>,
    state: &State,
) -> Result<(), String> {
    let expected = replay(cluster, held)?;
    compare("pool", &state.pools, &expected.pools)?;
    compare("queue", &state.queues, &expected.queues)
}

fn compare<T: PartialEq + std::fmt::Debug>(
    noun: &str,
    shown: &[T],
    due: &[T],
) -> Result<(), String> {
    match (0..shown.len().max(due.len())).find(|&at| shown.get(at) != due.get(at)) {
        None => Ok(()),
        Some(at) => Err(format!(
            "{noun} {at} shows {:?}, but the live leases leave {:?}",
            shown.get(at),
            due.get(at)
        )),
    }
}

fn replay<'a>(
    cluster: &Cluster,
    held: impl IntoIterator<Item = &'a Held>,
) -> Result<State, String> {
    let empty =
        |&scalars| PoolState { scalars, gpus: [WHOLE; GPUS], held_ports: vec![], leases: 0 };
    let mut state = State {
        pools: cluster.pools.iter().map(empty).collect(),
        queues: vec![<_>::default(); cluster.queues.len()],
    };
    for Held { order, members } in held {
        let shape = &cluster.shapes[usize::from(order.shape)];
        let pools: std::collections::BTreeSet<u32> = members.iter().map(|it| it.pool).collect();
        if [members.len(), pools.len()] != [usize::from(shape.members); 2] {
            return Err(format!("{} members were placed as {members:?}", shape.members));
        }
        for member in members {
            let pool = state.pools.get_mut(member.pool as usize).ok_or("does not exist");
            pool.and_then(|pool| take(pool, shape, member))
                .map_err(|fault| format!("pool {} {fault}", member.pool))?;
            if !shape.barred.allows(&cluster.labels, member.pool) {
                return Err(format!("pool {} has a label that its lease bars", member.pool));
            }
        }
        let parent = |&queue: &u16| cluster.queues[usize::from(queue)].parent;
        for queue in std::iter::successors(order.queue, parent).map(usize::from) {
            let used = &mut state.queues[queue];
            used.iter_mut().zip(shape.totals()).for_each(|(used, units)| *used += units);
            if used.iter().zip(&cluster.queues[queue].max).any(|(used, max)| used > max) {
                return Err(format!("queue {queue} is over its quota"));
            }
        }
    }
    Ok(state)
}

fn take(pool: &mut PoolState, shape: &Shape, member: &Member) -> Result<(), &'static str> {
    for (free, &units) in pool.scalars.iter_mut().zip(&shape.scalars) {
        *free = free.checked_sub(units).ok_or("granted more of a scalar than it has")?;
    }
    if member.devices.count_ones() != u32::from(shape.gpus) {
        return Err("granted the wrong number of GPUs");
    }
    for gpu in (0..GPUS).filter(|gpu| member.devices >> gpu & 1 == 1) {
        let free = &mut pool.gpus[gpu];
        *free = free.checked_sub(shape.share).ok_or("granted more of a GPU than it has")?;
    }
    for port in member.ports.into_iter().filter(|_| shape.ports) {
        if !(FIRST_PORT..FIRST_PORT + PORTS).contains(&port) {
            return Err("granted a port that it lacks");
        }
        let at = pool.held_ports.binary_search(&port).err().ok_or("granted a port twice")?;
        pool.held_ports.insert(at, port);
    }
    pool.leases += 1;
    Ok(())
}
