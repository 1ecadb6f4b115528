//! A pool as a caller describes it.

use apportion_resources::{Resources, Value};

use crate::model::amount::{self, Amount};
use crate::model::error::Error;
use crate::model::schema::Kind;

/// A bag of resources: a [`Resources`], or text that parses as one, such as
/// `"cpu:32; memory:128Gi; gpu:8; ports:[31000-32000]"`. This trait is sealed.
///
/// Everything in the bag counts, reserved or not; for one role's part, see [`Resources::for_role`].
pub trait IntoResources: sealed::Sealed {}

type Flat = Result<Vec<(String, Value)>, String>;

mod sealed {
    pub trait Sealed {
        fn flat(&self) -> super::Flat;
    }
}

impl sealed::Sealed for Resources {
    fn flat(&self) -> Flat {
        self.flatten().map_err(|error| error.to_string())
    }
}

impl sealed::Sealed for str {
    fn flat(&self) -> Flat {
        self.parse::<Resources>().map_err(|error| error.to_string())?.flat()
    }
}

impl sealed::Sealed for String {
    fn flat(&self) -> Flat {
        self.as_str().flat()
    }
}

impl<T: IntoResources + ?Sized> sealed::Sealed for &T {
    fn flat(&self) -> Flat {
        T::flat(self)
    }
}

impl IntoResources for Resources {}
impl IntoResources for str {}
impl IntoResources for String {}
impl<T: IntoResources + ?Sized> IntoResources for &T {}

pub(crate) fn flatten(bag: &impl IntoResources) -> Result<Vec<(String, Value)>, Error> {
    bag.flat().map_err(Error::invalid)
}

/// The error for a value that does not suit its resource.
pub(crate) fn fault_in(name: &str, kind: Kind) -> Error {
    let expected = match kind {
        Kind::Scalar | Kind::Bytes | Kind::Devices => "an amount, such as 4",
        Kind::Ids => "ranges, such as [31000-32000]",
        Kind::Names => "a set, such as {a, b}",
    };
    Error::invalid(format!("{name} takes {expected}"))
}

/// A pool to add: its capacity, its labels and taints, and the shape of its hardware.
///
/// A bare capacity converts into one, so `add_pool("a", "cpu:8")` works too.
///
/// ```
/// # use apportion_engine::{Engine, PoolSpec};
/// # let engine = Engine::builder().build()?;
/// let node = PoolSpec::new("cpu:32; gpu:8")
///     .label("model", "A100")
///     .taint("reserved", "ml")
///     .group("socket", "gpu:[0-3]")
///     .group("socket", "gpu:[4-7]")
///     .device_memory("gpu", "80Gi");
/// engine.add_pool("node-1", node)?;
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolSpec {
    pub(crate) capacity: Flat,
    pub(crate) labels: Vec<(String, String)>,
    pub(crate) taints: Vec<(String, String)>,
    pub(crate) groups: Vec<(String, Flat)>,
    pub(crate) device_memory: Vec<(String, Result<u64, String>)>,
    pub(crate) cordoned: bool,
}

impl PoolSpec {
    /// A pool of this capacity. A fault in it, or in any later call, is reported when the pool is added.
    pub fn new(capacity: impl IntoResources) -> Self {
        let (labels, taints, groups, device_memory) = Default::default();
        Self { capacity: capacity.flat(), labels, taints, groups, device_memory, cordoned: false }
    }

    /// Adds a label. A pool has one value for a key, and up to 1,024 labels.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.push((key.into(), value.into()));
        self
    }

    /// Keeps out the requests that do not [tolerate](crate::RequestBuilder::tolerate) this. A pool has
    /// one value for a key, which may be empty, and up to 64 taints.
    pub fn taint(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.taints.push((key.into(), value.into()));
        self
    }

    /// Says that some of its devices and ids belong together, such as `"cores:[0-31]; gpu:[0-3]"`,
    /// for requests that ask for the [same group](crate::RequestBuilder::same_group).
    ///
    /// Groups of one kind are disjoint, and those of different kinds may nest. A kind binds only the
    /// resources that one of its groups names. A pool has up to 1,024 groups.
    pub fn group(mut self, kind: impl Into<String>, members: impl IntoResources) -> Self {
        self.groups.push((kind.into(), members.flat()));
        self
    }

    /// Says how many bytes each of its devices of one kind has, such as `"80Gi"`. Without this, it
    /// takes no request for [device memory](crate::RequestBuilder::device_memory).
    pub fn device_memory(mut self, resource: &str, each: impl Amount) -> Self {
        let bytes = amount::device_memory(resource, &each).map_err(|error| error.to_string());
        self.device_memory.push((resource.to_owned(), bytes));
        self
    }

    /// Starts the pool cordoned, so that its running work can be adopted before any is placed.
    pub fn cordoned(mut self) -> Self {
        self.cordoned = true;
        self
    }
}

impl<T: IntoResources> From<T> for PoolSpec {
    fn from(capacity: T) -> Self {
        Self::new(capacity)
    }
}
