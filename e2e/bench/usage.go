package bench

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"oam-apiserver/e2e/controlplane"
)

// cpuTime is what all of a process's threads have used. /proc counts it only in steps of 10 ms.
func cpuTime(process *controlplane.Process) (time.Duration, error) {
	const scheduledTime = 2
	var used unix.Timespec
	// The clock's number is made as in clock_getcpuclockid(3).
	err := unix.ClockGettime(int32(^process.PID()<<3|scheduledTime), &used)
	return time.Duration(used.Nano()), err
}

func residentMiB(process *controlplane.Process) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmRSS:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes / 1024, err
}
