//! Checks that a condition holds on every kube-apiserver, since each sees a change at a different time.
//!
//! The kube-apiservers' Leases say how many there are. A load balancer chooses one for each connection, so we connect
//! until that many have answered, and tell them apart by the start time in their metrics.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;
use oam::GROUP;

use super::api::{Cluster, METADATA_LIST};
use super::{Migration, Result, Unmet, require};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases\
                      ?labelSelector=apiserver.kubernetes.io%2Fidentity%3Dkube-apiserver";
const CONNECTIONS_PER_SERVER: usize = 10;
/// This pause lets a connection return to its pool, so that the next request uses the same one.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(10);

/// What the migration reads from one kube-apiserver's metrics.
#[derive(Debug, PartialEq)]
struct Metrics {
    started: String,
    /// The plurals of our group on which the kube-apiserver serves a watch from a CRD. Proxied watches do not count.
    watched: Vec<String>,
}

impl Metrics {
    async fn of(server: &Cluster) -> Result<Metrics> {
        let text = server.send(Method::GET, "/metrics", "text/plain", None).await?;
        Metrics::parse(&text).ok_or(Unmet::WatchesNotCounted.into())
    }

    /// Returns `None` if the metrics count no watch at all. A kube-apiserver always watches itself, so the metric must
    /// then be disabled.
    fn parse(text: &str) -> Option<Metrics> {
        let started = text.lines().find_map(|line| line.strip_prefix("process_start_time_seconds "))?.to_owned();
        let mut series =
            text.lines().filter_map(|line| line.strip_prefix("apiserver_longrunning_requests{")).peekable();
        series.peek()?;
        let label = |line: &str, name: &str| {
            let value = line.split([',', '}']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            value.unwrap_or_default().trim_matches('"').to_owned()
        };
        let open = series.filter(|line| label(line, "group") == GROUP && !line.ends_with("} 0"));
        Some(Metrics { started, watched: open.map(|line| label(line, "resource")).collect() })
    }
}

impl Migration {
    /// Returns one connection to each kube-apiserver, keyed by its start time.
    pub(super) async fn reach_every_apiserver(&self) -> Result<HashMap<String, Cluster>> {
        let kubeconfigs = &self.settings.kubeconfigs;
        let leases = self.cluster.list(LEASES, METADATA_LIST, |_| true).await?.len();
        require(leases > 0, || Unmet::NoIdentityLease)?;
        let expected = leases.max(kubeconfigs.len());
        let mut reached = HashMap::new();
        let mut kubeconfig_cycle = kubeconfigs.iter().cycle();
        for _ in 0..expected * CONNECTIONS_PER_SERVER {
            let server = Cluster::connect(kubeconfig_cycle.next(), &self.settings).await?;
            reached.insert(Metrics::of(&server).await?.started, server);
            if reached.len() == expected {
                return Ok(reached);
            }
        }
        Err(Unmet::ApiserversUnreached { reached: reached.len(), expected }.into())
    }

    /// Waits until, on each kube-apiserver, `check` passes and then no watch is open on the CRD of an `unwatched`
    /// plural.
    pub(super) async fn on_every_apiserver(
        &self,
        what: &str,
        unwatched: &[String],
        check: impl AsyncFn(&Cluster) -> Result<()>,
    ) -> Result<()> {
        let attempt = async || {
            // Each kube-apiserver is asked again after all were reached, so one that restarted cannot count twice.
            for (started, server) in self.reach_every_apiserver().await? {
                tokio::time::sleep(BETWEEN_REQUESTS).await;
                check(&server).await?;
                tokio::time::sleep(BETWEEN_REQUESTS).await;
                let metrics = Metrics::of(&server).await?;
                require(metrics.started == started, || Unmet::ConnectionMoved)?;
                if let Some(plural) = metrics.watched.iter().find(|plural| unwatched.contains(plural)) {
                    return Err(Unmet::WatchOpen { plural: plural.to_owned() }.into());
                }
            }
            Ok(())
        };
        self.cluster.until(what, attempt).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "process_start_time_seconds 1.7e+09\n";

    fn series(group: &str, resource: &str, count: u32) -> String {
        format!(
            "apiserver_longrunning_requests{{component=\"apiserver\",group=\"{group}\",resource=\"{resource}\",\
             subresource=\"\",verb=\"WATCH\"}} {count}\n"
        )
    }

    #[test]
    fn only_open_watches_of_our_group_count() {
        let all = [series(GROUP, "traits", 10), series(GROUP, "components", 0), series("a.core.oam.dev", "b", 1)];
        let metrics = Metrics::parse(&format!("{}{START}", all.concat())).unwrap();
        assert_eq!(metrics, Metrics { started: "1.7e+09".into(), watched: vec!["traits".into()] });
    }

    #[test]
    fn metrics_that_are_turned_off_prove_nothing() {
        assert_eq!(Metrics::parse(START), None);
        assert_eq!(Metrics::parse(&series("", "pods", 1)), None);
    }
}
