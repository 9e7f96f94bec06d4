//! Named values in a configuration, which are written as a map or as a list.

use machinery::budget::Exhausted;
use machinery::field::{Node, Place, Reason, shorten};
use machinery::metadata::set_field;
use serde_json::{Map, Value};

use super::Resolver;
use super::traced_value::{TracedValue, field};
use super::variables::Variables;

/// What a value may be taken from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub variables: &'a Variables<'a>,
    /// The parameters of the instance, which its traits may use.
    pub parameters: &'a Parameters,
}

/// An instance's parameters, after defaults.
#[derive(Debug, Default)]
pub struct Parameters {
    /// The parameters whose values are known.
    pub known: Map<String, Value>,
    /// The parameters that are read from another instance once it runs.
    pub pending: std::collections::BTreeSet<String>,
    /// Whether the component is unknown, so that it may have any other parameters.
    pub are_open: bool,
}

impl Resolver<'_> {
    /// Resolves the properties of a trait or a scope, under either spelling of the field.
    pub(super) fn properties(&mut self, owner: Node<'_>, sources: Sources<'_>) -> Result<TracedValue, Exhausted> {
        let spelling = if owner.field("parameterValues").is_set() { "parameterValues" } else { "properties" };
        self.named_values(owner.field(spelling), sources)
    }

    /// Resolves a map or a list of named values, and substitutes variables and parameters.
    pub(super) fn named_values(&mut self, written: Node<'_>, sources: Sources<'_>) -> Result<TracedValue, Exhausted> {
        let mut values = TracedValue::new(Map::new().into(), Place::of(written.path));
        if written.value.is_object() {
            values.value = self.expand(written, sources.variables, &mut Vec::new(), &mut values)?;
        } else if written.is_set() && !written.value.is_array() {
            values.mark_placeholder(Vec::new());
        }
        for entry in written.items() {
            let Some(name) = entry.value.get("name").and_then(Value::as_str) else { continue };
            let literal = entry.field("value");
            let source = entry.field("fromParam");
            let borrowed = source.as_str().and_then(|source| {
                sources.parameters.known.get(source).or_else(|| sources.variables.get(source).copied())
            });
            let place = Place::of(if borrowed.is_some() { source.path } else { literal.path });
            values.trace(vec![field(name)], place, Some(Place::of(entry.field("name").path)));
            let is_pending = entry.field("from").is_set()
                || source.as_str().is_some_and(|source| sources.parameters.pending.contains(source));
            let value = match borrowed {
                _ if is_pending => None,
                Some(borrowed) => Some(self.copy(borrowed)?),
                None if literal.is_set() => {
                    Some(self.expand(literal, sources.variables, &mut vec![field(name)], &mut values)?)
                }
                None => {
                    self.report_missing_source(source, sources);
                    None
                }
            };
            match value {
                Some(value) => set_field(&mut values.value, name, Some(value)),
                None => values.reserve_name(name),
            }
        }
        Ok(values)
    }

    fn report_missing_source(&mut self, source: Node<'_>, Sources { variables, parameters }: Sources<'_>) {
        if parameters.are_open {
            return;
        }
        let Some(name) = source.as_str() else { return };
        let known = parameters.known.keys().map(String::as_str).chain(variables.keys().copied());
        let hint = self.hint(name, |_| known.map(str::to_owned).collect());
        let message = format_args!("no parameter or variable {:?} has a value{hint}", shorten(name));
        self.mendable_if(self.is_component_in_set, |resolver| {
            resolver.problems.mismatch(Reason::NotFound, &Place::of(source.path), message);
        });
    }
}
