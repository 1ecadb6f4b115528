//! Writing a checkpoint.

use std::collections::HashMap;
use std::io::Write;

use apportion_ranges::RangeSet;

use super::codec::{DRAINING, Encoder, MANAGED};
use super::envelope;
use crate::cluster::Cluster;
use crate::cluster::lease::Member;
use crate::cluster::pool::{Counter, PoolView};
use crate::cluster::queue::QueueView;
use crate::model::error::Error;
use crate::model::placement::Placement;
use crate::model::schema::{Family, Kind, Resource, Schema};
use crate::snapshot::Ledger;

/// Writes the lowest version that holds it all, so that more releases can read it.
pub(crate) fn write(cluster: &Cluster, ledger: &Ledger, out: impl Write) -> Result<(), Error> {
    let (snapshot, schema) = (ledger.snapshot(), ledger.snapshot().schema());
    let needs_more = |pool: PoolView<'_>| {
        let counts =
            [pool.taints().len(), pool.groups().len(), pool.definition.device_memory.iter().len()];
        counts != [0; 3] || pool.details.last_fresh.iter().len() > 0 || !pool.held().is_empty()
    };
    let is_plain = schema.len() == cluster.layout().resources()
        && !snapshot.pools().any(needs_more)
        && !snapshot.queues().any(|it| it.is_managed());
    let mut writer =
        Writer { cluster, schema, version: if is_plain { 1 } else { 2 }, body: Encoder::default() };
    writer.ledger(ledger);
    envelope::seal(writer.version, &writer.body.0, out)
}

struct Writer<'a> {
    cluster: &'a Cluster,
    schema: &'a Schema,
    version: u32,
    body: Encoder,
}

impl Writer<'_> {
    fn ledger(&mut self, ledger: &Ledger) {
        let (snapshot, schema) = (ledger.snapshot(), self.schema);
        self.body.number(self.cluster.frame.max_pools);
        self.body.count(self.cluster.layout().max_devices);
        self.resources(schema.declared());
        if self.version > 1 {
            self.resources(schema.resources().filter(|it| it.is_added()));
        }

        self.body.count(ledger.payloads().len());
        for (id, _) in ledger.payloads() {
            [id.incarnation, id.record, id.generation]
                .into_iter()
                .for_each(|part| self.body.number(part));
        }

        let pools: HashMap<u32, u64> = snapshot.pools().map(|pool| pool.index).zip(0..).collect();
        self.body.count(pools.len());
        snapshot.pools().for_each(|pool| self.pool(pool));

        let queues: HashMap<u32, u64> =
            snapshot.queues().map(|queue| queue.id().index).zip(0..).collect();
        self.body.count(queues.len());
        snapshot.queues().for_each(|queue| self.queue(queue));

        for (_, payload) in ledger.payloads() {
            self.body.optional(payload.queue().map(|index| queues[&index]));
            let key = payload.key();
            self.body.number(key.is_some());
            key.inspect(|key| self.body.text(key));
            self.body.count(payload.members().count());
            for member in payload.members() {
                self.body.number(pools[&member.pool().index]);
                self.member(member);
            }
        }
    }

    fn resources(&mut self, resources: impl Iterator<Item = Resource> + Clone) {
        self.body.count(resources.clone().count());
        for resource in resources {
            self.body.text(self.schema.name(resource));
            self.body.kind(resource.kind());
        }
    }

    /// A value for each of some resources, which are in order.
    fn sparse<T>(
        &mut self,
        values: impl Iterator<Item = (Resource, T)>,
        mut write: impl FnMut(&mut Self, Resource, T),
    ) {
        let values: Vec<_> = values.collect();
        self.body.count(values.len());
        for (resource, value) in values {
            self.body.count(resource.index());
            write(self, resource, value);
        }
    }

    fn pairs<'t>(&mut self, pairs: impl ExactSizeIterator<Item = (&'t str, &'t str)>) {
        self.body.count(pairs.len());
        pairs.flat_map(<[&str; 2]>::from).for_each(|text| self.body.text(text));
    }

    fn pool(&mut self, pool: PoolView<'_>) {
        self.body.text(pool.name());
        self.body.number(pool.is_cordoned());
        self.pairs(pool.labels());
        self.schema.declared().for_each(|resource| self.capacity(resource, pool));
        if self.version == 1 {
            return;
        }
        self.sparse(pool.definition.added().map(|it| (it, pool)), Self::capacity);
        self.pairs(pool.taints());
        self.sparse(pool.definition.device_memory.iter(), |this, _, &bytes| {
            this.body.number(bytes)
        });
        self.body.count(pool.groups().len());
        for group in pool.groups() {
            self.body.text(group.kind());
            self.sparse(
                group.members.iter().map(|(resource, members)| (*resource, members)),
                Self::ids,
            );
        }
        self.sparse(pool.details.last_fresh.iter(), |this, resource, &id| {
            this.ids(resource, &(id..=id).into())
        });
    }

    fn capacity(&mut self, resource: Resource, pool: PoolView<'_>) {
        match resource.family() {
            Family::Scalar => self.body.number(pool.capacity_units(resource)),
            Family::Ids => self.ids(resource, pool.capacity_ids(resource)),
            Family::Devices => {
                self.body.number(pool.definition.devices(resource).count);
                self.body.number(pool.definition.devices(resource).disabled);
            }
        }
    }

    fn queue(&mut self, queue: QueueView<'_>) {
        self.body.text(queue.path());
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        self.body.number(flag(queue.is_draining(), DRAINING) | flag(queue.is_managed(), MANAGED));
        self.schema.declared().for_each(|resource| self.body.optional(queue.max_units(resource)));
        if self.version > 1 {
            let added = self.schema.resources().filter(|it| it.is_added());
            let maxima = added.filter_map(|it| Some((it, queue.max_units(it)?)));
            self.sparse(maxima, |this, _, units| this.body.number(units));
        }
    }

    fn member(&mut self, member: Member<'_>) {
        let (schema, units, placement) = (self.schema, member.units(), member.placement());
        let holding = |this: &mut Self, resource, units| this.holding(resource, units, &placement);
        schema.declared().for_each(|resource| holding(self, resource, units[resource.index()]));
        if self.version == 1 {
            return;
        }
        self.sparse(
            schema.resources().zip(units).filter(|(it, units)| it.is_added() && *units > 0),
            holding,
        );
        let held = member.held();
        let memory = held.counts.iter().filter_map(|(&counter, &bytes)| match counter {
            Counter::Memory(resource, _) => Some((schema.at(resource.into()), bytes)),
            _ => None,
        });
        // It holds the same on each of its devices.
        let mut memory: Vec<_> = memory.collect();
        memory.dedup();
        self.sparse(memory.into_iter(), |this, _, bytes| this.body.number(bytes));
        self.body.count(held.tags.len());
        held.tags.iter().for_each(|tag| self.body.text(tag));
    }

    fn holding(&mut self, resource: Resource, units: u64, placement: &Placement) {
        match resource.family() {
            Family::Scalar => self.body.number(units),
            Family::Ids => self.ids(resource, placement.ids(resource)),
            Family::Devices => {
                let devices = placement.device_mask(resource);
                self.body.number(devices);
                self.body.number(units.checked_div(devices.count_ones().into()).unwrap_or(0));
            }
        }
    }

    fn ids(&mut self, resource: Resource, ids: &RangeSet) {
        if resource.kind() != Kind::Names {
            return self.body.ranges(ids);
        }
        let names = self.cluster.member_names.names(resource, ids);
        self.body.count(names.len());
        names.iter().for_each(|name| self.body.text(name));
    }
}
