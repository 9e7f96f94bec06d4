package api

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

func TestEmbeddedStoreSurvivesKill(t *testing.T) {
	t.Parallel()
	server := startStandalone(t)
	namespace := newClient(t, server.Admin).newNamespace()
	acknowledged := map[string]string{}
	for range 3 {
		maps.Copy(acknowledged, writeUntilCrash(t, newClient(t, server.Admin).collection(components, namespace), server.Kill))
		expect.NoError(t, server.Start(t.Context()))
	}
	checkSurvivors(t, newClient(t, server.Admin).collection(components, namespace), acknowledged)
}

func TestASecondProcessLeavesTheEmbeddedStoreAlone(t *testing.T) {
	t.Parallel()
	server := startStandalone(t)
	c := newClient(t, server.Admin).collection(components, "default")
	c.add("before")
	kubeconfig, err := os.ReadFile(server.Kubectl.Kubeconfig)
	expect.NoError(t, err)

	data := filepath.Dir(server.Kubectl.Kubeconfig)
	output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "serve", "--standalone", "--secure-port=0", "--data-dir="+data)
	expect.Equal(t, "the second process failed", err != nil, true)
	contains(t, output.Stderr, data, "another process")

	after, err := os.ReadFile(server.Kubectl.Kubeconfig)
	expect.NoError(t, err)
	expect.Equal(t, "the kubeconfig", string(after), string(kubeconfig))
	c.add("after")
	sameStrings(t, "objects", c.list().expect(200).names(), "before", "after")
}

// A limit on the size of files stands for a full disk, which it would take privileges to make.
func TestAFullDiskRefusesWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	// The server inherits this, and then gets an error from the write as it would on a full disk.
	signal.Ignore(unix.SIGXFSZ)
	server := startStandalone(t)
	c := newClient(t, server.Admin).defineWidget().collection(components, "default")
	limitFiles := func(bytes uint64) {
		expect.NoError(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	changes := c.watchFromNow()
	limitFiles(8 << 20)

	acknowledged, large := map[string]string{}, strings.Repeat("x", 400<<10)
	for index := range 100 {
		name := fmt.Sprint("large-", index)
		reply := c.create(c.manifest(name).with("spec.workload.spec.data", large))
		if reply.Code != 201 {
			contains(t, reply.refused(507, "InternalError").text("message"), "storage is full")
			c.get(name).refused(404, "NotFound")
			break
		}
		acknowledged[name] = reply.expect(201).text("metadata.uid")
		changes.expect("ADDED " + name)
	}
	if len(acknowledged) == 0 || len(acknowledged) == 100 {
		t.Fatalf("%d large objects fitted", len(acknowledged))
	}
	expect.Equal(t, "objects on the full disk", len(c.list().expect(200).names()), len(acknowledged))

	limitFiles(unix.RLIM_INFINITY)
	acknowledged["later"] = c.create(c.manifest("later").with("spec.workload.spec.data", large)).expect(201).text("metadata.uid")
	changes.expect("ADDED later")
	server.Kill()
	expect.NoError(t, server.Start(t.Context()))
	checkSurvivors(t, newClient(t, server.Admin).collection(components, "default"), acknowledged)
}

// killWhileCreating kills a new server as soon as its store's file has a length, under whatever name.
func killWhileCreating(t *testing.T, data string) {
	binary, err := controlplane.ServerPath()
	expect.NoError(t, err)
	command := exec.CommandContext(t.Context(), binary, "serve", "--standalone", "--secure-port=0", "--data-dir="+data)
	expect.NoError(t, command.Start())
	defer func() {
		expect.NoError(t, command.Process.Kill())
		_ = command.Wait()
	}()
	// Without a pause, since creating the file takes about a millisecond.
	for began := time.Now(); time.Since(began) < controlplane.Patience; {
		files, _ := os.ReadDir(data)
		for _, file := range files {
			if info, err := file.Info(); err == nil && info.Size() > 0 {
				return
			}
		}
	}
	t.Fatal("the server created no file")
}

func TestAKillWhileTheStoreIsCreatedLeavesNothingInTheWay(t *testing.T) {
	t.Parallel()
	for range 5 {
		dir := t.TempDir()
		killWhileCreating(t, filepath.Join(dir, "data"))
		server := fixture.StartStandalone(t, dir, "--no-built-ins")
		newClient(t, server.Admin).collection(components, "default").add("first")
		server.Kill()
	}
}

func TestADamagedStoreIsNeverTakenForANewOne(t *testing.T) {
	t.Parallel()
	whole := readFormat1(t, "objects.redb")
	for damage, content := range map[string][]byte{
		"emptied":            {},
		"zeroed":             make([]byte, len(whole)),
		"without its header": append(make([]byte, 4096), whole[4096:]...),
		"cut short":          whole[:4096],
	} {
		t.Run(damage, func(t *testing.T) {
			data := t.TempDir()
			path := filepath.Join(data, "objects.redb")
			expect.NoError(t, os.WriteFile(path, content, 0o600))
			output, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), "serve", "--standalone", "--secure-port=0", "--data-dir="+data)
			expect.Equal(t, "the server failed", err != nil, true)
			contains(t, output.Stderr, path, "the store is damaged")
			after, err := os.ReadFile(path)
			expect.NoError(t, err)
			expect.Equal(t, "the file is as it was", bytes.Equal(after, content), true)
		})
	}
}
