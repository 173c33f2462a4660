package events_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sagajet/sagajet/events"
)

func Example() {
	fmt.Println(events.StepKey("order-7", "pay"))
	fmt.Println(events.UndoKey("order-7", "pay", 1), events.UndoKey("order-7", "pay", 2))
	fmt.Println(events.Namespace("shop").Lifecycle("checkout", string(events.Completed)))
	// Output:
	// order-7:pay
	// order-7:pay/undo order-7:pay/undo/2
	// sagajet.shop.event.checkout.completed
}

func TestOnlyPlainIDsAppearInKeysAsTheyAre(t *testing.T) {
	for id, plain := range map[string]bool{
		"a.b_C-1": true, strings.Repeat("x", 100): true, strings.Repeat("f", 63): true,
		strings.Repeat("x", 101): false, strings.Repeat("f", 64): false, "a b": false, "a:b": false, "é": false, "a=b": false, "@": false,
	} {
		if key := events.IDKey(id); (key == id) != plain || (!plain && len(key) != 64) {
			t.Errorf("%q appears as %q", id, key)
		}
	}
}

// Stored sagas are found by these values, so they may never change.
func TestKeysAndPartitionsAreFixed(t *testing.T) {
	if got := events.IDKey("*"); got != "684888c0ebb17f374298b65ee2807526c066094c701bcc7ebbe1c1095f494fc1" {
		t.Errorf("the key of * is %s", got)
	}
	if got := events.Partition("a", 1<<30); got != 0xe40c292c%(1<<30) {
		t.Errorf("the partition of a is %d", got)
	}
}

func TestErrorIsCutToFitAndStaysText(t *testing.T) {
	fit := (&events.Error{Code: "c", Message: strings.Repeat("é", 9000) + "\xff", Details: []byte(`{"a":1}`)}).Fit()
	if size := len(fit.Code) + len(fit.Message) + len(fit.Details); size > events.MaxErrorBytes || !strings.HasSuffix(fit.Message, "é…") || len(fit.Details) == 0 {
		t.Errorf("%d bytes, ending %q, with details %s", size, fit.Message[len(fit.Message)-8:], fit.Details)
	}
}
