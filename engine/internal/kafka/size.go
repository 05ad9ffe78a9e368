package kafka

import "github.com/trawl/trawl/internal/base/fault"

// CheckSize refuses a message that Produce would, so that a batch can be refused before any of it is sent.
func CheckSize(key string, value []byte) error {
	const framing = 64 // with the header of its schema
	if len(key)+len(value)+framing > messageBytes {
		return fault.New(fault.TooLarge, "the update of key %q is past the limit of %d bytes for a Kafka message",
			key, messageBytes)
	}
	return nil
}
