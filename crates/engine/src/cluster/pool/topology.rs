//! The groups within a pool, such as its sockets, as bitsets.
//!
//! Pools that have the same groups share one topology, and their main lines carry its number. So the
//! fast path finds a pool's groups without reading its details.

use std::ops::Range;
use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::demand::{Demand, Want};
use super::ids::set_bits;
use super::room::TOPOLOGY_SHIFT;
use crate::mcas::Image;
use crate::mcas::storage::List;
use crate::model::bits::bit;
use crate::model::error::{Error, check_name};
use crate::model::limits::low_bits;
use crate::model::placement::no_ids;
use crate::model::schema::{Family, Resource, Schema};

const MAX_GROUPS: usize = 1024;
/// A kind of group notes its resources in a mask.
const MAX_COLUMNS: usize = 64;
/// From the lowest id of one resource that is in a group, to the highest.
const MAX_SPAN: u32 = 1 << 16;
/// The numbers that a main line has room for. Pools with other topologies do without the fast path.
const MAX_NUMBERED: usize = low_bits(63 - TOPOLOGY_SHIFT) as usize;

/// Some devices and ids of a pool that belong together, such as those of one socket.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub(crate) kind: Arc<str>,
    /// In order of resource.
    pub(crate) members: Vec<(Resource, RangeSet)>,
}

impl Group {
    pub(crate) fn new(kind: &str, mut members: Vec<(Resource, RangeSet)>) -> Self {
        members.sort_by_key(|(resource, _)| resource.index());
        Self { kind: kind.into(), members }
    }

    /// Its kind, such as `socket`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its ids of a resource, or the indices of its devices.
    pub fn members(&self, resource: Resource) -> &RangeSet {
        let found = self.members.iter().find(|(it, _)| it.name_hash() == resource.name_hash());
        found.map_or(no_ids(), |(_, members)| members)
    }
}

/// The bits for one resource, in each bitset of a topology.
#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) resource: Resource,
    /// What the first bit stands for.
    pub(super) base: u32,
    pub(super) words: Range<usize>,
    /// Its own bit, in a set of columns.
    pub(super) mask: u64,
}

/// The groups of one kind.
#[derive(Clone, Debug)]
pub(super) struct Level {
    kind: Arc<str>,
    /// The columns that any of them has members in. They say nothing of the others.
    pub(super) columns: u64,
    /// A bitset for each group, one after another.
    bits: Vec<u64>,
    /// In one bitset.
    words: usize,
    /// By column, the most members that one group has.
    largest: Vec<u64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Topology {
    pub(crate) groups: Vec<Group>,
    pub(super) columns: Vec<Column>,
    levels: Vec<Level>,
    /// In one bitset.
    pub(super) words: usize,
    /// Whether its only devices are of the first kind.
    pub(super) is_narrow: bool,
    /// Its place among the [`Topologies`], from 1.
    number: u64,
}

impl Topology {
    /// `None` if there are no groups.
    pub(crate) fn new(schema: &Schema, groups: Vec<Group>) -> Result<Option<Arc<Self>>, Error> {
        if groups.len() > MAX_GROUPS {
            return Err(Error::limit(format!("a pool has at most {MAX_GROUPS} groups")));
        }
        let columns = columns(schema, &groups)?;
        let words = columns.last().map_or(0, |column| column.words.end);
        let mut levels = Vec::<Level>::new();
        for group in &groups {
            check_name("a kind of group", &group.kind)?;
            let at = levels.iter().position(|it| it.kind == group.kind).unwrap_or_else(|| {
                levels.push(Level {
                    kind: Arc::clone(&group.kind),
                    columns: 0,
                    bits: Vec::new(),
                    words,
                    largest: vec![0; columns.len()],
                });
                levels.len() - 1
            });
            levels[at].push(schema, &columns, group)?;
        }
        let is_narrow = columns
            .iter()
            .map(|it| it.resource)
            .all(|resource| resource.family() != Family::Devices || resource.ordinal() == Some(0));
        let topology = Self { groups, columns, levels, words, is_narrow, number: 0 };
        Ok((!topology.groups.is_empty()).then(|| topology.into()))
    }

    #[inline]
    pub(super) fn level(&self, kind: &str) -> Option<&Level> {
        self.levels.iter().find(|level| *level.kind == *kind)
    }

