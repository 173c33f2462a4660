package main

import (
	"bytes"
	"os"
	"testing"
)

func Example() {
	main()
	// Output:
	// debit checking
	// credit savings
	// receipt t-1:credit <nil>
	// debit checking
	// refund checking
	//  step credit: no_account: holiday does not exist
}

func TestTheWholeProgramFitsInSixtyLines(t *testing.T) {
	source, err := os.ReadFile("main.go")
	if lines := bytes.Count(source, []byte("\n")); err != nil || lines > 60 {
		t.Errorf("%d lines, %v", lines, err)
	}
}
