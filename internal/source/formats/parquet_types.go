package formats

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/trawl/trawl/internal/source/cell"
)

const dayMicros = 24 * 60 * 60 * 1_000_000

// converter returns what makes cells of the values of a leaf.
func converter(leaf *parquet.Column) func(parquet.Value) cell.Cell {
	annotation := leaf.Type().LogicalType()
	if annotation == nil {
		return physicalCell
	}
	switch logical := annotation.Value.(type) {
	case *format.DateType:
		return func(v parquet.Value) cell.Cell { return timeCell(int64(v.Int32()), dayMicros) }
	case *format.TimestampType:
		unit := logical.Unit.Value.Duration()
		if unit == time.Nanosecond {
			return func(v parquet.Value) cell.Cell { return timeCell(time.Unix(0, v.Int64()).UnixMicro(), 1) }
		}
		return func(v parquet.Value) cell.Cell { return timeCell(v.Int64(), unit.Microseconds()) }
	case *format.TimeType: // as a number it would pass for a moment of 1970
		unit := logical.Unit.Value.Duration()
		return func(v parquet.Value) cell.Cell {
			clock := time.Time{}.Add(time.Duration(physicalCell(v).Int) * unit)
			return cell.Cell{Kind: cell.String, Text: clock.Format("15:04:05.999999999")}
		}
	case *format.DecimalType:
		return func(v parquet.Value) cell.Cell { return decimalCell(v, int(logical.Scale)) }
	case *format.UUIDType:
		return func(v parquet.Value) cell.Cell {
			return cell.Cell{Kind: cell.String, Text: uuid.UUID(v.ByteArray()).String()}
		}
	case *format.Float16Type:
		return float16Cell
	case *format.IntType:
		if !logical.IsSigned {
			return unsignedCell
		}
	}
	return physicalCell
}

func physicalCell(v parquet.Value) cell.Cell {
	switch v.Kind() {
	case parquet.Boolean:
		if v.Boolean() {
			return cell.Cell{Kind: cell.Bool, Int: 1}
		}
		return cell.Cell{Kind: cell.Bool}
	case parquet.Int32:
		return cell.Cell{Kind: cell.Int, Int: int64(v.Int32())}
	case parquet.Int64:
		return cell.Cell{Kind: cell.Int, Int: v.Int64()}
	case parquet.Int96: // nanoseconds of the day, then the Julian day; the sum wraps as Spark's does
		const julian1970 = 2440588
		words := v.Int96()
		nanos := int64(words[1])<<32 | int64(words[0])
		return cell.Cell{Kind: cell.Time, Int: (int64(int32(words[2]))-julian1970)*dayMicros + nanos/1000}
	case parquet.Float:
		return cell.Cell{Kind: cell.Float, Narrow: true, Float: float64(v.Float())}
	case parquet.Double:
		return cell.Cell{Kind: cell.Float, Float: v.Double()}
	case parquet.FixedLenByteArray:
		return cell.Cell{Kind: cell.String, Text: hex.EncodeToString(v.ByteArray())}
	}
	return cell.Cell{Kind: cell.String, Text: string(v.ByteArray())}
}

// timeCell gives text that is no time for one that microseconds cannot hold.
func timeCell(count, micros int64) cell.Cell {
	if count > math.MaxInt64/micros || count < math.MinInt64/micros {
		return cell.Cell{Kind: cell.String, Text: "a timestamp out of range"}
	}
	return cell.Cell{Kind: cell.Time, Int: count * micros}
}

func unsignedCell(v parquet.Value) cell.Cell {
	n := v.Uint64()
	if v.Kind() == parquet.Int32 {
		n = uint64(v.Uint32())
	}
	if n > math.MaxInt64 {
		return cell.Cell{Kind: cell.Number, Text: strconv.FormatUint(n, 10)}
	}
	return cell.Cell{Kind: cell.Int, Int: int64(n)}
}

func decimalCell(v parquet.Value, scale int) cell.Cell {
	const mostDigits = 100
	var text string
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		text = strconv.FormatInt(physicalCell(v).Int, 10)
	} else { // big-endian two's complement
		bytes := v.ByteArray()
		n := new(big.Int).SetBytes(bytes)
		if len(bytes) > 0 && bytes[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
		}
		text = n.String()
	}
	if scale < 0 || scale > mostDigits {
		text += "e" + strconv.Itoa(-scale)
	} else if scale > 0 {
		digits := strings.TrimPrefix(text, "-")
		sign := text[:len(text)-len(digits)]
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		text = sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	return cell.Cell{Kind: cell.Number, Text: text}
}

func float16Cell(v parquet.Value) cell.Cell {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	if bits>>15 != 0 {
		f = -f
	}
	return cell.Cell{Kind: cell.Float, Float: f}
}
