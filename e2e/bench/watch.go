package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"
)

const watchers = 200

// measureWatch gives the cost of one event to one watcher, with its share of the write that caused it.
// A latency runs from sending that write until the last watcher has its event.
func measureWatch(ctx context.Context, s *side, serial *int) (sample, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e := new(exchanger)
	image := func() string { return fmt.Sprintf("example.com/web:%d-", *serial) }
	*serial++
	first, _, err := e.exchange(ctx, s, apply(s, "watched", image()))
	if err != nil {
		return sample{}, err
	}
	streams := make([]*bufio.Reader, watchers)
	for index := range streams {
		path := "components?watch=true&resourceVersion=" + first.Metadata.ResourceVersion
		response, err := s.open(ctx, request{method: http.MethodGet, namespace: writeNamespace, path: path})
		if err != nil {
			return sample{}, err
		}
		defer response.Body.Close()
		streams[index] = bufio.NewReader(response.Body)
	}
	result, err := measure(ctx, s, serial, work{operations: 50, do: func(ctx context.Context, s *side, _ int) (time.Duration, error) {
		began := time.Now()
		if _, err := e.one(ctx, s, apply(s, "watched", image()), "watched", image()); err != nil {
			return 0, err
		}
		for _, stream := range streams {
			event, err := stream.ReadBytes('\n')
			if err != nil || !bytes.Contains(event, []byte(`"MODIFIED"`)) || !bytes.Contains(event, []byte(image())) {
				return 0, fmt.Errorf("wanted the change to %s, got %.300s (%v)", image(), event, err)
			}
		}
		return time.Since(began), nil
	}})
	result.cpu, result.proxyCPU = result.cpu/watchers, result.proxyCPU/watchers
	return result, err
}
