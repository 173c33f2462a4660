package inspector

import (
	"net/http"

	"github.com/sagajet/sagajet/client"
)

// parkedRow is a parked event, with what can be done about it.
type parkedRow struct {
	client.ParkedEvent
	Buttons []button
}

func (in *inspector) parked(r *http.Request, f *frame) error {
	const mostShown = 200
	list, err := in.Client.Parked(r.Context())
	var rows []parkedRow
	for _, p := range list[:min(len(list), mostShown)] {
		row := parkedRow{ParkedEvent: p}
		if !f.ReadOnly {
			row.Buttons = []button{
				{ID: "retry-" + p.ID, Label: "Retry", Method: http.MethodPost, URL: "v1/parked/" + p.ID + "/retry",
					Question: "Retry this event?", Detail: "It is read again, by today's definition."},
				{ID: "drop-" + p.ID, Label: "Drop", Class: "danger", Method: http.MethodDelete, URL: "v1/parked/" + p.ID,
					Question: "Drop this event?", Detail: "It is forgotten, and no saga gets it."},
			}
		}
		rows = append(rows, row)
	}
	f.Title, f.Page = "Parked events", struct {
		Rows  []parkedRow
		Total int
	}{rows, len(list)}
	return err
}
