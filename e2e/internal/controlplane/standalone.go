package controlplane

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Standalone is a running `oam-apiserver serve --standalone`.
type Standalone struct {
	*Process
	// Admin comes from the kubeconfig that the server wrote at its last start.
	Admin   *rest.Config
	Kubectl Kubectl
}

// StartStandalone starts a server that keeps its files in dir, and its objects in dir/data unless the flags name an etcd.
func StartStandalone(ctx context.Context, dir string, flags ...string) (*Standalone, error) {
	path, err := ServerPath()
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	s := &Standalone{Kubectl: Kubectl{Kubeconfig: filepath.Join(data, "kubeconfig"), Home: dir}}
	s.Process = &Process{
		Name: "oam-apiserver", dir: dir, path: path,
		args:  append([]string{"serve", "--standalone", "--data-dir=" + data, "--secure-port=0"}, flags...),
		ready: s.loadKubeconfig,
	}
	if err := s.Start(ctx); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// Start starts the server on the data that it had before, and on a new port.
func (s *Standalone) Start(ctx context.Context) error {
	// The server writes its kubeconfig when it is ready, so the old one has to go first.
	if err := os.Remove(s.Kubectl.Kubeconfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.Process.Start(ctx)
}

func (s *Standalone) loadKubeconfig(context.Context) error {
	file, err := clientcmd.LoadFromFile(s.Kubectl.Kubeconfig)
	if err != nil {
		return err
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return err
	}
	if s.Admin, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig(); err != nil {
		return err
	}
	s.Admin.QPS = -1
	return nil
}
