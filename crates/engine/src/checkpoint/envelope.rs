//! What surrounds a checkpoint's body: the version, the length and the checksums.

use std::io::{Read, Write};

use super::codec::damaged;
use crate::model::error::{Error, ErrorKind};

const MAGIC: &[u8; 8] = b"APPORTN\n";
const VERSION: u32 = 2;
/// The magic, the version, the body's length, and a checksum of those.
const HEADER: usize = 8 + 4 + 8 + 4;

pub(super) fn seal(version: u32, body: &[u8], mut out: impl Write) -> Result<(), Error> {
    let mut header =
        [&MAGIC[..], &version.to_le_bytes(), &(body.len() as u64).to_le_bytes()].concat();
    header.extend(checksum(&header));
    let written =
        [&header, body, &checksum(body)].into_iter().try_for_each(|part| out.write_all(part));
    written
        .and_then(|()| out.flush())
        .map_err(|error| Error::io("cannot write the checkpoint", error))
}

/// Reads one checkpoint and nothing after it, and returns its version and body once they check out.
pub(super) fn open(mut input: impl Read) -> Result<(u32, Vec<u8>), Error> {
    let header = read_up_to(&mut input, HEADER as u64)?;
    if !header.starts_with(&MAGIC[..MAGIC.len().min(header.len())]) {
        return Err(Error::new(ErrorKind::Damaged, "this is not a checkpoint"));
    }
    let header = verified(header, HEADER as u64 - 4)?;
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (version, length) = (number(&header[8..12]), number(&header[12..]));
    if version > VERSION.into() {
        let cause =
            format!("the checkpoint has format {version}, and this release reads up to {VERSION}");
        return Err(Error::new(ErrorKind::NewerFormat, cause));
    }
    if version == 0 {
        return Err(damaged("there is no format 0"));
    }
    Ok((version as u32, verified(read_up_to(&mut input, length.saturating_add(4))?, length)?))
}

/// Memory grows with what arrives, not with what the header claims.
fn read_up_to(input: &mut impl Read, length: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    input
        .take(length)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::io("cannot read the checkpoint", error))?;
    Ok(bytes)
}

/// The first `length` of `bytes`, if their checksum follows.
fn verified(mut bytes: Vec<u8>, length: u64) -> Result<Vec<u8>, Error> {
    if (bytes.len() as u64).checked_sub(4) != Some(length) {
        return Err(Error::new(ErrorKind::Damaged, "the checkpoint is truncated"));
    }
    let stored = bytes.split_off(length as usize);
    if stored == checksum(&bytes) { Ok(bytes) } else { Err(damaged("its checksum is wrong")) }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}
