//! KubeVela's kinds. KubeVela's controller runs them, so they accept whatever it accepts and writes.

pub mod application;
mod application_status;
pub mod definitions;
pub mod inherited;
pub mod records;
pub mod versioning;

use machinery::field::FieldPath;
use serde_json::Value;

/// Returns the annotation `key` of an object, unless it is empty.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    machinery::metadata::get(object, "annotations")?.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn annotation_path(key: &str) -> FieldPath {
    FieldPath::from("metadata.annotations").key(key)
}
