package index

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash"
	"maps"
	"slices"

	"github.com/trawl/trawl/index/internal/part"
	"github.com/trawl/trawl/index/internal/sorter"
	"github.com/trawl/trawl/internal/base/arena"
	"github.com/trawl/trawl/internal/base/pace"
	"github.com/trawl/trawl/internal/table"
)

const (
	splitBytes     = 32 << 20 // of a part's rows, held before they spill
	splitStepEvery = 1 << 10
)

// Files lists the part's own file, and those of its partitions.
func (w Written) Files() []table.Part { return append([]table.Part{w.Part}, w.Partitions...) }

// runPartitioned is run for a table by date. Write returns a part's own file, and then those of its partitions.
func (o *output) runPartitioned(
	ctx context.Context, numbers []int, write func(context.Context, int) ([]table.Part, error),
) (*Built, error) {
	byNumber := make([][]table.Part, o.schema.PartCount)
	built, err := o.run(ctx, numbers, func(ctx context.Context, number int) (_ table.Part, err error) {
		byNumber[number], err = write(ctx, number)
		return table.Part{}, err
	})
	if err != nil {
		return nil, err
	}
	built.Parts = slices.Concat(byNumber...)
	return built, nil
}

// splitter deals the rows of one part, which come in the order of keys, out to its files.
type splitter struct {
	*output
	layout part.Layout
	reuse  func(digest string) (table.Part, bool)
	number int
	expiry part.Expiry

	sorter        *sorter.Sorter
	digests       map[int]hash.Hash // by partition
	record        []byte
	seen, dropped int64
}

func (b *Builder) finishPartitioned(ctx context.Context, numbers []int) (*Built, error) {
	out := newOutput(b.schema.WithTimeline(table.Timeline{Newest: b.newest}), b.output, b.dim, b.added)
	out.lifetimes = b.lifetimes
	return out.runPartitioned(ctx, numbers, func(ctx context.Context, number int) ([]table.Part, error) {
		s := splitter{
			output: out, layout: b.layout, reuse: b.reuse, number: number, expiry: b.output.expiry(out.schema),
			sorter:  sorter.New(out.Dir, table.MostPartitions(b.schema.PartCount)+1, splitBytes, 1),
			digests: map[int]hash.Hash{},
		}
		defer s.sorter.Close()
		r := resolver{Builder: b, split: func(row *table.Row) error { return s.add(ctx, row) }}
		if err := b.sorter.Each(number, r.addKey); err != nil {
			return nil, err
		}
		written, err := s.finish(ctx)
		if err != nil {
			return nil, err
		}
		written.Duplicates, written.Times = r.duplicates, out.timesOf(number)
		out.reportWritten(written.Duplicates + written.Expired)
		return written.Files(), out.announce(written)
	})
}

// bucket is where the sorter has the rows of a file.
func (s *splitter) bucket(partition int) int {
	if partition == table.NoPartition {
		return 0
	}
	return s.schema.Newest - partition + 1
}

// digestOf returns the hash of all that decides a file's bytes.
func (s *splitter) digestOf(partition int) hash.Hash {
	digest := s.digests[partition]
	if digest == nil {
		digest = sha256.New()
		head, _ := json.Marshal([]any{s.schema.Fields, s.number, s.schema.PartCount, s.schema.Partition.Name(partition)})
		digest.Write(head)
		s.digests[partition] = digest
	}
	return digest
}

func (s *splitter) add(ctx context.Context, row *table.Row) error {
	if s.seen++; s.seen%splitStepEvery == 0 {
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	if s.expiry.Drops(row) {
		s.dropped++
		return nil
	}
	partition := s.schema.FileOf(row.Fields[s.schema.DateField])
	if _, spared := slices.BinarySearch(s.Spared, RowHash(row)); spared {
		partition = table.NoPartition // its partition may be dropped whole
	}
	s.record = append(binary.AppendUvarint(s.record[:0], uint64(len(row.Key))), row.Key...)
	keyEnd := len(s.record)
	s.record = part.AppendRow(s.record, s.schema.Schema, s.layout, row)
	s.digestOf(partition).Write(s.record)
	return s.sorter.Add(s.bucket(partition), row.Key, s.record[keyEnd:])
}

func (s *splitter) finish(ctx context.Context) (Written, error) {
	written := Written{Expired: s.dropped}
	if err := s.sorter.Seal(); err != nil {
		return written, err
	}
	s.digestOf(table.NoPartition) // a part has its own file, be it empty
	for _, partition := range slices.Sorted(maps.Keys(s.digests)) {
		file, err := s.file(ctx, partition)
		if err != nil {
			return written, err
		}
		if partition == table.NoPartition {
			written.Part = file
		} else {
			written.Partitions = append(written.Partitions, file)
		}
	}
	written.Newest = s.schema.Partition.Name(s.schema.Newest)
	return written, nil
}

// file writes a file, unless an earlier build has.
func (s *splitter) file(ctx context.Context, partition int) (table.Part, error) {
	digest := hex.EncodeToString(s.digests[partition].Sum(nil))
	if s.reuse != nil && partition != table.NoPartition {
		if earlier, ok := s.reuse(digest); ok {
			s.reportWritten(earlier.Entries)
			return earlier, nil
		}
	}
	options := s.writerOptions(s.number)
	options.Partition = s.schema.Partition.Name(partition)
	w := part.NewWriter(ctx, s.schema, options)
	defer w.Close()
	var scratch arena.Arena
	rows := make([]table.Row, 1)
	err := s.sorter.Each(s.bucket(partition), func(key string, encoded []byte) error {
		scratch.Reset()
		rows[0] = table.Row{Key: key}
		ReadRow(encoded, s.schema.Schema, &scratch, &rows[0])
		w.Add(rows)
		return w.Advance(1)
	})
	if err != nil {
		return table.Part{}, err
	}
	file, err := w.Finish()
	if partition != table.NoPartition {
		file.Digest = digest
	}
	return file, err
}
