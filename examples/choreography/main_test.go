package main

func Example() {
	main()
	// Unordered output:
	// stock: reserved order 1
	// payments: charged order 1
	// dashboard: order-1 is completed
	// stock: reserved order 2
	// payments: the card for order 2 has expired
	// dashboard: order-2 is compensating
	// stock: released order 2
	// dashboard: order-2 is compensated
	// mail: sorry, the card for order 2 has expired
}
