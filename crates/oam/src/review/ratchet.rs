//! An update is refused only for the faults that it introduces. Otherwise a stricter release, or a change to another
//! object, would keep everyone from changing a stored object.

use std::collections::HashSet;

use machinery::field::{Diagnostic, Reason, Step};
use serde_json::Value;

use crate::field_path;
use crate::resolve::{Problem, Problems, Severity};

/// A step of a problem's path. An item counts by its name or type, since others may have been inserted before it.
#[derive(PartialEq, Eq, Hash)]
enum StableStep<'a> {
    Item(&'a str),
    Other(&'a Step),
}

pub fn may_refuse(problems: &Problems) -> bool {
    problems.iter().any(|problem| problem.severity != Severity::Warning)
}

/// Turns each problem of the new object into a warning if the old object has it too.
pub fn excuse_earlier((problems, new): (Problems, &Value), (earlier, old): (&Problems, &Value)) -> Problems {
    let refusing = earlier.iter().filter(|problem| problem.severity != Severity::Warning);
    let known: HashSet<_> = refusing.map(|problem| identity(&problem.diagnostic, old)).collect();
    let excuse = |problem: &Problem| match known.contains(&identity(&problem.diagnostic, new)) {
        true => Problem {
            severity: Severity::Warning,
            diagnostic: Diagnostic { reason: Reason::Warning, ..problem.diagnostic.clone() },
        },
        false => problem.clone(),
    };
    problems.iter().map(excuse).collect()
}

/// Returns what makes two problems the same: the field, the value in it, and the reason. Messages are not compared,
/// because they name positions and objects that other changes move and rename.
fn identity<'a>(diagnostic: &'a Diagnostic, object: &'a Value) -> (Vec<StableStep<'a>>, Option<&'a Value>, Reason) {
    let mut current = Some(object);
    let mut path = Vec::new();
    for step in diagnostic.field().steps() {
        current = current.and_then(|value| field_path::get(value, std::slice::from_ref(step)));
        let name = current.and_then(|item| ["name", "type"].into_iter().find_map(|field| item.get(field)?.as_str()));
        path.push(name.filter(|_| matches!(step, Step::Index(_))).map_or(StableStep::Other(step), StableStep::Item));
    }
    (path, current.filter(|value| !value.is_object() && !value.is_array()), diagnostic.reason)
}
