//! The annotation that records who last wrote an object's spec. It is removed before the other steps of a write and put
//! back after them, so no client can set it and no field manager comes to own it.

use machinery::metadata;
use machinery::resource::same_content;
use machinery::status::ApiError;
use machinery::writer_record::WriterRecord;
use serde_json::Value;

use super::apply::LiveObject;
use super::{Part, Rules, Write};

impl Rules {
    /// Removes the writer annotation from an object, and returns its value.
    pub fn take_writer(&self, object: &mut Value) -> Option<Value> {
        let key = self.resource.writer_annotation?;
        let annotations = object.pointer_mut("/metadata/annotations")?.as_object_mut()?;
        let writer = annotations.remove(key)?;
        if annotations.is_empty() {
            metadata::set(object, "annotations", None);
        }
        Some(writer)
    }

    /// Returns a copy of the object without the writer annotation, or `None` if it has no such annotation.
    pub(super) fn without_writer(&self, object: &Value) -> Option<Value> {
        let key = self.resource.writer_annotation?;
        metadata::get(object, "annotations")?.get(key)?;
        let mut copy = object.clone();
        self.take_writer(&mut copy);
        Some(copy)
    }

    pub(super) fn put_writer(&self, object: &mut Value, writer: Option<Value>) {
        let Some(key) = self.resource.writer_annotation else { return };
        let Some(writer) = writer else { return };
        let existing = object.pointer_mut("/metadata/annotations").map(Value::take);
        let mut annotations = existing.unwrap_or_else(|| Value::Object(Default::default()));
        metadata::set_field(&mut annotations, key, Some(writer));
        metadata::set(object, "annotations", Some(annotations));
    }

    /// Whether an update changes nothing that the recorded writer answers for.
    pub(super) fn keeps_writer(&self, new: &Value, old: &Value) -> bool {
        let is_newly_set = |key: &&str| {
            let [new, old] = [new, old].map(|object| metadata::get(object, "annotations")?.get(key));
            new.is_some() && new != old
        };
        same_content(new, old) && !self.resource.annotations_with_writer.iter().any(is_newly_set)
    }

    /// Returns the record of the writer with what it has to keep of the labels and annotations that an update changes.
    pub(super) fn with_writers_metadata(
        &self,
        writer: Option<Value>,
        write: &Write,
        live: &LiveObject,
        new: &Value,
    ) -> Result<Option<Value>, ApiError> {
        let is_kept = |writer: &&Value| self.resource.keeps_writers_metadata && Some(*writer) == live.writer.as_ref();
        let Some(mut record) = writer.as_ref().filter(is_kept).and_then(Value::as_str).and_then(WriterRecord::parse)
        else {
            return Ok(writer);
        };
        let noted = record.note_update(&write.user, live.stored(), new, self.resource.annotations_with_writer);
        noted.map_err(ApiError::too_large)?;
        Ok(record.to_text().map(Value::from))
    }

    /// Returns the value that the writer annotation has after a write. `given` is the object as the client sent it,
    /// because a user who only adds a label or a finalizer is not the writer of a spec that defaults or admission then
    /// change.
    pub(super) fn writer_after(&self, write: &Write, given: &Value, live: Option<&LiveObject>) -> Option<Value> {
        self.resource.writer_annotation?;
        let normalized = |object: &Value| {
            let mut object = self.in_storage_version(object).unwrap_or_else(|| object.clone());
            self.storage_version.normalize(&mut object);
            object
        };
        let keeps_writer = |live: &LiveObject| {
            write.part == Part::Status || self.keeps_writer(&normalized(given), &normalized(live.stored()))
        };
        match live {
            Some(live) if keeps_writer(live) => live.writer.clone(),
            _ => write.user.record().map(Value::from),
        }
    }
}
