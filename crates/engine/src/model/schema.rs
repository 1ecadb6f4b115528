//! The resources that an engine counts.

use std::fmt;
use std::sync::Arc;

use apportion_resources::{Quantity, QuantityError, canonical_name};

use crate::model::error::{Error, check_name};
use crate::model::limits::{MAX_DEVICE_KINDS, MAX_ID_RESOURCES, MAX_SCALARS, MAX_UNITS};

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
/// name and kind, or for none. Its [`index`](Self::index) holds only in its own schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    index: u8,
    ordinal: u8,
    kind: Kind,
    /// A hash of its name and kind.
    tag: u32,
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

    /// Its place among the resources of its family.
    pub(crate) fn ordinal(self) -> usize {
        self.ordinal.into()
    }

    /// Its place among the resources of `family`, if it is one of them.
    #[inline]
    pub(crate) fn among(self, family: Family) -> Option<usize> {
        (self.kind.family() == family).then_some(self.ordinal.into())
    }
}

/// What a placement knows of its schema: short tags for the kinds of device, and for the resources
/// of ids. Sharing the schema itself would have every grant write one reference count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tags([u16; MAX_DEVICE_KINDS], [u16; MAX_ID_RESOURCES]);

impl Tags {
    pub(crate) fn of(schema: &Schema) -> Self {
        let mut tags = Self::default();
        schema.of(Family::Devices).for_each(|it| tags.0[it.ordinal()] = it.tag as u16);
        schema.of(Family::Ids).for_each(|it| tags.1[it.ordinal()] = it.tag as u16);
        tags
    }

    /// The place among `family` of a resource that may be from another schema.
    #[inline]
    pub(crate) fn ordinal(&self, resource: Resource, family: Family) -> Option<usize> {
        let tags: &[u16] = if family == Family::Devices { &self.0 } else { &self.1 };
        let is_it = |&at: &usize| tags[at] == resource.tag as u16;
        std::iter::once(resource.among(family)?).chain(0..tags.len()).find(is_it)
    }
}

/// The resources of an engine, fixed when it is built.
///
/// Names are looked up through their [aliases](canonical_name), so `nvidia.com/gpu` finds `gpu`.
/// Scalars come first, then ids and names, then devices, each in the order they were declared.
///
/// ```
/// # use apportion_engine::Schema;
/// let schema = Schema::standard().to_builder().scalar("licences").names("nics").build()?;
/// assert_eq!(schema.resource("vcores"), schema.resource("cpu"));
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Schema(Arc<[(Box<str>, Resource)]>);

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
        SchemaBuilder(self.0.iter().map(|(name, it)| (name.to_string(), it.kind)).collect())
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
            Some(&(_, own)) if own.tag == resource.tag => Some(own),
            _ => self.resources().find(|own| own.tag == resource.tag),
        }
    }

    pub(crate) fn at(&self, index: usize) -> Resource {
        self.0[index].1
    }

    pub(crate) fn of(&self, family: Family) -> impl Iterator<Item = Resource> + '_ {
        self.resources().filter(move |resource| resource.kind.family() == family)
    }

    pub(crate) fn require(&self, name: &str) -> Result<Resource, Error> {
        self.resource(name).ok_or_else(|| {
            let known: Vec<&str> = self.0.iter().map(|(name, _)| &**name).collect();
            Error::invalid(format!("the schema has no {name:?}, only {}", known.join(", ")))
        })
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

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|(name, it)| (name, it.kind))).finish()
    }
}

/// Builds a [`Schema`] of up to 16 scalars, 8 resources of ids or names, and 4 kinds of device.
///
/// Declaring a resource again with the same kind does nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SchemaBuilder(Vec<(String, Kind)>);

impl SchemaBuilder {
    /// Declares a resource of any kind.
    pub fn resource(mut self, name: &str, kind: Kind) -> Self {
        self.0.push((canonical_name(name).to_owned(), kind));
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
    pub fn build(self) -> Result<Schema, Error> {
        let mut declared = self.0;
        declared.sort_by_key(|(_, kind)| kind.family());
        let mut entries: Vec<(Box<str>, Resource)> = Vec::new();
        for (name, kind) in declared {
            check_name("a resource's name", &name)?;
            match entries.iter().find(|(known, _)| **known == name) {
                Some((_, known)) if known.kind == kind => continue,
                Some((_, Resource { kind: other, .. })) => {
                    return Err(Error::invalid(format!("{name:?} is both {other:?} and {kind:?}")));
                }
                None => {}
            }
            let (most, what) = match kind.family() {
                Family::Scalar => (MAX_SCALARS, "scalars"),
                Family::Ids => (MAX_ID_RESOURCES, "resources of ids or names"),
                Family::Devices => (MAX_DEVICE_KINDS, "kinds of device"),
            };
            let ordinal = entries.iter().filter_map(|(_, it)| it.among(kind.family())).count();
            if ordinal == most {
                let cause = format!("no room for {name:?}: a schema has at most {most} {what}");
                return Err(Error::limit(cause));
            }
            let tag = crc32fast::hash(format!("{name}:{kind:?}").as_bytes());
            let resource =
                Resource { index: entries.len() as u8, ordinal: ordinal as u8, kind, tag };
            entries.push((name.into(), resource));
        }
        if entries.is_empty() {
            return Err(Error::invalid("a schema needs at least one resource"));
        }
        Ok(Schema(entries.into()))
    }
}
