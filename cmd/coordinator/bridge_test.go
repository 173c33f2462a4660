package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/participant"
	"github.com/sagajet/sagajet/participant/handlertest"
)

func readBridgeFlags(args ...string) (*bridgeFlags, error) {
	var grammar cli
	if _, err := newParser(&grammar).Parse(append([]string{"serve"}, args...)); err != nil {
		return nil, err
	}
	return &grammar.Serve.bridgeFlags, grammar.Serve.check()
}

func bridgeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBridgeFlagsReachTheService(t *testing.T) {
	t.Setenv("BANK_TOKEN", "from-env")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer from-env" && r.Header.Get("X-Key") == "a, from-file" {
			w.WriteHeader(http.StatusConflict)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	// The authority and the secret are as Windows editors save them.
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	flags, err := readBridgeFlags("--bridge", "other=http://127.0.0.1:1", "--bridge", "bank="+server.URL,
		"--bridge-ca", "bank="+bridgeFile(t, "\uFEFF"+strings.ReplaceAll(authority, "\n", "\r\n  ")),
		"--bridge-cert", "bank="+bridgeFile(t, authority)+","+bridgeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		"--bridge-header", "bank=X-Key: a, {file:"+bridgeFile(t, "\uFEFFfrom-file\r\n")+"}",
		"--bridge-header", "bank=Authorization: Bearer {env:BANK_TOKEN}", "--bridge-status", "bank=404:failed,409:declined",
		"--bridge-concurrency", "bank=7", "--bridge-key-ttl", "bank=2d", "--bridge-linger", "bank=0s", "--bridge-key-length", "bank=64")
	if err != nil {
		t.Fatal(err)
	}
	config := flags.config("bank")
	if config.Concurrency != 7 || config.KeyTTL != 48*time.Hour || config.Linger >= 0 || config.Key.MaxLength != 64 || flags.config("other").SecretHeader != nil {
		t.Errorf("the settings are %+v", config)
	}
	action, _ := bridge.Action(*config)
	bank, _ := handlertest.New(participant.Config{}, action)
	if got := bank.Step("debit", nil).Do(t.Context()); got.String() != "declined http_409" {
		t.Errorf("got %s (%v)", got, got.Error)
	}
}

func TestBadBridgeFlagsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for _, c := range []struct{ flag, value, want string }{
		{"", "http://u:hush@bank?a=b", "is written SERVICE=URL"},
		{"", "bank=http://127.0.0.1:2", "has two bridges"},
		{"", "shop=shop:8080", "must be like http://"},
		{"", "shop=http://u:hush@shop", "may not hold credentials"},
		{"-header", "Authorization: Bearer hush==", "must begin with SERVICE="},
		{"-header", "bank=hush", "has no value"},
		{"-header", "bank=Authorization: Bearer ", "has no value"},
		{"-header", "bank=X-Key: {env:SAGAJET_UNSET}", "the environment variable SAGAJET_UNSET has no value"},
		{"-header", "bank=X-Key: {env:HOME", "no closing brace"},
		{"-header", "bank=X-Key: {file:missing}", "no such file"},
		{"-header", "bank=X-Key: {file:" + bridgeFile(t, "\n") + "}", "the secret is missing"},
		{"-header", "bank=X-Key: {file:" + bridgeFile(t, "hush\nhush") + "}", "must be one line"},
		{"-header", "bank=X-Key: {file:" + bridgeFile(t, strings.Repeat("hush", 5000)) + "}", "larger than 16 KiB"},
		{"-status", "bank=409:fine", `cannot mean "fine"`},
		{"-ca", "bank=" + bridgeFile(t, "hush"), "holds no certificate"},
		{"-ca", "plain=ca.pem", "not https"},
		{"-cert", "bank=" + bridgeFile(t, "hush"), "PEM"},
		{"-concurrency", "bank=0", "from 1 to"},
		{"-key-length", "bank=8", "at least 16"},
		{"-key-ttl", "bank=5", "--bridge-key-ttl bank"},
	} {
		_, err := readBridgeFlags("--bridge", "bank=https://127.0.0.1:1,plain=http://127.0.0.1:1", "--bridge"+c.flag, c.value)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("--bridge%s %s gave %v, want %q", c.flag, c.value, err, c.want)
		}
	}
}
