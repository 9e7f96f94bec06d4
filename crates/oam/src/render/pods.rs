//! OAM's containers as a pod template, with the objects that it needs.
//!
//! Each field is copied by name. An embedded workload is never pruned, and anything else in it would
//! reach the pod under the platform's grant.

use std::collections::{BTreeMap, BTreeSet};

use machinery::budget::Budget;
use machinery::json::items;
use machinery::names::qualified_name;
use machinery::quantity::Quantity;
use machinery::schema::declare::AnyCase;
use serde_json::{Map, Value, json};

use super::object::{compact, object};
use super::{RenderError, names};
use crate::amount::Notation;
use crate::common::container::{ACCESS_MODE, ARCH, OS_TYPE, PROTOCOL, SHARING_POLICY};

const GPU: &str = "nvidia.com/gpu";
const FILES_ANNOTATION: &str = "runtime.oam.dev/files";
const DEFAULT_CLAIM_SIZE: &str = "1Gi";
const MAX_CONTAINER_PORT_NAME: usize = 15;
const PROBE_TIMINGS: [&str; 5] =
    ["initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"];

/// The pods of a core workload type, as they are built from its containers.
pub struct Pods {
    /// The workload's name, after which the other objects are named.
    name: String,
    memory: Notation,
    disk: Notation,
    containers: Vec<Value>,
    node_selector: Value,
    pull_secrets: BTreeSet<String>,
    files: Map<String, Value>,
    secret_volumes: BTreeMap<String, String>,
    /// The volumes, by the names that the component gives them.
    pub volumes: BTreeMap<String, Volume>,
    /// The ports, as a Service lists them.
    pub ports: Vec<Value>,
}

/// A volume that a container declares.
pub struct Volume {
    size: Option<String>,
    access_mode: &'static str,
    /// Whether the volume gets a PersistentVolumeClaim, as opposed to an `emptyDir`.
    pub is_persistent: bool,
    /// Whether the component says that the data may be lost. A volume without a disk says nothing.
    pub is_ephemeral: bool,
    pub storage_class: Option<String>,
}

/// Returns a string field, unless it is empty.
pub fn text<'a>(owner: &'a Value, field: &str) -> Option<&'a str> {
    owner.get(field)?.as_str().filter(|text| !text.is_empty())
}

fn choice(owner: &Value, field: &str, choices: &AnyCase) -> Option<&'static str> {
    choices.resolve(text(owner, field)?)
}

fn amount(owner: &Value, pointer: &'static str, notation: Notation) -> Result<Option<Quantity>, RenderError> {
    let read = |given| notation.read(given).ok_or(RenderError::NotAnAmount { pointer });
    owner.pointer(pointer).map(read).transpose()
}

fn probe(given: Option<&Value>) -> Option<Value> {
    let given = given?;
    let pick = |handler: &str, fields: &[&str]| {
        Some(compact(
            fields.iter().map(|field| (*field, given.pointer(&format!("/{handler}/{field}")).cloned())).collect(),
        ))
    };
    let handlers =
        [("exec", &["command"][..]), ("httpGet", &["path", "port", "httpHeaders"]), ("tcpSocket", &["port"])];
    let handlers = handlers.into_iter().map(|(handler, fields)| (handler, pick(handler, fields)));
    Some(compact(handlers.chain(PROBE_TIMINGS.map(|timing| (timing, given.get(timing).cloned()))).collect()))
}

fn image(container: &Value) -> Option<String> {
    let given = container.get("image")?;
    let name = given.as_str().or(text(given, "name"))?;
    Some(text(given, "digest").map_or_else(|| name.to_owned(), |digest| format!("{name}@{digest}")))
}

/// Returns the text of an environment variable or a file. A parameter that has a value wins over the written `value`.
fn literal(entry: &Value, parameters: &Map<String, Value>, budget: &mut Budget) -> Result<String, RenderError> {
    let given = text(entry, "fromParam").and_then(|name| parameters.get(name)).filter(|value| !value.is_null());
    let literal = match given.or(entry.get("value")) {
        Some(Value::String(text)) => text.clone(),
        None | Some(Value::Null) => String::new(),
        Some(other) => other.to_string(),
    };
    budget.spend(literal.len() as u64)?;
    Ok(literal)
}

fn secret_key(entry: &Value) -> Option<(&str, &str)> {
    text(entry.get("fromSecret")?, "name").zip(text(entry.get("fromSecret")?, "key"))
}

