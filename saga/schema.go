package saga

import _ "embed"

//go:embed schema.json
var schema string

// Schema returns the JSON Schema of a definition, for editors. It describes the usual spellings; [Parse] forgives
// more, and also checks what a schema cannot, such as expressions.
func Schema() []byte { return []byte(schema) }
