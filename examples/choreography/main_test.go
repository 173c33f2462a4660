package main

func Example() {
	main()
	// Unordered output:
	// charge order 1
	// dashboard: pay-1 is completed
	// dispatch order 1
	// dashboard: ship-1 is completed
	// dashboard: pay-2 is compensated
	// apologize: the card for order 2 has expired
	// dashboard: sorry-pay-2 is completed
}