    /// False if it lacks a kind of group that `demand` names, or all of those are too small.
    pub(crate) fn may_be_tight(&self, demand: &Demand) -> bool {
        let is_large_enough =
            |(column, &largest): (&Column, &u64)| match demand.want(column.resource) {
                Some(Want::Ids(wanted)) => largest == 0 || wanted.count() <= largest,
                Some(Want::Devices(wanted)) => largest == 0 || u64::from(wanted.count) <= largest,
                _ => true,
            };
        let has_room = |level: &Level| self.columns.iter().zip(&level.largest).all(is_large_enough);
        demand.groups.iter().all(|rule| self.level(&rule.kind).is_some_and(has_room))
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = &str> {
        self.levels.iter().map(|level| &*level.kind)
    }

    /// Makes a main line name a topology, or none.
    pub(crate) fn write(this: Option<&Self>, main: &mut Image) {
        let number = this.map_or(0, |it| it.number);
        main.header = main.header & low_bits(TOPOLOGY_SHIFT) | number << TOPOLOGY_SHIFT;
    }
}

fn columns(schema: &Schema, groups: &[Group]) -> Result<Vec<Column>, Error> {
    let members = || groups.iter().flat_map(|group| &group.members);
    let mut resources: Vec<Resource> = members().map(|&(resource, _)| resource).collect();
    resources.sort_unstable_by_key(|it| it.index());
    resources.dedup();
    if resources.len() > MAX_COLUMNS {
        return Err(Error::limit(format!("a pool's groups name at most {MAX_COLUMNS} resources")));
    }
    let mut end = 0;
    let column = |(at, resource): (usize, Resource)| {
        let sets = || members().filter(move |(it, _)| *it == resource).map(|(_, set)| set);
        let lowest = sets().filter_map(RangeSet::first).min();
        let base = lowest.filter(|_| resource.family() == Family::Ids).unwrap_or(0);
        let span = sets().filter_map(RangeSet::last).max().unwrap_or(0) - base;
        if span >= MAX_SPAN {
            let name = schema.name(resource);
            return Err(Error::limit(format!(
                "the {name} in groups may span at most {MAX_SPAN} ids"
            )));
        }
        let start = end;
        end += (span / u64::BITS + 1) as usize;
        Ok(Column { resource, base, words: start..end, mask: bit(at) })
    };
    resources.into_iter().enumerate().map(column).collect()
}

impl Level {
    #[inline(always)]
    pub(super) fn groups(&self) -> impl Iterator<Item = &[u64]> {
        // Unlike `chunks`, this does not divide.
        let mut rest = &self.bits[..];
        std::iter::from_fn(move || rest.split_off(..self.words))
    }

    #[inline(always)]
    pub(super) fn covers(&self, column: &Column) -> bool {
        self.columns & column.mask != 0
    }

    fn push(&mut self, schema: &Schema, columns: &[Column], group: &Group) -> Result<(), Error> {
        let kind = &self.kind;
        if group.members.iter().all(|(_, members)| members.is_empty()) {
            return Err(Error::invalid(format!("a {kind:?} group is empty")));
        }
        let mut bits = vec![0; self.words];
        for (at, Column { resource, base, words: span, mask }) in columns.iter().enumerate() {
            self.largest[at] = self.largest[at].max(group.members(*resource).len());
            for run in group.members(*resource).ranges() {
                set_bits(&mut bits[span.clone()], *base, run);
                self.columns |= mask;
            }
            let shared = self.groups().find_map(|other| {
                let word = span.clone().find(|&word| bits[word] & other[word] != 0)?;
                Some(
                    (word - span.start) as u32 * u64::BITS
                        + (bits[word] & other[word]).trailing_zeros(),
                )
            });
            if let Some(offset) = shared {
                let (name, id) = (schema.name(*resource), base + offset);
                return Err(Error::invalid(format!("two {kind:?} groups overlap at {name} {id}")));
            }
        }
        self.bits.extend(bits);
        Ok(())
    }
}

/// The distinct topologies so far. A cluster has few, so none is ever dropped.
pub(crate) struct Topologies(List<Arc<Topology>>);

impl Default for Topologies {
    fn default() -> Self {
        Self(List::new(MAX_NUMBERED))
    }
}

impl Topologies {
    /// Replaces a topology by the shared one that equals it. Only the administrator calls this.
    pub(crate) fn share(&self, topology: &mut Arc<Topology>) {
        if topology.number != 0 {
            return;
        }
        if let Some(known) = self.0.iter().find(|known| known.groups == topology.groups) {
            *topology = Arc::clone(known);
        } else if self.0.len() < MAX_NUMBERED {
            Arc::make_mut(topology).number = self.0.len() as u64 + 1;
            self.0.push(Arc::clone(topology));
        }
    }

    /// The one that a main line names.
    #[inline]
    pub(crate) fn of(&self, main: &Image) -> Option<&Topology> {
        self.0.get(((main.header >> TOPOLOGY_SHIFT) as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// False only if no pool's topology passes `test`.
    pub(crate) fn any(&self, test: impl Fn(&Topology) -> bool) -> bool {
        self.0.iter().any(|it| test(it)) || self.0.len() == MAX_NUMBERED
    }
}
