package cell

import (
	"encoding/json"
	"strings"

	"github.com/parquet-go/jsonlite"

	"github.com/trawl/trawl/internal/base/value"
)

// Members visits the members of an object, or the elements of an array with empty
// keys. The text must be valid JSON. It allocates only for strings with escapes.
func Members(text string, visit func(key string, c Cell) error) error {
	tokens := &tokenizer{rest: text}
	opening, _ := tokens.next()
	for {
		token, ok := tokens.next()
		if !ok || token == "}" || token == "]" {
			return nil
		}
		var key string
		if opening == "{" {
			key = unquote(token)
			token, _ = tokens.next()
		}
		if err := visit(key, jsonCell(token, tokens)); err != nil {
			return err
		}
	}
}

func jsonCell(token string, tokens *tokenizer) Cell {
	switch token[0] {
	case 'n':
		return Cell{Kind: Null}
	case 't':
		return Cell{Kind: Bool, Int: 1}
	case 'f':
		return Cell{Kind: Bool}
	case '"':
		text := unquote(token)
		return Cell{Kind: String, Text: text, Escaped: len(text) < len(token)-2 && hasEscapedBackslash(token)}
	case '[':
		return Cell{Kind: Array, Text: tokens.nested()}
	case '{':
		return Cell{Kind: Object, Text: tokens.nested()}
	}
	return Cell{Kind: Number, Text: token}
}

// tokenizer keeps its place in the text, which the library's does not tell.
type tokenizer struct {
	from string // the text from the last token on
	rest string // and after it
}

// next passes over commas and colons, which tell nothing in valid JSON.
func (t *tokenizer) next() (token string, ok bool) {
	from := t.rest
	for from != "" && (from[0] <= ' ' || from[0] == ',' || from[0] == ':') {
		from = from[1:]
	}
	token, ok = jsonlite.Tokenize(from).Next()
	t.from, t.rest = from, from[len(token):]
	return token, ok
}

// nested returns the text from the last token, which opens an array or object, to the one that closes it.
func (t *tokenizer) nested() string {
	from := t.from
	for depth := 1; depth > 0; {
		token, _ := t.next()
		switch token[0] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return from[:len(from)-len(t.rest)]
}

// escapedBackslash tells the text \N from the word for null, as JSON needs \\ for both.
const escapedBackslash = `\u005c`

func hasEscapedBackslash(token string) bool {
	return strings.Contains(token, escapedBackslash) && strings.Contains(strings.ReplaceAll(token, `\\`, ""), escapedBackslash)
}

// AppendEscaped appends a JSON string that reads as an Escaped cell, if it has a backslash.
func AppendEscaped(dst []byte, text string) []byte {
	return append(dst, strings.ReplaceAll(string(value.OfString(text).AppendJSON(nil)), `\\`, escapedBackslash)...)
}

func unquote(token string) string {
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(token), &text) // it is a valid string
	return text
}
