package broker

import "strings"

// Tickets counts the tickets that are granted and those that wait, both by service and by "service.action".
func (t *Table) Tickets() (granted, waiting map[string]int) {
	granted, waiting = map[string]int{}, map[string]int{}
	for _, e := range t.Entries() {
		counts := waiting
		if e.Granted {
			counts = granted
		}
		if service, _, isTicket := strings.Cut(e.Action, "."); isTicket {
			counts[service]++
			counts[e.Action]++
		}
	}
	return granted, waiting
}
