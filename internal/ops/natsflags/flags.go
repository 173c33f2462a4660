// Package natsflags gives a command the connection flags, variables and contexts of the nats tool.
package natsflags

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
)

// Flags is embedded in a kong grammar. A flag beats its variable, which beats the context.
type Flags struct {
	Server         string        `short:"s" env:"NATS_URL" placeholder:"URL" help:"NATS server URLs, separated by commas."`
	Namespace      string        `env:"SAGAJET_NAMESPACE" placeholder:"NAME" help:"One of several installations in a NATS account."`
	User           string        `env:"NATS_USER" placeholder:"USER" help:"User name, or a token if there is no password."`
	Password       string        `env:"NATS_PASSWORD" placeholder:"PASSWORD" help:"Password."`
	Token          string        `env:"NATS_TOKEN" placeholder:"TOKEN" help:"Token."`
	Creds          string        `env:"NATS_CREDS" placeholder:"FILE" help:"Credentials file."`
	NKey           string        `name:"nkey" env:"NATS_NKEY" placeholder:"FILE" help:"NKey seed file."`
	TLSCert        string        `name:"tlscert" env:"NATS_CERT" placeholder:"FILE" help:"TLS client certificate."`
	TLSKey         string        `name:"tlskey" env:"NATS_KEY" placeholder:"FILE" help:"TLS private key."`
	TLSCA          string        `name:"tlsca" env:"NATS_CA" placeholder:"FILE" help:"TLS certificate authority chain."`
	TLSFirst       bool          `name:"tlsfirst" aliases:"tls-first" env:"SAGAJET_TLS_FIRST" help:"Shake hands for TLS before the server's greeting."`
	Context        string        `env:"NATS_CONTEXT" placeholder:"NAME" help:"A context of the nats tool, or the path of its .json file."`
	NoContext      bool          `help:"Ignore the selected context."`
	JSDomain       string        `name:"js-domain" aliases:"domain" env:"SAGAJET_JS_DOMAIN" placeholder:"DOMAIN" help:"JetStream domain."`
	JSAPIPrefix    string        `name:"js-api-prefix" env:"SAGAJET_JS_API_PREFIX" placeholder:"PREFIX" help:"Subject prefix of an imported JetStream API."`
	InboxPrefix    string        `env:"SAGAJET_INBOX_PREFIX" placeholder:"PREFIX" help:"Subject prefix for replies."`
	ConnectionName string        `placeholder:"NAME" help:"What the server calls this connection."`
	Timeout        time.Duration `env:"NATS_TIMEOUT" default:"5s" help:"How long to wait for a reply."`
}

// NamesServer reports whether a flag, a variable or a context says which server to use.
func (f Flags) NamesServer() (bool, error) {
	f, err := f.withContext()
	return f.Server != "", err
}

// Connect connects now or fails. Once connected, it reconnects for ever. The caller closes the result's Conn.
func (f Flags) Connect(name string, extra ...nats.Option) (jetstream.JetStream, error) {
	if err := events.Namespace(f.Namespace).Check(); err != nil {
		return nil, err
	}
	f, err := f.withContext()
	if err != nil {
		return nil, err
	}
	options, err := f.options(name)
	if err != nil {
		return nil, err
	}
	server := cmp.Or(f.Server, nats.DefaultURL)
	conn, err := nats.Connect(server, append(options, extra...)...)
	if err != nil {
		return nil, explain(server, err)
	}
	js, err := f.jetStream(conn)
	if err != nil {
		conn.Close()
	}
	return js, err
}

func (f Flags) jetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	timeout := jetstream.WithDefaultTimeout(f.timeout())
	switch {
	case f.JSDomain != "":
		return jetstream.NewWithDomain(conn, f.JSDomain, timeout)
	case f.JSAPIPrefix != "":
		return jetstream.NewWithAPIPrefix(conn, f.JSAPIPrefix, timeout)
	}
	return jetstream.New(conn, timeout)
}

func (f Flags) timeout() time.Duration { return cmp.Or(max(f.Timeout, 0), 5*time.Second) }

func (f Flags) options(name string) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name(cmp.Or(f.ConnectionName, name)), nats.Timeout(f.timeout()),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		// A frozen or cut-off server is noticed in seconds, not minutes.
		nats.PingInterval(5 * time.Second), nats.MaxPingsOutstanding(3),
	}
	add := func(wanted bool, option nats.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return nil, errors.New("--tlscert and --tlskey go together")
	}
	if f.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(f.NKey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		add(true, option)
	}
	user, password, token := f.Login()
	add(user != "", nats.UserInfo(user, password))
	add(token != "", nats.Token(token))
	add(f.Creds != "", nats.UserCredentials(f.Creds))
	add(f.TLSCert != "", nats.ClientCert(f.TLSCert, f.TLSKey))
	add(f.TLSCA != "", nats.RootCAs(f.TLSCA))
	add(f.TLSFirst, nats.TLSHandshakeFirst())
	add(f.InboxPrefix != "", nats.CustomInboxPrefix(f.InboxPrefix))
	return options, nil
}

// Login returns the user and password, or the token. As in the nats tool, a user with no password is a token.
func (f Flags) Login() (user, password, token string) {
	if f.Password == "" {
		return "", "", cmp.Or(f.Token, f.User)
	}
	return f.User, f.Password, f.Token
}

// Redact returns a list of server URLs without the secrets that they may hold.
func Redact(servers string) string {
	var shown []string
	for server := range strings.SplitSeq(servers, ",") {
		if at := strings.LastIndexByte(server, '@'); at >= 0 {
			scheme, _, found := strings.Cut(server[:at], "://")
			if server = server[at+1:]; found {
				server = scheme + "://" + server
			}
		}
		shown = append(shown, strings.TrimSpace(server))
	}
	return strings.Join(shown, ",")
}

func explain(server string, err error) error {
	var malformed *url.Error
	switch {
	case errors.As(err, &malformed): // its text would show the password
		return fmt.Errorf("%q is not a server URL such as %s", Redact(server), nats.DefaultURL)
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("NATS at %s refused the credentials: %w", Redact(server), err)
	case unreachable(err):
		return fmt.Errorf("cannot reach NATS at %s (%w): run `coordinator serve`, or name a server with -s", Redact(server), err)
	}
	return fmt.Errorf("connecting to NATS at %s: %w", Redact(server), err)
}

// UnsetBlankVariables makes the blank variables of all a parser's flags count as unset. Compose and Helm pass a setting
// that is left out as a blank one. Call it before parsing.
func UnsetBlankVariables(parser *kong.Kong) {
	_ = kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error { // this visitor never fails
		if flag, ok := node.(*kong.Flag); ok {
			for _, name := range flag.Envs {
				if strings.TrimSpace(os.Getenv(name)) == "" {
					_ = os.Unsetenv(name)
				}
			}
		}
		return next(nil)
	})
}
