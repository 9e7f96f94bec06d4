package kubelet

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// surroundings holds the objects that decide a pod's fate. One that does not exist has no entry.
type surroundings struct {
	nodeLabels map[string]string
	claims     map[string]*corev1.PersistentVolumeClaim
	keys       map[source][]string
}

// lookAround asks the API server, since a cache that lags would report a fault that never was.
func (k *kubelet) lookAround(ctx context.Context, pod *corev1.Pod) (surroundings, error) {
	around := surroundings{claims: map[string]*corev1.PersistentVolumeClaim{}, keys: map[source][]string{}}
	if pod.Spec.NodeName == "" {
		node, err := k.client.Nodes().Get(ctx, NodeName, metav1.GetOptions{})
		if err != nil {
			return around, err
		}
		around.nodeLabels = node.Labels
		for _, name := range claimNames(pod) {
			claim, err := k.client.PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				around.claims[name] = claim
			} else if !apierrors.IsNotFound(err) {
				return around, err
			}
		}
		return around, nil
	}
	needs := volumeNeeds(pod)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		needs = append(needs, environmentNeeds(container)...)
	}
	for _, need := range needs {
		keys, err := k.keysOf(ctx, pod.Namespace, need.source)
		if err == nil {
			around.keys[need.source] = keys
		} else if !apierrors.IsNotFound(err) {
			return around, err
		}
	}
	return around, nil
}

func (k *kubelet) keysOf(ctx context.Context, namespace string, from source) ([]string, error) {
	if from.kind == secretKind {
		secret, err := k.client.Secrets(namespace).Get(ctx, from.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return slices.Collect(maps.Keys(secret.Data)), nil
	}
	configMap, err := k.client.ConfigMaps(namespace).Get(ctx, from.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(configMap.Data)), nil
}
