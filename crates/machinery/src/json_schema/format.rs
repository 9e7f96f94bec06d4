//! The string formats of draft-07, as the jsonschema crate reads them.

use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

/// One value of the `format` keyword. Its validator is compiled on first use.
pub struct Format {
    name: &'static str,
    pub description: &'static str,
    validator: OnceLock<Option<Validator>>,
}

/// The formats that are checked. `regex` is left out, because checking it does not take linear time.
static FORMATS: [Format; 14] = [
    Format::new("date", "a date such as 2024-01-31"),
    Format::new("date-time", "a date and time such as 2024-01-31T09:30:00Z"),
    Format::new("email", "an email address"),
    Format::new("hostname", "a host name"),
    Format::new("ipv4", "an IPv4 address"),
    Format::new("ipv6", "an IPv6 address"),
    Format::new("iri", "an IRI with a scheme"),
    Format::new("iri-reference", "an IRI or a relative reference"),
    Format::new("json-pointer", "a JSON pointer such as /spec/replicas"),
    Format::new("relative-json-pointer", "a relative JSON pointer such as 1/name"),
    Format::new("time", "a time such as 09:30:00Z"),
    Format::new("uri", "a URI with a scheme"),
    Format::new("uri-reference", "a URI or a relative reference"),
    Format::new("uri-template", "a URI template"),
];

/// Returns the format with this name, if it is one that is checked.
pub fn named(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name == name)
}

impl Format {
    const fn new(name: &'static str, description: &'static str) -> Self {
        Format { name, description, validator: OnceLock::new() }
    }

    /// Whether a string has this format.
    pub fn takes(&self, text: &Value) -> bool {
        let compile = || {
            let options = jsonschema::options().with_draft(Draft::Draft7).offline().should_validate_formats(true);
            options.build(&json!({"format": self.name})).ok()
        };
        self.validator.get_or_init(compile).as_ref().is_none_or(|validator| validator.is_valid(text))
    }
}
