//! What the policies `override`, `env-binding` and `replication` do to an Application's components.

use std::collections::{BTreeSet, HashMap, HashSet};

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Place, Reason, Step, shorten};
use machinery::json::items;
use machinery::regex::{Dialect, Pattern};
use serde_json::Value;

use super::components::{Component, Properties, TemplateUse};
use super::entries::{Entry, listed};
use crate::resolve::{ENTRY_STEPS, Resolver, Role, Severity};

const MAX_COMPILED_BYTES: usize = 256 << 10;

/// Reads a component, or a policy's patch that takes the place of one.
pub fn component_of(entry: &Entry<'_>) -> Component {
    let traits = listed(Role::Trait, entry.written, "traits", &entry.place);
    let traits = traits.iter().filter(|each| !is_disabled(each)).map(TemplateUse::of).collect();
    let name = entry.name().to_owned();
    Component { key: name.clone(), name, replica_key: String::new(), workload: TemplateUse::of(entry), traits }
}

fn is_disabled(attached: &Entry<'_>) -> bool {
    attached.written.get("disable") == Some(&Value::Bool(true))
}

impl Resolver<'_> {
    /// Applies the patches in the field `components` of `holder`, which is at `place`.
    pub(super) fn apply_overrides(
        &mut self,
        components: &mut Vec<Component>,
        holder: &Value,
        place: &Place,
    ) -> Result<(), Exhausted> {
        for patch in listed(Role::Workload, holder, "components", place) {
            self.budget.spend(ENTRY_STEPS)?;
            let mut has_matched = false;
            for component in components.iter_mut() {
                let has_other_type = !patch.type_name().is_empty() && patch.type_name() != component.workload.type_name;
                if !self.matches_name(patch.name(), &component.key)? || (patch.name().is_empty() && has_other_type) {
                    continue;
                }
                has_matched = true;
                self.charge_for(patch.written)?;
                self.charge_for_copy(component)?;
                if has_other_type {
                    *component = Component { key: std::mem::take(&mut component.key), ..component_of(&patch) };
                } else {
                    merge(component, &patch);
                }
            }
            if !has_matched {
                self.add_component(components, &patch)?;
            }
        }
        Ok(())
    }

    pub(super) fn charge_for_copy(&mut self, component: &Component) -> Result<(), Exhausted> {
        for text in [&component.name, &component.key, &component.replica_key] {
            self.charge_for_text(text)?;
        }
        for each in component.uses() {
            self.budget.spend(ENTRY_STEPS * (each.properties.places() + each.unknown.len()) as u64)?;
            self.charge_for_text(&each.type_name)?;
            for step in each.unknown.iter().flatten() {
                self.budget.spend(size_of::<Step>() as u64)?;
                self.charge_for_text(if let Step::Field(name) = step { name } else { "" })?;
            }
            each.properties.value.iter().try_for_each(|properties| self.charge_for(properties))?;
        }
        Ok(())
    }

    /// To KubeVela a patch's name is a regular expression that need not match all of a name, with `*` for any text.
    fn matches_name(&mut self, pattern: &str, name: &str) -> Result<bool, Exhausted> {
        if pattern.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            self.budget.spend(1 + (name.len() + pattern.len()) as u64 / 8)?;
            return Ok(name.contains(pattern));
        }
        let source = pattern.replace('*', ".*").into();
        let pattern = Pattern { source, dialect: Dialect::Go, max_compiled_bytes: MAX_COMPILED_BYTES };
        pattern.compile_once(self.budget)?.map_or(Ok(false), |regex| regex.is_match(name, self.budget))
    }

    /// Handles a patch that matches no component. KubeVela makes a new component of it if its name has a letter.
    fn add_component(&mut self, components: &mut Vec<Component>, patch: &Entry<'_>) -> Result<(), Exhausted> {
        let name = patch.name();
        if !name.contains(|letter: char| letter.is_ascii_lowercase()) {
            self.problems.warn(&patch.place, "has no effect: it matches no component");
        } else {
            self.charge_for(patch.written)?;
            components.push(component_of(patch));
        }
        Ok(())
    }

    /// Reports and removes the components that patches have added without a type, and that no selector has removed.
    pub(super) fn refuse_typeless(&mut self, components: &mut Vec<Component>, own_names: &HashMap<&str, usize>) {
        let is_typeless = |component: &mut Component| {
            component.workload.type_name.is_empty() && !own_names.contains_key(&*component.key)
        };
        for Component { name, workload, .. } in components.extract_if(.., is_typeless) {
            let hint = self.hint(&name, |_| {
                BTreeSet::from_iter(own_names.keys()).into_iter().map(|name| (*name).to_owned()).collect()
            });
            let why = format_args!("{:?} matches no component, and a new one would need a type{hint}", shorten(&name));
            self.problems.add(Severity::Unrunnable, Reason::NotFound, &workload.place.at("name"), why);
        }
    }

    /// Keeps only the components that the list `selector` names. It is at `place`, and anything but a list selects all.
    pub(super) fn select(
        &mut self,
        components: &mut Vec<Component>,
        selector: Option<&Value>,
        place: &Place,
    ) -> Result<(), Exhausted> {
        let Some(names) = selector.and_then(Value::as_array) else { return Ok(()) };
        selector.iter().try_for_each(|names| self.charge_for(names))?;
        components.iter().try_for_each(|component| self.budget.spend(8 + component.key.len() as u64 / 8))?;
        let known: HashSet<&str> = components.iter().map(|component| component.key.as_str()).collect();
        for (index, name) in names.iter().enumerate() {
            if let Some(name) = name.as_str().filter(|name| !known.contains(name)) {
                let hint = self.hint(name, |_| components.iter().map(|component| component.name.clone()).collect());
                let why = format_args!("has no effect: there is no component {:?} to select{hint}", shorten(name));
                self.problems.warn(&place.at(FieldPath::ROOT.index(index)), why);
            }
        }
        let selected: HashSet<&str> = names.iter().filter_map(Value::as_str).collect();
        components.retain(|component| selected.contains(component.key.as_str()));
        Ok(())
    }

    /// Replaces each component that a `replication` policy selects with one copy for each of its keys.
    pub(super) fn replicate(
        &mut self,
        components: &mut Vec<Component>,
        policies: &[&Entry<'_>],
    ) -> Result<(), Exhausted> {
        let mut replaced = HashSet::new();
        let mut copies = Vec::new();
        for policy in policies {
            self.charge_for(policy.written)?;
            self.budget.spend(components.len() as u64)?;
            let names: HashSet<&str> =
                items(policy.properties(), "/selector").iter().filter_map(Value::as_str).collect();
            let selected =
                Vec::from_iter(components.iter().filter(|component| names.contains(component.name.as_str())));
            if selected.is_empty() {
                let place = policy.place.at("properties.selector");
                self.problems.add(
                    Severity::Unrunnable,
                    Reason::Required,
                    &place,
                    "must name a component that the step deploys",
                );
            }
            for component in selected {
                replaced.insert(component.name.clone());
                for key in items(policy.properties(), "/keys").iter().filter_map(Value::as_str) {
                    self.charge_for_copy(component)?;
                    self.charge_for_text(key)?;
                    copies.push(Component { replica_key: key.to_owned(), ..component.clone() });
                }
            }
        }
        components.retain(|component| !replaced.contains(&component.name));
        components.extend(copies);
        Ok(())
    }
}

/// Merges a patch into a component. KubeVela holds the traits by their type here, so the last of a type replaces the
/// earlier ones.
fn merge(component: &mut Component, patch: &Entry<'_>) {
    component.workload.properties.merge(&Properties::of(patch));
    let mut order: Vec<String> = component.traits.iter().map(|each| each.type_name.clone()).collect();
    let mut by_type: HashMap<_, _> = component.traits.drain(..).map(|each| (each.type_name.clone(), each)).collect();
    for attached in listed(Role::Trait, patch.written, "traits", &patch.place) {
        let type_name = attached.type_name();
        if is_disabled(&attached) {
            by_type.remove(type_name);
        } else if let Some(existing) = by_type.get_mut(type_name) {
            existing.properties.merge(&Properties::of(&attached));
        } else {
            order.push(type_name.to_owned());
            by_type.insert(type_name.to_owned(), TemplateUse::of(&attached));
        }
    }
    component.traits = order.iter().filter_map(|type_name| by_type.get(type_name)).cloned().collect();
}
