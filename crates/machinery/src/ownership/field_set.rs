//! Sets of field paths, and their FieldsV1 form.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::decode::stored_json;
use crate::field::shorten;

/// A path that is longer than this is shown without its middle.
const MAX_PATH_BYTES: usize = 1024;

/// A tree of path elements, spelt as FieldsV1 spells them: `f:name` for a field, `k:{"uid":"1"}` for
/// a keyed list entry and `v:"text"` for a set's value. No branch is kept that leads to no member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSet {
    /// Whether the path to this node is itself in the set.
    pub is_member: bool,
    children: BTreeMap<String, FieldSet>,
}

/// The set that has no members.
pub static EMPTY: FieldSet = FieldSet { is_member: false, children: BTreeMap::new() };

/// Returns the path element of a field.
pub fn field(name: &str) -> String {
    ["f:", name].concat()
}

impl FieldSet {
    /// Returns the set that holds only the path to this node.
    pub fn member() -> Self {
        FieldSet { is_member: true, children: BTreeMap::new() }
    }

    /// Whether the set has no members.
    pub fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    /// Returns the paths below one element.
    pub fn child(&self, element: &str) -> &FieldSet {
        self.children.get(element).unwrap_or(&EMPTY)
    }

    /// Returns each element with the paths below it.
    pub fn children(&self) -> impl Iterator<Item = (&str, &FieldSet)> {
        self.children.iter().map(|(element, child)| (element.as_str(), child))
    }

    /// Adds `paths` below `element`.
    pub fn add_below(&mut self, element: String, paths: FieldSet) {
        if !paths.is_empty() {
            self.children.entry(element).or_default().add(paths);
        }
    }

    /// Adds all members of `other`.
    pub fn add(&mut self, other: FieldSet) {
        self.is_member |= other.is_member;
        if self.children.is_empty() {
            self.children = other.children;
            return;
        }
        for (element, child) in other.children {
            self.add_below(element, child);
        }
    }

    /// Removes exactly the members of `other`, and not what lies below them.
    pub fn subtract(&mut self, other: &FieldSet) {
        self.is_member &= !other.is_member;
        if !other.children.is_empty() {
            self.children.retain(|element, child| {
                child.subtract(other.child(element));
                !child.is_empty()
            });
        }
    }

    /// Returns the members that both sets have.
    pub fn intersection(&self, other: &FieldSet) -> FieldSet {
        let mut common = FieldSet { is_member: self.is_member && other.is_member, children: BTreeMap::new() };
        for (element, child) in &self.children {
            if let Some(theirs) = other.children.get(element) {
                common.add_below(element.clone(), child.intersection(theirs));
            }
        }
        common
    }

    /// Keeps only the top-level fields for which `keep` is true, with all that is below them.
    pub fn retain_fields(&mut self, keep: impl Fn(&str) -> bool) {
        self.is_member = false;
        self.children.retain(|element, _| element.strip_prefix("f:").is_none_or(&keep));
    }

    /// Returns the number of members below this node.
    pub fn count(&self) -> usize {
        self.children.values().map(|child| usize::from(child.is_member) + child.count()).sum()
    }

    /// Returns the first `limit` members as text, such as `.metadata.finalizers[="a"]`. Shallow members come first.
    pub fn paths(&self, limit: usize) -> Vec<String> {
        let mut paths = Vec::new();
        self.collect_paths("", limit, &mut paths);
        paths
    }

    fn collect_paths(&self, prefix: &str, limit: usize, paths: &mut Vec<String>) {
        let prefix = if prefix.len() > MAX_PATH_BYTES { shorten(prefix) } else { prefix.into() };
        let path = |element: &str| format!("{prefix}{}", shorten(&readable(element)));
        let members = self.children().filter(|(_, child)| child.is_member);
        paths.extend(members.take(limit - paths.len()).map(|(element, _)| path(element)));
        for (element, child) in self.children() {
            if paths.len() < limit && !child.children.is_empty() {
                child.collect_paths(&path(element), limit, paths);
            }
        }
    }

    /// Encodes the set as FieldsV1.
    pub fn into_fields_v1(self) -> Value {
        let itself = (self.is_member && !self.children.is_empty()).then(|| (".".to_owned(), Map::new().into()));
        let children = self.children.into_iter().map(|(element, child)| (element, child.into_fields_v1()));
        Value::Object(itself.into_iter().chain(children).collect())
    }

    /// Decodes a set, or returns `None` if the value is not FieldsV1.
    pub fn from_fields_v1(value: &Value) -> Option<FieldSet> {
        Some(FieldSet { is_member: false, ..Self::parse(value)? })
    }

    fn parse(value: &Value) -> Option<FieldSet> {
        let entries = value.as_object()?;
        let mut set = FieldSet { is_member: entries.is_empty(), children: BTreeMap::new() };
        for (element, child) in entries {
            let element = match element.split_at_checked(2) {
                _ if element == "." => {
                    set.is_member = true;
                    continue;
                }
                Some(("f:" | "i:", _)) => element.clone(),
                // Equal keys must be spelt alike to compare equal.
                Some((prefix @ ("k:" | "v:"), json)) => format!("{prefix}{}", stored_json(json.as_bytes()).ok()?),
                // A kind of element from a later Kubernetes is dropped, as Kubernetes drops it.
                Some((prefix, _)) if prefix.ends_with(':') => continue,
                _ => return None,
            };
            set.add_below(element, Self::parse(child)?);
        }
        Some(set)
    }
}

/// Returns a path element as messages show it, such as `.name` or `[uid="1"]`.
pub fn readable(element: &str) -> String {
    match element.split_at_checked(2) {
        Some(("f:", name)) => format!(".{name}"),
        Some(("v:", value)) => format!("[={value}]"),
        Some(("k:", keys)) => {
            let keys = stored_json(keys.as_bytes()).unwrap_or_default();
            let pairs: Vec<_> =
                keys.as_object().into_iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
            format!("[{}]", pairs.join(","))
        }
        other => format!("[{}]", other.map_or(element, |(_, index)| index)),
    }
}
