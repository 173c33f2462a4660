package saga_test

import (
	"fmt"

	"github.com/sagajet/sagajet/saga"
)

func ExampleParse() {
	_, err := saga.Parse("transfer.yaml", []byte(`name: transfer
steps:
  - {name: debit, do: bank.debit, compensat: bank.refund}
  - {name: credit, do: other.credit, with: "${steps.debt}"}
`))
	fmt.Println(err)
	// Output:
	// transfer.yaml:3:35: "compensat" is not a key of a step; did you mean "compensate"?
	// transfer.yaml:4:44: step credit: there is no step "debt"; did you mean "debit"?
}

func ExampleDefinition_Lint() {
	transfer := saga.Definition{Name: "transfer", Steps: []saga.Step{
		{Name: "debit", Do: "bank.debit"},
		{Name: "credit", Do: "other.credit"},
	}}
	for _, problem := range transfer.Lint() {
		fmt.Println(problem)
	}
	// Output:
	// warning: step debit: it has no compensation, so its effect stays if credit fails; add compensate, or compensate: none if there is nothing to undo
}
