package broker

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sagajet/sagajet/internal/core/edition"
)

// The keys of the stored table, in the state bucket.
const (
	HeadKey = "broker"
	// Pages matches the keys of its pages.
	Pages = HeadKey + ".*"
)

const (
	format    = 1
	pageBytes = 512 << 10
)

// ErrIncomplete says that a page is missing, as it is if the table was stored again while it was being read.
var ErrIncomplete = errors.New("a page of the table of locks and limits is missing")

// Head is the value under HeadKey. The table is compressed JSON: the pages in order, and then Rest.
type Head struct {
	Format int      `json:"format"`
	Seq    uint64   `json:"seq"`
	Pages  []string `json:"pages,omitempty"`
	Rest   []byte   `json:"rest"`
}

type storedTable struct {
	*Table
	Entries []*Entry `json:"claims"`
}

// compressors are kept, since each takes a megabyte and a busy table is stored at every checkpoint.
var compressors = sync.Pool{New: func() any {
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return zip
}}

// Encode returns the head, and the values of its pages, which are stored first.
func (t *Table) Encode() (head Head, pages [][]byte) {
	var packed bytes.Buffer
	zip := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zip)
	zip.Reset(&packed)
	_ = json.NewEncoder(zip).Encode(storedTable{t, t.Entries()}) // a buffer takes every write
	_ = zip.Close()
	pages = slices.Collect(slices.Chunk(packed.Bytes(), pageBytes))
	head, pages = Head{Format: format, Seq: t.Seq, Rest: pages[len(pages)-1]}, pages[:len(pages)-1]
	for _, page := range pages {
		sum := sha256.Sum256(page)
		head.Pages = append(head.Pages, HeadKey+"."+hex.EncodeToString(sum[:16]))
	}
	return head, pages
}

// Value returns the head as it is stored.
func (h Head) Value() []byte {
	value, _ := json.Marshal(h) // only numbers, text and bytes
	return value
}

// ReadHead reads the value under HeadKey, which is empty until there has been a claim or a limit.
func ReadHead(value []byte) (h Head, err error) {
	if len(value) > 0 {
		err = json.Unmarshal(value, &h)
	}
	if h.Format > format {
		err = edition.ErrNewer
	}
	if err != nil {
		return h, fmt.Errorf("the table of locks and limits: %w", err)
	}
	return h, nil
}

// Table returns the table, from the values of the head's pages.
func (h Head) Table(pages [][]byte) (*Table, error) {
	stored := storedTable{Table: NewTable()}
	if h.Seq == 0 {
		return stored.Table, nil
	}
	if slices.ContainsFunc(pages, func(page []byte) bool { return len(page) == 0 }) {
		return nil, ErrIncomplete
	}
	var text []byte
	zip, err := gzip.NewReader(bytes.NewReader(slices.Concat(append(pages, h.Rest)...)))
	if err == nil {
		text, err = io.ReadAll(zip)
	}
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		return nil, fmt.Errorf("the table of locks and limits: %w", err)
	}
	for _, e := range stored.Entries {
		stored.add(e)
	}
	return stored.Table, nil
}
