//! One instance: its workload, edited by its traits in the order written, and then by its scopes.

use machinery::budget::Exhausted;
use machinery::json::{items, kind_of};
use machinery::metadata::{self, set_field};
use serde_json::{Value, json};

use super::flow::Flow;
use super::names::{self, CONFIGURATION_LABEL, INSTANCE_LABEL, TEMPLATE_ANNOTATION};
use super::quota::QuotaUsage;
use super::templates::{BuiltWorkload, InstanceTemplates, is_mountable};
use super::workload::WorkloadDraft;
use super::{
    Instance, Obstacle, Part, PartId, Reference, RenderError, Renderer, Wait, is_claim, is_exclusive_claim, mark,
    network, or_failed, rollout, schedule, traits, workload,
};
use crate::resolve::{self, BuiltInTrait};

/// What the renderer needs to know of an instance, beyond what it resolved to.
pub struct InstanceContext<'a> {
    pub index: usize,
    pub flow: &'a Flow,
    /// The first blocking problem that the resolver found in the instance.
    pub obstacle: Option<Obstacle>,
}

impl InstanceContext<'_> {
    fn id(&self, attached: Option<usize>) -> PartId {
        PartId { instance: self.index, attached }
    }

    /// Returns a part without objects that takes all the values which the instance's templates can see.
    fn inputs_of_templates(&self, resolved: &resolve::Instance) -> Part {
        let mut inputs = Part::default();
        if resolved.has_templates() {
            self.flow.annotate(self.id(None), &mut inputs);
        }
        for (position, _) in resolved.traits.iter().enumerate().filter(|(_, attached)| attached.template.is_some()) {
            self.flow.annotate(self.id(Some(position)), &mut inputs);
        }
        inputs
    }
}

/// Makes a part wait for the values that `inputs` takes.
fn share_inputs(inputs: &Part, part: &mut Part) {
    part.authors.extend(&inputs.authors);
    part.sources.extend(&inputs.sources);
    if part.obstacle.is_none() {
        part.obstacle.clone_from(&inputs.obstacle);
    }
}

/// Makes the claims and Secrets that templates have made into mounts of the workload. The controller applies those
/// first, and starts no pod of the instance unless they are its own.
fn gather_mounts(workload: &mut Part, traits: &mut [Part]) {
    for part in traits.iter_mut().filter(|part| !part.outputs.is_empty()) {
        for object in part.objects.extract_if(.., |object| is_mountable(object)) {
            workload.grants.extend(part.grants.remove_entry(&Reference::to(&object)));
            workload.objects.push(object);
        }
    }
    let others = workload.objects.iter().skip(1).filter(|object| is_mountable(object)).map(Reference::to);
    workload.mounts.extend(others.filter(|object| workload.grants.contains_key(object)));
}

/// Treats a claim that a trait has made for a core Deployment as one of the component's own.
fn avoid_surge_with_exclusive_claim(workload: &mut Part) {
    let Some((main, others)) = workload.objects.split_first_mut() else { return };
    let is_mounted = |claim: &Value| {
        let mut volumes = items(main, "/spec/template/spec/volumes").iter();
        volumes.any(|volume| volume.pointer("/persistentVolumeClaim/claimName") == metadata::get(claim, "name"))
    };
    let is_from_trait = |object: &&Value| is_claim(object) && workload.grants.contains_key(&Reference::to(object));
    let has_claim = others.iter().filter(is_from_trait).any(|claim| is_exclusive_claim(claim) && is_mounted(claim));
    let lacks_strategy = kind_of(main) == "Deployment" && main.pointer("/spec/strategy").is_none();
    if let Some(spec) = main.get_mut("spec").filter(|_| has_claim && lacks_strategy) {
        set_field(spec, "strategy", Some(workload::without_surge()));
    }
}

