//! Warns of the steps, policies and calls that our controller does not run. The server does not know which controller
//! runs Applications, so none of them refuses a write.

use std::collections::HashSet;
use std::fmt::Display;

use machinery::budget::Exhausted;
use machinery::field::{Place, shorten};
use serde_json::Value;

use super::built_ins::{OVERRIDE, is_built_in};
use super::entries::{Entry, entries, listed};
use super::lookup::Lookups;
use crate::resolve::{Resolver, Role, SLOW_WORK_STEPS, Template};
use crate::templates::GIVEN_FIELDS;
use crate::vela::REF_OBJECTS;
use crate::workflow::unsupported_calls;

const MAX_LISTED_CALLS: usize = 5;
const PROCESSING: &str = "processing";
/// The controller makes the objects of these component types itself.
const NATIVE_COMPONENTS: [&str; 2] = ["helmchart", REF_OBJECTS];

/// Returns an entry, and the components and traits that it adds if it is an `override` policy.
fn with_patches(entry: Entry<'_>) -> Vec<Entry<'_>> {
    let mut all = vec![entry.clone()];
    if (entry.role, entry.type_name()) == (Role::Policy, OVERRIDE) {
        for patch in listed(Role::Workload, entry.properties(), "components", &entry.place.at("properties")) {
            all.extend(listed(Role::Trait, patch.written, "traits", &patch.place));
            all.push(patch);
        }
    }
    all
}

fn describe_calls(calls: &[String]) -> Option<String> {
    let names = Vec::from_iter(calls.iter().take(MAX_LISTED_CALLS).map(|name| shorten(name).into_owned())).join(", ");
    let more = if calls.len() > MAX_LISTED_CALLS { " and more" } else { "" };
    calls.first().map(|_| format!("calls {names}{more}"))
}

/// Describes what the template of a component, a trait or a policy asks of the outside.
fn outside_work(template: &str) -> Option<String> {
    let parsed = cue::Template::parse(template).ok()?;
    let calls = describe_calls(parsed.compile_with_calls(&GIVEN_FIELDS).ok()?.calls());
    let of_calls = calls.map(|calls| format!("{calls} outside a workflow step"));
    of_calls.or_else(|| parsed.has_other_than_boolean(PROCESSING).then(|| format!("has `{PROCESSING}`")))
}

impl Resolver<'_> {
    /// Warns at the first use of each type that our controller does not run in full.
    pub(in crate::resolve) fn check_what_is_not_run(&mut self, object: &Value) -> Result<(), Exhausted> {
        let mut lookups = Lookups::of(object);
        let mut seen = HashSet::new();
        for entry in entries(object).into_iter().flat_map(with_patches) {
            if seen.insert((entry.role, entry.type_name()))
                && let Some(what) = self.part_not_run(&entry, &mut lookups)?
            {
                let subject = format_args!("{:?} {what}", shorten(entry.type_name()));
                self.warn_of_not_run(&entry.place.at("type"), subject);
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_not_run(&mut self, place: &Place, what: impl Display) {
        let scope = "ignore this if you run KubeVela's own controller";
        self.problems.warn(place, format_args!("{what}, which the controller of oam-apiserver does not run; {scope}"));
    }

    fn part_not_run(&mut self, entry: &Entry<'_>, lookups: &mut Lookups) -> Result<Option<String>, Exhausted> {
        let (role, written) = (entry.role, entry.type_name());
        if (role, written) == (Role::Policy, "debug") {
            return Ok(Some("is a policy that records the values of steps".to_owned()));
        } else if is_built_in(role, written)
            || (role == Role::Workload && NATIVE_COMPONENTS.contains(&entry.definition_name()))
        {
            return Ok(None);
        }
        let Some(definition) = self.vela_capability(role, written, lookups)? else { return Ok(None) };
        if role == Role::Policy && definition.has_scope {
            return Ok(Some("is a policy with a scope".to_owned()));
        }
        let may_call = |template: &&Template| ["\"vela/", PROCESSING].iter().any(|sign| template.text().contains(sign));
        let Some(template) = definition.template().filter(may_call) else { return Ok(None) };
        // The limit on the templates that one object may have translated also bounds those that are compiled here.
        if self.translated(template)?.is_none() {
            return Ok(None);
        }
        self.budget.demand(SLOW_WORK_STEPS)?;
        Ok(match role {
            Role::Step => describe_calls(&unsupported_calls(template.text())),
            _ => outside_work(template.text()),
        })
    }
}
