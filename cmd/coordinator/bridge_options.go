package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/sagajet/sagajet/bridge"
	"github.com/sagajet/sagajet/internal/text/duration"
)

func setHeader(config *bridge.Config, text string) error {
	name, value, _ := strings.Cut(text, ":")
	if value = strings.TrimSpace(value); value == "" || (strings.EqualFold(name, "Authorization") && strings.EqualFold(value, "Bearer")) {
		return errors.New("a header is written NAME: VALUE, and this one has no value")
	}
	if config.SecretHeader == nil {
		config.SecretHeader = http.Header{}
	}
	config.SecretHeader.Add(strings.TrimSpace(name), value)
	return nil
}

func setAuthority(config *bridge.Config, path string) error {
	config.CAFiles = append(config.CAFiles, path)
	return nil
}

func setCertificate(config *bridge.Config, paths string) error {
	config.CertFiles = strings.Split(paths, ",")
	return nil
}

func setKeyLength(config *bridge.Config, text string) (err error) {
	if config.Key.MaxLength, err = strconv.Atoi(text); err != nil || config.Key.MaxLength < 1 {
		return fmt.Errorf("%.40q is not a length", text)
	}
	return nil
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
