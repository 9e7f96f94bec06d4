// Package kubelet stands in for the kubelet, the scheduler and a volume provisioner. It runs
// no container, and only writes the statuses that those components would write.
//
// A pod becomes Ready at once, and a pod of a Job succeeds. An image's tag can ask for a fault:
// "missing" cannot be pulled, "crash" exits with 1, and "unready" runs but never gets Ready. A pod
// also waits for a Node that matches its nodeSelector, and for its claims, Secrets and ConfigMaps.
package kubelet

import (
	"context"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 4
	// The timeout only turns a hang into a failure.
	startTimeout = 2 * time.Minute
	firstRetry   = 10 * time.Millisecond
	longestRetry = 2 * time.Second
	// Conflicts with the controllers are usual, so only a failure that lasts is logged.
	failuresBeforeLog = 10
)

// A task names a pod or a claim to look at.
type task struct {
	isClaim bool
	key     string
}

type kubelet struct {
	client       coreclient.CoreV1Interface
	queue        workqueue.TypedRateLimitingInterface[task]
	pods, claims cache.Store
}

// Start registers the Node, and returns once the stand-in runs. It stops when ctx ends.
func Start(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS = "kubelet", -1
	// Pod Security would repeat its warnings for each write.
	config.WarningHandler = rest.NoWarnings{}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := registerNode(starting, client.Nodes()); err != nil {
		return fmt.Errorf("registering the Node: %w", err)
	}

	k := &kubelet{
		client: client,
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, longestRetry)),
	}
	context.AfterFunc(ctx, k.queue.ShutDown)
	var synced []cache.InformerSynced
	watch := func(resource string, example runtime.Object, changed func(metav1.Object)) cache.Store {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
			ObjectType:    example,
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc:    func(object any) { changed(object.(metav1.Object)) },
				UpdateFunc: func(_, object any) { changed(object.(metav1.Object)) },
			},
		})
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
		return store
	}
	k.pods = watch("pods", &corev1.Pod{}, k.addPod)
	k.claims = watch("persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, func(claim metav1.Object) {
		k.queue.Add(task{isClaim: true, key: cache.MetaObjectToName(claim).String()})
		k.wakePods(claim)
	})
	watch("secrets", &corev1.Secret{}, k.wakePods)
	watch("configmaps", &corev1.ConfigMap{}, k.wakePods)
	watch("nodes", &corev1.Node{}, k.wakePods)
	if !cache.WaitForCacheSync(starting.Done(), synced...) {
		return fmt.Errorf("listing what the kubelet watches: %w", context.Cause(starting))
	}
	for range workers {
		go k.work(ctx)
	}
	return nil
}

func (k *kubelet) addPod(pod metav1.Object) {
	k.queue.Add(task{key: cache.MetaObjectToName(pod).String()})
}

// wakePods looks again at the pods that could be waiting for an object.
func (k *kubelet) wakePods(object metav1.Object) {
	for _, cached := range k.pods.List() {
		pod := cached.(*corev1.Pod)
		if (object.GetNamespace() == "" || object.GetNamespace() == pod.Namespace) && !hasCondition(pod.Status, corev1.PodReady) {
			k.addPod(pod)
		}
	}
}

func (k *kubelet) work(ctx context.Context) {
	for {
		next, stopped := k.queue.Get()
		if stopped {
			return
		}
		if err := k.sync(ctx, next); err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil {
			k.queue.Forget(next)
		} else {
			if k.queue.NumRequeues(next) == failuresBeforeLog {
				log.Printf("The kubelet's stand-in keeps failing on %s: %v", next.key, err)
			}
			k.queue.AddRateLimited(next)
		}
		k.queue.Done(next)
	}
}

func (k *kubelet) sync(ctx context.Context, next task) error {
	store := k.pods
	if next.isClaim {
		store = k.claims
	}
	cached, _, err := store.GetByKey(next.key)
	switch object := cached.(type) {
	case *corev1.Pod:
		return k.syncPod(ctx, object.DeepCopy())
	case *corev1.PersistentVolumeClaim:
		return k.syncClaim(ctx, object.DeepCopy())
	}
	return err
}
