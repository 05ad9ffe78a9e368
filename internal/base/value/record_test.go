package value

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestARecordGivesBackItsValues(t *testing.T) {
	some := []Value{
		{}, OfBool(true), OfBool(false), OfInt(-1), OfInt(math.MaxInt32), OfInt(math.MaxInt32 + 1), OfInt(math.MinInt64),
		OfTime(0), OfTime(1 << 50), OfFloat(0.5), OfFloat(0.1), OfFloat(math.Copysign(0, -1)), OfFloat(math.MaxFloat64),
		OfString(""), OfString("12345678"), OfString(strings.Repeat("é", 301)), EmptyList(), OfStrings(nil),
		OfStrings([]string{""}), OfStrings([]string{"a", "", "bcd", ""}), OfInts(nil), OfInts([]int64{1, -2}),
		OfFloats(nil), OfFloats([]float64{0.1}), OfFloats([]float64{0.5, -1, 3}), OfInts([]int64{1, 1 << 40}),
	}
	const numbers = 12
	random, b := rand.New(rand.NewPCG(1, 1)), new(RecordBuilder)
	records, models := make([]*Record, 2000), make([]map[int]Value, 2000)
	for i := range records {
		models[i] = map[int]Value{}
		for number := random.IntN(numbers); number < numbers; number += 1 + random.IntN(4) {
			models[i][number] = some[random.IntN(len(some))]
			b.Add(number, models[i][number])
		}
		records[i] = b.Build(uint8(i % 2))
	}
	for i, r := range records {
		all := make([]Value, numbers-1)
		r.Read(nil, all)
		for number := range numbers + 1 {
			want, given := models[i][number]
			if got, has := r.Get(nil, number); has != given || !got.Equal(want) || r.Flags() != uint8(i%2) {
				t.Fatalf("record %d has %v for %d, not %v", i, got, number, want)
			}
			if number < len(all) && !all[number].Equal(want) {
				t.Fatalf("record %d reads %v for %d, not %v", i, all[number], number, want)
			}
		}
	}
	if first := b.Pack(some[:5]); first != b.Pack(some[:5]) || b.Pack(some[:1]) != nil {
		t.Fatal("equal records are not shared, or nulls take room")
	}
	a, z := []Value{OfString(strings.Repeat("a", 999))}, []Value{OfString(strings.Repeat("z", 999))}
	first, again, other := b.Pack(a), b.Pack(a), b.Pack(z)
	if got, _ := first.Get(nil, 0); first != again || first == other || !got.Equal(a[0]) {
		t.Fatal("long records are not shared just when they are equal")
	}
}
