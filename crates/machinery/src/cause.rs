//! The errors of other libraries, as the causes of ours.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// Returns the message of the innermost error. The outer ones say little more than "connect error".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// Holds a cause in an error that is cloned or compared, which few errors of other libraries allow. Two causes are
/// equal if their messages are.
#[derive(Debug)]
pub struct Shared<E: ?Sized = dyn Error + Send + Sync>(pub Arc<E>);

impl<E> From<E> for Shared<E> {
    fn from(error: E) -> Self {
        Shared(Arc::new(error))
    }
}

impl<E: ?Sized> Clone for Shared<E> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}

impl<E: fmt::Display + ?Sized> PartialEq for Shared<E> {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl<E: fmt::Display + ?Sized> Eq for Shared<E> {}

impl<E: fmt::Display + ?Sized> fmt::Display for Shared<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<E: Error + ?Sized> Error for Shared<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
