package wire

// PutTable writes a table of things that are written already, each in its slot.
func (b *Builder) PutTable(slots []Offset) Offset {
	b.StartObject(len(slots))
	for slot, at := range slots {
		b.PrependUOffsetTSlot(slot, at, 0)
	}
	return b.EndObject()
}

// Numbers returns at least n numbers, which are zeros if the message is damaged.
func (t Table) Numbers(slot, n int) []int64 {
	if list := Vector[int64](t, slot); t.Require(len(list) >= n) {
		return list
	}
	return make([]int64, n)
}
