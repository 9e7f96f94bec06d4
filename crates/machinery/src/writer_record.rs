//! The record of an object's last writer, for a kind whose labels and annotations have effects.
//!
//! Tools add labels to objects that they have no other rights for, so a label does not make its author the writer.
//! Instead, the record keeps the writer's own value of each label and annotation that someone else has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::metadata::{self, LAST_APPLIED};
use crate::user::User;

const FIELDS: [&str; 2] = ["labels", "annotations"];
const MAX_KEPT_BYTES: usize = 32 << 10;

#[derive(Debug, thiserror::Error)]
#[error(
    "over {} KiB of labels and annotations would differ from those of the last writer; change the spec too, to become the writer",
    MAX_KEPT_BYTES >> 10
)]
pub struct TooManyChanges;

#[derive(Serialize, Deserialize)]
pub struct WriterRecord {
    #[serde(flatten)]
    user: User,
    /// The writer's values by their field and their key. `None` stands for a key that the writer did not have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    written: BTreeMap<String, BTreeMap<String, Option<String>>>,
}

fn entries<'a>(object: &'a Value, field: &str) -> Option<&'a Map<String, Value>> {
    metadata::get(object, field)?.as_object()
}

impl WriterRecord {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn to_text(&self) -> Option<String> {
        serde_json::to_string(self).ok()
    }

    /// Notes an update that leaves the writer as they are. The keys in `exempt` always count as they are stored.
    pub fn note_update(
        &mut self,
        author: &User,
        old: &Value,
        new: &Value,
        exempt: &[&str],
    ) -> Result<(), TooManyChanges> {
        for field in FIELDS {
            let both = [old, new].map(|object| entries(object, field));
            let keys = BTreeSet::from_iter(both.iter().flatten().flat_map(|all| all.keys()));
            let written = self.written.entry(field.to_owned()).or_default();
            for key in keys.into_iter().filter(|key| *key != LAST_APPLIED && !exempt.contains(&key.as_str())) {
                let [before, after] = both.map(|all| all?.get(key)?.as_str());
                if before == after {
                    continue;
                }
                let own = written.remove(key).unwrap_or_else(|| before.map(str::to_owned));
                if author.name != self.user.name && own.as_deref() != after {
                    written.insert(key.clone(), own);
                }
            }
        }
        self.written.retain(|_, values| !values.is_empty());
        let sizes =
            self.written.values().flatten().map(|(key, value)| key.len() + value.as_ref().map_or(0, String::len));
        if sizes.sum::<usize>() > MAX_KEPT_BYTES { Err(TooManyChanges) } else { Ok(()) }
    }

    /// Gives an object the labels and annotations that its writer has written. Returns the writer.
    pub fn restore(self, object: &mut Value) -> User {
        for (field, written) in self.written.into_iter().filter(|(field, _)| FIELDS.contains(&field.as_str())) {
            let mut all = entries(object, &field).cloned().unwrap_or_default();
            for (key, value) in written {
                match value {
                    Some(value) => all.insert(key, value.into()),
                    None => all.remove(&key),
                };
            }
            metadata::set(object, &field, Some(all).filter(|all| !all.is_empty()).map(Value::from));
        }
        self.user
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn user(name: &str) -> User {
        User { name: name.to_owned(), ..User::default() }
    }

    /// Ann writes the labels `a` and `b`, and then each author changes them. Returns the record and the restored labels.
    fn after(updates: &[(&str, Value)]) -> (String, Value) {
        let mut object = json!({"metadata": {"labels": {"a": "1", "b": "1"}}});
        let mut text = user("ann").record().unwrap();
        for (author, labels) in updates {
            let new = json!({"metadata": {"labels": labels}});
            let mut record = WriterRecord::parse(&text).unwrap();
            record.note_update(&user(author), &object, &new, &["free"]).unwrap();
            text = record.to_text().unwrap();
            object = new;
        }
        assert_eq!(User::from_record(&text), Some(user("ann")));
        assert_eq!(WriterRecord::parse(&text).unwrap().restore(&mut object), user("ann"));
        (text, object["metadata"]["labels"].take())
    }

    #[test]
    fn the_changes_of_others_are_undone() {
        let (_, labels) =
            after(&[("bob", json!({"a": "2", "c": "2"})), ("cy", json!({"a": "3", "c": "3", "free": "3"}))]);
        assert_eq!(labels, json!({"a": "1", "b": "1", "free": "3"}));
    }

    #[test]
    fn the_writer_answers_only_for_the_keys_that_they_change() {
        let (_, labels) = after(&[("bob", json!({"a": "2", "b": "2"})), ("ann", json!({"a": "3", "b": "2"}))]);
        assert_eq!(labels, json!({"a": "3", "b": "1"}));
    }

    #[test]
    fn the_record_is_bounded() {
        let with = |key: &str| json!({"metadata": {"annotations": {key: "x".repeat(MAX_KEPT_BYTES)}}});
        let remove = |author, key| {
            let mut record = WriterRecord::parse(&user("ann").record().unwrap()).unwrap();
            record.note_update(&user(author), &with(key), &json!({}), &[])
        };
        assert!(remove("bob", "large").is_err());
        assert!(remove("ann", "large").is_ok() && remove("bob", LAST_APPLIED).is_ok());
    }

    #[test]
    fn a_change_that_is_taken_back_leaves_the_record_as_it_was() {
        let (text, _) = after(&[("bob", json!({"a": "2", "c": "2"})), ("bob", json!({"a": "1", "b": "1"}))]);
        assert_eq!(Some(text), user("ann").record());
    }
}
