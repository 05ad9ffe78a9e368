package io.trawl;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParseException;
import com.google.gson.JsonPrimitive;
import com.google.gson.JsonSerializer;
import java.lang.reflect.Field;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Collection;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;

/** Writes parameters and rows as Trawl reads them. */
final class Json {
  static final Gson GSON =
      new GsonBuilder()
          .serializeNulls()
          .disableHtmlEscaping()
          .setFieldNamingStrategy(Json::name)
          .registerTypeAdapter(Instant.class, text((Instant t) -> t))
          .registerTypeAdapter(OffsetDateTime.class, text(OffsetDateTime::toInstant))
          .registerTypeAdapter(ZonedDateTime.class, text(ZonedDateTime::toInstant))
          .registerTypeAdapter(LocalDate.class, text((LocalDate d) -> d))
          .registerTypeAdapter(
              LocalDateTime.class, text((LocalDateTime t) -> t.toInstant(ZoneOffset.UTC)))
          .registerTypeHierarchyAdapter(
              Date.class, text((Date d) -> Instant.ofEpochMilli(d.getTime())))
          .create();

  private Json() {}

  static String write(Object value, String what) {
    try {
      return GSON.toJson(plain(value));
    } catch (IllegalArgumentException | JsonParseException e) {
      throw new TrawlException.BadRequest(what + ": " + e.getMessage());
    }
  }

  /** Writes JSON Lines. A String is JSON already, in which a carriage return is as a line feed. */
  static String lines(Iterable<?> rows) {
    StringBuilder lines = new StringBuilder();
    int n = 0;
    for (Object row : rows) {
      n++;
      lines.append(row instanceof String json ? json.replace('\n', '\r') : write(row, "line " + n));
      lines.append('\n');
    }
    return lines.toString();
  }

  /** Gson writes null for an object of an anonymous class, as the keys of a Map.of are. */
  private static Object plain(Object value) {
    if (value instanceof Map<?, ?> map) {
      Map<Object, Object> copy = new LinkedHashMap<>();
      map.forEach((key, entry) -> copy.put(key, plain(entry)));
      return copy;
    }
    if (value instanceof Collection<?> elements) {
      return elements.stream().map(Json::plain).toList();
    }
    if (value == null || value instanceof Record || value instanceof Enum<?>) {
      return value;
    }
    Class<?> type = value.getClass();
    if (type.isAnonymousClass() || type.isLocalClass()) {
      throw new IllegalArgumentException(
          type.getName() + " is an anonymous or local class; give a record or a map");
    }
    return value;
  }

  private static String name(Field field) {
    Column column = field.getAnnotation(Column.class);
    return column == null ? field.getName() : column.value();
  }

  private static <T> JsonSerializer<T> text(Function<T, Object> form) {
    return (value, type, context) -> new JsonPrimitive(form.apply(value).toString());
  }
}
