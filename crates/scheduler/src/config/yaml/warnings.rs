//! What a file says that has no effect here, or another effect than in YuniKorn.

use std::fmt::Display;

use super::node::fault;

#[derive(Debug, Default)]
pub(super) struct Warnings {
    found: Vec<(usize, String)>,
    /// The queue being read.
    pub(super) queue: Option<String>,
}

impl Warnings {
    pub(super) fn add(&mut self, line: usize, text: impl Display) {
        let mut warning = fault(line, text);
        warning.queue.clone_from(&self.queue);
        self.found.push((line, warning.to_string()));
    }

    pub(super) fn ignored(&mut self, line: usize, key: &str, why: &str) {
        self.add(line, format!("{key} is ignored: {why}"));
    }

    pub(super) fn in_file_order(mut self) -> Vec<String> {
        self.found.sort();
        self.found.dedup();
        self.found.into_iter().map(|(_, text)| text).collect()
    }
}
