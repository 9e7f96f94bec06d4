//! The fields of an embedded object that parameters and data inputs set.

use std::rc::Rc;

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, Step, Within, quote};
use serde_json::Value;

use super::Resolver;
use super::assembly::{Assembly, field};
use super::container::Container;
use crate::field_path;

#[derive(Clone)]
pub enum Filling<'a> {
    /// The value is known, and was written at this place.
    Now(&'a Value, Rc<Place>),
    Later,
    /// If it is not filled, what is written there runs.
    Perhaps,
}

pub struct Slot<'a> {
    at: Vec<Step>,
    /// Where its path was written, and that path.
    place: Place,
    quoted: String,
    filling: Filling<'a>,
}

impl Resolver<'_> {
    pub(super) fn add_slots<'v>(
        &mut self,
        slots: &mut Vec<Slot<'v>>,
        paths: Node<'_>,
        owner: &Place,
        filling: &Filling<'v>,
    ) -> Result<(), Exhausted> {
        for path in paths.items() {
            let Some(at) = self.steps(path)? else { continue };
            slots.push(Slot { at, place: owner.at(path.path), quoted: quote(path.value), filling: filling.clone() });
        }
        Ok(())
    }

    pub(super) fn fill(
        &mut self,
        object: &mut Assembly,
        mut slots: Vec<Slot<'_>>,
        container: Container<'_>,
    ) -> Result<(), Exhausted> {
        // A list grows only at its end, in whatever order its entries were declared.
        slots.sort_by(|a, b| a.at.cmp(&b.at));
        let context = || Within::from(container).phrase;
        for Slot { at, place, quoted, filling } in slots {
            if at.starts_with(&[field("apiVersion")]) || at.starts_with(&[field("kind")]) {
                let message = format_args!("{quoted} cannot be set {}: it decides which definition applies", context());
                self.problems.fault(Reason::Forbidden, &place, message);
                continue;
            }
            let outcome = match filling {
                Filling::Now(value, origin) => {
                    self.charge_for_tracing(object, 1)?;
                    object.set(at, self.copy(value)?, &origin, container)
                }
                Filling::Perhaps if object.holds(&at) => {
                    object.supply(at);
                    Ok(())
                }
                Filling::Perhaps | Filling::Later => object.reserve(at, &place, container),
            };
            if let Err(why) = outcome {
                self.problems.fault(
                    Reason::Invalid,
                    &place,
                    format_args!("{quoted} cannot be set {}: {why}", context()),
                );
            }
        }
        Ok(())
    }

    /// Makes room for what the `dataInputs` of an instance or a trait bring.
    pub(super) fn reserve_inputs(
        &mut self,
        object: &mut Assembly,
        owner: Node<'_>,
        container: Container<'_>,
    ) -> Result<(), Exhausted> {
        let mut slots = Vec::new();
        for input in owner.field("dataInputs").items() {
            self.add_slots(&mut slots, input.field("toFieldPaths"), &Place::default(), &Filling::Later)?;
            for edit in input.field("inputStore").field("operations").items() {
                self.steps(edit.field("toFieldPath"))?.into_iter().for_each(|at| object.supply(at));
            }
        }
        self.fill(object, slots, container)
    }

    fn steps(&mut self, path: Node<'_>) -> Result<Option<Vec<Step>>, Exhausted> {
        let text = path.as_str().unwrap_or_default();
        // Each step may become a map, and is kept in several lists of paths.
        self.budget.spend(128 + 2 * text.len() as u64 + 128 * text.matches(['.', '[']).count() as u64)?;
        Ok(field_path::parse(text).ok())
    }
}
