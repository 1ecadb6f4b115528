//! A pool as a caller describes it.

use apportion_resources::{Resources, Value};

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

/// A pool to add: its capacity, and its labels.
///
/// A bare capacity converts into one, so `add_pool("a", "cpu:8")` works too.
///
/// ```
/// # use apportion_engine::{Engine, PoolSpec};
/// # let engine = Engine::builder().build()?;
/// engine.add_pool("node-1", PoolSpec::new("cpu:32; gpu:8").label("model", "A100"))?;
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolSpec {
    pub(crate) capacity: Flat,
    pub(crate) labels: Vec<(String, String)>,
    pub(crate) cordoned: bool,
}

impl PoolSpec {
    /// A pool of this capacity. A fault in it is reported when the pool is added.
    pub fn new(capacity: impl IntoResources) -> Self {
        Self { capacity: capacity.flat(), labels: Vec::new(), cordoned: false }
    }

    /// Adds a label. A pool has one value for a key, and up to 1,024 labels.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.push((key.into(), value.into()));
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
