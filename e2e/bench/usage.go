package bench

import (
	"time"

	"golang.org/x/sys/unix"

	"oam-apiserver/e2e/internal/controlplane"
)

// cpuTime is what all of a process's threads have used. /proc counts it only in steps of 10 ms.
func cpuTime(process *controlplane.Process) (time.Duration, error) {
	const scheduledTime = 2
	var used unix.Timespec
	// The clock's number is made as in clock_getcpuclockid(3).
	err := unix.ClockGettime(int32(^process.PID()<<3|scheduledTime), &used)
	return time.Duration(used.Nano()), err
}
