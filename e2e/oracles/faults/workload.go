package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	replicaCount = 2
	watcherCount = 3
	// Each round has objects of its own. The search for an order is exponential
	// in the unknown writes to one object, and this keeps them few.
	objectsPerRound = 4
	thinkingTime    = 10 * time.Millisecond
	// afterFailure keeps a fault from flooding the history with unknown writes.
	afterFailure = 250 * time.Millisecond
	// watchSeconds makes watches resume often, and end with a bookmark.
	watchSeconds = 3
)

// workload is the clients. Two keep to each replica, so that a stuck replica
// does not silence the other, and the rest move between them.
type workload struct {
	replicas []componentClient
	round    atomic.Int64
	tokens   atomic.Int64
	// written counts each replica's acknowledged writes, the last of which had the revision newest.
	written [replicaCount]atomic.Int64
	newest  atomic.Int64
	// full counts the writes that found storage full.
	full atomic.Int64
	// readsOnly keeps the clients from writing.
	readsOnly atomic.Bool

	// gate is held by every request, and exclusively to stop them. It guards history and watchers.
	gate     sync.RWMutex
	history  *history
	watchers [watcherCount]watcher
}

type watcher struct {
	history *history
	session *session
}

// run returns when ctx ends.
func (w *workload) run(ctx context.Context, seed uint64) {
	var clients sync.WaitGroup
	for index := range 3 * replicaCount {
		clients.Go(func() { w.work(ctx, index/2, rand.New(rand.NewPCG(seed, uint64(index)))) })
	}
	for index := range w.watchers {
		clients.Go(func() { w.watch(ctx, index, rand.New(rand.NewPCG(^seed, uint64(index)))) })
	}
	clients.Wait()
}

func pick(home int, random *rand.Rand) int {
	if home < replicaCount {
		return home
	}
	return random.IntN(replicaCount)
}

func namesOf(round int64) (set string, names []string) {
	set = fmt.Sprintf("round-%d", round)
	for index := range objectsPerRound {
		names = append(names, fmt.Sprintf("%s.%d", set, index))
	}
	return set, names
}

func (w *workload) work(ctx context.Context, home int, random *rand.Rand) {
	lastSeen := map[string]operation{}
	var seenIn *history
	for ctx.Err() == nil {
		w.gate.RLock()
		if seenIn != w.history {
			seenIn, lastSeen = w.history, map[string]operation{}
		}
		result := w.step(ctx, pick(home, random), random, lastSeen)
		w.gate.RUnlock()
		if result == unknown || result == refused {
			time.Sleep(afterFailure)
		}
		time.Sleep(thinkingTime)
	}
}

func (w *workload) step(ctx context.Context, replica int, random *rand.Rand, lastSeen map[string]operation) outcome {
	set, names := namesOf(w.round.Load())
	op := operation{name: names[random.IntN(len(names))], call: now()}
	choice, token := random.IntN(10), fmt.Sprintf("write-%d", w.tokens.Add(1))
	if w.readsOnly.Load() {
		choice %= 4
	}
	method, path, body := http.MethodGet, "/"+op.name, ""
	switch last, wasSeen := lastSeen[op.name]; {
	case choice == 0:
		return w.list(ctx, replica, "?labelSelector=set%3D"+set, names)
	case choice < 4:
		op.verb = read
	case choice == 4:
		op.verb, method = remove, http.MethodDelete
	case choice < 7:
		op.verb, op.token, method, path, body = create, token, http.MethodPost, "", manifest(op.name, token, "")
	case choice == 7 && wasSeen:
		op.verb, op.token, op.expected, method = replace, token, last.result.token, http.MethodPut
		body = manifest(op.name, token, fmt.Sprintf(`"resourceVersion":"%d",`, last.revision))
	default:
		op.verb, op.token, method, body = patch, token, http.MethodPatch, manifest(op.name, token, "")
	}
	outcome, reply := w.send(ctx, replica, method, path, body)
	op.outcome, op.result, op.revision = outcome, reply.value(), reply.Metadata.ResourceVersion
	w.history.add(op)
	if op.revision != 0 {
		lastSeen[op.name] = op
	}
	if op.revision != 0 && op.verb != read {
		w.written[replica].Add(1)
		w.newest.Store(op.revision)
	}
	return outcome
}

