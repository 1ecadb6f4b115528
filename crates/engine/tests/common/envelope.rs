//! A checkpoint's bytes, apart from the engine's own reader and writer.

/// Written by the first release, from `every_feature`. It must never change.
pub(crate) const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.checkpoint");

/// From `real_hardware`. It must never change either.
pub(crate) const VERSION_2: &[u8] = include_bytes!("../fixtures/version-2.checkpoint");

const HEADER: usize = 24;

/// Puts a header and checksums around a body, as `docs/checkpoints.md` describes them.
pub(crate) fn seal(version: u32, body: &[u8]) -> Vec<u8> {
    let checked = |bytes: &[u8]| [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat();
    let header = [&b"APPORTN\n"[..], &version.to_le_bytes(), &(body.len() as u64).to_le_bytes()];
    [checked(&header.concat()), checked(body)].concat()
}

pub(crate) fn body_of(checkpoint: &[u8]) -> &[u8] {
    &checkpoint[HEADER..checkpoint.len() - 4]
}
