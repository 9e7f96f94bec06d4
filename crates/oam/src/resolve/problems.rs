//! What the resolver finds, and which of it refuses a write.

use std::collections::HashSet;
use std::fmt::{self, Write};

use machinery::field::{Fault, Faults, shorten};
use machinery::json_schema::Step;

/// Kept of each weight, so that a flood of warnings cannot hide a fault.
const MAX_PROBLEMS: usize = 200;
const BLOCKING: [Weight; 3] = [Weight::Fault, Weight::UnknownCapability, Weight::MissingReference];

pub const INVALID: &str = "FieldValueInvalid";
pub const REQUIRED: &str = "FieldValueRequired";
pub const NOT_FOUND: &str = "FieldValueNotFound";
pub const FORBIDDEN: &str = "FieldValueForbidden";
pub const DUPLICATE: &str = "FieldValueDuplicate";
pub const WRONG_TYPE: &str = "FieldValueTypeInvalid";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Weight {
    Fault,
    /// Refused, unless the namespace is lenient.
    UnknownCapability,
    /// A warning, unless the namespace is strict. Helm sends a configuration before its components.
    MissingReference,
    /// As a missing reference, but the object can be rendered all the same.
    UndefinedKind,
    /// Follows the request's `fieldValidation`.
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

/// A field of the object under review, and perhaps a position inside what that field stands for.
#[derive(Clone, Debug, Default)]
pub struct Place {
    field: String,
    within: Option<Within>,
}

#[derive(Clone, Debug)]
struct Within {
    context: String,
    path: String,
    is_another_object: bool,
}

impl fmt::Display for Within {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.context, if self.path.is_empty() { "" } else { " at " }, self.path)
    }
}

impl Place {
    pub fn of(path: impl fmt::Display) -> Self {
        Place { field: path.to_string(), within: None }
    }

    /// `context` is a phrase such as `in the workload`.
    pub fn within(&self, context: impl fmt::Display) -> Self {
        let within = match &self.within {
            None => Within { context: context.to_string(), path: String::new(), is_another_object: false },
            Some(outer) => Within { context: format!("{outer}, {context}"), path: String::new(), ..*outer },
        };
        Place { field: self.field.clone(), within: Some(within) }
    }

    pub fn in_component(&self, name: &str) -> Self {
        let within = Within { context: format!("in component {name:?}"), path: String::new(), is_another_object: true };
        Place { field: self.field.clone(), within: Some(within) }
    }

    /// `path` starts with a field's name.
    pub fn at(&self, path: impl fmt::Display) -> Self {
        let mut place = self.clone();
        place.push_field(path);
        place
    }

    pub fn down(&self, steps: &[Step]) -> Self {
        let mut place = self.clone();
        for step in steps {
            match step {
                Step::Field(name) => place.push_field(shorten(name)),
                Step::Index(index) => place.end().push_str(&format!("[{index}]")),
            }
        }
        place
    }

    fn fault(&self, reason: &'static str, message: impl fmt::Display) -> Fault {
        let message = match &self.within {
            None => message.to_string(),
            Some(within) => format!("{within}: {message}"),
        };
        Fault { reason, message, field: self.field.clone() }
    }

    fn push_field(&mut self, path: impl fmt::Display) {
        let end = self.end();
        let _ = write!(end, "{}{path}", if end.is_empty() { "" } else { "." });
    }

    fn end(&mut self) -> &mut String {
        self.within.as_mut().map_or(&mut self.field, |within| &mut within.path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub weight: Weight,
    pub fault: Fault,
}

#[derive(Debug, Default)]
pub struct Problems {
    found: Vec<Problem>,
    counts: [usize; 6],
    /// The settings that the controller does not act on, for the status.
    without_effect: Vec<Fault>,
}

impl Problems {
    pub(super) fn add(&mut self, mut weight: Weight, reason: &'static str, place: &Place, message: impl fmt::Display) {
        // The writer of that object chose to keep the field, and this writer cannot remove it.
        if weight == Weight::Undeclared && place.within.as_ref().is_some_and(|within| within.is_another_object) {
            weight = Weight::Warning;
        }
        let Some(count) = self.counts.get_mut(weight as usize).filter(|count| **count < MAX_PROBLEMS) else { return };
        *count += 1;
        self.found.push(Problem { weight, fault: place.fault(reason, message) });
    }

    /// Records a setting that the controller does not act on, and warns of it unless something worse has
    /// been said of the field.
    pub(super) fn no_effect(&mut self, place: &Place, why: impl fmt::Display) {
        if self.without_effect.len() == MAX_PROBLEMS {
            return;
        }
        let message = format_args!("has no effect: {why}");
        self.without_effect.push(place.fault("", message));
        if !self.iter().any(|problem| problem.weight != Weight::Warning && problem.fault.field == place.field) {
            self.warn(place, message);
        }
    }

    pub fn settings_without_effect(&self) -> &[Fault] {
        &self.without_effect
    }

    pub(super) fn fault(&mut self, reason: &'static str, place: &Place, message: impl fmt::Display) {
        self.add(Weight::Fault, reason, place, message);
    }

    pub(super) fn warn(&mut self, place: &Place, message: impl fmt::Display) {
        self.add(Weight::Warning, "", place, message);
    }

    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.found.iter_mut().map(|problem| &mut problem.fault.field)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.found.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Those that keep something from being rendered, each with whether it only waits for an object to appear.
    pub fn blocking(&self) -> Vec<(&Fault, bool)> {
        let blocks = |problem: &&Problem| BLOCKING.contains(&problem.weight);
        self.iter().filter(blocks).map(|problem| (&problem.fault, problem.weight == Weight::MissingReference)).collect()
    }

    /// Whether some of those may have been left out.
    pub fn are_cut_short(&self) -> bool {
        BLOCKING.iter().any(|weight| self.counts.get(*weight as usize) == Some(&MAX_PROBLEMS))
    }

    pub fn depend_on_strictness(&self) -> bool {
        self.iter().any(|problem| {
            matches!(problem.weight, Weight::UnknownCapability | Weight::MissingReference | Weight::UndefinedKind)
        })
    }

    /// The first one, other than a warning, that `earlier` does not have. Messages are not compared,
    /// because their hints change with what is installed.
    pub(super) fn first_beyond(self, earlier: &Problems) -> Option<Fault> {
        let identity = |problem: &Problem| (problem.weight, problem.fault.reason, problem.fault.field.clone());
        let known: HashSet<_> = earlier.iter().map(identity).collect();
        let is_new = |problem: &Problem| problem.weight != Weight::Warning && !known.contains(&identity(problem));
        self.found.into_iter().find(is_new).map(|problem| problem.fault)
    }

    pub fn settle(self, strictness: Strictness, faults: &mut Faults) {
        for Problem { weight, fault } in self.found {
            match (weight, strictness) {
                (Weight::Undeclared, _) => faults.undeclared(fault.field, fault.message),
                (Weight::Fault, _) | (Weight::UnknownCapability, Strictness::Usual | Strictness::Strict) => {
                    faults.push(fault);
                }
                (Weight::MissingReference | Weight::UndefinedKind, Strictness::Strict) => faults.push(fault),
                (Weight::Warning | Weight::UnknownCapability | Weight::MissingReference | Weight::UndefinedKind, _) => {
                    faults.warn(fault.field, fault.message);
                }
            }
        }
    }
}
