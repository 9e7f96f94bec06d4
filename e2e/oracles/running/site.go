package running

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	definitionsNamespace = "vela-system"
	requestsAtOnce       = 4
)

var applications = schema.GroupVersionResource{Group: controlplane.Group, Version: "v1beta1", Resource: "applications"}

// A Site is a control plane on which a controller runs Applications.
type Site struct {
	client dynamic.Interface
	mapper meta.RESTMapper
	// running are the examples whose Application the server has accepted.
	running []Example
}

// Install creates the definitions and the examples. An Application that the server refuses is not valid, and is left out.
func Install(ctx context.Context, config *rest.Config, collection Collection) (*Site, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(discoverer)
	if err != nil {
		return nil, err
	}
	s := &Site{mapper: restmapper.NewDiscoveryRESTMapper(groups)}
	if s.client, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	err = forEach(collection.BuiltIn, func(definition *object) error {
		return s.create(ctx, definitionsNamespace, definition, metav1.FieldValidationIgnore)
	})
	if err != nil {
		return nil, err
	}
	var guard sync.Mutex
	return s, forEach(collection.Examples, func(example Example) error {
		if err := s.install(ctx, example); isRefusal(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", example.Name, err)
		}
		guard.Lock()
		defer guard.Unlock()
		s.running = append(s.running, example)
		return nil
	})
}

func (s *Site) install(ctx context.Context, example Example) error {
	if err := s.create(ctx, "", &object{Object: manifest.Namespace(example.Namespace, "")}, metav1.FieldValidationStrict); err != nil {
		return err
	}
	for _, needed := range example.Needs {
		err := s.create(ctx, example.Namespace, needed, metav1.FieldValidationIgnore)
		if err != nil && !isRefusal(err) && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return s.create(ctx, example.Namespace, example.Application, metav1.FieldValidationStrict)
}

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || meta.IsNoMatchError(err)
}

func (s *Site) collection(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope == meta.RESTScopeRoot {
		namespace = ""
	}
	return s.client.Resource(mapping.Resource).Namespace(namespace), nil
}

func (s *Site) create(ctx context.Context, namespace string, written *object, fieldValidation string) error {
	collection, err := s.collection(written.GroupVersionKind(), namespace)
	if err != nil {
		return err
	}
	sent := written.DeepCopy()
	sent.SetNamespace("")
	sent.SetResourceVersion("")
	_, err = collection.Create(ctx, sent, metav1.CreateOptions{FieldValidation: fieldValidation})
	return err
}

// forEach works on a few items at once, and returns all their errors.
func forEach[T any](items []T, work func(T) error) error {
	var group sync.WaitGroup
	places, failures := make(chan struct{}, requestsAtOnce), make([]error, len(items))
	for index, item := range items {
		places <- struct{}{}
		group.Go(func() {
			failures[index] = work(item)
			<-places
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
