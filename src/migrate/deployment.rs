//! Stopping and starting the server.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Cluster, JSON, collection_path, escaped};
use super::{Error, Result, Unmet, require, text};

#[derive(Clone, Serialize, Deserialize)]
pub struct Deployment {
    namespace: String,
    name: String,
    replicas: u64,
}

impl Deployment {
    /// Finds the Deployment that has the same name as the APIService's Service.
    pub async fn behind(cluster: &Cluster, api_service: &Value) -> Result<Self> {
        let [namespace, name] = ["namespace", "name"].map(|field| text(api_service, &format!("/spec/service/{field}")));
        let mut deployment = Deployment { namespace: namespace.to_owned(), name: name.to_owned(), replicas: 1 };
        let missing = || Error::Unmet(Unmet::NoDeployment { namespace: namespace.to_owned(), name: name.to_owned() });
        let found = cluster.find(&deployment.path()).await?.ok_or_else(missing)?;
        deployment.replicas = found.pointer("/spec/replicas").and_then(Value::as_u64).unwrap_or_default().max(1);
        Ok(deployment)
    }

    fn path(&self) -> String {
        format!("{}/{}", collection_path("apps/v1", &self.namespace, "deployments"), self.name)
    }

    async fn scale(&self, cluster: &Cluster, replicas: u64) -> Result<()> {
        cluster.patch(&format!("{}/scale", self.path()), &json!({"spec": {"replicas": replicas}})).await.map(drop)
    }

    pub async fn start(&self, cluster: &Cluster) -> Result<()> {
        self.scale(cluster, self.replicas).await
    }

    pub async fn stop(&self, cluster: &Cluster) -> Result<()> {
        eprintln!("stopping the server");
        self.scale(cluster, 0).await?;
        cluster.until("the server has stopped", async || self.check_stopped(cluster).await).await
    }

    /// Fails if the server may be running. Pods show that, because a Pod exists from before its process starts until
    /// the process has ended.
    pub async fn check_stopped(&self, cluster: &Cluster) -> Result<()> {
        let deployment = cluster.get(&self.path()).await?;
        let labels = deployment.pointer("/spec/template/metadata/labels").and_then(Value::as_object);
        let label = |(key, value): (&String, &Value)| format!("{key}={}", value.as_str().unwrap_or_default());
        let selector = labels.into_iter().flatten().map(label).collect::<Vec<_>>().join(",");
        let pods = format!("{}?labelSelector={}", collection_path("v1", &self.namespace, "pods"), escaped(&selector));
        let may_run = |pod: &Value| !matches!(text(pod, "/status/phase"), "Succeeded" | "Failed");
        let running = cluster.list(&pods, JSON, may_run).await?;
        let names: Vec<_> = running.iter().map(|pod| text(pod, "/metadata/name").to_owned()).collect();
        require(names.is_empty(), || Unmet::PodsRemain(names))
    }
}
