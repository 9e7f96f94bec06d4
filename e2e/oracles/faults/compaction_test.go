package faults

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

func isCompacted(t *testing.T, etcd *controlplane.Etcd, revision int64) bool {
	code, err := callGateway(t.Context(), etcd.Endpoints[0], "/v3/kv/range", map[string]any{"key": []byte("any"), "revision": revision})
	expect.NoError(t, err)
	return code == http.StatusBadRequest
}

func awaitCompaction(t *testing.T, etcd *controlplane.Etcd, revision int64) {
	t.Helper()
	expect.Eventually(t, "a compaction", func() error {
		if !isCompacted(t, etcd, revision) {
			return errors.New("the revision is still there")
		}
		return nil
	})
}

// rewrite stores a large object anew, and returns the status code.
func rewrite(t *testing.T, server componentClient, count int) int {
	body := manifest("large", fmt.Sprint(count, strings.Repeat("x", 200<<10)), "")
	method, path := http.MethodPatch, "/large"
	if count == 0 {
		method, path = http.MethodPost, ""
	}
	reply, err := server.client.Do(t.Context(), componentRequest(method, path, body))
	expect.NoError(t, err)
	return reply.Code
}

func TestCompactionKeepsAnEtcdOfOurOwnFromFilling(t *testing.T) {
	const bursts, burstLength = 12, 8
	fixture.ForEachEtcd(t, func(t *testing.T, release controlplane.EtcdRelease) {
		// Under half of what is written.
		options := controlplane.EtcdOptions{Release: release, Flags: []string{fmt.Sprint("--quota-backend-bytes=", 8<<20)}}
		etcd := fixture.StartEtcd(t, options)
		compacting, server := startServer(t, append(etcd.Flags(), "--etcd-compaction-interval=200ms")...)
		for count := range bursts * burstLength {
			if code := rewrite(t, server, count); code >= 300 {
				t.Fatalf("write %d got %d", count, code)
			}
			if count%burstLength == burstLength-1 {
				awaitCompaction(t, etcd, statuses(t, etcd)[0].Header.Revision)
			}
		}

		compacting.Kill()
		_, server = startServer(t, append(etcd.Flags(), "--etcd-compaction-interval=0")...)
		code := http.StatusOK
		for count := 1; count <= bursts*burstLength && code == http.StatusOK; count++ {
			code = rewrite(t, server, count)
		}
		expect.Equal(t, "the last answer without compaction", code, http.StatusInsufficientStorage)
	})
}

// A slow machine only makes history last longer.
func TestASharedEtcdKeepsAWholeIntervalOfHistory(t *testing.T) {
	t.Parallel()
	for range replicaCount {
		startServer(t, append(cluster.Etcd.Flags(), "--etcd-prefix=/compacting", "--etcd-compaction-interval="+compactionInterval.String())...)
	}
	// wasCurrent has, for each revision, a time when it was still the latest or yet to come.
	wasCurrent, compacted := map[int64]time.Time{}, 0
	expect.Eventually(t, "several compactions", func() error {
		asked := time.Now()
		wasCurrent[statuses(t, cluster.Etcd)[0].Header.Revision] = asked
		before := len(wasCurrent)
		for revision, then := range wasCurrent {
			if isCompacted(t, cluster.Etcd, revision) {
				delete(wasCurrent, revision)
				if age := time.Since(then); age < compactionInterval {
					t.Errorf("revision %d was compacted after %s", revision, age)
				}
			}
		}
		if compacted += min(1, before-len(wasCurrent)); compacted < 5 {
			return fmt.Errorf("there were %d", compacted)
		}
		return nil
	})
}
