//! `vouch`, by which the caller becomes the recorded writer of what has none, and so lends it their rights.

use std::collections::BTreeSet;

use cluster::json_client::{METADATA_LIST, RequestError, collection_path, escaped, object_path};
use http::Method;
use machinery::json::{at, items, kind_of, text};
use machinery::metadata::{self, annotation};
use machinery::names;
use oam::resolve::without_revision;
use oam::vela::{Snapshot, VOUCHED, writers_of};
use oam::workflow::Workflow;
use serde_json::{Value, json};

use super::{Error, revisions, writer_of};
use crate::operate::{Kind, Subject};

pub const KINDS: &[Kind] = &[Kind::Application, Kind::WorkflowRun];
const PAGE_SIZE: usize = 500;

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether the caller has named the object. Only then is a recorded writer replaced.
    pub is_named: bool,
    pub dry_run: bool,
}

pub enum Outcome {
    Vouched {
        in_place_of: Option<String>,
    },
    /// The object has this writer, and so has all that it runs.
    Recorded(String),
    /// The object has this writer, but something that it runs has none.
    PartlyRecorded(String),
    /// The WorkflowRun has ended, and needs no rights.
    Finished,
}

impl Subject {
    /// Lists the Applications and WorkflowRuns of the subject's namespace, which is empty for all namespaces.
    pub async fn all_with_workflows(&self) -> Result<Vec<(Kind, Subject)>, RequestError> {
        let mut all = Vec::new();
        for kind in KINDS {
            let (api_version, plural) = kind.resource();
            let first = format!("{}?limit={PAGE_SIZE}", collection_path(api_version, &self.namespace, plural));
            let mut next = Some(first.clone());
            while let Some(path) = next {
                let page = self.send(Method::GET, &path, METADATA_LIST, None).await?;
                for item in items(&page, "/items") {
                    all.push((*kind, self.other(metadata::text(item, "namespace"), metadata::text(item, "name"))));
                }
                let token = Some(metadata::text(&page, "continue")).filter(|token| !token.is_empty());
                next = token.map(|token| format!("{first}&continue={}", escaped(token)));
            }
        }
        Ok(all)
    }

    pub async fn vouch(&self, kind: Kind, options: Options) -> Result<Outcome, Error> {
        let object = self.get_as(kind).await?;
        let writer = writer_of(&object);
        match writer.clone() {
            // A writer who has vouched answers for the rest already.
            Some(name) if annotation(&object, VOUCHED).is_some() => return Ok(Outcome::Recorded(name)),
            Some(name) if !self.runs_unrecorded(kind, &object).await? => return Ok(Outcome::Recorded(name)),
            _ if *at(&object, "/status/finished") == true && !options.is_named => return Ok(Outcome::Finished),
            Some(name) if !options.is_named => return Ok(Outcome::PartlyRecorded(name)),
            _ => {}
        }
        let patch_for = |latest: &Value| {
            if writer_of(latest) != writer {
                return Err(Error::ChangedMeanwhile);
            }
            Ok(json!({"metadata": {"annotations": {VOUCHED: jiff::Timestamp::now().to_string()}}}))
        };
        // The annotation has a manager of its own, so that applying a manifest leaves it alone.
        let query = if options.dry_run { "?fieldManager=oam-vouch&dryRun=All" } else { "?fieldManager=oam-vouch" };
        let written = self.patch_as_read(kind, query, &object, patch_for).await?.json()?;
        writer_of(&written).ok_or(Error::WriterNotRecorded)?;
        Ok(Outcome::Vouched { in_place_of: writer })
    }

    async fn find(&self, api_version: &str, plural: &str, name: &str) -> Result<Option<Value>, RequestError> {
        if name.is_empty() {
            return Ok(None);
        }
        match self.get(&object_path(api_version, &self.namespace, plural, name)).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Whether the object runs something without a recorded writer. A definition of another namespace is the
    /// platform's, and needs none.
    async fn runs_unrecorded(&self, kind: Kind, object: &Value) -> Result<bool, RequestError> {
        let v1beta1 = Kind::Application.resource().0;
        if kind == Kind::Application {
            let name = text(object, "/status/latestRevision/name");
            let Some(revision) = self.find(v1beta1, revisions::PLURAL, name).await? else { return Ok(false) };
            let Ok(snapshot) = Snapshot::of_revision(&revision) else { return Ok(false) };
            let copies = snapshot.written_objects().filter(|copy| {
                !kind_of(copy).ends_with("Definition") || metadata::text(copy, "namespace") == self.namespace
            });
            let mut looked_up = Vec::new();
            for name in snapshot.types_in_steps().iter().filter(|name| names::dns_subdomain(name).is_none()) {
                for plural in ["componentdefinitions", "workloaddefinitions", "traitdefinitions"] {
                    looked_up.extend(self.find(v1beta1, plural, name).await?);
                }
            }
            return Ok(writer_of(&revision).is_none() || writers_of(copies.chain(&looked_up), &[]).is_none());
        }
        let stored = self.find(kind.resource().0, "workflows", text(object, "/spec/workflowRef")).await?;
        let workflow = Workflow::of_run(object, stored.as_ref());
        let mut used = Vec::from_iter(stored);
        for name in BTreeSet::from_iter(workflow.all_steps().map(|step| without_revision(&step.r#type))) {
            used.extend(self.find(v1beta1, "workflowstepdefinitions", name).await?);
        }
        Ok(used.iter().any(|each| writer_of(each).is_none()))
    }
}
