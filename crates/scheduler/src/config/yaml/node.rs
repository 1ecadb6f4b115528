//! YAML as a tree that remembers its lines, built within fixed limits.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::config::ConfigError;

const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 100;
/// Counts an alias as a copy of its anchor, and a scalar once more for every 16 bytes.
const MAX_VALUES: usize = 2_000_000;

pub(super) type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Debug)]
enum Value {
    Null,
    Text(String, ScalarStyle),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) line: usize,
    value: Value,
    size: usize,
    height: usize,
}

/// A key and its value. A value that starts on a later line is still blamed on its key's line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<'a> {
    pub(super) key: &'a str,
    pub(super) line: usize,
    pub(super) value: &'a Node,
}

pub(super) fn fault(line: usize, cause: impl Display) -> ConfigError {
    ConfigError { line: Some(line), ..ConfigError::new(cause) }
}

/// The documents of `text`. `place` turns a line of `text` into a line of the user's file.
pub(super) fn documents(text: &str, place: &dyn Fn(usize) -> usize) -> Result<Vec<Rc<Node>>> {
    if text.len() > MAX_BYTES {
        return Err(ConfigError::new(format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
    }
    // The parser takes a NUL for the end of the text.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(fault(place(before.split('\n').count()), "not YAML: it has a NUL character"));
    }
    let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
    // The line, anchor and earlier siblings of each collection that is still open.
    let mut open = Vec::new();
    let mut items: Vec<Rc<Node>> = Vec::new();
    let mut values = 0;
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (event, span) = event.map_err(|error| {
            fault(place(error.marker().line()), format!("not YAML: {}", error.info()))
        })?;
        let line = place(span.start.line());
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, _) => {
                let node = Node::scalar(line, text.into_owned(), style);
                values += node.size;
                (Some(Rc::new(node)), anchor)
            }
            Event::Alias(anchor) => {
                let node = anchors.get(&anchor);
                let node = node.ok_or_else(|| fault(line, "an alias is inside its own anchor"))?;
                values += node.size;
                (Some(Rc::clone(node)), 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((line, anchor, std::mem::take(&mut items)));
                values += 1;
                (None, 0)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some((line, anchor, siblings)) = open.pop() else { continue };
                let kind = if event == Event::MappingEnd { Value::Map } else { Value::List };
                let node = Node::collection(line, std::mem::replace(&mut items, siblings), kind);
                (Some(Rc::new(node)), anchor)
            }
            _ => continue,
        };
        if open.len() + node.as_ref().map_or(0, |node| node.height) > MAX_DEPTH {
            return Err(fault(line, format!("values nest more than {MAX_DEPTH} deep")));
        }
        if values > MAX_VALUES {
            let cause = format!("more than {MAX_VALUES} values once aliases are expanded");
            return Err(fault(line, cause));
        }
        if let Some(node) = node {
            if anchor != 0 {
                anchors.insert(anchor, Rc::clone(&node));
            }
            items.push(node);
        }
    }
    items.retain(|document| !document.is_null());
    Ok(items)
}

impl Node {
    fn scalar(line: usize, text: String, style: ScalarStyle) -> Self {
        let size = 1 + text.len() / 16;
        let null =
            style == ScalarStyle::Plain && ["", "~", "null", "Null", "NULL"].contains(&&*text);
        let value = if null { Value::Null } else { Value::Text(text, style) };
        Self { line, value, size, height: 0 }
    }

