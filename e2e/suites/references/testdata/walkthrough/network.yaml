# The application operator first makes a network.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: guestbook-network
spec:
  variables:
    - {name: vpc, value: vpc-guestbook}
  scopes:
    - name: network
      type: core.oam.dev/v1alpha1.Network
      properties:
        - {name: network-id, value: "[fromVariable(vpc)]"}
        - {name: subnet-ids, value: "north, south"}
