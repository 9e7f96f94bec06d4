//! Checks an object that the templates of a configuration have made or patched: its kind, its grant and its schema.

use machinery::budget::Budget;
use machinery::field::{Reason, shorten};
use machinery::json::kind_of;
use machinery::json_schema::{Finding, FindingKind};
use machinery::kinds::{Kinds, split_api_version};
use serde_json::Value;

use super::MAX_LOCATED;
use super::objects::{is_about_status, safe_message};
use super::output::Output;
use crate::render::Reference;
use crate::resolve::{Problem, how_to_grant, resource_of, schema_steps};

/// Returns the problems of one object. `subject` is the configuration in its storage version.
pub fn check(output: &Output, is_granted: bool, subject: &Value, kinds: &dyn Kinds) -> Vec<Problem> {
    let Reference { api_version, kind, .. } = Reference::to(&output.value);
    let Ok(in_version) = kinds.kinds(&api_version) else { return Vec::new() };
    let Some(served) = in_version.iter().find(|served| served.kind == kind_of(&output.value)) else {
        let (group, version) = split_api_version(&api_version);
        let why = format_args!("the cluster serves no {} in {}", shorten(&kind), shorten(&api_version));
        let is_missing = kinds.why_incomplete(group, Some(version)).is_none();
        return Vec::from_iter(is_missing.then(|| Problem::warning(&output.maker(), why)));
    };
    let mut problems = Vec::new();
    if !is_granted {
        let object = Reference::to(&output.value);
        let advice = how_to_grant(&resource_of(&served.plural, served.group()));
        let why = format_args!("no platform namespace grants the kind of the {object}; {advice}");
        problems.push(Problem::warning(&output.maker(), why));
    }
    let findings = served.schema.check(&output.value, &[], &mut Budget::new(schema_steps(&output.value)));
    let findings = findings.unwrap_or_default().into_iter().filter(|finding| !is_about_status(finding));
    for Finding { at, flaw, message } in findings.take(MAX_LOCATED) {
        let reason = match flaw {
            FindingKind::Missing => Reason::Required,
            FindingKind::WrongType => Reason::TypeInvalid,
            FindingKind::Invalid => Reason::Invalid,
            // The controller uses server-side apply, which refuses a field that the kind lacks.
            FindingKind::Undeclared | FindingKind::Misspelt => Reason::Forbidden,
        };
        problems.push(output.fault(reason, &at, safe_message(&output.value, &at, &message), subject));
    }
    problems
}
