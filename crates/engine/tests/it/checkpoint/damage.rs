use std::error::Error as _;
use std::io::{self, Read, Write};

use apportion_engine::{Engine, Error, ErrorKind};

use super::{VERSION_1, body_of, seal};

fn error_in(stream: impl Read) -> Error {
    Engine::builder().restore(stream).unwrap_err()
}

#[test]
fn every_truncation_is_refused() {
    for length in 0..VERSION_1.len() {
        let error = error_in(&VERSION_1[..length]);
        assert_eq!(error.kind(), ErrorKind::Damaged);
        assert_eq!(error.to_string(), "the checkpoint is truncated");
    }
}

#[test]
fn every_flipped_bit_is_refused() {
    for bit in 0..VERSION_1.len() * 8 {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(error_in(&bytes[..]).kind(), ErrorKind::Damaged, "bit {bit}");
    }
}

#[test]
fn a_newer_version_is_told_from_damage() {
    assert_eq!(seal(1, body_of(VERSION_1)), VERSION_1);
    let error = error_in(&seal(3, body_of(VERSION_1))[..]);
    assert_eq!(error.kind(), ErrorKind::NewerFormat);
    assert_eq!(error.to_string(), "the checkpoint has format 3, and this release reads up to 2");
    assert_eq!(error_in(&seal(0, body_of(VERSION_1))[..]).kind(), ErrorKind::Damaged);
}

#[test]
fn an_endless_stream_of_something_else_is_refused_at_once() {
    assert_eq!(error_in(io::repeat(b'x')).to_string(), "this is not a checkpoint");
}

/// Passes `left` bytes one at a time, with an interruption before each, and then fails.
struct Flaky<T> {
    inner: T,
    left: usize,
    interrupted: bool,
}

impl<T> Flaky<T> {
    fn new(inner: T, left: usize) -> Self {
        Self { inner, left, interrupted: false }
    }

    fn step(&mut self) -> io::Result<()> {
        self.interrupted = !self.interrupted;
        if self.interrupted {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.left = self.left.checked_sub(1).ok_or_else(|| io::Error::other("the disk is gone"))?;
        Ok(())
    }
}

impl Read for Flaky<&[u8]> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.step().and_then(|()| self.inner.read(&mut buffer[..1]))
    }
}

impl Write for Flaky<Vec<u8>> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.step().and_then(|()| self.inner.write(&buffer[..1]))
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.left == 0 { Err(io::Error::other("the disk is gone")) } else { Ok(()) }
    }
}

#[test]
fn a_stream_that_fails_is_reported_with_its_cause_and_one_that_stutters_is_not() {
    let length = VERSION_1.len();
    let engine = Engine::builder().restore(Flaky::new(VERSION_1, length)).unwrap();
    let reads = [0, 10, 24, 100, length - 1].map(|left| error_in(Flaky::new(VERSION_1, left)));
    // With room for just the whole, it is the flush that fails.
    let writes = [0, 10, 24, 100, length]
        .map(|left| engine.checkpoint(Flaky::new(vec![], left)).unwrap_err());
    for error in reads.iter().chain(&writes) {
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_eq!(error.source().unwrap().to_string(), "the disk is gone");
    }
    let mut out = Flaky::new(Vec::new(), length + 1);
    engine.checkpoint(&mut out).unwrap();
    assert_eq!(out.inner, VERSION_1);
}

#[test]
fn a_mutated_body_is_refused_or_gives_a_sound_engine() {
    crate::common::fuzz::fuzz(0..50);
}

#[test]
fn a_maximum_of_zero_is_damage() {
    for at in [0, 1] {
        let mut body = body_of(VERSION_1).to_vec();
        body[at] = 0;
        assert_eq!(error_in(&seal(1, &body)[..]).kind(), ErrorKind::Damaged);
    }
}
