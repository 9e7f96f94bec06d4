apiVersion: v2
name: greeter
version: 1.0.0
appVersion: "1.27"
description: A web server that greets its visitors
annotations:
  categories: Web
dependencies:
  - name: store
    version: 1.0.0
    condition: store.enabled