impl Pods {
    /// Reads the containers of `spec`. With `parameters` it is the spec of a ComponentSchematic, and without them that
    /// of a ContainerizedWorkload.
    pub fn of(
        name: &str,
        spec: &Value,
        parameters: Option<&Map<String, Value>>,
        budget: &mut Budget,
    ) -> Result<Self, RenderError> {
        let (memory, disk) = match parameters {
            Some(_) => (Notation::V1alpha1Memory, Notation::V1alpha1Disk),
            None => (Notation::Bytes, Notation::Bytes),
        };
        let arch = choice(spec, "arch", &ARCH).map(|arch| arch.trim_start_matches('i'));
        let mut pods = Pods {
            name: name.to_owned(),
            memory,
            disk,
            containers: Vec::new(),
            node_selector: compact(
                json!({"kubernetes.io/os": choice(spec, "osType", &OS_TYPE), "kubernetes.io/arch": arch}),
            ),
            pull_secrets: BTreeSet::new(),
            files: Map::new(),
            secret_volumes: BTreeMap::new(),
            volumes: BTreeMap::new(),
            ports: Vec::new(),
        };
        for container in items(spec, "/containers") {
            pods.add_container(container, parameters.unwrap_or(&Map::new()), budget)?;
        }
        Ok(pods)
    }

    fn add_container(
        &mut self,
        given: &Value,
        parameters: &Map<String, Value>,
        budget: &mut Budget,
    ) -> Result<(), RenderError> {
        let name = names::safe(text(given, "name").unwrap_or_default());
        let mut env = Vec::new();
        for entry in items(given, "/env") {
            env.push(match secret_key(entry) {
                Some((secret, key)) => {
                    json!({"name": entry.get("name"), "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
                }
                None => json!({"name": entry.get("name"), "value": literal(entry, parameters, budget)?}),
            });
        }
        let mut mounts = Vec::new();
        for file in items(given, "/config") {
            mounts.push(self.add_file(&name, file, literal(file, parameters, budget)?));
        }
        for volume in items(given, "/resources/volumes") {
            mounts.push(self.add_volume(volume)?);
        }
        budget.spend((items(given, "/ports").len() * (1 + self.ports.len() + items(given, "/ports").len())) as u64)?;
        let ports: Vec<Value> = items(given, "/ports").iter().map(|port| self.add_port(&name, port)).collect();
        self.pull_secrets.extend(text(given, "imagePullSecret").map(str::to_owned));
        self.containers.push(compact(json!({
            "name": name,
            "image": image(given),
            "command": given.get("cmd").or(given.get("command")),
            "args": given.get("args"),
            "env": env,
            "ports": ports,
            "resources": self.resources(given)?,
            "volumeMounts": mounts,
            "livenessProbe": probe(given.get("livenessProbe")),
            "readinessProbe": probe(given.get("readinessProbe")),
            "startupProbe": probe(given.get("startupProbe")),
        })));
        Ok(())
    }

    fn resources(&self, container: &Value) -> Result<Value, RenderError> {
        let cpu = amount(container, "/resources/cpu/required", Notation::Count)?;
        let memory = amount(container, "/resources/memory/required", self.memory)?.map(Quantity::rounded_up);
        let gpus = amount(container, "/resources/gpu/required", Notation::Count)?.filter(|gpus| gpus.millis > 0);
        // Kubernetes gives out devices whole, and by their limit.
        let mut limits = Map::from_iter(gpus.map(|gpus| (GPU.to_owned(), gpus.rounded_up().to_string().into())));
        for extended in items(container, "/resources/extended") {
            let name = text(extended, "name").unwrap_or_default();
            let count = amount(extended, "/required", Notation::Count).ok().flatten().filter(|count| count.millis >= 0);
            let Some(count) = count.filter(|_| name.contains('/') && qualified_name(name).is_none()) else {
                return Err(RenderError::InvalidExtendedResource(name.to_owned()));
            };
            limits.insert(name.to_owned(), count.rounded_up().to_string().into());
        }
        let [cpu, memory] = [cpu, memory].map(|amount| amount.map(|amount| amount.to_string()));
        Ok(compact(json!({"requests": compact(json!({"cpu": cpu, "memory": memory})), "limits": limits})))
    }

    fn add_file(&mut self, container: &str, file: &Value, content: String) -> Value {
        let path = text(file, "path").unwrap_or_default();
        let (volume, key) = match secret_key(file) {
            Some((secret, key)) => {
                let volume = names::safe(&format!("secret.{secret}"));
                self.secret_volumes.insert(volume.clone(), secret.to_owned());
                (volume, key.to_owned())
            }
            None => {
                let key = names::safe(&format!("{container}.{path}"));
                self.files.insert(key.clone(), content.into());
                (files_volume(), key)
            }
        };
        json!({"name": volume, "mountPath": path, "subPath": key, "readOnly": true})
    }

    fn add_volume(&mut self, given: &Value) -> Result<Value, RenderError> {
        let name = text(given, "name").unwrap_or_default();
        let is_read_only = choice(given, "accessMode", &ACCESS_MODE) == Some("RO");
        let access_mode = match choice(given, "sharingPolicy", &SHARING_POLICY) {
            Some("Shared") if is_read_only => "ReadOnlyMany",
            Some("Shared") => "ReadWriteMany",
            _ => "ReadWriteOnce",
        };
        let size = amount(given, "/disk/required", self.disk)?.filter(|size| size.millis > 0);
        let size = size.map(|size| size.rounded_up().to_string());
        let is_ephemeral = given.pointer("/disk/ephemeral") == Some(&Value::Bool(true));
        let is_persistent = given.get("disk").is_some() && !is_ephemeral;
        // Containers share a volume by giving it the same name. The first that gives a disk describes it.
        if self.volumes.get(name).is_none_or(|earlier| earlier.size.is_none()) {
            self.volumes.insert(
                name.to_owned(),
                Volume { size, access_mode, is_persistent, is_ephemeral, storage_class: None },
            );
        }
        Ok(compact(
            json!({"name": names::safe(name), "mountPath": given.get("mountPath"), "readOnly": is_read_only.then_some(true)}),
        ))
    }

    /// Adds a port under a name that is unique in the pod and its Service. OAM requires that only within one container.
    fn add_port(&mut self, container: &str, given: &Value) -> Value {
        let number = given.get("containerPort").or(given.get("value"));
        let protocol = choice(given, "protocol", &PROTOCOL).unwrap_or("TCP");
        let written = text(given, "name").unwrap_or_default();
        let is_taken = |name: &str| self.ports.iter().any(|port| port["name"] == name);
        let longer = [written.to_owned(), format!("{container}-{written}"), format!("{container}.{written}")];
        let name = longer.iter().map(|name| names::safe(name)).find(|name| !is_taken(name)).unwrap_or_default();
        let is_new = !self.ports.iter().any(|port| port.get("port") == number && port["protocol"] == protocol);
        if is_new {
            self.ports.push(json!({"name": name, "port": number, "targetPort": number, "protocol": protocol}));
        }
        let fits = is_new && name.len() <= MAX_CONTAINER_PORT_NAME && !name.contains("--");
        compact(json!({"name": fits.then_some(name), "containerPort": number, "protocol": protocol}))
    }

    /// Returns the name of the claim for a volume.
    pub fn claim_name(&self, volume: &str) -> String {
        names::safe(&format!("{}-{volume}", self.name))
    }

    fn files_name(&self) -> String {
        names::safe(&format!("{}-files", self.name))
    }

    /// Returns the PersistentVolumeClaim for the volume `name`, if the volume is persistent.
    pub fn claim(&self, name: &str) -> Option<Value> {
        let volume = self.volumes.get(name).filter(|volume| volume.is_persistent)?;
        let spec = json!({
            "accessModes": [volume.access_mode],
            "resources": {"requests": {"storage": volume.size.as_deref().unwrap_or(DEFAULT_CLAIM_SIZE)}},
            "storageClassName": volume.storage_class,
        });
        Some(object("v1", "PersistentVolumeClaim", &self.claim_name(name), compact(spec)))
    }

    /// Whether a new pod may be unable to start before an old one has gone.
    pub fn has_exclusive_claim(&self) -> bool {
        self.volumes.values().any(|volume| volume.is_persistent && volume.access_mode == "ReadWriteOnce")
    }

    /// Returns the ConfigMap that holds the containers' files, if they have any.
    pub fn config_map(&self) -> Option<Value> {
        let metadata = json!({"name": self.files_name()});
        (!self.files.is_empty())
            .then(|| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.files}))
    }

