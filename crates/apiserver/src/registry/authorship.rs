//! The record of who last wrote an object's spec. It is an annotation that the rest of a write never
//! sees, so no client can set it and no field manager comes to own it.

use machinery::metadata;
use machinery::resource::same_content;
use serde_json::Value;

use super::apply::Live;
use super::{Part, Rules, Write};

impl Rules {
    pub fn take_writer(&self, object: &mut Value) -> Option<Value> {
        let key = self.resource.writer_annotation?;
        let annotations = object.pointer_mut("/metadata/annotations")?.as_object_mut()?;
        let writer = annotations.remove(key)?;
        if annotations.is_empty() {
            metadata::set(object, "annotations", None);
        }
        Some(writer)
    }

    pub(super) fn put_writer(&self, object: &mut Value, writer: Option<Value>) {
        if let Some((key, writer)) = self.resource.writer_annotation.zip(writer) {
            let held = object.pointer_mut("/metadata/annotations").map(Value::take);
            let mut annotations = held.unwrap_or_else(|| Value::Object(Default::default()));
            metadata::set_field(&mut annotations, key, Some(writer));
            metadata::set(object, "annotations", Some(annotations));
        }
    }

    /// The record that a write leaves. `given` is as the client sent it: whoever only adds a label or
    /// a finalizer does not vouch for a spec that defaults or admission then change.
    pub(super) fn writer_after(&self, write: &Write, given: &Value, live: Option<&Live>) -> Option<Value> {
        self.resource.writer_annotation?;
        let normalized = |object: &Value| {
            let mut object = self.in_storage_version(object).unwrap_or_else(|| object.clone());
            self.storage_version.normalize(&mut object);
            object
        };
        let is_kept =
            |live: &&Live| write.part == Part::Status || same_content(&normalized(given), &normalized(live.stored()));
        match live.filter(is_kept) {
            Some(live) => live.writer.clone(),
            None => write.user.record().map(Value::from),
        }
    }
}
