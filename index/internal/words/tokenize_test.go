package words

import (
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	var tk tokenizer
	for text, want := range map[string]string{
		"":                           "",
		" -- ! 🙂 ™ ":                 "",
		"mug, MUG!":                  "mug mug",
		"Don't STOP, 3.5mm!":         "don't stop 3.5mm",
		"DON’T":                      "don't",
		"T-LIGHT 50/50 a_b 1,000":    "t light 50 50 a_b 1,000",
		"CAFÉ cafe\u0301":            "café café",
		"Straße STRASSE ΟΔΟΣ οδος":   "strasse strasse οδοσ οδοσ",
		"Brand™ soft\u00adware ＵＳＢ３": "brand software usb3",
		"红色陶瓷杯子":                     "红色 色陶 陶瓷 瓷杯 杯子",
		"陶瓷杯 of 茶":                   "陶瓷 瓷杯 of 茶",
		"红，色 杯USB线":                  "红 色 杯 usb 线",
		"赤いコーヒー":                     "赤い いコ コー ーヒ ヒー",
		"ｶﾞﾗｽ":                       "ガラ ラス",
		"葛\U000E0100飾":               "葛飾",
		"갤럭시S24용 케이스":                "갤럭 럭시 s24 용 케이 이스",
		"bad\xffbyte":                "bad byte",
	} {
		var got []string
		for i := range tk.split(text) {
			got = append(got, string(tk.word(i)))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// FuzzText checks that any text is found by its own words, with the score that it gets unindexed.
func FuzzText(f *testing.F) {
	f.Add("Red MUG, red 陶瓷杯 ｶﾞ don’t \xff")
	f.Fuzz(func(t *testing.T, text string) {
		query, ix := Distinct(text), build(t, []string{text})
		scorer := scorerFor(t, query, ix)
		var want []hit
		if score, ok := scorer.Score(text); ok {
			want = []hit{{0, score}}
		}
		if got, _ := topK(t, ix, scorer, nil, 1); !slices.Equal(got, want) || len(got) != min(len(query), 1) || slices.Contains(query, "") {
			t.Errorf("words %q: got %v, want %v", query, got, want)
		}
	})
}
