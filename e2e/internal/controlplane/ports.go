package controlplane

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// Ports come from below the kernel's ephemeral range. Otherwise an outgoing
// connection could take one while its process is being restarted.
var firstPort, portCount = 15000, 15000

var usedPorts sync.Map

// The commands have a range of their own, because `make corpus` runs them beside the tests.
func init() {
	if !testing.Testing() {
		firstPort, portCount = 7000, 3000
	}
}

// UseSparePorts switches to a separate range of ports. The package that runs at the same time as the
// others calls it, so that it cannot take the port of a process that one of them is restarting.
func UseSparePorts() {
	firstPort, portCount = 11000, 4000
}

// UsePlaygroundPorts switches to a further range. `make cluster` calls it, since the console's tests run that beside other tests.
func UsePlaygroundPorts() {
	firstPort, portCount = 30000, 2700
}

// FreePort returns a port that is free on loopback. It never returns the same port twice.
func FreePort() (int, error) {
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		if _, taken := usedPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on loopback")
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
