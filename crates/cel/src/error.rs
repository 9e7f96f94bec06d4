//! The error of parsing or evaluating an expression.

pub type Result<T> = std::result::Result<T, Error>;

/// CEL has one kind of error, which a policy's `failurePolicy` acts on. The message is cel-go's where it has one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Error { message }
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Error { message: message.to_owned() }
    }
}
