//! `rollback`, `suspend` and `resume` for a subject of any kind, each with the words that say what it has done.

use cluster::json_client::RequestError;
use controller::rollback;

use super::suspension::Resumed;
use super::{Kind, Subject, kubevela};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Rollback(#[from] rollback::Error),
    #[error(transparent)]
    KubeVela(#[from] kubevela::Error),
    #[error("{0} is not suspended, and has no batch that waits; `status {0}` shows what it is doing")]
    NothingWaits(String),
    #[error("{0} has no release that was rolled back")]
    NothingToRetry(String),
    #[error("the instance {0} has no batch that waits")]
    InstanceDoesNotWait(String),
    #[error("--instance and --retry are only for an ApplicationConfiguration")]
    OnlyForConfigurations,
}

impl Error {
    /// Returns the request that has failed, if that is the cause.
    pub fn request_error(&self) -> Option<&RequestError> {
        match self {
            Error::Request(cause)
            | Error::Rollback(rollback::Error::Cluster(cause))
            | Error::KubeVela(kubevela::Error::Request(cause)) => Some(cause),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Outcome {
    /// Each of these follows the subject's name, such as `rolled back to release 2`.
    pub done: Vec<String>,
    /// What else the user should know, in whole sentences.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Outcome {
    fn of(done: impl Into<String>) -> Self {
        Outcome { done: vec![done.into()], ..Outcome::default() }
    }
}

impl Subject {
    pub async fn roll_back(&self, kind: Kind, to: Option<i64>) -> Result<Outcome, Error> {
        let client = &self.client.kube_client();
        let rollback::Outcome { release, pinned, warnings } = match kind {
            Kind::Configuration => rollback::roll_back(client, &self.namespace, &self.name, to).await?,
            Kind::Instance => rollback::roll_back_instance(client, &self.namespace, &self.name, to).await?,
            Kind::Application | Kind::WorkflowRun => {
                let outcome = self.roll_back_application(to).await?;
                let version = outcome.publish_version.map(|it| format!(", published as {it}")).unwrap_or_default();
                let done = format!("rolled back to revision {}{version}", outcome.revision);
                return Ok(Outcome { warnings: outcome.warnings, ..Outcome::of(done) });
            }
        };
        let note =
            |revision| format!("{revision} is pinned by revisionName, so changes to its component do not reach it");
        let notes = pinned.into_iter().map(note).collect();
        Ok(Outcome { notes, warnings, ..Outcome::of(format!("rolled back to release {release}")) })
    }

    pub async fn suspend_as(&self, kind: Kind) -> Result<Outcome, Error> {
        if kind == Kind::Configuration {
            self.suspend().await?;
        } else {
            self.suspend_workflow(kind).await?;
        }
        Ok(Outcome::of("suspended"))
    }

    /// `instance` approves only the batch of that instance, and `retry` tries a failed release again.
    pub async fn resume_as(&self, kind: Kind, instance: Option<&str>, retry: bool) -> Result<Outcome, Error> {
        if kind == Kind::Configuration {
            return self.resume_configuration(instance, retry).await;
        } else if instance.is_some() || retry {
            return Err(Error::OnlyForConfigurations);
        }
        self.resume_workflow(kind).await?;
        Ok(Outcome::of("resumed"))
    }

    async fn resume_configuration(&self, instance: Option<&str>, retry: bool) -> Result<Outcome, Error> {
        if retry {
            let failed = self.retry().await?.ok_or_else(|| Error::NothingToRetry(self.name.clone()))?;
            return Ok(Outcome::of(format!("will try release {failed} again")));
        }
        match (self.resume(instance).await?, instance) {
            (Resumed::Suspension, _) => Ok(Outcome::of("resumed")),
            (Resumed::Batches(rollouts), _) => {
                let approved = rollouts
                    .iter()
                    .map(|it| format!("approved batch {} of {} of {}", it.batch, it.batches, it.instance_name));
                Ok(Outcome { done: approved.collect(), ..Outcome::default() })
            }
            (Resumed::Nothing, Some(instance)) => Err(Error::InstanceDoesNotWait(instance.to_owned())),
            (Resumed::Nothing, None) => Err(Error::NothingWaits(self.name.clone())),
        }
    }
}
