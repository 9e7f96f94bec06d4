//! The CUE language, as OAM definitions use it. One parser serves two readers:
//!
//! - [`evaluate`] runs a [`Program`] as CUE 0.14 does, within a budget.
//! - [`Template::translate`] turns the `parameter` of a template into a JSON Schema, without evaluating the template. The schema
//!   may accept more than CUE does, but never less.
//!
//! `docs/cue.md` has the rules and the bounds.

mod eval;
mod kinds;
mod library;
mod number;
mod program;
mod schema;
mod syntax;
#[cfg(test)]
mod tests;

pub use self::eval::{
    Call, CallPath, Dialect, Evaluator, Exported, Failure, FailureKind, Input, Member, Shape, Value, evaluate,
};
pub use self::program::{Position, Program};
pub use self::schema::{MAX_STEPS, ParameterPath};

/// True in the schema of a field that has the comment `// +immutable`.
pub const IMMUTABLE: &str = "x-oam-immutable";
/// In a schema from [`Template::translate_in_order`], the names of an object's properties as they were declared.
pub const ORDER: &str = "x-oam-order";
pub const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const PARAMETER: &str = "parameter";

#[derive(Clone, Debug)]
pub struct Translation {
    /// The draft-07 schema, or `None` if the template declares no `parameter`.
    pub schema: Option<serde_json::Value>,
    /// The first few fields that are not checked in full, because they could not be translated.
    pub gaps: Vec<UntranslatedField>,
    /// The work that the translation took, which also bounds the schema's size.
    pub steps: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UntranslatedField {
    pub path: ParameterPath,
    /// The reason, worded to follow the path and a colon.
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// CUE refuses the text too.
    #[error("line {line}, column {column}: {why}")]
    Syntax { line: usize, column: usize, why: String },
    /// CUE refuses the text, only because of this import.
    #[error("line {line}: {path:?} is imported and not used")]
    UnusedImport { line: u32, path: String },
    #[error("{why}")]
    TooLarge { why: String },
    /// We cannot read the text, but CUE may.
    #[error("line {line}, column {column}: {why}")]
    Unsupported { line: usize, column: usize, why: String },
}

impl Error {
    /// Whether the template is certainly not CUE.
    pub fn is_certain(&self) -> bool {
        matches!(self, Error::Syntax { .. } | Error::UnusedImport { .. })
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

/// A template that has been parsed.
pub struct Template<'t> {
    text: &'t str,
    file: syntax::File,
}

impl<'t> Template<'t> {
    /// Parses a text of at most [`MAX_TEMPLATE_BYTES`].
    pub fn parse(text: &'t str) -> Result<Self, Error> {
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err(Error::TooLarge { why: format!("the template is longer than {MAX_TEMPLATE_BYTES} bytes") });
        }
        Ok(Template { text, file: syntax::parse(text)? })
    }

    /// Turns the template's `parameter` into a JSON Schema.
    pub fn translate(&self) -> Result<Translation, Error> {
        self.translate_with(false)
    }

    /// Does the same, and gives each object the keyword [`ORDER`].
    pub fn translate_in_order(&self) -> Result<Translation, Error> {
        self.translate_with(true)
    }

    fn translate_with(&self, records_order: bool) -> Result<Translation, Error> {
        schema::translate(&self.file, records_order)
            .map_err(|_| Error::TooLarge { why: "`parameter` is too large to translate".into() })
    }

    /// Binds the template's names. `given` are the top-level fields that it may refer to without declaring them.
    pub fn compile(&self, given: &[&str]) -> Result<Program, Error> {
        Program::compile(self.text, &self.file, given, false)
    }

    /// Does the same for a workflow step. A member of a `vela/` package is then a [`Call`], and not an unknown value.
    pub fn compile_with_calls(&self, given: &[&str]) -> Result<Program, Error> {
        Program::compile(self.text, &self.file, given, true)
    }

    /// Whether a top-level field is written with anything but `bool`, `true` and `false` as its alternatives.
    pub fn has_other_than_boolean(&self, field: &str) -> bool {
        self.file.body.fields_named(&syntax::Name::identifier(field)).iter().any(|field| !field.value.is_boolean())
    }
}
