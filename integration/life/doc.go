// Package life holds the tests that run an installation on real processes for many times its retention and its size,
// while things go wrong, and then audit it. docs/guarantees.md has the method. They run on Linux.
package life
