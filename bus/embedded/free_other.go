//go:build !linux && !darwin

package embedded

func freeBytes(string) int64 { return 0 }
