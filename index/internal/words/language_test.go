package words

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/config"
	"github.com/trawl/trawl/internal/table"
)

// finds searches an index of one row, and checks that scoring the row's text directly agrees.
func finds(t *testing.T, l *Language, match table.Match, text, row string) (found bool) {
	t.Helper()
	b := Builder{Language: l}
	b.Add(row)
	data, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	ix, err := Open(data)
	if err != nil {
		t.Fatal(err)
	}
	q := NewQuery(text, match, []Field{{Language: l, Weight: 1, Scorer: scorerFor(t, l.Distinct(text), ix)}})
	want, matches := q.Score([]string{row})
	err = q.Search(new(arena.Arena), []*Index{ix}, nil, math.Inf(-1), func(_ []uint32, scores []float64) (float64, bool) {
		for _, score := range scores {
			if found = true; score != want {
				t.Errorf("%q in %q scores %v from the index, and %v from the text", text, row, score, want)
			}
		}
		return math.Inf(-1), true
	})
	if err != nil || found != matches {
		t.Errorf("%q in %q: the index says %v (%v), and the text %v", text, row, found, err, matches)
	}
	return found && (!q.NeedsText() || q.HasPhrase([]string{row}))
}

func TestLanguages(t *testing.T) {
	const all, phrase, prefix = table.AllWords, table.Phrase, table.Prefix
	for _, c := range []struct {
		language     string
		match        table.Match
		row, yes, no string // queries, apart by |
	}{
		{"", all, "Crème mugs 陶瓷杯", "CRÈME|mugs crème|陶瓷", "creme|mug|杯||?"},
		{"", prefix, "Christmas heart 陶瓷杯", "heart chris|c|陶", "chris heart|hearts"},
		{"english", all, "Running shoes for Anna's café", "run|shoe runs|anna|cafe|cafés", "runn|shoe boot"},
		{"english", prefix, "Running shoes, happy", "runn|runni|running|shoe r|runs|happy|happ", "runner|runn shoes"},
		{"english", phrase, "Red, red hearts of glass", "red heart|red red|heart of glasses|glass", "heart red|red glass"},
		{"french", all, "Huile d’olive épicée, l'œuf", "olives|epicee|épicé|oeuf|L'HUILE", "d|l"},
		{"french", phrase, "creme epicee", "crème épicée", "épicée crème"},
		{"french", prefix, "Huile d'olive épicée", "d'ol|huile ol|epice", "d'a"},
		{"italian", all, "Storia dell'arte e un'amica", "arte|storie|l'arte|amica", "dell"},
		{"german", all, "Häuser an der Straße", "haus|hauser|STRASSE", "maus"},
		{"spanish", all, "Canciones del año", "canción|cancion|año", "ano"},
		{"swedish", all, "Hårda bilar", "hård|bil", "hard"},
		{"russian", all, "Зелёные книги, мой", "зеленый|книга", "кино"},
		{"turkish", all, "KIRMIZI ELBİSE İzmir'de ılık kitaplar", "kırmızı|elbise|izmir|İZMİR|ILIK|kitap", "ilik"},
		{"any", all, "Kühlschrank Œuvre ﬁne Łódź İzmir mugs ΆΛΦΑ", "kuhlschrank|oeuvre|fine|lodz|izmir|αλφα", "mug"},
		{"any", all, "绿茶礼盒 iPhone手机", "茶|绿茶|茶礼盒|盒|iphone 手机|iphone手机", "茶绿|杯"},
		{"any", phrase, "绿茶礼盒 of 茶", "茶礼|绿 茶|of 茶|盒 of", "礼 茶"},
		{"any", all, "東京のガラスカップ", "京|ガラス|ｶｯﾌﾟ|の", "カラス"},
		{"any", all, "ชาเขียวกับข้าว", "ชา|เขียว|ข้าว|ว", "ขาว|กาแฟ"},
		{"any", prefix, "ชาเขียว 绿茶", "เข|ชาเขี|绿", "เค"},
		{"any", all, "किताब", "किताब", "कताब"},
	} {
		for queries, want := range map[string]bool{c.yes: true, c.no: false} {
			for text := range strings.SplitSeq(queries, "|") {
				if finds(t, Named(c.language), c.match, text, c.row) != want {
					t.Errorf("%s, %s: %q in %q should be %v", c.language, table.MatchNames[c.match], text, c.row, want)
				}
			}
		}
	}
}

func TestTheSettingOffersEveryLanguage(t *testing.T) {
	setting, _ := reflect.TypeFor[config.Field]().FieldByName("Language")
	offered := strings.Split(setting.Tag.Get("choices"), ",")
	if len(offered) != len(languages) {
		t.Errorf("%d languages are offered, of %d", len(offered), len(languages))
	}
	for _, name := range offered {
		const row = "l'été ' KIRMIZI Häuser книги الكتاب புத்தகம் \xff a'"
		if Named(name) == nil || !finds(t, Named(name), table.Phrase, row, row) {
			t.Errorf("in %s, a text does not find itself", name)
		}
	}
}
