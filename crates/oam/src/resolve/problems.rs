//! The problems that the resolver finds, and which of them refuse a write.

use std::collections::HashSet;
use std::fmt;

use machinery::field::{Diagnostic, Faults, FieldPath, Place, Reason, shorten};
use serde_json::Value;

use super::sets::Sets;

/// At most this many problems of each severity are kept, so that a flood of warnings cannot hide a fault.
const MAX_PROBLEMS: usize = 200;
/// A problem of one of these severities keeps its instance or scope from being rendered.
const BLOCKING: [Severity; 4] =
    [Severity::Fault, Severity::Mismatch, Severity::UnknownCapability, Severity::MissingReference];

/// What a problem means for a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The object is wrong by itself. The write is refused.
    Fault,
    /// The object disagrees with what another declares. The write is refused, unless the namespace is lenient.
    Mismatch,
    /// A definition is not installed. The write is refused, unless the namespace is lenient.
    UnknownCapability,
    /// The application cannot run. The write is refused, unless the namespace is lenient.
    Unrunnable,
    /// The application runs or may yet run, although a rule forbids it. The write gets a warning, unless the namespace is strict.
    Tolerated,
    /// The write gets a warning, unless the namespace is strict. Helm sends a configuration before its components.
    MissingReference,
    /// The write is treated as for a missing reference, but the object can be rendered all the same.
    UndefinedKind,
    /// The field is unknown. The request's `fieldValidation` decides, unless the namespace is strict or lenient.
    Undeclared,
    /// The field is unknown and nearly spells a known one. Unlike `Undeclared`, `fieldValidation=Warn` refuses it.
    Misspelt,
    /// The write gets a warning.
    Warning,
}

impl Severity {
    /// Whether the problem is a field that nothing declares.
    pub fn is_undeclared(self) -> bool {
        matches!(self, Severity::Undeclared | Severity::Misspelt)
    }

    /// Whether a namespace of this strictness refuses the problem, or `None` if `fieldValidation` decides.
    fn refuses(self, strictness: Strictness) -> Option<bool> {
        Some(match self {
            Severity::Fault => true,
            Severity::Mismatch | Severity::UnknownCapability | Severity::Unrunnable => {
                strictness != Strictness::Lenient
            }
            Severity::Undeclared | Severity::Misspelt if strictness == Strictness::Usual => return None,
            Severity::Undeclared
            | Severity::Misspelt
            | Severity::MissingReference
            | Severity::UndefinedKind
            | Severity::Tolerated => strictness == Strictness::Strict,
            Severity::Warning => false,
        })
    }
}

/// How a namespace treats the problems between objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    /// Every problem between objects is only a warning.
    Lenient,
    /// What cannot run refuses a write, and the rest are warnings.
    #[default]
    Usual,
    /// Missing references and broken rules refuse a write too.
    Strict,
}

impl Strictness {
    /// The label by which a namespace chooses its strictness.
    pub const LABEL: &str = "oam.dev/references";

    /// Reads the value of [`Self::LABEL`], and warns of one that is unknown.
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
    /// Whether a later member of the object's set may mend the problem.
    pub is_mendable: bool,
}

impl Problem {
    pub fn new(severity: Severity, diagnostic: Diagnostic) -> Self {
        Problem { severity, diagnostic, is_mendable: false }
    }

    /// Returns a problem that never refuses the write.
    pub fn warning(place: &Place, message: impl fmt::Display) -> Self {
        Problem::new(Severity::Warning, Diagnostic::at(Reason::Warning, place, message))
    }

    /// Returns the problem as one that never refuses the write.
    pub fn excused(self) -> Self {
        Problem::new(Severity::Warning, Diagnostic { reason: Reason::Warning, ..self.diagnostic })
    }
}

/// The problems of one object, in the order in which they were found.
#[derive(Debug, Default)]
pub struct Problems {
    found: Vec<Problem>,
    counts: [usize; Severity::Warning as usize + 1],
    /// The status repeats these settings, which the controller does not act on.
    without_effect: Vec<Diagnostic>,
}

/// Keeps as many problems of each severity as one object may have.
impl Extend<Problem> for Problems {
    fn extend<I: IntoIterator<Item = Problem>>(&mut self, more: I) {
        for problem in more {
            if self.take_room(problem.severity) {
                self.found.push(problem);
            }
        }
    }
}

impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(all: I) -> Self {
        let mut problems = Problems::default();
        problems.extend(all);
        problems
    }
}

impl Problems {
    /// Adds a problem, unless there are too many of its severity already.
    pub(super) fn add(&mut self, mut severity: Severity, reason: Reason, place: &Place, message: impl fmt::Display) {
        // The writer of the other object chose to keep the unknown field, and this writer cannot remove it.
        if severity.is_undeclared() && place.is_in_another_object() {
            severity = Severity::Warning;
        }
        if severity == Severity::Fault && place.is_in_another_object() {
            severity = Severity::Mismatch;
        }
        if self.take_room(severity) {
            self.found.push(Problem::new(severity, Diagnostic::at(reason, place, message)));
        }
    }

