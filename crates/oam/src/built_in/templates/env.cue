import "list"

#Key: {
	// +usage=The name of the object.
	name: string
	// +usage=The key whose value the variable gets.
	key: string
}
parameter: {
	// +usage=The variables to set. Each has one of value, secret and configMap, and replaces a variable of the same name.
	variables?: [...{
		// +usage=The name of the variable.
		name: string
		// +usage=The value itself.
		value?: string
		// +usage=The Secret and the key that hold the value.
		secret?: #Key
		// +usage=The ConfigMap and the key that hold the value.
		configMap?: #Key
	}]
	// +usage=The Secrets of which every key becomes a variable.
	secrets?: [...string]
	// +usage=The ConfigMaps of which every key becomes a variable.
	configMaps?: [...string]
}
_variables: *parameter.variables | []
_names: [for each in _variables {each.name}]
_set: [for each in _variables {
	name: each.name
	if each.value != _|_ {value: each.value}
	if each.secret != _|_ {valueFrom: secretKeyRef: each.secret}
	if each.configMap != _|_ {valueFrom: configMapKeyRef: each.configMap}
}]
_sources: [
	for each in *parameter.configMaps | [] {configMapRef: name: each},
	for each in *parameter.secrets | [] {secretRef: name: each},
]
_changes: {
	if len(_set) > 0 {
		env: list.Concat([[for each in *_container.env | [] if !list.Contains(_names, each.name) {each}], _set])
	}
	if len(_sources) > 0 {
		envFrom: list.Concat([*_container.envFrom | [], _sources])
	}
}
_unclear: [
	for each in _variables
	if len([for field in ["value", "secret", "configMap"] if each[field] != _|_ {field}]) != 1 {each.name},
]
if len(_unclear) > 0 && len(_matches) > 0 {
	errs: ["the variable \(_unclear[0]) must have exactly one of value, secret and configMap"]
}
