// Package saga defines sagas. A [Definition] is written in Go, or read from YAML or JSON by [Parse]; all three give
// the same definition, with the same [Definition.Version]. docs/language.md is the reference for the language.
package saga
