package natsflags

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sagajet/sagajet/internal/text/textfile"
)

// contextFile is a context as the nats tool saves it. It is read here, since orbit.go's natscontext can only connect
// with a whole context, and jsm.go's runs other programs for some values and reads only plain UTF-8.
type contextFile struct {
	URL         string `json:"url"`
	User        string `json:"user"`
	Password    string `json:"password"`
	Token       string `json:"token"`
	Creds       string `json:"creds"`
	NKey        string `json:"nkey"`
	Cert        string `json:"cert"`
	Key         string `json:"key"`
	CA          string `json:"ca"`
	TLSFirst    bool   `json:"tls_first"`
	Domain      string `json:"jetstream_domain"`
	APIPrefix   string `json:"jetstream_api_prefix"`
	InboxPrefix string `json:"inbox_prefix"`

	NSC        string `json:"nsc"`
	SocksProxy string `json:"socks_proxy"`
	UserJWT    string `json:"user_jwt"`
}

// withContext fills in what no flag or variable has set.
func (f Flags) withContext() (Flags, error) {
	path, name := f.contextPath()
	if path == "" {
		return f, nil
	}
	var c contextFile
	data, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, fmt.Errorf("there is no NATS context %q: choose another with --context, or none with --no-context", name)
	}
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil {
		return f, fmt.Errorf("reading the NATS context %s: %w", path, err)
	}
	if c.NSC+c.SocksProxy+c.UserJWT != "" {
		return f, fmt.Errorf("the NATS context %q uses nsc, socks_proxy or user_jwt, which are not supported: use -s and --creds with --no-context", name)
	}
	// Credentials go together: any that are given replace all of the context's.
	if f.User+f.Token+f.Creds+f.NKey == "" {
		f.User, f.Password, f.Token = c.User, cmp.Or(f.Password, c.Password), c.Token
		f.Creds, f.NKey = expand(c.Creds), expand(c.NKey)
	}
	f.Server, f.InboxPrefix = cmp.Or(f.Server, c.URL), cmp.Or(f.InboxPrefix, c.InboxPrefix)
	f.TLSCert, f.TLSKey, f.TLSCA = cmp.Or(f.TLSCert, expand(c.Cert)), cmp.Or(f.TLSKey, expand(c.Key)), cmp.Or(f.TLSCA, expand(c.CA))
	f.TLSFirst = f.TLSFirst || c.TLSFirst
	if f.JSDomain+f.JSAPIPrefix == "" {
		f.JSDomain, f.JSAPIPrefix = c.Domain, c.APIPrefix
	}
	return f, nil
}

func (f Flags) contextPath() (path, name string) {
	if f.NoContext {
		return "", ""
	}
	if strings.EqualFold(filepath.Ext(f.Context), ".json") {
		return f.Context, f.Context
	}
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expand("~/.config")), "nats")
	if name = f.Context; name == "" {
		selected, _ := readText(filepath.Join(dir, "context.txt")) // no file, no selection
		if name = strings.TrimSpace(string(selected)); name == "" {
			return "", ""
		}
	}
	return filepath.Join(dir, "context", name+".json"), name
}

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

func expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = home + rest
		}
	}
	return os.ExpandEnv(path)
}
