//! The errors of evaluating an expression.

use std::fmt;
use std::sync::Arc;

use super::budget::BudgetError;
use super::evaluator::MAX_VALUE_DEPTH;
use super::library::FunctionError;
use super::parser::MAX_HEIGHT;
use super::syntax_error::SyntaxError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an expression has no value. A policy's `failurePolicy` acts on all variants alike. The message is cel-go's where
/// it has one.
///
/// Every frame of the evaluator holds several results, so large variants are behind pointers to spare the stack.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("compilation error: {0}")]
    Compilation(Arc<SyntaxError>),
    #[error(transparent)]
    Expression(Box<ExpressionError>),
    #[error(transparent)]
    Variable(Arc<VariableError>),
    #[error(transparent)]
    Budget(#[from] BudgetError),
    #[error(transparent)]
    Function(Box<FunctionError>),
    #[error("no such overload")]
    NoSuchOverload,
    #[error("the name '{0}' is not supported by this API server")]
    UnknownName(Box<str>),
    #[error("no such key: {0}")]
    NoSuchKey(Box<str>),
    #[error("index out of bounds: {0}")]
    IndexOutOfBounds(Box<str>),
    #[error("unsupported index type '{0}' in list")]
    IndexType(&'static str),
    #[error("unsupported key type: {0}")]
    KeyType(&'static str),
    #[error("insert failed: a key already exists")]
    DuplicateKey,
    #[error("got '{0}', expected iterable type")]
    NotIterable(&'static str),
    #[error("division by zero")]
    DivisionByZero,
    #[error("modulus by zero")]
    ModulusByZero,
    #[error("integer overflow")]
    IntOverflow,
    #[error("unsigned integer overflow")]
    UintOverflow,
    #[error("timestamp or duration overflow")]
    TimeOverflow,
    #[error("evaluation is nested more than {MAX_HEIGHT} levels deep")]
    EvaluationTooDeep,
    #[error("a value is nested more than {MAX_VALUE_DEPTH} levels deep")]
    ValueTooDeep,
}

const _: () = assert!(size_of::<Error>() <= 3 * size_of::<usize>());

impl From<ExpressionError> for Error {
    fn from(error: ExpressionError) -> Self {
        Error::Expression(Box::new(error))
    }
}

impl From<FunctionError> for Error {
    fn from(error: FunctionError) -> Self {
        Error::Function(Box::new(error))
    }
}

/// The failure of a whole expression, with its text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpressionError {
    #[error("expression '{expression}' resulted in error: {cause}")]
    Failed { expression: String, cause: Error },
    #[error("expression '{expression}' must evaluate to bool, not {found}")]
    NotBool { expression: String, found: &'static str },
}

/// The failure of a variable, and of the variables that use it.
///
/// Results are remembered, so no limit on depth bounds a chain of variables. The chain is therefore a list, which is
/// printed and dropped without recursion.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct VariableError {
    name: Arc<str>,
    cause: VariableCause,
    /// The variables that failed in turn, starting with the one that uses `name`.
    users: Vec<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum VariableCause {
    #[error("fails to compile: {0}")]
    Compile(Arc<SyntaxError>),
    #[error("fails to evaluate: {0}")]
    Evaluate(Error),
}

impl VariableError {
    pub(super) fn compiling(name: Arc<str>, cause: Arc<SyntaxError>) -> Self {
        VariableError { name, cause: VariableCause::Compile(cause), users: Vec::new() }
    }

    pub(super) fn evaluating(name: Arc<str>, cause: Error) -> Self {
        match cause {
            Error::Variable(used) => {
                let mut error = Arc::unwrap_or_clone(used);
                error.users.push(name);
                error
            }
            cause => VariableError { name, cause: VariableCause::Evaluate(cause), users: Vec::new() },
        }
    }
}

impl fmt::Display for VariableError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for user in self.users.iter().rev() {
            write!(formatter, "composited variable {user:?} fails to evaluate: ")?;
        }
        write!(formatter, "composited variable {:?} {}", self.name, self.cause)
    }
}
