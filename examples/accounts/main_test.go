package main

func Example() {
	main()
	// Output:
	// open 1
	// open 2
	// close 2
	// close 1
	// charge was declined with reason limit, at 10000 cents
}
