package cell

import (
	"encoding/json"
	"strings"
	"unsafe"

	"github.com/parquet-go/jsonlite"
)

// Members visits the members of an object, or the elements of an array with empty
// keys. The text must be valid JSON. It allocates only for strings with escapes.
func Members(text string, visit func(key string, c Cell) error) error {
	tokens := jsonlite.Tokenize(text)
	opening, _ := tokens.Next()
	for {
		token, ok := tokens.Next()
		if token == "," {
			token, ok = tokens.Next()
		}
		if !ok || token == "}" || token == "]" {
			return nil
		}
		var key string
		if opening == "{" {
			key = unquote(token)
			tokens.Next() // the colon
			token, _ = tokens.Next()
		}
		if err := visit(key, jsonCell(token, tokens)); err != nil {
			return err
		}
	}
}

func jsonCell(token string, tokens *jsonlite.Tokenizer) Cell {
	switch token[0] {
	case 'n':
		return Cell{Kind: Null}
	case 't':
		return Cell{Kind: Bool, Int: 1}
	case 'f':
		return Cell{Kind: Bool}
	case '"':
		return Cell{Kind: String, Text: unquote(token)}
	case '[':
		return Cell{Kind: Array, Text: nested(token, tokens)}
	case '{':
		return Cell{Kind: Object, Text: nested(token, tokens)}
	}
	return Cell{Kind: Number, Text: token}
}

// nested returns the text from an opening token to its closing one. Tokens are
// slices of one string, and the tokenizer tells no offsets.
func nested(opening string, tokens *jsonlite.Tokenizer) string {
	var token string
	for depth := 1; depth > 0; {
		token, _ = tokens.Next()
		switch token[0] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	first, last := unsafe.StringData(opening), unsafe.StringData(token)
	return unsafe.String(first, uintptr(unsafe.Pointer(last))-uintptr(unsafe.Pointer(first))+1)
}

func unquote(token string) string {
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(token), &text) // it is a valid string
	return text
}
