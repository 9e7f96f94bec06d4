package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Output is what a command printed.
type Output struct {
	Stdout, Stderr string
}

// Kubectl runs the pinned kubectl with a kubeconfig and a cache of its own.
type Kubectl struct {
	Kubeconfig string
	// Home takes the place of the user's home folder, and so holds the cache.
	Home string
	// Environment holds further variables, as NAME=value.
	Environment []string
}

// Run runs kubectl with the given standard input.
func (k Kubectl) Run(ctx context.Context, stdin string, args ...string) (Output, error) {
	return k.RunTool(ctx, stdin, "kubectl", args...)
}

// RunTool runs another of the pinned tools, such as helm4, with the same kubeconfig.
func (k Kubectl) RunTool(ctx context.Context, stdin, tool string, args ...string) (Output, error) {
	path, err := ToolPath(tool)
	if err != nil {
		return Output{}, err
	}
	return k.runProgram(ctx, stdin, path, args...)
}

// runProgram runs a program with the pinned kubectl first on its PATH, and with this kubeconfig.
func (k Kubectl) runProgram(ctx context.Context, stdin, path string, args ...string) (Output, error) {
	kubectl, err := ToolPath("kubectl")
	if err != nil {
		return Output{}, err
	}
	environment := append(isolatedEnvironment(k.Home),
		"KUBECONFIG="+k.Kubeconfig,
		"PATH="+filepath.Dir(kubectl)+string(os.PathListSeparator)+os.Getenv("PATH"))
	return runCommand(ctx, append(environment, k.Environment...), stdin, path, args...)
}

func runCommand(ctx context.Context, environment []string, stdin, path string, args ...string) (Output, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, path, args...)
	command.Env = environment
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := command.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(path), strings.Join(args, " "), err, stderr.String())
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String()}, err
}

func writeKubeconfig(path string, config *rest.Config) error {
	const name = "loopback"
	file := clientcmdapi.NewConfig()
	file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{
		Token:                 config.BearerToken,
		ClientCertificateData: config.CertData,
		ClientKeyData:         config.KeyData,
	}
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	file.CurrentContext = name
	return clientcmd.WriteToFile(*file, path)
}

// WithCertificate returns a copy of config whose only credential is pair.
func WithCertificate(config *rest.Config, pair KeyPair) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config
}

// WithToken returns a copy of config whose only credential is token.
func WithToken(config *rest.Config, token string) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	return config
}
