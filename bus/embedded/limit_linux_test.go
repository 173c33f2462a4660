package embedded_test

import (
	"syscall"
	"testing"

	"github.com/sagajet/sagajet/bus/embedded"
)

func TestTheSizeLimitFollowsTheDisk(t *testing.T) {
	dir := t.TempDir()
	server, err := embedded.Start(embedded.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		t.Fatal(err)
	}
	// Other tests write to the disk meanwhile.
	if free, limit := int64(disk.Bavail)*disk.Bsize, server.MaxBytes(); limit < free/8 || limit > free/4 {
		t.Errorf("the limit is %d bytes on a disk with %d free", limit, free)
	}
}
