package textfile

import (
	"errors"
	"testing"
)

func TestEveryUnicodeFormAndLineEndReadsAlike(t *testing.T) {
	for _, saved := range []string{
		"a\n😀", "\uFEFFa\r\n😀", "a\r😀\x1a", "a\r\r\n\uFEFF😀",
		"\xff\xfea\x00\n\x00\x3d\xd8\x00\xde", "\x00a\x00\n\xd8\x3d\xde\x00",
		"\xff\xfe\x00\x00a\x00\x00\x00\n\x00\x00\x00\x00\xf6\x01\x00",
	} {
		if got, err := Decode([]byte(saved)); string(got) != "a\n😀" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}

func TestOtherBytesAreRefusedWithTheirLine(t *testing.T) {
	for _, saved := range []string{"ab\nZo\xeb", "ab\n\x00", "\xff\xfea\x00\n\x00b", "\xff\xfea\x00\n\x00\x3d\xd8b\x00"} {
		var fault *Error
		if _, err := Decode([]byte(saved)); !errors.As(err, &fault) || fault.Line != 2 {
			t.Errorf("%q gives %v", saved, err)
		}
	}
}
