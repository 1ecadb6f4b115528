//! Writing a checkpoint.

use std::collections::HashMap;
use std::io::Write;

use apportion_ranges::RangeSet;

use super::codec::Encoder;
use super::envelope;
use crate::cluster::Cluster;
use crate::cluster::lease::Member;
use crate::cluster::pool::PoolView;
use crate::model::error::Error;
use crate::model::schema::{Family, Kind, Resource};
use crate::snapshot::Ledger;

pub(crate) fn write(cluster: &Cluster, ledger: &Ledger, out: impl Write) -> Result<(), Error> {
    let mut writer = Writer { cluster, body: Encoder::default() };
    writer.ledger(ledger);
    envelope::seal(&writer.body.0, out)
}

struct Writer<'a> {
    cluster: &'a Cluster,
    body: Encoder,
}

impl Writer<'_> {
    fn ledger(&mut self, ledger: &Ledger) {
        let (snapshot, schema) = (ledger.snapshot(), &self.cluster.frame.schema);
        self.body.number(self.cluster.frame.max_pools);
        self.body.count(self.cluster.layout().max_devices);
        self.body.count(schema.len());
        for resource in schema.resources() {
            self.body.text(schema.name(resource));
            self.body.kind(resource.kind());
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
        for queue in snapshot.queues() {
            self.body.text(queue.path());
            self.body.number(queue.is_draining());
            schema.resources().for_each(|resource| self.body.optional(queue.max_units(resource)));
        }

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

    fn pool(&mut self, pool: PoolView<'_>) {
        self.body.text(pool.name());
        self.body.number(pool.is_cordoned());
        self.body.count(pool.labels().len());
        pool.labels().flat_map(<[&str; 2]>::from).for_each(|text| self.body.text(text));
        for resource in self.cluster.frame.schema.resources() {
            match resource.kind().family() {
                Family::Scalar => self.body.number(pool.capacity_units(resource)),
                Family::Ids => self.ids(resource, pool.capacity_ids(resource)),
                Family::Devices => {
                    self.body.number(pool.definition.device_counts[resource.ordinal()]);
                    self.body.number(pool.definition.disabled[resource.ordinal()]);
                }
            }
        }
    }

    fn member(&mut self, member: Member<'_>) {
        let (units, placement, (_, shares)) =
            (member.units(), member.placement(), member.devices());
        for resource in self.cluster.frame.schema.resources() {
            match resource.kind().family() {
                Family::Scalar => self.body.number(units[resource.ordinal()]),
                Family::Ids => self.ids(resource, placement.ids(resource)),
                Family::Devices => {
                    self.body.number(placement.devices[resource.ordinal()]);
                    self.body.number(shares[resource.ordinal()]);
                }
            }
        }
    }

    fn ids(&mut self, resource: Resource, ids: &RangeSet) {
        if resource.kind() == Kind::Ids {
            return self.body.ranges(ids);
        }
        let names = self.cluster.member_names.names(resource, ids);
        self.body.count(names.len());
        names.iter().for_each(|name| self.body.text(name));
    }
}
