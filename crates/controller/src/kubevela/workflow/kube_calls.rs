//! The calls of the package `vela/kube`.

use machinery::json::{at, items, text};
use machinery::metadata;
use oam::render::{Reference, mark};
use oam::vela::CLUSTER_LABEL;
use oam::workflow::{Call, Operation, StepTemplate};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::{Run, Stop};
use crate::engine::KindError;
use crate::kubevela::objects::{Address, ObjectError, Source};

/// KubeVela takes an object without a namespace to be in `default`, wherever the Application is.
fn namespace_of(object: &Value) -> &str {
    Some(metadata::text(object, "namespace")).filter(|name| !name.is_empty()).unwrap_or("default")
}

impl Run<'_, '_> {
    async fn address_in(&self, call: &Call, object: &Value, namespace: &str) -> Result<Address, ObjectError> {
        self.objects.rights.require_cluster(call.text("cluster")).await?;
        self.objects.address(call.text("cluster"), &Reference::to(object), namespace).await
    }

    pub(super) async fn write_call(&mut self, template: &mut StepTemplate, call: &Call) -> Result<Value, Stop> {
        let mut value = call.get("value")?.clone();
        if call.operation == Operation::Patch {
            let address = self.address_in(call, &value, namespace_of(&value)).await?;
            let live =
                self.objects.read(&address).await?.ok_or_else(|| Stop::Error(format!("there is no {address}")))?;
            let patched = block_in_place(|| template.patched(call, &[], live.clone()))?;
            return Ok(json!({"result": self.objects.update_named(address, live, patched).await?}));
        }
        value = block_in_place(|| template.patched(call, &[], value))?;
        let is_list = call.operation == Operation::ApplyAll;
        let mut objects = if is_list { items(&value, "").to_vec() } else { vec![value] };
        for object in &mut objects {
            let namespace = namespace_of(object).into();
            metadata::set(object, "namespace", Some(namespace));
            if !call.text("cluster").is_empty() {
                mark(object, "labels", CLUSTER_LABEL, call.text("cluster"));
            }
        }
        let applied = self.objects.dispatch(call.text("cluster"), objects, Source::Step).await?;
        let mut applied = applied.into_iter().map(std::sync::Arc::unwrap_or_clone);
        Ok(json!({"value": if is_list { applied.collect() } else { applied.next().unwrap_or_default() }}))
    }

    /// Only an object that is not there gives `err`. A template takes that for absence, so other failures are the step's.
    pub(super) async fn read_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let value = call.get("value")?;
        let address = match self.address_in(call, value, namespace_of(value)).await {
            Err(error @ ObjectError::Kind(KindError::NotServed(_))) => return Ok(json!({"err": error.to_string()})),
            address => address?,
        };
        Ok(match self.objects.read(&address).await? {
            Some(live) => json!({"value": live}),
            None => {
                json!({"err": format!("{} {:?} not found", oam::resolve::resource_of(address.kind.plural(), address.kind.group()), address.name)})
            }
        })
    }

    pub(super) async fn list_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let namespace = text(&call.parameters, "/filter/namespace");
        let mut address = self.address_in(call, call.get("resource")?, namespace).await?;
        if namespace.is_empty() {
            address.namespace.clear();
        }
        let listed = self.objects.list(&address, at(&call.parameters, "/filter/matchingLabels")).await?;
        let list = json!({"apiVersion": address.kind.api_version(), "kind": format!("{}List", address.kind.name()), "items": listed});
        Ok(json!({if call.is_legacy() { "list" } else { "values" }: list}))
    }

    pub(super) async fn delete_call(&mut self, call: &Call) -> Result<(), Stop> {
        let value = call.get("value")?;
        let labels = at(&call.parameters, "/filter/matchingLabels");
        let namespaces = [text(&call.parameters, "/filter/namespace"), metadata::text(value, "namespace")];
        let address =
            self.address_in(call, value, namespaces.into_iter().find(|it| !it.is_empty()).unwrap_or_default()).await?;
        // An empty selector would match every object.
        let names = if labels.as_object().is_some_and(|labels| !labels.is_empty()) {
            let listed = self.objects.list(&Address { name: String::new(), ..address.clone() }, labels).await?;
            listed.iter().map(|object| metadata::text(object, "name").to_owned()).collect()
        } else if address.name.is_empty() {
            return Err(call.needs("a name or some labels").into());
        } else {
            vec![address.name.clone()]
        };
        for name in names {
            self.objects.delete_named(&Address { name, ..address.clone() }).await?;
        }
        Ok(())
    }
}
