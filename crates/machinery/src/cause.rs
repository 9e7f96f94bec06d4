//! The message of an error that came through several libraries.

use std::error::Error;

/// Returns the message of the innermost error. The outer ones say little more than "connect error".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
