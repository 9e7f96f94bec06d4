//! `/livez`, `/readyz` and `/healthz`.

use std::fmt::Write;
use std::sync::Arc;

use http::StatusCode;
use machinery::status::ApiError;
use tokio_util::sync::CancellationToken;

use crate::admission::Admission;
use crate::rest::RequestGuard;
use crate::rest::reply::{self, Response};
use crate::rest::request::RequestInfo;
use crate::storage::Store;

#[derive(Clone, Copy)]
enum Check {
    Ping,
    Storage,
    Guard,
    CacheLoaded,
    AdmissionLoaded,
    Started,
    NotShuttingDown,
}

impl Check {
    fn name(self) -> &'static str {
        match self {
            Check::Ping => "ping",
            Check::Storage => "etcd",
            Check::Guard => "store-guard",
            Check::CacheLoaded => "watch-cache",
            Check::AdmissionLoaded => "informer-sync",
            Check::Started => "poststarthook",
            Check::NotShuttingDown => "shutdown",
        }
    }
}

/// Storage is left out of liveness, since a restart does not mend it. It is left out of readiness
/// too: with no ready replica our discovery goes stale, and the cluster can delete no namespace.
const PROBES: [(&str, &[Check]); 3] = [
    ("livez", &[Check::Ping]),
    ("readyz", &[Check::Ping, Check::CacheLoaded, Check::AdmissionLoaded, Check::Started, Check::NotShuttingDown]),
    ("healthz", &[Check::Ping, Check::Storage, Check::Guard, Check::CacheLoaded, Check::AdmissionLoaded]),
];

pub struct Health {
    pub store: Store,
    pub guard: Option<Arc<dyn RequestGuard>>,
    pub admission: Arc<Admission>,
    /// This token is cancelled when the post-start hook has ended.
    pub started: CancellationToken,
    pub shutting_down: CancellationToken,
}

impl Health {
    /// Returns `None` if the path is not a probe's. Probes need no credentials, so reasons go only to the log.
    pub async fn reply(&self, info: &RequestInfo) -> Option<Result<Response, ApiError>> {
        let path = info.path.trim_matches('/');
        let (probe, only) = path.split_once('/').map_or((path, None), |(probe, check)| (probe, Some(check)));
        let (_, checks) = PROBES.iter().find(|(name, _)| *name == probe)?;
        let mut report = String::new();
        let mut is_healthy = true;
        for check in checks.iter().filter(|check| only.is_none_or(|only| only == check.name())) {
            let name = check.name();
            let _ = if info.query.all("exclude").any(|excluded| excluded == name) {
                writeln!(report, "[+]{name} excluded: ok")
            } else if self.passes(*check).await {
                writeln!(report, "[+]{name} ok")
            } else {
                is_healthy = false;
                writeln!(report, "[-]{name} failed: reason withheld")
            };
        }
        Some(match (is_healthy, info.query.get("verbose")) {
            _ if report.is_empty() => Err(ApiError::no_such_path()),
            (false, _) => Ok(reply::text(StatusCode::INTERNAL_SERVER_ERROR, format!("{report}{probe} check failed\n"))),
            (true, Some(_)) => Ok(reply::text(StatusCode::OK, format!("{report}{probe} check passed\n"))),
            (true, None) => Ok(reply::text(StatusCode::OK, "ok")),
        })
    }

    async fn passes(&self, check: Check) -> bool {
        // A replica that refuses its store is ready, or nobody would get the 503 that says what to do.
        let has_refused_store = self.guard.as_ref().is_some_and(|guard| guard.has_refused_store());
        match check {
            Check::Ping => true,
            Check::Storage => {
                self.store.check().await.inspect_err(|error| tracing::warn!(%error, "storage is unhealthy")).is_ok()
            }
            Check::Guard => !self.guard.as_ref().is_some_and(|guard| guard.is_refusing()),
            Check::CacheLoaded => self.store.is_loaded() || has_refused_store,
            Check::AdmissionLoaded => self.admission.is_loaded(),
            Check::Started => self.started.is_cancelled() || has_refused_store,
            Check::NotShuttingDown => !self.shutting_down.is_cancelled(),
        }
    }
}
