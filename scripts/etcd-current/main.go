// Command etcd-current is a current etcd release, built from source because
// conda-forge packages only 3.4. It has a module of its own so that etcd's
// dependencies do not constrain those of the test suite.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
