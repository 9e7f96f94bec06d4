//! The handler of each verb: it reads the request, calls the endpoint and writes the reply.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use http::header::USER_AGENT;
use http::{HeaderMap, StatusCode};
use machinery::decode::Decoded;
use machinery::encoded::Encoded;
use machinery::metadata;
use machinery::patch::Patch;
use machinery::selector::Field;
use machinery::selector::Filter;
use machinery::status::{ApiError, Details};
use serde_json::json;

use super::body::PatchType;
use super::negotiate::{self, Reading, Syntax};
use super::present::Presenter;
use super::reply::{self, Response};
use super::request::{Query, Target, Verb};
use super::{Api, Caller, SubresourceRequest, Upload, body, list, options, watch};
use crate::registry::{Apply, Edit, Effect, Endpoint, Part, Warnings, Write};
use crate::storage::Freshness;

/// One request for objects.
pub struct Call<'a> {
    pub endpoint: &'a Arc<Endpoint>,
    pub target: &'a Target,
    pub query: &'a Query,
    pub headers: &'a HeaderMap,
    pub body: Bytes,
    pub caller: Caller<'a>,
}

impl Call<'_> {
    pub async fn run(&self, api: &Api) -> Result<Response, ApiError> {
        let reading = match self.target.verb {
            Verb::List | Verb::DeleteCollection => Reading::List,
            Verb::Watch => Reading::Watch,
            _ => Reading::Object,
        };
        let (syntax, shape) = negotiate::representation(self.headers, self.query, reading)?;
        let presenter = Presenter { subject: self.endpoint.clone(), shape };
        let write = || {
            let part = if self.target.subresource.is_empty() { Part::Main } else { Part::Status };
            let user = self.caller.request.user().clone();
            let quota = self.caller.quota.clone();
            Write { user, quota, namespace: self.namespace().to_owned(), part, ..Write::default() }
        };
        let computed = self.endpoint.resource.computed_subresource(&self.target.subresource);
        let mut warnings = Vec::new();
        // Each future is boxed, so that a read does not need as much memory as a write.
        let answer = match self.target.verb {
            Verb::Get => match computed {
                Some(computed) => self.get_computed(computed.name, syntax, api, &mut warnings).boxed(),
                None => self.get(presenter, syntax).boxed(),
            },
            Verb::List => self.list(presenter, syntax).boxed(),
            Verb::Watch => self.watch(presenter, api).boxed(),
            Verb::Create => self.create(presenter, syntax, write(), &mut warnings).boxed(),
            Verb::Update | Verb::Patch => match computed {
                Some(computed) => self.upload(computed.name, syntax, api, write(), &mut warnings).boxed(),
                None => self.update(presenter, syntax, write(), &mut warnings).boxed(),
            },
            Verb::Delete => self.delete(presenter, syntax, write(), &mut warnings).boxed(),
            Verb::DeleteCollection => self.delete_collection(presenter, syntax, write(), &mut warnings).boxed(),
        };
        let result = answer.await;
        // Warnings go out with a refusal too.
        let mut response =
            result.unwrap_or_else(|error| reply::error_in(&error, negotiate::error_syntax(self.headers)));
        reply::add_warnings(&mut response, &warnings);
        Ok(response)
    }

    /// Returns the objects' namespace. The target of a request for a Namespace has one too, but only for authorization.
    fn namespace(&self) -> &str {
        if self.endpoint.resource.namespaced { &self.target.namespace } else { "" }
    }

    fn filter(&self) -> Result<Filter, ApiError> {
        let filter = options::filter(self.query, self.namespace(), &self.target.name)?;
        let names_namespace = filter.fields.terms().iter().any(|term| term.field == Field::Namespace);
        if names_namespace && !self.endpoint.resource.namespaced {
            return Err(ApiError::bad_request("field label not supported: metadata.namespace"));
        }
        Ok(filter)
    }

    async fn get(&self, presenter: Presenter, syntax: Syntax) -> Result<Response, ApiError> {
        let object = self.endpoint.get(self.namespace(), &self.target.name, options::freshness(self.query)?).await?;
        reply::document(StatusCode::OK, syntax, presenter.object(&object)?)
    }

    async fn get_computed(
        &self,
        subresource: &'static str,
        syntax: Syntax,
        api: &Api,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let resource = self.endpoint.resource;
        let handler = api.subresources.get(&(resource.group, resource.plural)).ok_or_else(ApiError::no_such_path)?;
        let object = self.endpoint.get(self.namespace(), &self.target.name, options::freshness(self.query)?).await?;
        let request = SubresourceRequest {
            subresource,
            version: self.endpoint.version.name,
            object: &object,
            user: self.caller.request.user(),
            quota: self.caller.quota,
        };
        let response = handler.get(request, warnings).await?;
        reply::document(StatusCode::OK, syntax, response.to_string().into())
    }

    async fn upload(
        &self,
        subresource: &'static str,
        syntax: Syntax,
        api: &Api,
        mut write: Write,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let resource = self.endpoint.resource;
        let handler = api.subresources.get(&(resource.group, resource.plural)).ok_or_else(ApiError::no_such_path)?;
        self.read_options(None, &mut write)?;
        let upload = Upload { subresource, name: &self.target.name, write: &write, body: self.body.clone() };
        let response = handler.put(upload, warnings).await?;
        reply::document(StatusCode::OK, syntax, response.to_string().into())
    }

    async fn list(&self, presenter: Presenter, syntax: Syntax) -> Result<Response, ApiError> {
        let (items, metadata) =
            list::select(self.caller.account, self.endpoint, presenter.shape, self.query, &self.filter()?).await?;
        list::reply(presenter, syntax, negotiate::accepts_gzip(self.headers), items, metadata)
    }

    async fn watch(&self, presenter: Presenter, api: &Api) -> Result<Response, ApiError> {
        let labels = [self.endpoint.resource.group, self.endpoint.version.name, self.endpoint.resource.plural];
        let events_sent = api.watch_events.with_label_values(&labels);
        let filter = self.filter()?;
        let options = options::watch(self.query)?;
        watch::reply(&self.endpoint.objects, presenter, filter, options, events_sent, api.draining.child_token()).await
    }

    async fn object(&self) -> Result<Decoded, ApiError> {
        body::object(self.headers, &self.body, self.endpoint.resource, self.caller.quota).await
    }

    fn read_options(&self, patch: Option<PatchType>, write: &mut Write) -> Result<(), ApiError> {
        let user_agent = self.headers.get(USER_AGENT).map(|value| String::from_utf8_lossy(value.as_bytes()));
        options::write(self.query, self.target, patch, &user_agent.unwrap_or_default(), write)
    }

    async fn create(
        &self,
        presenter: Presenter,
        syntax: Syntax,
        mut write: Write,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let body = match self.object().await {
            // A create's media type is checked before its options, and its contents after them.
            Err(error) if error.code == StatusCode::UNSUPPORTED_MEDIA_TYPE => return Err(error),
            body => body,
        };
        self.read_options(None, &mut write)?;
        let created = self.endpoint.create(&write, body?, warnings).await?;
        reply::document(StatusCode::CREATED, syntax, presenter.object(&created)?)
    }

    async fn update(
        &self,
        presenter: Presenter,
        syntax: Syntax,
        mut write: Write,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let patch = (self.target.verb == Verb::Patch)
            .then(|| body::patch_type(self.headers, self.endpoint.resource))
            .transpose()?;
        if self.target.name.is_empty() {
            return Err(ApiError::bad_request("name must be provided"));
        }
        self.read_options(patch, &mut write)?;
        let edit = match patch {
            None => Edit::Replace(self.object().await?),
            Some(patch) => match self.patch(patch).await {
                Ok(edit) => edit,
                Err(malformed) if patch == PatchType::Apply && write.part == Part::Main => return Err(malformed),
                Err(malformed) => {
                    // kube-apiserver reads a patch only once it has found the object.
                    self.endpoint.get(self.namespace(), &self.target.name, Freshness::Latest).await?;
                    return Err(malformed);
                }
            },
        };
        let outcome = self.endpoint.update(&write, &self.target.name, edit, warnings).await?;
        let code = if outcome.effect == Effect::Created { StatusCode::CREATED } else { StatusCode::OK };
        reply::document(code, syntax, presenter.object(&outcome.object)?)
    }

    async fn patch(&self, patch_type: PatchType) -> Result<Edit<'_>, ApiError> {
        Ok(match patch_type {
            PatchType::Json => Edit::Patch(Patch::json(&self.body)?),
            PatchType::Merge => Edit::Patch(Patch::merge(&self.body)?),
            PatchType::Apply => Edit::Apply(Apply {
                config: body::configuration(&self.body, self.caller.quota).await?,
                force: self.query.flag("force") == Some(true),
                rights: self.caller.request,
            }),
        })
    }

    async fn delete_request(&self, write: &mut Write) -> Result<options::DeleteRequest, ApiError> {
        let body = if self.body.is_empty() { None } else { Some(self.object().await?.value) };
        options::delete(self.query, body, write)
    }

    async fn delete(
        &self,
        presenter: Presenter,
        syntax: Syntax,
        mut write: Write,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let request = self.delete_request(&mut write).await?;
        if request.ignores_read_errors
            && self
                .endpoint
                .delete_undecodable(&write, &self.target.name, &request.options, self.caller.request)
                .await?
        {
            return self.deleted(syntax, None);
        }
        let outcome = self.endpoint.delete(&write, &self.target.name, &request.options, warnings).await?;
        if outcome.effect != Effect::Removed {
            let code = if request.pending_is_accepted { StatusCode::ACCEPTED } else { StatusCode::OK };
            return reply::document(code, syntax, presenter.object(&outcome.object)?);
        }
        self.deleted(syntax, Some(metadata::text(&outcome.object.decode()?, "uid").to_owned()))
    }

    fn deleted(&self, syntax: Syntax, uid: Option<String>) -> Result<Response, ApiError> {
        let details = Details { uid, ..Details::about(self.endpoint.resource.qualified_plural(), &self.target.name) };
        let status =
            json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details});
        reply::document(StatusCode::OK, syntax, status.to_string().into())
    }

    async fn delete_collection(
        &self,
        presenter: Presenter,
        syntax: Syntax,
        mut write: Write,
        warnings: &mut Warnings,
    ) -> Result<Response, ApiError> {
        let filter = self.filter()?;
        let request = self.delete_request(&mut write).await?;
        let (items, metadata) =
            list::select(self.caller.account, self.endpoint, presenter.shape, self.query, &filter).await?;
        let items: Vec<Arc<Encoded>> = items.collect();
        warnings.extend(self.endpoint.delete_each(&write, &items, &request.options).await?);
        list::reply(presenter, syntax, negotiate::accepts_gzip(self.headers), items.into_iter(), metadata)
    }
}
