//! Maps of resources to quantities.

use apportion_resources::{Quantity, canonical_name};

use super::node::{Entry, Fields, Result, fault};
use super::warnings::Warnings;
use crate::config::Amounts;

/// Reads the map under `field`.
pub(super) fn read(fields: &Fields<'_>, field: &str, warnings: &mut Warnings) -> Result<Amounts> {
    let mut amounts = Amounts::default();
    for Entry { key, line, value } in fields.entries(field)? {
        let (name, text) = (canonical_name(key), value.text(key)?.trim());
        let what = format!("{field} {} {text:?}", key.escape_debug());
        let digits = text.trim_end_matches(char::is_alphabetic);
        let (number, suffix) = (digits.trim_end(), &text[digits.len()..]);
        let amount = Quantity::parse_for(key, &format!("{number}{suffix}"))
            .map_err(|error| fault(line, format!("{what}: {error}")))?;
        if amounts.get(name).is_some() {
            return Err(fault(line, format!("{what}: {name} is already given under another name")));
        }
        amounts.set(name, amount);

        if !yunikorn_reads(key, number, suffix, amount) {
            warnings.add(line, format!("{what} is read as {amount}; YuniKorn would refuse it"));
        }
        let theirs = if name == "cpu" { "vcore" } else { name };
        if matches!(name, "cpu" | "memory") && key != theirs {
            warnings.add(line, format!("{what} is read as {theirs}; YuniKorn keeps the two apart"));
        }
        if name == "memory" && !amount.is_zero() && amount < Quantity::from(1 << 20) {
            warnings
                .add(line, format!("{what} is {amount} bytes, under 1 MiB; is a unit missing?"));
        }
    }
    Ok(amounts)
}

/// YuniKorn takes whole numbers that fit 63 bits, and thousandths of `vcore` alone.
fn yunikorn_reads(key: &str, number: &str, suffix: &str, amount: Quantity) -> bool {
    const SUFFIXES: [&str; 13] =
        ["", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let cores = key == "vcore";
    number.bytes().all(|byte| byte.is_ascii_digit())
        && (SUFFIXES.contains(&suffix) || cores && suffix == "m")
        && amount.to_units(if cores { 3 } else { 0 }).is_ok_and(|units| units <= i64::MAX as u64)
}
