package kubelet

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const secretKind, configMapKind = "Secret", "ConfigMap"

// A source is a Secret or a ConfigMap in the pod's namespace.
type source struct{ kind, name string }

// A need is a source that must exist, and that must have the key unless that is empty.
type need struct {
	source
	key string
}

type needs []need

func (n *needs) add(kind, name, key string, optional *bool) {
	if optional == nil || !*optional {
		*n = append(*n, need{source{kind, name}, key})
	}
}

func environmentNeeds(container corev1.Container) (all needs) {
	for _, from := range container.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			all.add(secretKind, ref.Name, "", ref.Optional)
		}
		if ref := from.ConfigMapRef; ref != nil {
			all.add(configMapKind, ref.Name, "", ref.Optional)
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			all.add(secretKind, ref.Name, ref.Key, ref.Optional)
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			all.add(configMapKind, ref.Name, ref.Key, ref.Optional)
		}
	}
	return all
}

// volumeNeeds leaves out projected volumes, since every pod has one of a ConfigMap that nothing publishes here.
func volumeNeeds(pod *corev1.Pod) (all needs) {
	for _, volume := range pod.Spec.Volumes {
		if secret := volume.Secret; secret != nil {
			all.add(secretKind, secret.SecretName, "", secret.Optional)
		}
		if configMap := volume.ConfigMap; configMap != nil {
			all.add(configMapKind, configMap.Name, "", configMap.Optional)
		}
	}
	return all
}

// firstUnmet returns the kubelet's message for the first need that is not met, or "".
func (n needs) firstUnmet(namespace string, around surroundings) string {
	for _, need := range n {
		keys, exists := around.keys[need.source]
		if !exists {
			return fmt.Sprintf("%s %q not found", strings.ToLower(need.kind), need.name)
		}
		if need.key != "" && !slices.Contains(keys, need.key) {
			return fmt.Sprintf("couldn't find key %s in %s %s/%s", need.key, need.kind, namespace, need.name)
		}
	}
	return ""
}
