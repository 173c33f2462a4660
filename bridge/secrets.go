package bridge

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// minSecretInOutput keeps a short secret from mangling outputs that contain it by chance.
const minSecretInOutput = 8

// secrets are blanked out of answers, since services do echo headers. The longest comes first.
type secrets [][]byte

func newSecrets(given []string, header http.Header) (s secrets) {
	given = slices.Clone(given)
	for _, value := range header["Authorization"] {
		given = append(given, value[strings.LastIndexByte(value, ' ')+1:])
	}
	for _, secret := range given {
		if secret == "" {
			continue
		}
		// The ways in which JSON encoders write it.
		quoted, _ := json.Marshal(secret)
		plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret)
		s = append(s, []byte(secret), quoted[1:len(quoted)-1], []byte(plain), []byte(strings.ReplaceAll(plain, "/", `\/`)))
	}
	slices.SortStableFunc(s, func(a, b []byte) int { return len(b) - len(a) })
	return slices.CompactFunc(s, bytes.Equal)
}

func (s secrets) blank(text []byte, shortest int) []byte {
	for _, secret := range s {
		if len(secret) >= shortest && bytes.Contains(text, secret) {
			text = bytes.ReplaceAll(text, secret, []byte("[secret]"))
		}
	}
	return text
}
