//! One instance: its workload, edited by its traits in the order written, and then by its scopes.

use machinery::budget::Exhausted;
use machinery::json::items;
use machinery::json::kind_of;
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::flow::Flow;
use super::names::INSTANCE_LABEL;
use super::quota::Ledger;
use super::{Instance, Obstacle, Part, PartId, Renderer, Stop, network, or_failed, traits, workload};
use crate::resolve::{self, BuiltInTrait, InstanceNames, SCHEMATIC};

/// Where an instance stands in its configuration.
pub struct Site<'a> {
    pub index: usize,
    pub names: &'a InstanceNames,
    pub flow: &'a Flow,
    /// What the resolver has against it.
    pub obstacle: Option<Obstacle>,
}

impl Renderer<'_> {
    pub(super) fn instance(
        &mut self,
        resolved: resolve::Instance,
        site: Site<'_>,
        ledger: &mut Ledger,
    ) -> Result<Instance, Exhausted> {
        let written = items(self.configuration, "/spec/components").get(site.index).unwrap_or(&Value::Null);
        let position = |name: &Value| site.names.position(name.as_str()?);
        let mut instance = Instance {
            name: resolved.name.clone(),
            component_name: resolved.component_name.clone(),
            pin: written.get("revisionName").and_then(Value::as_str).map(str::to_owned),
            component: resolved.component.clone(),
            own_definitions: self.own_definitions(&resolved),
            dependencies: items(written, "/dependencies").iter().filter_map(position).collect(),
            ..Instance::default()
        };
        let workload = match &site.obstacle {
            Some(obstacle) => Ok(Part { obstacle: Some(obstacle.clone()), ..Part::default() }),
            None => self.parts(&resolved, written, &site, ledger, &mut instance),
        };
        instance.workload = or_failed(&resolved.name, workload)?;
        if instance.workload.objects.is_empty() {
            (instance.traits, instance.joins) = (Vec::new(), Vec::new());
        }
        Ok(instance)
    }

    /// Returns the workload, and adds the rest to `instance`.
    fn parts(
        &mut self,
        resolved: &resolve::Instance,
        written: &Value,
        site: &Site<'_>,
        ledger: &mut Ledger,
        instance: &mut Instance,
    ) -> Result<Part, Stop> {
        let entries = items(written, "/traits");
        let Some(workload) = resolved.workload.as_ref().filter(|_| resolved.traits.len() == entries.len()) else {
            let what =
                if written.get("revisionName").is_some() { "the revision that it pins is not kept, or " } else { "" };
            return Err(format!("{what}its component or one of its traits does not resolve").into());
        };
        if written.get("refName").is_some() {
            return Err("nothing here implements refName: only objects that the configuration makes are used"
                .to_owned()
                .into());
        }
        let id = PartId { instance: site.index, attached: None };
        let is_schematic = resolved.component.as_deref().is_some_and(|component| kind_of(component) == SCHEMATIC);
        if is_schematic && workload::is_core(workload) && !items(written, "/dataInputs").is_empty() {
            return Err("a core workload type has no fields for dataInputs; use parameterValues[].from"
                .to_owned()
                .into());
        }
        let mut content = if is_schematic { json!({"spec": workload.content}) } else { workload.content.clone() };
        site.flow.feed(id, &mut content)?;
        let mut draft = self.draft(resolved, workload, content)?;
        draft.is_isolated = resolved.memberships.iter().any(network::is_network);
        site.flow.annotate(id, &mut draft.part);

        for (index, (attached, entry)) in resolved.traits.iter().zip(entries).enumerate() {
            let id = PartId { attached: Some(index), ..id };
            let (name, object_name) = traits::names_of(attached, &resolved.name, &instance.traits);
            self.budget.spend(index as u64)?;
            let rendered = (|| {
                let mut content =
                    if attached.is_object { attached.content.clone() } else { json!({"spec": attached.content}) };
                if !attached.is_object {
                    set_field(&mut content, "metadata", entry.pointer("/trait/metadata").cloned());
                }
                site.flow.feed(id, &mut content)?;
                let mut part = self.attach(attached, content, &object_name, &mut draft)?;
                // Of all traits' objects, only the claim for a volume comes from the component too.
                let is_volume = BuiltInTrait::of(&attached.target) == Some(BuiltInTrait::VolumeMounter);
                self.label_retention(&mut part, resolved.retention.filter(|_| is_volume), &attached.target);
                self.label_as_owned(&mut part, INSTANCE_LABEL, &resolved.name)?;
                Ok(part)
            })();
            let mut part = or_failed(&name, rendered)?;
            site.flow.annotate(id, &mut part);
            // Without what it was to set, the workload would lose its replicas or its storage.
            if traits::edits_workload(&attached.target) {
                site.flow.annotate(id, &mut draft.part);
                if matches!(part.obstacle, Some(Obstacle::Failed(_))) && draft.pods.is_some() {
                    draft
                        .part
                        .obstacle
                        .get_or_insert_with(|| Obstacle::Waiting(format!("its trait {name} has failed")));
                }
            }
            instance.traits.push(part);
        }

        let most_replicas = draft.most_replicas;
        let mut part = draft.finish();
        instance.joins = self.join_all(&resolved.memberships, &mut part, most_replicas, ledger)?;
        self.label_retention(&mut part, resolved.retention, &workload.target);
        self.label_as_owned(&mut part, INSTANCE_LABEL, &resolved.name)?;
        Ok(part)
    }
}
