//! The fields of an embedded object that parameters and data inputs set.

use std::rc::Rc;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, Step, Within, quote};
use serde_json::Value;

use super::Resolver;
use super::container::Container;
use super::traced_value::{TracedValue, field};
use crate::field_path;

/// The value that a field is assigned.
#[derive(Clone)]
pub enum AssignedValue<'a> {
    /// The value is known, and was written at this place.
    Now(&'a Value, Rc<Place>),
    /// The value is known only later, and replaces what is written in the field.
    Later,
    /// A value may be given later. If none is, what is written in the field runs.
    Optional,
}

/// The assignment of a value to one field of an embedded object.
pub struct Assignment<'a> {
    at: Vec<Step>,
    /// Where the field's path was written.
    place: Place,
    /// The field's path as messages quote it.
    quoted: String,
    assigned: AssignedValue<'a>,
}

impl Resolver<'_> {
    /// Adds an assignment for each field path in the list `paths`.
    pub(super) fn add_assignments<'v>(
        &mut self,
        assignments: &mut Vec<Assignment<'v>>,
        paths: Node<'_>,
        owner: &Place,
        assigned: &AssignedValue<'v>,
    ) -> Result<(), Exhausted> {
        for path in paths.items() {
            let Some(at) = self.steps(path)? else { continue };
            assignments.push(Assignment {
                at,
                place: owner.at(path.path),
                quoted: quote(path.value),
                assigned: assigned.clone(),
            });
        }
        Ok(())
    }

    /// Makes the assignments in `object`, and reports each path that cannot be set.
    pub(super) fn apply_assignments(
        &mut self,
        object: &mut TracedValue,
        mut assignments: Vec<Assignment<'_>>,
        container: Container<'_>,
    ) -> Result<(), Exhausted> {
        // A list grows only at its end, in whatever order its entries were declared.
        assignments.sort_by(|a, b| a.at.cmp(&b.at));
        let context = || Within::from(container).phrase;
        for Assignment { at, place, quoted, assigned } in assignments {
            if at.starts_with(&[field("apiVersion")]) || at.starts_with(&[field("kind")]) {
                let message = format_args!("{quoted} cannot be set {}: it decides which definition applies", context());
                self.problems.fault(Reason::Forbidden, &place, message);
                continue;
            }
            let result = match assigned {
                AssignedValue::Now(value, origin) => {
                    self.charge_for_tracing(object, 1)?;
                    object.set(at, self.copy(value)?, &origin, container)
                }
                AssignedValue::Optional if object.has_value_at(&at) => {
                    object.supply(at);
                    Ok(())
                }
                AssignedValue::Optional | AssignedValue::Later => object.reserve(at, &place, container),
            };
            if let Err(why) = result {
                self.problems.mismatch(
                    Reason::Invalid,
                    &place,
                    format_args!("{quoted} cannot be set {}: {why}", context()),
                );
            }
        }
        Ok(())
    }

    /// Reserves the fields that the `dataInputs` of an instance or a trait will set.
    pub(super) fn reserve_inputs(
        &mut self,
        object: &mut TracedValue,
        owner: Node<'_>,
        container: Container<'_>,
    ) -> Result<(), Exhausted> {
        let mut assignments = Vec::new();
        for input in owner.field("dataInputs").items() {
            self.add_assignments(
                &mut assignments,
                input.field("toFieldPaths"),
                &Place::default(),
                &AssignedValue::Later,
            )?;
            for edit in input.field("inputStore").field("operations").items() {
                if let Some(at) = self.steps(edit.field("toFieldPath"))? {
                    object.supply(at);
                }
            }
        }
        self.apply_assignments(object, assignments, container)
    }

    fn steps(&mut self, path: Node<'_>) -> Result<Option<Vec<Step>>, Exhausted> {
        let text = path.as_str().unwrap_or_default();
        // Each step may become a map, and is kept in several lists of paths.
        self.budget.spend(128 + 2 * text.len() as u64 + 128 * text.matches(['.', '[']).count() as u64)?;
        Ok(field_path::parse(text).ok())
    }
}
