package source

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.SplitSeq(words, ",") {
		set[word] = true
	}
	return set
}

// totalWords are what spreadsheets and people call a row of totals.
var totalWords = setOf("total,totals,grand total,subtotal,sub total,sub-total,sum,total result," +
	"total général,sous-total,totaux,total general,total geral,totales,totale,totale complessivo," +
	"totaal,eindtotaal,subtotaal,totalt,totalsumma,summa,i alt,hovedtotal,totalsum,yhteensä,kaikki yhteensä," +
	"summe,gesamt,insgesamt,gesamtsumme,gesamtergebnis,zwischensumme,razem,ogółem,suma końcowa,celkem," +
	"celkový součet,összesen,végösszeg,ukupno,toplam,genel toplam,σύνολο,γενικό άθροισμα,итого,всего,общий итог," +
	"разом,усього,всього,общо,tổng cộng,jumlah,รวม,ผลรวมทั้งหมด,المجموع,الإجمالي,סה\"כ,סך הכל,कुल," +
	"合計,合计,総計,总计,總計,小計,小计,汇总,集計,합계,총계,총합계,소계")

// rareTotalWords also mean other things, so that alone they prove no more than a phrase does.
var rareTotalWords = setOf("all,overall,result,somme,suma,soma,somma,ergebnis,spolu,итог," +
	"average,mean,median,count,minimum,maximum,durchschnitt,mittelwert,anzahl,moyenne,promedio,gemiddelde,среднее,平均")

// totalStems are joined to other words with no space between.
var totalStems = bytes.Fields([]byte("gesamt summe 合計 合计 総計 总计 總計 小計 小计 汇总 합계"))

// saysTotal reports whether a label is a word for a total, as in "Total:" or "** Total (EUR)", or else starts
// or ends with one.
func saysTotal(label string) (whole, partly bool) {
	const longest = 80
	if len(label) > longest {
		return false, false
	}
	if before, _, found := strings.Cut(label, "("); found && before != "" && strings.HasSuffix(label, ")") {
		label = before
	}
	var buffer [longest]byte
	words := appendWords(buffer[:0], label)
	if totalWords[string(words)] {
		return true, false
	}
	partly = rareTotalWords[string(words)]
	for at, c := range words {
		partly = partly || c == ' ' && (totalWords[string(words[:at])] || totalWords[string(words[at+1:])])
	}
	return false, partly || slices.ContainsFunc(totalStems, func(stem []byte) bool {
		return bytes.HasSuffix(words, stem) || bytes.HasPrefix(words, stem) && string(stem) != "summe" // as in Summer
	})
}

// appendWords appends a label in lower case, with one space between its words.
func appendWords(dst []byte, label string) []byte {
	gap := false
	for _, r := range label {
		if unicode.IsSpace(r) || r == ':' || r == '：' || r == '*' || r == '=' || r == '.' || r == ',' {
			gap = len(dst) > 0
			continue
		}
		if gap {
			dst, gap = append(dst, ' '), false
		}
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}
