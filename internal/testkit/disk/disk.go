//go:build linux

package disk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// Disk is a mounted file system.
type Disk struct {
	// Dir is where it is mounted.
	Dir string

	t      testing.TB
	server *fuse.Server

	mu        sync.Mutex
	tree      *tree
	full, off bool
	// moment and kill are those of a cut that is to come.
	moment Moment
	kill   func()
}

// Mount returns an empty disk that is unmounted when the test ends. It fails where FUSE is missing or not permitted.
func Mount(t testing.TB) (*Disk, error) {
	d := &Disk{Dir: t.TempDir(), t: t, tree: newTree()}
	if err := d.mount(); err != nil {
		return nil, err
	}
	t.Cleanup(d.unmount)
	return d, nil
}

func (d *Disk) mount() (err error) {
	cached := time.Hour // nothing changes behind the kernel's back while it is mounted
	d.server, err = fs.Mount(d.Dir, &inode{disk: d, node: d.tree.root}, &fs.Options{
		EntryTimeout: &cached, AttrTimeout: &cached,
		MountOptions: fuse.MountOptions{Name: "testdisk", DirectMount: true, DisableXAttrs: true},
	})
	keepDeviceFromChildren()
	return err
}

// keepDeviceFromChildren does what go-fuse leaves out when it mounts directly. A child that inherited the device would
// keep the mount alive if the test were killed, and then wait for ever for an answer from it.
func keepDeviceFromChildren() {
	open, _ := filepath.Glob("/proc/self/fd/*") // the pattern is well formed
	for _, link := range open {
		if target, _ := os.Readlink(link); target == "/dev/fuse" {
			fd, _ := strconv.Atoi(filepath.Base(link))
			syscall.CloseOnExec(fd)
		}
	}
}

func (d *Disk) unmount() {
	if err := d.server.Unmount(); err != nil {
		d.t.Fatalf("unmounting the disk: %v", err)
	}
}

// Fill makes the disk refuse whatever needs more room, until free is called.
func (d *Disk) Fill() (free func()) {
	set := func(full bool) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.full = full
	}
	set(true)
	return func() { set(false) }
}

// Moment is when the power is cut.
type Moment int

const (
	// Now is whatever is going on.
	Now Moment = iota
	// BeforeASync is when a program next asks for a sync of data.
	BeforeASync
	// AfterARemoval is when a program next asks for a sync of data that it wrote before it removed or replaced a file
	// in the same directory. If it counted on the new data when it dropped the old, both are lost.
	AfterARemoval
)

// Cut cuts the power at a moment, or when patience runs out, and reports whether the moment came. It calls kill before
// any program can see that the disk has stopped. Kill must not wait for a program that uses the disk.
func (d *Disk) Cut(moment Moment, patience time.Duration, kill func()) bool {
	killed := make(chan struct{})
	d.mu.Lock()
	d.moment, d.kill = moment, func() { kill(); close(killed) }
	d.mu.Unlock()
	if moment != Now {
		select {
		case <-killed:
			return true
		case <-time.After(patience):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.off {
		return true
	}
	d.switchOff()
	return moment == Now
}

func (d *Disk) switchOff() {
	d.kill()
	d.off, d.moment = true, Now
}

// PowerOn follows a Cut, once the programs that used the disk are gone. It discards what was not synced. Dice decide how
// many unforced changes to directories survive.
func (d *Disk) PowerOn(dice *rand.Rand) {
	d.unmount() // which empties the kernel's caches
	d.mu.Lock()
	all := len(d.tree.unforced)
	d.tree.cut([]int{0, dice.IntN(all + 1), all}[dice.IntN(3)])
	d.off = false
	d.mu.Unlock()
	if err := d.mount(); err != nil {
		d.t.Fatalf("mounting the disk again: %v", err)
	}
}

// do carries out one request of the kernel.
func (d *Disk) do(request func() syscall.Errno) syscall.Errno {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.off {
		return syscall.EIO
	}
	return request()
}

func (d *Disk) sync(n *node) syscall.Errno {
	// A sync takes about as long as a fast disk's, so that a coordinator measures it and groups its writes.
	// It spins, since on a busy machine the shortest sleep takes milliseconds.
	for began := time.Now(); time.Since(began) < 60*time.Microsecond; {
		continue
	}
	return d.do(func() syscall.Errno {
		if (d.moment == BeforeASync && len(n.unsynced) > 0) || (d.moment == AfterARemoval && n.exposed) {
			d.switchOff()
			return syscall.EIO
		}
		d.tree.sync(n)
		return fs.OK
	})
}
