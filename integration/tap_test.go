package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// tap stands between clients and a test's own NATS server. It can change what the server says, and hold back what
// clients say.
type tap struct {
	url  string
	held sync.RWMutex
}

// edit changes the words of a message's first line, or its payload unless it has headers.
type edit func(line []string, payload []byte) []byte

func newTap(t testing.TB, serverURL string, change edit) *tap {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &tap{url: "nats://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(serverURL, "nats://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			go p.up(client, server)
			go down(server, client, change)
		}
	}()
	return p
}

func (p *tap) up(client, server net.Conn) {
	defer server.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := client.Read(buffer)
		p.held.RLock()
		_, _ = server.Write(buffer[:n])
		p.held.RUnlock()
		if err != nil {
			return
		}
	}
}

func down(server, client net.Conn, change edit) {
	defer client.Close()
	for in := bufio.NewReader(server); ; {
		text, err := in.ReadString('\n')
		if err != nil {
			return
		}
		if line := strings.Fields(text); line[0] == "MSG" || line[0] == "HMSG" {
			size, _ := strconv.Atoi(line[len(line)-1])
			payload := make([]byte, size+2)
			if _, err := io.ReadFull(in, payload); err != nil {
				return
			}
			changed := change(line, payload[:size])
			if payload = payload[:size]; line[0] == "MSG" {
				payload = changed
			}
			text = fmt.Sprintf("%s %d\r\n%s\r\n", strings.Join(line[:len(line)-1], " "), len(payload), payload)
		}
		if _, err := io.WriteString(client, text); err != nil {
			return
		}
	}
}
