package controlplane

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	// StoreRecord is the ConfigMap in kube-system that identifies the server's store, so that the server notices a lost one.
	StoreRecord = "oam-apiserver-store"
	// UsualRecord is the flag that selects StoreRecord. It is for the server behind the aggregator, and for any that replaces it.
	UsualRecord = recordFlag + StoreRecord

	recordFlag = "--store-record="
)

// NewRecord returns a --store-record flag with a new name, for servers that have a store of their own.
// It grants the same rights to that ConfigMap as apiservice/ grants to StoreRecord.
func (c *Cluster) NewRecord(ctx context.Context) (string, error) {
	client, err := kubernetes.NewForConfig(c.Admin)
	if err != nil {
		return "", err
	}
	meta := metav1.ObjectMeta{Name: fmt.Sprint(StoreRecord, "-", c.nextID.Add(1))}
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{meta.Name}, Verbs: []string{"create", "patch"},
	}}}
	if _, err := client.RbacV1().Roles(metav1.NamespaceSystem).Create(ctx, role, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: serviceNamespace, Name: serviceName}},
	}
	_, err = client.RbacV1().RoleBindings(metav1.NamespaceSystem).Create(ctx, binding, metav1.CreateOptions{})
	return recordFlag + meta.Name, err
}

// withStoreRecord adds the flag for a new store record, unless the flags already name one.
func (c *Cluster) withStoreRecord(ctx context.Context, flags []string) ([]string, error) {
	if slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, recordFlag) }) {
		return flags, nil
	}
	record, err := c.NewRecord(ctx)
	return append(slices.Clone(flags), record), err
}

var acceptingCommand = regexp.MustCompile(`run: kubectl (-n kube-system annotate [-a-z0-9 ./]+=[0-9a-f]+)`)

// Accept runs the kubectl command that a server's 503 gives for accepting a loss or hidden CRDs.
func (k Kubectl) Accept(ctx context.Context, message string) error {
	found := acceptingCommand.FindStringSubmatch(message)
	if found == nil {
		return fmt.Errorf("there is no command in %q", message)
	}
	_, err := k.Run(ctx, "", strings.Fields(found[1])...)
	return err
}
