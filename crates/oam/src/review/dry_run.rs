//! Turns the cluster's answers to dry-run creates of rendered objects into problems of what the user wrote.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use machinery::field::{Place, Reason, Step, shorten};
use serde_json::Value;

use super::MAX_LOCATED;
use super::output::Output;
use crate::configuration::in_storage_version;
use crate::field_path;
use crate::render::Reference;
use crate::resolve::Problem;

const MAX_CAUSES: usize = 10;
const MAX_MESSAGE_CHARS: usize = 600;

/// A rendered object that the cluster could judge.
pub struct DryRun {
    pub plural: String,
    /// Whether the object is new or differs from its earlier form. Only then is it worth a request.
    pub is_changed: bool,
    pub(super) earlier: Option<Arc<Output>>,
    pub(super) output: Output,
}

/// What the cluster says of a dry-run create.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// The cluster was not asked, because the object has not changed or its kind is not one that it is asked about.
    #[default]
    NotAsked,
    /// The object is valid. Pod Security admission may have warned of its pods.
    Accepted { pod_security: Option<String> },
    /// Validation refuses the object.
    Invalid(Vec<Cause>),
    /// A value of the object does not decode. The message names no field.
    Undecodable(String),
    /// An admission policy or plugin denies the object.
    Denied(String),
    /// A webhook denies the object. Its message may tell of other objects.
    DeniedByWebhook { name: String, message: String },
    /// The object exceeds a ResourceQuota.
    OverQuota(String),
    /// The cluster could not be asked, for this reason.
    Unanswered(String),
}

/// One field that Kubernetes' validation refuses, in its own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub field: String,
    pub message: String,
}

/// The verdicts for one [`DryRun`].
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub verdict: Verdict,
    /// The verdict on the earlier form, which is needed only if the new one is refused.
    pub earlier: Verdict,
    /// The fields that are accepted, but are probably mistakes.
    pub warnings: Vec<Cause>,
}

impl Answer {
    /// Whether the answer names fields, which are then traced to where they were written.
    pub fn names_fields(&self) -> bool {
        self.verdict.is_refusal() || !self.warnings.is_empty()
    }
}

impl Verdict {
    /// Returns the message if it may tell of live objects, as a quota's usage does.
    pub fn revealing_message(&mut self) -> Option<&mut String> {
        match self {
            Verdict::DeniedByWebhook { message, .. } | Verdict::OverQuota(message) => Some(message),
            _ => None,
        }
    }

    /// Whether the object can never be created as it is.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Verdict::Invalid(_) | Verdict::Undecodable(_))
    }
}

/// Returns the problems of `written`, which is the Application or configuration that renders to the objects.
pub fn problems(dry_runs: &[DryRun], answers: &[Answer], written: &Value) -> Vec<Problem> {
    let subject =
        &if answers.iter().any(Answer::names_fields) { in_storage_version(written) } else { Cow::Borrowed(written) };
    let mut problems = Vec::new();
    let mut refusals = 0;
    let mut unanswered = None;
    for (dry_run, answer) in dry_runs.iter().zip(answers) {
        let object = Reference::to(dry_run.object());
        refusals += usize::from(answer.verdict.is_refusal() && dry_run.is_changed);
        let is_past_limit = problems.len() >= MAX_LOCATED && (refusals > MAX_LOCATED || !dry_run.is_changed);
        let mut warn = |message: String| problems.push(Problem::warning(&dry_run.output.maker(), message));
        match &answer.verdict {
            Verdict::NotAsked => {}
            Verdict::Invalid(_) | Verdict::Undecodable(_) if is_past_limit => {}
            Verdict::Accepted { pod_security } => {
                pod_security.iter().for_each(|warning| warn(format!("the pods of the {object} {}", cut(warning))));
            }
            // The quota counts the existing object already.
            Verdict::OverQuota(_) if dry_run.earlier.is_some() || !dry_run.is_changed => {}
            Verdict::Denied(why) | Verdict::OverQuota(why) => {
                warn(format!("the cluster would deny the {object}: {}", cut(why)));
            }
            Verdict::DeniedByWebhook { name, message } => {
                warn(format!("the webhook {} would deny the {object}: {}", shorten(name), cut(message)));
            }
            Verdict::Unanswered(why) => unanswered = unanswered.or(Some(why)),
            Verdict::Invalid(causes) => {
                let each = causes.iter().take(MAX_CAUSES);
                problems.extend(each.filter_map(|cause| dry_run.problem_of(cause, &answer.earlier, subject)));
            }
            Verdict::Undecodable(why) if dry_run.output.unknown().is_empty() => {
                let at = dry_run.undecodable_field(why).unwrap_or_default();
                let problem = dry_run.output.fault(Reason::Invalid, &at, cut(why), subject);
                let is_new = dry_run.is_changed && answer.earlier != answer.verdict;
                problems.push(if is_new { problem } else { problem.excused() });
            }
            Verdict::Undecodable(_) => {}
        }
    }
    let warnings =
        dry_runs.iter().zip(answers).flat_map(|(it, answer)| answer.warnings.iter().map(move |each| (it, each)));
    for (dry_run, warning) in warnings.take(MAX_LOCATED) {
        let at = dry_run.locate(warning);
        problems.push(dry_run.output.fault(Reason::Warning, &at, cut(&warning.message), subject).excused());
    }
    if let Some(why) = unanswered {
        let message = format_args!("the cluster has not checked all of the objects that this renders to: {}", cut(why));
        problems.push(Problem::warning(&Place::of("spec"), message));
    }
    // One value, such as a name, often reaches many fields. The first of them says enough.
    let mut reported = HashSet::new();
    problems.retain(|Problem { severity, diagnostic, .. }| {
        let value = field_path::get(written, diagnostic.field().steps());
        let is_value = diagnostic.place.within.is_empty() && value.is_some_and(|it| !it.is_object() && !it.is_array());
        let key = if is_value { diagnostic.field_text() } else { diagnostic.to_string() };
        reported.insert((*severity, key))
    });
    problems
}

