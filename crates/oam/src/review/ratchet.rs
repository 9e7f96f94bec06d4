//! An update is refused only for the faults that it introduces. Otherwise a stricter release, or a change to another
//! object, would keep everyone from changing a stored object.

use std::collections::HashMap;

use machinery::field::{Reason, Step};
use serde_json::Value;

use crate::field_path;
use crate::resolve::{Problem, Problems, Severity};

/// The first of these fields that an item has names it.
const NAMING_FIELDS: [&str; 7] =
    ["/name", "/type", "/instanceName", "/componentName", "/revisionName", "/trait/name", "/trait/kind"];

/// A step of a problem's path. An item counts by its name or type, since others may have been inserted before it.
#[derive(PartialEq, Eq, Hash)]
enum StableStep<'a> {
    Item(&'a str),
    Other(&'a Step),
}

/// What makes two problems the same. Messages are not compared, because they name positions and objects that other
/// changes move and rename.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    field: Vec<StableStep<'a>>,
    value: Option<&'a Value>,
    /// The keys that lead on inside what the field stands for, such as a rendered object.
    inner_keys: Vec<&'a Step>,
    reason: Reason,
    severity: Severity,
}

/// Whether one of an object's problems would be excused if the old object had it too.
pub fn may_excuse(problems: &Problems) -> bool {
    problems.iter().any(|problem| problem.severity != Severity::Warning)
}

/// Turns each problem of the new object into a warning if the old object has it too.
pub fn excuse_earlier((problems, new): (Problems, &Value), (earlier, old): (&Problems, &Value)) -> Problems {
    // Several problems may lie at one field, such as two missing parameters. One more of them is a new one.
    let mut known = HashMap::<_, usize>::new();
    for problem in earlier.iter().filter(|problem| problem.severity != Severity::Warning) {
        *known.entry(identity(problem, old)).or_default() += 1;
    }
    let mut excused = Vec::new();
    for problem in problems.iter() {
        let left = known.get_mut(&identity(problem, new)).filter(|left| **left > 0);
        excused.push(match left {
            Some(left) => {
                *left -= 1;
                problem.clone().excused()
            }
            None => problem.clone(),
        });
    }
    excused.into_iter().collect()
}

fn identity<'a>(problem: &'a Problem, object: &'a Value) -> Identity<'a> {
    let diagnostic = &problem.diagnostic;
    let mut current = Some(object);
    let mut path = Vec::new();
    for step in diagnostic.field().steps() {
        current = current.and_then(|value| field_path::get(value, std::slice::from_ref(step)));
        let name = current.and_then(|item| NAMING_FIELDS.into_iter().find_map(|field| item.pointer(field)?.as_str()));
        path.push(name.filter(|_| matches!(step, Step::Index(_))).map_or(StableStep::Other(step), StableStep::Item));
    }
    let inner_steps = diagnostic.place.within.iter().flat_map(|within| within.path.steps());
    Identity {
        field: path,
        value: current.filter(|value| !value.is_object() && !value.is_array()),
        inner_keys: inner_steps.filter(|step| !matches!(step, Step::Index(_))).collect(),
        reason: diagnostic.reason,
        severity: problem.severity,
    }
}

#[cfg(test)]
mod tests {
    use machinery::field::{Diagnostic, FieldPath, Place, Within};
    use serde_json::json;

    use super::*;

    fn at_rendered_field(severity: Severity, key: &'static str) -> Problems {
        let within = Within {
            container: "object",
            name: String::new(),
            path: FieldPath::from(key),
            phrase: String::new(),
            is_another_object: false,
        };
        let diagnostic = Diagnostic::at(Reason::Invalid, &Place::of("spec").within(within), "is wrong");
        Problems::from_iter([Problem::new(severity, diagnostic)])
    }

    #[test]
    fn another_problem_at_the_same_field_is_not_excused() {
        let object = json!({"kind": "Application", "spec": {}});
        let earlier = at_rendered_field(Severity::Tolerated, "replicas");
        let remains = |severity, key| {
            may_excuse(&excuse_earlier((at_rendered_field(severity, key), &object), (&earlier, &object)))
        };
        assert!(!remains(Severity::Tolerated, "replicas"));
        assert!(remains(Severity::Tolerated, "selector"));
        assert!(remains(Severity::Unrunnable, "replicas"));
    }
}
