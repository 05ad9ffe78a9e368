package io.trawl;

import static io.trawl.Table.require;
import static java.time.temporal.ChronoUnit.MICROS;

import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.AbstractMap;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** Reads the candidates of a Chunk. */
final class Chunks {
  // The tables and the enum of sdk/trawl.fbs: each constant's ordinal is its slot or value.
  private enum Chunk {
    NODE, FIRST, IDS, SCORES, CHANNELS, FIELDS
  }

  private enum Channel {
    NAME, ROWS, SCORES
  }

  private enum Col {
    NAME, TYPE, LENGTH, NULLS, BOOLS, INTS, FLOATS, TEXT, TEXT_ENDS, LIST_ENDS
  }

  private enum Type {
    NULL, BOOL, INT, FLOAT, TIME, STRING, TEXT, STRINGS, INTS, FLOATS, EMPTY
  }

  private static final List<Type> TYPES = List.of(Type.values());

  private Chunks() {}

  static String node(Table chunk) {
    return chunk.string(Chunk.NODE);
  }

  /** Adds a chunk's candidates to those of its node that came before. */
  static void append(Table chunk, List<Candidate> candidates) {
    require(chunk.count(Chunk.FIRST) == candidates.size());
    ByteBuffer scores = chunk.vector(Chunk.SCORES, 8);
    int n = scores.limit() / 8;
    Table idColumn = chunk.table(Chunk.IDS);
    require(type(idColumn) == Type.STRING && !idColumn.has(Col.NULLS));
    Object[] ids = column(idColumn, n).getValue();
    Map<String, Object[]> fields = new LinkedHashMap<>();
    for (Table field : chunk.tables(Chunk.FIELDS)) {
      Map.Entry<String, Object[]> column = column(field, n);
      require(!column.getKey().isEmpty());
      fields.put(column.getKey(), column.getValue());
    }
    Map<String, Double[]> channels = new LinkedHashMap<>();
    for (Table channel : chunk.tables(Chunk.CHANNELS)) {
      String name = channel.string(Channel.NAME);
      require(!name.isEmpty());
      channels.put(name, channel(channel, n));
    }
    for (int i = 0; i < n; i++) {
      candidates.add(
          new Candidate(
              (String) ids[i],
              scores.getDouble(8 * i),
              new Row<>(channels, i, false),
              new Row<>(fields, i, true)));
    }
  }

  private static Double[] channel(Table channel, int n) {
    ByteBuffer rows = channel.vector(Channel.ROWS, 4);
    ByteBuffer scores = channel.vector(Channel.SCORES, 8);
    require(rows.limit() / 4 == scores.limit() / 8);
    Double[] dense = new Double[n];
    while (rows.hasRemaining()) {
      int row = rows.getInt();
      require(row >= 0 && row < n);
      dense[row] = scores.getDouble();
    }
    return dense;
  }

  private static Type type(Table column) {
    int type = column.uint8(Col.TYPE);
    require(type < TYPES.size());
    return TYPES.get(type);
  }

  private static Map.Entry<String, Object[]> column(Table column, int n) {
    Type type = type(column);
    ByteBuffer nulls = column.vector(Col.NULLS, 1);
    require(nulls.limit() == n || nulls.limit() == 0 && type != Type.NULL);
    Object[] values = values(column, type, n);
    require(column.count(Col.LENGTH) == n && values.length == n);
    for (int i = 0; i < nulls.limit(); i++) {
      if (nulls.get(i) != 0) {
        values[i] = null;
      }
    }
    return Map.entry(column.string(Col.NAME), values);
  }

  private static Object[] values(Table column, Type type, int n) {
    return switch (type) {
      case NULL -> new Object[n];
      case BOOL -> scalars(column, Col.BOOLS, 1, b -> b.get() != 0);
      case INT -> scalars(column, Col.INTS, 8, ByteBuffer::getLong);
      case FLOAT -> scalars(column, Col.FLOATS, 8, ByteBuffer::getDouble);
      case TIME -> scalars(column, Col.INTS, 8, b -> Instant.EPOCH.plus(b.getLong(), MICROS));
      case STRING, TEXT -> strings(column);
      case STRINGS -> lists(column, strings(column));
      case INTS -> lists(column, values(column, Type.INT, n));
      case FLOATS -> lists(column, values(column, Type.FLOAT, n));
      case EMPTY -> lists(column, new Object[0]);
    };
  }

  private static Object[] scalars(
      Table column, Col slot, int width, Function<ByteBuffer, Object> next) {
    ByteBuffer bytes = column.vector(slot, width);
    Object[] values = new Object[bytes.limit() / width];
    for (int i = 0; i < values.length; i++) {
      values[i] = next.apply(bytes);
    }
    return values;
  }

  private static Object[] strings(Table column) {
    ByteBuffer text = column.vector(Col.TEXT, 1);
    ByteBuffer ends = column.vector(Col.TEXT_ENDS, 4);
    return cut(ends, text.limit(), (from, to) -> Table.text(text, from, to));
  }

  private static Object[] lists(Table column, Object[] elements) {
    return cut(column.vector(Col.LIST_ENDS, 4), elements.length, List.of(elements)::subList);
  }

  private interface Span {
    Object of(int from, int to);
  }

  private static Object[] cut(ByteBuffer ends, int size, Span span) {
    Object[] values = new Object[ends.limit() / 4];
    int from = 0;
    for (int i = 0; i < values.length; i++) {
      int to = ends.getInt();
      require(from <= to && to <= size);
      values[i] = span.of(from, to);
      from = to;
    }
    require(from == size);
    return values;
  }

  /** A view of one row of a chunk's columns, which spares each candidate maps of its own. */
  private static final class Row<V> extends AbstractMap<String, V> {
    private final Map<String, V[]> columns;
    private final int row;
    private final boolean keepsNulls;

    Row(Map<String, V[]> columns, int row, boolean keepsNulls) {
      this.columns = columns;
      this.row = row;
      this.keepsNulls = keepsNulls;
    }

    @Override
    public V get(Object name) {
      V[] column = columns.get(name);
      return column == null ? null : column[row];
    }

    @Override
    public boolean containsKey(Object name) {
      return keepsNulls ? columns.containsKey(name) : get(name) != null;
    }

    @Override
    public Set<Entry<String, V>> entrySet() {
      Map<String, V> entries = new LinkedHashMap<>();
      for (String name : columns.keySet()) {
        if (containsKey(name)) {
          entries.put(name, get(name));
        }
      }
      return Collections.unmodifiableMap(entries).entrySet();
    }
  }
}
