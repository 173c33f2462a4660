package broker

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/text/duration"
)

// These bounds keep a bucket's credit within 63 bits.
const (
	mostCount  = 1_000_000
	longestPer = 31 * 24 * time.Hour
)

var rateForm = regexp.MustCompile(`^\s*(\d{1,9}(?:\.\d{1,3})?)\s*/\s*(\d?)(.*)$`)

// ParseRate reads a rate such as "25/s", "0.5/s", "100/minute" or "5/10s".
func ParseRate(text string) (count, perMillis int64, err error) {
	parts := rateForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, 0, fmt.Errorf("the rate %.40q cannot be read: write one like 25/s, 100/m or 5/10s", text)
	}
	length := parts[2] + parts[3]
	if parts[2] == "" {
		length = "1" + length
	}
	per, err := duration.Parse(length)
	if err != nil {
		return 0, 0, fmt.Errorf("the rate %.40q: its %w", text, err)
	}
	number, _ := new(big.Rat).SetString(parts[1]) // it has the form of a number
	count, perMillis = number.Num().Int64(), per.Milliseconds()*number.Denom().Int64()
	switch {
	case count == 0:
		return 0, 0, fmt.Errorf("the rate %.40q lets nothing through: to hold sagas back, pause them", text)
	case count > mostCount || per < time.Millisecond || per%time.Millisecond != 0 || perMillis > longestPer.Milliseconds():
		return 0, 0, fmt.Errorf("the rate %.40q must be up to %d commands in 1ms to %s", text, mostCount, duration.Format(longestPer))
	}
	return count, perMillis, nil
}

// Rate returns the limit's rate as ParseRate reads it, or "" if it has none.
func (l Limit) Rate() string {
	if l.Count == 0 {
		return ""
	}
	per := duration.Format(l.Per())
	if unit := strings.TrimPrefix(per, "1"); !strings.ContainsAny(unit, "0123456789") {
		per = unit
	}
	return strconv.FormatInt(l.Count, 10) + "/" + per
}
