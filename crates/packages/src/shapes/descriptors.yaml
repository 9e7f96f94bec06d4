type: object
properties:
  spec: &descriptors
    type: array
    items:
      type: object
      required: [displayName, description, path, x-descriptors]
      properties:
        displayName: &text {type: string}
        description: *text
        # The specification's own examples write a map here.
        path: {}
        x-descriptors: {type: array, items: *text}
        restriction:
          type: object
          properties:
            scenes: {type: array, items: {type: string, minLength: 1, enum: [CCE, UCS]}}
  status: *descriptors
