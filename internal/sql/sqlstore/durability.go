package sqlstore

import (
	"context"
	"slices"
)

// durabilityRule is a query for one setting, and the answers under which a commit may not survive a power cut.
type durabilityRule struct {
	query   string
	unsafe  []string
	warning string
}

var (
	postgresDurability = []durabilityRule{
		{"SHOW synchronous_commit", []string{"off"}, "synchronous_commit is off: set it to on"},
		{"SHOW fsync", []string{"off"}, "fsync is off: set it to on"},
	}
	mysqlDurability = []durabilityRule{
		{"SELECT @@innodb_flush_log_at_trx_commit", []string{"0", "2"}, "innodb_flush_log_at_trx_commit is 0 or 2: set it to 1"},
	}
	sqliteDurability = []durabilityRule{
		{"PRAGMA synchronous", []string{"0", "1"}, "synchronous is OFF or NORMAL: set it to FULL on every connection"},
		{"PRAGMA journal_mode", []string{"off", "memory"}, "journal_mode is OFF or MEMORY: use a file, and set it to WAL"},
	}
)

// DurabilityWarnings implements guard.DurabilityChecker. A setting that cannot be read gives none.
func (s *Store) DurabilityWarnings(ctx context.Context) (warnings []string) {
	for _, rule := range s.durability {
		values, err := collect(ctx, s, whole[string], rule.query)
		if err == nil && len(values) == 1 && slices.Contains(rule.unsafe, values[0]) {
			warnings = append(warnings, rule.warning)
		}
	}
	return warnings
}