    fn collection(line: usize, items: Vec<Rc<Node>>, kind: fn(Vec<Rc<Node>>) -> Value) -> Self {
        let size = 1 + items.iter().map(|item| item.size).sum::<usize>();
        let height = 1 + items.iter().map(|item| item.height).max().unwrap_or(0);
        Self { line, value: kind(items), size, height }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Whether this is a `|` block, whose lines are the file's.
    pub(super) fn is_literal(&self) -> bool {
        matches!(self.value, Value::Text(_, ScalarStyle::Literal))
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text, _) => Some(text),
            _ => None,
        }
    }

    /// A list's items, or a map's keys and values.
    pub(super) fn children(&self) -> &[Rc<Node>] {
        match &self.value {
            Value::List(items) | Value::Map(items) => items,
            _ => &[],
        }
    }

    /// The value written under `key`, if this is a map.
    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(items) = &self.value else { return None };
        items.chunks_exact(2).find(|pair| pair[0].as_text() == Some(key)).map(|pair| &*pair[1])
    }

    /// A map's entries, merge keys resolved. `what` names the map in errors.
    pub(super) fn entries(&self, what: &str) -> Result<Vec<Entry<'_>>> {
        let items = match &self.value {
            Value::Map(items) => &items[..],
            Value::Null => &[],
            _ => return Err(self.mismatch(what, "a map")),
        };
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), BTreeSet::new());
        for pair in items.chunks_exact(2) {
            let (key, line, value) = (pair[0].text("a key")?, pair[0].line, &*pair[1]);
            if !keys.insert(key) {
                return Err(fault(line, format!("{what} has the key {key:?} twice")));
            }
            match &value.value {
                Value::List(maps) if key == "<<" => merged.extend(maps.iter().map(|map| &**map)),
                _ if key == "<<" => merged.push(value),
                _ => entries.push(Entry { key, line, value }),
            }
        }
        for map in merged {
            let inherited = map.entries("a merged value")?;
            entries.extend(inherited.into_iter().filter(|entry| keys.insert(entry.key)));
        }
        Ok(entries)
    }

    /// The entries of a map that may have only the `known` keys, less those left empty.
    pub(super) fn fields(&self, what: &str, known: &[&str]) -> Result<Fields<'_>> {
        let mut entries = self.entries(what)?;
        if let Some(Entry { key, line, .. }) = entries.iter().find(|it| !known.contains(&it.key)) {
            let hint = match known.iter().find(|known| known.eq_ignore_ascii_case(key)) {
                Some(known) => format!("write it in lower case, as {known}"),
                None => format!("expected one of {}", known.join(", ")),
            };
            return Err(fault(*line, format!("unknown key {key:?} in {what}: {hint}")));
        }
        entries.retain(|entry| !entry.value.is_null());
        Ok(Fields(entries))
    }

    pub(super) fn text(&self, what: &str) -> Result<&str> {
        let empty = self.is_null().then_some("");
        self.as_text().or(empty).ok_or_else(|| self.mismatch(what, "a single value"))
    }

    fn mismatch(&self, what: &str, expected: &str) -> ConfigError {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Text(text, _) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
        };
        fault(self.line, format!("{what} must be {expected}, not {found}"))
    }
}

/// A map whose keys have been checked. An absent key reads as an empty value.
#[derive(Debug)]
pub(super) struct Fields<'a>(Vec<Entry<'a>>);

impl<'a> Fields<'a> {
    pub(super) fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.0.iter().find(|entry| entry.key == key).copied()
    }

    pub(super) fn text(&self, key: &str) -> Result<&'a str> {
        self.get(key).map_or(Ok(""), |entry| entry.value.text(key))
    }

    pub(super) fn list(&self, key: &str) -> Result<&'a [Rc<Node>]> {
        match self.get(key).map(|entry| entry.value) {
            None => Ok(&[]),
            Some(Node { value: Value::List(items), .. }) => Ok(items),
            Some(other) => Err(other.mismatch(key, "a list")),
        }
    }

    pub(super) fn entries(&self, key: &str) -> Result<Vec<Entry<'a>>> {
        self.get(key).map_or(Ok(Vec::new()), |entry| entry.value.entries(key))
    }

    pub(super) fn fields(&self, key: &str, known: &[&str]) -> Result<Fields<'a>> {
        self.get(key).map_or(Ok(Fields(Vec::new())), |entry| entry.value.fields(key, known))
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "true or false", |text| match &*text.to_ascii_lowercase() {
            "true" | "yes" | "on" | "y" => Some(true),
            "false" | "no" | "off" | "n" => Some(false),
            _ => None,
        })
    }

    /// A count of apps, in which 0 means no limit.
    pub(super) fn max_apps(&self) -> Result<Option<u64>> {
        let whole = |text: &str| text.strip_suffix(".0").unwrap_or(text).parse().ok();
        Ok(self.parsed("maxapplications", "a whole number", whole)?.filter(|&apps| apps > 0))
    }

    fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let read = |node: &Node| {
            node.as_text().and_then(&parse).ok_or_else(|| node.mismatch(key, expected))
        };
        self.get(key).map(|entry| read(entry.value)).transpose()
    }
}
