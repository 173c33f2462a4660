//go:build linux

package disk

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// inode answers the kernel's requests about a node. The kernel has checked names and kinds before it asks, and it
// follows a write to a file that is open with O_SYNC by a sync.
type inode struct {
	fs.Inode
	disk *Disk
	node *node
}

// go-fuse answers for a method that is missing or misspelt, often with success.
var _ interface {
	fs.NodeLookuper
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeReaddirer
	fs.NodeMkdirer
	fs.NodeCreater
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeOpener
	fs.NodeReader
	fs.NodeWriter
	fs.NodeFsyncer
	fs.NodeStatfser
} = (*inode)(nil)

func (n *node) attributes() fuse.Attr {
	kind := uint32(syscall.S_IFREG)
	if n.entries != nil {
		kind = syscall.S_IFDIR
	}
	return fuse.Attr{Ino: n.ino, Mode: kind | 0o700, Size: uint64(len(n.data)), Nlink: 1}
}

func (i *inode) child(ctx context.Context, n *node, out *fuse.EntryOut) *fs.Inode {
	out.Attr = n.attributes()
	return i.NewInode(ctx, &inode{disk: i.disk, node: n}, fs.StableAttr{Ino: n.ino, Mode: out.Mode & syscall.S_IFMT})
}

func (i *inode) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (found *fs.Inode, errno syscall.Errno) {
	errno = i.disk.do(func() syscall.Errno {
		n := i.node.entries[name]
		if n == nil {
			return syscall.ENOENT
		}
		found = i.child(ctx, n, out)
		return fs.OK
	})
	return found, errno
}

func (i *inode) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return i.disk.do(func() syscall.Errno {
		out.Attr = i.node.attributes()
		return fs.OK
	})
}

func (i *inode) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return i.disk.do(func() syscall.Errno {
		if size, set := in.GetSize(); set {
			i.node.write(nil, int(size), int(size))
		}
		out.Attr = i.node.attributes()
		return fs.OK
	})
}

func (i *inode) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	var entries []fuse.DirEntry
	errno := i.disk.do(func() syscall.Errno {
		for name, n := range i.node.entries {
			entries = append(entries, fuse.DirEntry{Name: name, Ino: n.ino, Mode: n.attributes().Mode})
		}
		return fs.OK
	})
	return fs.NewListDirStream(entries), errno
}

func (i *inode) make(ctx context.Context, name string, directory bool, out *fuse.EntryOut) (made *fs.Inode, errno syscall.Errno) {
	errno = i.disk.do(func() syscall.Errno {
		if i.disk.full {
			return syscall.ENOSPC
		}
		made = i.child(ctx, i.disk.tree.create(entry{i.node, name}, directory), out)
		return fs.OK
	})
	return made, errno
}

func (i *inode) Mkdir(ctx context.Context, name string, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return i.make(ctx, name, true, out)
}

func (i *inode) Create(ctx context.Context, name string, _, _ uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	made, errno := i.make(ctx, name, false, out)
	return made, nil, 0, errno
}

func (i *inode) Unlink(_ context.Context, name string) syscall.Errno {
	return i.disk.do(func() syscall.Errno {
		if len(i.node.entries[name].entries) > 0 {
			return syscall.ENOTEMPTY
		}
		i.disk.tree.remove(entry{i.node, name})
		return fs.OK
	})
}

func (i *inode) Rmdir(ctx context.Context, name string) syscall.Errno { return i.Unlink(ctx, name) }

func (i *inode) Rename(_ context.Context, name string, newParent fs.InodeEmbedder, newName string, _ uint32) syscall.Errno {
	return i.disk.do(func() syscall.Errno {
		to := entry{newParent.(*inode).node, newName}
		if old := to.node(); old != nil && len(old.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		i.disk.tree.rename(entry{i.node, name}, to)
		return fs.OK
	})
}

func (*inode) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_KEEP_CACHE, fs.OK
}

func (i *inode) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	errno := i.disk.do(func() syscall.Errno {
		into = into[:copy(into, i.node.data[min(int(offset), len(i.node.data)):])]
		return fs.OK
	})
	return fuse.ReadResultData(into), errno
}

func (i *inode) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	return uint32(len(data)), i.disk.do(func() syscall.Errno {
		size := max(int(offset)+len(data), len(i.node.data))
		if i.disk.full && size > len(i.node.data) {
			return syscall.ENOSPC
		}
		i.node.write(data, int(offset), size)
		return fs.OK
	})
}

func (i *inode) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	return i.disk.sync(i.node)
}

func (i *inode) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	const blockBytes, blocks = 4096, 1 << 28
	return i.disk.do(func() syscall.Errno {
		*out = fuse.StatfsOut{Bsize: blockBytes, Frsize: blockBytes, Blocks: blocks, NameLen: 255}
		if !i.disk.full {
			out.Bfree, out.Bavail = blocks, blocks
		}
		return fs.OK
	})
}
