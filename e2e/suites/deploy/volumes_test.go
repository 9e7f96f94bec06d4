package deploy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"oam-apiserver/e2e/internal/expect"
)

func secrets() typedcorev1.SecretInterface {
	return kubernetes.NewForConfigOrDie(cluster.Admin).CoreV1().Secrets(namespace)
}

// A secretVolume follows a Secret as a kubelet does. All its files change at once, and they stay
// as they are while the Secret or one of the listed keys is missing.
type secretVolume struct {
	source *corev1.SecretVolumeSource
	client typedcorev1.SecretInterface
	// path is a link to the folder that has the current files.
	path string

	lock    sync.Mutex
	current map[string][]byte
}

func newSecretVolume(t *testing.T, source *corev1.SecretVolumeSource) *secretVolume {
	volume := &secretVolume{source: source, client: secrets(), path: filepath.Join(t.TempDir(), "current")}
	var following sync.WaitGroup
	following.Go(func() {
		for t.Context().Err() == nil {
			_ = volume.refresh(t.Context())
			time.Sleep(250 * time.Millisecond)
		}
	})
	t.Cleanup(following.Wait)
	return volume
}

func (v *secretVolume) refresh(ctx context.Context) error {
	v.lock.Lock()
	defer v.lock.Unlock()
	secret, err := v.client.Get(ctx, v.source.SecretName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, item := range v.source.Items {
		if files[item.Path] = secret.Data[item.Key]; files[item.Path] == nil {
			return fmt.Errorf("the Secret %s lacks %s", secret.Name, item.Key)
		}
	}
	if reflect.DeepEqual(files, v.current) {
		return nil
	}
	folder, err := os.MkdirTemp(filepath.Dir(v.path), "")
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			return err
		}
	}
	if err := os.Symlink(folder, folder+".link"); err != nil {
		return err
	}
	v.current = files
	return os.Rename(folder+".link", v.path)
}

// mounts waits for the container's Secrets, and returns their paths in the pod and here, in pairs.
func (e *bundledEtcd) mounts(t *testing.T, pod corev1.PodSpec, container corev1.Container) (pairs []string) {
	for _, mount := range container.VolumeMounts {
		index := slices.IndexFunc(pod.Volumes, func(each corev1.Volume) bool { return each.Name == mount.Name })
		if index < 0 {
			// It is the StatefulSet's claim.
			continue
		}
		source := pod.Volumes[index].Secret
		if e.volumes[source.SecretName] == nil {
			e.volumes[source.SecretName] = newSecretVolume(e.owner, source)
		}
		volume := e.volumes[source.SecretName]
		expect.Eventually(t, "the volume "+mount.Name, func() error { return volume.refresh(t.Context()) })
		pairs = append(pairs, mount.MountPath, volume.path)
	}
	return pairs
}
