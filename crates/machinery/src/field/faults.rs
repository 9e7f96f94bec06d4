//! The diagnostics of one object, with a bound on their number.

use std::fmt;

use serde_json::Value;

use super::{Diagnostic, FieldPath, Reason, quote, type_name};

/// At most this many faults are kept for one object. A 3 MiB body can hold a million, and the reply must stay small.
const MAX_FAULTS: usize = 500;

/// Everything wrong with one object, worded as kube-apiserver words it, and any warnings.
#[derive(Debug, Default)]
pub struct Faults {
    faults: Vec<Diagnostic>,
    omitted: usize,
    undeclared: Vec<UndeclaredField>,
    warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
struct UndeclaredField {
    diagnostic: Diagnostic,
    is_misspelt: bool,
}

impl Faults {
    /// Records a missing field. `detail` may be empty.
    pub fn required(&mut self, path: impl Into<FieldPath>, detail: impl fmt::Display) {
        self.add(Reason::Required, path, |_| with_detail("Required value", detail));
    }

    /// Records a value that breaks the rule which `detail` states.
    pub fn invalid(&mut self, path: impl Into<FieldPath>, value: &Value, detail: impl fmt::Display) {
        self.add(Reason::Invalid, path, |_| format!("Invalid value: {}: {detail}", quote(value)));
    }

    /// Records a value that is not of the JSON type `expected`.
    pub fn wrong_type(&mut self, path: impl Into<FieldPath>, value: &Value, expected: &str) {
        let given = type_name(value);
        self.add(Reason::TypeInvalid, path, |path| {
            format!("Invalid value: \"{given}\": {path} in body must be of type {expected}: \"{given}\"")
        });
    }

    /// Records a string that does not have the OpenAPI `format`.
    pub fn wrong_format(&mut self, path: impl Into<FieldPath>, value: &Value, format: &str) {
        self.add(Reason::TypeInvalid, path, |path| {
            format!("Invalid value: {given}: {path} in body must be of type {format}: {given}", given = quote(value))
        });
    }

    /// Records a value that is not among `supported`.
    pub fn unsupported<S: AsRef<str>>(&mut self, path: impl Into<FieldPath>, value: &Value, supported: &[S]) {
        self.add(Reason::NotSupported, path, |_| {
            let names: Vec<String> = supported.iter().map(|name| format!("{:?}", name.as_ref())).collect();
            format!("Unsupported value: {}: supported values: {}", quote(value), names.join(", "))
        });
    }

    /// Records a value that repeats an earlier one.
    pub fn duplicate(&mut self, path: impl Into<FieldPath>, value: &Value) {
        self.add(Reason::Duplicate, path, |_| format!("Duplicate value: {}", quote(value)));
    }

    /// Records a field that may not be set. `detail` may be empty.
    pub fn forbidden(&mut self, path: impl Into<FieldPath>, detail: impl fmt::Display) {
        self.push(Diagnostic::forbidden_key(path, with_detail("Forbidden", detail)));
    }

    /// Records a value that exceeds `max_bytes`.
    pub fn too_long(&mut self, path: impl Into<FieldPath>, max_bytes: usize) {
        self.add(Reason::TooLong, path, |_| format!("Too long: may not be more than {max_bytes} bytes"));
    }

    /// Records something that is worth telling the writer, and that does not stop the write.
    pub fn warn(&mut self, path: impl Into<FieldPath>, message: impl fmt::Display) {
        if self.warnings.len() < MAX_FAULTS {
            self.warnings.push(Diagnostic::warning(path, message));
        }
    }

    /// Records a fault, unless an equal one is recorded already.
    pub fn push(&mut self, fault: Diagnostic) {
        if self.faults.len() >= MAX_FAULTS {
            self.omitted += 1;
        } else if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    /// Records a warning.
    pub fn push_warning(&mut self, warning: Diagnostic) {
        if self.warnings.len() < MAX_FAULTS {
            self.warnings.push(warning);
        }
    }

    /// Records a field that nothing declares and that is kept. The request's `fieldValidation` says what it counts as.
    pub fn undeclared(&mut self, path: impl Into<FieldPath>, message: impl fmt::Display) {
        if self.undeclared.len() < MAX_FAULTS {
            self.push_undeclared(Diagnostic::forbidden_key(path, message));
        }
    }

    /// Works like [`Self::undeclared`], for a diagnostic that is already made.
    pub fn push_undeclared(&mut self, diagnostic: Diagnostic) {
        if self.undeclared.len() < MAX_FAULTS {
            self.undeclared.push(UndeclaredField { diagnostic, is_misspelt: false });
        }
    }

    /// Records an undeclared field that nearly spells a declared one. Only `fieldValidation=Ignore` accepts it.
    pub fn push_misspelt(&mut self, diagnostic: Diagnostic) {
        if self.undeclared.len() < MAX_FAULTS {
            self.undeclared.push(UndeclaredField { diagnostic, is_misspelt: true });
        }
    }

    /// Turns the undeclared fields into faults.
    pub fn refuse_undeclared(&mut self) {
        for field in std::mem::take(&mut self.undeclared) {
            self.push(field.diagnostic);
        }
    }

    /// Turns the undeclared fields into warnings, except that misspelt ones become faults.
    pub fn warn_of_undeclared(&mut self) {
        for field in std::mem::take(&mut self.undeclared) {
            match field.is_misspelt {
                true => self.push(field.diagnostic),
                false => self.push_warning(field.diagnostic),
            }
        }
    }

    /// Whether nothing refuses the object. There may be warnings.
    pub fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    /// Removes the warnings and returns them.
    pub fn drain_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings)
    }

    /// Returns the faults, followed by one that counts those which were left out, if any were.
    pub fn into_vec(mut self) -> Vec<Diagnostic> {
        if self.omitted > 0 {
            let message = format!("Too many: {} more faults are not listed", self.omitted);
            self.faults.push(Diagnostic::new(Reason::TooMany, FieldPath::ROOT, message));
        }
        self.faults
    }

    /// The path and the message are built only for a fault that is kept.
    fn add(&mut self, reason: Reason, path: impl Into<FieldPath>, message: impl FnOnce(&FieldPath) -> String) {
        if self.faults.len() >= MAX_FAULTS {
            self.omitted += 1;
            return;
        }
        let path = path.into();
        let message = message(&path);
        self.push(Diagnostic::new(reason, path, message));
    }
}

fn with_detail(summary: &str, detail: impl fmt::Display) -> String {
    match detail.to_string() {
        detail if detail.is_empty() => summary.to_owned(),
        detail => format!("{summary}: {detail}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::field::Node;

    #[test]
    fn nodes_carry_their_path() {
        let object = json!({"spec": {"ports": [{"name": 1}]}});
        let mut faults = Faults::default();
        for port in Node::root(&object).field("spec").field("ports").items() {
            faults.duplicate(port.field("name").path, port.field("name").value);
        }
        assert_eq!(faults.into_vec()[0].to_string(), "spec.ports[0].name: Duplicate value: 1");
    }

    #[test]
    fn faults_and_quoted_values_are_bounded() {
        let mut faults = Faults::default();
        for index in 0..600 {
            faults.invalid(FieldPath::ROOT.index(index), &json!("é".repeat(1000)), "no");
        }
        let faults = faults.into_vec();
        assert_eq!(faults.len(), 501);
        assert_eq!(faults[0].message, format!("Invalid value: \"{}...\": no", "é".repeat(200)));
        assert_eq!(faults[500].message, "Too many: 100 more faults are not listed");
    }
}
