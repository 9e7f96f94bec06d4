# Each comment marks one fault.
apiVersion: core.oam.dev/v1alpha1
kind: ComponentSchematic
metadata:
  name: broken
  labels:
    tier: no spaces # not a label value
spec:
  workloadType: core.oam.dev/v1alpha1.Server
  osType: plan9 # not an operating system that OAM knows
  parameters:
    - {name: port, type: number, default: eighty} # does not fit its type
    - {name: port, type: string} # repeats a name
  containers:
    - name: web # has no image
      imagePulSecret: registry # misspelt
      env:
        - {name: GREETING, fromParam: greeting} # not a declared parameter
      ports:
        - {name: http, containerPort: 80}
        - {name: http, containerPort: 81} # repeats a name
      resources:
        memory: {required: plenty} # not a quantity
      livenessProbe: # has two handlers
        exec: {command: ["true"]}
        tcpSocket: {port: 80}
