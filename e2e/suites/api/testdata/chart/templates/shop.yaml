apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: web
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  containers:
    - name: web
      image: {{ .Values.image }}
      ports:
        - name: http
          containerPort: 8080
          protocol: {{ .Values.protocol }}
---
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: shop
spec:
  components:
    - componentName: web
      instanceName: web
{{- if .Values.worker }}
    - componentName: worker
      instanceName: worker
---
apiVersion: core.oam.dev/v1alpha2
kind: Component
metadata:
  name: worker
spec:
  workload:
    apiVersion: core.oam.dev/v1alpha2
    kind: ContainerizedWorkload
    spec:
      containers:
        - name: worker
          image: {{ .Values.image }}
{{- end }}
