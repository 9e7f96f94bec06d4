//! Deploying components to the clusters and namespaces that policies choose.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::json::{at, items, text};
use oam::resolve::{Component, LOCAL_CLUSTER};
use oam::workflow::{Call, Operation, Reason, Step, evaluate_expression, set_input};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::components::{Hashed, Place};
use super::{Run, Stop};
use crate::kubevela::objects::{ObjectError, Source};

/// Sets a value in a component by a key such as `properties.image` or `traits[0].properties.port`.
fn set_in(component: &mut Component, key: &str, value: Value) -> Option<()> {
    let (used, key) = match key.strip_prefix("traits[").and_then(|rest| rest.split_once("].")) {
        Some((index, rest)) => (component.traits.get_mut(index.parse::<usize>().ok()?)?, rest),
        None => (&mut component.workload, key),
    };
    let mut holder = json!({"properties": used.properties.value.as_deref().unwrap_or(&json!({}))});
    set_input(&mut holder, key, value).ok()?;
    used.properties.value = holder.get_mut("properties").map(|properties| Arc::new(properties.take()));
    Some(())
}

impl Run<'_, '_> {
    /// Returns the policies that a call names, each with a name of its own.
    fn policies_of(&self, call: &Call) -> Result<Vec<Value>, Stop> {
        let snapshot = self.revision()?.snapshot;
        let find = |name: &str| {
            snapshot.policy(name).ok_or_else(|| Stop::Fail(Reason::Rendering, format!("there is no policy {name:?}")))
        };
        let named = items(&call.parameters, "/policies")
            .iter()
            .filter_map(Value::as_str)
            .map(find)
            .collect::<Result<Vec<_>, _>>()?;
        let all = named.into_iter().chain(items(&call.parameters, "/inlinePolicies")).enumerate();
        Ok(all.map(|(index, policy)| json!({"name": index.to_string(), "type": policy.get("type"), "properties": policy.get("properties")})).collect())
    }

    async fn clusters_with(&self, labels: &Value) -> Result<Vec<String>, Stop> {
        Ok(self.objects.rights.runtime.clusters.matching(labels).await.map_err(ObjectError::from)?)
    }

    async fn places_of(&self, policies: &[Value]) -> Result<Vec<Place>, Stop> {
        let topologies = Vec::from_iter(
            policies.iter().filter(|policy| policy["type"] == "topology").map(|policy| &policy["properties"]),
        );
        let mut places = Vec::new();
        for topology in if topologies.is_empty() { vec![&Value::Null] } else { topologies } {
            let selector = ["clusterLabelSelector", "clusterSelector"]
                .iter()
                .find_map(|field| topology.get(field).filter(|it| it.is_object()));
            let clusters = match (topology.get("clusters").and_then(Value::as_array), selector) {
                (Some(names), _) => names.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
                (None, Some(labels)) => self.clusters_with(labels).await?,
                (None, None) => vec![LOCAL_CLUSTER.to_owned()],
            };
            if clusters.is_empty() && selector.is_some() && topology["allowEmpty"] != true {
                return Err(Stop::Error("no cluster has the labels of the topology".to_owned()));
            }
            for cluster in clusters {
                let place = Place { cluster, namespace: text(topology, "/namespace").to_owned(), env: String::new() };
                places.extend((!places.contains(&place)).then_some(place));
            }
        }
        Ok(places)
    }

    pub(super) async fn placements_call(&mut self, call: &Call) -> Result<Value, Stop> {
        if call.operation == Operation::Placements {
            let places = self.places_of(&self.policies_of(call)?).await?;
            return Ok(
                json!({"placements": Vec::from_iter(places.iter().map(|it| json!({"cluster": it.cluster, "namespace": it.namespace})))}),
            );
        }
        let rights = &self.objects.rights;
        rights
            .require("list", &crate::client::Kind::SECRET, oam::resolve::VELA_NAMESPACE, "")
            .await
            .map_err(ObjectError::from)?;
        let mut clusters = self.clusters_with(&Value::Null).await?;
        clusters.retain(|name| name != LOCAL_CLUSTER);
        Ok(json!({"outputs": {"clusters": clusters}}))
    }

