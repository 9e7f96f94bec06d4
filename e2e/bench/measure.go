package bench

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// crowd is how many clients stand for a busy cluster.
const crowd = 16

// serials hands out numbers, so that no two operations write the same thing.
var serials atomic.Int64

func nextSerial() int {
	return int(serials.Add(1))
}

// A sample is one round of one work on one side. All but the latencies are for one operation.
type sample struct {
	cpu, proxyCPU, wall time.Duration
	latencies           []time.Duration
}

func (s *side) usedCPU() (serving, proxy time.Duration, err error) {
	if serving, err = cpuTime(s.serving); err == nil && s.proxy != nil {
		proxy, err = cpuTime(s.proxy)
	}
	return serving, proxy, err
}

// together runs do for each of the clients at once.
func together(clients int, do func(*worker) error) error {
	var group sync.WaitGroup
	failures := make([]error, clients)
	for number := range clients {
		group.Go(func() { failures[number] = do(&worker{number: number}) })
	}
	group.Wait()
	return errors.Join(failures...)
}

// measure runs one round. A lone client's wall time leaves out the checking of replies; that of
// several is the round's length over its operations.
func measure(ctx context.Context, s *side, w work, clients int) (result sample, err error) {
	each := w.operations
	if clients > 1 {
		each = 2 * w.operations / clients
	}
	result.latencies = make([]time.Duration, each*clients)
	servingBefore, proxyBefore, err := s.usedCPU()
	if err != nil {
		return result, err
	}
	began := time.Now()
	err = together(clients, func(c *worker) (err error) {
		for index := c.number * each; index < (c.number+1)*each && err == nil; index++ {
			result.latencies[index], err = w.do(ctx, s, c, nextSerial())
		}
		return err
	})
	wall := time.Since(began)
	if clients == 1 {
		wall = 0
		for _, latency := range result.latencies {
			wall += latency
		}
	}
	serving, proxy, usageErr := s.usedCPU()
	count := time.Duration(len(result.latencies))
	result.cpu, result.proxyCPU, result.wall = (serving-servingBefore)/count, (proxy-proxyBefore)/count, wall/count
	return result, errors.Join(err, usageErr)
}
