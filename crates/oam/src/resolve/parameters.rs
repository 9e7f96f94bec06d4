//! Checks of an instance's `parameterValues` against what its component declares.

use std::collections::BTreeMap;

use machinery::budget::Exhausted;
use machinery::field::{Node, Reason, quote, shorten};
use machinery::hint::{hint, nearest};
use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::Value;

use super::Resolver;
use super::library::SCHEMATIC;
use super::problems::Severity;
use super::traced_value::{TracedValue, field};
use super::values::Parameters;
use crate::v1alpha1::parameter;

impl Resolver<'_> {
    /// Checks the given values against a component's parameters, and adds the defaults.
    pub(super) fn parameters(&mut self, component: &Value, given: &TracedValue) -> Result<Parameters, Exhausted> {
        let component_name = metadata::text(component, "name");
        let list = items(component, "/spec/parameters");
        let declared: BTreeMap<&str, &Value> =
            list.iter().filter_map(|parameter| Some((parameter.get("name")?.as_str()?, parameter))).collect();
        let values = given.value.as_object().into_iter().flatten();
        self.budget.spend(4 * list.len() as u64)?;
        self.charge_for_tracing(given, values.clone().count())?;

        let mut parameters = Parameters::default();
        for (name, value) in values {
            let at = [field(name)];
            let Some(declaration) = declared.get(name.as_str()) else {
                let (severity, hint) = self.judge_undeclared(name, &declared);
                let message = format_args!("component {component_name:?} has no parameter {:?}{hint}", shorten(name));
                self.problems.add(severity, Reason::Forbidden, &given.place_of_name(&at), message);
                continue;
            };
            let declared_type =
                parameter::declared_type(Node::root(declaration)).filter(|_| kind_of(component) == SCHEMATIC);
            let typed = match declared_type {
                _ if given.is_pending(name) => None,
                None => Some(value.clone()),
                Some(declared_type) => {
                    let typed = parameter::typed(value, declared_type);
                    if typed.is_none() {
                        let advice = if declared_type == "string" { "; put it in quotes" } else { "" };
                        let message = format_args!(
                            "parameter {name:?} must be of type {declared_type}, not {}{advice}",
                            quote(value)
                        );
                        self.problems.mismatch(Reason::TypeInvalid, &given.place_of(&at), message);
                    }
                    typed
                }
            };
            if let Some(typed) = typed {
                parameters.known.insert(name.clone(), typed);
            } else {
                parameters.pending.insert(name.clone());
            }
        }

        for (name, declaration) in declared.into_iter().filter(|(name, _)| given.value.get(name).is_none()) {
            // A default may be a string that is far longer than the value that it parses to.
            let spelling = declaration.get("default").or(declaration.get("value")).and_then(Value::as_str);
            self.charge_for_text(spelling.unwrap_or_default())?;
            if let Some(default) = parameter::default_of(declaration) {
                self.charge_for(&default)?;
                parameters.known.insert(name.to_owned(), default);
            } else if declaration.get("required") == Some(&Value::Bool(true)) {
                let message = format_args!("component {component_name:?} requires a value for the parameter {name:?}");
                self.problems.mismatch(Reason::Required, &given.place_of(&[]), message);
                parameters.pending.insert(name.to_owned());
            }
        }
        Ok(parameters)
    }

    /// Returns the severity of a value for a parameter that is not declared, and the end of its message.
    fn judge_undeclared(&mut self, name: &str, declared: &BTreeMap<&str, &Value>) -> (Severity, String) {
        if declared.is_empty() {
            return (Severity::Undeclared, "; it declares none".to_owned());
        }
        let mut severity = Severity::Undeclared;
        let names = |_: &Self| declared.keys().map(|name| (*name).to_owned()).collect();
        let advice = self.search_names(name, names, |known| {
            if nearest(name, known).is_some() {
                severity = Severity::Misspelt;
            }
            Some(hint(name, known).to_string())
        });
        (severity, advice.unwrap_or_default())
    }
}
