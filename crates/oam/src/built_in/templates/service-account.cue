parameter: {
	// +usage=The ServiceAccount, which must exist in the namespace.
	name: string
	// +usage=Whether the pods get the account's token as a file. The default is the account's own setting.
	mountToken?: bool
}
patch: spec: template: spec: {
	// +patchStrategy=retainKeys
	serviceAccountName: parameter.name
	if parameter.mountToken != _|_ {
		// +patchStrategy=retainKeys
		automountServiceAccountToken: parameter.mountToken
	}
}
