package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	clockTick    = 10 * time.Millisecond // the unit of /proc/PID/stat on every Linux
	memoryPeriod = 500 * time.Millisecond
)

func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // a process that has ended counts in its parent
	return data
}

// statFields returns the fields of /proc/PID/stat from the third on.
func statFields(pid int) [][]byte {
	stat := procFile(pid, "stat")
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func labelled(data []byte, label string) int64 {
	if _, rest, found := bytes.Cut(data, []byte("\n"+label)); found {
		return number(bytes.Fields(rest)[0])
	}
	return 0
}

// family returns the processes and all their descendants, each once.
func family(roots []int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if fields := statFields(pid); len(fields) > 1 {
				parent := int(number(fields[1]))
				children[parent] = append(children[parent], pid)
			}
		}
	}
	all := slices.Clone(roots)
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// cpuTime is what the processes have used so far, with their children.
func cpuTime(roots []int) (used time.Duration) {
	const firstTime, lastTime = 11, 14 // user and system time, its own and its ended children's
	for _, pid := range family(roots) {
		if fields := statFields(pid); len(fields) > lastTime {
			for _, ticks := range fields[firstTime : lastTime+1] {
				used += time.Duration(number(ticks)) * clockTick
			}
		}
	}
	return used
}

// meter watches all processes of a run, and the engine's among them.
type meter struct {
	all, engine []int
}

// spent is what was used between two moments. Memory is the peak.
type spent struct {
	cpu, engineCPU       time.Duration
	memory, engineMemory int64
}

// watch measures until ctx ends.
func (m meter) watch(ctx context.Context) (s spent) {
	all, engine := cpuTime(m.all), cpuTime(m.engine)
	// Finding the processes costs too much to repeat.
	everyone, engines := family(m.all), family(m.engine)
	for ended := false; !ended; {
		select {
		case <-time.After(memoryPeriod):
		case <-ctx.Done():
			ended = true
			s.cpu, s.engineCPU = cpuTime(m.all)-all, cpuTime(m.engine)-engine
			everyone, engines = family(m.all), family(m.engine)
		}
		var memory, engineMemory int64
		for _, pid := range everyone {
			size := residentBytes(pid, ended)
			if memory += size; slices.Contains(engines, pid) {
				engineMemory += size
			}
		}
		s.memory, s.engineMemory = max(s.memory, memory), max(s.engineMemory, engineMemory)
	}
	return s
}

// residentBytes leaves out mapped files. A fair share of shared memory is slow to read, so it is optional.
func residentBytes(pid int, withShared bool) int64 {
	kilobytes := labelled(procFile(pid, "status"), "RssAnon:")
	if withShared {
		kilobytes += labelled(procFile(pid, "smaps_rollup"), "Pss_Shmem:")
	}
	return kilobytes << 10
}
