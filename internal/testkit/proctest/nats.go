package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// StartNATS runs a server with some settings for its jetstream block, and more for its file. It returns the URL.
func StartNATS(t testing.TB, jetstream, more string) string {
	t.Helper()
	address, dir := Address(t), t.TempDir()
	config := filepath.Join(dir, "nats.conf")
	// Streams reserve their whole limit, which a small disk would not allow.
	text := fmt.Sprintf("listen: %q\njetstream {\nstore_dir: %q\nmax_file_store: 1TB\n%s\n}\n%s", address, dir, jetstream, more)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	Start(t, "nats", nil, "nats-server", "-c", config).Await("Server is ready")
	return "nats://" + address
}