    pub(super) async fn deploy_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let mut policies = self.policies_of(call)?;
        let places = self.places_of(&policies).await?;
        policies.retain(|policy| ["override", "replication"].contains(&text(policy, "/type")));
        let step = json!({"type": "deploy", "properties": {"policies": Vec::from_iter(policies.iter().map(|policy| &policy["name"]))}});
        let mut components = self.revision()?.snapshot.components(self.written_components()?, &policies, step)?;
        if *at(&call.parameters, "/ignoreTerraformComponent") != false {
            components.retain(|it| {
                it.workload.definition.as_ref().is_none_or(|defined| defined.render_settings.terraform.is_none())
            });
        }
        self.deploy(&components, &places).await
    }

    pub(super) async fn environment_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let snapshot = self.revision()?.snapshot;
        let env = call.text("env");
        let is_named = |policy: &&Value| {
            policy["type"] == "env-binding" && ["", text(policy, "/name")].contains(&call.text("policy"))
        };
        let binding = items(&snapshot.application, "/spec/policies").iter().find(is_named);
        let environment =
            binding.and_then(|binding| items(binding, "/properties/envs").iter().find(|each| each["name"] == env));
        let missing = || Stop::Fail(Reason::Rendering, format!("no env-binding policy has the environment {env:?}"));
        let (binding, environment) = binding.zip(environment).ok_or_else(missing)?;
        let selector = at(environment, "/placement/clusterSelector");
        let clusters = match selector.get("labels") {
            Some(labels) => self.clusters_with(labels).await?,
            None => {
                vec![Some(text(selector, "/name")).filter(|name| !name.is_empty()).unwrap_or(LOCAL_CLUSTER).to_owned()]
            }
        };
        let namespace = text(environment, "/placement/namespaceSelector/name");
        let places = Vec::from_iter(clusters.into_iter().map(|cluster| Place {
            cluster,
            namespace: namespace.to_owned(),
            env: env.to_owned(),
        }));
        let step = json!({"type": "deploy2env", "properties": {"env": env}});
        let components = snapshot.components(self.written_components()?, std::slice::from_ref(binding), step)?;
        self.deploy(&components, &places).await
    }

    /// Deploys to every place, whatever becomes of the others. An error counts before a wait.
    async fn deploy(&mut self, components: &[Component], places: &[Place]) -> Result<Value, Stop> {
        let mut waits = Vec::new();
        let mut errors = Vec::new();
        for place in places {
            let at = |why: String| {
                format!(
                    "{}{}{}: {why}",
                    place.cluster,
                    if place.namespace.is_empty() { "" } else { "/" },
                    place.namespace
                )
            };
            for stop in self.deploy_to(components, place).await? {
                match stop {
                    Stop::Wait(why) => waits.push(at(why)),
                    Stop::Error(why) => errors.push(at(why)),
                    other => return Err(other),
                }
            }
        }
        waits.dedup();
        match (errors.is_empty(), waits.is_empty()) {
            (true, true) => Ok(Value::Null),
            (true, false) => Err(Stop::Wait(waits.join("; "))),
            (false, _) => Err(Stop::Error(errors.join("; "))),
        }
    }

    /// Applies each component once those that it depends on are healthy in this place. Returns what is left to do.
    async fn deploy_to(&mut self, components: &[Component], place: &Place) -> Result<Vec<Stop>, Stop> {
        let written = self.written_components()?;
        let entry_of = |component: &Component| {
            written.iter().find(|it| it["name"] == component.name.as_str()).unwrap_or(&Value::Null)
        };
        let mut pending = Vec::from_iter(components.iter().map(|component| (component, Step::of(entry_of(component)))));
        let mut unready: Vec<&str> = components.iter().map(|component| component.name.as_str()).collect();
        let mut values: HashMap<String, Value> = HashMap::new();
        let mut stops = Vec::new();
        loop {
            let value_of = |from: &str| values.get(from).or_else(|| self.memory.variable(from)).cloned();
            let is_ready = |(_, own): &(&Component, Step)| {
                own.depends_on.iter().all(|name| !unready.contains(&name.as_str()))
                    && own.inputs.iter().all(|input| value_of(&input.from).is_some())
            };
            let Some((original, own)) = pending.iter().position(is_ready).map(|index| pending.remove(index)) else {
                break;
            };
            let mut component = original.clone();
            for input in own.inputs.iter().filter(|input| !input.parameter_key.is_empty()) {
                let invalid = || Stop::Fail(Reason::Input, format!("the input {} cannot be set", input.from));
                set_in(&mut component, &input.key_in_component(), value_of(&input.from).unwrap_or_default())
                    .ok_or_else(invalid)?;
            }
            let source = if own.inputs.is_empty() { Source::Component } else { Source::Step };
            let hash = component.deployed_revision(entry_of(original));
            match self.apply_component(Hashed { component, hash }, place, source, None).await {
                Ok(applied) if applied.is_healthy => {
                    unready
                        .iter()
                        .position(|name| *name == original.name)
                        .into_iter()
                        .for_each(|index| drop(unready.drain(index..=index)));
                    let mut scope = json!({"context": self.context});
                    applied.put_into(&mut scope);
                    for output in &own.outputs {
                        match block_in_place(|| evaluate_expression(&output.value_from, &scope)) {
                            Ok(value) => drop(values.insert(output.name.clone(), value)),
                            Err(error) => {
                                stops.push(Stop::Wait(format!("the output {} has no value: {error}", output.name)))
                            }
                        }
                    }
                }
                Ok(_) => stops.push(Stop::Wait(format!("{} is not healthy", original.name))),
                Err(stop @ (Stop::Wait(_) | Stop::Error(_))) => stops.push(stop),
                Err(stop) => return Err(stop),
            }
        }
        if stops.is_empty() {
            stops.extend(
                pending.iter().map(|(component, _)| Stop::Wait(format!("{} waits for its inputs", component.name))),
            );
        }
        Ok(stops)
    }
}
