package embedded

import (
	"fmt"
	"log/slog"
)

// logAdapter passes the server's warnings on, and turns its fatal errors, which would exit the process, into values.
type logAdapter struct {
	log   *slog.Logger
	fatal chan string
}

func newLogAdapter(log *slog.Logger) *logAdapter {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &logAdapter{log: log, fatal: make(chan string, 1)}
}

func (l *logAdapter) Noticef(string, ...any) {}
func (l *logAdapter) Debugf(string, ...any)  {}
func (l *logAdapter) Tracef(string, ...any)  {}

func (l *logAdapter) Warnf(format string, v ...any) {
	l.log.Warn("nats: " + fmt.Sprintf(format, v...))
}

func (l *logAdapter) Errorf(format string, v ...any) {
	l.log.Error("nats: " + fmt.Sprintf(format, v...))
}

func (l *logAdapter) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
