package build

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/trawl/trawl/engine/store"
	"github.com/trawl/trawl/index"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/fault"
	"github.com/trawl/trawl/internal/base/ids"
	"github.com/trawl/trawl/internal/source"
	"github.com/trawl/trawl/internal/table"
)

// Read writes a line for each checked row of one of the job's files, and one with no key for the file's report.
func (job *Job) Read(ctx context.Context, file int, w io.Writer) error {
	codec, err := job.codec()
	if err != nil {
		return err
	}
	var listed sources
	listed.scratch, err = os.MkdirTemp("", "trawl-read")
	if err != nil {
		return err
	}
	defer listed.close()
	f, err := job.find(ctx, &listed, file)
	if err != nil {
		return err
	}
	r := &job.Recipe
	out := bufio.NewWriterSize(w, 256<<10)
	it := item{file: uint64(file)}
	send := func() error {
		it.row++
		_, err := out.Write(codec.appendLine(out.AvailableBuffer(), it))
		return err
	}
	in := source.Input{Files: []source.File{f}, Partial: job.Files > 1, Options: r.Options, Limits: r.Limits}
	report, err := in.Rows(ctx, &r.Schema, func(row *table.Row, at source.Origin) error {
		it.key = append(it.key[:0], row.Key...)
		line := at.Line << 1 // with a bit for Timed
		if at.Timed {
			line++
		}
		it.record = index.AppendRow(binary.AppendVarint(it.record[:0], line), &r.Schema, row)
		return send()
	})
	if err != nil {
		return err
	}
	// Another attempt must give the same rows.
	if _, err := job.find(ctx, &listed, file); err != nil {
		return err
	}
	it.key = nil
	it.record, err = json.Marshal(report)
	if err != nil {
		return err
	}
	return errors.Join(send(), out.Flush())
}

// find returns a file of the job, if it is as it was in the plan.
func (job *Job) find(ctx context.Context, listed *sources, file int) (source.File, error) {
	if file < 0 || file >= len(job.Recipe.Files) {
		return nil, fault.Bad("there is no file %d among %d", file, len(job.Recipe.Files))
	}
	files, err := listed.list(ctx, job.Dir, job.Source)
	if err != nil {
		return nil, err
	}
	planned := job.Recipe.Files[file]
	if i := slices.IndexFunc(files, func(f source.File) bool { return stateOf(f) == planned }); i >= 0 {
		return files[i], nil
	}
	return nil, fault.Bad("%s changed or went since the plan, or this machine sees another file by that name",
		planned.Name)
}

// Part builds a part from its lines, which are in source order and end with an empty one, and stores it.
// Its bytes depend on nothing else, and no release names it yet, so repeating this does no harm.
func (job *Job) Part(ctx context.Context, number int, lines io.Reader) (*Made, error) {
	codec, err := job.codec()
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "trawl-part")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	s, err := store.Open(ctx, job.Store, scratch)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	feed := partFeed{job: job, number: number, codec: codec, made: Made{Table: job.Table, Built: job.Built}}
	err = storeParts(ctx, s, index.BuildOptions{
		Schema: &job.Recipe.Schema, Parts: job.Recipe.Parts, Only: []int{number},
		Output: index.Output{Dir: scratch, Now: job.Built, Spared: job.Spared, PartDone: func(part index.Written) error {
			feed.made.Part = part
			return nil
		}},
	}, func(parts *index.Builder) error { return feed.addAll(ctx, lines, parts) })
	return &feed.made, err
}

// partFeed checks the lines of one part, and adds their rows.
type partFeed struct {
	job    *Job
	number int
	codec  *lineCodec
	made   Made

	last  item
	arena arena.Arena
	row   table.Row
}

func (f *partFeed) addAll(ctx context.Context, r io.Reader, parts *index.Builder) error {
	// A record can be many times its row's text, as when a list holds floats of one digit.
	const longestPerByte = 16
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256<<10), min(longestPerByte*f.job.Recipe.Limits.RowBytes+1<<20, math.MaxInt32))
	for n := 1; ctx.Err() == nil && lines.Scan(); n++ {
		if len(lines.Bytes()) == 0 {
			return nil
		}
		if err := f.add(lines.Bytes(), parts); err != nil {
			return fmt.Errorf("row %d of the input: %w", n, err)
		}
	}
	return cmp.Or(ctx.Err(), lines.Err(), errors.New("the rows stop before the empty line that ends them"))
}

func (f *partFeed) add(line []byte, parts *index.Builder) error {
	it, err := f.codec.parse(line)
	if err != nil {
		return err
	}
	if cmp.Or(cmp.Compare(it.file, f.last.file), cmp.Compare(it.row, f.last.row)) <= 0 {
		return errors.New("it is repeated, or not in the order of the source")
	}
	f.last, f.row.Key = it, string(it.key)
	part, r := 0, &f.job.Recipe
	if f.row.Key != "" {
		part = ids.Part(f.row.Key, r.Parts)
	}
	if part != f.number {
		return fmt.Errorf("key %q belongs in part %d, not %d", f.row.Key, part, f.number)
	}
	if f.row.Key == "" {
		f.made.Read = append(f.made.Read, source.Report{})
		return json.Unmarshal(it.record, &f.made.Read[len(f.made.Read)-1])
	}
	f.made.Took++
	f.arena.Reset()
	sourceLine, size := binary.Varint(it.record)
	index.ReadRow(it.record[size:], &r.Schema, &f.arena, &f.row)
	return parts.Add(&f.row, table.Origin{File: r.Files[it.file].Name, Line: sourceLine >> 1, Timed: sourceLine&1 != 0})
}
