package spec

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/trawl/trawl/internal/base/value"
	"github.com/trawl/trawl/internal/table"
)

// EventStream is what all the tables of a stream of events know of it. Releases and the update log store it as JSON.
type EventStream struct {
	Name    string       `json:"name"`
	Time    string       `json:"time,omitempty"` // one of Fields
	ID      string       `json:"id"`             // the column of an event's _id
	Fields  []EventField `json:"fields,omitempty"`
	Columns []string     `json:"columns"` // all that it or any of its tables reads
	Options Options      `json:"options"`
}

// EventField is a value that the stream reads itself. Its tables take any other from a column as it stands.
type EventField struct {
	Name    string     `json:"name"`
	Type    value.Type `json:"type"`
	Columns []string   `json:"columns"` // several are joined as those of a key are
	Default string     `json:"default,omitempty"`
	Expr    string     `json:"expr,omitempty"` // gives its value from other fields, in place of its column
}

// DefaultValue returns null if the field has no default, and false if that is not of its type.
func (f *EventField) DefaultValue() (v value.Value, ok bool) {
	switch {
	case f.Default == "":
		return v, true
	case f.Type == value.Bool:
		return value.OfBool(f.Default == "true"), f.Default == "true" || f.Default == "false"
	case f.Type == value.Int:
		n, err := strconv.ParseInt(f.Default, 10, 64)
		return value.OfInt(n), err == nil
	case f.Type == value.Float:
		x, err := strconv.ParseFloat(f.Default, 64)
		return value.OfFloat(x), err == nil && math.Abs(x) <= math.MaxFloat64
	}
	return value.OfString(f.Default), f.Type == value.String
}

// Feed says how the events of a stream become the updates of one table.
type Feed struct {
	Stream EventStream `json:"stream"`
	Table  string      `json:"table"`
	Where  string      `json:"where,omitempty"`

	// From gives, by the table's column, the stream's field or else the event's column that fills it.
	From map[string]string `json:"from"`

	// The table's columns to which an event adds its value, and those to which it adds 1.
	Sum   []string `json:"sum,omitempty"`
	Count []string `json:"count,omitempty"`
}

// Field returns the index of a field in Fields, or -1.
func (s *EventStream) Field(name string) int {
	return slices.IndexFunc(s.Fields, func(f EventField) bool { return f.Name == name })
}

// ColumnOf returns the event's column that a field reads first. Any other name is a column's.
func (s *EventStream) ColumnOf(name string) string {
	if i := s.Field(name); i >= 0 {
		return s.Fields[i].Columns[0]
	}
	return name
}

// FieldColumns returns a column for each field.
func (s *EventStream) FieldColumns() (columns []Column) {
	for _, f := range s.Fields {
		column := Column{Name: f.Columns[0], Type: f.Type, As: f.Name, Optional: true}
		if len(f.Columns) > 1 {
			column.Name, column.Role = f.Name, ID
			for _, name := range f.Columns {
				column.Parts = append(column.Parts, s.idColumn(name))
			}
		}
		columns = append(columns, column)
	}
	return columns
}

// idColumn is read as a whole number if a field of that type reads it too.
func (s *EventStream) idColumn(name string) Column {
	column := Column{Name: name, Role: ID, Optional: true}
	for _, f := range s.Fields {
		if f.Type == value.Int && f.Columns[0] == name {
			column.Type = value.Int
		}
	}
	return column
}

// FedColumns lists the columns of a table that an event may fill, but for its _id.
func FedColumns(schema *table.Schema) (names []string) {
	columns, at := ColumnsOf(schema), schema.CountFields()
	for _, column := range columns[:len(columns)-len(schema.Fields)+at.Counts] {
		names = append(names, column.Names()...)
	}
	if schema.Counting != nil {
		names = append(names, cmp.Or(schema.Counting.Time, table.TimeColumn))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
