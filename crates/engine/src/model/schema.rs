//! The resources that an engine counts.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use apportion_resources::{Quantity, QuantityError, canonical_name};

use crate::model::error::{Error, check_name};
use crate::model::limits::{
    MAX_DEVICE_KINDS, MAX_ID_RESOURCES, MAX_RESOURCES, MAX_SCALARS, MAX_UNITS,
};

/// How a resource is counted and handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An amount in units of 1/10,000, such as CPUs.
    Scalar,
    /// An amount in whole bytes.
    Bytes,
    /// Numbers that are each held by one lease at a time, such as ports. The unit is one id.
    Ids,
    /// Names that are each held by one lease at a time, such as `eth0`. The unit is one name.
    Names,
    /// Devices, taken whole or shared in units of 1/10,000. A share sits on one device.
    Devices,
}

/// The kinds that are stored alike, in the order of their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Scalar,
    Ids,
    Devices,
}

impl Kind {
    #[inline]
    pub(crate) fn family(self) -> Family {
        match self {
            Self::Scalar | Self::Bytes => Family::Scalar,
            Self::Ids | Self::Names => Family::Ids,
            Self::Devices => Family::Devices,
        }
    }

    fn decimals(self) -> u32 {
        match self {
            Self::Scalar | Self::Devices => 4,
            Self::Bytes | Self::Ids | Self::Names => 0,
        }
    }
}

/// One resource of a [`Schema`], with its name already looked up.
///
/// Given to a view or a placement of another schema, it stands for the resource there that has its
/// name and kind, or for none. Its [`index`](Self::index) holds only in its own schema, and in
/// those that grow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    index: u16,
    /// `ADDED` if it has none.
    ordinal: u8,
    kind: Kind,
    hash: NameHash,
}

const ADDED: u8 = u8::MAX;

/// Stands for a resource's name and kind where there is no schema to look them up in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NameHash(u32);

impl NameHash {
    pub(crate) fn new(name: &str, kind: Kind) -> Self {
        Self(crc32fast::hash(canonical_name(name).as_bytes()) ^ kind as u32)
    }
}

impl Resource {
    /// Its place in every vector of units.
    #[inline]
    pub fn index(self) -> usize {
        self.index.into()
    }

    /// How it is counted.
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// A count of its units as an amount: 2,500 units of GPU are 0.25.
    pub fn quantity(self, units: u64) -> Quantity {
        Quantity::from_units(units.into(), self.kind.decimals()).expect("any u64 of units fits")
    }

    /// An amount as a count of its units.
    ///
    /// # Errors
    /// If the amount is finer than the unit, or above `i64::MAX` units.
    pub fn units(self, amount: Quantity) -> Result<u64, QuantityError> {
        let units = amount.to_units(self.kind.decimals())?;
        if units > MAX_UNITS { Err(QuantityError::TooLarge) } else { Ok(units) }
    }

    #[inline]
    pub(crate) fn family(self) -> Family {
        self.kind.family()
    }

    #[inline]
    pub(crate) fn name_hash(self) -> NameHash {
        self.hash
    }

    /// Its place among the declared resources of its family. One that was added has none.
    #[inline]
    pub(crate) fn ordinal(self) -> Option<usize> {
        (self.ordinal != ADDED).then_some(self.ordinal.into())
    }

    #[inline]
    pub(crate) fn is_added(self) -> bool {
        self.ordinal == ADDED
    }

    /// Its ordinal, if it is a declared resource of `family`.
    #[inline]
    pub(crate) fn among(self, family: Family) -> Option<usize> {
        self.ordinal().filter(|_| self.family() == family)
    }
}

/// The resources of an engine: those that were declared when it was built, and then any that have
/// been [added](crate::Engine::add_resource) since. A value of this type never changes.
///
/// Names are looked up through their [aliases](canonical_name), so `nvidia.com/gpu` finds `gpu`.
/// Of the declared resources, scalars come first, then ids and names, then devices.
///
/// ```
/// # use apportion_engine::Schema;
/// let schema = Schema::standard().to_builder().scalar("licences").names("nics").build()?;
/// assert_eq!(schema.resource("vcores"), schema.resource("cpu"));
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Schema(Arc<[(Arc<str>, Resource)]>);

