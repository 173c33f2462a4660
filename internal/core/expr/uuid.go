package expr

import (
	"crypto/sha256"
	"fmt"

	"cel.dev/cel-go/common/ast"

	"github.com/sagajet/sagajet/internal/core/edition"
)

// Seed is the variable that uuid() reads. A scope gives JSON that differs for each template that it evaluates, and
// is the same whenever it evaluates that one again.
const Seed = "uuid()"

const uuidCost = 30

// uuid compiles uuid(): a hash of the seed, the call's place in the template, and the turn of each macro around it.
func (c *compiler) uuid(args []ast.Expr) node {
	if len(args) != 0 {
		return c.wrongCount("uuid", "uuid()")
	}
	place := *c.uuids
	*c.uuids++
	c.edition, c.refs = edition.Second, append(c.refs, Ref{Variable: Seed})
	return func(r *run) (*Value, error) {
		seed, err := r.required(Seed)
		if err != nil {
			return nil, err
		}
		b := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", seed.raw, place, r.turns))
		b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version 4, since some APIs take no other
		text := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
		return stringValue(text), r.spend(uuidCost + len(seed.raw)/bytesPerUnit + len(r.turns))
	}
}
