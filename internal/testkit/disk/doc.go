// Package disk is a file system in memory that a test can fill up, or cut the power of. It needs Linux, and FUSE.
//
// A cut keeps only what a journalling file system promises to keep:
//
//   - A file's data is what it was at the file's last sync.
//   - Changes to directories (creating, renaming and removing) reach the disk in the order made. Syncing a directory
//     forces its own, and syncing a file forces the one that gave it its name, each with all before them. Of those that
//     were never forced, the first so many survive: none, some or all.
package disk