    /// Returns the pod template.
    pub fn template(&self, labels: &Value, restart_policy: Option<&str>) -> Value {
        let declared = self.volumes.iter().map(|(name, volume)| match volume.is_persistent {
            true => json!({"name": names::safe(name), "persistentVolumeClaim": {"claimName": self.claim_name(name)}}),
            false => json!({"name": names::safe(name), "emptyDir": compact(json!({"sizeLimit": volume.size}))}),
        });
        let secrets =
            self.secret_volumes.iter().map(|(name, secret)| json!({"name": name, "secret": {"secretName": secret}}));
        let has_files = !self.files.is_empty();
        let files = has_files.then(|| json!({"name": files_volume(), "configMap": {"name": self.files_name()}}));
        // A file that is mounted by `subPath` never changes in a running pod, so new content must cause new pods.
        let annotations = has_files.then(|| json!({FILES_ANNOTATION: names::hash(&json!(self.files).to_string())}));
        json!({
            "metadata": compact(json!({"labels": labels, "annotations": annotations})),
            "spec": compact(json!({
                "containers": self.containers,
                "volumes": declared.chain(secrets).chain(files).collect::<Value>(),
                "imagePullSecrets": self.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
                "nodeSelector": self.node_selector,
                "restartPolicy": restart_policy,
            })),
        })
    }
}

fn files_volume() -> String {
    names::safe("config/files")
}
