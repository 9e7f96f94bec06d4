# The application operator then runs both parts in that network.
apiVersion: core.oam.dev/v1alpha1
kind: ApplicationConfiguration
metadata:
  name: guestbook
spec:
  variables:
    - {name: banner, value: Tell us about your stay}
    - {name: domainName, value: guests.example.com}
  components:
    - componentName: frontend
      instanceName: pages
      parameterValues:
        - {name: banner, value: "[fromVariable(banner)]"}
      traits:
        - name: Ingress
          properties:
            - {name: host, value: "[fromVariable(domainName)]"}
            - {name: path, value: /}
      applicationScopes: [guestbook-network]
    - componentName: backend
      instanceName: entries
      applicationScopes: [guestbook-network]
