package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/sagajet/sagajet/internal/testkit/bank"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

// announce says what is about to happen, and returns what shows the progress on a terminal.
func (s *simulation) announce() (advance func()) {
	if !s.JSON {
		fmt.Fprintf(s.stdout, "%d transfers from bank north to bank south (faults: %s, seed: %d)\n", s.Transfers, s.Faults, s.Seed)
	}
	if !terminal.Is(s.stderr) {
		return func() {}
	}
	bar := progressbar.NewOptions(s.Transfers, progressbar.OptionSetWriter(s.stderr), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false), progressbar.OptionThrottle(50*time.Millisecond))
	return func() { _ = bar.Add(1) } // a terminal that has gone away stops nothing
}

func (s *simulation) print(r bank.Report) error {
	if s.JSON {
		return json.NewEncoder(s.stdout).Encode(r)
	}
	lines := []string{""}
	if r.Story != nil {
		lines = append(append(lines, r.Story...), "")
	}
	lines = append(lines, "Audit of the banks' own ledgers",
		fmt.Sprintf("  transfers     %d completed, %d compensated, %d stuck", r.Completed, r.Compensated, r.Stuck),
		fmt.Sprintf("  late charges  %d refused, %d refunded", r.LateChargesRefused, r.LateChargesRefunded),
		fmt.Sprintf("  restarts      %d, of which %d were crashes", s.restarts, s.crashes),
		fmt.Sprintf("  speed         %.0f sagas a second, faults' waits included", r.SagasPerSecond),
		fmt.Sprintf("  money         %s before, %s after", bank.Money(r.MoneyBefore), bank.Money(r.MoneyAfter)),
		fmt.Sprintf("  violations    %d", r.Violations))
	for _, finding := range r.Findings {
		lines = append(lines, "    "+terminal.Text(finding))
	}
	if more := r.Violations - len(r.Findings); more > 0 {
		lines = append(lines, fmt.Sprintf("    and %d more", more))
	}
	_, err := fmt.Fprintln(s.stdout, strings.Join(lines, "\n"))
	return err
}
