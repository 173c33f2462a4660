package httpapi

// Routes returns the query parameters of each route under /v1.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, route := range new(api).routes() {
		routes[route.pattern] = route.query
	}
	return routes
}
