//! The calls of the package `vela/config`. A config is a Secret that holds the properties it was made from, and perhaps
//! further objects from a template.

mod template;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::decode::stored_json;
use machinery::json::{items, text};
use machinery::metadata::{self, annotation, set_field};
use oam::render::{Reference, label, mark};
use oam::resolve::VELA_NAMESPACE;
use oam::workflow::{Call, Operation, Reason};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use self::template::Made;
use super::step::Current;
use super::{Run, Stop};
use crate::client::Kind;
use crate::engine::KindError;
use crate::kubevela::objects::{Address, ObjectError, Source};

const CATALOG_LABEL: &str = "config.oam.dev/catalog";
const CATALOG: &str = "velacore-config";
const TEMPLATE_LABEL: &str = "config.oam.dev/type";
const SENSITIVE: &str = "config.oam.dev/sensitive";
const ALIAS: &str = "config.oam.dev/alias";
const DESCRIPTION: &str = "config.oam.dev/description";
/// The further objects of a config have its NAMESPACE/NAME in this annotation.
const PART_OF: &str = "oam.dev/config";
const PROPERTIES_KEY: &str = "input-properties";
const REFERENCES_KEY: &str = "objects-reference";

fn refused(why: String) -> Stop {
    Stop::Fail(Reason::Action, why)
}

fn is_config(secret: &Value) -> bool {
    label(secret, CATALOG_LABEL) == Some(CATALOG)
}

fn is_sensitive(secret: &Value) -> bool {
    annotation(secret, SENSITIVE) == Some("true")
}

fn stored_in(secret: &Value, key: &str) -> Option<Value> {
    stored_json(&STANDARD.decode(secret.get("data")?.get(key)?.as_str()?).ok()?).ok()
}

fn store_in(secret: &mut Value, key: &str, value: &Value) {
    let mut data = secret.get("data").filter(|data| data.is_object()).cloned().unwrap_or_else(|| json!({}));
    set_field(&mut data, key, Some(STANDARD.encode(value.to_string()).into()));
    set_field(secret, "data", Some(data));
}

/// Returns the namespace and the name of the template that a call names.
fn template_of(call: &Call) -> (&str, &str) {
    call.text("template").split_once('/').unwrap_or((VELA_NAMESPACE, call.text("template")))
}

impl Run<'_, '_> {
    pub(super) async fn config_call(&mut self, current: &mut Current<'_>, call: &Call) -> Result<Value, Stop> {
        let name = if call.operation == Operation::ListConfigs { "" } else { call.text("name") };
        let address = self.objects.address("", &Kind::SECRET.reference(name), call.text("namespace")).await?;
        match call.operation {
            Operation::ListConfigs => self.list_configs(call, &address).await,
            _ if name.is_empty() => Err(call.needs("the parameter name").into()),
            Operation::CreateConfig => self.create_config(call, address).await.map(|()| Value::Null),
            Operation::ReadConfig => self.read_config(&address).await,
            _ => {
                if let Some(recorded) = self.begin_effect(current, call).await? {
                    return Ok(recorded);
                }
                // A deletion that was not recorded is made again, so an absent config is no failure.
                match self.objects.read(&address).await? {
                    Some(secret) => self.delete_config(&address, &secret).await?,
                    None => current.message = format!("there was no {address} to delete"),
                }
                self.end_effect(current, call, Value::Null).await
            }
        }
    }

    fn is_platform_namespace(&self, namespace: &str) -> bool {
        self.objects.rights.runtime.platform_namespaces.iter().any(|each| each == namespace)
    }

    async fn render_config(&self, call: &Call, config: &Address, properties: &Value) -> Result<Made, Stop> {
        let (namespace, name) = template_of(call);
        if name.is_empty() {
            return Ok(Made { secret: json!({}), others: Vec::new() });
        }
        // A ConfigMap has no recorded writer, and its author would decide what is written with the rights of others.
        if !self.is_platform_namespace(namespace) {
            return Err(refused(format!("the config template {namespace}/{name} is not in a platform namespace")));
        }
        let reference = Kind::CONFIG_MAP.reference(&format!("config-template-{name}"));
        let address = self.objects.address("", &reference, namespace).await?;
        let missing = || Stop::Error(format!("there is no config template {namespace}/{name}"));
        let stored = self.objects.read(&address).await?.ok_or_else(missing)?;
        let context = json!({"name": config.name, "namespace": config.namespace});
        block_in_place(|| template::render(&stored, name, properties, context))
            .map_err(|error| Stop::Fail(Reason::Rendering, format!("the config template {name}: {error}")))
    }