    fn take_room(&mut self, severity: Severity) -> bool {
        let count = self.counts.get_mut(severity as usize).filter(|count| **count < MAX_PROBLEMS);
        count.map(|count| *count += 1).is_some()
    }

    /// Records a setting that the controller does not act on, and warns of it unless the field has a more severe
    /// problem already.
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

    /// Returns the settings that the controller does not act on.
    pub fn settings_without_effect(&self) -> &[Diagnostic] {
        &self.without_effect
    }

    /// Adds a problem that always refuses the write.
    pub(super) fn fault(&mut self, reason: Reason, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Fault, reason, place, message);
    }

    /// Adds a disagreement with another object.
    pub(super) fn mismatch(&mut self, reason: Reason, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Mismatch, reason, place, message);
    }

    /// Returns the number of problems of one severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.counts.get(severity as usize).copied().unwrap_or_default()
    }

    /// Returns the number of problems so far.
    pub(super) fn len(&self) -> usize {
        self.found.len()
    }

    /// Marks as mendable those problems after the first `earlier` for which `is_mendable` holds.
    pub(super) fn mark_mendable(&mut self, earlier: usize, is_mendable: impl Fn(&Problem) -> bool) {
        for problem in self.found.iter_mut().skip(earlier) {
            problem.is_mendable |= is_mendable(problem);
        }
    }

    /// Tolerates the problems that a later member of the object's set may mend. Only a server does this, because a check
    /// of files sees all members at once.
    pub fn tolerate_mendable(&mut self, object: &Value) {
        let is_tolerable = |problem: &&mut Problem| {
            problem.is_mendable && !matches!(problem.severity, Severity::Fault | Severity::Warning)
        };
        for problem in self.found.iter_mut().filter(is_tolerable) {
            let Some(noun) = Sets::of(object).noun() else { return };
            problem.severity = Severity::Tolerated;
            problem.diagnostic.message += &format!(" (a later object of the same {noun} may mend this)");
        }
    }

    /// Adds a problem that never refuses the write.
    pub(super) fn warn(&mut self, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Warning, Reason::Warning, place, message);
    }

    /// Warns that the cluster does not serve a kind.
    pub(super) fn warn_of_missing_kind(&mut self, place: &Place, message: impl fmt::Display) {
        self.add(Severity::Warning, Reason::NotFound, place, message);
    }

    /// Whether a warning says that something was not found, which a CRD that has just been installed may change.
    pub fn may_lack_kind(&self) -> bool {
        self.iter()
            .any(|problem| (problem.severity, problem.diagnostic.reason) == (Severity::Warning, Reason::NotFound))
    }

    /// Returns the field of each problem for editing.
    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut FieldPath> {
        self.found.iter_mut().map(|problem| &mut problem.diagnostic.place.field)
    }

    /// Returns the problems in the order in which they were found.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.found.iter()
    }

    /// Whether there is no problem, not even a warning.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Returns the problems that keep something from being rendered.
    pub fn blocking(&self) -> impl Iterator<Item = &Problem> {
        self.iter().filter(|problem| BLOCKING.contains(&problem.severity))
    }

    /// Whether some blocking problems may have been left out.
    pub fn are_truncated(&self) -> bool {
        BLOCKING.iter().any(|severity| self.counts.get(*severity as usize) == Some(&MAX_PROBLEMS))
    }

    /// Whether the namespace's strictness decides if any of the problems refuses the write.
    pub fn depend_on_strictness(&self) -> bool {
        self.iter().any(|problem| !matches!(problem.severity, Severity::Fault | Severity::Warning))
    }

    /// Whether a namespace of this strictness may refuse the write. `refuses_undeclared` says whether the request asks
    /// for strict field validation.
    pub fn may_refuse_in(&self, strictness: Strictness, refuses_undeclared: bool) -> bool {
        self.iter().any(|Problem { severity, .. }| {
            severity.refuses(strictness).unwrap_or(refuses_undeclared || *severity == Severity::Misspelt)
        })
    }

    /// Returns the first problem, other than a warning, that `earlier` does not have. Messages are not compared,
    /// because their hints change with what is installed.
    pub(super) fn first_new_since(&self, earlier: &Problems) -> Option<Diagnostic> {
        fn comparison_key(problem: &Problem) -> (Severity, Reason, &FieldPath) {
            (problem.severity, problem.diagnostic.reason, problem.diagnostic.field())
        }
        let known: HashSet<_> = earlier.iter().map(comparison_key).collect();
        let is_new =
            |problem: &&Problem| problem.severity != Severity::Warning && !known.contains(&comparison_key(problem));
        self.iter().find(is_new).map(|problem| problem.diagnostic.clone())
    }

    /// Adds each problem to `faults`, as a fault or as a warning, as a namespace of this strictness treats it.
    pub fn into_faults(self, strictness: Strictness, faults: &mut Faults) {
        for Problem { severity, diagnostic, .. } in self.found {
            match severity.refuses(strictness) {
                Some(true) => faults.push(diagnostic),
                Some(false) => faults.push_warning(diagnostic),
                None if severity == Severity::Misspelt => faults.push_misspelt(diagnostic),
                None => faults.push_undeclared(diagnostic),
            }
        }
    }
}
