//! Server-side apply, and the recording of field ownership for every other write.

use http::StatusCode;
use machinery::decode::Decoded;
use machinery::field::{Faults, Node, quote, shorten};
use machinery::metadata;
use machinery::ownership::{self, ApplyInput, Writer};
use machinery::resource::Source;
use machinery::status::ApiError;
use serde_json::Value;

use super::draft::Draft;
use super::{Endpoint, FieldValidation, Rights, Rules, Warnings, Write};
use crate::admission::Versions;

/// A server-side apply request.
pub struct Apply<'a> {
    pub config: Decoded,
    pub force: bool,
    pub rights: &'a dyn Rights,
}

/// A stored object with its resourceVersion, in the request's version and in the storage version.
pub struct LiveObject {
    /// The object in the request's version.
    pub versioned: Value,
    /// The object in the storage version, or `None` if that is the request's version.
    pub converted: Option<Value>,
    /// The value of the writer annotation, which has been removed from both forms of the object.
    pub writer: Option<Value>,
}

impl LiveObject {
    pub fn stored(&self) -> &Value {
        self.converted.as_ref().unwrap_or(&self.versioned)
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
    pub(super) fn record_ownership(&self, write: &Write, live: Option<&LiveObject>, object: &mut Value) {
        let converted = self.in_storage_version(object);
        let entries = self.writer(write).update(live.map(LiveObject::stored), converted.as_ref().unwrap_or(object));
        metadata::set(object, "managedFields", entries);
    }
}

impl Endpoint {
    pub(super) fn draft_applied(
        &self,
        write: &Write,
        live: Option<&LiveObject>,
        apply: &Apply<'_>,
        warnings: &mut Warnings,
    ) -> Result<Draft, ApiError> {
        let Decoded { value: config, duplicates } = &apply.config;
        self.check_configuration(config)?;
        let without_writer = self.rules.without_writer(config);
        let config = without_writer.as_ref().unwrap_or(config);
        // The configuration is converted by itself, so that a list in it also replaces the parts that its version
        // cannot show.
        let converted = self.rules.in_storage_version(config);
        let input = ApplyInput {
            config: (config, converted.as_ref().unwrap_or(config)),
            live: live.map(|live| (&live.versioned, live.stored())),
            force: apply.force,
        };
        let object = self.rules.writer(write).apply(&input)?;

        if !duplicates.is_empty() && write.field_validation != FieldValidation::Ignore {
            let listed: Vec<String> =
                duplicates.iter().map(|path| format!("duplicate field {:?}", path.to_string())).collect();
            if write.field_validation == FieldValidation::Strict {
                return Err(ApiError::bad_request(format!("error strict decoding YAML: {}", listed.join(", "))));
            }
            warnings.extend(listed);
        }
        self.draft(write, self.convert(object, self.version.name).into(), Source::Apply, warnings)
    }

    fn check_configuration(&self, config: &Value) -> Result<(), ApiError> {
        let api_version = config.get("apiVersion").unwrap_or(&Value::Null);
        let kind = config.get("kind").unwrap_or(&Value::Null);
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
        if let Some(conversion) = &self.resource.conversion
            && self.version.name != self.resource.storage_version
        {
            let mut faults = Faults::default();
            (conversion.check)(Node::root(config), &mut faults);
            if !faults.is_empty() {
                return Err(ApiError::invalid(self.resource.qualified_kind(), metadata::text(config, "name"), faults));
            }
        }
        let why = match ownership::type_errors(&self.version.schema, config).as_slice() {
            [] => return Ok(()),
            [only] => only.clone(),
            several => format!("errors:\n  {}", several.join("\n  ")),
        };
        let namespace = shorten(metadata::text(config, "namespace"));
        let name = shorten(metadata::text(config, "name"));
        let api_version = &self.api_version;
        let kind = self.resource.kind;
        // kube-apiserver also answers this with a 500 that has no reason.
        let message =
            format!("failed to create typed patch object ({namespace}/{name}; {api_version}, Kind={kind}): {why}");
        Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "", message))
    }
}