    async fn create_config(&mut self, call: &Call, mut address: Address) -> Result<(), Stop> {
        let empty = json!({});
        let properties = call.parameters.get("config").unwrap_or(&empty);
        if !properties.is_object() {
            return Err(call.needs("a struct in config").into());
        }
        let Made { mut secret, mut others } = self.render_config(call, &address, properties).await?;
        if !metadata::text(&secret, "name").is_empty() {
            address.name = metadata::text(&secret, "name").to_owned();
        }
        let (_, template) = template_of(call);
        match self.objects.read(&address).await? {
            Some(live) if !is_config(&live) => return Err(refused(format!("the {address} is not a config"))),
            Some(live) if label(&live, TEMPLATE_LABEL).unwrap_or_default() != template => {
                return Err(refused(format!("the {address} is a config of another template, which cannot change")));
            }
            _ => {}
        }
        set_field(&mut secret, "apiVersion", Some(Kind::SECRET.api_version().into()));
        set_field(&mut secret, "kind", Some(Kind::SECRET.name().into()));
        metadata::set(&mut secret, "name", Some(address.name.as_str().into()));
        metadata::set(&mut secret, "namespace", Some(address.namespace.as_str().into()));
        mark(&mut secret, "labels", CATALOG_LABEL, CATALOG);
        mark(&mut secret, "labels", TEMPLATE_LABEL, template);
        mark(&mut secret, "annotations", ALIAS, "");
        mark(&mut secret, "annotations", DESCRIPTION, "");
        store_in(&mut secret, PROPERTIES_KEY, properties);
        let mut references = Vec::new();
        for object in &mut others {
            let own = Some(metadata::text(object, "namespace")).filter(|it| !it.is_empty());
            let namespace = json!(own.unwrap_or(&address.namespace));
            let Reference { api_version, kind, name } = Reference::to(object);
            references.push(json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}));
            metadata::set(object, "namespace", Some(namespace));
            mark(object, "annotations", PART_OF, &format!("{}/{}", address.namespace, address.name));
        }
        if !references.is_empty() {
            store_in(&mut secret, REFERENCES_KEY, &references.into());
        }
        others.insert(0, secret);
        self.objects.dispatch("", others, Source::Step).await?;
        Ok(())
    }

    async fn read_config(&self, address: &Address) -> Result<Value, Stop> {
        let secret = self.objects.read(address).await?.ok_or_else(|| Stop::Error(format!("there is no {address}")))?;
        if is_sensitive(&secret) {
            return Err(refused(format!("the {address} is a sensitive config, which no step may read")));
        }
        let properties = stored_in(&secret, PROPERTIES_KEY).filter(Value::is_object);
        Ok(json!({"config": properties.ok_or_else(|| refused(format!("the {address} is not a config")))?}))
    }

    async fn list_configs(&self, call: &Call, address: &Address) -> Result<Value, Stop> {
        let (_, template) = template_of(call);
        if template.is_empty() {
            return Err(call.needs("the parameter template").into());
        }
        let secrets = self.objects.list(address, &json!({CATALOG_LABEL: CATALOG, TEMPLATE_LABEL: template})).await?;
        let entry = |secret: &Value| {
            let [alias, description] = [ALIAS, DESCRIPTION].map(|key| annotation(secret, key).unwrap_or_default());
            let config = stored_in(secret, PROPERTIES_KEY).filter(|_| !is_sensitive(secret));
            json!({"name": metadata::text(secret, "name"), "alias": alias, "description": description, "config": config})
        };
        Ok(json!({"configs": Vec::from_iter(secrets.iter().map(entry))}))
    }

    async fn delete_config(&mut self, address: &Address, secret: &Value) -> Result<(), Stop> {
        if !is_config(secret) {
            return Err(refused(format!("the {address} is not a config")));
        }
        let key = format!("{}/{}", address.namespace, address.name);
        let references = stored_in(secret, REFERENCES_KEY).unwrap_or_default();
        let mut parts = Vec::new();
        for each in items(&references, "") {
            let [api_version, kind, name] = ["/apiVersion", "/kind", "/name"].map(|field| text(each, field).to_owned());
            let reference = Reference { api_version, kind, name };
            let part = match self.objects.address("", &reference, text(each, "/namespace")).await {
                Err(ObjectError::Kind(KindError::NotServed(_))) => continue,
                part => part?,
            };
            let Some(live) = self.objects.read(&part).await? else { continue };
            // Whoever can write the Secret can list any object in it, and need not be one of the writers.
            if annotation(&live, PART_OF) != Some(&key) && !self.is_platform_namespace(&address.namespace) {
                return Err(refused(format!(
                    "the config lists the {part}, which lacks the annotation {PART_OF}={key}"
                )));
            }
            parts.push(part);
        }
        for each in parts.iter().chain([address]) {
            self.objects.delete_named(each).await?;
        }
        Ok(())
    }
}
