// Package embedded runs a real NATS server with JetStream inside the process.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrLocked says that another server is using the data directory.
var ErrLocked = errors.New("the data directory is in use by another server")

// Config configures a Server.
type Config struct {
	// Dir holds the data. Empty means a temporary directory that Close removes.
	Dir string
	// Listen is HOST:PORT. Empty means a free port on loopback. Any other host needs User and Password, or Token.
	Listen string
	// User and Password, or Token, are what clients must present.
	User, Password, Token string
	// NoSync acknowledges writes before they are on disk, so a power cut can lose the last two minutes.
	NoSync bool
	// Logger gets the server's warnings and errors. Nil discards them.
	Logger *slog.Logger
}

// Server is a running NATS server, with a connection to it. If a write to its disk fails, as when that is full, it
// restarts on the same address once the disk takes writes again.
type Server struct {
	nats    atomic.Pointer[server.Server]
	url     string
	js      jetstream.JetStream
	cleanup []func()
	once    sync.Once
	// broken is why the server waits to restart.
	broken atomic.Pointer[error]
}

// Start starts a server, and returns when it takes connections.
func Start(config Config) (_ *Server, err error) {
	options, err := config.options()
	if err != nil {
		return nil, err
	}
	s := new(Server)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if options.StoreDir, err = s.claimDir(config.Dir); err != nil {
		return nil, err
	}
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	logs, err := s.run(options, log)
	if err != nil {
		return nil, err
	}
	s.url, options.Port = s.nats.Load().ClientURL(), s.nats.Load().Addr().(*net.TCPAddr).Port
	s.cleanup = append(s.cleanup, s.shutDown, s.superviseInBackground(options, logs))
	conn, err := nats.Connect("", nats.InProcessServer(inProcess{s}), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond),
		nats.UserInfo(config.User, config.Password), nats.Token(config.Token))
	if err != nil {
		return nil, err
	}
	s.cleanup = append(s.cleanup, conn.Close)
	if s.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	return s, nil
}

func (c Config) options() (*server.Options, error) {
	o := &server.Options{
		ServerName: "sagajet-embedded", Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, SyncAlways: !c.NoSync,
		Username: c.User, Password: c.Password, Authorization: c.Token,
		// Streams reserve their whole size limit. Left to itself, the server would refuse them on a small disk.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 30,
	}
	if (c.User == "") != (c.Password == "") || (c.User != "" && c.Token != "") {
		return nil, errors.New("give a user with a password, or a token")
	}
	if c.Listen == "" {
		return o, nil
	}
	host, portText, err := net.SplitHostPort(c.Listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("the address to listen on, %q, is not HOST:PORT", c.Listen)
	}
	if host == "localhost" {
		host = o.Host
	}
	if !net.ParseIP(host).IsLoopback() && c.User == "" && c.Token == "" {
		return nil, fmt.Errorf("refusing to listen on %s without credentials: give a user and password or a token, or listen on 127.0.0.1", c.Listen)
	}
	if o.Host = host; port != 0 {
		o.Port = int(port)
	}
	return o, nil
}

// claimDir locks the directory, which the server itself does not do.
func (s *Server) claimDir(dir string) (_ string, err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "sagajet-"); err != nil {
			return "", err
		}
		s.cleanup = append(s.cleanup, func() { _ = os.RemoveAll(dir) })
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("making the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return "", fmt.Errorf("locking the data directory: %w", err)
	}
	if !locked {
		return "", fmt.Errorf("%w: %s", ErrLocked, dir)
	}
	s.cleanup = append(s.cleanup, func() { _ = lock.Close() })
	return dir, nil
}

// run starts NATS, and returns when it takes connections.
func (s *Server) run(options *server.Options, log *slog.Logger) (*logAdapter, error) {
	// On a full disk NATS would start without the streams that it cannot open.
	if err := tryDisk(options.StoreDir); err != nil {
		return nil, err
	}
	started, err := server.NewServer(options.Clone())
	if err != nil {
		return nil, err
	}
	logs := newLogAdapter(log)
	started.SetLogger(logs, false, false)
	started.Start()
	s.nats.Store(started)
	for {
		select {
		case cause := <-logs.fatal:
			s.shutDown()
			return nil, fmt.Errorf("starting NATS: %s", cause)
		default:
		}
		if started.ReadyForConnections(50 * time.Millisecond) {
			return logs, nil
		}
	}
}

func (s *Server) shutDown() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// inProcess connects to whichever NATS server is running now.
type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) {
	current := p.nats.Load()
	if !current.Running() {
		return nil, errors.New("the embedded server is restarting")
	}
	return current.InProcessConn()
}

// URL returns the address for other processes to connect to.
func (s *Server) URL() string { return s.url }

// Health returns why the server takes no writes, from a failure of its disk until it has restarted. Otherwise it is nil.
func (s *Server) Health() error {
	if cause := s.broken.Load(); cause != nil {
		return *cause
	}
	return nil
}

// JetStream returns a connection to the server that does not go through the network.
func (s *Server) JetStream() jetstream.JetStream { return s.js }

// Close stops the server and unlocks its directory.
func (s *Server) Close() {
	s.once.Do(func() {
		for i := len(s.cleanup) - 1; i >= 0; i-- {
			s.cleanup[i]()
		}
	})
}
