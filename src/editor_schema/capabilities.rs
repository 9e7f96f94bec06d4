//! The rules for an entry that names a capability and gives its properties.

use std::sync::Arc;

use machinery::kinds::Kinds;
use machinery::metadata::set_field;
use oam::resolve::{Capability, Declaration};
use serde_json::{Value, json};

use super::properties::{Closed, Translation};
use super::{Definitions, UnknownFields, descriptions, templates};

/// The schema of one capability may take about this many bytes. A Deployment's spec takes a quarter of it.
const MAX_SCHEMA_BYTES: usize = 2 << 20;
/// The schemas of all capabilities may take about this many bytes together.
const MAX_TOTAL_BYTES: usize = 32 << 20;

/// Where properties are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// In a configuration, where any value may be a variable.
    Configuration,
    /// In an Application that gives them all.
    Application,
    /// In an Application whose policies or workflow may add to them.
    PartOfApplication,
    /// Beside inputs, which fill in a missing field or replace a placeholder of any type. Nothing can be checked.
    WithInputs,
}

/// The schema of one capability's properties.
pub struct Properties {
    pub reference: Value,
    /// The names of the properties.
    pub names: Vec<String>,
    /// Whether any other name is a mistake.
    pub is_closed: bool,
    pub has_required: bool,
}

/// Makes the schemas of capabilities, and collects them in `definitions`.
pub struct Capabilities<'a> {
    pub definitions: Definitions,
    kinds: &'a dyn Kinds,
    unknown_fields: UnknownFields,
    room: usize,
}

/// Returns the schema of a field that names one of these capabilities. `other` is what else the field may hold.
pub fn name_among(capabilities: &[Arc<Capability>], other: Value) -> Value {
    if capabilities.is_empty() {
        return other;
    }
    let names = Vec::from_iter(capabilities.iter().map(|each| &each.name));
    let descriptions = Vec::from_iter(capabilities.iter().map(|each| &each.description));
    json!({"anyOf": [{"enum": names, "enumDescriptions": descriptions}, other]})
}

impl<'a> Capabilities<'a> {
    pub fn new(kinds: &'a dyn Kinds, unknown_fields: UnknownFields) -> Self {
        Capabilities { definitions: Definitions::default(), kinds, unknown_fields, room: MAX_TOTAL_BYTES }
    }

    /// Returns `None` if the capability takes any properties, or its schema is not known.
    pub fn properties(&mut self, capability: &Capability, usage: Usage) -> Option<Properties> {
        let suffix = match usage {
            Usage::Configuration => "with-variables",
            Usage::Application => "whole",
            Usage::PartOfApplication => "partial",
            Usage::WithInputs => "unchecked",
        };
        let name = format!("{}.{}.{}.{suffix}", capability.kind, capability.namespace, capability.name);
        let made =
            if self.definitions.0.contains_key(&name) { Value::Null } else { self.translate(capability, usage)? };
        let reference = self.definitions.refer(&name, || made);
        let schema = self.definitions.0.get(&name)?;
        let fields = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        Some(Properties {
            reference,
            names: fields.map(|(name, _)| name.clone()).collect(),
            is_closed: schema.get("additionalProperties") == Some(&Value::Bool(false)),
            has_required: schema.get("required").is_some(),
        })
    }

    fn translate(&mut self, capability: &Capability, usage: Usage) -> Option<Value> {
        let declaration = &capability.declaration;
        let source = capability.schema(self.kinds).filter(|_| !matches!(declaration, Declaration::Open))?;
        let stand_in = match declaration {
            // A string that holds the value as JSON will do.
            Declaration::Parameters(_) => Some(json!({"type": "string"})),
            _ if usage == Usage::Configuration => Some(self.definitions.refer("variable", variable)),
            _ => None,
        };
        let (closed, also_known) = match declaration {
            _ if self.unknown_fields == UnknownFields::Accepted => (Closed::None, Vec::new()),
            Declaration::Template(template) => match templates::selected_properties(template.text()) {
                Some(selected) => (Closed::Outermost, selected),
                None => (Closed::None, Vec::new()),
            },
            _ => (Closed::All, Vec::new()),
        };
        let room = self.room.min(MAX_SCHEMA_BYTES);
        let mut translation = Translation {
            source: &source,
            is_kubernetes: matches!(declaration, Declaration::Resource),
            is_partial: usage == Usage::PartOfApplication,
            stand_ins: Vec::from_iter(stand_in),
            room,
            open: Vec::new(),
        };
        let mut schema = translation.run(closed);
        self.room -= room - translation.room;
        let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
        if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut).filter(|_| is_closed) {
            for name in also_known {
                fields.entry(name).or_insert_with(|| json!({}));
            }
        }
        if usage == Usage::WithInputs {
            schema = descriptions::without_rules(&schema);
        }
        // Editors offer to insert all required properties at once, and call that offer by this title.
        set_field(&mut schema, "title", Some(capability.name.as_str().into()));
        if !capability.description.is_empty() {
            set_field(&mut schema, "description", Some(capability.description.as_str().into()));
        }
        Some(schema)
    }
}

fn variable() -> Value {
    json!({"type": "string", "pattern": r"^\[fromVariable\(.*\)\]$"})
}
