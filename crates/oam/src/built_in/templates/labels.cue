parameter: [string]: string
patch: {
	metadata: labels: parameter
	spec: template: metadata: labels: parameter
}
patchOutputs: service: metadata: labels: parameter
