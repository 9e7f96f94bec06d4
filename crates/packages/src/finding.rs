//! What is wrong with a package, or is worth a warning, and where.

use std::fmt;

use machinery::decode::Position;

/// This many findings of each severity are listed, so that many warnings cannot hide an error.
const MAX_LISTED: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1000;

/// Whether a finding makes the package invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// One fault or warning. It displays as `file:line:column: severity: message`.
///
/// Its texts quote the package, so escape control characters before showing them on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The path from the package's root. It is empty for the archive as a whole.
    pub file: String,
    /// There is no position for a file as a whole.
    pub at: Option<Position>,
    pub severity: Severity,
    pub message: String,
}

impl Finding {
    /// Whether the finding makes the package invalid.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.at {
            Some(Position { line, column }) => write!(out, "{}:{line}:{column}: ", self.file)?,
            None if self.file.is_empty() => {}
            None => write!(out, "{}: ", self.file)?,
        }
        write!(out, "{}: {}", if self.is_error() { "error" } else { "warning" }, self.message)
    }
}

/// The findings of one package, with a bound on their number and length.
#[derive(Default)]
pub struct Findings {
    listed: Vec<Finding>,
    errors: usize,
    warnings: usize,
}

impl Findings {
    /// Records a finding. Its position and its message are worked out only if there is room to list it.
    pub fn add(
        &mut self,
        severity: Severity,
        file: &str,
        at: impl FnOnce() -> Option<Position>,
        message: impl fmt::Display,
    ) {
        let count = if severity == Severity::Error { &mut self.errors } else { &mut self.warnings };
        *count += 1;
        if *count <= MAX_LISTED {
            let message = message.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
            self.listed.push(Finding { file: file.to_owned(), at: at(), severity, message });
        }
    }

    /// Records a fault of a whole file.
    pub fn error(&mut self, file: &str, message: impl fmt::Display) {
        self.add(Severity::Error, file, || None, message);
    }

    /// Records a warning about a whole file.
    pub fn warn(&mut self, file: &str, message: impl fmt::Display) {
        self.add(Severity::Warning, file, || None, message);
    }

    /// Returns the number of errors so far, listed or not.
    pub fn errors(&self) -> usize {
        self.errors
    }

    /// Returns the findings in the order of their files and lines, and then says how many were left out.
    pub fn into_vec(mut self) -> Vec<Finding> {
        self.listed.sort();
        self.listed.dedup();
        for (severity, count, noun) in
            [(Severity::Error, self.errors, "errors"), (Severity::Warning, self.warnings, "warnings")]
        {
            if count > MAX_LISTED {
                let message = format!("{} more {noun} are not listed", count - MAX_LISTED);
                self.listed.push(Finding { file: String::new(), at: None, severity, message });
            }
        }
        self.listed
    }
}
