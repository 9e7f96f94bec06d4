# The developer describes the two parts of a guest book.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: frontend
spec:
  workloadType: core.oam.dev/v1.Server
  parameters:
    - {name: banner, type: string, value: Sign our guest book}
  containers:
    - name: pages
      image: {name: "example.com/guestbook/pages:1.0"}
      env:
        - {name: BANNER, fromParam: banner}
      ports:
        - {name: http, containerPort: 80}
---
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: backend
spec:
  workloadType: data.oam.dev/v1.Cassandra
  parameters:
    - {name: staleness, type: int, value: 5000}
    - {name: consistency, type: string, value: Session}
  workloadSettings:
    - {name: maxStalenessPrefix, fromParam: staleness}
    - {name: defaultConsistencyLevel, fromParam: consistency}
