package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
)

// A request that is rarer than this for each application is the control plane's own, or is made only once.
const rareRequest = 0.05

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// requestCounts has the numbers of finished requests, by names such as "deployments/status PATCH 200".
type requestCounts map[string]float64

// countRequests adds up those of kube-apiserver and of our server, since the aggregator does not count what it passes on.
func countRequests(ctx context.Context, cluster *controlplane.Cluster) (requestCounts, error) {
	servers := []*rest.Config{cluster.Admin}
	if cluster.Server != nil {
		servers = append(servers, cluster.DirectAdmin(cluster.Server))
	}
	counts := requestCounts{}
	for _, server := range servers {
		connected, err := client.New(server)
		if err != nil {
			return nil, err
		}
		metrics, err := connected.Fetch(ctx, "/metrics")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(metrics)) {
			if err := counts.add(line); err != nil {
				return nil, err
			}
		}
	}
	return counts, nil
}

func (counts requestCounts) add(line string) error {
	if !strings.HasPrefix(line, "apiserver_request_total{") {
		return nil
	}
	labels := map[string]string{}
	for _, match := range metricLabel.FindAllStringSubmatch(line, -1) {
		labels[match[1]] = match[2]
	}
	name := fmt.Sprint(cmp.Or(strings.Trim(labels["resource"]+"/"+labels["subresource"], "/"), "(no resource)"), " ", labels["verb"], " ", labels["code"])
	if labels["dry_run"] != "" {
		name += " (dry run)"
	}
	count, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
	counts[name] += count
	return err
}

func (counts requestCounts) printSince(before requestCounts, applications int, out io.Writer) {
	fmt.Fprintln(out, "Requests for each Application, with the benchmark's own creates and writes of Deployments' status:")
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if each := (counts[name] - before[name]) / float64(applications); each >= rareRequest {
			fmt.Fprintf(out, "  %6.2f %s\n", each, name)
		}
	}
}
