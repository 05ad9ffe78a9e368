package connect

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"strconv"

	"github.com/trawl/trawl/internal/source/cell"
)

// Target is what a table reads a column as. Where it reads one in several ways, the greatest counts.
type Target uint8

// The targets.
const (
	Text   Target = iota // or anything else that is not below
	Score                // a number or a time
	Number               // an int or a float
	Time
)

// ErrUnavailable is for a value that the database's log left out because it has not changed.
var ErrUnavailable = errors.New("is unavailable")

var (
	errNoScale = errors.New("is not a number; if it is a decimal in base64, its scale is only in the message's schema: " +
		"set the connector's decimal.handling.mode to string, or value.converter.schemas.enable to true")
	errNotDecimal = errors.New("is not a decimal of at most 1,000 digits, in base64 and with a scale")
)

// Decode returns a value as a source file would hold it. After an error the cell is absent.
// timeUnit is what the stream's time_units has for the column.
func (p *Placeholders) Decode(c cell.Cell, schema *Schema, target Target, timeUnit string) (cell.Cell, error) {
	if p.match(c) {
		return cell.Cell{}, ErrUnavailable
	}
	switch {
	case c.Kind == cell.Array && schema != nil && schema.Items != nil && schema.Items.Name != "":
		return p.decodeItems(c, schema.Items, timeUnit)
	case c.Kind == cell.Object:
		return variableScale(c)
	case c.Kind == cell.String && schema != nil && schema.Name == "org.apache.kafka.connect.data.Decimal":
		return decimal(c.Text, schema.Parameters.Scale)
	case c.Kind == cell.Number && target != Number:
		return countedTime(c, schema, target, timeUnit)
	case c.Kind == cell.String && target != Text:
		return fromString(c, schema, target)
	}
	return c, nil
}

func (p *Placeholders) decodeItems(array cell.Cell, schema *Schema, timeUnit string) (cell.Cell, error) {
	list := cell.Cell{Kind: cell.List, Items: elements(array)}
	for i, item := range list.Items {
		var err error
		if list.Items[i], err = p.Decode(item, schema, Text, timeUnit); err != nil {
			return cell.Cell{}, err
		}
	}
	if p.spelledBy(list.Items) {
		return cell.Cell{}, ErrUnavailable
	}
	return list, nil
}

func elements(array cell.Cell) (items []cell.Cell) {
	_ = cell.Members(array.Text, func(_ string, item cell.Cell) error { // fails only if this does
		items = append(items, item)
		return nil
	})
	return items
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// fromString frees numbers and times from the table's decimal and time_format, which describe its source.
func fromString(c cell.Cell, schema *Schema, target Target) (cell.Cell, error) {
	if target != Time && plainNumber.MatchString(c.Text) {
		return cell.Cell{Kind: cell.Number, Text: c.Text}, nil
	}
	if micros, ok := parseTime(c.Text); ok && target != Number {
		return cell.Cell{Kind: cell.Time, Int: micros}, nil
	}
	if target != Time && schema == nil && c.Text != "" {
		if _, err := base64.StdEncoding.DecodeString(c.Text); err == nil {
			return cell.Cell{}, errNoScale
		}
	}
	return c, nil
}

// variableScale reads a decimal that carries its scale, and returns any other object as it is.
func variableScale(c cell.Cell) (cell.Cell, error) {
	var members struct {
		Scale json.Number `json:"scale"`
		Value string      `json:"value"`
	}
	if json.Unmarshal([]byte(c.Text), &members) == nil && members.Scale != "" && members.Value != "" {
		return decimal(members.Value, members.Scale)
	}
	return c, nil
}

// decimal reads a whole number in big-endian two's complement, and moves its point left by scale.
func decimal(encoded string, scale json.Number) (cell.Cell, error) {
	const mostDigits, mostBytes = 1000, 416
	unscaled, err := base64.StdEncoding.DecodeString(encoded)
	places, scaleErr := strconv.Atoi(scale.String())
	if err != nil || scaleErr != nil || len(unscaled) == 0 || len(unscaled) > mostBytes ||
		places > mostDigits || places < -mostDigits {
		return cell.Cell{}, errNotDecimal
	}
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	exact, _ := new(big.Rat).SetString(n.String() + "e" + strconv.Itoa(-places)) // it is a number
	return cell.Cell{Kind: cell.Number, Text: exact.FloatString(max(places, 0))}, nil
}
