parameter: [string]: string
patch: {
	metadata: annotations: parameter
	spec: template: metadata: annotations: parameter
}
patchOutputs: service: metadata: annotations: parameter
