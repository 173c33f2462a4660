package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/participant"
)

// schemaVersion is the version that the .sql files make.
const schemaVersion = 1

var errMissing = errors.New("sagajet's tables are missing: set CreateSchema in the store's Config, " +
	"or give the statements of its package's Schema function to your migration tool")

// Prepare implements participant.Preparer. It looks before it creates, so tables that exist need no right to do that.
func (s *Store) Prepare(ctx context.Context) error {
	err := s.checkSchema(ctx)
	if !s.create || !errors.Is(err, errMissing) {
		return err
	}
	if err := s.createSchema(ctx); err != nil {
		return fmt.Errorf("creating sagajet's tables: %w", err)
	}
	return s.checkSchema(ctx)
}

func (s *Store) createSchema(ctx context.Context) error {
	statements := strings.SplitAfter(strings.TrimSpace(s.Schema), ";\n")
	if s.numbered {
		// PostgreSQL's IF NOT EXISTS fails when two instances start together.
		statements = []string{"DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('sagajet_schema'));\n" + s.Schema + "END $$"}
	}
	for _, statement := range statements {
		if _, err := s.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) checkSchema(ctx context.Context) error {
	versions, err := collect(ctx, s, whole[int], "SELECT version FROM sagajet_schema")
	if err == nil && len(versions) > 0 && slices.Max(versions) > schemaVersion {
		return fmt.Errorf("%w: sagajet's tables have version %d, and this build knows up to %d: upgrade sagajet",
			participant.ErrSchema, slices.Max(versions), schemaVersion)
	}
	for _, columns := range []string{"id, revision, written, record FROM sagajet_guard", "id, namespace, subject, due, message FROM sagajet_outbox"} {
		if err == nil {
			_, err = collect(ctx, s, whole[any], "SELECT "+columns+" WHERE 1 = 0")
		}
	}
	switch {
	case s.matches(err, s.missing):
		return fmt.Errorf("%w: %w (%w)", participant.ErrSchema, errMissing, err)
	case err == nil && len(versions) == 0:
		return fmt.Errorf("%w: %w (sagajet_schema has no version)", participant.ErrSchema, errMissing)
	}
	return err
}
