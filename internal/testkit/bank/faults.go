package bank

import (
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

// Level is how many faults there are.
type Level string

// The levels.
const (
	None  Level = "none"
	Mild  Level = "mild"
	Harsh Level = "harsh"
)

// fault is what goes wrong with one transfer.
type fault int

const (
	noFault fault = iota
	// slowCharge lands only after the saga has given up and sent its refund.
	slowCharge
	// stalledCommand is held up inside the bank, after its expiry was checked, until its compensation has overtaken it.
	stalledCommand
	stalledCredit
	// ghostCharge errs, and lands just after the first refund has found nothing.
	ghostCharge
	// lostResponse charges, but the provider's response is lost once; lostResponses loses it every time.
	lostResponse
	lostResponses
	// lostResults drops the bank's first answer to each message; duplicates delivers each message twice at once.
	lostResults
	duplicates
	// lostRefund makes the credit be declined, and then loses the provider's response to the refund once.
	lostRefund
	overdraft
	closed
	faultKinds
)

// Faults decides, from a seed and a transfer's id alone, what the transfer is and what befalls it. So processes that
// share nothing else agree.
type Faults struct {
	Level Level
	Seed  uint64
}

// number returns the part of an id after the run's prefix.
func number(id string) string { return id[strings.LastIndexByte(id, '-')+1:] }

func (f Faults) dice(id string, purpose uint64) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(number(id)))
	return rand.New(rand.NewPCG(f.Seed<<1|purpose, hash.Sum64()))
}

func (f Faults) of(id string) fault {
	share := map[Level]float64{Mild: 0.1, Harsh: 0.4}[f.Level]
	switch dice := f.dice(id, 0); {
	case share == 0:
		return noFault
	case number(id) == "1": // so that even a short run has a story to tell
		return slowCharge
	case number(id) == "2":
		return stalledCommand
	case dice.Float64() < share:
		return 1 + fault(dice.IntN(int(faultKinds)-1))
	}
	return noFault
}

// Transfer is the saga's input. The amount is in cents.
type Transfer struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Amount int64  `json:"amount"`
}

// Transfer returns the input of the transfer with an id.
func (f Faults) Transfer(id string) Transfer {
	dice := f.dice(id, 1)
	t := Transfer{accountName(dice.IntN(accountsPerBank)), accountName(dice.IntN(accountsPerBank)), 100 + dice.Int64N(9900)}
	switch f.of(id) {
	case overdraft:
		t.Amount += 2 * openingBalance
	case closed, lostRefund:
		t.To = closedAccount
	}
	return t
}
