package embedded

import (
	"fmt"
	"log/slog"
	"regexp"
)

// logAdapter passes the server's warnings on, and turns its fatal errors, which would exit the process, into values.
type logAdapter struct {
	log   *slog.Logger
	fatal chan string
	// broken gets the first error after which a stream, or all of JetStream, refuses writes until a restart.
	broken chan string
}

func newLogAdapter(log *slog.Logger) *logAdapter {
	return &logAdapter{log: log, fatal: make(chan string, 1), broken: make(chan string, 1)}
}

func (l *logAdapter) Noticef(string, ...any) {}
func (l *logAdapter) Debugf(string, ...any)  {}
func (l *logAdapter) Tracef(string, ...any)  {}

func (l *logAdapter) Warnf(format string, v ...any) {
	l.log.Warn("nats: " + fmt.Sprintf(format, v...))
}

func (l *logAdapter) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.log.Error("nats: " + text)
	if brokenStore.MatchString(text) {
		select {
		case l.broken <- text:
		default:
		}
	}
}

func (l *logAdapter) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}

// brokenStore matches the log, since the server's health check does not report all of these.
var brokenStore = regexp.MustCompile(`(?i)critical write error|no space left|disk quota|will be disabled|disabling jetstream`)
