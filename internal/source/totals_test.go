package source

import (
	"strings"
	"testing"
)

func TestRowsOfTotalsAreFound(t *testing.T) {
	const codes, names = "id,name,n\n1,mug,10.5\n2,lamp,20\n3,rug,4\n", "id,n\nmug,10\nlamp,20\nrug,4\n"
	for _, c := range []struct{ above, total, below string }{
		{codes, "Total sales,,34.5", ""},
		{codes, "Total sales,,99", ",,\n\n"},
		{codes, "Grand total,,", ""},
		{codes, "** TOTAL 2024,,7", ""},
		{codes, "Total: 3,,", ""},
		{codes, "Gesamtumsatz,,1", ""},
		{codes, "売上合計,,1", ""},
		{codes, "Összesen,,1", ""},
		{codes, "Genel Toplam,,1", ""},
		{codes, "Итого по складу,,1", ""},
		{codes, ",Total sales,34.5", ""},
		{codes, "Everything sold,,34.50", ""},
		{codes, "Average,,11.5\nMaximum,,20", ""},
		{codes, "Source: ERP export 2024-03-05,,", ""},
		{names, "\nApplied filters: none,\nExported by Ann,\nPage 1,", ""},
		{"id,n\n1,5\n", "Sales total,99", ""},
		{names, "Total sales,34", ""},
		{names, "All,34", ""},
		{names, "Homeware Total,34", "pen,1\n"},
		{names, "Total sales,34", "Printed by,1\n"},
	} {
		in := inputOf("t.csv", c.above+c.total+"\n"+c.below, Options{MaxBadRows: 9})
		_, _, err := export(in, kv("n:float"))
		expectError(t, err, "totals to skip")
		_, err = in.UpdateLines(t.Context(), kv("n:float"), func([]byte, Origin) error { return nil })
		expectError(t, err, "totals to skip")

		want, _, _ := export(inputOf("t.csv", c.above+c.below, Options{}), kv("n:float"))
		in.Options = Options{Totals: "skip"}
		expectRows(t, in, kv("n:float"), strings.TrimSpace(want))
	}
	const groups = "id,n\na,1\nb,2\nNorth Total,3\nc,5\nd,6\nSouth Total,11\nTotal of both,14\n"
	if _, report, err := export(inputOf("t.csv", groups, Options{Totals: "skip"}), kv("n:int")); err != nil || report.Rows != 4 {
		t.Errorf("got %d rows, error %v", report.Rows, err)
	}
}

func TestNamesLikeTotalsAreData(t *testing.T) {
	for _, text := range []string{
		"id,n\nAlien,1979\nHeat,1995\nTotal Recall,1990\n",
		"id,n\nTotal Recall,\n",
		"id,n\nAlien,1979\nTotal Recall,\nHeat,1995\n",
		"id,n\nAlien,\nHeat,1995\nTotal Recall,\n",
		"id,n,by\n1917,2019,Mendes\nTotal Recall,,Verhoeven\n",
		"id,n\n1,5\nSummer dress,\n",
		"id,n\n1,5\nTotally Spies,\n",
		"id,n\na,1\nb,1\nc,1\nd,3\n",
		"id,n\nAlien,1\nHeat,2\nThe Thing,\n",
		"id,n\nAlien,1\n\nThe Thing,2\n",
		"id,n\n1,1\n2,1\n3,1\n4,3\n",
		"id,n\nAlien,0\nHeat,1\nRan,0\nTotal Recall,1\nUp,0\n",
		"id,n\n\nAlien,1\n\nHeat,2\n\nThe Thing,\n\nTotal Recall,\n\nUp,3\n",
		"id,n\r\r\nAlien,1\r\r\nThe Thing,\r\r\nHeat,2\r\r\n",
	} {
		for _, totals := range []string{"", "skip"} {
			_, report, err := export(inputOf("t.csv", text, Options{Totals: totals}), kv("n:int"))
			if err != nil || report.Rows != int64(strings.Count(strings.ReplaceAll(text, "\n\n", "\n"), "\n")-1) {
				t.Errorf("%q: got %d rows, error %v", text, report.Rows, err)
			}
		}
	}
}
