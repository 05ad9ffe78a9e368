package io.trawl;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * Writes a FlatBuffer of one table, whose fields are given in the schema's order. The bytes are the
 * root's offset, the vtable, the table with 8 bytes for each field, and then what those point to.
 */
final class TableWriter {
  private static final int CELL = 8;

  /** Each is null, a Long, the bytes of a string, or an array of those bytes. */
  private final List<Object> fields = new ArrayList<>();

  private long payload;

  TableWriter absent() {
    return add(null);
  }

  /** Adds a scalar of any width, since a narrower one is the first bytes of a long. */
  TableWriter number(Long value) {
    return add(value);
  }

  /** Adds a string, or a vector of bytes, which has the same form. */
  TableWriter string(String value) {
    return add(value.isEmpty() ? null : utf8(value));
  }

  TableWriter strings(List<String> values) {
    payload += 4 + 4L * values.size();
    ByteBuffer[] texts = values.stream().map(this::utf8).toArray(ByteBuffer[]::new);
    return add(values.isEmpty() ? null : texts);
  }

  byte[] finish() {
    int vtable = 4;
    int vtableSize = 4 + 2 * fields.size();
    int table = align(vtable + vtableSize, CELL);
    int tableSize = CELL + CELL * fields.size();
    if (table + tableSize + payload > Integer.MAX_VALUE - CELL) {
      throw new TrawlException.TooLarge("the request is past 2 GiB");
    }
    ByteBuffer out = ByteBuffer.allocate(table + tableSize + (int) payload);
    out.order(ByteOrder.LITTLE_ENDIAN).position(table + tableSize);
    out.putInt(0, table).putInt(table, table - vtable);
    out.putShort(vtable, (short) vtableSize).putShort(vtable + 2, (short) tableSize);
    for (int slot = 0; slot < fields.size(); slot++) {
      int offset = CELL + CELL * slot;
      if (fields.get(slot) != null) {
        out.putShort(vtable + 4 + 2 * slot, (short) offset);
        put(out, table + offset, fields.get(slot));
      }
    }
    return out.array();
  }

  private static void put(ByteBuffer out, int cell, Object value) {
    if (value instanceof Long number) {
      out.putLong(cell, number);
      return;
    }
    out.putInt(cell, out.position() - cell);
    if (value instanceof ByteBuffer text) {
      out.putInt(text.remaining()).put(text).position(align(out.position() + 1, 4));
      return;
    }
    ByteBuffer[] texts = (ByteBuffer[]) value;
    int cells = out.putInt(texts.length).position();
    out.position(cells + 4 * texts.length);
    for (int i = 0; i < texts.length; i++) {
      put(out, cells + 4 * i, texts[i]);
    }
  }

  private TableWriter add(Object field) {
    fields.add(field);
    return this;
  }

  private ByteBuffer utf8(String text) {
    try {
      ByteBuffer bytes = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
      payload += 4L + align(bytes.remaining() + 1, 4);
      return bytes;
    } catch (CharacterCodingException e) {
      throw new TrawlException.BadRequest("the request's text has half of a surrogate pair");
    }
  }

  private static int align(int size, int to) {
    return (size + to - 1) / to * to;
  }
}
