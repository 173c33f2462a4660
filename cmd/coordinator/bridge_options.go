package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/internal/text/textfile"
)

var secretReference = regexp.MustCompile(`\{(env|file):[^}]*\}?`)

func setHeader(config *bridge.Config, text string) (err error) {
	name, value, _ := strings.Cut(text, ":")
	if value = strings.TrimSpace(value); value == "" || (strings.EqualFold(name, "Authorization") && strings.EqualFold(value, "Bearer")) {
		return errors.New("a header is written NAME: VALUE, and this one has no value")
	}
	value = secretReference.ReplaceAllStringFunc(value, func(reference string) string {
		secret, unread := readSecret(reference)
		config.Secrets, err = append(config.Secrets, secret), errors.Join(err, unread)
		return secret
	})
	if config.Header == nil {
		config.Header = http.Header{}
	}
	config.Header.Add(strings.TrimSpace(name), value)
	return err
}

func readSecret(reference string) (secret string, err error) {
	inner, closed := strings.CutSuffix(reference[1:], "}")
	kind, name, _ := strings.Cut(inner, ":")
	switch {
	case !closed:
		return "", fmt.Errorf("{%s: has no closing brace", kind)
	case kind == "env":
		secret, name = os.Getenv(name), "the environment variable "+name
	default:
		data, err := readTextFile(name, 16<<10)
		if err != nil {
			return "", err
		}
		secret = string(data)
	}
	if secret = strings.TrimSpace(secret); secret == "" {
		return "", fmt.Errorf("the secret is missing: %s has no value", name)
	}
	return secret, nil
}

func readTextFile(path string, limit int64) ([]byte, error) {
	data, err := readFile(path, limit)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, limit>>10)
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// readPEM forgives indentation and stray blank lines, which the decoder does not.
func readPEM(path string) (pem []byte, err error) {
	data, err := readTextFile(path, 4<<20)
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			pem = append(append(pem, line...), '\n')
		}
	}
	return pem, err
}

func tlsOf(config *bridge.Config) (*tls.Config, error) {
	if !strings.HasPrefix(strings.ToLower(config.URL), "https:") {
		return nil, errors.New("the service's URL is not https")
	}
	if config.TLS == nil {
		config.TLS = new(tls.Config)
	}
	return config.TLS, nil
}

func setAuthority(config *bridge.Config, path string) error {
	settings, err := tlsOf(config)
	if err != nil {
		return err
	}
	if settings.RootCAs == nil {
		settings.RootCAs = x509.NewCertPool()
	}
	pem, err := readPEM(path)
	if err == nil && !settings.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return err
}

func setCertificate(config *bridge.Config, paths string) error {
	settings, err := tlsOf(config)
	if err != nil {
		return err
	}
	var both []byte
	for path := range strings.SplitSeq(paths, ",") {
		pem, err := readPEM(path)
		if err != nil {
			return err
		}
		both = append(both, pem...)
	}
	certificate, err := tls.X509KeyPair(both, both)
	settings.Certificates = []tls.Certificate{certificate}
	return err
}

func setStatuses(config *bridge.Config, list string) error {
	statuses, err := bridge.ParseStatuses(list)
	if config.Statuses == nil {
		config.Statuses = bridge.Statuses{}
	}
	maps.Copy(config.Statuses, statuses)
	return err
}

func setConcurrency(config *bridge.Config, text string) (err error) {
	const most = 65536
	if config.Concurrency, err = strconv.Atoi(text); err != nil || config.Concurrency < 1 || config.Concurrency > most {
		return fmt.Errorf("%.40q is not a number from 1 to %d", text, most)
	}
	return nil
}

func setKeyTTL(config *bridge.Config, text string) (err error) {
	if config.KeyTTL, err = duration.Parse(text); err == nil && config.KeyTTL <= 0 {
		return errors.New("it must be more than zero")
	}
	return err
}

func setLinger(config *bridge.Config, text string) (err error) {
	if config.Linger, err = duration.Parse(text); config.Linger == 0 {
		config.Linger = -1 // zero would be the default
	}
	return err
}
