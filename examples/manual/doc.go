// Package manual holds the Go snippets of the pages in docs/, as tests.
package manual
