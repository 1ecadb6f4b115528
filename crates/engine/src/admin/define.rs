//! Turning a caller's description of a pool into its definition.

use apportion_resources::Value;

use crate::cluster::Cluster;
use crate::cluster::pool::{Definition, WHOLE, fault_in};
use crate::model::bits::below;
use crate::model::error::Error;
use crate::model::limits::MAX_LABELS;
use crate::model::schema::{Family, Kind};

/// Replaces the capacity. A device that is out of service stays so, if the pool still has it.
pub(crate) fn define_capacity(
    cluster: &Cluster,
    definition: &mut Definition,
    bag: Vec<(String, Value)>,
) -> Result<(), Error> {
    let (schema, blank) = (&cluster.frame.schema, Definition::blank(cluster.layout()));
    (definition.scalars, definition.ids) = (blank.scalars, blank.ids);
    definition.device_counts = blank.device_counts;
    for (name, value) in bag {
        let resource = schema.require(&name)?;
        let ordinal = resource.ordinal();
        match (value, resource.kind()) {
            (Value::Scalar(amount), kind) if kind.family() == Family::Scalar => {
                definition.scalars[ordinal] = schema.units(resource, amount)?;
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
                definition.device_counts[ordinal] = (units / u64::from(WHOLE)) as u8;
            }
            (Value::Ranges(ids), Kind::Ids) => definition.ids[ordinal] = ids,
            (Value::Set(names), Kind::Names) => {
                definition.ids[ordinal] = cluster.member_names.ids(ordinal, names)?
            }
            (_, kind) => return Err(fault_in(&name, kind)),
        }
    }
    for (disabled, &count) in definition.disabled.iter_mut().zip(&definition.device_counts) {
        *disabled &= below(count.into());
    }
    Ok(())
}

/// Replaces the labels.
pub(crate) fn define_labels(
    cluster: &Cluster,
    definition: &mut Definition,
    labels: &[(String, String)],
) -> Result<(), Error> {
    if labels.len() > MAX_LABELS {
        return Err(Error::limit(format!("a pool has at most {MAX_LABELS} labels")));
    }
    let labels = labels.iter().map(|(key, value)| cluster.labels.intern(key, value));
    let mut labels = labels.collect::<Result<Vec<_>, _>>()?;
    labels.sort_by(|a, b| a.key().cmp(b.key()));
    labels.dedup();
    if let Some([label, _]) = labels.windows(2).find(|pair| pair[0].key() == pair[1].key()) {
        return Err(Error::invalid(format!("the label {:?} has two values", label.key())));
    }
    definition.labels = labels.into();
    Ok(())
}
