type: object
required: [name, version]
properties:
  name: &text {type: string}
  version: &short {type: string, maxLength: 63}
  appVersion: *short
  briefDescription: *short
  alias: *text
  displayName: *text
  detail: *text
  type: *text
  containerImage: *text
  repository: *text
  source: {type: string, enum: [ISV, OpenSource, HuaweiProvided]}
  architecture: {type: array, items: {type: string, minLength: 1, enum: [x86_64, aarch64]}}
  devices: {type: array, items: {type: string, minLength: 1, enum: [CPU, GPU, NPU]}}
  scenes: {type: array, items: {type: string, minLength: 1, enum: [CCE, UCS]}}
  capabilities: &texts {type: array, items: *text}
  categories: *texts
  industries: *texts
  # The values are documented, but not how they are arranged.
  deployScenes: {}
  logo:
    type: object
    properties: {base64data: *text, mediatype: *text}
  maintainers:
    type: array
    items:
      type: object
      properties: {name: *text, email: *text}
  provider: &link
    type: object
    properties: {name: *text, url: *text}
  links: {type: array, items: *link}
