// Package soak is the test behind make soak: a sharded cluster of real processes takes
// queries, Kafka updates, swaps and kills, and all that it says is checked against a model.
package soak