impl Schema {
    /// `cpu`, `memory` and `disk` (in bytes), `ports`, and `gpu` devices.
    pub fn standard() -> Self {
        let builder = Self::builder().scalar("cpu").bytes("memory").bytes("disk");
        builder.ids("ports").devices("gpu").build().expect("the standard schema is valid")
    }

    /// Starts a schema with no resources.
    pub fn builder() -> SchemaBuilder {
        SchemaBuilder::default()
    }

    /// Starts a schema with the resources of this one.
    pub fn to_builder(&self) -> SchemaBuilder {
        let list = |is_added| {
            let some = self.0.iter().filter(|(_, it)| it.is_added() == is_added);
            some.map(|(name, it)| (name.to_string(), it.kind)).collect()
        };
        SchemaBuilder { declared: list(false), added: list(true) }
    }

    /// The number of resources, and so the length of every vector of units. At least 1.
    #[allow(clippy::len_without_is_empty, reason = "a schema is never empty")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Every resource, in the order of their indices.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = Resource> + Clone + '_ {
        self.0.iter().map(|&(_, resource)| resource)
    }

    /// The resource with this name or alias.
    pub fn resource(&self, name: &str) -> Option<Resource> {
        let name = canonical_name(name);
        self.0.iter().find(|(known, _)| **known == *name).map(|&(_, resource)| resource)
    }

    /// The name of a resource; empty if it is not of this schema.
    pub fn name(&self, resource: Resource) -> &str {
        self.own(resource).map_or("", |own| &self.0[own.index()].0)
    }

    /// Its own form of a resource that may be from another schema.
    #[inline]
    pub(crate) fn own(&self, resource: Resource) -> Option<Resource> {
        match self.0.get(resource.index()) {
            Some(&(_, own)) if own.hash == resource.hash => Some(own),
            _ => self.resources().find(|own| own.hash == resource.hash),
        }
    }

    pub(crate) fn at(&self, index: usize) -> Resource {
        self.0[index].1
    }

    /// The name of one of its own resources, to keep.
    pub(crate) fn shared_name(&self, resource: Resource) -> Arc<str> {
        Arc::clone(&self.0[resource.index()].0)
    }

    pub(crate) fn declared(&self) -> impl Iterator<Item = Resource> + Clone + '_ {
        self.resources().take_while(|it| !it.is_added())
    }

    /// The declared resources of one family.
    pub(crate) fn of(&self, family: Family) -> impl Iterator<Item = Resource> + '_ {
        self.declared().filter(move |resource| resource.family() == family)
    }

    pub(crate) fn without_added(&self) -> Self {
        Self(self.0[..self.declared().count()].into())
    }

    /// This schema and one added resource, unless it has that one already.
    pub(crate) fn with(&self, name: &str, kind: Kind) -> Result<Self, Error> {
        let mut entries = self.0.to_vec();
        push(&mut entries, canonical_name(name), kind, true)?;
        Ok(Self(entries.into()))
    }

    pub(crate) fn require(&self, name: &str) -> Result<Resource, Error> {
        self.resource(name).ok_or_else(|| {
            let known: Vec<&str> = self.0.iter().map(|(name, _)| &**name).collect();
            Error::invalid(format!("the schema has no {name:?}, only {:.400}", known.join(", ")))
        })
    }

    pub(crate) fn require_devices(&self, name: &str) -> Result<Resource, Error> {
        let resource = Some(self.require(name)?).filter(|it| it.kind == Kind::Devices);
        resource.ok_or_else(|| Error::invalid(format!("{name} is not a kind of device")))
    }

    /// `amount` in the units of `resource`, with its name in any error.
    pub(crate) fn units(&self, resource: Resource, amount: Quantity) -> Result<u64, Error> {
        let fault = |cause| Error::invalid(format!("{amount} {}: {cause}", self.name(resource)));
        resource.units(amount).map_err(fault)
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self::standard()
    }
}

