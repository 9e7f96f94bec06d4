//! Translates the `parameter` of a CUE template to a JSON Schema, without evaluating the template.
//!
//! The schema may accept more than CUE does, but never less. `docs/cue.md` has the rules and the bounds.

mod schema;
mod syntax;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::schema::MAX_STEPS;

/// True in the schema of a field that has the comment `// +immutable`.
pub const IMMUTABLE: &str = "x-oam-immutable";
pub const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const PARAMETER: &str = "parameter";

#[derive(Clone, Debug)]
pub struct Translation {
    /// The draft-07 schema, or `None` if the template declares no `parameter`.
    pub schema: Option<Value>,
    /// The first few fields that are not checked in full, because they could not be translated.
    pub gaps: Vec<UntranslatedField>,
    /// The work that the translation took, which also bounds the schema's size.
    pub steps: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UntranslatedField {
    /// The field's path, such as `parameter.ports[].name`.
    pub path: String,
    /// The reason, worded to follow the path and a colon.
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// CUE refuses the text too.
    #[error("line {line}, column {column}: {why}")]
    Syntax { line: usize, column: usize, why: String },
    #[error("{why}")]
    TooLarge { why: String },
    /// We cannot read the text, but CUE may.
    #[error("line {line}, column {column}: {why}")]
    Unsupported { line: usize, column: usize, why: String },
}

impl Error {
    /// Whether the template is certainly not CUE.
    pub fn is_certain(&self) -> bool {
        matches!(self, Error::Syntax { .. })
    }

    fn syntax(source: &str, offset: usize, why: impl Into<String>) -> Self {
        let (line, column) = position(source, offset);
        Error::Syntax { line, column, why: why.into() }
    }
}

fn position(source: &str, offset: usize) -> (usize, usize) {
    let before = source.get(..offset).unwrap_or(source);
    (before.split('\n').count(), before.chars().rev().take_while(|letter| *letter != '\n').count() + 1)
}

fn parse(template: &str) -> Result<syntax::File, Error> {
    if template.len() > MAX_TEMPLATE_BYTES {
        return Err(Error::TooLarge { why: format!("the template is longer than {MAX_TEMPLATE_BYTES} bytes") });
    }
    syntax::parse(template)
}

pub fn translate(template: &str) -> Result<Translation, Error> {
    let too_large = |_| Error::TooLarge { why: "`parameter` is too large to translate".into() };
    schema::translate(&parse(template)?).map_err(too_large)
}

/// Whether a top-level field is written with anything but `bool`, `true` and `false` as its alternatives.
pub fn has_other_than_boolean(template: &str, field: &str) -> bool {
    let Ok(file) = parse(template) else { return false };
    file.body.fields_named(&syntax::Name::identifier(field)).iter().any(|field| !field.value.is_boolean())
}
