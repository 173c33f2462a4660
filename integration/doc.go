// Package integration holds the tests that run whole sagas on real NATS servers and real processes.
package integration
