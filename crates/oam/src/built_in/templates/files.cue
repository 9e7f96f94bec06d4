import (
	"crypto/sha256"
	"encoding/hex"
	"list"
	"strings"
)

#Mount: {
	// +usage=The name of the object.
	name: string
	// +usage=The directory in which each of its keys becomes a file.
	path: =~"^/"
}
parameter: {
	// +usage=The Secrets to mount.
	secrets?: [...#Mount]
	// +usage=The ConfigMaps to mount.
	configMaps?: [...#Mount]
}
_mounts: [
	for each in *parameter.secrets | [] {path: each.path, source: secret: secretName: each.name},
	for each in *parameter.configMaps | [] {path: each.path, source: configMap: name: each.name},
]

// A volume's name comes from where it is mounted, so that it is valid and unique whatever the object is called.
_volumes: [for each in _mounts {
	name: "files-" + strings.SliceRunes(hex.Encode(sha256.Sum256("\(_container.name):\(each.path)")), 0, 12)
	each.source
}]
_changes: volumeMounts: list.Concat([
	*_container.volumeMounts | [],
	[for index, each in _mounts {name: _volumes[index].name, mountPath: each.path, readOnly: true}],
])
patch: spec: template: spec: {
	// +patchStrategy=replace
	volumes: list.Concat([*_pod.volumes | [], _volumes])
}
