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
