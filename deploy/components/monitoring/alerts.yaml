apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: oam-apiserver
  namespace: oam-system
  labels:
    app.kubernetes.io/name: oam-apiserver
spec:
  groups:
    - name: oam-apiserver
      rules:
        - alert: OAMAPIServiceUnavailable
          expr: max by (name) (aggregator_unavailable_apiservice{name=~".+\\.oam\\.dev"}) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.name }} is unavailable, so no namespace in the cluster can be deleted."
        - alert: OAMServerDown
          expr: absent(up{job="oam-apiserver"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica of oam-apiserver can be scraped.
        - alert: OAMStorageFailing
          expr: sum by (pod) (rate(etcd_request_errors_total{job="oam-apiserver"}[2m])) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.pod }} cannot use its storage. It stays ready, but writes and consistent reads fail."
        - alert: OAMStoreLost
          expr: max by (reason, token) (oam_store_loss) > 0
          labels: {severity: critical}
          annotations:
            summary: "The store lacks objects that the cluster knew ({{ $labels.reason }}), so no namespace can be deleted."
            description: >-
              The server answers 503. Correct its storage flags, or bring the data back with `oam-apiserver import`.
              To accept the loss, after which the cluster deletes whatever the missing objects own, run:
              kubectl -n kube-system annotate configmap oam-apiserver-store --overwrite oam.dev/accept-loss={{ $labels.token }}
        - alert: OAMHiddenCRDs
          expr: max by (token) (oam_hidden_crds) > 0
          labels: {severity: critical}
          annotations:
            summary: The server's APIServices hide CRDs that may hold objects, so no namespace can be deleted.
            description: >-
              The server answers 503 for those resources, and its log names them and their APIServices. To keep the
              objects, delete those APIServices and run `oam-apiserver migrate`; but first make sure that the server
              itself holds no owners in those versions, because they would answer 404 and the cluster would delete
              what they own. To give up the CRDs' objects and whatever they own, run:
              kubectl -n kube-system annotate configmap oam-apiserver-store --overwrite oam.dev/accept-hidden-crds={{ $labels.token }}
        - alert: OAMStoreNotRecorded
          expr: sum by (pod) (rate(oam_store_record_errors_total[2m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} cannot keep the ConfigMap kube-system/oam-apiserver-store current, so a loss of its store could go unnoticed."
        - alert: OAMDryRunPolicyMissing
          expr: max by (pod) (oam_dry_run_policy_missing) > 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: The policy oam-apiserver-dry-run-only is missing or does not apply, so the cluster judges no rendered object.
            description: Apply the manifests again. The log of {{ $labels.pod }} gives the cause.
        - alert: OAMUndecodableValue
          expr: max by (resource) (oam_storage_undecodable_values) > 0
          labels: {severity: warning}
          annotations:
            summary: A stored value among {{ $labels.resource }} is not an object, and is left out of lists.
        - alert: OAMServerErrors
          expr: >-
            sum(rate(apiserver_request_total{job="oam-apiserver", component="apiserver", code=~"5.."}[5m]))
            / sum(rate(apiserver_request_total{job="oam-apiserver", component="apiserver"}[5m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: More than 5% of requests fail with a server error.
        - alert: OAMServerOverloaded
          expr: sum(rate(apiserver_request_total{job="oam-apiserver", code="429"}[5m])) > 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Requests are refused because too many are in flight.
        - alert: OAMCertificateExpiring
          expr: oam_serving_certificate_expiration_timestamp_seconds - time() < 14 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The serving certificate of {{ $labels.pod }} expires within 14 days.
