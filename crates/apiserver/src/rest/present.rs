//! Writes stored objects in the shape that a client asked for, by copying their bytes.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use machinery::encoded::Encoded;
use machinery::status::ApiError;
use serde_json::{Value, json};

use super::negotiate::{RowObject, Shape};
use super::subject::Subject;
use super::table;

pub struct Presenter {
    pub subject: Arc<dyn Subject>,
    pub shape: Shape,
}

impl Presenter {
    /// Returns the whole body of a reply about one object.
    pub fn object(&self, object: &Arc<Encoded>) -> Result<Bytes, ApiError> {
        if self.shape == Shape::Whole {
            return Ok(self.subject.show(object)?.json().clone());
        }
        let mut out = Vec::new();
        self.write_object(&mut out, object, true)?;
        Ok(out.into())
    }

    /// Writes one object outside a list. A watch sends a table's columns only with its first event.
    pub fn write_object(&self, out: &mut Vec<u8>, object: &Arc<Encoded>, with_columns: bool) -> Result<(), ApiError> {
        if !matches!(self.shape, Shape::Table { .. }) {
            return self.write_item(out, object);
        }
        let metadata = match object.revision() {
            0 => json!({}),
            revision => json!({"resourceVersion": revision.to_string()}),
        };
        self.open_list(out, &self.list_header(metadata, with_columns));
        self.write_item(out, object)?;
        out.extend_from_slice(b"]}");
        Ok(())
    }

    /// Returns every field of a list but its items.
    pub fn list_header(&self, metadata: Value, with_columns: bool) -> Value {
        match self.shape {
            Shape::Whole => {
                let kind = format!("{}List", self.subject.kind());
                json!({"apiVersion": self.subject.api_version(), "kind": kind, "metadata": metadata})
            }
            Shape::Metadata { api_version } => {
                json!({"apiVersion": api_version, "kind": "PartialObjectMetadataList", "metadata": metadata})
            }
            Shape::Table { api_version, .. } => {
                let columns = with_columns.then(|| table::column_definitions(self.subject.columns()));
                json!({"apiVersion": api_version, "kind": "Table", "metadata": metadata, "columnDefinitions": columns})
            }
        }
    }

    pub fn items_field(&self) -> &'static str {
        if matches!(self.shape, Shape::Table { .. }) { "rows" } else { "items" }
    }

    /// Writes a list's header, up to the `[` that opens its items.
    pub fn open_list(&self, out: &mut Vec<u8>, header: &Value) {
        let _ = serde_json::to_writer(&mut *out, header);
        out.pop();
        let _ = write!(out, ",\"{}\":[", self.items_field());
    }

    /// Writes one element of a list's items or a table's rows.
    pub fn write_item(&self, out: &mut Vec<u8>, object: &Arc<Encoded>) -> Result<(), ApiError> {
        let object = self.subject.show(object)?;
        match self.shape {
            Shape::Whole => out.extend_from_slice(object.json()),
            Shape::Metadata { api_version } => write_metadata(out, &object, api_version),
            Shape::Table { api_version, row_object } => {
                out.extend_from_slice(b"{\"cells\":");
                table::write_cells(out, &object, self.subject.columns(), jiff::Timestamp::now());
                out.extend_from_slice(b",\"object\":");
                match row_object {
                    RowObject::None => out.extend_from_slice(b"null"),
                    RowObject::Metadata => write_metadata(out, &object, api_version),
                    RowObject::Whole => out.extend_from_slice(object.json()),
                }
                out.push(b'}');
            }
        }
        Ok(())
    }
}

fn write_metadata(out: &mut Vec<u8>, object: &Encoded, api_version: &str) {
    out.extend_from_slice(b"{\"kind\":\"PartialObjectMetadata\",\"apiVersion\":\"");
    out.extend_from_slice(api_version.as_bytes());
    out.extend_from_slice(b"\",\"metadata\":");
    out.extend_from_slice(object.metadata_json());
    out.push(b'}');
}
