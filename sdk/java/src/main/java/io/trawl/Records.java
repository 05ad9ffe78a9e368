package io.trawl;

import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** Fills the caller's records from candidates. */
final class Records {
  private static final String CHANNEL = "channel:";

  private static final ClassValue<Records> BY_TYPE =
      new ClassValue<>() {
        @Override
        protected Records computeValue(Class<?> type) {
          return new Records(type);
        }
      };

  private final Constructor<?> constructor;
  private final List<Function<Candidate, Object>> readers;

  private Records(Class<?> type) {
    RecordComponent[] components = type.getRecordComponents();
    readers = Arrays.stream(components).map(Records::reader).toList();
    try {
      constructor =
          type.getDeclaredConstructor(
              Arrays.stream(components).map(RecordComponent::getType).toArray(Class<?>[]::new));
    } catch (NoSuchMethodException e) {
      throw new AssertionError("every record has a canonical constructor", e);
    }
    constructor.setAccessible(true);
  }

  static <T> List<T> convert(List<Candidate> candidates, Class<T> type) {
    Records records = BY_TYPE.get(type);
    List<T> converted = new ArrayList<>(candidates.size());
    for (Candidate candidate : candidates) {
      converted.add(type.cast(records.make(candidate)));
    }
    return Collections.unmodifiableList(converted);
  }

  private Object make(Candidate candidate) {
    Object[] arguments = new Object[readers.size()];
    for (int i = 0; i < arguments.length; i++) {
      arguments[i] = readers.get(i).apply(candidate);
    }
    try {
      return constructor.newInstance(arguments);
    } catch (ReflectiveOperationException e) {
      throw new IllegalArgumentException(
          constructor.getName() + " refuses candidate " + candidate.id(), e);
    }
  }

  private static Function<Candidate, Object> reader(RecordComponent component) {
    Column column = component.getAnnotation(Column.class);
    String name = column == null ? component.getName() : column.value();
    Function<Candidate, Object> source = source(name);
    Class<?> boxed = MethodType.methodType(component.getType()).wrap().returnType();
    Class<?> element =
        component.getGenericType() instanceof ParameterizedType generic
                && generic.getActualTypeArguments()[0] instanceof Class<?> argument
            ? argument
            : Object.class;
    return candidate -> {
      Object given = source.apply(candidate);
      Object value = name.equals("id") ? id(candidate.id(), boxed) : number(given, boxed);
      boolean fits = value == null ? !component.getType().isPrimitive() : boxed.isInstance(value);
      if (!fits || value instanceof List<?> l && !l.isEmpty() && !element.isInstance(l.get(0))) {
        throw new IllegalArgumentException(
            "%s of candidate %s is %s, which does not fit %s %s"
                .formatted(
                    name, candidate.id(), given, component.getGenericType(), component.getName()));
      }
      return value;
    };
  }

  private static Function<Candidate, Object> source(String name) {
    if (name.startsWith(CHANNEL)) {
      String channel = name.substring(CHANNEL.length());
      return candidate -> candidate.channels().get(channel);
    }
    return switch (name) {
      case "id" -> Candidate::id;
      case "score" -> Candidate::score;
      default -> candidate -> field(candidate, name);
    };
  }

  private static Object field(Candidate candidate, String name) {
    Object value = candidate.fields().get(name);
    if (value == null && !candidate.fields().containsKey(name)) {
      throw new IllegalArgumentException(
          "the DAG returns no field " + name + "; it returns " + candidate.fields().keySet());
    }
    return value;
  }

  /** An id becomes a number only if that has the same text, which 007 would not. */
  private static Object id(String id, Class<?> type) {
    if (type != Long.class && type != Integer.class) {
      return id;
    }
    try {
      long number = Long.parseLong(id);
      return Long.toString(number).equals(id) ? number(number, type) : id;
    } catch (NumberFormatException e) {
      return id;
    }
  }

  private static Object number(Object value, Class<?> type) {
    if (value instanceof Long n && type == Integer.class && n == n.intValue()) {
      return n.intValue();
    }
    if (value instanceof Long n && type == Double.class) {
      return n.doubleValue();
    }
    if (value instanceof Number n && type == Float.class) {
      return n.floatValue();
    }
    return value;
  }
}
