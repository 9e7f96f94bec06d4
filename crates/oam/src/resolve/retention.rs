//! The mark `oam.dev/retention`, by which users say whether objects outlive their application.

use machinery::field::{FieldPath, Place, quote};
use machinery::metadata;
use serde_json::Value;

use super::Resolver;

const MARK: &str = "oam.dev/retention";
const MARKED_FIELDS: [&str; 2] = ["labels", "annotations"];

/// The value of a retention mark. Where two marks disagree, the greater one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retention {
    Delete,
    Keep,
}

impl Retention {
    /// Reads the mark from an object's labels and annotations. Anything but a clear `delete` counts as
    /// `keep`, so that a typo loses no data.
    pub fn marked_on(object: &Value) -> Option<Self> {
        let mut values =
            MARKED_FIELDS.into_iter().filter_map(|field| metadata::get(object, field)?.get(MARK)).peekable();
        values.peek()?;
        Some(if values.all(|value| value == "delete") { Retention::Delete } else { Retention::Keep })
    }
}

impl Resolver<'_> {
    /// Warns of a mark that is neither `keep` nor `delete`. `place` is where the object is written.
    pub(super) fn check_retention_mark(&mut self, object: &Value, place: &Place) {
        for field in MARKED_FIELDS {
            let given = metadata::get(object, field).and_then(|marks| marks.get(MARK));
            if let Some(unknown) = given.filter(|value| *value != "keep" && *value != "delete") {
                let message = format_args!("{} is neither keep nor delete, and counts as keep", quote(unknown));
                self.problems.warn(&place.at(FieldPath::from("metadata").field(field).key(MARK)), message);
            }
        }
    }
}
