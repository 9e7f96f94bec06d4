package migrate

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"oam-apiserver/e2e/internal/expect"
)

const applicationUID = "app.oam.dev/uid"

var (
	application = place{oam("v1beta1", "applications"), "default", "market"}
	tracker     = place{oam("v1beta1", "resourcetrackers"), "", "market-v1-default"}
	tracked     = place{configMaps, "default", "tracked"}
)

// addKubeVela makes an owner without a namespace, and a dependent that has one.
func (s *scene) addKubeVela(t *testing.T) {
	s.create(t, application, "Application", object{"components": []any{}})
	s.patch(t, application, object{"status": object{"status": "running"}}, "status")
	claims := object{"oam.dev/last-writer": `{"username":"root","groups":["system:masters"]}`, "oam.dev/vouched": "1"}
	s.patch(t, application, object{"metadata": object{"annotations": claims}})
	s.create(t, tracker, "ResourceTracker", object{"applicationGeneration": int64(1)})
	s.patch(t, tracker, object{"metadata": object{"labels": object{"app.oam.dev/name": "market", applicationUID: s.get(t, application).GetUID()}}})
	s.create(t, tracked, "ConfigMap", nil)
	s.own(t, tracker, tracked)
}

// checkKubeVela requires those objects. A tracker names its application's UID for only as long as that is right.
func (s *scene) checkKubeVela(t *testing.T, keptUIDs bool) {
	t.Helper()
	found, labels := s.get(t, application), map[string]string{"app.oam.dev/name": "market"}
	if keptUIDs {
		labels[applicationUID] = string(found.GetUID())
	}
	expect.Equal(t, "the application's status", found.Object["status"], any(object{"status": "running"}))
	expect.Equal(t, "how many claims about its writer the application has kept", len(found.GetAnnotations()), 0)
	expect.Equal(t, "the tracker's labels", s.get(t, tracker).GetLabels(), labels)
	expect.Equal(t, "the owners of what it tracks", s.get(t, tracked).GetOwnerReferences(), []metav1.OwnerReference{s.reference(t, tracker)})
}