impl Renderer<'_> {
    /// Renders one instance. If its workload cannot be rendered, the result has no objects at all.
    pub(super) fn instance(
        &mut self,
        resolved: &resolve::Instance,
        context: InstanceContext<'_>,
        quota_usage: &mut QuotaUsage,
    ) -> Result<Instance, Exhausted> {
        let mut instance = Instance {
            name: resolved.name.clone(),
            component_name: resolved.component_name.clone(),
            pin: resolved.pin.clone(),
            component: resolved.component.clone(),
            own_definitions: self.own_definitions(resolved),
            dependencies: resolved.dependencies.clone(),
            ..Instance::default()
        };
        let workload = match &context.obstacle {
            Some(obstacle) => Ok(Part { obstacle: Some(obstacle.clone()), ..Part::default() }),
            None => self.parts_in_scopes(resolved, &context, quota_usage, &mut instance),
        };
        instance.workload = or_failed(&resolved.name, workload)?;
        if instance.workload.objects.is_empty() {
            instance.traits.clear();
            instance.joins.clear();
        }
        Ok(instance)
    }

    /// Returns the workload, and adds the rest to `instance`.
    fn parts_in_scopes(
        &mut self,
        resolved: &resolve::Instance,
        context: &InstanceContext<'_>,
        quota_usage: &mut QuotaUsage,
        instance: &mut Instance,
    ) -> Result<Part, RenderError> {
        let inputs = context.inputs_of_templates(resolved);
        if inputs.sources.iter().any(|source| source.instance == context.index) {
            return Err(RenderError::InputFromOwnTemplates);
        }
        let BuiltWorkload { mut part, max_replicas, .. } = match self.parts(resolved, context, &mut instance.traits) {
            Ok(workload) => workload,
            // The template may lack only the values that it waits for.
            Err(RenderError::Template(_)) if inputs.obstacle.is_some() => return Ok(inputs),
            Err(RenderError::Template(error)) if !inputs.sources.is_empty() => return Err(error.withheld()),
            Err(error) => return Err(error),
        };
        share_inputs(&inputs, &mut part);
        for (attached, _) in
            instance.traits.iter_mut().zip(&resolved.traits).filter(|(_, each)| each.template.is_some())
        {
            share_inputs(&inputs, attached);
        }
        instance.joins =
            self.join_all(&resolved.memberships, (&mut part, &mut instance.traits), max_replicas, quota_usage)?;
        Ok(part)
    }

    /// Returns the workload before it joins any scope, and adds its traits to `traits`.
    pub(super) fn parts(
        &mut self,
        resolved: &resolve::Instance,
        context: &InstanceContext<'_>,
        traits: &mut Vec<Part>,
    ) -> Result<BuiltWorkload, RenderError> {
        let Some(workload) = resolved.workload.as_ref().filter(|_| resolved.has_all_traits) else {
            return Err(if resolved.pin.is_some() { RenderError::UnresolvedPin } else { RenderError::Unresolved });
        };
        if resolved.has_ref_name {
            return Err(RenderError::RefName);
        }
        if workload.is_from_schematic() && workload::is_core(workload) && resolved.has_data_inputs {
            return Err(RenderError::DataInputsOnCoreType);
        }
        if resolved.component.as_deref().is_some_and(|component| component.pointer("/spec/helm").is_some()) {
            return Err(RenderError::HelmRelease);
        }
        let mut content = workload.content.to_object();
        context.flow.apply_data_inputs(context.id(None), &mut content)?;
        let name = names::safe(&resolved.name);
        let mut templates = InstanceTemplates {
            labels: json!({CONFIGURATION_LABEL: names::safe(self.name()), INSTANCE_LABEL: name}),
            workload_type: workload.target.capability.as_ref().map(|defined| defined.name.clone()).unwrap_or_default(),
            workload: None,
            traits: Vec::new(),
        };
        let mut draft = match &workload.template {
            Some(template) => {
                templates.workload = Some(self.template_use(template, None, content, &name)?);
                self.draft_from_template(&templates)?
            }
            None => self.draft(resolved, workload, content, templates.labels.clone())?,
        };
        draft.network_label = resolved.memberships.iter().find_map(network::label_of_membership);
        context.flow.annotate(context.id(None), &mut draft.part);

        for (position, attached) in resolved.traits.iter().enumerate() {
            let id = context.id(Some(position));
            let (name, object_name) = traits::names_of(attached, &resolved.name, traits);
            self.budget.spend(position as u64)?;
            let content = content_of(attached, id, context.flow);
            let Some(template) = &attached.template else {
                let rendered = content.and_then(|content| self.attach(attached, content, &object_name, &mut draft));
                let mut part = or_failed(&name, rendered)?;
                context.flow.annotate(id, &mut part);
                if traits::edits_workload(&attached.target) {
                    let is_rollout = BuiltInTrait::of(&attached.target) == Some(BuiltInTrait::Rollout);
                    wait_for_edit(&mut draft, &part, is_rollout, id, context.flow);
                }
                traits.push(part);
                continue;
            };
            templates.traits.push(self.template_use(template, Some(position), content?, &object_name)?);
            traits.push(Part { name, ..Part::default() });
        }

        let cron_job_spec = draft.schedule.take();
        let mut built = draft.finish();
        self.run_trait_templates(&templates, &mut built, traits)?;
        if let Some(spec) = cron_job_spec {
            schedule::wrap_job(&mut built.part, spec);
        }
        self.label_and_add_rules(resolved, workload, &templates, &mut built.part, traits)?;
        gather_mounts(&mut built.part, traits);
        if workload::is_core(workload) {
            avoid_surge_with_exclusive_claim(&mut built.part);
        }
        rollout::check_workload(&built.part)?;
        Ok(built)
    }

    /// Gives the objects of an instance the controller's labels, and each part the health rules of its definition.
    fn label_and_add_rules(
        &mut self,
        instance: &resolve::Instance,
        resolved: &resolve::Workload,
        templates: &InstanceTemplates<'_>,
        workload: &mut Part,
        traits: &mut [Part],
    ) -> Result<(), RenderError> {
        let Some(main) = workload.reference() else { return Ok(()) };
        let name = templates.workload.as_ref().map_or(&main.name, |used| &used.name);
        for (position, (part, attached)) in traits.iter_mut().zip(&instance.traits).enumerate() {
            let used = templates.traits.iter().find(|used| used.attached == Some(position));
            let seen_workload = attached.template.as_ref().map(|_| main.clone());
            self.add_health_rules(part, &attached.target, used, (name, seen_workload));
            // Of all traits' objects, only the claim for a volume comes from the component too.
            let is_volume = BuiltInTrait::of(&attached.target) == Some(BuiltInTrait::VolumeMounter);
            self.label_retention(part, instance.retention.filter(|_| is_volume), &attached.target);
            self.label_as_owned(part, INSTANCE_LABEL, &instance.name)?;
        }
        self.add_health_rules(workload, &resolved.target, templates.workload.as_ref(), (name, None));
        if let Some((used, main)) = templates.workload.as_ref().zip(workload.objects.first_mut()) {
            mark(main, "annotations", TEMPLATE_ANNOTATION, &used.template.definition.name);
        }
        self.mark_as_judged(workload);
        self.label_retention(workload, instance.retention, &resolved.target);
        self.label_as_owned(workload, INSTANCE_LABEL, &instance.name)
    }
}

/// Returns a trait as an object, with the values of its `dataInputs`.
fn content_of(attached: &resolve::Trait, id: PartId, flow: &Flow) -> Result<Value, RenderError> {
    let mut content = attached.content.to_object();
    if let Some(metadata) = &attached.metadata {
        set_field(&mut content, "metadata", Some(metadata.clone()));
    }
    flow.apply_data_inputs(id, &mut content)?;
    Ok(content)
}

/// Makes the workload wait for a trait that edits it. Without that edit it would lose its replicas or its storage, or
/// replace all its pods at once.
fn wait_for_edit(draft: &mut WorkloadDraft, attached: &Part, is_rollout: bool, id: PartId, flow: &Flow) {
    flow.annotate(id, &mut draft.part);
    if matches!(attached.obstacle, Some(Obstacle::Failed(_))) && (draft.pods.is_some() || is_rollout) {
        draft.part.obstacle.get_or_insert(Obstacle::Waiting(Wait::FailedTrait(attached.name.clone())));
    }
}
