package faults

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"

	"oam-apiserver/e2e/internal/controlplane"
)

// node is a replica or a member of etcd.
type node struct {
	isMember bool
	index    int
}

// network relays the connections between nodes. A partition holds their bytes
// back and delivers them when it heals, as TCP does, so writes can land late.
type network struct {
	ctx context.Context

	changed *sync.Cond
	isCut   func(a, b node) bool
	// peers has the URL by which each member names itself to the others.
	peers map[node]string
	// open has both ends of each relayed connection, by its caller's.
	open map[net.Conn]link
}

type link struct {
	from, to node
	callee   net.Conn
}

func newNetwork(ctx context.Context) *network {
	n := &network{ctx: ctx, changed: sync.NewCond(&sync.Mutex{}), peers: map[node]string{}, open: map[net.Conn]link{}}
	context.AfterFunc(ctx, n.heal)
	return n
}

func (n *network) cut(isCut func(a, b node) bool) {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	n.isCut = isCut
	n.changed.Broadcast()
}

func (n *network) heal() {
	n.cut(nil)
}

// reset breaks the connections that cross the partition, as a long one would.
func (n *network) reset() {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	for caller, link := range n.open {
		if n.separates(link.from, link.to) {
			caller.Close()
			link.callee.Close()
		}
	}
}

func (n *network) separates(a, b node) bool {
	return n.isCut != nil && (n.isCut(a, b) || n.isCut(b, a))
}

func (n *network) await(a, b node) {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	for n.separates(a, b) {
		n.changed.Wait()
	}
}

// forReplica returns the address at which one replica reaches a member.
func (n *network) forReplica(replica, member int, address string) (string, error) {
	return n.listen(node{true, member}, address, func([]byte) node { return node{false, replica} })
}

// forPeers returns the address at which all other members reach one. They are
// told apart by their first request, which has their own URL in a header.
func (n *network) forPeers(member int, address string) (string, error) {
	self := node{true, member}
	relay, err := n.listen(self, address, func(greeting []byte) node {
		n.changed.L.Lock()
		defer n.changed.L.Unlock()
		for peer, url := range n.peers {
			if bytes.Contains(greeting, []byte(url)) {
				return peer
			}
		}
		return self
	})
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	n.peers[self] = "http://" + relay
	return relay, err
}

func (n *network) listen(to node, address string, identify func(greeting []byte) node) (string, error) {
	listener, err := net.Listen("tcp", controlplane.Loopback(0))
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(caller, to, address, identify)
		}
	}()
	return listener.Addr().String(), nil
}

func (n *network) relay(caller net.Conn, to node, address string, identify func([]byte) node) {
	defer caller.Close()
	callee, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer callee.Close()
	greeting := make([]byte, 4096)
	length, _ := caller.Read(greeting)
	from := identify(greeting[:length])
	n.changed.L.Lock()
	n.open[caller] = link{from, to, callee}
	n.changed.L.Unlock()
	defer func() {
		n.changed.L.Lock()
		defer n.changed.L.Unlock()
		delete(n.open, caller)
	}()
	pass := func(destination net.Conn, source io.Reader) {
		// An error is one end going away, which the other learns as it would without a relay.
		_, _ = io.Copy(held{destination, func() { n.await(from, to) }}, source)
		n.await(from, to)
		_ = destination.(*net.TCPConn).CloseWrite()
	}
	var directions sync.WaitGroup
	directions.Go(func() { pass(callee, io.MultiReader(bytes.NewReader(greeting[:length]), caller)) })
	pass(caller, callee)
	directions.Wait()
}

// held writes once wait returns.
type held struct {
	destination io.Writer
	wait        func()
}

func (h held) Write(data []byte) (int, error) {
	h.wait()
	return h.destination.Write(data)
}
