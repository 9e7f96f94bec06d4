//! The errors of the lexer and the parser.

use super::parser::{MAX_BRACKETS, MAX_HEIGHT};

/// Why an expression does not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("invalid number")]
    InvalidNumber,
    #[error("invalid int literal")]
    InvalidInt,
    #[error("invalid string literal")]
    InvalidString,
    #[error("invalid quoted field name")]
    InvalidQuotedField,
    /// No token starts here. `rest` is the text from there on, shortened.
    #[error("unsupported syntax at {rest:?}")]
    UnknownCharacter { rest: String },
    #[error("unsupported syntax at '{0}'")]
    UnexpectedToken(String),
    #[error("unsupported syntax at a literal")]
    UnexpectedLiteral,
    #[error("the expression ends too soon")]
    UnexpectedEnd,
    #[error("a literal of the type '{0}' is not supported")]
    UnknownType(String),
    #[error("the expression is more than {MAX_HEIGHT} levels deep")]
    TooDeep,
    #[error("brackets are nested more than {MAX_BRACKETS} levels deep")]
    TooManyBrackets,
}
