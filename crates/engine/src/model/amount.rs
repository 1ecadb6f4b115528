//! The forms in which callers write an amount.

use std::fmt::Display;

use apportion_resources::{Quantity, QuantityError};

use crate::model::error::Error;
use crate::model::limits::MAX_UNITS;

/// An exact amount: a [`Quantity`], an integer, or text such as `"500m"`, `"0.25"` or `"4Gi"`.
///
/// Floats are left out on purpose. This trait is sealed.
pub trait Amount: sealed::Sealed {}

mod sealed {
    use super::{Quantity, QuantityError};

    pub trait Sealed: std::fmt::Display {
        fn parse_for(&self, resource: &str) -> Result<Quantity, QuantityError> {
            Quantity::parse_for(resource, &self.to_string())
        }
    }
}

// Going through text gives every form the same reading, the unit of `memory-mb` included.
macro_rules! amounts {
    ($($form:ty),*) => {$(
        impl sealed::Sealed for $form {}
        impl Amount for $form {}
    )*};
}

amounts!(Quantity, str, String, i32, i64, u8, u16, u32, u64, usize);

impl<T: Amount + ?Sized> sealed::Sealed for &T {}
impl<T: Amount + ?Sized> Amount for &T {}

/// An amount of a device's memory, which is in whole bytes and is not 0.
pub(crate) fn device_memory(resource: &str, amount: &impl Amount) -> Result<u64, Error> {
    let fault = |cause: &dyn Display| {
        Error::invalid(format!("{:.40} of {resource} memory: {cause}", amount.to_string()))
    };
    match amount.parse_for("memory").and_then(|it| it.to_units(0)) {
        Ok(0) => Err(fault(&"it must be more than 0")),
        Ok(bytes @ ..=MAX_UNITS) => Ok(bytes),
        Ok(_) => Err(fault(&QuantityError::TooLarge)),
        Err(cause) => Err(fault(&cause)),
    }
}

pub(crate) fn quantity(resource: &str, amount: &impl Amount) -> Result<Quantity, Error> {
    let fault = |cause| Error::invalid(format!("{:.40} {resource}: {cause}", amount.to_string()));
    amount.parse_for(resource).map_err(fault)
}
