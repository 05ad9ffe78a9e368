package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/trawl/trawl/dag/op"
)

const pageHead = `<!-- Generated from the operators' declarations by go generate ./operators. -->

# Operators

[DAGs](dags.md) explains nodes, references and subgraphs. "Sorted" means by score, highest first, then by id.

A **recall** operator starts new candidates and is their only channel. It applies ` + "`where` and `exclude`" + ` before
any limit, so its list is short only when too few candidates pass. Its ` + "`where` sees `id`" +
	` and table fields. The other
operators keep their input's order, scores, columns and channels unless they say otherwise. A candidate whose new
score is null or not finite is dropped, and the response's ` + "`warnings`" + ` says how many at which node.

`

var inputDocs = map[op.Arity]string{
	op.OneInput:      "It takes one input.",
	op.NoInput:       "It takes no `in`.",
	op.OptionalInput: "It takes one input or none.",
	op.TwoInputs:     "It takes two inputs.",
	op.WeightedInputs: "Each of its inputs is a node's name, a subgraph's name, or `{\"node\", " +
		"\"weight\", \"quota\"}`.",
}

func page(declarations []*op.Declaration) []byte {
	b := bytes.NewBufferString(pageHead)
	links := map[bool][]string{}
	for _, d := range declarations {
		links[d.Recall] = append(links[d.Recall], fmt.Sprintf("[`%s`](#%[1]s)", d.Name))
	}
	fmt.Fprintf(b, "Recall: %s.\n\nOn candidates: %s.\n",
		strings.Join(links[true], ", "), strings.Join(links[false], ", "))
	fmt.Fprint(b, "\n## Every node\n\nBesides `id`, `op` and `in`:\n")
	writeArgs(b, op.Common)
	for _, d := range declarations {
		fmt.Fprintf(b, "\n## %s\n\n%s\n\n%s", d.Name, d.Doc, inputDocs[d.Inputs])
		if d.Limit > 0 {
			fmt.Fprintf(b, " Its `limit` is %d unless given.", d.Limit)
		}
		fmt.Fprintln(b)
		args := d.Args
		if d.Inputs == op.WeightedInputs {
			args = append([]op.Arg{
				{Name: "in", Type: op.Objects, Required: true, Doc: "The inputs.", Items: []op.Arg{
					op.Weight, op.Quota,
				}},
			}, args...)
		}
		writeArgs(b, args)
	}
	return b.Bytes()
}

func writeArgs(b *bytes.Buffer, args []op.Arg) {
	if len(args) > 0 {
		fmt.Fprint(b, "\n| argument | takes | default | meaning |\n| --- | --- | --- | --- |\n")
	}
	for _, arg := range args {
		writeArg(b, "", arg)
		for _, item := range arg.Items {
			writeArg(b, arg.Name+"[].", item)
		}
	}
}

func writeArg(b *bytes.Buffer, prefix string, arg op.Arg) {
	takes, otherwise := arg.Type.String(), ""
	if arg.Varies {
		takes += ", or " + op.NumberExpression.String()
	}
	if arg.Choices != nil {
		takes = "`" + strings.Join(arg.Choices, "`, `") + "`"
	}
	for i, kind := range arg.Kinds {
		takes += fmt.Sprintf("%s`%s`", []string{": ", " or "}[min(i, 1)], kind)
	}
	if arg.Required {
		otherwise = "required"
	} else if arg.Default != nil {
		otherwise = fmt.Sprintf("`%v`", arg.Default)
	}
	fmt.Fprintf(b, "| `%s%s` | %s | %s | %s |\n", prefix, arg.Name, takes, otherwise, arg.Doc)
}
