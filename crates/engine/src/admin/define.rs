//! Turning a caller's description of a pool into its definition.

use apportion_ranges::RangeSet;
use apportion_resources::Value;

use crate::cluster::Cluster;
use crate::cluster::label::{Feature, Space};
use crate::cluster::pool::{
    Capacity, Definition, Group, Installed, PoolSpec, Topology, WHOLE, fault_in,
};
use crate::model::bits::below;
use crate::model::error::Error;
use crate::model::limits::{MAX_LABELS, MAX_TAINTS};
use crate::model::schema::{Family, Kind, Resource};

type Bag = Vec<(String, Value)>;

/// Replaces all but the name, and which devices are out of service.
pub(crate) fn define(
    cluster: &Cluster,
    definition: &mut Definition,
    spec: PoolSpec,
) -> Result<(), Error> {
    define_capacity(cluster, definition, spec.capacity.map_err(Error::invalid)?)?;
    define_labels(cluster, definition, Space::Label, &spec.labels)?;
    define_labels(cluster, definition, Space::Taint, &spec.taints)?;

    definition.device_memory = Default::default();
    for (name, bytes) in spec.device_memory {
        let (resource, bytes) =
            (cluster.schema().require_devices(&name)?, bytes.map_err(Error::invalid)?);
        if definition.devices(resource).count == 0 {
            return Err(Error::invalid(format!("the pool has {name} memory, but no {name}")));
        } else if definition.device_memory.get(resource).is_some_and(|&other| other != bytes) {
            return Err(Error::invalid(format!("the memory of each {name} has two sizes")));
        }
        definition.device_memory.set(resource, bytes);
    }

    let group = |(kind, bag): (String, Result<Bag, String>)| {
        let member = |(name, value): (String, Value)| members(cluster, definition, &name, value);
        let members =
            bag.map_err(Error::invalid).and_then(|bag| bag.into_iter().map(member).collect());
        let members =
            members.map_err(|error| error.context(format_args!("in a {kind:.80?} group")))?;
        Ok(Group::new(&kind, members))
    };
    let groups = spec.groups.into_iter().map(group).collect::<Result<_, Error>>()?;
    definition.topology = Topology::new(cluster.schema(), groups)?;
    Ok(())
}

/// One resource's part in a group, all of which the pool must have.
fn members(
    cluster: &Cluster,
    definition: &Definition,
    name: &str,
    value: Value,
) -> Result<(Resource, RangeSet), Error> {
    let resource = cluster.schema().require(name)?;
    let members = match (value, resource.kind()) {
        (Value::Ranges(members), Kind::Ids | Kind::Devices) => members,
        (Value::Set(names), Kind::Names) => cluster.member_names.ids(resource, names)?,
        (_, Kind::Devices) => {
            return Err(Error::invalid(format!("{name} takes indices, such as [0-3]")));
        }
        (_, Kind::Scalar | Kind::Bytes) => {
            return Err(Error::invalid(format!(
                "{name} is an amount, and only devices and ids have groups"
            )));
        }
        (_, kind) => return Err(fault_in(name, kind)),
    };
    let missing = match resource.family() {
        Family::Devices => {
            members.last().filter(|&last| last >= definition.devices(resource).count.into())
        }
        _ => members.difference(definition.ids(resource)).first(),
    };
    let Some(missing) = missing else { return Ok((resource, members)) };
    let spelled = cluster.member_names.names(resource, &(missing..=missing).into()).pop();
    let missing = spelled.map_or(missing.to_string(), |it| format!("{it:?}"));
    Err(Error::invalid(format!("the pool has no {name} {missing}")))
}

/// Replaces the capacity. A device that is out of service stays so, if the pool still has it.
pub(crate) fn define_capacity(
    cluster: &Cluster,
    definition: &mut Definition,
    bag: Bag,
) -> Result<(), Error> {
    let (schema, old) = (cluster.schema(), definition.take_capacity(cluster.layout()));
    for (name, value) in bag {
        let resource = schema.require(&name)?;
        let capacity = match (value, resource.kind()) {
            (Value::Scalar(amount), Kind::Scalar | Kind::Bytes) => {
                Capacity::Amount(schema.units(resource, amount)?)
            }
            (Value::Scalar(amount), Kind::Devices) => {
                let (units, most) = (schema.units(resource, amount)?, cluster.layout().max_devices);
                if units % u64::from(WHOLE) != 0 {
                    return Err(Error::invalid(format!(
                        "{amount} {name}: a pool has whole devices"
                    )));
                }
                if units / u64::from(WHOLE) > most as u64 {
                    let cause = format!("{amount} {name}: this engine's `max_devices` is {most}");
                    return Err(Error::limit(cause));
                }
                let count = (units / u64::from(WHOLE)) as u8;
                let disabled = old.devices(resource).disabled & below(count.into());
                Capacity::Devices(Installed { count, disabled })
            }
            (Value::Ranges(ids), Kind::Ids) => Capacity::Ids(ids),
            (Value::Set(names), Kind::Names) => {
                Capacity::Ids(cluster.member_names.ids(resource, names)?)
            }
            (_, kind) => return Err(fault_in(&name, kind)),
        };
        definition.set(resource, capacity);
    }
    Ok(())
}

/// Replaces the labels, or the taints.
pub(crate) fn define_labels(
    cluster: &Cluster,
    definition: &mut Definition,
    space: Space,
    labels: &[(impl AsRef<str>, impl AsRef<str>)],
) -> Result<(), Error> {
    let (most, what) =
        if space == Space::Taint { (MAX_TAINTS, "taint") } else { (MAX_LABELS, "label") };
    if labels.len() > most {
        return Err(Error::limit(format!("a pool has at most {most} {what}s")));
    }
    let table = &cluster.labels;
    let labels = labels
        .iter()
        .map(|(key, value)| table.value(&table.key(space, key.as_ref())?, value.as_ref()));
    let mut labels = labels.collect::<Result<Vec<_>, _>>()?;
    labels.sort_by(|a, b| a.key().cmp(b.key()));
    labels.dedup();
    if let Some([label, _]) = labels.windows(2).find(|pair| pair[0].key() == pair[1].key()) {
        return Err(Error::invalid(format!("the {what} {:?} has two values", label.key())));
    }
    definition.set_labels(space, labels);
    Ok(())
}

/// Readies a definition for the indexes. Only the administrator calls this.
pub(super) fn finish(cluster: &Cluster, definition: &mut Definition) {
    definition.topology.iter_mut().for_each(|topology| cluster.topologies.share(topology));
    let name = |resource| cluster.schema().name(resource);
    let added = definition.added().map(|it| (Feature::Resource, name(it)));
    let memory = definition.device_memory.iter().map(|(it, _)| (Feature::DeviceMemory, name(it)));
    let groups =
        definition.topology.iter().flat_map(|it| it.kinds()).map(|it| (Feature::Group, it));
    let features =
        added.chain(memory).chain(groups).map(|(it, name)| cluster.labels.feature(it, name));
    definition.set_labels(Space::Feature, features.collect());
}
