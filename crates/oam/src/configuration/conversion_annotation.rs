//! The annotation that holds the fields which a v1alpha1 view cannot show, and how they are matched to their entries
//! again.
//!
//! A client may edit the view in any way before writing it back, so positions mean nothing. Each
//! instance, and each trait that needs it, has an `instanceName` in the view, invented if it had
//! none, and its hidden fields are filed under that.

use std::collections::{HashMap, HashSet};

use machinery::decode::stored_json;
use machinery::names;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The annotation of a v1alpha1 view that holds the fields which only v1alpha2 has.
pub const ANNOTATION: &str = "core.oam.dev/v1alpha2-fields";

/// A name that gets a number keeps this many characters, so that the whole stays within 63.
const MAX_STEM_CHARS: usize = 50;

/// The fields of a JSON object.
pub type Fields = Map<String, Value>;

/// The content of the annotation.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HiddenFields {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Record>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub status: Fields,
}

/// The hidden fields of one instance or trait. An entry without hidden fields is recorded too, if it could be mistaken
/// for another entry of its list.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The entry's `instanceName` in the view.
    pub instance_name: String,
    /// The name of the entry's component or trait in the view.
    pub name: String,
    /// Whether `instance_name` exists only in the view.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub invented: bool,
    /// The entry's fields that v1alpha1 lacks. The key `trait` holds the hidden fields of the embedded trait.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub fields: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub traits: Vec<Record>,
}

impl Record {
    /// Whether the record holds nothing that has to be restored.
    pub fn is_empty(&self) -> bool {
        !self.invented && self.fields.is_empty() && self.traits.is_empty()
    }
}

impl HiddenFields {
    /// Parses the annotation's value. Returns `None` if it is damaged.
    pub fn parse(annotation: &str) -> Option<HiddenFields> {
        serde_json::from_value(stored_json(annotation.as_bytes()).ok()?).ok()
    }

    /// Removes the annotation from a view and returns its content. An annotation that cannot be read counts as empty,
    /// and a write refuses it.
    pub fn take_from(object: &mut Value) -> HiddenFields {
        remove_annotation(object).as_ref().and_then(Value::as_str).and_then(HiddenFields::parse).unwrap_or_default()
    }

    /// Writes the annotation into a view, unless there is nothing to hide.
    pub fn put_in(&self, object: &mut Value) {
        if (!self.components.is_empty() || !self.status.is_empty())
            && let Ok(text) = serde_json::to_string(self)
            && let Some(metadata) = object.as_object_mut().and_then(|object| object_at(object, "metadata"))
            && let Some(annotations) = object_at(metadata, "annotations")
        {
            annotations.insert(ANNOTATION.to_owned(), text.into());
        }
    }
}

/// Returns the object under `name`, and creates it if there is nothing there.
pub fn object_at<'a>(parent: &'a mut Fields, name: &str) -> Option<&'a mut Fields> {
    parent.entry(name).or_insert_with(|| Fields::new().into()).as_object_mut()
}

/// Removes the annotation, and `metadata.annotations` too if that is then empty.
pub fn remove_annotation(object: &mut Value) -> Option<Value> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let annotation = annotations.remove(ANNOTATION)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    Some(annotation)
}

/// Returns a string field.
pub fn text<'a>(entry: &'a Fields, name: &str) -> Option<&'a str> {
    entry.get(name).and_then(Value::as_str)
}

/// Gives out instance names that are valid and not yet used in one list.
pub struct InstanceNameGenerator {
    used: HashSet<String>,
    last_numbers: HashMap<String, usize>,
}

impl InstanceNameGenerator {
    /// Starts with the instance names that `entries` use already.
    pub fn among(entries: &[&mut Fields]) -> Self {
        let used = entries.iter().filter_map(|entry| text(entry, "instanceName")).map(str::to_owned).collect();
        InstanceNameGenerator { used, last_numbers: HashMap::new() }
    }

    /// Makes sure that `entry` has an instance name, and notes it in `record`.
    pub fn identify(&mut self, entry: &mut Fields, record: &mut Record) {
        if !entry.contains_key("instanceName") {
            entry.insert("instanceName".to_owned(), self.invent(&record.name).into());
            record.invented = true;
        }
        record.instance_name = text(entry, "instanceName").unwrap_or_default().to_owned();
    }

    fn invent(&mut self, wanted: &str) -> String {
        if names::plain_name(wanted).is_none() && self.used.insert(wanted.to_owned()) {
            return wanted.to_owned();
        }
        let stem: String = wanted.chars().take(MAX_STEM_CHARS).collect();
        let last_number = self.last_numbers.entry(stem.clone()).or_insert(1);
        loop {
            *last_number += 1;
            let name = format!("{stem}-{last_number}");
            if self.used.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// Returns the record of each entry, in order. That is the record with the entry's instance name. If the instance name
/// was edited or dropped, it is the record with the name of the entry's component or trait, provided that just one such
/// record and one such entry are left.
pub fn match_records(
    entries: &[&mut Fields],
    name_of: fn(&Fields) -> Option<&str>,
    records: Vec<Record>,
) -> Vec<Option<Record>> {
    let mut unclaimed: HashMap<String, Record> =
        records.into_iter().map(|record| (record.instance_name.clone(), record)).collect();
    let mut matches: Vec<Option<Record>> =
        entries.iter().map(|entry| unclaimed.remove(text(entry, "instanceName")?)).collect();

    let mut by_name: HashMap<String, (Vec<Record>, Vec<&mut Option<Record>>)> = HashMap::new();
    for record in unclaimed.into_values() {
        by_name.entry(record.name.clone()).or_default().0.push(record);
    }
    for (entry, slot) in entries.iter().zip(&mut matches).filter(|(_, slot)| slot.is_none()) {
        if let Some((_, slots)) = name_of(entry).and_then(|name| by_name.get_mut(name)) {
            slots.push(slot);
        }
    }
    for (mut records, mut slots) in by_name.into_values() {
        if let (1, [slot]) = (records.len(), slots.as_mut_slice()) {
            **slot = records.pop();
        }
    }
    matches
}
