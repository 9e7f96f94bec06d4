package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const watchers = 200

var watchWork = work{name: fmt.Sprintf("one event to one of %d watchers", watchers), isShort: true, target: 10}

// measureWatch gives the cost of one event to one watcher, with its share of the write that caused it.
// In each step every writer makes one change. A latency runs until the last watcher has them all.
func measureWatch(ctx context.Context, s *side, writers int) (sample, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	change := func(image string) error {
		return together(writers, func(c *worker) error {
			name := fmt.Sprint("watched-", c.number)
			_, err := c.one(ctx, s, apply(s, name, image), name, image)
			return err
		})
	}
	image := func(serial int) string { return fmt.Sprintf("example.com/web:%d-", serial) }
	err := change(image(nextSerial()))
	// The aggregator may drop a write while it cancels the last round's watches: see docs/limits.md.
	if err != nil && strings.Contains(err.Error(), "body closed by handler") {
		err = change(image(nextSerial()))
	}
	if err != nil {
		return sample{}, err
	}
	now, _, err := new(worker).exchange(ctx, s, request{method: http.MethodGet, namespace: writeNamespace, path: "components?limit=1"})
	if err != nil {
		return sample{}, err
	}
	streams := make([]*bufio.Reader, watchers)
	for index := range streams {
		path := "components?watch=true&resourceVersion=" + now.Metadata.ResourceVersion
		response, err := s.open(ctx, request{method: http.MethodGet, namespace: writeNamespace, path: path})
		if err != nil {
			return sample{}, err
		}
		defer response.Body.Close()
		streams[index] = bufio.NewReader(response.Body)
	}
	step := func(_ context.Context, _ *side, _ *worker, serial int) (time.Duration, error) {
		began, wanted := time.Now(), []byte(image(serial))
		if err := change(image(serial)); err != nil {
			return 0, err
		}
		for _, stream := range streams {
			for range writers {
				event, err := stream.ReadSlice('\n')
				if err != nil || !bytes.Contains(event, []byte(`"MODIFIED"`)) || !bytes.Contains(event, wanted) {
					return 0, fmt.Errorf("wanted the change to %s, got %.300s (%v)", wanted, event, err)
				}
			}
		}
		return time.Since(began), nil
	}
	result, err := measure(ctx, s, work{operations: max(200/writers, 20), do: step}, 1)
	events := time.Duration(watchers * writers)
	result.cpu, result.proxyCPU, result.wall = result.cpu/events, result.proxyCPU/events, result.wall/events
	return result, err
}