impl DryRun {
    pub fn object(&self) -> &Value {
        &self.output.value
    }

    /// Returns the form that a changed object had before the write.
    pub fn earlier_object(&self) -> Option<&Value> {
        self.earlier.as_ref().map(|earlier| &earlier.value)
    }

    fn problem_of(&self, cause: &Cause, earlier: &Verdict, subject: &Value) -> Option<Problem> {
        let at = self.locate(cause);
        if !self.output.unknown().is_empty() && !self.is_about_written_value(cause, &at, subject) {
            return None;
        }
        let reason = if cause.message.starts_with("Required value") { Reason::Required } else { Reason::Invalid };
        let problem = self.output.fault(reason, &at, cut(&cause.message), subject);
        let is_known = match (earlier, self.earlier_object()) {
            (_, None) => !self.is_changed,
            (Verdict::Invalid(causes), _) => causes.iter().any(|earlier| is_same_fault(earlier, cause)),
            (
                Verdict::Accepted { .. } | Verdict::Denied(_) | Verdict::DeniedByWebhook { .. } | Verdict::OverQuota(_),
                _,
            ) => false,
            (_, Some(earlier)) => field_path::get(earlier, &at) == field_path::get(self.object(), &at),
        };
        Some(if is_known { problem.excused() } else { problem })
    }

    /// Whether a cause holds whatever the values that arrive at run time turn out to be.
    fn is_about_written_value(&self, cause: &Cause, at: &[Step], subject: &Value) -> bool {
        let is_related = |unknown: &Vec<Step>| at.starts_with(unknown) || unknown.starts_with(at);
        let is_quoted = field_path::get(self.object(), at).is_some_and(|value| quotes(&cause.message, value));
        is_quoted && !self.output.unknown().iter().any(is_related) && self.output.place_of(at, subject).is_some()
    }

    /// Returns the path of the value that a cause is about. For a label, Kubernetes names only the map. Some paths are
    /// those of its internal types, such as `spec.template.labels`.
    fn locate(&self, cause: &Cause) -> Vec<Step> {
        let named = field_path::parse(&cause.field).ok().filter(|_| cause.field != "<nil>").unwrap_or_default();
        let mut prefixes = (0..=named.len()).rev().filter_map(|length| named.get(..length));
        let existing = prefixes.find_map(|prefix| Some((prefix, field_path::get(self.object(), prefix)?)));
        let quoted = existing.and_then(|(prefix, value)| {
            let inner = field_path::find_scalars(value, &|scalar| quotes(&cause.message, scalar)).into_iter().next()?;
            Some([prefix, &inner].concat())
        });
        quoted.unwrap_or(named)
    }

    /// Finds the value that a message of Go's decoder repeats.
    fn undecodable_field(&self, message: &str) -> Option<Vec<Step>> {
        let is_repeated = |value: &Value| match value {
            Value::Number(number) => message.contains(&format!("number {number} ")),
            other => message.contains(&format!("parsing time {other} ")),
        };
        field_path::find_scalars(self.object(), &is_repeated).into_iter().next()
    }
}

/// Whether a message of Kubernetes' validation is about this value.
fn quotes(message: &str, value: &Value) -> bool {
    let rest = ["Invalid value: ", "Unsupported value: "].into_iter().find_map(|start| message.strip_prefix(start));
    rest.and_then(|rest| rest.strip_prefix(&value.to_string())).is_some_and(|rest| rest.starts_with(':'))
}

/// Compares two causes without their indexes, since items may have been inserted before the faulty one.
fn is_same_fault(one: &Cause, other: &Cause) -> bool {
    let names = |cause: &Cause| cause.field.replace(|letter: char| letter.is_ascii_digit(), "");
    one.message == other.message && names(one) == names(other)
}

/// A message may quote a whole object, or be a webhook's own text.
fn cut(message: &str) -> String {
    if message.chars().count() <= MAX_MESSAGE_CHARS {
        return message.to_owned();
    }
    let rule = message.rsplit(": ").next().unwrap_or_default();
    format!("{}: {}", shorten(message), shorten(rule))
}
