package main

import "errors"

func (o *options) findPeer(string) ([]setup, error) { return nil, errors.New("it has no driver") }