impl Hash for Schema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|(name, it)| (name, it.kind))).finish()
    }
}

/// Builds a [`Schema`] of up to 16 scalars, 8 resources of ids or names, and 4 kinds of device.
///
/// These are the quickest to allocate; an engine can be [given more](crate::Engine::add_resource)
/// later. Declaring a resource again with the same kind does nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SchemaBuilder {
    declared: Vec<(String, Kind)>,
    added: Vec<(String, Kind)>,
}

impl SchemaBuilder {
    /// Declares a resource of any kind.
    pub fn resource(mut self, name: &str, kind: Kind) -> Self {
        self.declared.push((canonical_name(name).to_owned(), kind));
        self
    }

    /// Declares a [`Kind::Scalar`].
    pub fn scalar(self, name: &str) -> Self {
        self.resource(name, Kind::Scalar)
    }

    /// Declares a [`Kind::Bytes`].
    pub fn bytes(self, name: &str) -> Self {
        self.resource(name, Kind::Bytes)
    }

    /// Declares a [`Kind::Ids`].
    pub fn ids(self, name: &str) -> Self {
        self.resource(name, Kind::Ids)
    }

    /// Declares a [`Kind::Names`].
    pub fn names(self, name: &str) -> Self {
        self.resource(name, Kind::Names)
    }

    /// Declares a [`Kind::Devices`].
    pub fn devices(self, name: &str) -> Self {
        self.resource(name, Kind::Devices)
    }

    /// Finishes the schema.
    ///
    /// # Errors
    /// If it has no resources or too many, or a name is empty or has two kinds.
    pub fn build(mut self) -> Result<Schema, Error> {
        if self.declared.is_empty() {
            return Err(Error::invalid("a schema needs at least one resource"));
        }
        self.declared.sort_by_key(|(_, kind)| kind.family());
        let mut entries = Vec::new();
        for (list, is_added) in [(self.declared, false), (self.added, true)] {
            list.iter().try_for_each(|(name, kind)| push(&mut entries, name, *kind, is_added))?;
        }
        Ok(Schema(entries.into()))
    }
}

/// Puts a resource after the others, unless it is among them.
fn push(
    entries: &mut Vec<(Arc<str>, Resource)>,
    name: &str,
    kind: Kind,
    is_added: bool,
) -> Result<(), Error> {
    check_name("a resource's name", name)?;
    let hash = NameHash::new(name, kind);
    match entries.iter().find(|(known, it)| **known == *name || it.hash == hash) {
        Some((known, _)) if **known != *name => {
            return Err(Error::invalid(format!("{name:?} and {known:?} have the same hash")));
        }
        Some((_, known)) if known.kind == kind => return Ok(()),
        Some((_, Resource { kind: other, .. })) => {
            return Err(Error::invalid(format!("{name:?} is both {other:?} and {kind:?}")));
        }
        None => {}
    }
    let ordinal = entries.iter().filter_map(|(_, it)| it.among(kind.family())).count();
    let (count, most, what) = match kind.family() {
        _ if is_added => (entries.len(), MAX_RESOURCES, "resources"),
        Family::Scalar => (ordinal, MAX_SCALARS, "scalars"),
        Family::Ids => (ordinal, MAX_ID_RESOURCES, "resources of ids or names"),
        Family::Devices => (ordinal, MAX_DEVICE_KINDS, "kinds of device"),
    };
    if count == most {
        let cause = format!("no room for {name:?}: a schema has at most {most} {what}");
        return Err(Error::limit(cause));
    }
    let ordinal = if is_added { ADDED } else { ordinal as u8 };
    entries.push((name.into(), Resource { index: entries.len() as u16, ordinal, kind, hash }));
    Ok(())
}
