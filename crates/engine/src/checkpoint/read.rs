//! Reading a checkpoint into a new engine. On any fault the engine is dropped unseen.

use std::collections::HashSet;
use std::io::Read;

use super::codec::{Decoder, damaged};
use super::envelope;
use super::load::Loader;
use crate::admin::Admin;
use crate::allocate::Allocator;
use crate::cluster::lease::Restored;
use crate::model::error::{Error, ErrorKind};
use crate::model::id::LeaseId;
use crate::model::limits::{MAX_DEVICES, MAX_POOLS};
use crate::model::schema::{Kind, Resource, Schema};

/// A checkpoint, read as far as is needed to build an engine for it.
pub(crate) struct Checkpoint {
    pub(crate) max_pools: usize,
    pub(crate) max_devices: usize,
    pub(crate) schema: Schema,
    pub(crate) leases: Vec<LeaseId>,
    version: u32,
    rest: Vec<u8>,
}

impl Checkpoint {
    pub(crate) fn read(input: impl Read) -> Result<Self, Error> {
        let (version, mut bytes) = envelope::open(input)?;
        let mut body = Decoder(&bytes);
        let max_pools = body.at_most(MAX_POOLS as u64)? as usize;
        let max_devices = body.at_most(MAX_DEVICES as u64)? as usize;
        if max_pools == 0 || max_devices == 0 {
            return Err(damaged("a maximum is 0"));
        }
        let mut resources = || -> Result<Vec<(&str, Kind)>, Error> {
            body.list(|body| Ok((body.text()?, body.kind()?)))
        };
        let (declared, added) = (resources()?, if version > 1 { resources()? } else { Vec::new() });
        let schema = declared
            .iter()
            .fold(Schema::builder(), |schema, &(name, kind)| schema.resource(name, kind));
        let schema = schema.build().map_err(damaged)?;
        let schema = added
            .iter()
            .try_fold(schema, |schema, &(name, kind)| schema.with(name, kind))
            .map_err(damaged)?;
        if !schema
            .resources()
            .map(|it| (schema.name(it), it.kind()))
            .eq(declared.into_iter().chain(added))
        {
            return Err(damaged("its resources are repeated or out of order"));
        }
        let leases: Vec<LeaseId> = body.list(|body| {
            Ok(LeaseId {
                incarnation: body.number()?,
                record: body.number()?,
                generation: body.number()?,
            })
        })?;
        if !leases.iter().copied().all(Restored::is_in_range) {
            return Err(damaged("a lease's id is out of range"));
        }
        if leases.iter().map(|id| (id.incarnation, id.record)).collect::<HashSet<_>>().len()
            < leases.len()
        {
            return Err(damaged("two leases have one id"));
        }
        let read = bytes.len() - body.0.len();
        bytes.drain(..read);
        Ok(Self { max_pools, max_devices, schema, leases, version, rest: bytes })
    }

    /// Fills an engine that nobody else has yet.
    pub(crate) fn load(&self, allocator: &Allocator, admin: &Admin) -> Result<(), Error> {
        let cluster = &allocator.cluster;
        let counterpart = |stored: Resource| {
            let (name, kind) = (self.schema.name(stored), stored.kind());
            match cluster.schema().resource(name) {
                None if stored.is_added() => return admin.add_resource(allocator, name, kind),
                found => found.filter(|it| it.kind() == kind),
            }
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the checkpoint has {name:?} as {kind:?}, and the schema does not"
                ))
            })
        };
        let resources = self.schema.resources().map(counterpart).collect::<Result<_, _>>()?;
        let mut loader = Loader {
            cluster,
            allocator,
            admin,
            body: Decoder(&self.rest),
            version: self.version,
            resources,
            declared: self.schema.declared().count(),
            max_devices: self.max_devices,
        };
        loader.load(&self.leases).map_err(|error| match error.kind() {
            ErrorKind::Damaged => error,
            _ => damaged(error),
        })
    }
}
