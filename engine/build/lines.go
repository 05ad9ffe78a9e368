package build

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// item is a row on its way from a file to a part or, with no key, the report that ends a file.
type item struct {
	key       []byte
	file, row uint64 // its position in the source
	record    []byte
}

// lineCodec writes an item as KEY FILE ROW RECORD, between tabs, the first and last in base64.
// The record ends in a checksum of the item and its job, so only what the job wrote is decoded.
type lineCodec struct {
	seed        uint64
	key, record []byte
}

const checksumBytes = 8

var errDamagedLine = errors.New("it is damaged, or was read for another job")

func newLineCodec(job []byte) *lineCodec { return &lineCodec{seed: xxhash.Sum64(job)} }

func (c *lineCodec) checksum(it item) uint64 {
	var head [40]byte
	for i, word := range [...]uint64{c.seed, xxhash.Sum64(it.key), it.file, it.row, xxhash.Sum64(it.record)} {
		binary.LittleEndian.PutUint64(head[8*i:], word)
	}
	return xxhash.Sum64(head[:])
}

func (c *lineCodec) appendLine(dst []byte, it item) []byte {
	c.record = binary.LittleEndian.AppendUint64(append(c.record[:0], it.record...), c.checksum(it))
	dst = append(base64.StdEncoding.AppendEncode(dst, it.key), '\t')
	dst = append(strconv.AppendUint(dst, it.file, 10), '\t')
	dst = append(strconv.AppendUint(dst, it.row, 10), '\t')
	return append(base64.StdEncoding.AppendEncode(dst, c.record), '\n')
}

// parse takes a line with no line break. The item is valid until the next call.
func (c *lineCodec) parse(line []byte) (it item, err error) {
	var cells [4][]byte
	for i := range cells {
		cells[i], line, _ = bytes.Cut(line, []byte{'\t'})
	}
	var errs [4]error
	c.key, errs[0] = base64.StdEncoding.AppendDecode(c.key[:0], cells[0])
	it.file, errs[1] = strconv.ParseUint(string(cells[1]), 10, 64)
	it.row, errs[2] = strconv.ParseUint(string(cells[2]), 10, 64)
	c.record, errs[3] = base64.StdEncoding.AppendDecode(c.record[:0], cells[3])
	end := len(c.record) - checksumBytes
	if errors.Join(errs[:]...) != nil || end < 0 {
		return item{}, errDamagedLine
	}
	it.key, it.record = c.key, c.record[:end]
	if c.checksum(it) != binary.LittleEndian.Uint64(c.record[end:]) {
		return item{}, errDamagedLine
	}
	return it, nil
}
