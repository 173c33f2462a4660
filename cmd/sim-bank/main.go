// Command sim-bank runs transfers between two banks while things go wrong, and then audits the banks' own ledgers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/sagajet/sagajet/internal/ops/natsflags"
	"github.com/sagajet/sagajet/internal/testkit/bank"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

type options struct {
	Transfers    int        `default:"1000" help:"How many transfers to make."`
	Faults       bank.Level `default:"mild" enum:"none,mild,harsh" help:"none, mild (a tenth of transfers meet a fault; clean restarts and an outage) or harsh (four tenths; crashes too)."`
	Seed         uint64     `default:"1" help:"Chooses the transfers and their faults."`
	NoTombstones bool       `help:"Turn off the protection against late charges, to see the audit fail."`
	JSON         bool       `short:"j" help:"Print only the audit, as JSON."`
	InFlight     int        `default:"256" help:"How many transfers are under way at once."`
	Rate         float64    `placeholder:"N" help:"Start at most this many transfers a second."`
	DB           string     `env:"SAGAJET_DB" placeholder:"URL" help:"Keep the ledgers and guards in postgres://…, mysql://… or sqlite:PATH."`
	Data         string     `placeholder:"DIR" help:"Keep the embedded server's data here, for 'coordinator serve --data'."`
	HTTP         string     `placeholder:"HOST:PORT" help:"Serve the inspector on loopback, and leave it open after the audit."`

	BanksOnly     bool `xor:"banks" help:"Only run the banks, until stopped, for a coordinator that runs elsewhere."`
	NoBanks       bool `xor:"banks" help:"Use banks that run elsewhere, on the same --db and with the same --faults and --seed."`
	NoCoordinator bool `help:"Use a coordinator that runs elsewhere."`

	NATS natsflags.Flags `embed:"" group:"Using an outside NATS server"`
}

func (o *options) Validate() error {
	outside, err := o.NATS.NamesServer()
	switch {
	case err != nil:
		return err
	case o.Transfers < 1 || o.InFlight < 1 || o.Rate < 0:
		return errors.New("--transfers and --in-flight must be at least 1, and --rate may not be negative")
	case !outside && (o.BanksOnly || o.NoBanks || o.NoCoordinator):
		return errors.New("--banks-only, --no-banks and --no-coordinator need a server: give -s URL")
	case outside && o.Data != "":
		return errors.New("--data is for the embedded server, so it cannot go with -s")
	case o.NoBanks && o.DB == "":
		return errors.New("--no-banks needs --db, from which the audit reads the ledgers")
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

var errAudit = errors.New("the audit found violations")

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var o options
	parser := kong.Must(&o, kong.Name("sim-bank"), kong.Writers(stdout, stderr), kong.Description(
		"Runs transfers between two banks while things go wrong, then audits the banks' own ledgers against the sagas. "+
			"Exits 1 if the audit finds anything.\n\nExample: sim-bank --transfers 5000 --faults harsh --seed 3"))
	natsflags.UnsetBlankVariables(parser)
	if _, err := parser.Parse(args); err != nil {
		fmt.Fprintln(stderr, "sim-bank:", terminal.Text(err.Error()))
		return 2
	}
	err := (&simulation{options: o, stdout: stdout, stderr: stderr}).run(ctx)
	if errors.Is(err, context.Canceled) {
		err = errors.New("stopped before the audit")
	}
	if err != nil {
		fmt.Fprintln(stderr, "sim-bank:", terminal.Text(err.Error()))
		return 1
	}
	return 0
}
