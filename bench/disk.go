package main

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// flushDisk writes out what is waiting for dir's file system, so that no run pays for an earlier one. It returns the
// bytes that the device has taken so far, or 0 if it does not say. A process's own count would not do: it charges a
// whole folio, of up to megabytes, for each small write after a sync.
func flushDisk(dir string) int64 {
	const sectorsWritten, sectorBytes = 6, 512
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd) //nolint:errcheck // only read
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || unix.Syncfs(fd) != nil {
		return 0
	}
	counts, _ := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	if fields := bytes.Fields(counts); len(fields) > sectorsWritten {
		return number(fields[sectorsWritten]) * sectorBytes
	}
	return 0
}
