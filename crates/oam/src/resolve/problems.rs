//! What the resolver finds, and which of it refuses a write.

use std::collections::HashSet;
use std::fmt;

use machinery::field::{Diagnostic, Faults, FieldPath, Place, Reason, shorten};

/// At most this many problems of each severity are kept, so that a flood of warnings cannot hide a fault.
const MAX_PROBLEMS: usize = 200;
/// A problem of one of these severities keeps its instance or scope from being rendered.
const BLOCKING: [Severity; 3] = [Severity::Fault, Severity::UnknownCapability, Severity::MissingReference];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Fault,
    /// The write is refused, unless the namespace is lenient.
    UnknownCapability,
    /// The write gets a warning, unless the namespace is strict. Helm sends a configuration before its components.
    MissingReference,
    /// The write is treated as for a missing reference, but the object can be rendered all the same.
    UndefinedKind,
    /// The request's `fieldValidation` decides.
    Undeclared,
    Warning,
}

/// How a namespace treats names that do not resolve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    Lenient,
    #[default]
    Usual,
    Strict,
}

impl Strictness {
    pub const LABEL: &str = "oam.dev/references";

    pub fn of_label(value: Option<&str>, faults: &mut Faults) -> Self {
        match value {
            Some("lenient") => Strictness::Lenient,
            Some("strict") => Strictness::Strict,
            Some(other) => {
                let message =
                    format_args!("its label {}={} has no effect; use strict or lenient", Self::LABEL, shorten(other));
                faults.warn("metadata.namespace", message);
                Strictness::Usual
            }
            None => Strictness::Usual,
        }
    }
}

/// A diagnostic that is not yet known to be a fault or a warning, since that may depend on the namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    pub diagnostic: Diagnostic,
}

#[derive(Debug, Default)]
pub struct Problems {
    found: Vec<Problem>,
    counts: [usize; 6],
    /// The status repeats these settings, which the controller does not act on.
    without_effect: Vec<Diagnostic>,
}

impl Problems {
    pub(super) fn add(&mut self, mut severity: Severity, reason: Reason, place: &Place, message: impl fmt::Display) {
        // The writer of that object chose to keep the field, and this writer cannot remove it.
        if severity == Severity::Undeclared && place.is_in_another_object() {
            severity = Severity::Warning;
        }
        if let Some(count) = self.counts.get_mut(severity as usize)
            && *count < MAX_PROBLEMS
        {
            *count += 1;
            self.found.push(Problem { severity, diagnostic: Diagnostic::at(reason, place, message) });
        }
    }

    /// Records a setting that the controller does not act on, and warns of it unless something worse has
    /// been said of the field.
    pub(super) fn no_effect(&mut self, place: &Place, why: impl fmt::Display) {
        if self.without_effect.len() == MAX_PROBLEMS {
            return;
        }
        let message = format_args!("has no effect: {why}");
        self.without_effect.push(Diagnostic::at(Reason::Warning, place, message));
        let is_worse =
            |problem: &Problem| problem.severity != Severity::Warning && *problem.diagnostic.field() == place.field;
        if !self.iter().any(is_worse) {
            self.warn(place, message);
        }
    }

    pub fn settings_without_effect(&self) -> &[Diagnostic] {
        &self.without_effect
    }

    pub(super) fn fault(&mut self, reason: Reason, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Fault, reason, place, message);
    }

    pub(super) fn warn(&mut self, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Warning, Reason::Warning, place, message);
    }

    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut FieldPath> {
        self.found.iter_mut().map(|problem| &mut problem.diagnostic.place.field)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.found.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The problems that keep something from being rendered.
    pub fn blocking(&self) -> impl Iterator<Item = &Problem> {
        self.iter().filter(|problem| BLOCKING.contains(&problem.severity))
    }

    /// Whether some blocking problems may have been left out.
    pub fn are_cut_short(&self) -> bool {
        BLOCKING.iter().any(|severity| self.counts.get(*severity as usize) == Some(&MAX_PROBLEMS))
    }

    pub fn depend_on_strictness(&self) -> bool {
        use Severity::{MissingReference, UndefinedKind, UnknownCapability};
        self.iter().any(|problem| matches!(problem.severity, UnknownCapability | MissingReference | UndefinedKind))
    }

    /// The first problem, other than a warning, that `earlier` does not have. Messages are not compared,
    /// because their hints change with what is installed.
    pub(super) fn first_beyond(&self, earlier: &Problems) -> Option<Diagnostic> {
        fn identity(problem: &Problem) -> (Severity, Reason, &FieldPath) {
            (problem.severity, problem.diagnostic.reason, problem.diagnostic.field())
        }
        let known: HashSet<_> = earlier.iter().map(identity).collect();
        let is_new = |problem: &&Problem| problem.severity != Severity::Warning && !known.contains(&identity(problem));
        self.iter().find(is_new).map(|problem| problem.diagnostic.clone())
    }

    /// Adds each problem to `faults` as what it counts as in a namespace of this strictness.
    pub fn into_faults(self, strictness: Strictness, faults: &mut Faults) {
        for Problem { severity, diagnostic } in self.found {
            let refuses = match severity {
                Severity::Undeclared => {
                    faults.push_undeclared(diagnostic);
                    continue;
                }
                Severity::Fault => true,
                Severity::UnknownCapability => strictness != Strictness::Lenient,
                Severity::MissingReference | Severity::UndefinedKind => strictness == Strictness::Strict,
                Severity::Warning => false,
            };
            if refuses {
                faults.push(diagnostic);
            } else {
                faults.push_warning(diagnostic);
            }
        }
    }

    /// The same as [`Problems::into_faults`].
    pub fn settle(self, strictness: Strictness, faults: &mut Faults) {
        self.into_faults(strictness, faults);
    }
}