func (w *workload) send(ctx context.Context, replica int, method, path, body string) (outcome, object) {
	outcome, reply, err := w.replicas[replica].send(ctx, method, path, body)
	if err != nil {
		w.history.complain(err)
	}
	if reply.Code == http.StatusInsufficientStorage {
		w.full.Add(1)
	}
	if outcome == unknown && method == http.MethodGet {
		return refused, reply
	}
	return outcome, reply
}

// list records a consistent list as a read of each of the names.
func (w *workload) list(ctx context.Context, replica int, query string, names []string) outcome {
	call := now()
	outcome, reply := w.send(ctx, replica, http.MethodGet, query, "")
	if outcome == refused {
		return outcome
	}
	values := reply.values()
	for _, name := range names {
		op := operation{name: name, verb: read, outcome: notFound, call: call}
		if found, ok := values[name]; ok {
			op.outcome, op.result = done, found
		}
		w.history.add(op)
	}
	return outcome
}

// watch does as an informer does: it resumes a watch for as long as it may, and otherwise lists again.
func (w *workload) watch(ctx context.Context, index int, random *rand.Rand) {
	var current watcher
	for ; ctx.Err() == nil; time.Sleep(thinkingTime) {
		if current.session == nil {
			current = w.beginSession(ctx, index, pick(index, random))
			continue
		}
		switch code := current.follow(ctx, w.replicas[pick(index, random)]); code {
		case http.StatusGone:
			current.session = nil
		case 0, http.StatusServiceUnavailable:
		default:
			current.history.complain(fmt.Errorf("a watch ended with %d", code))
		}
	}
}

func (w *workload) beginSession(ctx context.Context, index, replica int) watcher {
	w.gate.RLock()
	defer w.gate.RUnlock()
	outcome, reply := w.send(ctx, replica, http.MethodGet, "", "")
	if outcome != done {
		return watcher{}
	}
	begun := watcher{w.history, &session{listed: reply.values(), from: reply.Metadata.ResourceVersion}}
	w.history.locked(func() {
		w.history.sessions, w.watchers[index] = append(w.history.sessions, begun.session), begun
	})
	return begun
}

// follow records one watch, and returns the code of the error that ended it, if any.
func (w watcher) follow(ctx context.Context, replica componentClient) int {
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+requestTimeout)
	defer cancel()
	query := fmt.Sprintf("?watch=1&allowWatchBookmarks=1&timeoutSeconds=%d&resourceVersion=%d", watchSeconds, w.session.through())
	response, err := replica.client.Open(ctx, componentRequest(http.MethodGet, query, ""))
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	for decoder := json.NewDecoder(response.Body); response.StatusCode == http.StatusOK; {
		var event struct {
			Type   string
			Object object
		}
		var whole json.RawMessage
		if decoder.Decode(&whole) != nil {
			return 0
		}
		if err := json.Unmarshal(whole, &event); err != nil {
			w.history.complain(err)
		}
		if event.Type == "ERROR" {
			return event.Object.Code
		}
		seen := change{event.Type, event.Object.Metadata.Name, event.Object.value(), event.Object.Metadata.ResourceVersion}
		w.history.locked(func() { w.session.events = append(w.session.events, seen) })
	}
	return response.StatusCode
}

// watchersReached fails unless every watcher is in the present history, at the revision or past it.
func (w *workload) watchersReached(revision int64) (err error) {
	w.history.locked(func() {
		for index, watcher := range w.watchers {
			if watcher.history != w.history {
				err = fmt.Errorf("watcher %d has not listed since etcd was set up or restored", index)
			} else if position := watcher.session.through(); position < revision {
				err = fmt.Errorf("watcher %d is at %d, short of %d", index, position, revision)
			}
		}
	})
	return err
}
