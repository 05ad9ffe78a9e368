package io.trawl;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;

/** Reads a FlatBuffers table within bounds. A slot's ordinal is its index in sdk/trawl.fbs. */
final class Table {
  /** How many times over a message may be read. Shared offsets could make a small one huge. */
  private static final int SHARING = 4;

  private static final char REPLACEMENT = 0xfffd;

  private final ByteBuffer data;
  private final Table root;
  private final int at;
  private final int vtable;
  private final int vtableSize;
  private long budget; // of the root, for all its tables

  Table(byte[] message) {
    this(ByteBuffer.wrap(message).order(ByteOrder.LITTLE_ENDIAN), null, 0);
  }

  private Table(ByteBuffer data, Table root, int pointer) {
    this.data = data;
    this.root = root == null ? this : root;
    budget = (long) SHARING * data.limit();
    at = follow(pointer);
    vtable = within((long) at - data.getInt(at), 4);
    vtableSize = Short.toUnsignedInt(data.getShort(vtable));
    require(vtableSize >= 4);
    within(vtable, vtableSize);
    spend(4);
  }

  static void require(boolean holds) {
    if (!holds) {
      throw damaged();
    }
  }

  static TrawlException damaged() {
    return new TrawlException.Internal("the node's reply is damaged");
  }

  /** Decodes UTF-8, and replaces nothing. */
  static String text(ByteBuffer bytes, int from, int to) {
    String text =
        new String(bytes.array(), bytes.arrayOffset() + from, to - from, StandardCharsets.UTF_8);
    if (text.indexOf(REPLACEMENT) >= 0) {
      try {
        StandardCharsets.UTF_8.newDecoder().decode(bytes.slice(from, to - from));
      } catch (CharacterCodingException e) {
        throw damaged();
      }
    }
    return text;
  }

  private static String text(ByteBuffer bytes) {
    return text(bytes, 0, bytes.limit());
  }

  boolean has(Enum<?> slot) {
    return offset(slot) != 0;
  }

  int uint8(Enum<?> slot) {
    return has(slot) ? Byte.toUnsignedInt(data.get(field(slot, 1))) : 0;
  }

  int count(Enum<?> slot) {
    int count = has(slot) ? data.getInt(field(slot, 4)) : 0;
    require(count >= 0);
    return count;
  }

  long int64(Enum<?> slot) {
    return has(slot) ? data.getLong(field(slot, 8)) : 0;
  }

  Table table(Enum<?> slot) {
    require(has(slot));
    return new Table(data, root, field(slot, 4));
  }

  List<Table> tables(Enum<?> slot) {
    return each(slot, pointer -> new Table(data, root, pointer));
  }

  String string(Enum<?> slot) {
    return text(vector(slot, 1));
  }

  List<String> strings(Enum<?> slot) {
    return each(slot, pointer -> text(vectorAt(pointer, 1)));
  }

  /** Returns the bytes of a vector whose elements have a width. An absent one is empty. */
  ByteBuffer vector(Enum<?> slot, int width) {
    return has(slot) ? vectorAt(field(slot, 4), width) : data.slice(0, 0);
  }

  private <T> List<T> each(Enum<?> slot, IntFunction<T> read) {
    ByteBuffer pointers = vector(slot, 4);
    List<T> all = new ArrayList<>();
    for (int i = 0; i < pointers.limit(); i += 4) {
      all.add(read.apply(pointers.arrayOffset() + i));
    }
    return Collections.unmodifiableList(all);
  }

  private ByteBuffer vectorAt(int pointer, int width) {
    int length = follow(pointer);
    long size = Integer.toUnsignedLong(data.getInt(length)) * width;
    spend(size);
    return data.slice(within(length + 4L, size), (int) size).order(ByteOrder.LITTLE_ENDIAN);
  }

  private int offset(Enum<?> slot) {
    int entry = 4 + 2 * slot.ordinal();
    return entry + 2 > vtableSize ? 0 : Short.toUnsignedInt(data.getShort(vtable + entry));
  }

  private int field(Enum<?> slot, int size) {
    return within((long) at + offset(slot), size);
  }

  private int follow(int pointer) {
    int offset = data.getInt(within(pointer, 4));
    require(offset >= 4);
    return within((long) pointer + offset, 4);
  }

  private int within(long start, long size) {
    require(start >= 0 && start + size <= data.limit());
    return (int) start;
  }

  private void spend(long size) {
    root.budget -= size;
    require(root.budget >= 0);
  }
}
