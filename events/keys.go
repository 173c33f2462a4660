package events

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// IDKey returns the form in which a saga id appears in keys: a plain id as it is, any other as its SHA-256 in hex.
func IDKey(id string) string {
	const maxPlain = 100
	if id != "" && len(id) <= maxPlain && plain(id, "_-.") && !looksHashed(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}

// IDToken returns a saga id as one token of a subject or a KV key. Distinct ids give distinct tokens.
func IDToken(id string) string { return strings.ReplaceAll(IDKey(id), ".", "=") }

// StepKey returns a step's first idempotency key.
func StepKey(id, step string) string { return IDKey(id) + ":" + step }

// UndoKey returns the first idempotency key of a compensation's run.
func UndoKey(id, step string, run int) string {
	key := StepKey(id, step) + "/undo"
	if run > 1 {
		key += "/" + strconv.Itoa(run)
	}
	return key
}

// Partition returns the partition that holds a saga: FNV-1a of the id, modulo the number of partitions.
func Partition(id string, partitions int) int {
	hash := uint32(2166136261)
	for i := range len(id) {
		hash = (hash ^ uint32(id[i])) * 16777619
	}
	return int(hash % uint32(partitions))
}

func plain(s, punctuation string) bool {
	for i := range len(s) {
		c := s[i]
		letter := c|0x20 >= 'a' && c|0x20 <= 'z'
		if !letter && (c < '0' || c > '9') && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return true
}

func looksHashed(id string) bool {
	return len(id) == 2*sha256.Size && strings.Trim(id, "0123456789abcdefABCDEF") == ""
}
