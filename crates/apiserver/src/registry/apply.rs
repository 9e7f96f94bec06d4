//! Field ownership in the write path: recording it for every write, and server-side apply.

use http::StatusCode;
use machinery::decode::Decoded;
use machinery::field::{Faults, Node, quote};
use machinery::metadata;
use machinery::ownership::{self, ApplyInput, Writer};
use machinery::resource::Source;
use machinery::status::ApiError;
use serde_json::Value;

use super::draft::Draft;
use super::{Endpoint, FieldValidation, Rights, Rules, Warnings, Write};
use crate::admission::Versions;

pub struct Apply<'a> {
    pub config: Decoded,
    pub force: bool,
    pub rights: &'a dyn Rights,
}

/// A stored object with its resourceVersion, in the request's version and in the storage version.
pub struct Live {
    pub shown: Value,
    /// The object in the storage version, or `None` if that is the request's version.
    pub converted: Option<Value>,
    /// The record of who last wrote it, which is in neither of those.
    pub writer: Option<Value>,
}

impl Live {
    pub fn stored(&self) -> &Value {
        self.converted.as_ref().unwrap_or(&self.shown)
    }
}

impl Rules {
    fn writer<'a>(&'a self, write: &'a Write) -> Writer<'a> {
        Writer {
            schema: &self.storage_version.schema,
            manager: &write.manager,
            api_version: &self.api_version,
            subresource: write.part.subresource(),
            has_status: self.version.has_status,
            now: jiff::Timestamp::now(),
        }
    }

    /// Makes the writer the owner of what `object` changes.
    pub(super) fn record_ownership(&self, write: &Write, live: Option<&Live>, object: &mut Value) {
        let converted = self.in_storage_version(object);
        let entries = self.writer(write).update(live.map(Live::stored), converted.as_ref().unwrap_or(object));
        metadata::set(object, "managedFields", entries);
    }
}

impl Endpoint {
    pub(super) fn draft_applied(
        &self,
        write: &Write,
        live: Option<&Live>,
        apply: &Apply<'_>,
        warnings: &mut Warnings,
    ) -> Result<Draft, ApiError> {
        let Decoded { value: config, duplicates } = &apply.config;
        self.check_configuration(config)?;
        let claims_writer =
            self.resource.writer_annotation.and_then(|key| metadata::get(config, "annotations")?.get(key));
        let mut tidied = claims_writer.map(|_| config.clone());
        tidied.iter_mut().for_each(|config| drop(self.rules.take_writer(config)));
        let config = tidied.as_ref().unwrap_or(config);
        // Converted on its own, so that a list in it replaces what its version cannot show, too.
        let converted = self.rules.in_storage_version(config);
        let application = ApplyInput {
            config: (config, converted.as_ref().unwrap_or(config)),
            live: live.map(|live| (&live.shown, live.stored())),
            force: apply.force,
        };
        let object = self.rules.writer(write).apply(&application)?;

        if !duplicates.is_empty() && write.field_validation != FieldValidation::Ignore {
            let listed: Vec<String> = duplicates.iter().map(|path| format!("duplicate field {path:?}")).collect();
            if write.field_validation == FieldValidation::Strict {
                return Err(ApiError::bad_request(format!("error strict decoding YAML: {}", listed.join(", "))));
            }
            warnings.extend(listed);
        }
        self.draft(write, self.convert(object, self.version.name).into(), Source::Apply, warnings)
    }

    fn check_configuration(&self, config: &Value) -> Result<(), ApiError> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|name| config.get(name).unwrap_or(&Value::Null));
        if *api_version != *self.api_version || *kind != *self.resource.kind {
            return Err(ApiError::bad_request(format!(
                "invalid object type: apiVersion {} and kind {} must be {} and {}",
                quote(api_version),
                quote(kind),
                self.api_version,
                self.resource.kind
            )));
        }
        if metadata::get(config, "managedFields").is_some_and(Value::is_array) {
            return Err(ApiError::bad_request("metadata.managedFields must be nil"));
        }
        if let Some(conversion) =
            self.resource.conversion.as_ref().filter(|_| self.version.name != self.resource.storage_version)
        {
            let mut faults = Faults::default();
            (conversion.check)(Node::root(config), &mut faults);
            if !faults.is_empty() {
                return Err(ApiError::invalid(self.resource.qualified_kind(), metadata::text(config, "name"), faults));
            }
        }
        let why = match ownership::misfits(&self.version.schema, config).as_slice() {
            [] => return Ok(()),
            [only] => only.clone(),
            several => format!("errors:\n  {}", several.join("\n  ")),
        };
        let [namespace, name] =
            ["namespace", "name"].map(|field| machinery::field::shorten(metadata::text(config, field)));
        let (api_version, kind) = (&self.api_version, self.resource.kind);
        // A 500 with no reason is what kube-apiserver answers.
        let message =
            format!("failed to create typed patch object ({namespace}/{name}; {api_version}, Kind={kind}): {why}");
        Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message))
    }
}
