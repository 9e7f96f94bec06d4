//! The errors of the library's functions.

use machinery::cause::Shared;
use machinery::regex::{MAX_SOURCE_BYTES, PatternError};

use super::authorizer::{MAX_ARGUMENT_BYTES, MAX_CHECKS};

/// Why a call of a function failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FunctionError {
    #[error("no such overload: {name}({}) is not supported by this API server", argument_types.join(", "))]
    NoSuchOverload { name: String, argument_types: Vec<&'static str> },
    #[error("type conversion error from '{from}' to '{to}'")]
    Conversion { from: &'static str, to: String },
    #[error("optional.none() dereference")]
    EmptyOptional,
    #[error("min called on empty list")]
    MinOfEmptyList,
    #[error("max called on empty list")]
    MaxOfEmptyList,
    #[error("cannot slice({start}, {end}) a list of {length}")]
    SliceRange { start: i64, end: i64, length: usize },
    #[error("invalid substring range. start: {start}, end: {end}")]
    SubstringRange { start: i64, end: i64 },
    #[error("index out of range: {0}")]
    CharacterIndex(i64),
    #[error("join: invalid input: {0}")]
    JoinedType(&'static str),
    #[error("unsupported precision")]
    FormatPrecision,
    #[error("could not parse formatting clause")]
    FormatClause,
    #[error("too few arguments to format")]
    FormatArgumentMissing,
    #[error("formatting a {type_name} with %{verb} is not supported")]
    FormatVerb { verb: String, type_name: &'static str },
    #[error("a regular expression may have at most {MAX_SOURCE_BYTES} bytes")]
    PatternTooLong,
    #[error("the regular expression {pattern:?} {cause}")]
    Pattern { pattern: String, cause: PatternError },
    #[error("timestamp overflow")]
    TimestampOverflow,
    #[error("unknown time zone {0}")]
    UnknownTimeZone(String),
    #[error("quantities must be a number with an optional suffix, such as 500m or 2Gi")]
    InvalidQuantity,
    #[error("a quantity of 2^63 or more is not supported")]
    QuantityTooLarge,
    #[error("quantity overflow")]
    QuantityOverflow,
    #[error("cannot convert value to integer")]
    QuantityNotInteger,
    #[error("IP Address parse error during conversion from string")]
    InvalidIp,
    #[error("network address parse error during conversion from string")]
    InvalidCidr,
    #[error("URL parse error during conversion from string")]
    InvalidUrl,
    #[error("the string is not a semantic version")]
    InvalidSemver,
    #[error("an argument of {function} has more than {MAX_ARGUMENT_BYTES} bytes")]
    AuthorizerArgumentTooLong { function: String },
    #[error("Invalid service account name")]
    ServiceAccountName,
    #[error("Invalid service account namespace")]
    ServiceAccountNamespace,
    #[error("a check needs a path or a resource")]
    CheckWithoutTarget,
    #[error("more than {MAX_CHECKS} authorization checks")]
    TooManyChecks,
    /// The caller could not get the cluster's answer to a check.
    #[error(transparent)]
    CheckUnanswered(Shared),
}
