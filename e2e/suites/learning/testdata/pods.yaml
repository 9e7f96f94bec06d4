apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      initContainers:
        - {name: prepare, image: "example.com/prepare:1"}
        - {name: proxy, image: "example.com/proxy:1", restartPolicy: Always}
      containers: [{name: main, image: "example.com/store:1"}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers: [{name: main, image: "example.com/agent:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers: [{name: proxy, image: "example.com/proxy:1", restartPolicy: Always}]
      containers: [{name: main, image: "example.com/import:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: endless}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "example.com/import:unready"}]
---
apiVersion: v1
kind: Pod
metadata: {name: crashing}
spec:
  containers: [{name: main, image: "example.com/web:crash"}]
---
apiVersion: v1
kind: Pod
metadata: {name: choosy}
spec:
  nodeSelector: {example.com/disk: ssd}
  containers: [{name: main, image: "example.com/web:1", envFrom: [{secretRef: {name: late}}]}]
