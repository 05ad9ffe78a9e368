package promises

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trawl/trawl/internal/testutil/testbin"
	"github.com/trawl/trawl/internal/testutil/testenv"
)

var add = flag.Bool("add", false, "add what is new to the lists in testdata")

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	return string(must[[]byte](t)(os.ReadFile(filepath.Join(path...))))
}

// promised compares what exists with a list. A line may be added to it, never taken away.
func promised(t *testing.T, list string, now []string) {
	t.Helper()
	if len(now) == 0 {
		t.Fatalf("found nothing to compare with %s", list)
	}
	before := lines(t, list)
	for _, line := range before {
		if !slices.Contains(now, line) {
			t.Errorf("users may rely on this, and it is gone: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(before, line) && !*add {
			t.Errorf("this is new; to promise it for good, run go test ./internal/promises -add: %s", line)
		}
	}
	if *add {
		write(t, list, slices.Compact(slices.Sorted(slices.Values(slices.Concat(before, now)))))
	}
}

func lines(t *testing.T, list string) []string {
	return strings.FieldsFunc(read(t, "testdata", list), func(r rune) bool { return r == '\n' })
}

func write(t *testing.T, list string, lines []string) {
	if err := os.WriteFile(filepath.Join("testdata", list), []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestExportedGoNames(t *testing.T) {
	var names []string
	err := filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(testenv.Root(), path)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"internal", "testdata", ".git"}, entry.Name()), relative == filepath.Join("tools", "bench"):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil && file.Name.Name != "main" {
			for _, name := range exported(file) {
				names = append(names, filepath.Dir(relative)+": "+name)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	var stable, unstable []string
	for _, name := range names {
		folder, _, _ := strings.Cut(name, ":")
		if slices.Contains([]string{"engine", "sdk", "sdk/graph"}, folder) {
			stable = append(stable, name)
		} else {
			unstable = append(unstable, folder)
		}
	}
	promised(t, "go.txt", stable)

	// The other packages may change, but none becomes importable by accident.
	unstable = slices.Compact(slices.Sorted(slices.Values(unstable)))
	if *add {
		write(t, "doors.txt", unstable)
	}
	if listed := lines(t, "doors.txt"); !slices.Equal(listed, unstable) {
		t.Errorf("doors.txt lists %v, but the importable packages are %v", listed, unstable)
	}
}

func exported(file *ast.File) (names []string) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			receiver := strings.Join(typesOf(d.Recv), "")
			if d.Name.IsExported() && (receiver == "" || ast.IsExported(strings.TrimPrefix(receiver, "*"))) {
				names = append(names, fmt.Sprintf("func %s(%s) (%s)", strings.TrimPrefix(receiver+"."+d.Name.Name, "."),
					strings.Join(typesOf(d.Type.Params), ", "), strings.Join(typesOf(d.Type.Results), ", ")))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				names = append(names, exportedIn(d.Tok, spec)...)
			}
		}
	}
	return names
}

func exportedIn(kind token.Token, spec ast.Spec) (names []string) {
	switch s := spec.(type) {
	case *ast.ValueSpec:
		for _, name := range s.Names {
			if name.IsExported() {
				names = append(names, kind.String()+" "+name.Name)
			}
		}
	case *ast.TypeSpec:
		if !s.Name.IsExported() {
			return nil
		}
		structure, ok := s.Type.(*ast.StructType)
		if !ok {
			return []string{"type " + s.Name.Name + " " + types.ExprString(s.Type)}
		}
		names = append(names, "type "+s.Name.Name+" struct")
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				if name.IsExported() {
					names = append(names, "type "+s.Name.Name+" struct, "+name.Name+" "+types.ExprString(field.Type))
				}
			}
		}
	}
	return names
}

func typesOf(list *ast.FieldList) (all []string) {
	if list == nil {
		return nil
	}
	for _, field := range list.List {
		all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return all
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)`)
)

func TestCommandsAndFlags(t *testing.T) {
	p := testbin.New(t, nil)
	var flags []string
	var visit func(command ...string)
	visit = func(command ...string) {
		help := p.Run(append(slices.Clone(command), "--help")...).Stdout
		for _, match := range listedFlag.FindAllStringSubmatch(help, -1) {
			for _, name := range slices.DeleteFunc(match[1:], func(name string) bool { return name == "" }) {
				flags = append(flags, strings.Join(slices.Concat([]string{"trawl"}, command, []string{name}), " "))
			}
		}
		_, commands, _ := strings.Cut(help, "Available Commands:")
		for _, match := range listedCommand.FindAllStringSubmatch(commands, -1) {
			if match[1] != "help" && match[1] != "completion" {
				visit(append(slices.Clone(command), match[1])...)
			}
		}
	}
	visit()
	promised(t, "flags.txt", flags)
}

func TestRoutes(t *testing.T) {
	p := testbin.New(t, map[string]string{"trawl.yaml": "tables: {t: {kind: kv, key: id}}"})
	p.Run("build")
	_, body := p.Serve().Get("/openapi.json")
	var api struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal([]byte(body), &api); err != nil {
		t.Fatal(err)
	}
	var routes []string
	for path, methods := range api.Paths {
		for method := range methods {
			routes = append(routes, path+" "+strings.ToUpper(method))
		}
	}
	promised(t, "routes.txt", routes)
}

// The keys of trawl.yaml, and of DAGs and their operators, are those of the schemas for editors.
func TestKeys(t *testing.T) {
	var keys []string
	var visit func(path string, schema any)
	visit = func(path string, schema any) {
		list, _ := schema.([]any)
		for _, element := range list {
			visit(path, element)
		}
		object, _ := schema.(map[string]any)
		if condition, err := json.Marshal(object["if"]); err == nil && operatorName.Match(condition) {
			path += " " + string(operatorName.FindSubmatch(condition)[1])
		}
		for keyword, inner := range object {
			named, _ := inner.(map[string]any)
			if keyword != "properties" && keyword != "definitions" {
				visit(path, inner)
				continue
			}
			for name, property := range named {
				keys = append(keys, path+" "+name)
				visit(path+" "+name, property)
			}
		}
	}
	for _, file := range []string{"trawl", "dag"} {
		var schema any
		if err := json.Unmarshal([]byte(read(t, testenv.Root(), "configs", file+".schema.json")), &schema); err != nil {
			t.Fatal(err)
		}
		visit(file+":", schema)
	}
	promised(t, "keys.txt", keys)
}

var operatorName = regexp.MustCompile(`"op":\{"const":"(\w+)"`)

// A member's place in its table, enum or union is its number on the wire.
func TestWireSchema(t *testing.T) {
	schema := regexp.MustCompile(`//.*`).ReplaceAllString(read(t, testenv.Root(), "sdk", "trawl.fbs"), "")
	var members []string
	for _, block := range regexp.MustCompile(`(?m)^(\w+) ([^{;]+)\{([^}]*)\}`).FindAllStringSubmatch(schema, -1) {
		separator := ";"
		if block[1] == "enum" || block[1] == "union" {
			separator = ","
		}
		for i, member := range strings.Split(block[3], separator) {
			if words := strings.Fields(member); len(words) > 0 {
				members = append(members, fmt.Sprintf("%s %s %02d %s", block[1], strings.TrimSpace(block[2]), i, strings.Join(words, " ")))
			}
		}
	}
	promised(t, "fbs.txt", members)
}
