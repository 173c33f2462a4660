package main

import (
	"strings"
	"unicode/utf8"

	"github.com/sagajet/sagajet/internal/text/terminal"
)

// cell is text that has not been made safe yet. text/tabwriter would count a colour's escape as width.
type cell struct {
	style terminal.Style
	text  string
}

func plain(text string) cell { return cell{terminal.Plain, text} }
func dim(text string) cell   { return cell{terminal.Dim, text} }

func (c cell) width() int { return utf8.RuneCountInString(terminal.Text(c.text)) }

func heading(titles ...string) (row []cell) {
	for _, title := range titles {
		row = append(row, dim(title))
	}
	return row
}

// printTable lines up columns. A row's last cell, and one that is very wide, do not widen their column.
func (e *env) printTable(rows [][]cell) {
	const widest = 72
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			if i < len(row)-1 && c.width() <= widest {
				widths[i] = max(widths[i], c.width())
			}
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			line.WriteString(e.Paint(c.style, c.text) + strings.Repeat(" ", max(widths[i]-c.width(), 0)+2))
		}
		e.printf("%s", strings.TrimRight(line.String(), " "))
	}
}

func clip(text string, size int) string {
	if utf8.RuneCountInString(text) <= size {
		return text
	}
	return string([]rune(text)[:size-1]) + "…"
}

// printList prints a list as lines of JSON, or else as a table, or else says that it is empty.
func printList[T any](e *env, list []T, rows [][]cell, empty string) error {
	switch {
	case e.json:
		for _, item := range list {
			if err := e.printJSON(item); err != nil {
				return err
			}
		}
	case len(list) == 0:
		e.printf("%s", empty)
	default:
		e.printTable(rows)
	}
	return nil
}
